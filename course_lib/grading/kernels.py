"""Starts, watches and ends students' kernels, in the form that nbval expects of one."""

import contextlib
import json
import os
import re
import secrets
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from queue import Empty
from typing import Any

import psutil
from jupyter_client.blocking import BlockingKernelClient
from jupyter_client.connect import write_connection_file
from nbval.kernel import RunningKernel

from course_lib._assignments import Assignment

STARTUP_SECONDS, MAX_PROCESSES = 180, 64
_PASSED_ON = re.compile(
    r"PATH|PYTHONPATH|(DY)?LD_LIBRARY_PATH|KMP_\w+|CONDA_PREFIX|HOME"
    r"|SYSTEMROOT|WINDIR|PROGRAMFILES|USERPROFILE|(LOCAL)?APPDATA|USERNAME|TEMP"
)
_SETTINGS = {
    "OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1",
    "TOKENIZERS_PARALLELISM": "false", "MALLOC_ARENA_MAX": "2",
    "CUDA_VISIBLE_DEVICES": "", "WORKBOOK_DEVICE": "cpu", "MPLBACKEND": "agg",
    "HF_HUB_OFFLINE": "1", "PIP_NO_INDEX": "1", "PYTHONHASHSEED": "0", "PYTHONUTF8": "1",
}  # fmt: skip


class KernelLost(Exception):
    """The kernel was ended, or ended itself. The message completes "it ..."."""


def _tell(process: subprocess.Popen[str], message: dict[str, Any]) -> None:
    with contextlib.suppress(OSError):  # It has died, and its log says why.
        print(json.dumps(message), file=process.stdin, flush=True)


class Launcher:
    def __init__(self, assignments: Sequence[Assignment], memory_mb: int) -> None:
        self.memory_mb = memory_mb
        self.forks = sys.platform == "linux" and not os.environ.get("WORKBOOK_COLD_KERNELS")
        self._set_up = {"assignments": list(map(asdict, assignments)), "forks": self.forks}
        self._lock = threading.Lock()
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self._parent = self._start_process() if self.forks else None
        self.is_closed = False

    def _start_process(self) -> subprocess.Popen[str]:
        # Only what Python needs is passed on: the instructor's environment may hold secrets.
        environment = {name: os.environ[name] for name in filter(_PASSED_ON.fullmatch, os.environ)}
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "course_lib.grading.kernel_main"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            env=environment | _SETTINGS,
            encoding="utf-8",
            start_new_session=self.forks,  # Ctrl-C is for the grader, which then ends this.
        )
        _tell(process, self._set_up)
        return process

    def launch(self, request: dict[str, Any]) -> psutil.Process:
        with self._lock if self.forks else contextlib.nullcontext():
            if self.is_closed:
                raise RuntimeError("grading was stopped")
            if self._parent and self._parent.poll() is not None:
                self._parent = self._start_process()
            process = self._parent or self._start_process()
            _tell(process, request | {"memory_mb": self.memory_mb})
            assert process.stdout
            if not (reply := process.stdout.readline()):
                self._log.seek(0)
                cause = self._log.read()[-300:].decode(errors="replace").strip()
                raise RuntimeError(f"no kernel would start: {cause}")
            return psutil.Process(int(reply))

    def close(self) -> None:
        self.is_closed = True
        if self._parent:
            self._parent.kill()
            self._parent.communicate()
        self._log.close()


class Kernel(RunningKernel):
    """nbval's kernel, but one that notices at once when it has died or outgrown its limits."""

    def __init__(self, launcher: Launcher, folder: Path, assignment: str, seed: int) -> None:
        transport: Any = (
            {"ip": "127.0.0.1"}
            if os.name == "nt"
            else {"transport": "ipc", "ip": str(folder / "k")}
        )
        _, connection = write_connection_file(
            str(folder / "connection.json"), key=secrets.token_hex().encode(), **transport
        )
        self._launcher = launcher
        self._process = launcher.launch(
            {"folder": str(folder), "assignment": assignment, "seed": seed}
        )
        self.kc = BlockingKernelClient()
        try:
            self._connect(connection)
            self.unprotected: list[str] = json.loads((folder / "unprotected.json").read_bytes())
        except BaseException as error:
            self.stop()
            if isinstance(error, KernelLost):
                failure = folder / "failure.txt"
                cause = failure.read_text(encoding="utf-8")[-1500:] if failure.exists() else ""
                raise RuntimeError(f"the kernel {error} as it started. {cause}".strip()) from None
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
        deadline = time.monotonic() + timeout
        while time.monotonic() < deadline:
            with contextlib.suppress(Empty):
                return super().await_reply(msg_id, timeout=0.1)
            if not self.is_alive():
                raise KernelLost("crashed")
            # Listing processes is slow, and most cells end long before they could do harm.
            if time.monotonic() > self._inspected + 0.5:
                self._inspected = time.monotonic()
                self._inspect()
        raise KernelLost(f"did not finish within {timeout:g} s")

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
