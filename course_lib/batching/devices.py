"""Choosing a device, and moving a whole batch to it."""

import copy
import dataclasses
import functools
import logging
import os
from collections.abc import Mapping, MutableMapping
from typing import Any

import torch
from torch.nn.utils.rnn import PackedSequence


def pick_device() -> torch.device:
    """The device named by WORKBOOK_DEVICE if it is set; else CUDA, then MPS, then the CPU.

    A GPU that is listed but cannot compute is passed over, with a warning that says why.
    """
    if name := os.environ.get("WORKBOOK_DEVICE", "").strip().lower():
        try:
            torch.empty(0, device=name)
        except (RuntimeError, AssertionError, ImportError) as error:
            reason = str(error).splitlines()[0]
            raise ValueError(
                f"WORKBOOK_DEVICE is {name!r}, which is not usable: {reason}"
            ) from None
    elif torch.cuda.is_available():
        name = "cuda"
    else:
        name = "mps" if torch.backends.mps.is_available() else "cpu"
    return torch.device(name if name == "cpu" or _computes(name) else "cpu")


@functools.cache
def _computes(name: str) -> bool:
    """torch lists a GPU that is too old for its build, and raises only at the first operation."""
    try:
        (torch.ones(1, device=name) + 1).item()
    except Exception as error:
        logging.getLogger("course_lib").warning(
            "Using the CPU, because torch lists %s but cannot compute there: %s\n"
            "An older GPU needs another build of torch: see pytorch.org/get-started/locally",
            name,
            str(error).partition("\n")[0],
        )
        return False
    return True


def to_device(batch: Any, device: torch.device | str, *, non_blocking: bool = False) -> Any:
    """A copy of `batch` with every tensor, however nested, on `device`. The rest is kept."""

    def move(item: Any) -> Any:
        if isinstance(item, torch.Tensor | PackedSequence):
            return item.to(device, non_blocking=non_blocking)  # type: ignore[arg-type]
        if isinstance(item, Mapping):
            moved = copy.copy(item) if isinstance(item, MutableMapping) else {}
            moved.update({key: move(value) for key, value in item.items()})
            return moved
        if isinstance(item, tuple) and hasattr(item, "_fields"):
            return type(item)(*map(move, item))
        if isinstance(item, list | tuple):
            return type(item)(map(move, item))
        if dataclasses.is_dataclass(item) and not isinstance(item, type):
            record = copy.copy(item)
            for field in dataclasses.fields(item):  # object's setter also works when it is frozen
                object.__setattr__(record, field.name, move(getattr(item, field.name)))
            return record
        return item

    return move(batch)
