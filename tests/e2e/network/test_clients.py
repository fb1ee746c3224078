"""Real clients through name rules, against servers in a namespace of the tests' own."""

import io
import json
import tarfile
import zipfile

import pytest

from harness import BOB, ROOT, wait_until
from harness.entry_points import write_profile
from harness.jobs import installed
from harness.places import PEERS

SERVERS = PEERS / "servers/bin"
# One has only IPv4, and the other only IPv6.
pytestmark = pytest.mark.parametrize("host", ["cdn.test", "six.test"])


@pytest.fixture
def run(user, internet, host):
    """Runs a script where only `host` is allowed, and where only its neighbour is."""

    def both(script, **variables):
        variables |= {"HOST": host, "CA": str(internet.certificate), "WWW": str(internet.folder)}
        for allowed in ("neighbour.test", host):
            keys = {"network": {"allow": [allowed]}, "program": {"cwd": "/tmp", "env": variables}}
            keys |= {"read": [internet.folder], "read_if_present": [PEERS]}
            profile = write_profile(home="private", **keys)
            result = user.sandlock("run", "-p", profile, "--", "sh", "-ec", script)
            assert (result.returncode == 0) == (allowed == host), result.stderr
        return result.stdout

    return both


def server_program(name):
    if not (SERVERS / name).exists():
        pytest.skip(f"{name} is missing: scripts/install-packages test")
    return SERVERS / name


def publish_repository(internet):
    script = """git init -q work; cd work; echo text >file; git add .
        git -c user.name=a -c user.email=a@b commit -qm a
        git clone -q --bare . ../www/a.git; git -C ../www/a.git update-server-info"""
    ROOT.run("sh", "-ec", script, cwd=internet.folder).check()


def archive(files):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as packed:
        for name, text in files.items():
            packed.writestr(name, text)
    return data.getvalue()


def test_curl_and_git_over_https(run, internet):
    internet.serve_web()
    publish_repository(internet)
    script = """curl -sf --cacert $CA https://$HOST/hello
        git -c http.sslCAInfo=$CA clone -q https://$HOST/a.git; cat a/file"""
    assert run(script) == "hello\ntext\n"


def test_git_over_ssh(run, internet, user):
    publish_repository(internet)
    ROOT.run("cp", "-r", internet.folder / "www/a.git", BOB.home).check()
    ROOT.run("chown", "-R", "bob", BOB.home / "a.git").check()
    key = BOB.home / "key"
    BOB.run("ssh-keygen", "-qN", "", "-ted25519", "-f", key).check()
    own = user.write(internet.folder / "own", key.read_text(), 0o600)
    settings = [f"-oAuthorizedKeysFile={key}.pub", "-oStrictModes=no", f"-oPidFile={key}.pid"]
    with internet.far_side():
        internet.start(
            server_program("sshd"), "-Df/dev/null", "-p2222", "-h", key, *settings, user=BOB
        )
    wait_until((BOB.home / "key.pid").exists, "sshd")
    ssh = f"ssh -p2222 -i {own} -o StrictHostKeyChecking=no"
    script = "git clone -q bob@$HOST:a.git; cat a/file"
    assert run(script, GIT_SSH_COMMAND=ssh) == "text\n"


def test_npm(run, internet, host):
    internet.serve_web()
    package = {"name": "word", "version": "1.0.0"}
    with tarfile.open(internet.folder / "www/word.tgz", "w:gz") as packed:
        packed.add(ROOT.write("package.json", json.dumps(package)), "package/package.json")
    package["dist"] = {"tarball": f"https://{host}/word.tgz"}
    index = {"name": "word", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": package}}
    ROOT.write(internet.folder / "www/word", json.dumps(index))
    script = f"""{installed("npm")} install -s --no-audit --fetch-retries=0 --cafile $CA \
        --registry https://$HOST word; ls node_modules"""
    assert run(script) == "word\n"


def test_pip(run, internet):
    internet.serve_web()
    files = {
        "word.py": "print('word')",
        "word-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: word\nVersion: 1\n",
        "word-1.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n",
        "word-1.dist-info/RECORD": "",
    }
    ROOT.write(internet.folder / "www/word/word-1-py3-none-any.whl", archive(files))
    script = f"""/usr/bin/{installed("pip3")} install -q --retries 0 --cert $CA \
        -i https://$HOST -t . word; python3 word.py"""
    assert run(script) == "word\n"


def test_go(run, internet):
    internet.serve_web()
    folder, module = internet.folder / "www/a.test/word/@v", "module a.test/word\n"
    ROOT.write(folder / "v1.0.0.info", '{"Version": "v1.0.0"}')
    ROOT.write(folder / "v1.0.0.mod", module)
    ROOT.write(folder / "v1.0.0.zip", archive({"a.test/word@v1.0.0/go.mod": module}))
    script = f"""export GOPROXY=https://$HOST SSL_CERT_FILE=$CA
        {installed("go")} mod download a.test/word@v1.0.0
        cat ~/go/pkg/mod/a.test/word@v1.0.0/go.mod"""
    assert run(script, GONOSUMDB="*", GOFLAGS="-mod=mod") == module


def test_psql(run, internet):
    internet.serve_web()
    data = BOB.home / "data"
    BOB.run(server_program("initdb"), "--no-sync", "-Atrust", data).check()
    BOB.write(data / "pg_hba.conf", "host all all all trust\n")
    key = BOB.write(data / "key.pem", internet.certificate.read_text(), 0o600)
    settings = ["listen_addresses=*", "ssl=on", f"ssl_cert_file={key}", f"ssl_key_file={key}"]
    with internet.far_side():
        server = BOB.popen(
            SERVERS / "postgres", "-D", data, "-k", "", *(f"--{s}" for s in settings)
        )
    with server:
        try:
            wait_until(lambda: "ready to accept" in server.stderr.readline(), "PostgreSQL")
            login = "host=$HOST user=bob dbname=postgres sslmode=verify-full sslrootcert=$CA"
            assert run(f'{SERVERS}/psql "{login}" -Atc "select 6 * 7"') == "42\n"
        finally:
            server.terminate()
            server.communicate()
