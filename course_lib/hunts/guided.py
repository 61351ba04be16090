"""The guided hunts that lessons 07 and 08 lead on to. Each shows the method on one fault."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Guide:
    """`cells` stand between the symptom and the check, each as its type and its source."""

    topic: str
    pipeline: str
    fault: str
    cells: Sequence[tuple[str, str]]


GUIDES: list[Guide] = []
