"""--learn and --explain, with sandlock-oci as podman's runtime."""

import tomllib

import pytest

from harness import IMAGE, ROOT, SCRATCH, assert_no_leaks, images, root_only, wait_until
from harness.engine import ANNOTATION, one_podman, store_profile

SERVICES = {
    # What each is asked from inside, and its answer.
    "nginx": (["wget", "-qO-", "http://127.0.0.1/index.html"], "hello\n"),
    "redis": (
        ["sh", "-c", "redis-cli set a b && redis-cli save && redis-cli get a"],
        "OK\nOK\nb\n",
    ),
}


def own_profile(user):
    return user.mkdir(".config/sandlock/profiles") / "learned.toml"


@pytest.mark.parametrize("name", SERVICES)
def test_a_profile_that_is_learned_from_an_image_runs_it_and_hides_the_rest(podman, user, name):
    question, answer = SERVICES[name]
    podman("load", "--input", getattr(images, name)(SCRATCH)).check()
    profile = own_profile(user)

    def serve(*flags):
        podman(*flags, "-d", "--replace", "--name=c", name).check()
        ask = ["run", "--rm", "--network=container:c", "--entrypoint=", name, *question]
        wait_until(lambda: podman(*ask).stdout == answer, f"{name} to answer")
        pid = podman("inspect", "--format={{.State.Pid}}", "c").check().stdout.strip()
        sees_the_rest = ROOT.run("ls", f"/proc/{pid}/root{images.UNUSED}").returncode == 0
        podman("stop", "c").check()
        assert podman("wait", "c").check().stdout == "0\n", podman("logs", "c").stderr
        return sees_the_rest

    assert serve(f"--runtime-flag=learn={profile}", "run")
    assert f"wrote {profile}" in podman("logs", "c").stderr
    keys = tomllib.loads(profile.read_text())
    assert not {"program", "limits"} & set(keys) and "${HOME}" not in profile.read_text()
    assert keys["network"]["allow_bind"] == [80 if name == "nginx" else 6379]
    assert not serve("run", f"--annotation={ANNOTATION}=learned")
    user.sandlock("check", "--container", profile).check()


@one_podman
def test_a_second_run_adds_to_the_profile_in_the_containers_paths(podman, user):
    profile, volume = own_profile(user), user.write("data/file", "shown").parent
    run = ["run", "--rm", f"--volume={volume}:/in"]
    learning = f"--runtime-flag=learn={profile}"
    podman(learning, *run, IMAGE, "cat", "/in/file").check()
    assert tomllib.loads(profile.read_text())["filesystem"] == {"read": ["/bin/cat", "/in/file"]}
    user.write(profile, "# mine\n" + profile.read_text())
    assert (
        "added to"
        in podman(learning, *run, IMAGE, "sh", "-c", "touch /in/a; exit 3").check(3).stderr
    )
    assert profile.read_text().startswith("# mine\n")
    confined = [*run, f"--annotation={ANNOTATION}=learned", IMAGE]
    assert podman(*confined, "sh", "-c", "touch /in/b; cat /in/file").check().stdout == "shown"
    assert "has a profile" in podman(learning, *confined, "true").stderr
    assert "whole path" in podman("--runtime-flag=learn=a.toml", *run, IMAGE, "true").stderr


def test_a_container_says_what_it_was_refused(podman, user):
    volume = user.write("data/file").parent
    user.write("data/key")
    store_profile("test", read=["/bin"], deny=["/in/key"])
    script = "cat /in/file /absent; touch /etc/a; cat /in/key; exit 3"
    run = ["run", "--rm", f"--annotation={ANNOTATION}=test", f"--volume={volume}:/in", IMAGE]
    assert "was refused" not in podman(*run, "sh", "-c", script).check(3).stderr
    said = podman("--runtime-flag=explain", *run, "sh", "-c", script).check(3).stderr
    listed = said.partition("the container was refused the following:\n")[2]
    assert "read    /in/file\n" in listed and "create  /etc/a\n" in listed
    assert "/in/key (filesystem.deny denies it)" in listed and "/absent" not in listed
    assert 'write = ["/etc"]' in listed


def test_a_program_that_is_not_granted_is_explained(ours, bundle):
    store_profile("test", read=["/etc"])
    bundle.config["annotations"] = {ANNOTATION: "test"}
    result = ours("--explain", "run", "--bundle", bundle.save(), bundle.id).check(127)
    assert 'read = ["/bin/true"]' in result.stderr
    assert_no_leaks()


def test_a_bundle_can_be_learned_without_an_engine(ours, user, bundle):
    profile = own_profile(user)
    ours("--learn", profile, "run", "--bundle", bundle.save(), bundle.id).check()
    assert tomllib.loads(profile.read_text()) == {"filesystem": {"read": ["/bin/true"]}}
    assert_no_leaks()


@one_podman
@root_only
@pytest.mark.parametrize("key", ["explain=true", "learn=/tmp/planted.toml"])
def test_an_images_annotation_switches_neither_on(podman, user, key):
    forged = [f"io.sandlock.{key}", "io.kubernetes.cri.container-type=container"]
    result = podman("run", "--rm", *podman.build_annotated("forged", *forged), "echo", "ran")
    assert (
        result.stdout == "" and f"annotations.io.sandlock.{key.partition('=')[0]}" in result.stderr
    )
