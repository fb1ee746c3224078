"""A Kubernetes cluster of one node: see tests/kubernetes/README.md."""

import contextlib
import functools
import http.server
import json
import os
import shutil
import signal
import subprocess
import threading
import time
from pathlib import Path

from . import images, kernel
from .places import BUILD, PEERS, SOURCE

PROGRAMS = PEERS / "kubernetes/bin"
OUTSIDE, NODE, PODS = "192.0.2.1", "192.0.2.2", "198.51.100.0/24"
WORLD = {"registry.test": "203.0.113.10", "other.test": "203.0.113.20"}
PATIENCE = 300  # seconds, since the node is emulated


class World(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b"served\n")

    do_POST = do_GET

    def log_message(self, *_):
        pass


class Cluster:
    def __init__(self, folder: Path, undo: contextlib.ExitStack) -> None:
        self.folder, self.undo, self.files = folder, undo, folder / "files"
        self.kubeconfig = self.files / "kubeconfig"

    def kubectl(self, *words, status=0, **options):
        command = [PROGRAMS / "kubectl", "--kubeconfig", self.kubeconfig, *map(str, words)]
        command.insert(1, f"--cache-dir={self.folder}/cache")
        result = subprocess.run(command, capture_output=True, text=True, timeout=600, **options)
        assert status is None or result.returncode == status, result.stdout + result.stderr
        return result

    def apply(self, document, *flags, **options):
        return self.kubectl("apply", "-f", "-", *flags, input=json.dumps(document), **options)

    def get(self, *words):
        return json.loads(self.kubectl("get", *words, "-o", "json").stdout)

    def wait(self, condition, what):
        deadline = time.monotonic() + PATIENCE
        while not (found := condition()):
            events = (
                self.kubectl("get", "events", "-A", status=None)
                if time.monotonic() > deadline
                else None
            )
            assert not events, f"waited in vain for {what}\n{events.stdout}"
            time.sleep(2)
        return found

    def start(self, name, *command, **options):
        with open(self.folder / f"{name}.log", "w") as log:
            process = subprocess.Popen(
                command, stdout=log, stderr=log, start_new_session=True, **options
            )
        self.undo.callback(process.wait)
        self.undo.callback(os.killpg, process.pid, signal.SIGKILL)

    def make_network(self):
        self.undo.enter_context(kernel.new_namespace("net"))
        commands = ["link set lo up", "tuntap add node mode tap", "link set node up"]
        commands += [f"address add {OUTSIDE}/24 dev node", f"route add {PODS} via {NODE}"]
        commands += [f"address add {address} dev lo" for address in WORLD.values()]
        subprocess.run(["ip", "-batch", "-"], input="\n".join(commands), text=True, check=True)
        names = [f"--host-record={name},{address}" for name, address in WORLD.items()]
        flags = ["--no-daemon", "--conf-file=/dev/null", "--no-resolv", "--no-hosts", "--local=/#/"]
        self.start("dnsmasq", "dnsmasq", *flags, *names)
        server = self.undo.enter_context(http.server.ThreadingHTTPServer(("", 80), World))
        threading.Thread(target=server.serve_forever, daemon=True).start()
        self.undo.callback(server.shutdown)

    def start_control_plane(self):
        folder, token = self.folder, os.urandom(16).hex()
        (folder / "tokens").write_text(f"{token},admin,admin,system:masters\n")
        subprocess.run(["openssl", "genrsa", "-out", folder / "key"], check=True)
        server = {"server": f"https://{OUTSIDE}:6443", "insecure-skip-tls-verify": True}
        config = {
            "clusters": [{"name": "test", "cluster": server}],
            "users": [{"name": "admin", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "admin"}}],
            "current-context": "test",
        }
        self.kubeconfig.write_text(json.dumps(config))
        self.start("etcd", PROGRAMS / "etcd", f"--data-dir={folder}/etcd")
        self.start(
            "apiserver",
            PROGRAMS / "kube-apiserver",
            "--etcd-servers=http://127.0.0.1:2379",
            f"--advertise-address={OUTSIDE}",
            f"--cert-dir={folder}",
            f"--token-auth-file={folder}/tokens",
            f"--service-account-key-file={folder}/key",
            f"--service-account-signing-key-file={folder}/key",
            "--service-account-issuer=test",
            "--service-cluster-ip-range=203.0.113.128/25",
            "--kubelet-preferred-address-types=InternalIP",
        )
        self.wait(
            lambda: not self.kubectl("get", "--raw=/readyz", status=None).returncode, "the API"
        )
        flags = [f"--kubeconfig={self.kubeconfig}", "--leader-elect=false", "--secure-port=0"]
        self.start("scheduler", PROGRAMS / "kube-scheduler", *flags)
        flags += [f"--root-ca-file={folder}/apiserver.crt", "--node-monitor-grace-period=10m"]
        self.start("controllers", PROGRAMS / "kube-controller-manager", *flags)

    def start_node(self):
        busybox = functools.partial(images.busybox, name="busybox:stable")
        for make in (images.pause, images.nginx, images.redis, busybox):
            shutil.move(make(self.folder), self.files)
        shutil.copy(PROGRAMS / "kubelet", self.files)
        variables = {"VM_TAP": "node", "VM_FILES": str(self.files), "TMPDIR": str(self.folder)}
        command = [SOURCE / "tests/vm/run", "tests/kubernetes/node"]
        self.start("node", *command, cwd=BUILD, env=os.environ | variables)
        self.wait(lambda: " Ready" in self.kubectl("get", "nodes").stdout, "the node")

    def bring_up(self):
        self.files.mkdir()
        self.make_network()
        self.start_control_plane()
        self.start_node()
