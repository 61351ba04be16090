"""Runs a learner's code quietly and repeatably, and stops it if it cheats or never ends."""

import contextlib
import io
import random
import re
import sys
import sysconfig
import traceback
import warnings
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from types import FrameType
from typing import Any

import numpy as np
import torch

# Counting lines, unlike timing them, gives a slow laptop the same verdict as a fast one.
MAX_LINES = 300_000
_LIBRARY_FOLDERS = (sysconfig.get_path("stdlib"), str(Path(__file__).parent.parent), "<frozen")


class Endless(BaseException):
    """Not an `Exception`, so that the learner's own `except` does not swallow it."""


@lru_cache(maxsize=4096)
def is_learners(filename: str) -> bool:
    installed = "site-packages" in filename or "dist-packages" in filename
    return not (installed or filename == "<string>" or filename.startswith(_LIBRARY_FOLDERS))


@contextlib.contextmanager
def own_randomness(seed: int) -> Iterator[None]:
    """Seeds the global generators, then puts them back: a check must not disturb the lesson."""
    states = random.getstate(), np.random.get_state(), torch.get_rng_state()
    random.seed(seed)
    np.random.seed(seed % 2**32)
    torch.default_generator.manual_seed(seed % 2**63)
    try:
        yield
    finally:
        random.setstate(states[0])
        np.random.set_state(states[1])
        torch.set_rng_state(states[2])


@contextlib.contextmanager
def torch_defaults() -> Iterator[None]:
    """A verdict must not depend on what an earlier cell, or an earlier answer, left switched on."""
    dtype = torch.get_default_dtype()
    is_on_cpu = torch.get_default_device().type == "cpu"
    torch.set_default_dtype(torch.float32)
    try:
        with (
            torch.inference_mode(False),
            torch.enable_grad(),
            torch.autocast("cpu", enabled=False),
            contextlib.nullcontext() if is_on_cpu else torch.device("cpu"),
        ):
            yield
    finally:
        torch.set_default_dtype(dtype)


class Guard:
    """Wraps one use of the answer. Afterwards it holds what was printed and what was borrowed."""

    def __init__(self, forbids: Sequence[str]) -> None:
        self.printed = io.StringIO()
        self.borrowed: str | None = None
        self._forbidden = tuple(f"{name}." for name in forbids)
        self._lines = 0

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        debugger, profiler = sys.gettrace(), sys.getprofile()
        with (
            contextlib.redirect_stdout(self.printed),
            contextlib.redirect_stderr(io.StringIO()),
            warnings.catch_warnings(action="ignore"),
        ):
            if debugger is None:
                sys.settrace(self._count_lines)
            # A profiler written in C cannot be put back with setprofile, so it is left alone.
            spying = bool(self._forbidden) and (profiler is None or callable(profiler))
            if spying:
                sys.setprofile(self._note_call)
            try:
                yield
            finally:
                if spying:
                    sys.setprofile(profiler)
                if debugger is None:
                    sys.settrace(None)

    def _count_lines(self, frame: FrameType, event: str, arg: Any) -> Any:
        if event == "call":
            return self._count_lines if is_learners(frame.f_code.co_filename) else None
        self._lines += 1
        if self._lines > MAX_LINES:
            raise Endless
        return self._count_lines

    def _note_call(self, frame: FrameType, event: str, arg: Any) -> None:
        """Sees the call itself, so it does not matter under which name it was imported."""
        # A dataclass's generated __init__ has no file, and does none of the work.
        if event == "call" and self.borrowed is None and frame.f_code.co_filename != "<string>":
            function = frame.f_code.co_qualname
            if f"{frame.f_globals.get('__name__')}.{function}.".startswith(self._forbidden):
                name = re.split(r"\.[_<]", function)[0].lstrip("_")
                self.borrowed = None if _is_importing(frame) else name


def _is_importing(frame: FrameType) -> bool:
    """Importing a module runs its code, but does not borrow its work."""
    for caller, _ in traceback.walk_stack(frame):
        if is_learners(caller.f_code.co_filename):
            break
        if caller.f_code.co_name == "<module>":
            return True
    return False
