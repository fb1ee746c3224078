"""The system calls that a job is denied. Each is also tried outside, where it gets further."""

import platform
import socket
import termios

import pytest

from harness import root_only
from harness.entry_points import try_command, write_profile

CLONE_NEWUSER, SIGCHLD = 0x10000000, 17
NAMESPACE_FLAGS = [0x20000, 0x2000000, 0x4000000, 0x8000000, CLONE_NEWUSER, 0x20000000, 0x40000000]

# The arguments are wrong on purpose: the calls must not do anything where they are allowed.
PRIVILEGED = """mount umount2 pivot_root fsopen fsconfig fsmount,-1 fspick,-1 move_mount,-1
    open_tree,-1 mount_setattr,-1 swapon swapoff reboot init_module finit_module,-1 delete_module
    sethostname,0,-1 setdomainname,0,-1 unshare setns,-1 ptrace,-1 process_vm_readv
    process_vm_writev perf_event_open bpf,-1 userfaultfd,-1 add_key request_key keyctl,-1
    name_to_handle_at,-1 open_by_handle_at,-1 quotactl acct,1 personality,0x40000 shmget msgctl,-1
    semctl,-1 kexec_load,0,0,0,-1"""
DENIED = {
    **dict.fromkeys(PRIVILEGED.split(), "EPERM"),
    **{f"clone,{flag | SIGCHLD}": "EPERM" for flag in NAMESPACE_FLAGS},
    **dict.fromkeys(["clone3", "io_uring_setup", "io_uring_enter,-1"], "ENOSYS"),
    f"ioctl,0,{termios.TIOCSTI}": "EPERM",
    f"ioctl,0,{termios.TIOCSTI | 1 << 32}": "EPERM",
    f"ioctl,0,{termios.TIOCLINUX}": "EPERM",
    f"socket,{socket.AF_INET},{socket.SOCK_RAW | socket.SOCK_CLOEXEC},1": "EPERM",
    f"socket,{socket.AF_PACKET},{socket.SOCK_DGRAM}": "EAFNOSUPPORT",
    f"socket,{socket.AF_PACKET | 1 << 32},{socket.SOCK_DGRAM}": "EAFNOSUPPORT",
}

ALLOWED = [
    *(f"socket,{family},{socket.SOCK_DGRAM}" for family in (1, 2, 10, 16)),
    f"clone,{SIGCHLD}",
    "personality,0xffffffff",
    "getppid",
]


def calls(names):
    return [("call", name) for name in names]


def test_the_default_denials_give_an_error_and_no_kill(entry_point):
    answers = entry_point.attempt(write_profile(), *calls(DENIED), *calls(ALLOWED))
    assert dict(zip([*DENIED, *ALLOWED], answers, strict=True)) == DENIED | dict.fromkeys(
        ALLOWED, "ok"
    )


def test_outside_a_job_the_same_calls_get_past_that_error(root):
    answers = root.run(*try_command(*calls(DENIED))).check().stdout.splitlines()
    assert [
        call for call, answer in zip(DENIED, answers, strict=True) if answer == DENIED[call]
    ] == []


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86-64 has this entry point")
def test_the_32_bit_entry_point_is_filtered_too(entry_point, user):
    getpid, unshare, socketcall, ipc = 20, 310, 102, 117
    actions = [
        ("call32", *call) for call in ((getpid, 0), (unshare, 0), (socketcall, 1), (ipc, 23))
    ]
    outside = user.run(*try_command(*actions)).check().stdout.splitlines()
    assert outside == ["ok", "ok", "EFAULT", "EINVAL"]
    assert entry_point.attempt(write_profile(), *actions) == [
        "ok",
        "EPERM",
        "EAFNOSUPPORT",
        "EPERM",
    ]


@pytest.mark.parametrize(
    ("group", "call"),
    [("sysv_ipc", "shmget,0,4096,0600"), ("debug", "process_vm_readv"), ("debug", "personality,0")],
)
def test_extra_allow_opens_a_group_and_extra_deny_wins(job, group, call):
    for syscalls, expected in (
        ({}, "EPERM"),
        ({"extra_allow": [group]}, "ok"),
        ({"extra_allow": [group], "extra_deny": [group]}, "EPERM"),
        ({"extra_allow": [group], "extra_deny": [call.split(",")[0]]}, "EPERM"),
    ):
        assert job.attempt(write_profile(syscalls=syscalls), ("call", call)) == [expected]


def test_extra_deny_takes_a_call_by_name(entry_point):
    actions = calls(["getpriority", f"socket,1,{socket.SOCK_DGRAM}"])
    profile = write_profile(syscalls={"extra_deny": ["getpriority", "socket", "mount"]})
    assert entry_point.attempt(write_profile(), *actions) == ["ok", "ok"]
    assert entry_point.attempt(profile, *actions) == ["EPERM", "EPERM"]


@root_only
@pytest.mark.parametrize(
    ("key", "name", "message"),
    [("extra_deny", "opne", "is neither a system call"), ("extra_allow", "ptrace", "is no group")],
)
def test_an_unknown_name_is_an_error_with_its_place(user, key, name, message):
    profile = user.write("p.toml", f'[syscalls]\n{key} = ["{name}"]\n')
    result = user.sandlock("check", profile).check(1)
    assert result.stderr.startswith(f"{profile}:2:{len(key) + 5}: syscalls.{key}: ")
    assert message in result.stderr
