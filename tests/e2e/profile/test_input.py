"""Profiles and configs as people save them, and past the stated limits."""

import copy
import json
import resource
import tomllib

import jsonschema
import pytest

from harness import SOURCE, assert_no_leaks, root_only

SCHEMA = json.loads((SOURCE / "schemas/profile.schema.json").read_text())
MIB = 1024 * 1024

CLEAN = """[program]
exec = "/usr/bin/true"
cwd = "/usr/share"
env = { CC = "gcc" }
[filesystem]
read = ["/usr", "/etc"]
write = ["${HOME}"]
deny = ["/etc/hostname", "/proc/version"]
mount = ["/data:/usr/share:ro"]
[network]
allow = ["192.0.2.1:443"]
deny = ["192.0.2.2"]
[syscalls]
extra_allow = ["debug"]
extra_deny = ["chroot"]
[limits]
memory = "512M"
"""


def doubled_entries(text):
    lines = [line.partition(" = [") for line in text.splitlines()]
    return "\n".join(
        key + mark + (f"{rest[:-1]}, {rest}" if mark else "") for key, mark, rest in lines
    )


def with_other_tables():
    sections = tomllib.loads(CLEAN)
    del sections["program"]["env"]
    lines = [
        f"'{section}' . \"{key}\"\t= {json.dumps(value)}"
        for section, keys in reversed(sections.items())
        for key, value in keys.items()
    ]
    return "\n".join([*lines, "[program.env]", "CC = 'gcc'"])


SPELLINGS = {
    "byte order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "mixed line ends, and none at the end": CLEAN.replace("]\n", "]\r\n").rstrip(),
    "comments and indentation": CLEAN.replace("\n", " # “é”\n\n \t"),
    "literal strings": CLEAN.replace('"', "'"),
    "multi-line strings and escapes": CLEAN.replace('"/etc"', '"""\n/\\u0065\\\n  tc"""'),
    "lists over several lines": CLEAN.replace('["', '[\n  "').replace('"]', '",\n]'),
    "dotted and quoted keys in another order": with_other_tables(),
    "an inline table": "limits = { memory = 0x2000_0000 }\n" + CLEAN.partition("[limits]")[0],
    "doubled slashes": CLEAN.replace("/", "//"),
    "trailing slashes": CLEAN.replace('"/usr"', '"/usr/"')
    .replace("share", "share/")
    .replace("/data", "/data/")
    .replace("{HOME}", "{HOME}/"),
    "dots": CLEAN.replace("/etc", "/./etc/."),
    "repeated entries": doubled_entries(CLEAN),
    "an entry repeated in another spelling": CLEAN.replace('"/etc"', '"/etc", "/usr/", "//etc"'),
    **{size: CLEAN.replace("512M", size) for size in ("512m", "512MB", "512 MiB", "524288 kb")},
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_profile_as_people_save_it_gives_the_same_config(root, spelling):
    profile = SPELLINGS[spelling]
    assert profile != CLEAN
    configs = [
        root.sandlock("convert", root.write("p.toml", text)).check().stdout
        for text in (CLEAN, profile)
    ]
    assert configs[0] == configs[1]
    jsonschema.validate(tomllib.loads(profile.lstrip("\ufeff")), SCHEMA)


PROFILE_SLIPS = [
    (CLEAN.replace('"/usr"', "“/usr”"), "6:9: filesystem.read: expected a value, found the typo"),
    (CLEAN.replace('"512M"', '"512M”'), "found the typographic quote ”; write a straight one"),
    (CLEAN.encode("utf-16"), "the file is in UTF-16; save it as UTF-8"),
    (CLEAN.encode("utf-16-be"), "the file is in UTF-16; save it as UTF-8"),
    (("# é\n" + CLEAN).encode("cp1252"), "1:3: byte 0xe9 is not UTF-8"),
    (CLEAN.replace("\n", "\r"), "a carriage return without a line feed"),
    (CLEAN.replace("cwd =", "cwd\u00a0="), "found a no-break space"),
    (f"```toml\n{CLEAN}```", "found a Markdown code fence"),
    (CLEAN.replace("memory", "memroy"), "17:1: limits.memroy: unknown key; did you mean memory?"),
    (CLEAN.replace("[limits]", "[limit]"), "unknown section; did you mean [limits]?"),
    (CLEAN.replace('["${HOME}"]', '"${HOME}"'), "put brackets around it: write = [...]"),
    (CLEAN.replace('"512M"', "512M"), "512M is not a number, a date, true or false; text needs"),
]


def test_a_slip_in_a_profile_is_named(root):
    for profile, cause in PROFILE_SLIPS:
        message = root.sandlock("check", root.write("p.toml", profile)).check(1).stderr
        assert "p.toml:" in message and cause in message


def create(ours, bundle, text):
    bundle.user.write(bundle.path / "config.json", text)
    return ours("create", "-b", bundle.path, bundle.id)


@root_only
def test_a_config_as_windows_saves_it_runs(ours, bundle):
    text = json.dumps(bundle.shell("echo é").config, indent="\t", ensure_ascii=False)
    bundle.user.write(bundle.path / "config.json", "\ufeff" + text.replace("\n", "\r\n"))
    assert ours("run", "-b", bundle.path, bundle.id).check().stdout == "é\n"


@root_only
def test_a_slip_in_a_config_is_named(ours, bundle):
    text = json.dumps(bundle.config, indent=2)
    for slip, cause in [
        (text.replace('"true"', "“true”"), "found the typographic quote “"),
        (text.replace(": ", ":\u00a0"), ":2:16: not JSON: found a no-break space"),
        (text.replace('"true"', '"true",'), "found a comma before the closing bracket"),
        (f"```json\n{text}\n```", "found a Markdown code fence"),
        (text.encode("utf-16"), "is UTF-16; save it as UTF-8"),
        (text.encode("utf-16-le"), "is UTF-16; save it as UTF-8"),
        (text.replace('[\n      "true"\n    ]', '"true"'), "args: must be an array, not a string"),
    ]:
        assert cause in create(ours, bundle, slip).check(1).stderr
    assert_no_leaks()


def test_a_refusal_of_the_hook_is_in_its_own_log_and_in_the_callers(root):
    log = root.home / "log"
    result = root.sandlock("--root", "state", "--log", log, "hook", "precreate", input="{").check(1)
    for said in (result.stderr, log.read_text(), (root.home / "state/.hook.log").read_text()):
        assert said.count("not JSON") == 1


def objects_in(value, path=()):
    """Each object whose members are fields, and the way to it."""
    if isinstance(value, dict):
        if not path or path[-1] not in ("annotations", "sysctl", "timeOffsets", "netDevices"):
            yield path, value
        for key, member in value.items():
            yield from objects_in(member, (*path, key))
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from objects_in(item, (*path, index))


def without_fields(value, unwanted):
    if isinstance(value, list):
        return [without_fields(item, unwanted) for item in value]
    if isinstance(value, dict):
        return {k: without_fields(v, unwanted) for k, v in value.items() if not unwanted(k, v)}
    return value


@pytest.fixture
def full_config(root):
    config = json.loads((SOURCE / "tests/fuzz/config.json").read_text())
    root.mkdir("rootfs")
    config["mounts"] = [config["mounts"][0], {**config["mounts"][1], "source": "/usr"}]
    config["linux"]["namespaces"][-1:] = [{"type": "network"}, {"type": "pid"}]
    return config


def confine(root, config):
    profile = "filesystem.read = ['/']\nnetwork.deny = ['192.0.2.1']\nlimits.open_files = 99"
    base = root.write("base.json", json.dumps(config))
    return root.sandlock("convert", "-", "--base", base, input=profile)


def test_unknown_fields_pass_through_a_profile_and_change_nothing(root, full_config):
    expected = json.loads(confine(root, full_config).check().stdout)
    for unknown in ("text", {"a": [1, None]}, [1]):
        config = copy.deepcopy(full_config)
        for _, fields in list(objects_in(config)):
            fields["future"] = unknown
        confined = json.loads(confine(root, config).check().stdout)
        assert confined["process"]["capabilities"]["future"] == unknown
        assert without_fields(confined, lambda key, _: key == "future") == expected


def test_under_a_profile_a_null_field_is_an_absent_one(root, full_config):
    def outcome():
        result = confine(root, full_config)
        confined = json.loads(result.stdout or "{}")
        return result.returncode, result.stderr, without_fields(confined, lambda _, v: v is None)

    for path, fields in list(objects_in(full_config)):
        for key, value in list(fields.items()):
            del fields[key]
            absent = outcome()
            fields[key] = None
            assert outcome() == absent and absent[0] in (0, 1, 2), (path, key)
            fields[key] = value


def cap():
    resource.setrlimit(resource.RLIMIT_AS, (256 * MIB, 256 * MIB))
    resource.setrlimit(resource.RLIMIT_CPU, (10, 10))


def refusal(user, *arguments, **options):
    """Past either cap the program would die of a signal."""
    result = user.sandlock(*arguments, as_root=cap, **options)
    assert result.returncode in (1, 125, 255), result.stderr
    return result.stderr


def endless_refusal(user, *arguments):
    with user.popen("yes", " ") as spaces:
        try:
            return refusal(user, *arguments, stdin=spaces.stdout)
        finally:
            spaces.kill()


def test_an_endless_profile_is_refused(root):
    for command in (["check"], ["convert"], ["run", "-p"]):
        assert "larger than the limit of 8 MiB" in refusal(root, *command, "/dev/zero")
        assert "larger than the limit of 8 MiB" in endless_refusal(root, *command, "-")


def denying(paths):
    return f"filesystem.deny = {json.dumps(paths)}"


PROFILES_PAST_A_LIMIT = {
    "limit of 8 MiB": lambda: "#" * (8 * MIB + 1),
    "nested deeper than the limit of 64": lambda: "a = " + "[{a = " * MIB,
    "more values than the limit of 200000": lambda: "a = [" + "1," * 3 * MIB,
    "limit of 100000 entries": lambda: denying(["/a"] * 100_001),
    "longer than the limit of 4095 bytes": lambda: denying(["/" + "a" * 7 * MIB]),
    "deeper than the limit of 128 folders": lambda: denying(["/a" * 2000] * 2000),
    "longer than the limit of 4096 bytes": lambda: f"network.allow = ['a:{'1,' * MIB}1']",
    "rules take more than the limit of 1 MiB": lambda: (
        "network.allow = "
        + json.dumps([f"tcp://10.0.{n >> 8}.{n & 255}:443" for n in range(50_000)])
    ),
}


@pytest.mark.parametrize("limit", PROFILES_PAST_A_LIMIT)
def test_a_profile_past_a_limit_is_refused_under_a_cap_on_memory_and_time(root, limit):
    assert limit in refusal(root, "check", root.write("p.toml", PROFILES_PAST_A_LIMIT[limit]()))


DOCUMENTS_PAST_A_LIMIT = {
    "larger than the limit of 16 MiB": lambda: " " * (16 * MIB + 1),
    "nested deeper than the limit of 64": lambda: '{"a":' + "[" * 15 * MIB,
    "more values than the limit of 1000000": lambda: '{"a":[' + "1," * 7 * MIB + "1]}",
}


@root_only
def test_each_command_refuses_a_document_past_a_limit(user, ours, bundle):
    ours.start(bundle.shell("sleep 600"))
    profile = user.write("p.toml", "")

    def commands(file):
        return [
            ["create", "-b", bundle.path, "--config", file, "other"],
            ["convert", profile, "--base", file],
            ["exec", "--process", file, bundle.id],
            ["update", "--resources", file, bundle.id],
        ]

    for limit, make in DOCUMENTS_PAST_A_LIMIT.items():
        file = user.write("document.json", make())
        for command in commands(file):
            assert limit in refusal(user, *command)
        with file.open() as document:
            assert limit in refusal(user, "hook", "precreate", stdin=document)

    for command in commands("/dev/zero"):
        assert "limit of 16 MiB" in refusal(user, *command)
    for command in [*commands("/dev/stdin"), commands("-")[-1], ["hook", "precreate"]]:
        assert "limit of 16 MiB" in endless_refusal(user, *command)


@root_only
def test_a_config_past_a_limit_on_its_rules_is_refused(user, bundle):
    def refused(**members):
        config = {**bundle.config, **members}
        user.write(bundle.path / "config.json", json.dumps(config))
        return refusal(user, "create", "-b", bundle.path, bundle.id)

    def with_linux(**members):
        return refused(linux={**bundle.linux, **members})

    rule = {"names": ["read"] * 4097, "action": "SCMP_ACT_LOG"}
    seccomp = {"defaultAction": "SCMP_ACT_ALLOW", "syscalls": [rule]}
    assert "limit of 4096 rules" in with_linux(seccomp=seccomp)
    rule["args"] = [{"index": 0, "value": 1, "op": "SCMP_CMP_EQ"}]
    assert "names[512]: is past the limit of 512 conditions" in with_linux(seccomp=seccomp)
    assert "4096 rules" in with_linux(resources={"devices": [{"allow": False}] * 4097})
    mappings = [{"containerID": n, "hostID": n, "size": 1} for n in range(341)]
    assert "uidMappings[340]: is past the kernel's limit of 340" in with_linux(uidMappings=mappings)

    for limit, make in list(DOCUMENTS_PAST_A_LIMIT.items())[1:]:
        assert limit in refused(annotations={"io.sandlock.confinement": make()})
    deep = {"destination": "/a" * 2000, "type": "tmpfs"}
    user.write(".config/sandlock/profiles/p.toml", "")
    message = refused(mounts=[deep] * 2000, annotations={"io.sandlock.profile": "p"})
    assert "mounts[0].destination: the path is deeper than the limit of 128" in message
    assert_no_leaks()
