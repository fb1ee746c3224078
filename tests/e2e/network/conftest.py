import pytest

from harness.network import small_internet


@pytest.fixture(autouse=True)
def internet(fresh_machine):
    with small_internet() as made:
        yield made
