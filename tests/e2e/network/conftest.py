import pytest

from harness.network import small_internet
from harness.site import Site


@pytest.fixture(autouse=True)
def internet(fresh_machine):
    with small_internet() as made:
        yield made


@pytest.fixture
def site(internet):
    return Site(internet).start()
