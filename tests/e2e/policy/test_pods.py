"""A pod's profiles: under `podman kube play`, and in configs as containerd's CRI writes them."""

import json

import pytest

from harness import IMAGE, ROOT, cgroups, root_only
from harness.engine import ANNOTATION, link_to_us, one_podman, store_profile
from harness.images import PATH

SEEN = "for name in a b c; do cat /etc/$name; done 2>/dev/null; true"


def play(podman, annotations, **scripts):
    """Gives what each container printed."""
    path = [{"name": "PATH", "value": PATH.removeprefix("PATH=")}]
    containers = [
        {"name": name, "image": "lettered", "command": ["sh", "-c", script], "env": path}
        for name, script in scripts.items()
    ]
    metadata = {"name": "app", "annotations": annotations}
    spec = {"containers": containers, "restartPolicy": "Never"}
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}
    file = podman.user.write("pod.yaml", json.dumps(pod))
    result = podman("kube", "play", "--network=none", file)
    podman("wait", "--condition=exited", "--condition=created", *(f"app-{n}" for n in scripts))
    logs = {name: podman("logs", f"app-{name}") for name in scripts}
    podman("pod", "rm", "--force", "--time=0", "app").check()
    return result, logs


@pytest.fixture
def lettered(podman, user):
    """An image with the files a, b and c, and a profile of each name that denies that file."""
    for name in "abc":
        store_profile(name, deny=[f"/etc/{name}"])
    lines = [f"FROM {IMAGE}", "RUN for name in a b c; do printf $name >/etc/$name; done"]

    def build(*flags):
        context = user.write("app/Containerfile", "\n".join(lines)).parent
        podman("build", "--quiet", "--network=none", "--tag=lettered", *flags, context).check()

    build()
    return build


def test_each_container_has_the_pods_profile_and_its_own(podman, lettered):
    annotations = {ANNOTATION: "a", f"{ANNOTATION}/web": "b", f"{ANNOTATION}/my-web": "c"}
    annotations |= {f"{ANNOTATION}/absent": "missing", f"{ANNOTATION}/lost": "gone"}
    result, logs = play(podman, annotations, **dict.fromkeys(["web", "my-web", "db", "lost"], SEEN))
    assert [log.stdout.strip() for log in logs.values()] == ["c", "b", "bc", ""]
    assert "gone" in result.stdout + result.stderr


@one_podman
@root_only
def test_an_image_cannot_pass_for_a_pause_container_or_for_another(podman, lettered):
    forged = ["io.kubernetes.cri.container-type=sandbox", "io.kubernetes.cri.container-name=db"]
    forged += ["io.kubernetes.cri-o.ContainerType=sandbox", "io.container.manager=other"]
    lettered(*(f"--annotation={each}" for each in forged))
    run = ["run", "--rm", f"--annotation={ANNOTATION}=a", "lettered", "sh", "-c", SEEN]
    assert podman(*run).check().stdout == "bc"
    _, logs = play(podman, {f"{ANNOTATION}/web": "b", f"{ANNOTATION}/db": "c"}, web=SEEN)
    assert logs["web"].stdout.strip() == "ac"


@root_only
def test_podmans_pause_container_needs_no_grant_of_a_links_profile(podman, lettered):
    store_profile("test", read=["/bin", "/etc/a"])
    podman.use(link_to_us("test"))
    result, logs = play(podman, {}, web=SEEN)
    assert result.check() and logs["web"].stdout.strip() == "a"


def under_cri(bundle, kind, name="", **profiles):
    bundle.config["annotations"] = {
        "io.kubernetes.cri.container-type": kind,
        "io.kubernetes.cri.container-name": name,
        **{ANNOTATION + ("" if key == "pod" else f"/{key}"): v for key, v in profiles.items()},
    }
    return bundle


@root_only
def test_the_pause_container_needs_no_grant(ours, bundle):
    store_profile("none", read=["/etc"], network={"allow": []})
    ours.run(under_cri(bundle, "sandbox", pod="none", web="missing")).check()
    ours.run(under_cri(bundle, "container", "db", pod="none", web="missing")).check(127)


@root_only
def test_a_grant_may_name_a_folder_that_only_leads_to_a_mount(ours, bundle):
    store_profile("test", read=["/bin", "/conf"])
    bundle.mount("/conf/deep/file", ROOT.write("file", "shown"), "bind")
    bundle.config["annotations"] = {ANNOTATION: "test"}
    script = "cat /conf/deep/file; ! echo >/conf/deep/file"
    assert ours.run(bundle.shell(script)).check().stdout == "shown"


@root_only
def test_the_termination_log_works_and_hidden_volumes_are_named(ours, bundle):
    log = ROOT.write("kubelet/pods/1/containers/web/0123abcd")
    bundle.mount("/dev/termination-log", log, "bind", "rw")
    for name in ("token", "cache", "data"):
        bundle.mount(f"/run/{name}", ROOT.mkdir(name), "bind")
    store_profile("test", read=["/bin", "/run/data"], deny=["/run/cache"])
    bundle.shell("echo last >/dev/termination-log; ls /run")
    result = ours.run(under_cri(bundle, "container", "web", web="test")).check()
    assert (result.stdout, log.read_text()) == ("data\n", "last\n")
    assert result.stderr.count("\n") == 1 and "hides /run/token;" in result.stderr


@root_only
@pytest.mark.skipif(not cgroups.IS_V2, reason="this machine has cgroup v1")
def test_the_lower_of_a_raw_limit_and_the_profiles_holds(ours, bundle):
    store_profile("test", limits={"memory": "64M", "cpu": 50})
    bundle.config["annotations"] = {ANNOTATION: "test"}
    bundle.shell("cd /sys/fs/cgroup; cat memory.max memory.swap.max cpu.max pids.max")
    for given, held in (
        (["max", "max", "max 200000", "max"], ["67108864", "0", "100000 200000", "4096"]),
        (["33554432", "0", "20000", "50"], ["33554432", "0", "20000 100000", "50"]),
    ):
        files = ["memory.max", "memory.swap.max", "cpu.max", "pids.max"]
        bundle.linux["resources"]["unified"] = dict(zip(files, given, strict=True))
        assert ours.run(bundle).check().stdout.splitlines() == held


def test_a_profile_for_an_image_can_be_checked(user):
    text = "filesystem.read = ['/only/in/the/image']\nprogram.cwd = '/only/in/the/image'\n"
    profile = user.write("p.toml", text)
    user.sandlock("check", profile).check(1)
    assert user.sandlock("check", "--container", profile).check().stdout.endswith(": ok\n")
    user.write(profile, text + "filesystem.mount = ['/a:/usr']\n")
    assert "may only narrow" in user.sandlock("check", "--container", profile).check().stdout
    user.write(profile, text + "filesystem.chroot = '/'\n")
    assert "the engine chooses" in user.sandlock("check", "--container", profile).check(1).stderr
