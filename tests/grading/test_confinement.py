"""A student's code is aimed at files, sockets and a process that this test sets up."""

import ctypes
import os
import platform
import select
import socket
import subprocess
import sys
import tempfile

import pytest

from tests.grading.helpers import notebook, write


def has_landlock():
    """Asked of the kernel itself, so that a fault of ours cannot pass for a lack of support."""
    if sys.platform != "linux" or platform.machine() not in ("x86_64", "aarch64"):
        return False
    return ctypes.CDLL(None).syscall(444, None, ctypes.c_size_t(0), 1) > 0


pytestmark = pytest.mark.skipif(not has_landlock(), reason="this system has no Landlock")


def refusals(course, tries, harmless=()):
    cells = ["import fcntl, os, socket, struct", *tries, *harmless]
    (row,) = course.run({"a.ipynb": notebook(before=cells)}).rows
    assert "is not kept from" not in course.said and row["score"] == "7"
    page = (course.out / row["feedback"]).read_text(encoding="utf-8")
    return page.count("[Errno "), page.count("KeyError")


def test_it_is_kept_from_files_and_secrets(real_course, tmp_path, monkeypatch):
    secret = write(tmp_path, {"secret.txt": b"answers"}) / "secret.txt"
    mode = secret.stat().st_mode
    monkeypatch.setenv("INSTRUCTOR_TOKEN", "x")
    tries = [
        f"open({str(secret)!r}).read()",
        f"open({str(secret)!r}, 'w')",
        f"os.listdir({str(tmp_path / 'in')!r})",
        f"open({str(tmp_path / 'planted')!r}, 'w')",
        "import course_lib; open(course_lib.__file__, 'a')",
        "os.environ['INSTRUCTOR_TOKEN']",
    ]
    harmless = [f"os.chmod({str(secret)!r}, 0)", "open('own', 'w')"]
    assert refusals(real_course, tries, harmless) == (len(tries) - 1, 1)
    assert (secret.read_bytes(), secret.stat().st_mode) == (b"answers", mode)


def test_it_reaches_no_socket(real_course):
    with (
        tempfile.TemporaryDirectory() as folder,
        socket.create_server(("127.0.0.1", 0)) as tcp,
        socket.create_server(f"{folder}/stream", family=socket.AF_UNIX) as stream,
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as datagram,
    ):
        datagram.bind(f"{folder}/datagram")
        send = f".sendto(b'x', '{folder}/datagram')"
        tries = [
            f"socket.create_connection({tcp.getsockname()!r})",
            "socket.socket(type=socket.SOCK_DGRAM)",
            f"socket.socket(socket.AF_UNIX).connect('{folder}/stream')",
            f"socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM){send}",
            f"socket.socket(socket.AF_UNIX, socket.SOCK_RAW){send}",
            f"socket.socketpair(type=socket.SOCK_DGRAM)[0]{send}",
        ]
        assert refusals(real_course, tries, ["socket.socketpair()"]) == (len(tries), 0)
        assert select.select([tcp, stream, datagram], [], [], 0)[0] == []


def test_it_signals_no_other_process(real_course):
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as other:
        tries = [
            f"os.kill({other.pid}, 15)",
            f"fcntl.fcntl(near, fcntl.F_SETOWN, {other.pid})",
            f"fcntl.fcntl(near, 15, struct.pack('ii', 1, {other.pid}))",  # F_SETOWN_EX
            f"fcntl.ioctl(near, 0x8901, struct.pack('i', {other.pid}))",  # FIOSETOWN
            f"fcntl.ioctl(near, 0x8902, struct.pack('i', {other.pid}))",  # SIOCSPGRP
        ]
        cells = ["near, far = socket.socketpair()", *tries]
        ready = [f"fcntl.fcntl(near, fcntl.F_SETFL, {os.O_ASYNC})", "far.send(b'x')"]
        assert refusals(real_course, cells, ready) == (len(tries), 0)
        assert other.poll() is None
        other.communicate(b"\n")
