"""An installation finds its own parts. scripts/check-release runs these on each way to install."""

import json
from pathlib import Path

import pytest

from harness import IMAGE, INSTALLED, SANDLOCK, Runtime, root_only
from harness.entry_points import profile_text
from harness.jobs import job
from harness.network import OTHER, REGISTRY, small_internet
from harness.site import Site


def test_a_job_runs_by_a_ready_profiles_name(user):
    app, secret = user.mkdir("app"), user.write("secret")
    command = ("sh", "-c", f"echo built >out; ls {secret}")
    result = user.sandlock("run", "-p", "c", "--", *command, cwd=app).check(2)
    assert "No such file" in result.stderr
    assert (app / "out").read_text() == "built\n"


@root_only
def test_a_job_gets_its_network_from_the_helper(user):
    with small_internet():
        for address, status in ((REGISTRY, 0), (OTHER, 1)):
            connect = ("bash", "-c", f": </dev/tcp/{address}/7")
            user.run(*job(*connect, flags=["--net-allow", f"{REGISTRY}:7"])).check(status)


@pytest.mark.parametrize(
    ("rule", "statuses"),
    [
        (["--net-allow", "registry.test:443"], "200 200 000 "),
        (["--http-allow", "GET registry.test/*"], "200 403 000 "),
    ],
    ids=["name", "http"],
)
def test_a_job_has_rules_for_names_and_requests(user, rule, statuses):
    requests = ["https://registry.test", "-XPUT https://registry.test", "https://other.test"]
    script = "for each; do curl -s -o /dev/null -w '%{http_code} ' $each || true; done"
    with small_internet() as internet:
        Site(internet).start()
        command = ("run", "-p", "c", *rule, "--", "sh", "-c", script, "sh", *requests)
        assert user.sandlock(*command, cwd=user.mkdir("app")).check().stdout == statuses


def test_a_converted_profile_runs_under_crun_behind_sandlock_init(user):
    app, secret = user.mkdir("app"), user.write("secret")
    command = ("sh", "-c", f"echo built >out; ls {secret}")
    user.sandlock("convert", "c", "-o", user.home / "bundle", "--", *command, cwd=app).check()
    config = json.loads((user.home / "bundle/config.json").read_text())
    [init] = [m for m in config["mounts"] if m["destination"] == config["process"]["args"][0]]
    assert init["source"].endswith("/sandlock-init")
    Runtime("crun-debian", user).run(user.home / "bundle").check(2)
    assert (app / "out").read_text() == "built\n"


@pytest.mark.parametrize("podman", ["podman4"], indirect=True)
@pytest.mark.parametrize("way", ["runtime", "hook"])
def test_podman_is_served(podman, way):
    hooks = INSTALLED / "share/containers/oci/hooks.d"
    program = json.loads((hooks / "sandlock-oci.json").read_text())["hook"]["path"]
    assert SANDLOCK.samefile(program)
    if way == "hook":
        podman.use("crun-debian", hooks_dir=[str(hooks)])
    else:
        podman.use(Path(program))

    Path("/etc/sandlock/profiles/test.toml").write_text(profile_text(read=["/bin"]))
    flags = ("run", "--rm", f"--volume={podman.user.write('file', 'shown')}:/file")
    assert podman(*flags, IMAGE, "cat", "/file").check().stdout == "shown"
    confined = (*flags, "--annotation=io.sandlock.profile=test", IMAGE)
    assert podman(*confined, "sh", "-c", "echo ran; cat /file").check(1).stdout == "ran\n"
