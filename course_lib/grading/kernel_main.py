"""The process that becomes students' kernels: `python -m course_lib.grading.kernel_main`.

Its first line of input names the assignments. Each further line asks for a kernel. Imports are
most of a kernel's cost, so where fork is safe they happen once, and each kernel is a fork.
"""

import ast
import contextlib
import gc
import importlib
import json
import os
import random
import signal
import sys
import tempfile
import traceback
from pathlib import Path
from typing import Any

import numpy as np
import torch
from ipykernel.kernelapp import IPKernelApp
from traitlets.config import Config

from course_lib._assignments import Assignment
from course_lib._lesson_files import imports_in
from course_lib.grading import confinement, probe

# What a kernel would otherwise import as it starts, or a check as it first runs.
_ALWAYS = (
    "ipykernel.debugger ipykernel.comm IPython.core.magics IPython.core.completerlib psutil "
    "IPython.extensions.storemagic course_lib.display.batches course_lib.batching.collator"
)


def _preload(assignment: Assignment) -> None:
    for name in _ALWAYS.split():
        with contextlib.suppress(ImportError):
            importlib.import_module(name)
    for node in (node for cell in assignment.template.values() for node in imports_in(cell)):
        # Plotting is slow to import and seldom run, and fonts would be cached in the wrong place.
        line = ast.unparse(node)
        if "matplotlib" not in line and "course_lib" not in line:
            with contextlib.suppress(Exception):
                exec(line, {})


def _settle_in(folder: Path, memory_mb: int) -> list[str]:
    if sys.platform != "win32":
        os.setsid()
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    os.chdir(folder)
    nowhere = os.open(os.devnull, os.O_RDWR)
    for stream in (0, 1, 2):
        os.dup2(nowhere, stream)
    homes = (
        "HOME",
        "USERPROFILE",
        "TMPDIR",
        "TEMP",
        "TMP",
        "IPYTHONDIR",
        "MPLCONFIGDIR",
        "PIP_TARGET",
    )
    os.environ.update(dict.fromkeys(homes, str(folder)))
    tempfile.tempdir = None
    confinement.limit_resources(memory_mb)
    return confinement.confine(folder)


def _become_kernel(request: dict[str, Any], checks: dict[str, Any]) -> None:
    try:
        app = _prepare(request, checks)
    except BaseException:
        Path(request["folder"], "failure.txt").write_text(traceback.format_exc(), encoding="utf-8")
        raise
    app.start()


def _prepare(request: dict[str, Any], checks: dict[str, Any]) -> IPKernelApp:
    folder = Path(request["folder"])
    unprotected = _settle_in(folder, request["memory_mb"])
    (folder / "unprotected.json").write_text(json.dumps(unprotected), encoding="utf-8")
    for seed in (random.seed, np.random.seed, torch.manual_seed):
        seed(request["seed"])
    config = Config({"HistoryManager": {"enabled": False}})
    app = IPKernelApp.instance(
        config=config, connection_file=str(folder / "connection.json"), capture_fd_output=False
    )
    app.initialize([])
    # For a module that the notebook writes. Not sooner: IPython takes its own folder off the path.
    sys.path.append(str(folder))
    visible, hidden = checks[request["assignment"]]
    probe.active = probe.Probe(app.shell, visible, hidden, request["seed"])
    return app


def main() -> None:
    set_up = json.loads(sys.stdin.readline())
    replies = os.fdopen(os.dup(1), "w", encoding="utf-8")
    os.dup2(2, 1)  # An instructor's checks may print.
    # oneDNN compiles its kernels anew in each fork, which costs more than tiny cases gain.
    torch.backends.mkldnn.enabled = False  # type: ignore[assignment]
    checks = {}
    for fields in set_up["assignments"]:
        assignment = Assignment(**fields)
        checks[assignment.name] = (
            {e.id: e for e in assignment.exercises()},
            assignment.hidden_checks(),
        )
        if set_up["forks"]:
            _preload(assignment)
    if not set_up["forks"]:
        request = json.loads(sys.stdin.readline())
        print(os.getpid(), file=replies, flush=True)
        return _become_kernel(request, checks)
    if sys.platform != "win32":
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # Finished kernels need no collecting.
        gc.freeze()
        for line in sys.stdin:
            if child := os.fork():
                print(child, file=replies, flush=True)
                continue
            try:
                replies.close()
                _become_kernel(json.loads(line), checks)
            finally:
                os._exit(1)
        os._exit(0)  # Tearing torch down would take a second.


if __name__ == "__main__":
    main()
