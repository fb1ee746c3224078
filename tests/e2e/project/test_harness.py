"""The harness itself: other tests prove nothing if these fail."""

from pathlib import Path

import pytest

from harness import assert_no_leaks, cgroups, root_only, validate


def test_accounts_are_real(user):
    entry = user.run("sh", "-c", "getent passwd $(id -u)").check().stdout.split(":")
    assert (entry[0], entry[5]) == (user.name, str(user.home))


def test_the_installed_program_is_on_the_path(user):
    assert "sandlock-oci" in user.run("sandlock-oci", "--version").check().stdout


@pytest.mark.parametrize("turn", [1, 2])
def test_each_test_gets_a_fresh_machine(alice, turn):
    for folder in ("/etc", "/run", "/tmp", alice.home):
        Path(folder, "sandlock-e2e-trace").touch(exist_ok=False)


def test_stock_runtimes_run_the_bundle_and_leave_nothing(stock_runtime, bundle):
    assert stock_runtime.run(bundle.shell("echo $$; exit 3")).check(3).stdout == "1\n"
    assert_no_leaks()


@root_only
def test_the_leak_check_sees_a_running_container(stock_runtime, bundle, monkeypatch):
    stock_runtime.start(bundle.shell("sleep 100"))
    monkeypatch.setenv("E2E_SLOWDOWN", "0")
    with pytest.raises(AssertionError, match=r"(?s)process .*cgroup .*state "):
        assert_no_leaks()
    monkeypatch.undo()


@pytest.mark.skipif(cgroups.IS_V2, reason="on cgroup v2 the tests use the machine's own tree")
def test_the_cgroup_tree_is_private():
    assert cgroups.made_by_tests() == []


@root_only
def test_the_schemas_tell_good_from_bad(bundle):
    validate(bundle.config)
    bundle.linux["namespaces"].append({"type": "nonsense"})
    with pytest.raises(Exception, match="nonsense"):
        validate(bundle.config)
