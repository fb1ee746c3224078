"""Real clients under HTTP rules, with no setting of their own and a token that they never have."""

import base64
import hashlib
import json
import subprocess
import tarfile

import pytest
from test_clients import archive, publish_repository

from harness import ROOT, SANDLOCK, rootless_only
from harness.jobs import installed, rust_toolchain
from harness.network import python
from harness.site import DUMMY, SECRET, http_profile

pytestmark = rootless_only


@pytest.fixture
def run(user, site):
    def script(text, *allow, read=()):
        allow = allow or ["GET registry.test"]
        profile = http_profile(*allow, auth=["* registry.test bearer"], home="private", read=read)
        command = ["sh", "-ec", text] if isinstance(text, str) else text
        return user.sandlock("run", "-p", profile, "--", *command, env={"TOKEN": SECRET})

    return script


def test_npm_installs_from_a_private_registry_and_cannot_publish(run, site):
    package = {"name": "@team/word", "version": "1.0.0"}
    tarball = ROOT.mkdir(site.files / "private") / "word.tgz"
    with tarfile.open(tarball, "w:gz") as packed:
        packed.add(ROOT.write("package.json", json.dumps(package)), "package/package.json")
    digest = base64.b64encode(hashlib.sha512(tarball.read_bytes()).digest()).decode()
    package["dist"] = {
        "tarball": "https://registry.test/private/word.tgz",
        "integrity": f"sha512-{digest}",
    }
    index = {"dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": package}}
    ROOT.write(site.files / "private/@team/word", json.dumps(index))
    script = f"""mkdir app; cd app; echo '{{"name": "app", "version": "1.0.0"}}' >package.json
        printf '%s\\n' registry=https://registry.test/private/ audit=false update-notifier=false \
            '//registry.test/private/:_authToken=${{TOKEN}}' >.npmrc
        {installed("npm")} install -s --package-lock-only @team/word; npm ci -s
        ls node_modules/@team; npm publish"""
    result = run(script)
    assert result.check(1).stdout == "word\n" and "E403" in result.stderr
    assert 'add "PUT registry.test/private/app" to http.allow' in result.stderr
    assert {each["method"] for each in site.seen()} == {"GET"}
    run(script, "* registry.test").check()


def test_pip_installs_from_a_private_index(run, site):
    files = {
        "word.py": "print('word')",
        "word-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: word\nVersion: 1\n",
        "word-1.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n",
        "word-1.dist-info/RECORD": "",
    }
    ROOT.write(site.files / "private/word/word-1-py3-none-any.whl", archive(files))
    script = f"""/usr/bin/{installed("pip3")} install -q -i https://registry.test/private -t . word
        python3 word.py"""
    assert run(script).check().stdout == "word\n"


def test_git_clones_and_may_not_push(run, site, internet):
    site.start_backend()
    publish_repository(internet)
    script = "git clone -q https://registry.test/app/a.git; cat a/file; git -C a push -q origin @:b"
    fetching = ["GET registry.test/app/a.git/*", "POST registry.test/app/a.git/git-upload-pack"]
    result = run(script, *fetching)
    assert result.returncode and result.stdout == "text\n" and "git-receive-pack" in result.stderr
    assert not (site.files / "a.git/refs/heads/b").exists()
    run(script, "* registry.test").check()
    assert (site.files / "a.git/refs/heads/b").exists()


STRICT = """if True:
    import ssl, urllib.request
    context = ssl.create_default_context()
    context.verify_flags |= ssl.VERIFY_X509_STRICT
    print(urllib.request.urlopen("https://registry.test", context=context).read().decode())"""
NODE = """require("http2").connect("https://registry.test").request().on("data", async text => {
    console.log(text == await (await fetch("https://registry.test")).text() && `${text}`)
    process.exit()
})"""


def test_python_with_strict_verification_and_node_trust_the_ca(run):
    for command in (python(STRICT), [installed("node"), "-e", NODE]):
        assert run(command).check().stdout == "served\n\n"


def test_go_trusts_the_ca(run, site):
    folder, module = site.files / "private/a.test/word/@v", "module a.test/word\n"
    ROOT.write(folder / "v1.0.0.info", '{"Version": "v1.0.0"}')
    ROOT.write(folder / "v1.0.0.mod", module)
    ROOT.write(folder / "v1.0.0.zip", archive({"a.test/word@v1.0.0/go.mod": module}))
    script = f"""GOPROXY=https://registry.test/private GONOSUMDB='*' GOFLAGS=-mod=mod \
        {installed("go")} mod download a.test/word@v1.0.0"""
    run(script).check()
    assert {each["protocol"] for each in site.seen()} == {"HTTP/2.0"}


JAVA = """import java.net.*; import java.net.http.*;
class Fetch { public static void main(String[] words) throws Exception {
    var request = HttpRequest.newBuilder(URI.create("https://registry.test")).build();
    var answer = HttpClient.newHttpClient().send(request, HttpResponse.BodyHandlers.ofString());
    System.out.print(answer.version() + " " + answer.body());
} }"""


def test_java_trusts_the_ca(run):
    installed("javac")
    script = f"""echo '{JAVA}' >Fetch.java; java Fetch.java
        keytool -list -keystore /dev/.trust/java.jks -storepass changeit | grep -c trustedCert"""
    assert run(script).check().stdout == "HTTP_2 served\n2\n"


def test_cargo_trusts_the_ca(run, site):
    rust = rust_toolchain()
    crate = ROOT.write("word-1.0.0/Cargo.toml", '[package]\nname = "word"\nversion = "1.0.0"\n')
    ROOT.write("word-1.0.0/src/lib.rs")
    ROOT.write(
        site.files / "private/config.json", '{"dl": "https://registry.test/private/{crate}.tgz"}'
    )
    with tarfile.open(site.files / "private/word.tgz", "w:gz") as packed:
        packed.add(crate.parent, "word-1.0.0")
    digest = hashlib.sha256((site.files / "private/word.tgz").read_bytes()).hexdigest()
    entry = {"name": "word", "vers": "1.0.0", "deps": [], "features": {}, "cksum": digest}
    ROOT.write(site.files / "private/wo/rd/word", json.dumps(entry))
    script = f"""export PATH={rust}/bin:$PATH
        export CARGO_REGISTRIES_OWN_INDEX=sparse+https://registry.test/private/
        cargo new -q app; cd app; cargo add -q --registry own word; cargo fetch -q"""
    run(script, read=[rust]).check()
    assert "/private/word.tgz" in {each["path"] for each in site.seen()}


@pytest.mark.parametrize("flag", ["--http1.1", "--http2"])
def test_events_arrive_as_they_are_sent(user, site, flag):
    site.start_backend()
    profile = http_profile("GET registry.test", auth=["* registry.test bearer"])
    command = [
        SANDLOCK,
        "run",
        "-p",
        profile,
        "--",
        "curl",
        "-sN",
        flag,
        "https://registry.test/app/events",
    ]
    with user.popen(*command, env={"TOKEN": SECRET}, stderr=subprocess.STDOUT) as job:
        for number in range(3):
            assert job.stdout.readline() + job.stdout.readline() == f"data: {number}\n\n"
            assert job.poll() is None
            ROOT.run("curl", "-sf", "http://registry.test/app/next").check()
        assert job.wait() == 0


WEBSOCKET = """if True:
    import asyncio, websockets
    async def main():
        async with websockets.connect("wss://registry.test/socket") as socket:
            print(await socket.recv())
            for message in ("tok", "x" * 500_000, b"\\0"):
                await socket.send(message)
                assert await socket.recv() == message
    asyncio.run(main())"""


def test_a_websocket_works(run, site):
    site.start_backend()
    assert run(python(WEBSOCKET)).check().stdout == f"Bearer {DUMMY}\n"
    assert "403" in run(python(WEBSOCKET), "GET registry.test/other").check(1).stderr


GRPC = """if True:
    import grpc, queue
    channel = grpc.secure_channel("registry.test", grpc.ssl_channel_credentials())
    messages = queue.Queue()
    call = channel.stream_stream("/grpc.Test/Echo")(iter(messages.get, None))
    for message in (b"tok", b"x" * 3_000_000):
        messages.put(message)
        assert next(call) == message
    messages.put(None)
    print(list(call), call.code().name, dict(call.trailing_metadata())["seen"])
    print(channel.stream_stream("/grpc.Test/Drop")(iter([])).code().name)"""


def test_grpc_works(run, site):
    site.start_backend()
    result = run(python(GRPC), "POST registry.test/grpc.Test/Echo")
    assert result.check().stdout == f"[] OK Bearer {DUMMY}\nPERMISSION_DENIED\n"
