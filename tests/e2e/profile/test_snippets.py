"""The installed settings for engines are accepted by those engines."""

import json
import re
import tomllib

from harness import IMAGE, INSTALLED, SANDLOCK

SNIPPETS = INSTALLED / "share/sandlock-oci/engines"


def test_containers_conf_makes_us_podmans_runtime(podman):
    config = podman.environment["CONTAINERS_CONF"]
    others = re.sub(r"(?m)^runtime.*\n", "", config.read_text())
    engine, runtimes = (SNIPPETS / "containers.conf").read_text().split("[engine.runtimes]")
    config.write_text(others.replace("[engine]\n", engine) + "[engine.runtimes]" + runtimes)

    info = json.loads(podman("info", "--format=json").check().stdout)
    assert info["host"]["ociRuntime"]["path"] == str(SANDLOCK)
    result = podman("run", "--rm", "--cgroups=disabled", "--cap-drop=MKNOD", IMAGE, "echo", "hi")
    assert result.check().stdout == "hi\n"


def test_containerd_has_the_handler_that_the_runtime_class_names(root):
    name = re.search(r"(?m)^handler: (.*)", (SNIPPETS / "runtimeclass.yaml").read_text())[1]
    stock = 'version = 2\n[plugins."io.containerd.grpc.v1.cri".cni]\nbin_dir = "/usr/lib/cni"\n'
    merged = root.write("config.toml", stock + (SNIPPETS / "containerd.toml").read_text())
    dump = root.run("containerd", "--config", merged, "config", "dump")
    settings = tomllib.loads(dump.check().stdout)["plugins"]["io.containerd.grpc.v1.cri"]
    runtimes = settings["containerd"]["runtimes"]
    assert settings["containerd"]["default_runtime_name"] in runtimes  # or CRI does not start
    handler = runtimes[name]
    assert handler["pod_annotations"] == ["io.sandlock.*", "io.sandlock.*/*"]
    assert handler["options"]["BinaryName"] == str(SANDLOCK)
