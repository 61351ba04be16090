"""Choosing a device, and moving a whole batch to it."""

import copy
import dataclasses
import os
from collections.abc import Mapping, MutableMapping
from typing import Any

import torch
from torch.nn.utils.rnn import PackedSequence


def pick_device() -> torch.device:
    """The device named by WORKBOOK_DEVICE if it is set; else CUDA, then MPS, then the CPU."""
    if name := os.environ.get("WORKBOOK_DEVICE", "").strip().lower():
        try:
            torch.empty(0, device=name)
        except (RuntimeError, AssertionError, ImportError) as error:
            reason = str(error).splitlines()[0]
            raise ValueError(
                f"WORKBOOK_DEVICE is {name!r}, which is not usable: {reason}"
            ) from None
        return torch.device(name)
    if torch.cuda.is_available():
        return torch.device("cuda")
    return torch.device("mps" if torch.backends.mps.is_available() else "cpu")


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
