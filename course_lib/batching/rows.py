"""Turns whatever a sample holds into tensors, or says which sample is at fault."""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np
import torch


def require_alike(items: Sequence[Any], describe: Callable[[Any], Hashable], fix: str = "") -> None:
    """Names the odd sample out, judged against the majority: sample 0 may be the odd one."""
    descriptions = [describe(item) for item in items]
    usual = Counter(descriptions).most_common(1)[0][0]
    for index, description in enumerate(descriptions):
        if description != usual:
            example = descriptions.index(usual)
            raise ValueError(f"sample {index} {description}, but sample {example} {usual}.{fix}")


def as_tensor(item: Any, index: int) -> torch.Tensor:
    if isinstance(item, torch.Tensor):
        return item
    try:
        if isinstance(item, list | tuple) and item and isinstance(item[0], torch.Tensor):
            return torch.stack(list(item))
        tensor = torch.from_numpy(np.array(item, order="C"))
    except (TypeError, ValueError, RuntimeError, OverflowError):
        shown = repr(item) if len(repr(item)) < 60 else repr(item)[:57] + "..."
        raise ValueError(
            f"sample {index} is {shown}, which is no regular array of numbers."
        ) from None
    # Python's floats have no dtype of their own, and models expect torch's default.
    from_python = tensor.dtype == torch.float64 and not isinstance(item, np.ndarray | np.generic)
    return tensor.to(torch.get_default_dtype()) if from_python else tensor


def join(rows: Sequence[torch.Tensor], lengths: Sequence[int]) -> torch.Tensor:
    """Rows [T_i, ...] end to end, in a dtype that holds them all."""
    # `torch.tensor([])` is float32, and must not turn a batch of ids into floats.
    filled = list(rows) if all(lengths) else [row for row in rows if len(row)] or [rows[0]]
    try:
        return torch.cat(filled)
    except RuntimeError:
        rows = [row if len(row) else filled[0] for row in rows]
        require_alike(rows, lambda row: f"has steps of shape {list(row.shape[1:])}")
        require_alike(rows, lambda row: f"is on {row.device}")
        raise
