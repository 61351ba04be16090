"""Watches and ends a student's kernel, in the form that nbval expects of one."""

import contextlib
import json
import os
import secrets
import signal
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from queue import Empty
from typing import Any

import psutil
from jupyter_client.blocking import BlockingKernelClient
from jupyter_client.connect import write_connection_file
from nbval.kernel import RunningKernel

from course_lib.grading.run.clock import Clock
from course_lib.grading.run.launcher import Launcher

STARTUP_SECONDS, MAX_PROCESSES = 180, 64
_FROM_OUTSIDE = (-1, -9, -15)  # SIGHUP, SIGKILL and SIGTERM, as exit codes


class KernelLost(Exception):
    """The student's code seems to have cost its kernel. The message completes "it ..."."""

    def __init__(self, how: str, is_certain: bool = False) -> None:
        super().__init__(how)
        self.is_certain = is_certain


class MachineFault(RuntimeError):
    """Something went wrong that is not the student's doing."""


class Kernel(RunningKernel):
    """nbval's kernel, but one that notices at once when it has died or outgrown its limits."""

    def __init__(
        self, launcher: Launcher, folder: Path, assignment: str, seed: int, withheld: str = ""
    ) -> None:
        transport: Any = (
            {"ip": "127.0.0.1"}
            if os.name == "nt"
            else {"transport": "ipc", "ip": str(folder / ".k")}
        )
        _, connection = write_connection_file(
            str(folder / ".connection.json"), key=secrets.token_hex().encode(), **transport
        )
        self._launcher = launcher
        self._process = launcher.launch(
            {"folder": str(folder), "assignment": assignment, "seed": seed, "withheld": withheld}
        )
        self.seconds = 0.0  # that it has had to itself
        self._is_stopped = False
        self.kc = BlockingKernelClient()
        try:
            self._connect(connection)
            self.unprotected: list[str] = json.loads((folder / ".unprotected.json").read_bytes())
        except BaseException as error:
            self.stop()
            if isinstance(error, KernelLost):
                failure = folder / ".failure.txt"
                cause = failure.read_text(encoding="utf-8")[-1500:] if failure.exists() else ""
                raise MachineFault(f"the kernel {error} as it started. {cause}".strip()) from None
            raise

    def _connect(self, connection: Any) -> None:
        self._baseline, self._inspected = float("inf"), time.monotonic()
        self.kc.load_connection_info(connection)
        self.kc.context.reconnect_ivl = 5
        self.kc.context.linger = 0
        self.kc.start_channels(stdin=False, hb=False, control=False)
        for _ in range(STARTUP_SECONDS * 5):  # Until output arrives, some could be lost.
            request = self.kc.kernel_info()
            self.await_reply(request, STARTUP_SECONDS)
            with contextlib.suppress(Empty):
                self.await_idle(request, 0.2)
                self._baseline = self._process.memory_info().rss
                return
        raise KernelLost("did not answer")

    def get_message(self, stream: str, timeout: float | None = None) -> Any:
        return getattr(self.kc, f"get_{stream}_msg")(timeout=timeout)

    def await_reply(self, msg_id: str, timeout: Any = None) -> None:
        """A loop may ignore interrupts, so a cell that overruns loses its kernel instead."""
        clock = Clock(self._process)
        try:
            while clock.own < timeout:
                with contextlib.suppress(Empty):
                    return super().await_reply(msg_id, timeout=0.1)
                clock.tick()
                self.check_alive()
                if clock.lost > max(timeout, 5) + 3 * clock.own:
                    raise MachineFault("the kernel stalled")
                # Listing processes is slow, and most cells end long before they could do harm.
                if time.monotonic() > self._inspected + 0.5:
                    self._inspected = time.monotonic()
                    self._inspect()
        finally:
            self.seconds += clock.finish()
        raise KernelLost(f"did not finish within {timeout:g} s", is_certain=clock.was_busy)

    def check_alive(self) -> None:
        if self.is_alive():
            return
        if self._launcher.exit_code(self._process.pid) in (None, *_FROM_OUTSIDE):
            raise MachineFault("the kernel was killed from outside, perhaps for want of memory")
        raise KernelLost("crashed")

    def _inspect(self) -> None:
        if self._launcher.is_closed:
            raise RuntimeError("grading was stopped")
        with contextlib.suppress(psutil.Error):
            children = self._process.children(recursive=True)
            if len(children) > MAX_PROCESSES:
                raise KernelLost(f"started more than {MAX_PROCESSES} processes")
            self.check_memory(children)

    def check_memory(self, children: Sequence[psutil.Process] = ()) -> None:
        with contextlib.suppress(psutil.Error):
            sizes = [process.memory_info().rss for process in [self._process, *children]]
            used = sum(max(size - self._baseline, 0) for size in sizes)
            if used > self._launcher.memory_mb * 2**20:
                raise KernelLost(f"used more than {self._launcher.memory_mb} MB of memory")

    def is_alive(self) -> bool:
        try:
            return self._process.is_running() and self._process.status() != psutil.STATUS_ZOMBIE
        except psutil.Error:
            return False

    def stop(self) -> None:
        if self._is_stopped:  # nbval stops a kernel whose output does not come.
            return
        self._is_stopped = True
        self.kc.shell_channel.stop()
        self.kc.iopub_channel.stop()
        self.kc.context.destroy(linger=0)
        with contextlib.suppress(psutil.Error, OSError):
            if sys.platform == "win32":
                for child in self._process.children(recursive=True):
                    child.kill()
            else:
                os.killpg(self._process.pid, signal.SIGKILL)
        with contextlib.suppress(psutil.Error):
            self._process.kill()
        self._launcher.forget(self._process.pid)
