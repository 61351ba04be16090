"""Walking through nested lists, tuples and mappings."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import torch

Path = tuple[Any, ...]


def tensors_in(value: Any) -> Iterator[torch.Tensor]:
    if isinstance(value, torch.Tensor):
        yield value
    elif isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from tensors_in(item)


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
