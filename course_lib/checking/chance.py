"""Judges a random answer by its rates, so that chance does not fail a right one."""

import math

from torch import Tensor

_BAD_LUCK = 1e-12  # the most often that any one test of a rate can fail a right answer


def is_unlikely(events: Tensor, probability: float) -> bool:
    """Whether independent events are too far from their probability, by Chernoff's bound."""
    share = int(events.sum()) / events.numel()
    if probability in (0, 1):
        return share != probability
    sides = (share, probability), (1 - share, 1 - probability)
    divergence = sum(seen * math.log(seen / due) for seen, due in sides if seen)
    return 2 * math.exp(-events.numel() * divergence) < _BAD_LUCK
