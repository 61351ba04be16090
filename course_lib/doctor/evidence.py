"""What the rules about a silently wrong batch have to go on."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from course_lib.doctor.leaves import Path, as_array, batch_leaves
from course_lib.doctor.runs import Collate, fingerprint, run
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

    def untraced(self) -> Iterator[tuple[Path, np.ndarray]]:
        """The arrays of the batch that hold no field of the samples."""
        targets = {trace.target for trace in self.traces.values()}
        for path, value in self.outputs.items():
            if path not in targets and (array := as_array(value)) is not None:
                yield path, array

    def is_batch_of(self, samples: list[Any], seed: int = 0) -> bool:
        """Whether these samples, or this seed, give the very same batch."""
        again = run(self.collate, samples, seed)
        return again.error is None and fingerprint(again.batch) == self._fingerprint

    @cached_property
    def _fingerprint(self) -> bytes:
        return fingerprint(self.batch)

    @cached_property
    def alone(self) -> dict[Path, list[np.ndarray]]:
        """For each field of the batch, the row that each sample gives in a batch of its own."""
        batches = [batch_leaves(run(self.collate, [sample]).batch) for sample in self.samples]
        rows = {path: _only_rows([batch.get(path) for batch in batches]) for path in self.outputs}
        return {path: column for path, column in rows.items() if column}


def _only_rows(values: list[Any]) -> list[np.ndarray]:
    arrays = [array for value in values if (array := as_array(value)) is not None]
    for axis in (0, 1) if len(arrays) == len(values) else ():
        if all(array.shape[axis : axis + 1] == (1,) for array in arrays):
            return [array.squeeze(axis) for array in arrays]
    return []
