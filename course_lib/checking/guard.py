"""Runs a learner's code quietly and repeatably, and stops it if it cheats or never ends."""

import contextlib
import dis
import io
import math
import re
import sys
import sysconfig
import time
import traceback
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from types import CodeType, FrameType
from typing import Any

from course_lib.checking.exercise import Wrong
from course_lib.checking.nested import holds_more_than
from course_lib.checking.render import kind_of
from course_lib.common.torch_settings import settings_kept

# Counting lines, unlike timing them, gives a slow laptop the same verdict as a fast one.
MAX_LINES = 300_000
HUGE, TOO_LARGE = 10_000_000, "too-large"  # cells in one result, and the name of that mistake
_LIBRARY_FOLDERS = (sysconfig.get_path("stdlib"), str(Path(__file__).parent.parent), "<frozen")
# These run code of `course_lib.batching` beside an answer, even where an exercise forbids it.
_MACHINERY = ("course_lib.checking.nested", "course_lib.batching.workers")
_FIRST_IMPORT = "_find_and_load_unlocked"  # importlib calls it for a module that is not yet loaded


class Endless(BaseException):
    """Not an `Exception`, so that the learner's own `except Exception` does not swallow it."""

    def __init__(self, if_swallowed: Callable[[], None]) -> None:
        super().__init__()
        self._if_swallowed = if_swallowed

    def __del__(self) -> None:
        self._if_swallowed()  # by a bare `except:`


@lru_cache(maxsize=4096)
def is_learners(filename: str) -> bool:
    installed = "site-packages" in filename or "dist-packages" in filename
    # A cell may be named `<cell>`. torch names the code that it writes `<name>.py` or `<name>.0`.
    generated = filename == "<string>" or (filename.startswith("<") and not filename.endswith(">"))
    return not (installed or generated or filename.startswith(_LIBRARY_FOLDERS))


@lru_cache(maxsize=256)
def _jumps_to_itself(code: CodeType) -> bool:
    """As `while True: pass` does, on one line. Python reports no line for it."""
    return bytes([dis.opmap["JUMP_BACKWARD"], 1]) in code.co_code


@dataclass(frozen=True)
class LoopLimits:
    """How long one use of an answer may go on.

    Only lines that run again are timed, and not while they import a module, as torch does on the
    first use of many features. So a slow start is not taken for an endless loop.
    """

    lines: int = MAX_LINES
    loop_seconds: float = math.inf


class Guard:
    """Wraps one use of the answer. Afterwards it holds what was printed and what was borrowed."""

    def __init__(
        self, forbids: Sequence[str], limits: LoopLimits, stops_huge_results: bool
    ) -> None:
        self.printed = io.StringIO()
        self.borrowed: str | None = None
        self._limits, self._stops_huge_results = limits, stops_huge_results
        self._is_watching = False
        self._seen: set[tuple[str, int]] = set()
        self._repeat_began: float | None = None
        self._loop_seconds = 0.0
        self._forbidden = tuple(f"{name}." for name in forbids)
        self._lines = 0

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        debugger, profiler = sys.gettrace(), sys.getprofile()
        with (
            contextlib.redirect_stdout(self.printed),
            contextlib.redirect_stderr(io.StringIO()),
            warnings.catch_warnings(action="ignore"),
            settings_kept(),
        ):
            self._is_watching = True
            if debugger is None:
                sys.settrace(self._count_lines)
            # A profiler written in C cannot be put back with setprofile, so it is left alone.
            watches_calls = bool(self._forbidden) and (profiler is None or callable(profiler))
            if watches_calls:
                sys.setprofile(self._note_call)
            try:
                yield
            finally:
                self._is_watching = False
                if watches_calls:
                    sys.setprofile(profiler)
                if debugger is None:
                    sys.settrace(None)

    def _count_lines(self, frame: FrameType, event: str, arg: Any) -> Any:
        if event == "call":
            code = frame.f_code
            if not is_learners(code.co_filename):
                return self._stop_clock(frame) if code.co_name == _FIRST_IMPORT else None
            frame.f_trace_opcodes = _jumps_to_itself(code)
            return self._count_lines
        self._lines += 1
        if event in ("line", "opcode"):
            self._time_repeats(frame)
            if self._lines > self._limits.lines or self._loop_seconds > self._limits.loop_seconds:
                raise Endless(self._trace_again)
        elif event == "return" and self._stops_huge_results and _is_huge_result(frame, arg):
            headline = f"your result is far too large for this input: it is {kind_of(arg)}."
            raise Wrong(TOO_LARGE, headline)
        return self._count_lines

    def _time_repeats(self, frame: FrameType) -> None:
        now, line = time.perf_counter(), (frame.f_code.co_filename, frame.f_lineno)
        if self._repeat_began is not None:
            self._loop_seconds += now - self._repeat_began
        self._repeat_began = now if line in self._seen else None
        self._seen.add(line)

    def _stop_clock(self, importing: FrameType) -> Any:
        """Returns a tracer for the import's frame, which starts the clock again at its end."""
        began, stopped = self._repeat_began, time.perf_counter()
        self._repeat_began = None
        importing.f_trace_lines = False

        def restart(frame: FrameType, event: str, module: Any) -> Any:
            if event == "return":
                # An import that fails can be tried for ever, so its time does count.
                excused = 0 if module is None else time.perf_counter() - stopped
                self._repeat_began = None if began is None else began + excused
            return restart

        return restart

    def _trace_again(self) -> None:
        """Python stops tracing once the tracer has raised."""
        if self._is_watching:
            sys.settrace(self._count_lines)
            for frame, _ in traceback.walk_stack(sys._getframe()):
                if is_learners(frame.f_code.co_filename):
                    frame.f_trace = self._count_lines

    def _note_call(self, frame: FrameType, event: str, arg: Any) -> None:
        """Sees the call itself, so it does not matter under which name it was imported."""
        # A dataclass's generated __init__ has no file, and does none of the work.
        if event == "call" and self.borrowed is None and frame.f_code.co_filename != "<string>":
            function = frame.f_code.co_qualname
            if f"{frame.f_globals.get('__name__')}.{function}.".startswith(self._forbidden):
                name = re.split(r"\.[_<]", function)[0].lstrip("_")
                self.borrowed = None if _is_incidental(frame) else name


def _is_huge_result(frame: FrameType, value: Any) -> bool:
    is_handed_over = frame.f_back and not is_learners(frame.f_back.f_code.co_filename)
    return bool(is_handed_over) and holds_more_than(value, HUGE)


def _is_incidental(frame: FrameType) -> bool:
    """Whether it runs for an import or for our own machinery, and so does none of the work."""
    for caller, _ in traceback.walk_stack(frame):
        if is_learners(caller.f_code.co_filename):
            break
        if caller.f_code.co_name == "<module>" or caller.f_globals.get("__name__") in _MACHINERY:
            return True
    return False
