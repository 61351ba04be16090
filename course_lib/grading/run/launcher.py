"""Starts the processes that students' kernels run in."""

import contextlib
import json
import os
import re
import subprocess
import sys
import tempfile
import threading
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import psutil

from course_lib.course.assignments import Assignment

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


def _tell(process: subprocess.Popen[str], message: dict[str, Any]) -> None:
    with contextlib.suppress(OSError):  # It has died, and its log says why.
        print(json.dumps(message), file=process.stdin, flush=True)


def _ask(process: subprocess.Popen[str], message: dict[str, Any]) -> str:
    _tell(process, message)
    assert process.stdout
    return process.stdout.readline()


class Launcher:
    def __init__(
        self, assignments: Sequence[Assignment], memory_mb: int, data: Mapping[str, Path]
    ) -> None:
        self.memory_mb, self.data = memory_mb, data
        self.forks = sys.platform == "linux" and not os.environ.get("WORKBOOK_COLD_KERNELS")
        self._set_up = {
            "assignments": [asdict(replace(item, questions=[])) for item in assignments],
            "forks": self.forks,
            "data": {name: str(path) for name, path in data.items()},
        }
        self._lock = threading.Lock()
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self._parent = self._start_process() if self.forks else None
        self._cold: dict[int, subprocess.Popen[str]] = {}
        self.is_closed = False

    def _start_process(self) -> subprocess.Popen[str]:
        # Only what Python needs is passed on: the instructor's environment may hold secrets.
        environment = {name: os.environ[name] for name in filter(_PASSED_ON.fullmatch, os.environ)}
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "course_lib.grading.run.kernel_main"],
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
        request = request | {
            "memory_mb": self.memory_mb,
            "data": list(map(str, self.data.values())),
        }
        with self._lock if self.forks else contextlib.nullcontext():
            if self.is_closed:
                raise RuntimeError("grading was stopped")
            if self._parent and self._parent.poll() is not None:
                self._parent = self._start_process()
            process = self._parent or self._start_process()
            if not (reply := _ask(process, request)):
                self._log.seek(0)
                cause = self._log.read()[-300:].decode(errors="replace").strip()
                raise RuntimeError(f"no kernel would start: {cause}")
            if not self.forks:
                self._cold[int(reply)] = process
            return psutil.Process(int(reply))

    def exit_code(self, pid: int) -> int | None:
        """Of a kernel that has ended: negative for a signal, and None if it cannot be known."""
        if not self._parent:
            with contextlib.suppress(subprocess.TimeoutExpired):
                return self._cold[pid].wait(5)
            return None
        with self._lock:
            return json.loads(_ask(self._parent, {"exit_code_of": pid}) or "null")

    def forget(self, pid: int) -> None:
        self._cold.pop(pid, None)

    def close(self) -> None:
        self.is_closed = True
        if self._parent:
            self._parent.kill()
            self._parent.communicate()
        self._log.close()
