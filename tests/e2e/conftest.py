"""The fixtures that README.md describes."""

import os
import shutil
import signal

import pytest

import harness
from harness import machine
from harness.engine import Engine
from harness.entry_points import ENTRY_POINTS, EntryPoint
from harness.podman import busybox_folder


def pytest_addoption(parser):
    parser.addoption("--containers", type=int, default=200, help="how many test_churn.py runs")


def pytest_make_parametrize_id(val):
    return val.name if isinstance(val, harness.User) else None


def pytest_sessionstart():
    if os.geteuid() != 0:
        pytest.exit("the end-to-end tests make accounts and mounts, so run them as root", 1)


@pytest.fixture(scope="session")
def installation():
    with machine.installation() as installed:
        yield installed


@pytest.fixture(autouse=True)
def fresh_machine(installation):
    with machine.fresh_machine(installation):
        yield


@pytest.fixture(autouse=True)
def time_limit(fresh_machine):
    """A test that waits for ever fails, and the run goes on."""

    def expire(*_):
        harness.leaks.kill_processes()
        pytest.fail("the test did not end in time")

    signal.signal(signal.SIGALRM, expire)
    signal.alarm(int(harness.scaled(600)))
    yield
    signal.alarm(0)


@pytest.fixture
def tmp_path():
    """In place of pytest's, which is below /tmp and closed to other users."""
    return harness.SCRATCH


@pytest.fixture(params=[harness.ROOT, harness.ALICE])
def user(request):
    return request.param


@pytest.fixture
def root():
    return harness.ROOT


@pytest.fixture
def alice():
    return harness.ALICE


@pytest.fixture
def bob():
    return harness.BOB


@pytest.fixture
def bundle(user):
    return harness.Bundle(user)


@pytest.fixture
def ours(user):
    return harness.Runtime("sandlock", user)


@pytest.fixture(params=harness.RUNTIMES)
def runtime(request, user):
    return harness.Runtime(request.param, user)


@pytest.fixture(params=harness.STOCK_RUNTIMES)
def stock_runtime(request, user):
    return harness.Runtime(request.param, user)


@pytest.fixture(params=harness.PODMANS)
def podman(request, user):
    return harness.Podman(request.param, user)


@pytest.fixture
def probe_in_the_image(fresh_machine):
    shutil.copy(harness.probe("try"), busybox_folder() / "bin")


@pytest.fixture(params=["annotation", "link", "hook"])
def engine(request, probe_in_the_image, podman):
    return Engine(podman, request.param)


@pytest.fixture
def job(user):
    return EntryPoint("job", user)


@pytest.fixture(params=ENTRY_POINTS)
def entry_point(request, user):
    return EntryPoint(request.param, user)
