"""What the rules about a silently wrong batch have to go on."""

from dataclasses import dataclass
from typing import Any

from course_lib.doctor.leaves import (
    Path,
)
from course_lib.doctor.runs import Collate
from course_lib.doctor.tracing import Trace


@dataclass(frozen=True)
class Evidence:
    """What went into a collate function that did not raise, and what came out."""

    samples: list[Any]
    collate: Collate
    batch: Any
    fields: dict[Path, list[Any]]
    outputs: dict[Path, Any]
    traces: dict[Path, Trace]
