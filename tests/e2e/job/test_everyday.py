"""What everyday tools take for granted."""

import os
import shutil
import socket
import subprocess
from pathlib import Path

import pytest

from harness import SANDLOCK, SCRATCH, Runtime, kernel, root_only, rootless_only, wait_until
from harness.entry_points import SYSTEM, is_refusal, try_command, write_profile
from harness.jobs import PYTHON, installed


@pytest.fixture
def app(user):
    return user.mkdir("app")


def ready(user, name, script, *flags, **options):
    options.setdefault("cwd", user.home / "app")
    return user.sandlock("run", "-p", name, *flags, "--", "sh", "-ec", script, **options)


@rootless_only
def test_a_command_that_the_host_finds_elsewhere_is_refused(user, app):
    tool = user.write("tools/3.9/bin/python3", "#!/bin/sh\necho mine", 0o755)
    user.mkdir("tools/3.9/lib")
    user.symlink("app/venv/python3", tool)
    for first in (tool.parent, app / "venv"):
        options = {"cwd": app, "env": {"PATH": f"{first}:/usr/bin:/bin"}}
        errors = user.sandlock("run", "-p", "python", "--", "python3", **options).check(125).stderr
        assert f"grant {tool.parents[1]} (-r)" in errors
        granted = ["run", "-p", "python", "-r", tool.parents[1], "--", "python3"]
        assert user.sandlock(*granted, **options).check().stdout == "mine\n"
    errors = ready(user, "c", ":", "--explain", env={"PATH": f"{tool.parent}:/bin"}).check().stderr
    assert f"the job finds no program there:\n  {tool.parent}\n" in errors


@pytest.mark.parametrize(
    ("folder", "token"),
    [
        (".pyenv/shims", ".pypirc"),
        (".nvm/versions/node/v22/bin", ".nvm/versions/node/v22/etc/npmrc"),
        ("miniconda3/envs/a/bin", "miniconda3/.condarc"),
        ("miniconda3/envs/a/bin", "miniconda3/envs/a/condarc"),
        ("miniforge3/envs/a/bin", "miniforge3/envs/a/pip.conf"),
        ("micromamba/envs/a/bin", "micromamba/.mambarc"),
        (".local/share/mamba/envs/a/bin", ".local/share/mamba/envs/a/.condarc"),
        (".pyenv/shims", ".pyenv/versions/3.12.1/pip.conf"),
        (".cargo/bin", ".cargo/credentials.toml"),
        (".local/share/uv/python/a/bin", ".local/share/uv/credentials/a"),
        (".sdkman/candidates/java/current/bin", ".m2/settings.xml"),
        (".asdf/shims", ".npmrc"),
        (".local/share/mise/shims", ".config/mise/config.toml"),
    ],
)
@rootless_only
def test_ready_profiles_see_version_managers_and_not_their_tokens(user, app, folder, token):
    tool = user.write(f"{folder}/cat", "#!/bin/sh\necho mine; exec /bin/cat $1", 0o755)
    secret = user.write(token, "secret")
    options = {"cwd": app, "env": {"PATH": f"{tool.parent}:/usr/bin:/bin"}}
    for name in ("c", "java", "agent"):
        result = user.sandlock("run", "-p", name, "--", "cat", secret, **options)
        assert result.check(1).stdout == "mine\n"


def test_tools_that_write_in_the_home_or_var_tmp_work(user, app):
    user.write(".gitconfig", "[a]\nb = host\n")
    script = "git config --global a.b job; git config a.b; mktemp -p /var/tmp >/dev/null"
    for name in ("c", "agent"):
        assert ready(user, name, script).check().stdout == "job\n"
    assert "host" in (user.home / ".gitconfig").read_text()


@pytest.mark.parametrize(
    "script",
    [
        "bundle init; bundle install --local",
        "ghc -e 'return ()'",
        r"pdflatex '\documentclass{article}\begin{document}a\end{document}'",
    ],
)
@rootless_only
def test_toolchains_with_a_part_in_var_lib_work(user, app, script):
    tool = script.split()[0]
    if not Path("/usr/bin", tool).exists():
        pytest.skip(f"needs {tool}")
    ready(user, "c", script).check()


@rootless_only
def test_a_sanitizer_and_a_debugger_work_and_explain_finds_their_calls(user, app):
    user.write("app/a.c", "int main(void) { return 0; }")
    script = (
        f"gcc -g -fsanitize=address a.c; ./a.out; gcc a.c -o b; {installed('gdb')} -batch -ex run b"
    )
    assert "exited normally" in ready(user, "c", script).check().stdout
    assert 'extra_allow = ["debug"]' in ready(user, "python", "./a.out", "--explain").stderr


@rootless_only
def test_explain_lists_the_refusals_of_each_filter(user, app):
    errors = ready(user, "c", "taskset -c 0 true", "--explain", "--num-cpus=1").stderr
    assert "call    sched_setaffinity" in errors


@rootless_only
def test_ssh_takes_roots_included_files(entry_point, user):
    Path("/etc/ssh/ssh_config.d").mkdir(parents=True, exist_ok=True)
    Path("/etc/ssh/ssh_config").write_text("Include /etc/ssh/ssh_config.d/*.conf\n")
    Path("/etc/ssh/ssh_config.d/20-a.conf").symlink_to("../first")
    Path("/etc/ssh/first").write_text("Include second\n")
    Path("/etc/ssh/second").write_text("Port 77\n")
    result = entry_point.run(write_profile(), installed("ssh"), "-G", "host")
    assert "port 77\n" in result.check().stdout
    result = entry_point.run(write_profile(deny=["/etc/ssh/second"]), "cat", "/etc/ssh/second")
    assert result.check(1).stdout == ""


BIND = """import socket
for name in socket.gethostname(), "localhost":
    print(socket.create_server((name, 0)).getsockname()[0])"""


@pytest.mark.parametrize("hosts", [None, "", "127.0.0.1 localhost\n192.0.2.7 {}\n192.0.2.8 other"])
def test_the_hosts_name_and_localhost_lead_to_the_loopback(entry_point, user, hosts):
    read = [path for path in SYSTEM if hosts is not None or path != "/etc"]
    profile = user.write("p.toml", f"filesystem.read = {read}")
    Path("/etc/hosts").write_text((hosts or "").format(socket.gethostname()))
    assert entry_point.run(profile, PYTHON, "-c", BIND).check().stdout == "127.0.0.1\n" * 2
    if hosts:
        assert "192.0.2.8 other" in entry_point.run(profile, "cat", "/etc/hosts").check().stdout


def test_git_moves_a_file_into_the_folder_of_a_denial(user, app):
    user.write("app/svc/.env")
    user.run("sh", "-ec", "git init -q; touch a; git add a", cwd=app).check()
    ready(user, "agent", "git mv a svc/a").check()
    assert (app / "svc/a").exists()


def await_mount(user, path):
    search = 'grep -qF "$0" /proc/*/mountinfo'
    wait_until(lambda: user.run("sh", "-c", search, path).returncode == 0)


def await_text(user, path, flags, save):
    """Waits for a job to read at `path` each line that `save` writes there."""
    # One line for each request, even of a file that is being written.
    script = 'echo; while read -r _; do echo "$(head -n 1 "$0" 2>&1)"; done'
    command = [SANDLOCK, "run", *flags, "--", "sh", "-c", script, path]
    with user.popen(*command, stdin=subprocess.PIPE) as job:
        job.stdout.readline()

        def read():
            job.stdin.write("\n")
            job.stdin.flush()
            return job.stdout.readline()

        for text in save():
            wait_until(lambda text=text: read() == text, text)
        assert job.communicate("")[0] == "" and job.returncode == 0


@root_only
def test_roots_job_reads_a_file_of_etc_that_the_host_replaces(user):
    def save():
        for number in range(20):
            user.write("/etc/next", f"{number}\n").rename("/etc/settings")
            yield f"{number}\n"

    await_text(user, user.write("/etc/settings", "old\n"), ["-p", write_profile()], save)


def test_a_file_beside_a_denial_in_a_read_grant_follows_the_hosts_saves(user, app):
    def save():
        user.write("app/next", "new\n").rename(app / "a")
        yield "new\n"
        (app / "a").write_text("in place\n")
        yield "in place\n"

    profile = write_profile(read=[app], deny=[user.write("app/svc/.env")])
    await_text(user, user.write("app/a", "old\n"), ["-p", profile], save)


def test_saves_with_one_time_stamp_all_reach_the_job(user, app, tmp_path):
    """Small inodes count whole seconds. On other disks, it takes two saves in a clock's tick."""
    image = tmp_path / "disk"
    subprocess.run([installed("mkfs.ext4"), "-q", "-I128", image, "16M"], check=True)
    subprocess.run(["mount", "-o", "loop", image, app], check=True)

    def save():
        for number in range(4):
            user.write("app/next", f"{number}\n").rename(app / "a")
            yield f"{number}\n"
        for number in range(4):
            (app / "a").write_text(f"{number}\n")
            yield f"{number}\n"

    profile = write_profile(read=[app], deny=[user.write("app/.env")])
    await_text(user, user.write("app/a", "old\n"), ["-p", profile], save)


def test_a_saved_file_stays_whole_while_others_are_written_beside_it(user, app):
    reader = """if True:
        import os, select, sys
        print(flush=True)
        input()
        file, sizes = os.open(sys.argv[1], os.O_RDONLY), set()
        print(flush=True)
        while not select.select([0], [], [], 0)[0]:
            sizes.add(len(os.pread(file, 100, 0)))
        print(sizes)
    """
    path = user.write("app/a", "old")
    profile = write_profile(read=[app], deny=[user.write("app/.env")])
    command = [SANDLOCK, "run", "-p", profile, "--", PYTHON, "-c", reader, path]
    with user.popen(*command, stdin=subprocess.PIPE) as job:
        job.stdout.readline()
        user.write("app/next", "saved").rename(path)
        await_mount(user, path)
        print(file=job.stdin, flush=True)
        job.stdout.readline()
        for _ in range(500):
            path.touch()
            user.write("app/other", "text")
        assert job.communicate("")[0] == "{5}\n"


def test_neither_a_denied_file_nor_a_new_name_beside_it_is_copied_in(job, user, app):
    paths = [user.write("app/.env"), app / "sedXYZ", user.write("app/a")]
    profile = write_profile(read=[app], deny=paths[:1])
    with job.paused(profile, *(("read", path) for path in paths)) as answers:
        for path in paths:
            user.write("app/next", "new").rename(path)
        await_mount(user, app / "a")
    assert [is_refusal(answer) for answer in answers] == [True, True, False]


@pytest.mark.parametrize("state", ["hung", "dead"])
@pytest.mark.parametrize("home", [[], ["--home=private"]])
def test_a_fuse_mount_that_does_not_answer_beside_a_denial_stops_nothing(user, app, state, home):
    if not os.path.exists("/dev/fuse"):
        pytest.skip("this machine has no /dev/fuse")
    paths = [user.write("app/.env"), user.write("app/a", "text")]
    profile = write_profile(read=[app], deny=paths[:1])
    command = try_command(*(("read", path) for path in paths))
    with open("/dev/fuse", "r+b", buffering=0) as server:
        options = f"fd={server.fileno()},rootmode=40000,user_id={user.uid},group_id={user.gid}"
        kernel.mount("fuse", user.mkdir("app/remote"), options)
        if state == "dead":
            server.close()
        lines = (
            user.sandlock("run", "-p", profile, *home, "--", *command, timeout=10).check().stdout
        )
    assert is_refusal(lines) and lines.endswith("ok text\n")


@pytest.mark.parametrize("target", ["/dev/null", "/tmp"])
@pytest.mark.parametrize("grant", ["read", "write"])
def test_a_denied_link_to_what_is_the_jobs_own_leaves_that_open(job, user, app, target, grant):
    profile = write_profile(deny=[user.symlink("app/link", target)], **{grant: [app]})
    actions = [("write", "/dev/null"), ("create", "/tmp/a"), ("remove", app / "link")]
    assert [is_refusal(answer) for answer in job.attempt(profile, *actions)] == [False, False, True]


def test_a_linked_dotfile_works_from_the_home_unless_a_job_could_have_made_the_link(job, user):
    link = user.symlink(".config/tool/rc", user.write("dotfiles/rc", "text"))
    assert job.attempt(write_profile(read=[link]), ("read", link)) == ["ok text"]
    result = job.run(write_profile(read=[link], write=[link.parent]), "true")
    assert "could have planted" in result.check(125).stderr


@rootless_only
def test_java_sizes_its_heap_by_the_limit(user, app):
    output = ready(user, "java", f"{installed('java')} -XX:+PrintFlagsFinal -version", "-m256M")
    [line] = (line for line in output.check().stdout.splitlines() if " MaxHeapSize" in line)
    assert int(line.split()[3]) <= 128 << 20


def test_explain_names_a_file_that_is_granted_alone(user):
    file = user.write(".toolrc", "a")
    for home in ([], ["--home=private"]):
        flags = ["-p", write_profile(write=[file]), *home, "--explain"]
        errors = user.sandlock("run", *flags, "--", "sed", "-i", "s/a/b/", file).stderr
        assert f"{file} is granted alone" in errors and "grant its folder" in errors


def test_explain_names_a_mount_that_came_after_the_start(user, app):
    point = user.mkdir("app/disk")
    command = [
        "--explain",
        "-p",
        write_profile(read=[app]),
        "--",
        "sh",
        "-c",
        "echo; read _; cat $0",
    ]
    with user.popen(SANDLOCK, "run", *command, point / "a", stdin=subprocess.PIPE) as job:
        job.stdout.readline()
        kernel.mount("tmpfs", point)
        (point / "a").touch()
        assert f"{point} was mounted after the job started" in job.communicate("\n")[1]


def test_a_converted_bundle_goes_through_tar(stock_runtime, user, app):
    paths = [
        user.write("app/svc/.env"),
        user.write("app/keys/a").parent,
        user.write("app/a", "text"),
    ]
    command = try_command(("read", paths[0]), ("list", paths[1]), ("read", paths[2]))
    profile = write_profile(write=[app], deny=paths[:2])
    user.sandlock("convert", profile, "-o", "bundle", "--", *command).check()
    script = "mkdir copy; tar cf a.tar bundle; rm -r bundle; tar xf a.tar -C copy"
    assert user.run("sh", "-ec", script).check().stderr == ""
    answers = stock_runtime.run(user.home / "copy/bundle").check().stdout.splitlines()
    assert answers == ["EACCES", "EACCES", "ok text"]


def test_a_bundle_is_refused_to_another_account(root, alice, bob):
    for owner in (root, alice):
        bundle = owner.mkdir(SCRATCH / owner.name) / "bundle"
        owner.sandlock("convert", write_profile(), "-o", bundle, "--", "id", "-un").check()
        assert Runtime("crun-debian", owner).run(bundle).check().stdout == f"{owner.name}\n"
        copy = shutil.copytree(bundle, bob.mkdir(owner.name) / "bundle", symlinks=True)
        subprocess.run(["chown", "-hR", f"{bob.uid}:{bob.gid}", copy], check=True)
        result = Runtime("crun-debian", bob).run(copy)
        assert result.returncode != 0 and result.stdout == "", result.stderr
