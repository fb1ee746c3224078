"""configure's messages, and what make packs, installs and removes."""

import fcntl
import shutil
from pathlib import Path

import pytest

from harness import ROOT, SCRATCH, SOURCE, kernel
from harness.places import BUILD

pytestmark = pytest.mark.skipif(not (BUILD / "Makefile").exists(), reason="needs a build tree")


def make(*arguments):
    with open(BUILD / "config.status") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        return ROOT.run("make", "-s", *arguments, cwd=BUILD, timeout=300)


def packed():
    make("distdir", f"distdir={SCRATCH}/packed").check()
    return SCRATCH / "packed"


def files_in(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir()}


def test_the_tarball_holds_each_tracked_file_and_nothing_that_was_built():
    if not (SOURCE / ".git").exists():
        pytest.skip("needs a git checkout of this project")
    git = ("git", "-c", "safe.directory=*", "-C", SOURCE, "ls-files", "-z")
    tracked = set(ROOT.run(*git).check().stdout.split("\0")) - {""}
    ignored = set(ROOT.run(*git, "-oi", "--exclude-standard").check().stdout.split("\0"))
    files = files_in(packed())
    assert tracked - files == set(), "add these to EXTRA_DIST"
    generated = {name for name in files & ignored if not name.startswith("build-aux/")}
    assert generated == {"Makefile.in", "aclocal.m4", "config.h.in", "configure"}


def test_configure_names_all_that_is_missing_with_debians_packages():
    source = packed()
    archive = ROOT.run("gcc", "-print-file-name=libseccomp.a").check().stdout.strip()
    kernel.bind(ROOT.write("empty.a"), archive)
    modules = ROOT.mkdir("modules")
    for name in (
        "yajl",
        "libseccomp",
        "libcap",
        "libsystemd",
        "libnghttp2",
        "openssl",
        "libssl",
        "libcrypto",
    ):
        shutil.copy(ROOT.run("pkgconf", "--path", name).check().stdout.strip(), modules)

    result = ROOT.run("./configure", "-q", f"PKG_CONFIG_LIBDIR={modules}", cwd=source).check(1)
    assert result.stderr.splitlines()[-3:] == [
        "  the static library libseccomp.a, or else --disable-static",
        "  libmnl >= 1.0.4",
        "On Debian or Ubuntu: apt install libseccomp-dev libmnl-dev",
    ]


def test_an_odd_prefix_is_filled_in_and_uninstall_leaves_nothing():
    stage, prefix = SCRATCH / "the stage", "/a b&c|d,%"
    ROOT.write(stage / "etc/apparmor.d/abi/4.0")
    make("install", f"DESTDIR={stage}", f"prefix={prefix}").check()
    hook = Path(f"{stage}{prefix}/share/containers/oci/hooks.d/sandlock-oci.json")
    for file in (hook, stage / "etc/apparmor.d/sandlock-oci"):
        assert f'"{prefix}/bin/sandlock-oci"' in file.read_text()
    ROOT.run(f"{stage}{prefix}/bin/sandlock-oci", "run", "-p", "c", "true", cwd=hook.parent).check()

    make("uninstall", f"DESTDIR={stage}", f"prefix={prefix}").check()
    assert files_in(stage) == {"etc/apparmor.d/abi/4.0"}
    assert list(stage.rglob("*sandlock*")) == []


def test_install_refuses_a_bindir_from_which_the_helpers_cannot_be_found():
    ROOT.symlink("prefix/bin", ROOT.mkdir("elsewhere/bin"))
    result = make("install-exec", f"prefix={ROOT.home}/prefix").check(2)
    assert f"--bindir={ROOT.home}/elsewhere/bin" in result.stderr


def test_a_dynamic_build_with_another_getent_runs_jobs_and_refuses_to_convert():
    source, store = packed(), ROOT.mkdir("store")
    store.chmod(0o1775)
    getent = shutil.copy("/usr/bin/getent", store)
    for name in ("libyajl_s.a", "libseccomp.a"):
        archive = ROOT.run("gcc", f"-print-file-name={name}").check().stdout.strip()
        kernel.bind(ROOT.write("empty.a"), archive)
    flags = ["-q", "--disable-static", f"--with-getent={getent}", "CFLAGS=-O0"]
    ROOT.run("./configure", *flags, cwd=source).check()
    ROOT.run("make", "-sj2", cwd=source, timeout=400).check()
    kernel.bind("/bin/false", "/usr/bin/getent")

    program, project = source / "bin/sandlock-oci", ROOT.mkdir("project")
    assert "libyajl" in ROOT.run("ldd", program).check().stdout
    words = ["--net-allow=localhost:9", "--time-start=0", "--", "date", "-u", "+%Y"]
    assert ROOT.run(program, "run", "-p", "c", *words, cwd=project).check().stdout == "1970\n"
    refusal = ROOT.run(program, "convert", "system", "--", "true", cwd=project).check(1)
    assert "--disable-static" in refusal.stderr
