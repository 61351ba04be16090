"""`audit`: what one batch cannot show."""

import contextlib
import math
import sys
import warnings
from collections.abc import Iterator
from itertools import count, islice
from typing import Any

from torch.utils.data import DataLoader, IterableDataset
from tqdm import tqdm

from course_lib.checking.errors import summary
from course_lib.checking.guard import own_randomness
from course_lib.checking.render import count as counted
from course_lib.doctor import survey, worker_probes
from course_lib.doctor.explaining import examine, renumbered
from course_lib.doctor.leaves import kind, leaves, shape
from course_lib.doctor.pickling import pickling_faults
from course_lib.doctor.report import Finding, Report, finding, report

WITNESSES = 4


def audit(loader: DataLoader, *, max_batches: int = 200, progress: bool = True) -> Report:
    """Explain up to `max_batches` batches of a loader, then try its workers.

    A finding's `sample` is an index of the dataset, or a position in a stream.
    """
    if not isinstance(loader, DataLoader):
        raise TypeError(f"audit takes a DataLoader, but this is {kind(loader)}.")
    if max_batches < 1:
        raise ValueError(f"max_batches must be at least 1, not {max_batches}.")
    tally = _Tally(loader)
    with _undisturbed(loader):
        findings = [*pickling_faults(loader), *_order_faults(loader)]
        workers_start = all(item.severity != "error" for item in findings)
        is_stream = isinstance(loader.dataset, IterableDataset)
        # A stream's workers go first: reading it here could use it up or move its generator on.
        if is_stream and workers_start and loader.num_workers:
            findings += _probed(worker_probes.stream_faults(loader, max_batches))
        batches = tally.stream_batches() if is_stream else tally.indexed_batches()
        length = math.inf if is_stream else _length(loader)
        total = min(max_batches, length)
        bar = {"desc": "audit", "unit": "batch", "leave": False, "delay": 0.5, "file": sys.stdout}
        for indices, samples in tqdm(
            islice(batches, max_batches), total=total, disable=not progress, **bar
        ):
            tally.add(indices, samples)
        if is_stream and not loader.num_workers:
            findings += tally.used_up(max_batches)
        elif not is_stream and workers_start and tally.good and loader.batch_sampler is not None:
            findings += _probed(worker_probes.map_faults(loader, tally.good[:50]))
    is_cut = tally.batches == max_batches < length
    subject = f"{'The first ' * is_cut}{tally.batches} batch{'es' * (tally.batches != 1)}"
    findings = tally.conclusions() + findings
    if any(item.severity == "error" and item.rule != "raised-in-worker" for item in tally.findings):
        findings = [item for item in findings if item.rule != "raised-in-worker"]
    subject += f" ({counted(tally.samples, 'sample')} in all)"
    return report(subject, findings, tally.padding_share)


@contextlib.contextmanager
def _undisturbed(loader: DataLoader) -> Iterator[None]:
    """The training run that follows must shuffle as it would have without the audit."""
    owners = (loader, loader.sampler, getattr(loader.batch_sampler, "sampler", None))
    generators: list[Any] = [
        g for owner in owners if hasattr(g := getattr(owner, "generator", None), "get_state")
    ]
    states = [generator.get_state() for generator in generators]
    try:
        with own_randomness(0), warnings.catch_warnings(action="ignore"):
            yield
    finally:
        for generator, state in zip(generators, states):
            generator.set_state(state)


def _length(loader: DataLoader) -> float:
    try:
        return len(loader)
    except TypeError:
        return math.inf


def _probed(probe: Iterator[Finding]) -> list[Finding]:
    try:
        return list(probe)
    except Exception as error:
        message = f"The loader's workers failed: {summary(error).strip().splitlines()[-1][:200]}"
        fix = "Run with `num_workers=0` for the traceback. Open files and devices in the worker."
        return [finding("error", "raised-in-worker", (), message, fix)]


def _order_faults(loader: DataLoader) -> Iterator[Finding]:
    for sampler in (loader.sampler, loader.batch_sampler):
        if hasattr(sampler, "set_epoch") and getattr(sampler, "shuffle", False):
            name = type(sampler).__name__
            message = f"{name} gives the same order in every epoch until it is told the epoch."
            yield finding("note", "set-epoch", (), message, "Call `set_epoch(epoch)` before each.")


class _Tally:
    """Reads batches in this process, where each sample's index is known."""

    def __init__(self, loader: DataLoader) -> None:
        self.loader = loader
        self.findings: list[Finding] = []
        self.good: list[list[Any]] = []
        self.batches = self.samples = self._padded = self._cells = 0
        self._witnesses: list[tuple[Any, Any]] = []
        self._forms: dict[Any, dict[Any, str]] = {}

    @property
    def padding_share(self) -> float | None:
        return self._padded / self._cells if self._cells else None

    def _unreadable(self, index: Any, error: Exception) -> None:
        message = f"Reading this sample raised {summary(error)[:200]}"
        fix = "Mend it or leave it out. If it is the last one, check `__len__`."
        self.findings.append(
            finding("error", f"unreadable-{type(error).__name__}", (), message, fix, index)
        )

    def indexed_batches(self) -> Iterator[tuple[list[Any], list[Any]]]:
        sampler = self.loader.batch_sampler
        for indices in ([index] for index in self.loader.sampler) if sampler is None else sampler:
            read, samples = [], []
            for index in indices:
                try:
                    samples.append(self.loader.dataset[index])
                    read.append(index)
                except Exception as error:
                    self._unreadable(index, error)
            yield read, samples

    def stream_batches(self) -> Iterator[tuple[list[Any], list[Any]]]:
        indices, samples = [], []
        try:
            for position, sample in zip(count(), self.loader.dataset):  # type: ignore[call-overload]
                indices.append(position)
                samples.append(sample)
                if len(samples) == (self.loader.batch_size or 1):
                    yield indices, samples
                    indices, samples = [], []
        except Exception as error:
            # A stream that shards itself may rightly count on being in a worker.
            if self.loader.num_workers and "'NoneType' object has no attribute" in str(error):
                message = "The stream runs only in a worker, so its batches were not explained."
                fix = "Let `__iter__` yield everything when `get_worker_info()` is None."
                self.findings.append(finding("note", "workers-only", (), message, fix))
            else:
                self._unreadable(self.samples + len(samples), error)
        if samples and not self.loader.drop_last:
            yield indices, samples

    def used_up(self, max_batches: int) -> list[Finding]:
        if not 0 < self.batches < max_batches or any(True for _ in islice(self.loader.dataset, 1)):  # type: ignore[call-overload]
            return []
        return [worker_probes.USED_UP]

    def add(self, indices: list[Any], samples: list[Any]) -> None:
        self.batches += 1
        self.samples += len(samples)
        for index, sample in zip(indices, samples):
            self._forms[repr(index) if isinstance(index, list) else index] = {
                path: f"is {kind(v)} of {len(shape(v) or ())} axes"
                if kind(v) in _ARRAYS
                else f"is {kind(v)}"
                for path, v in leaves(sample).items()
            }
        if not samples or self.loader.batch_sampler is None:
            return  # Without automatic batching, the Dataset makes its own batches.
        findings, (padded, cells) = examine(samples, self.loader.collate_fn)
        self._padded, self._cells = self._padded + padded, self._cells + cells
        errors = [item for item in findings if item.severity == "error"]
        if not errors:
            self.good.append(indices)
            self._witnesses = [*zip(indices, samples), *self._witnesses][:WITNESSES]
        elif self._witnesses and len(samples) <= WITNESSES and errors[0].sample is None:
            # A small batch has no majority, so samples that did collate get a vote.
            more_indices, more = zip(*self._witnesses)
            retried, _ = examine([*samples, *more], self.loader.collate_fn)
            if any(item.severity == "error" and item.sample is not None for item in retried):
                findings, indices = retried, [*indices, *more_indices]
        self.findings += renumbered(findings, indices)

    def conclusions(self) -> list[Finding]:
        # Of several findings of one kind, the report keeps the first: prefer one with an index.
        findings = sorted(self.findings, key=lambda item: item.sample is None)
        faulted = {item.field for item in findings if item.severity != "note"}
        for path in dict.fromkeys(path for form in self._forms.values() for path in form):
            forms = [form.get(path, "is missing") for form in self._forms.values()]
            if len(set(forms)) > 1 and not faulted:
                fix = "Give every sample the same form. Another batch size or order may raise."
                odd = survey.differs("warning", "odd-form", path, forms, "", fix)
                findings += renumbered([odd], list(self._forms))
        if self._padded:
            message = f"{self._padded / self._cells:.0%} of the cells are padding."
            fix = "To lower that, batch similar lengths together, with `BucketBatchSampler`."
            if self._padded < self._cells / 4:
                fix = "None is needed: there is little left to gain."
            findings.append(finding("note", "padding-share", (), message, fix))
        if not self.batches and not findings:
            fix = "Is the Dataset empty, or smaller than one batch with `drop_last=True`?"
            findings.append(
                finding("warning", "no-batches", (), "The loader gives no batches.", fix)
            )
        return findings


_ARRAYS = ("a tensor", "a NumPy array")
