"""Makes one file's code draw other random numbers, as a right answer written another way would.

A generator is moved on before each draw, so a seed that the code sets or is given does not undo it.
"""

import contextlib
import random
import re
import sys
import traceback
from collections.abc import Callable, Iterator
from dataclasses import replace
from types import FrameType
from typing import Any
from unittest import mock

import numpy as np
import torch
from torch.overrides import TorchFunctionMode

from course_lib.checking.exercise import Exercise

_TORCH_DRAW = re.compile(
    r"(rand(n|int|perm)?(_like)?|random|bernoulli|multinomial|normal|uniform|poisson|exponential"
    r"|geometric|dropout(\dd)?)_?"
)


class OtherDraws(TorchFunctionMode):
    """Afterwards `has_drawn` says whether the file's code drew anything."""

    def __init__(self, file: str, steps: int) -> None:
        super().__init__()
        self._file, self._steps = file, steps
        self.has_drawn = False

    def for_the_answer_in(self, exercise: Exercise) -> Exercise:
        """The same check. Its `expected` draws as it always did, even if it is the file's code."""

        def run(answer: Any, /, **inputs: Any) -> Any:
            with self._watching():
                return exercise.use(answer, inputs)

        # Watching for forbidden calls would take the place of watching for draws.
        return replace(exercise, run=run, forbids=())

    @contextlib.contextmanager
    def _watching(self) -> Iterator[None]:
        profiler = sys.getprofile()
        with (
            self,
            # NumPy's draws cannot be seen, so its seeding is changed.
            mock.patch.object(np.random, "seed", self._reseeded(np.random.seed)),
            mock.patch.object(np.random, "default_rng", self._reseeded(np.random.default_rng)),
        ):
            sys.setprofile(self._before_python_draw)
            try:
                yield
            finally:
                sys.setprofile(profiler if callable(profiler) else None)

    def _is_for_the_file(self) -> bool:
        frames = traceback.walk_stack(sys._getframe())
        is_its = any(frame.f_code.co_filename == self._file for frame, _ in frames)
        self.has_drawn |= is_its
        return is_its

    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if _TORCH_DRAW.fullmatch(getattr(function, "__name__", "")) and self._is_for_the_file():
            torch.rand(self._steps, generator=kwargs.get("generator"))
        return function(*args, **kwargs)

    def _before_python_draw(self, frame: FrameType, event: str, function: Any) -> None:
        if event == "c_call" and function.__name__ in ("random", "getrandbits"):
            generator = getattr(function, "__self__", None)
            if isinstance(generator, random.Random) and self._is_for_the_file():
                generator.getrandbits(32 * self._steps)

    def _reseeded(self, seeder: Callable[..., Any]) -> Callable[..., Any]:
        def reseeded(seed: Any = None) -> Any:
            return seeder(self._steps if self._is_for_the_file() else seed)

        return reseeded
