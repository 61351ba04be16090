"""Rules that need an experiment on the company that a sample keeps, or on the order of its keys."""

from collections.abc import Iterator, Mapping
from typing import Any

from course_lib.doctor.evidence import Evidence
from course_lib.doctor.leaves import LABEL_NAMES, as_array, batch_leaves, kind, name_of, odd_ones
from course_lib.doctor.report import Finding, finding
from course_lib.doctor.runs import leaf_bytes, run
from course_lib.doctor.tracing import namesake


def company_faults(evidence: Evidence) -> Iterator[Finding]:
    yield from _key_order(evidence)
    for path, column in evidence.fields.items():
        target = namesake(path, evidence.outputs)
        if target is None or path in evidence.traces:
            continue
        if name_of(path) in LABEL_NAMES and kind(column[0]) == "a string":
            yield from _numbered_in_the_batch(evidence, path, target)
        elif {kind(value) for value in (*column, evidence.outputs[target])} == {"a number"}:
            yield from _first_speaks_for_all(evidence, path, target)


def _key_order(evidence: Evidence) -> Iterator[Finding]:
    samples = evidence.samples
    if not all(isinstance(s, Mapping) and s.keys() == samples[0].keys() for s in samples):
        return
    usual, odd = odd_ones([tuple(sample) for sample in samples])
    if not odd:
        return

    def made_of(chosen: list[Any]) -> dict[Any, bytes]:
        batch = run(evidence.collate, chosen).batch
        return {path: leaf_bytes(value) for path, value in batch_leaves(batch).items()}

    tidy = [{key: sample[key] for key in usual} for sample in samples]
    # The first comparison rules out a collator with a generator of its own.
    if made_of(tidy) == made_of(tidy) != made_of([dict(sample) for sample in samples]):
        message = (
            f"Its keys come as {list(samples[odd[0]])}, and the others' as {list(usual)}. The "
            "collator goes by their order, so this sample's fields are swapped."
        )
        fix = "Look each field up by its key, and not through `.values()`."
        yield finding("error", "key-order", (), message, fix, odd[0])


def _numbered_in_the_batch(evidence: Evidence, path: Any, target: Any) -> Iterator[Finding]:
    if len(set(map(leaf_bytes, evidence.fields[path]))) < 2:
        return
    out, alone = as_array(evidence.outputs[target]), evidence.alone.get(target)
    if out is not None and alone and len(set(map(leaf_bytes, alone))) == 1 and out.std() > 0:
        message = (
            "Alone, every class gets the same number. The classes are numbered anew in each batch."
        )
        fix = "Number the classes once, over the whole training set."
        yield finding("warning", "batch-local-ids", path, message, fix)


def _first_speaks_for_all(evidence: Evidence, path: Any, target: Any) -> Iterator[Finding]:
    column, samples = evidence.fields[path], evidence.samples
    other = next((index for index, value in enumerate(column) if value != column[0]), None)
    if other is None or evidence.outputs[target] != column[0]:
        return
    turned = batch_leaves(run(evidence.collate, samples[other:] + samples[:other]).batch)
    if leaf_bytes(turned.get(target)) == leaf_bytes(column[other]):
        message = (
            f"The batch keeps only the first sample's value, {column[0]}, but another sample has "
            f"{column[other]}."
        )
        fix = "Bring all samples to one value beforehand, or keep a value for each."
        odd = odd_ones(column)[1]
        yield finding("warning", "first-only", path, message, fix, odd[0] if odd else None)
