"""Rules about fields whose samples were joined end to end, or reshaped."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from course_lib.doctor.evidence import Evidence
from course_lib.doctor.leaves import Path, as_array, name_of, shape, shown
from course_lib.doctor.report import Finding, finding
from course_lib.doctor.tracing import equal

_FEWEST_VALUES = 16  # Fewer may lie on a line by chance.


def is_joined(rows: list[np.ndarray], flat: np.ndarray, out: np.ndarray) -> bool:
    """The values lie in the batch in the order that they had in the samples, which is `flat`."""
    if all(row.ndim == out.ndim == 2 and len(row) == len(out) for row in rows) and equal(
        np.concatenate(rows, axis=1), out
    ):
        return True
    return equal(flat, out.ravel()) or (_is_reshaped(rows, out) and _is_rescaled(flat, out))


def joined_faults(
    evidence: Evidence, path: Path, rows: list[Any], out: np.ndarray
) -> Iterator[Finding]:
    shapes, own = {row.shape for row in rows}, list(rows[0].shape)
    yield from _repeated_out_of_turn(evidence, path, rows, out)
    has_boundaries = any(
        word in name_of(output)
        for output in evidence.outputs
        for word in ("position", "offset", "len", "batch", "ptr", "seq_idx")
    )
    if "edge" in name_of(path) and out.dtype.kind == "i" and 2 in out.shape and len(rows) > 1:
        message = "The graphs' edges were joined as they are, so all point into the first graph."
        fix = "Add to each graph's edges the number of nodes before it."
        yield finding("warning", "edges-not-offset", path, message, fix)
    elif _is_reshaped(rows, out):
        message = (
            f"Samples of shape {own} were reshaped to {list(out.shape)}, which scrambles them."
        )
        fix = "Move axes with `permute` or `transpose`. `view` and `reshape` only relabel them."
        yield finding("warning", "scrambled", path, message, fix)
    elif len(out) < len(rows) and equal(np.arange(out.size), _positions(evidence)):
        message = "The samples were joined, but their positions do not start again at each one."
        fix = "To keep them apart, count each sample's positions from 0, as `PackingCollator` does."
        yield finding("note", "joined", ("position_ids",), message, fix)
    elif not has_boundaries and len(out) != len(rows):
        message = f"The samples were joined end to end, as {list(out.shape)}, with no batch axis."
        fix = "Use `torch.stack` for a batch axis. If you mean to join them, record the boundaries."
        is_image = len(shapes) == 1 and len(own) == out.ndim == 3
        yield finding("warning" if is_image else "note", "joined", path, message, fix)


def _positions(evidence: Evidence) -> np.ndarray:
    positions = as_array(evidence.outputs.get(("position_ids",)))
    return np.empty(0) if positions is None else positions.ravel()


def _is_reshaped(rows: list[np.ndarray], out: np.ndarray) -> bool:
    """The same sizes, in another order."""
    sizes = (len(rows), *rows[0].shape)
    is_regular = len({row.shape for row in rows}) == 1
    return is_regular and out.shape != sizes and sorted(out.shape) == sorted(sizes)


def _is_rescaled(flat: np.ndarray, out: np.ndarray) -> bool:
    if flat.size < _FEWEST_VALUES or not (flat.std() > 0 and out.std() > 0):
        return False
    return bool(np.corrcoef(flat, out.ravel())[0, 1] > 1 - 1e-6)


def _repeated_out_of_turn(
    evidence: Evidence, path: Path, rows: list[np.ndarray], out: np.ndarray
) -> Iterator[Finding]:
    """A label is repeated for each crop or frame of its sample."""
    owners = [index for index, row in enumerate(rows) if row.ndim for _ in row]
    for trace in evidence.traces.values() if len(rows) < len(owners) == len(out) else ():
        pairs = zip(trace.order, owners)
        if len(trace.order) == len(out) and any(
            not equal(trace.rows[mine], trace.rows[its]) for mine, its in pairs
        ):
            message = f"It is repeated in another order than the rows of {shown(path)}."
            fix = "Repeat each sample's value in turn: `repeat_interleave`, not `repeat`."
            yield finding("error", "misaligned", trace.source, message, fix)


def wrong_edge_offsets(
    evidence: Evidence, path: Path, rows: list[np.ndarray], out: np.ndarray
) -> Finding | None:
    nodes_path = (*path[:-1], "x")
    nodes = shape(evidence.outputs.get(nodes_path))
    counts = [(shape(value) or (0,))[0] for value in evidence.fields.get(nodes_path, [])]
    if name_of(path) != "edge_index" or not nodes or not counts or nodes[0] != sum(counts):
        return None
    if any(row.ndim != 2 or len(row) != 2 for row in rows):
        return None
    edges, sizes = np.concatenate(rows, axis=1), [row.shape[1] for row in rows]
    starts = np.repeat(np.cumsum(counts) - counts, sizes)
    if out.shape != edges.shape or equal(out, edges + starts):
        return None
    # Edges that were sorted, or graphs in another order, are not moved by one number a graph.
    shifts = np.split(out - edges, np.cumsum(sizes)[:-1], axis=1)
    if any(len(np.unique(shift)) > 1 for shift in shifts):
        return None
    message = "Some graphs' edges point at the nodes of another graph, or past the last node."
    fix = "Add to each graph's edges the number of nodes in all the graphs before it."
    return finding("error", "edges-not-offset", path, message, fix)
