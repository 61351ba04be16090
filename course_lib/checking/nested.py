"""Walking through nested lists, tuples and mappings."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import torch

Path = tuple[Any, ...]
LARGE = 200_000  # cells, beyond which a wrong result is not looked into


def tensors_in(value: Any) -> Iterator[torch.Tensor]:
    if isinstance(value, torch.Tensor):
        yield value
    elif isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from tensors_in(item)


def holds_more_than(value: Any, cells: int) -> bool:
    """Counts numbers and other items, and stops as soon as it knows."""
    pending, seen = [value], set()
    while pending and cells >= 0:
        item = pending.pop()
        if isinstance(item, torch.Tensor):
            cells -= item.numel()
        elif isinstance(item, np.ndarray) and not isinstance(item, np.memmap):
            cells -= item.size
        elif isinstance(item, str | bytes):
            cells -= len(item)
        elif isinstance(item, Mapping | list | tuple | set) and id(item) not in seen:
            seen.add(id(item))  # A list may hold itself.
            cells -= len(item)
            if cells >= 0:
                pending += item.values() if isinstance(item, Mapping) else item
    return cells < 0


def rebuild(value: Any, convert: Callable[[torch.Tensor], Any] = torch.clone) -> Any:
    """A copy with every tensor converted. What was one object twice is one object twice again.

    Other objects, such as tokenizers, are too slow to copy and are shared.
    """
    copies: dict[int, tuple[Any, Any]] = {}

    def visit(item: Any) -> Any:
        if id(item) not in copies:
            # Holding the original keeps its id from being given to another object.
            copies[id(item)] = item, copy(item)
        return copies[id(item)][1]

    def copy(item: Any) -> Any:
        if isinstance(item, torch.Tensor):
            return convert(item)
        if isinstance(item, np.ndarray):
            return item.copy()
        if isinstance(item, Mapping):
            return {key: visit(inner) for key, inner in item.items()}
        if isinstance(item, tuple):
            items = tuple(map(visit, item))
            return type(item)(*items) if hasattr(item, "_fields") else items
        return [visit(inner) for inner in item] if isinstance(item, list) else item

    return visit(value)


def at(value: Any, path: Path) -> Any:
    for step in path:
        value = value[step]
    return value
