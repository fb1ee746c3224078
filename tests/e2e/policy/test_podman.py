"""podman behaves with our runtime as it does with crun.

Each scenario is played twice, on two fresh machines, and what it noted is compared.
"""

import os
import re
import stat
import subprocess
from pathlib import Path

import pytest

from harness import IMAGE, PODMANS, ROOT, Podman, cgroups, kernel, scaled, wait_until
from harness.transcript import FILES, PROCESS, Transcript, assert_same_as_peer, transcript_of

SCENARIOS = []


def scenario(play):
    SCENARIOS.append(play)
    return play


class Session(Podman, Transcript):
    def shell(self, script, *flags, **options):
        return self.note("run", "--rm", *flags, IMAGE, "sh", "-ec", script, **options)

    def detach(self, *flags, script="trap 'exit 7' TERM; echo up; while :; do sleep 0.1; done"):
        self("run", "--detach", "--name=c", *flags, IMAGE, "sh", "-c", script).check()
        wait_until(lambda: "up" in self("logs", "c").stdout, "the container's greeting")

    def inspect(self, field):
        return self.note("inspect", "--format", "{{.State." + field + "}}", "c").strip()

    def has_cgroups(self, *arguments):
        """Tries a command that rootless podman refuses where it has no cgroups."""
        result = self(*arguments)
        self.notes += (f"$ {arguments}: {result.returncode}",)
        if self.user.is_root:
            result.check()
        return self.user.is_root


def mount_flags(path):
    return f"awk '$5 == \"{path}\" {{ print $6 }}' /proc/self/mountinfo"


@scenario
def run(podman):
    assert "uid=0(root)" in podman.shell(PROCESS + FILES)
    flags = ["--hostname=box", "--workdir=/etc", "--env=A=b c", "--umask=077", "--interactive"]
    output = podman.shell("echo $$ $A $(hostname; pwd; umask; cat)", *flags, input="piped")
    assert output == "1 b c box /etc 0077 piped\n"


@scenario
def run_in_a_terminal(podman):
    podman.note_dialogue("run", "--rm", "-it", IMAGE)


@scenario
def exit_codes(podman):
    podman.shell("exit 3", status=3)
    podman.note("run", "--rm", "--no-such-flag", IMAGE, status=125)
    podman.note("run", "--rm", IMAGE, "/etc/passwd", status=126)
    podman.note("run", "--rm", IMAGE, "/etc", status=126)
    podman.note("run", "--rm", IMAGE, "missing", status=127)
    podman.note("run", "--rm", IMAGE, "/no/such/file", status=127)


@scenario
def init(podman):
    assert "init" in podman.shell("cat /proc/1/comm; kill -TERM $$", "--init", status=143)


@scenario
def volumes(podman):
    folder = podman.user.write("data/file", "from the host\n").parent
    flags = [f"-v={folder}:/rw", f"-v={folder}:/ro:ro", f"-v={folder}/file:/a/b", "-v=named:/named"]
    script = "cat /ro/file /a/b; echo new >/rw/new; touch /named/x; ! touch /ro/x 2>&1"
    assert "Read-only" in podman.shell(f"{mount_flags('/ro')}; {script}", *flags)
    assert (folder / "new").stat().st_uid == podman.user.uid


@scenario
def tmpfs_and_read_only(podman):
    script = f"{mount_flags('/t')}; stat -c %a /t /tmp /run /etc; df /t; cat /etc/group; touch /t/x"
    assert "nogroup" in podman.shell(script, "--tmpfs=/t:size=1m,noexec", "--tmpfs=/etc")
    script = FILES + "touch /tmp/x /run/x; ! touch /x 2>&1"
    assert "Read-only" in podman.shell(script, "--read-only")


@scenario
def users_and_capabilities(podman):
    script = PROCESS + "echo hi >/dev/stdout"
    assert "uid=65534(nobody)" in podman.shell(script, "--user=nobody", "--group-add=77")
    assert "gid=34" in podman.shell(PROCESS, "--user=12:34", "--cap-add=net_admin")
    flags = ["--cap-drop=all", "--security-opt=no-new-privileges", "--oom-score-adj=500"]
    assert "NoNewPrivs:\t1" in podman.shell(PROCESS, *flags)


@scenario
def kept_groups(podman):
    def groups(*flags):
        return podman.shell("id -G", *flags, extra_groups=[44]).split()

    assert groups() == ["0"]
    assert groups("--group-add=keep-groups") == ["0", "44" if podman.user.is_root else "65534"]


@scenario
def user_namespace(podman):
    if podman.user.is_root:
        flags = ["--uidmap=0:2000000:65536", "--gidmap=0:2000000:65536"]
        script = PROCESS + "stat -c '%n %u %A' / /etc/hosts /dev /dev/shm"
        script += "; stat -c %A /dev/null"  # crun gives the host's to the container's user
        assert "2000000" in podman.shell(script, *flags)
    else:
        assert "uid=4101(alice)" in podman.shell(PROCESS + FILES, "--userns=keep-id")


@scenario
def privileged(podman):
    script = PROCESS + f"{mount_flags('/sys')}; ls /dev; mount -t tmpfs none /tmp; echo mounted"
    assert "mounted" in podman.shell(script, "--privileged")
    podman.shell("! mount -t tmpfs none /tmp")
    podman.shell("test -c /dev/null", "--privileged", "--volume=/dev:/dev")


@scenario
def devices(podman):
    os.mknod("/run/node", stat.S_IFCHR | 0o666, os.makedev(1, 5))
    script = "stat -c '%A %t:%T' /dev/mine; head -c 3 /dev/mine | wc -c"
    assert podman.shell(script, "--device=/run/node:/dev/mine").endswith("1:5\n3\n")


@scenario
def sysctl(podman):
    flags = ["--sysctl=net.ipv4.ip_default_ttl=77", "--sysctl=kernel.msgmax=4444"]
    assert podman.shell("sysctl -n net.ipv4.ip_default_ttl kernel.msgmax", *flags) == "77\n4444\n"


@scenario
def host_namespaces(podman):
    script = "for n in pid uts net; do readlink /proc/self/ns/$n; done"
    flags = ["--pid=host", "--uts=host", "--network=host"]
    inside = podman("run", "--rm", *flags, IMAGE, "sh", "-c", script).check().stdout
    assert inside == podman.user.run("sh", "-c", script).stdout


LIMITS = """
cd /sys/fs/cgroup
cat memory.max pids.max cpu.max 2>/dev/null ||
    cat memory/memory.limit_in_bytes pids/pids.max cpu/cpu.cfs_quota_us cpu/cpu.shares
"""


@scenario
def limits(podman):
    ulimits = ["--ulimit=nofile=100:200", "--ulimit=nproc=4096:4096"]
    assert podman.shell("ulimit -n; ulimit -Hn", *ulimits) == "100\n200\n"
    flags = ["--memory=32m", "--memory-swap=32m", "--pids-limit=20", "--cpus=0.5"]
    if podman.has_cgroups("run", "--rm", *flags, IMAGE, "true"):
        assert podman.shell(LIMITS, *flags).startswith("33554432\n20\n50000")
        podman.shell("exec dd if=/dev/zero of=/dev/null bs=100M count=1", *flags, status=137)


@scenario
def update_stats_and_pause(podman):
    podman.detach("--memory=32m", "--pids-limit=20")
    if podman.has_cgroups("update", "--memory=48m", "--cpus=0.25", "c"):
        assert podman.note("exec", "c", "sh", "-c", LIMITS).startswith("50331648\n")
    if podman.has_cgroups("stats", "--no-stream", "c"):
        stats = podman("stats", "--no-stream", "--format={{.PIDs}} {{.MemUsage}}", "c").stdout
        assert re.fullmatch(r"[12] [1-9].*B / .*MB\n", stats)
    if podman.has_cgroups("pause", "c"):
        assert podman.inspect("Status") == "paused"
        podman.note("unpause", "c")
        assert podman.inspect("Status") == "running"
        podman.note("pause", "c")
    podman.note("rm", "--force", "--time=0", "c")


@scenario
def pod(podman):
    podman("pod", "create", "--name=p", "--network=none", f"--infra-image={IMAGE}",
           "--infra-command=/bin/sleep 1000", "--share=ipc,net,uts,pid").check()  # fmt: skip
    podman.detach("--pod=p", script="echo pod | nc -l -p 8080 & echo up; sleep 1000")
    script = "hostname; cat /proc/1/comm; until nc 127.0.0.1 8080; do sleep 0.1; done"
    assert podman.shell(script, "--pod=p") == "p\nsleep\npod\n"
    podman("pod", "rm", "--force", "--time=0", "p").check()


def stand_in_for_a_network(user):
    """A default route that leads nowhere, and a tun device that `user` may open."""
    for command in (
        "link set lo up",
        "link add out0 up type veth peer name out1",
        "link set out1 up",
        "address add 192.0.2.2/24 dev out0",
        "route add default via 192.0.2.1",
    ):
        subprocess.run(["ip", *command.split()], check=True)
    os.mknod("/run/tun", stat.S_IFCHR | 0o600, os.stat("/dev/net/tun").st_rdev)
    kernel.bind(user.own(Path("/run/tun")), "/dev/net/tun")


@scenario
def network(podman):
    rootless = {"podman4": "slirp4netns", "podman5": "pasta"}[podman.name]
    mode = "bridge" if podman.user.is_root else rootless
    script = "echo served >/tmp/page; httpd -p 80 -h /tmp; echo up; sleep 1000"
    podman.detach(f"--network={mode}", "--publish=127.0.0.1:8080:80", script=script)
    assert "default via" in podman.note("exec", "c", "ip", "route")
    fetch = ["busybox", "wget", "-qO-", "http://127.0.0.1:8080/page"]
    wait_until(lambda: podman.user.run(*fetch).stdout == "served\n", "the published port")
    podman.note("rm", "--force", "--time=0", "c")


@scenario
def exec_(podman):
    podman.detach()
    assert "uid=0(root)" in podman.note("exec", "c", "sh", "-c", PROCESS)
    flags = ["--user=nobody", "--workdir=/tmp", "--env=A=b"]
    assert "uid=65534" in podman.note("exec", *flags, "c", "sh", "-c", PROCESS)
    podman.note("exec", "--privileged", "c", "sh", "-c", PROCESS)
    assert podman.note("exec", "-i", "c", "cat", input="piped") == "piped"
    podman.note_dialogue("exec", "-it", "c")
    podman("exec", "--detach", "c", "touch", "/done").check()
    wait_until(lambda: podman("exec", "c", "test", "-e", "/done").returncode == 0, "the file")
    podman.note("exec", "c", "sh", "-c", "exit 3", status=3)
    podman.note("exec", "c", "/etc/passwd", status=126)
    podman.note("exec", "c", "missing", status=127)
    podman.note("rm", "--force", "c")


@scenario
def preserved_descriptors(podman):
    file = podman.user.write("file", "handed over\n")
    command = [podman.path, "run", "--rm", "--preserve-fds=1", IMAGE, "sh", "-c", "cat <&3"]
    result = podman.user.run("sh", "-c", '"$@" 3<"$0"', file, *command, env=podman.environment)
    assert result.check().stdout == "handed over\n"


@scenario
def attach(podman):
    podman.detach("--interactive", script="echo up; read line; echo got $line; exit 5")
    with podman.popen("attach", "c", stdin=subprocess.PIPE) as child:
        print("this", file=child.stdin, flush=True)  # closing the pipe would detach
        assert child.wait(scaled(30)) == 0
        assert child.stdout.readline() == "got this\n"
    assert podman.note("wait", "c") == "5\n"
    assert podman.note("logs", "c") == "up\ngot this\n"
    podman.note("rm", "c")


@scenario
def top_and_cp(podman):
    podman.detach(script="echo up; exec sleep 1000")
    assert "sleep 1000" in podman.note("top", "c", "user,pid,args,capeff,seccomp")
    podman.note("cp", podman.user.write("in", "copied\n"), "c:/tmp/file")
    assert podman.note("exec", "c", "cat", "/tmp/file") == "copied\n"
    podman.note("cp", "c:/tmp/file", "out")
    assert (podman.user.home / "out").read_text() == "copied\n"
    podman.note("rm", "--force", "--time=0", "c")


@scenario
def stop_restart_kill_and_rm(podman):
    podman.detach()
    podman.note("rm", "c", status=2)
    podman.note("stop", "c")
    assert (podman.inspect("Status"), podman.inspect("ExitCode")) == ("exited", "7")
    podman.note("start", "c")
    podman("restart", "--time=0", "c").check()
    assert podman.inspect("Status") == "running"
    podman.note("kill", "c")
    assert podman.note("wait", "c") == "137\n"
    podman.note("rm", "c")
    assert podman.note("ps", "--all", "--quiet") == ""


@scenario
def build(podman):
    steps = f"FROM {IMAGE}\nRUN id >/log; chmod 666 /log\nUSER nobody\nRUN id >>/log\n"
    podman.user.write("good/Containerfile", steps)
    podman("build", "--network=none", "--tag=built", "good").check()
    assert "nobody" in podman.note("run", "--rm", "built", "cat", "/log")
    podman.user.write("bad/Containerfile", f"FROM {IMAGE}\nRUN exit 9\n")
    assert "exit status 9" in podman("build", "--network=none", "bad").check(9).stderr


@pytest.fixture
def fresh_machine():
    """Each of a test's two plays makes its own."""


# Root's peers on cgroup v2 are runc and an old crun, which here differ from today's crun.
WITHOUT_PEER_ON_V2 = {
    (run, "podman5"): "runc's masks are writable",
    (tmpfs_and_read_only, "podman5"): "runc's masks are writable",
    (tmpfs_and_read_only, "podman4"): "crun 1.8 gives every tmpfs the mode 1777",
    (kept_groups, "podman5"): "runc cannot keep groups",
}


@pytest.mark.parametrize("version", PODMANS)
@pytest.mark.parametrize("play", SCENARIOS, ids=lambda play: play.__name__.strip("_"))
def test_podman_cannot_tell_us_from_crun(installation, user, version, play):
    def perform(runtime):
        if play is network:  # before rootless podman settles on a mount namespace
            stand_in_for_a_network(user)
        if (play, version, user, runtime) == (user_namespace, "podman5", ROOT, "stock"):
            runtime = "runc-conda"  # this crun opens mounts' sources too late, and is denied them
        podman = Session(version, user, runtime, allow_crun=runtime != "sandlock")
        play(podman)
        return podman.notes

    if cgroups.IS_V2 and (play, version, user) == (pod, "podman4", ROOT):
        pytest.skip("on cgroup v2, this pod is denied /dev/null under crun as well")
    if cgroups.IS_V2 and user.is_root and (play, version) in WITHOUT_PEER_ON_V2:
        transcript_of(installation, perform, "sandlock")
        pytest.skip(f"played, but not compared: {WITHOUT_PEER_ON_V2[play, version]}")
    assert_same_as_peer(installation, perform)
