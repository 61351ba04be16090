import json
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from course_lib import BucketBatchSampler

some_lengths = st.lists(st.integers(0, 40), min_size=1, max_size=120)
limits = st.sampled_from([(1, None), (7, None), (None, 40), (None, 150), (4, 100)])
LOG_NORMAL = np.random.default_rng(0).lognormal(np.log(60), 0.7, 5003).clip(1, 512).astype(int)


@given(some_lengths, limits, st.integers(1, 5), st.booleans(), st.booleans())
def test_ranks_share_the_samples_in_equally_many_batches(lengths, limit, world, shuffle, drop_last):
    options = {"shuffle": shuffle, "drop_last": drop_last, "world_size": world, "pool_batches": 3}
    samplers = [
        BucketBatchSampler(lengths, limit[0], max_tokens=limit[1], rank=rank, **options)
        for rank in range(world)
    ]
    plans = [list(sampler) for sampler in samplers]
    assert len({*map(len, plans), *map(len, samplers)}) == 1
    batches = [batch for plan in plans for batch in plan]
    seen = [index for batch in batches for index in batch]
    for batch in batches:
        assert 0 < len(batch) <= (limit[0] or len(batch))
        assert len(batch) * max(lengths[i] for i in batch) <= (limit[1] or np.inf)
        assert not drop_last or limit[1] or len(batch) == limit[0]
    assert drop_last or set(seen) == set(range(len(lengths)))
    assert len(seen) == len(set(seen)) or (not drop_last and max(map(len, batches)) == 1)


def test_order_follows_the_seed_and_the_epoch():
    sampler = BucketBatchSampler(LOG_NORMAL, 32)
    first = list(sampler)
    assert first == list(sampler) != list(BucketBatchSampler(LOG_NORMAL, 32, seed=1))
    sampler.set_epoch(1)
    assert not {frozenset(batch) for batch in first} & {frozenset(batch) for batch in sampler}


def test_little_of_a_batch_is_padding():
    cells = sum(len(b) * LOG_NORMAL[b].max() for b in BucketBatchSampler(LOG_NORMAL, 32))
    assert LOG_NORMAL.sum() / cells > 0.9


def test_drop_last_has_no_favourites():
    sampler, seen = BucketBatchSampler(range(1, 11), 4, drop_last=True), set()
    for epoch in range(10):
        sampler.set_epoch(epoch)
        seen.update(*sampler)
    assert seen == set(range(10))


@pytest.mark.parametrize(
    ("lengths", "options", "message"),
    [
        ([1], {}, "batch_size or max_tokens"),
        ([], {"batch_size": 1}, "one int for each"),
        ([1.5], {"batch_size": 1}, "one int for each"),
        ([1, 9], {"max_tokens": 8}, "Sample 1 has length 9"),
        ([1], {"batch_size": 0}, "batch_size"),
        ([1], {"batch_size": 1, "rank": 2, "world_size": 2}, "rank"),
    ],
)
def test_bad_options_name_their_cause(lengths, options, message):
    with pytest.raises(ValueError, match=message):
        list(BucketBatchSampler(lengths, **options))


JOB = """
import json, os, pathlib, torch, torch.distributed as dist
from course_lib import BucketBatchSampler
dist.init_process_group("gloo")
batches = list(BucketBatchSampler(range(1, 30), max_tokens=60))
for batch in batches:
    dist.all_reduce(torch.ones(1))
pathlib.Path(f"{dist.get_rank()}.json").write_text(json.dumps(batches))
dist.barrier()
os._exit(0)  # On a busy machine, gloo's threads can hang Python's own shutdown.
"""


@pytest.mark.slow
def test_a_real_torchrun_job_covers_the_data_once(tmp_path):
    (tmp_path / "job.py").write_text(JOB, encoding="utf-8")
    command = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    # The launcher meets in a file: a port that is free now may be another test's in a moment.
    command += ["--rdzv-backend=c10d", "--rdzv-conf=store_type=file", "--rdzv-endpoint=launcher"]
    command += ["--local-addr=127.0.0.1", "job.py"]
    subprocess.run(command, cwd=tmp_path, check=True, timeout=180)
    plans = [json.loads((tmp_path / f"{rank}.json").read_bytes()) for rank in (0, 1)]
    assert len(plans[0]) == len(plans[1])
    assert sorted(i for plan in plans for batch in plan for i in batch) == list(range(29))
