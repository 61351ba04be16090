"""Plays a DataLoader's workers in this process, since starting real ones can take seconds.

Unlike real workers, these share the values of globals and of class attributes.
"""

import contextlib
import ctypes
import io
import pickle
from collections import deque
from collections.abc import Iterator
from random import Random
from types import FunctionType, ModuleType
from typing import Any

import numpy as np
import torch
from torch.utils.data import DataLoader, dataloader
from torch.utils.data._utils import worker as torch_worker

from course_lib.common.randomness import generator_states, set_generator_states


@contextlib.contextmanager
def as_worker(worker: int, num_workers: int, dataset: Any = None, seed: int = 0) -> Iterator[None]:
    """Sets what `get_worker_info` returns. With 0 workers that is None, as in the main process."""
    info = torch_worker.WorkerInfo(
        id=worker, num_workers=num_workers, seed=seed + worker, dataset=dataset
    )
    before, torch_worker._worker_info = torch_worker._worker_info, info if num_workers else None
    try:
        yield
    finally:
        torch_worker._worker_info = before


def _sent_to_a_worker(value: Any) -> Any:
    """A copy by pickle, as under spawn. Code and shared memory are not copied."""
    kept: list[Any] = []

    class Sender(pickle.Pickler):
        def persistent_id(self, item: Any) -> int | None:
            is_code = isinstance(item, type | FunctionType | ModuleType)
            if not (is_code or _is_shared(item)):
                return None
            kept.append(item)
            return len(kept) - 1

    class Receiver(pickle.Unpickler):
        def persistent_load(self, number: int) -> Any:
            return kept[number]

    sent = io.BytesIO()
    Sender(sent).dump(value)
    return Receiver(io.BytesIO(sent.getvalue())).load()


def _is_shared(item: Any) -> bool:
    if isinstance(item, torch.Tensor):
        return item.is_shared()
    if isinstance(item, ctypes._SimpleCData | ctypes.Array):
        return hasattr(item, "_wrapper")  # from `multiprocessing.RawValue` or `RawArray`
    return type(item).__module__.startswith("multiprocessing.")


class _Worker:
    """What a worker process has to itself: copies, its info, and the global generators."""

    def __init__(self, loader: DataLoader, number: int, base_seed: int) -> None:
        sent = loader.dataset, loader.collate_fn, loader.worker_init_fn
        self.dataset, self.collate_fn, init_fn = _sent_to_a_worker(sent)
        seed = base_seed + number
        self.place = number, loader.num_workers, self.dataset, base_seed
        self.generators = (
            Random(seed).getstate(),
            np.random.RandomState(torch_worker._generate_state(base_seed, number)).get_state(),
            torch.Generator().manual_seed(seed).get_state(),
        )
        if init_fn:
            with self.running():
                init_fn(number)

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        outside = generator_states()
        set_generator_states(self.generators)
        try:
            with as_worker(*self.place):
                yield
        finally:
            self.generators = generator_states()
            set_generator_states(outside)


class _WorkersInTurn(dataloader._BaseDataLoaderIter):
    """Takes a batch from each worker in turn, as torch does. It does not prefetch."""

    def __init__(self, loader: DataLoader) -> None:
        super().__init__(loader)
        seed = int(self._base_seed)
        self.workers = [_Worker(loader, number, seed) for number in range(loader.num_workers)]
        self._reset(loader, first_iter=True)

    def _reset(self, loader: DataLoader, first_iter: bool = False) -> None:
        """A loader calls this for each later epoch of persistent workers."""
        super()._reset(loader, first_iter)
        self.turns: deque[tuple[_Worker, Any]] = deque()
        for worker in self.workers:
            settings = self._auto_collation, worker.collate_fn, self._drop_last
            with worker.running():
                make = dataloader._DatasetKind.create_fetcher
                self.turns.append((worker, make(self._dataset_kind, worker.dataset, *settings)))

    def _next_data(self) -> Any:
        while self.turns:
            index, (worker, fetcher) = self._next_index(), self.turns.popleft()
            with worker.running(), contextlib.suppress(StopIteration):
                batch = fetcher.fetch(index)
                self.turns.append((worker, fetcher))
                return batch
        raise StopIteration


@contextlib.contextmanager
def workers_in_this_process() -> Iterator[list[int]]:
    """Every loader's workers are played here. The list grows by how many each start asks for."""
    real, started = DataLoader._get_iterator, []

    def get_iterator(loader: DataLoader) -> Any:
        started.append(loader.num_workers)
        return _WorkersInTurn(loader) if loader.num_workers else real(loader)

    DataLoader._get_iterator = get_iterator  # type: ignore[method-assign, assignment]
    try:
        yield started
    finally:
        DataLoader._get_iterator = real  # type: ignore[method-assign]
