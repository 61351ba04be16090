import random

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader, IterableDataset, get_worker_info

from course_lib.checking.pretend_workers import workers_in_this_process


class Tells(IterableDataset):
    """Whatever a worker has to itself. Workers run out at different times."""

    epoch = reads = 0

    def __iter__(self):
        info = get_worker_info()
        for _ in range(3 + 4 * info.id):
            self.reads += 1
            draws = random.random(), np.random.rand(), torch.rand(()).item()
            yield info.id, info.num_workers, info.seed, self.epoch, self.reads, *draws


def two_epochs(persistent):
    torch.manual_seed(0)
    loader = DataLoader(Tells(), 2, num_workers=2, collate_fn=list, persistent_workers=persistent)
    seen = []
    for loader.dataset.epoch in range(2):
        seen += list(loader)
    return seen, loader.dataset.reads, torch.rand(()).item()


@pytest.mark.parametrize("persistent", [False, True])
def test_they_give_what_real_workers_give(persistent):
    with workers_in_this_process() as started:
        pretended = two_epochs(persistent)
    assert started == ([2] if persistent else [2, 2])
    assert pretended == two_epochs(persistent)
