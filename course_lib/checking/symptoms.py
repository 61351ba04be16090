"""Puts a difference into words, and names the symptoms that any exercise can show."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch

from course_lib.checking.compare import Difference, same, wrong_cells
from course_lib.checking.exercise import Wrong
from course_lib.checking.nested import LARGE, Path, at, holds_more_than
from course_lib.checking.render import at_most, brief, dtype_name, kind_of, side_by_side
from course_lib.common.words import count


def path_name(path: Path, parts: Sequence[str] = (), root: str = "result") -> str:
    if path and isinstance(path[0], str):
        root, path = path[0], path[1:]
    elif path and parts:
        root, path = parts[path[0]], path[1:]
    return root + "".join(f"[{step!r}]" for step in path)


def describe(
    difference: Difference, expected: Any, got: Any, parts: Sequence[str], tolerance: float
) -> Wrong:
    """`expected` and `got` are the whole results, in which `difference` was found."""
    path = difference.path
    # A lone number means little: show it with the list that it stands in.
    if path and isinstance(path[-1], int) and not isinstance(difference.expected, torch.Tensor):
        path = path if len(path) == 1 and parts else path[:-1]
    evidence = side_by_side(path_name(path, parts), at(expected, path), at(got, path), tolerance)
    mistake, advice = _symptom(difference, tolerance)
    if not difference.path and parts and difference.kind in ("type", "length"):
        advice = advice if difference.kind == "type" else ""
        advice = f"{advice} Return {len(parts)} things, in this order: {', '.join(parts)}.".strip()
    name = path_name(difference.path, parts, "result" if difference.path else "the result")
    return Wrong(mistake, _headline(difference, name, tolerance), advice, evidence)


def _headline(difference: Difference, name: str, tolerance: float) -> str:
    expected, got = difference.expected, difference.got
    match difference.kind:
        case "type" if kind_of(expected) == kind_of(got):
            return f"{name} is {kind_of(got)}, but of another class than the check's own."
        case "type":
            return f"{name} should be {kind_of(expected)}, but yours is {kind_of(got)}."
        case "keys":
            missing = [f"lacks the key {key!r}" for key in expected if key not in got]
            extra = [f"has the extra key {key!r}" for key in got if key not in expected]
            return f"{name} {' and '.join((missing + extra)[:4])}."
        case "length":
            return f"{name} should have {count(len(expected), 'item')}, but yours has {len(got)}."
        case "shape":
            shapes = list(expected.shape), list(got.shape)
            return f"{name} should have shape {shapes[0]}, but yours has {shapes[1]}."
        case "dtype":
            return f"{name} should be {dtype_name(expected)}, but yours is {dtype_name(got)}."
    if isinstance(expected, torch.Tensor):
        index = wrong_cells(expected, got, tolerance).nonzero()[0].tolist()
        name = f"{name.removeprefix('the ')}{index}" if index else name
        expected, got = expected[tuple(index)].item(), got.to_dense()[tuple(index)].item()
    show = repr if isinstance(expected, float) and brief(expected) == brief(got) else brief
    return f"{name} should be {show(expected)}, but yours is {show(got)}."


def _symptom(difference: Difference, tolerance: float) -> tuple[str, str]:
    expected, got = difference.expected, difference.got
    if difference.kind == "type":
        return _type_symptom(expected, got)
    if difference.kind == "dtype":
        return "dtype", f"The shape is right. Find where it becomes {dtype_name(got)}."
    if holds_more_than(got, LARGE):
        return difference.kind, ""
    if isinstance(expected, torch.Tensor):
        expected, got = expected.detach().cpu(), got.detach().cpu().to_dense()
        if got.ndim == expected.ndim >= 2 and same(expected, got.transpose(0, 1), tolerance):
            return "transposed", "Yours is transposed: its first two axes have changed places."
        if difference.kind == "shape":
            return _shape_symptom(expected, got)
        return _value_symptom(expected, got, tolerance)
    if difference.kind == "length":
        return "length", _length_symptom(expected, got, tolerance)
    return difference.kind, ""


def _length_symptom(expected: Sequence[Any], got: Sequence[Any], tolerance: float) -> str:
    for own, other, words in ((expected, got, "Yours lacks"), (got, expected, "Yours also has")):
        rest = list(own)
        for item in other:
            found = (n for n, twin in enumerate(rest) if same(item, twin, tolerance))
            if (number := next(found, None)) is None:
                break
            del rest[number]
        else:
            shown = at_most(3, [brief(item) for item in rest[:4]])
            return f"{words} {', '.join(shown)}."
    return ""


def _type_symptom(expected: Any, got: Any) -> tuple[str, str]:
    if got is None:
        return "none", "A function gives None when it ends without a `return`. Is one missing?"
    if isinstance(got, Iterator):
        return "type", "An iterator has not produced its items yet. Collect them before returning."
    if isinstance(expected, torch.Tensor) and isinstance(got, list | tuple | np.ndarray):
        return "type", "It still has to become one tensor."
    if isinstance(expected, int | float) and isinstance(got, torch.Tensor):
        return "type", "`.item()` turns a tensor of one element into a plain number."
    return "type", ""


def _shape_symptom(expected: torch.Tensor, got: torch.Tensor) -> tuple[str, str]:
    if expected.squeeze().shape == got.squeeze().shape:
        if got.ndim > expected.ndim:
            return (
                "extra-axis",
                "Yours has an extra axis of size 1, which would broadcast silently.",
            )
        if got.ndim < expected.ndim:
            return "lost-axis", "An axis of size 1 is missing."
    if got.ndim == expected.ndim:
        gaps = [abs(mine - yours) for mine, yours in zip(expected.shape, got.shape)]
        if sum(gaps) == 1:
            return "shape", f"Axis {gaps.index(1)} is off by one."
    return "shape", ""


def _value_symptom(expected: torch.Tensor, got: torch.Tensor, tolerance: float) -> tuple[str, str]:
    if got.is_floating_point() and expected.isfinite().all() and not got.isfinite().all():
        return (
            "not-finite",
            "Yours holds nan or inf, as 0 / 0, 0 * inf or a softmax of only -inf gives.",
        )
    if expected.numel() > 1:
        is_mask = bool(
            ((expected == 0) | (expected == 1)).all() and ((got == 0) | (got == 1)).all()
        )
        if is_mask and (expected != got).all():
            return "inverted", "Every cell is the opposite of what it should be: yours is inverted."
        if same(sorted(expected.tolist()), sorted(got.tolist()), tolerance):
            return "order-changed", "The right rows are there, but in another order."
        gaps = (got.double() - expected.double()).unique().tolist()
        if gaps in ([1], [-1]):
            return "off-by-one", f"Every value is one too {'high' if gaps[0] > 0 else 'low'}."
        if expected.is_floating_point() and got.equal(expected.trunc()):
            return "values", (
                "The fractions are gone, so the values were ints along the way. "
                "What is copied into a tensor of ints loses its fraction."
            )
        wrong = wrong_cells(expected, got, tolerance)
        lost, gained = expected[wrong].unique(), got[wrong].unique()
        is_swap = len(lost) == len(gained) == 1 and not expected.is_floating_point()
        if is_swap and expected.dtype != torch.bool and not (got == lost).any():
            lost, gained = lost.item(), gained.item()
            return "values", f"Where {lost} is expected, yours has {gained}."
    return "values", ""
