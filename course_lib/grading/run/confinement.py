"""Keeps a student's kernel from files, the network and other processes, on Linux.

Landlock and seccomp need no privileges and no namespaces, so they also work in containers.
"""

import ctypes
import errno
import os
import platform
import site
import struct
import sys
from collections.abc import Collection
from pathlib import Path

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_DIR, _TRUNCATE = 1, 2, 4, 8, 1 << 14
_SYSTEM = "/usr /lib /lib32 /lib64 /bin /sbin /proc /sys /etc/fonts /etc/ssl/certs /etc/passwd"
_SYSTEM += " /etc/ld.so.cache /etc/localtime /etc/mime.types /etc/os-release"
_DEVICES = ("/dev/null", "/dev/zero", "/dev/random", "/dev/urandom")

# System call numbers on x86_64 and aarch64.
_ARCHITECTURES = {"x86_64": (0, 0xC000003E), "aarch64": (1, 0xC00000B7)}
_SOCKET, _SOCKETPAIR, _CAPSET = (41, 198), (53, 199), (126, 91)
_AF_UNIX, _SOCK_STREAM, _SOCK_TYPE_MASK = 1, 1, 0xF
# These name a process that the kernel then signals whenever a file is ready.
_SETS_AN_OWNER = {
    (72, 25): (8, 15),  # fcntl: F_SETOWN, F_SETOWN_EX
    (16, 29): (0x8901, 0x8902),  # ioctl: FIOSETOWN, SIOCSPGRP
}
_TARGETS_A_PROCESS = {"kill": (62, 129), "tgkill": (234, 131), "sigqueue": (129, 138)}
_TARGETS_A_PROCESS |= {"tgsigqueue": (297, 240), "prlimit": (302, 261)}
_REFUSED: dict[str, tuple[int | None, ...]] = {
    # The grader connects to the kernel, which never needs to connect to anything.
    "connect": (42, 203), "io_uring_setup": (425, 425),
    "tkill": (200, 130), "pidfd_send_signal": (424, 424),
    # Leaving the process group would let a child outlive its submission.
    "setsid": (112, 157), "setpgid": (109, 154),
    "truncate": (76, 45),  # Early versions of Landlock do not cover it.
}  # fmt: skip
# No version covers these. They succeed and do nothing, since even `shutil.copy` calls them.
_IGNORED: dict[str, tuple[int | None, ...]] = {
    "fchmod": (91, 52), "fchown": (93, 55), "fsetxattr": (190, 7),
    "chmod": (90, None), "fchmodat": (268, 53), "fchmodat2": (452, 452),
    "chown": (92, None), "lchown": (94, None), "fchownat": (260, 54),
    "utime": (132, None), "utimes": (235, None), "futimesat": (261, None), "utimensat": (280, 88),
    "setxattr": (188, 5), "lsetxattr": (189, 6), "setxattrat": (463, 463),
}  # fmt: skip


def _call(function: str, *arguments: int | bytes | None) -> int:
    converted = [ctypes.c_long(a) if isinstance(a, int) else a for a in arguments]
    result = getattr(ctypes.CDLL(None, use_errno=True), function)(*converted)
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def readable_paths() -> list[Path]:
    python = [sys.prefix, sys.base_prefix, *site.getsitepackages(), site.getusersitepackages()]
    # A shared machine may add package folders to the path. A checkout there holds more than code.
    python += [folder for folder in sys.path if any(Path(folder).glob("*.dist-info"))]
    course_lib = str(Path(__file__).parents[2])
    return [Path(path).resolve() for path in [*_SYSTEM.split(), *python, course_lib]]


def confine(folder: Path, data: Collection[Path]) -> list[str]:
    """Applies to this thread and all that it starts. Returns what could not be protected."""
    if sys.platform != "linux" or platform.machine() not in _ARCHITECTURES:
        return ["your files", "the network"]
    column, architecture = _ARCHITECTURES[platform.machine()]
    unprotected = []
    try:
        _call("prctl", 38, 1, 0, 0, 0)  # PR_SET_NO_NEW_PRIVS
        _restrict_files(folder, data)
    except OSError:
        unprotected.append("your files")
    try:
        # Gives up root's powers.
        _call("syscall", _CAPSET[column], struct.pack("Ii", 0x20080522, 0), bytes(24))
        _restrict_calls(column, architecture)
    except OSError:
        unprotected.append("the network")
    return unprotected


def _restrict_files(folder: Path, data: Collection[Path]) -> None:
    version = _call("syscall", _CREATE_RULESET, None, 0, 1)
    everything = (1 << {1: 13, 2: 14}.get(version, 15)) - 1
    ruleset = _call("syscall", _CREATE_RULESET, struct.pack("Q", everything), 8, 0)
    rules = dict.fromkeys(readable_paths(), _EXECUTE | _READ_FILE | _READ_DIR)
    rules |= dict.fromkeys(data, _READ_FILE)
    rules |= dict.fromkeys(map(Path, _DEVICES), _READ_FILE | _WRITE_FILE)
    for path, access in (rules | {folder: everything}).items():
        if os.path.exists(path):
            allowed = access if path.is_dir() else access & ~_READ_DIR
            handle = os.open(path, getattr(os, "O_PATH", 0))
            _call("syscall", _ADD_RULE, ruleset, 1, struct.pack("=Qi", allowed, handle), 0)
            os.close(handle)
    _call("syscall", _RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)


def _restrict_calls(column: int, architecture: int) -> None:
    """A seccomp filter, in classic BPF. A jump counts the instructions that it skips."""

    def load(offset: int) -> bytes:
        return struct.pack("HBBI", 0x20, 0, 0, offset)

    def jump_if(value: int, then: int, otherwise: int, test: int = 0x15) -> bytes:
        return struct.pack("HBBI", test, then, otherwise, value)

    # ZeroMQ aborts if it may not list the network interfaces, unless it is told "not supported".
    outcomes = 0x7FFF0000, 0x50000 | errno.EOPNOTSUPP, 0x50000
    allow, refuse, ignore = (struct.pack("HBBI", 0x06, 0, 0, outcome) for outcome in outcomes)

    first_argument, second_argument = load(16), load(24)

    def for_call(call: int, *body: bytes) -> list[bytes]:
        return [jump_if(call, 0, len(body)), *body]

    def if_among(values: Collection[int], then: bytes, otherwise: bytes) -> list[bytes]:
        tests = [jump_if(value, len(values) - i, 0) for i, value in enumerate(values)]
        return [*tests, otherwise, then]

    program = [load(4), jump_if(architecture, 1, 0), refuse]
    program += [load(0), jump_if(0x40000000, 0, 1, test=0x35), refuse]  # the x32 calling convention
    for calls, outcome in ((_REFUSED, refuse), (_IGNORED, ignore)):
        for numbers in calls.values():
            if (number := numbers[column]) is not None:
                program += [jump_if(number, 0, 1), outcome]
    for targeted in _TARGETS_A_PROCESS.values():
        own = if_among([0, os.getpid()], allow, refuse)
        program += for_call(targeted[column], first_argument, *own)
    for call, commands in _SETS_AN_OWNER.items():
        program += for_call(call[column], second_argument, *if_among(commands, refuse, allow))
    # A datagram socket, even one of a pair, can send to any address without connecting.
    keep_the_type = struct.pack("HBBI", 0x54, 0, 0, _SOCK_TYPE_MASK)
    unix_only = [first_argument, jump_if(_AF_UNIX, 1, 0), refuse]
    streams_only = [second_argument, keep_the_type, *if_among([_SOCK_STREAM], allow, refuse)]
    for call in (_SOCKET, _SOCKETPAIR):
        program += for_call(call[column], *unix_only, *streams_only)
    program.append(allow)
    code = ctypes.create_string_buffer(b"".join(program))
    _call("prctl", 22, 2, struct.pack("HP", len(program), ctypes.addressof(code)), 0, 0)


def limit_resources(memory_mb: int) -> None:
    """Too large a request then raises MemoryError. Elsewhere the grader only watches the total."""
    if sys.platform == "linux":
        import resource

        import psutil

        # Thread stacks and the allocator's reserves count here without being used.
        data = psutil.Process().memory_info().data + (memory_mb + 512) * 2**20
        limits = {resource.RLIMIT_DATA: data, resource.RLIMIT_FSIZE: 2**28, resource.RLIMIT_CORE: 0}
        for kind, limit in limits.items():
            hard = resource.getrlimit(kind)[1]
            resource.setrlimit(kind, (limit if hard < 0 else min(limit, hard),) * 2)
        _call("prctl", 1, 9, 0, 0, 0)  # PR_SET_PDEATHSIG: end with the grader, even if it is killed
