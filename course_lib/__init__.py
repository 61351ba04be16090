"""The Batching Workbook's library. Names load on first use, so a caller pays only for its own."""

import ast
import importlib
from pathlib import Path
from typing import TYPE_CHECKING, Any

# The one list of public names. Type checkers read it as it is, and `_listed_names` parses it.
if TYPE_CHECKING:
    from course_lib import data as data
    from course_lib.batching.collator import PadCollator as PadCollator
    from course_lib.batching.devices import pick_device as pick_device
    from course_lib.batching.devices import to_device as to_device
    from course_lib.batching.language import CausalLMCollator as CausalLMCollator
    from course_lib.batching.language import MaskedLMCollator as MaskedLMCollator
    from course_lib.batching.language import PackingCollator as PackingCollator
    from course_lib.batching.masks import length_mask as length_mask
    from course_lib.batching.masks import masked_loss as masked_loss
    from course_lib.batching.masks import masked_mean as masked_mean
    from course_lib.batching.padding import Padded as Padded
    from course_lib.batching.padding import pad as pad
    from course_lib.batching.sampler import BucketBatchSampler as BucketBatchSampler
    from course_lib.batching.workers import enable_notebook_workers as enable_notebook_workers
    from course_lib.checking.exercise import Exercise as Exercise
    from course_lib.checking.exercise import Mistake as Mistake
    from course_lib.checking.exercise import Wrong as Wrong
    from course_lib.checking.verdict import Verdict as Verdict
    from course_lib.display.batches import show_batch as show_batch
    from course_lib.display.plots import plot_bars as plot_bars
    from course_lib.display.plots import plot_curves as plot_curves
    from course_lib.display.plots import plot_histogram as plot_histogram
    from course_lib.display.plots import show_images as show_images
    from course_lib.doctor.auditing import audit as audit
    from course_lib.doctor.explaining import explain as explain
    from course_lib.doctor.invariance import padding_invariance as padding_invariance
    from course_lib.doctor.report import Finding as Finding
    from course_lib.doctor.report import Report as Report
    from course_lib.learner.api import check as check
    from course_lib.learner.api import draw_hunts as draw_hunts
    from course_lib.learner.api import explore as explore
    from course_lib.learner.api import hint as hint
    from course_lib.learner.api import hunt as hunt
    from course_lib.learner.api import judge as judge
    from course_lib.learner.api import load_checks as load_checks
    from course_lib.learner.api import predict as predict
    from course_lib.learner.api import progress as progress
    from course_lib.learner.api import quiz as quiz
    from course_lib.learner.api import solution as solution
    from course_lib.learner.api import yours_or_worked as yours_or_worked


def _listed_names() -> dict[str, str]:
    """The module of each name in the block above, which is read from this file and never run."""
    statements = ast.parse(Path(__file__).read_bytes()).body
    block = next(node for node in statements if isinstance(node, ast.If))
    return {
        alias.name: line.module
        for line in block.body
        if isinstance(line, ast.ImportFrom) and line.module
        for alias in line.names
    }


_MODULE_OF = _listed_names()
__all__ = sorted(_MODULE_OF)


def _load(name: str) -> Any:
    if name == "data":
        return importlib.import_module("course_lib.data")
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'course_lib' has no attribute {name!r}")
    value = getattr(importlib.import_module(_MODULE_OF[name]), name)
    globals()[name] = value
    return value


if not TYPE_CHECKING:  # A type checker that saw this would accept any mistyped name.
    __getattr__ = _load


def __dir__() -> list[str]:
    return __all__
