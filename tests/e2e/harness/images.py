"""Images of real services, made from this machine's programs and laid out as the usual ones are."""

import hashlib
import io
import json
import shutil
import subprocess
import tarfile
from pathlib import Path

import pytest

from .bundle import make_busybox_root
from .users import ROOT

PATH = "PATH=/usr/local/bin:/usr/sbin:/usr/bin:/bin"
UNUSED = "/opt/unused"  # a file of each service's image that the service has no need of

NGINX_CONFIG = """user nobody nogroup; worker_processes 2; pid /var/run/nginx.pid;
error_log /var/log/nginx/error.log notice;
events {}
http {
    access_log /var/log/nginx/access.log;
    server { listen 80; root /usr/share/nginx/html; }
}
"""
REDIS_ENTRY = """#!/bin/sh -e
find . ! -user nobody -exec chown nobody {} +
exec /usr/bin/setpriv --reuid=nobody --regid=nogroup --clear-groups "$@"
"""


def add_programs(root: Path, *programs: str) -> None:
    """With the libraries that they load."""
    for program in programs:
        if not Path(program).exists():
            pytest.skip(f"{program} is missing: scripts/install-packages test")
        libraries = subprocess.check_output(["ldd", program], text=True).split()
        for file in [program, *(word for word in libraries if word.startswith("/"))]:
            (root / file[1:]).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(file, root / file[1:])


def archive(root: Path, name: str, **config: object) -> Path:
    """Packs `root` beside itself, in the format of `docker save`, which each engine loads."""
    layer = subprocess.check_output(["tar", "-C", root, "-c", "."])
    layers = {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer).hexdigest()}"]}
    machine = subprocess.check_output(["dpkg", "--print-architecture"], text=True).strip()
    about = {"architecture": machine, "os": "linux", "rootfs": layers}
    about["config"] = {"Env": [PATH], **config}
    manifest = [{"Config": "config.json", "RepoTags": [name], "Layers": ["layer.tar"]}]
    files = {"layer.tar": layer, "config.json": about, "manifest.json": manifest}
    with tarfile.open(root.with_suffix(".tar"), "w") as tar:
        for path, content in files.items():
            data = content if isinstance(content, bytes) else json.dumps(content).encode()
            entry = tarfile.TarInfo(path)
            entry.size = len(data)
            tar.addfile(entry, io.BytesIO(data))
    return root.with_suffix(".tar")


def busybox(folder: Path, name: str = "localhost/busybox:latest") -> Path:
    make_busybox_root(ROOT, folder / "busybox")
    return archive(folder / "busybox", name, Cmd=["sh"])


def pause(folder: Path) -> Path:
    """Like Kubernetes' own, it has one static program and nothing else."""
    ROOT.write(folder / "pause/pause", Path("/usr/bin/catatonit").read_bytes(), 0o755)
    return archive(folder / "pause", "localhost/pause:latest", Entrypoint=["/pause", "-P"])


def service_root(root: Path, *programs: str) -> Path:
    make_busybox_root(ROOT, root)
    add_programs(root, *programs)
    ROOT.write(root / UNUSED[1:], "unused\n")
    ROOT.mkdir(root / "run")
    ROOT.symlink(ROOT.mkdir(root / "var") / "run", "/run")
    return root


def nginx(folder: Path) -> Path:
    root = service_root(folder / "nginx", "/usr/sbin/nginx")
    ROOT.write(root / "etc/nginx/nginx.conf", NGINX_CONFIG)
    ROOT.write(root / "usr/share/nginx/html/index.html", "hello\n")
    ROOT.write(root / "usr/share/nginx/html/.env", "secret\n")
    ROOT.mkdir(root / "var/lib/nginx")
    for log, stream in (("access.log", "stdout"), ("error.log", "stderr")):
        ROOT.symlink(ROOT.mkdir(root / "var/log/nginx") / log, f"/dev/{stream}")
    command = ["nginx", "-g", "daemon off;"]
    return archive(root, "localhost/nginx:latest", Cmd=command, StopSignal="SIGQUIT")


def redis(folder: Path) -> Path:
    programs = ("/usr/bin/redis-server", "/usr/bin/redis-cli", "/usr/bin/setpriv")
    root = service_root(folder / "redis", *programs)
    ROOT.write(root / "usr/local/bin/entry", REDIS_ENTRY, 0o755)
    ROOT.mkdir(root / "data")
    command = ["redis-server", "--protected-mode", "no"]
    config = {"Entrypoint": ["entry"], "Cmd": command, "WorkingDir": "/data"}
    return archive(root, "localhost/redis:latest", **config)
