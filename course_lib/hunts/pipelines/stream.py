"""A stream of shards, shared among ranks and workers, with epochs and resuming."""

import contextlib
import json
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

from course_lib.checking.pretend_workers import workers_in_this_process
from course_lib.common.randomness import own_randomness
from course_lib.hunts.parts import Fault, Pipeline, Symptom, promise, require

STATEMENT = """
This pipeline feeds a training job from a corpus that is too large for memory. The corpus is kept in
files called shards. Each line of a shard is a sentence, as JSON with an `id` and its `tokens`.

- Each rank of the job calls `batches(shards, batch_size, epochs, rank, world_size, num_workers)`.
  A rank is only an argument here, so you can try one rank after another.
- That yields `(epoch, step, batch)`. Epochs count from 0, and steps from 1 in each epoch. A batch
  has `id`, `tokens`, and a `mask` that is True on real tokens.
- A checkpoint saves the last `(epoch, step)` that was trained on. To carry on from there, a new job
  makes the same call with that pair as `resume`.

A **reader** is one worker of one rank, or the rank itself if it has no workers. The check plays the
workers itself, so it starts no processes.
"""

SET_UP = """
import json
import tempfile
import warnings
from collections import Counter
from itertools import islice
from pathlib import Path
from random import Random

import torch
from torch.utils.data import DataLoader, IterableDataset, get_worker_info

from course_lib import data, enable_notebook_workers

enable_notebook_workers()
warnings.filterwarnings("ignore", message="This DataLoader will create")  # on few cores

texts = data.author_sentences().texts[:1200]
sentences = [{"id": number, "tokens": data.encode(text)} for number, text in enumerate(texts)]
scratch = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)  # removed when the kernel ends
shards = [Path(scratch.name, f"part-{number}.jsonl") for number in range(8)]
for number, path in enumerate(shards):
    lines = [json.dumps(sentence) + "\\n" for sentence in sentences[150 * number :][:150]]
    path.write_text("".join(lines), encoding="utf-8")
"""

CODE = """
SEED, MIN_TOKENS, BUFFER_SIZE = 2718, 12, 32


def read_shards(paths):
    for path in paths:
        with open(path, encoding="utf-8") as shard:
            for line in shard:
                yield json.loads(line)


def deal(records, reader, readers):
    hand = []
    for record in records:
        hand.append(record)
        if len(hand) == readers:
            yield hand[reader]
            hand = []


def mix(records, rng):
    buffer = list(islice(records, BUFFER_SIZE))
    rng.shuffle(buffer)
    for record in records:
        slot = rng.randrange(BUFFER_SIZE)
        yield buffer[slot]
        buffer[slot] = record
    yield from buffer


class Corpus(IterableDataset):
    def __init__(self, shards, rank, world_size):
        self.shards = sorted(shards)
        self.rank, self.world_size = rank, world_size
        self.epoch = 0

    def __iter__(self):
        info = get_worker_info()
        worker, workers = (info.id, info.num_workers) if info else (0, 1)
        reader, readers = self.rank * workers + worker, self.world_size * workers
        rng = Random(f"{SEED}-{self.epoch}-{reader}")
        order = Random(f"{SEED}-{self.epoch}").sample(self.shards, len(self.shards))
        records = read_shards(order)
        records = (record for record in records if len(record["tokens"]) >= MIN_TOKENS)
        records = deal(records, reader, readers)
        return mix(records, rng)


def collate(records):
    rows = [record["tokens"] for record in records]
    width = max(map(len, rows))
    tokens = torch.tensor([row + [0] * (width - len(row)) for row in rows])
    mask = torch.arange(width) < torch.tensor([[len(row)] for row in rows])
    return {"id": [record["id"] for record in records], "tokens": tokens, "mask": mask}


def batches(shards, batch_size, epochs, rank=0, world_size=1, num_workers=0, resume=(0, 0)):
    corpus = Corpus(shards, rank, world_size)
    options = {"num_workers": num_workers, "persistent_workers": False}
    loader = DataLoader(corpus, batch_size, collate_fn=collate, **options)
    first_epoch, skip = resume
    for epoch in range(first_epoch, epochs):
        corpus.epoch = epoch
        for step, batch in islice(enumerate(loader, 1), skip, None):
            yield epoch, step, batch
        skip = 0
"""


MIN_TOKENS = 12
UNEVEN, LONGER_THAN_THE_BUFFER = (0, 1, 9, 14, 17), (34,) * 5  # usable sentences, by shard
IDS_A_SHARD = 100


class _Step(NamedTuple):
    epoch: int
    step: int
    ids: list[int]


@dataclass
class _Corpus:
    """A sentence's id tells its shard and its line."""

    paths: list[Path]
    tokens: dict[int, list[int]]

    @property
    def usable(self) -> set[int]:
        return {number for number, row in self.tokens.items() if len(row) >= MIN_TOKENS}

    def write(self) -> None:
        for shard, path in enumerate(self.paths):
            lines = [
                json.dumps({"id": number, "tokens": row}) + "\n"
                for number, row in self.tokens.items()
                if number // IDS_A_SHARD == shard
            ]
            path.write_text("".join(lines), encoding="utf-8")


@contextlib.contextmanager
def _corpus(rng: Random, sizes: Sequence[int], too_short: float = 0.25) -> Iterator[_Corpus]:
    """Lengths lie on both sides of the limit, 0 is a real token, and some sentences are alike."""
    tokens = {}
    for shard, size in enumerate(sizes):
        lengths = rng.choices([MIN_TOKENS, 13, 17], k=size)
        lengths += rng.choices([0, 3, MIN_TOKENS - 1], k=int(size * too_short))
        rng.shuffle(lengths)
        for number, length in zip(count(shard * IDS_A_SHARD), lengths):
            tokens[number] = [0] * length if length == 13 else rng.choices(range(10), k=length)
    if sizes == UNEVEN:
        tokens[IDS_A_SHARD] = rng.choices(range(10), k=130)  # the only line of its shard
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        corpus = _Corpus([Path(folder, f"part-{n}.jsonl") for n in range(len(sizes))], tokens)
        corpus.write()
        yield corpus


@contextlib.contextmanager
def _new_job(rng: Random) -> Iterator[list[int]]:
    """Like a new process, it shares no random numbers with other ranks or earlier runs."""
    with own_randomness(rng.getrandbits(63)), workers_in_this_process() as started:
        yield started


def _run(parts: Any, rng: Random, paths: list[Path], *arguments: int, **resume: Any) -> list[_Step]:
    with _new_job(rng):
        run = parts.batches(list(paths), *arguments, **resume)
        return [_Step(epoch, step, [int(n) for n in batch["id"]]) for epoch, step, batch in run]


def _ids(run: list[_Step], epoch: int) -> list[int]:
    return [number for step in run if step.epoch == epoch for number in step.ids]


def _rows(batch: Any) -> list[tuple[int, list[int]]]:
    rows = zip(batch["id"], batch["tokens"], batch["mask"], strict=True)
    return [(int(number), tokens[mask.bool()].tolist()) for number, tokens, mask in rows]


def _job(world_size: int, num_workers: int) -> str:
    return f"with world_size={world_size} and num_workers={num_workers}"


@promise(
    "With any number of ranks and workers, an epoch holds each sentence of at least 12 tokens "
    "once, on one of the ranks, and no others. It may leave out fewer than there are readers."
)
def _every_sentence_once(parts: Any, rng: Random) -> None:
    with _corpus(rng, UNEVEN) as corpus:
        for world_size, num_workers, epochs in ((1, 0, 2), (3, 0, 1), (2, 3, 1)):
            job, readers = _job(world_size, num_workers), world_size * max(num_workers, 1)
            ranks = [
                _run(parts, rng, corpus.paths, 64, epochs, rank, world_size, num_workers)
                for rank in range(world_size)
            ]
            for epoch in range(epochs):
                seen = Counter(number for run in ranks for number in _ids(run, epoch))
                require(seen.keys() <= corpus.usable, f"{job}, other sentences came too.")
                lost, repeated = 41 - len(seen), sum(times > 1 for times in seen.values())
                words = f"an epoch of 41 sentences left out {lost} and repeated {repeated}."
                require(lost < readers and not repeated, f"{job}, {words}")


@promise(
    "A batch has `batch_size` sentences, each whole and beside its own `id`. Only a reader's last "
    "batch of an epoch may be shorter."
)
def _batches_are_whole(parts: Any, rng: Random) -> None:
    with _corpus(rng, UNEVEN) as corpus:
        for num_workers in (0, 2):
            with _new_job(rng):
                run = parts.batches(corpus.paths, 12, 1, 0, 1, num_workers)
                batches = [_rows(batch) for _, _, batch in run]
            sizes = [len(rows) for rows in batches]
            full = sizes[: -max(num_workers, 1)]
            seen = f"{_job(1, num_workers)}, batch size 12 gave {len(sizes)} batches"
            require(
                set(full) == {12} and max(sizes) == 12,
                f"{seen}, of sizes {sorted(set(sizes))}.",
            )
            differing = sum(row != corpus.tokens.get(n) for rows in batches for n, row in rows)
            require(not differing, f"{differing} of the rows did not match their `id`.")


@promise("In each epoch, every rank takes the same number of steps.")
def _ranks_keep_in_step(parts: Any, rng: Random) -> None:
    with _corpus(rng, (0, 2, 6, 9), too_short=1) as corpus:
        for world_size, num_workers, epochs, shards in ((4, 0, 2, 4), (2, 2, 1, 3)):
            ranks = [
                _run(parts, rng, corpus.paths[:shards], 1, epochs, rank, world_size, num_workers)
                for rank in range(world_size)
            ]
            for epoch in range(epochs):
                steps = [sum(step.epoch == epoch for step in run) for run in ranks]
                seen = f"{_job(world_size, num_workers)}, the ranks took {steps} steps."
                require(len(set(steps)) == 1, seen)


def _shard_order(ids: list[int]) -> tuple[int, ...]:
    return tuple(dict.fromkeys(number // IDS_A_SHARD for number in ids))


def _furthest_ahead(ids: list[int]) -> int:
    """By how many places a sentence overtook others of its own shard."""
    places: Counter[int] = Counter()
    furthest = 0
    for shard, line in (divmod(number, IDS_A_SHARD) for number in ids):
        furthest = max(furthest, line - places[shard])
        places[shard] += 1
    return furthest


@promise(
    "With workers or without, every epoch reads the shards in a new order, and each reader mixes "
    "its sentences afresh, through a shuffle buffer of 32."
)
def _epochs_are_shuffled(parts: Any, rng: Random) -> None:
    def orders_of(paths: list[Path], epochs: int, ranks: int, workers: int) -> list[list[int]]:
        run = _run(parts, rng, paths, 200, epochs, ranks - 1, ranks, workers)
        orders = [_ids(run, epoch) for epoch in range(epochs)]
        lines = {tuple(number % IDS_A_SHARD for number in ids) for ids in orders}
        seen = f"{_job(ranks, workers)}, two epochs were mixed in the same way."
        require(len(lines) == epochs, seen)
        return orders

    with _corpus(rng, (90,), too_short=0) as corpus:
        ahead = max(map(_furthest_ahead, orders_of(corpus.paths, 2, 1, 0)))
        require(ahead <= 32, f"{_job(1, 0)}, a sentence came {ahead} places early.")
    with _corpus(rng, LONGER_THAN_THE_BUFFER, too_short=0) as corpus:
        # With one reader, the order of the shards can be seen. Four epochs rule out luck.
        orders, job = orders_of(corpus.paths, 4, 1, 1), _job(1, 1)
        shard_orders = set(map(_shard_order, orders))
        require(len(shard_orders) > 1, f"{job}, four epochs had their shards in the same order.")
        ahead = max(map(_furthest_ahead, orders))
        require(ahead >= 24, f"{job}, the furthest that a sentence moved forward was {ahead}.")
    with _corpus(rng, (16,) * 20, too_short=0) as corpus:
        # Half of each shard is this rank's, so its first 16 come from the first 7 shards read.
        orders = orders_of(corpus.paths, 5, 2, 0)
        early = {shard for ids in orders for shard in _shard_order(ids[:16])}
        require(len(early) > 7, f"{_job(2, 0)}, five epochs began with the same few shards.")


@promise(
    "A run depends on its arguments alone. A resumed run gives just what the whole run would have "
    "gone on to give: the same epochs, steps and batches."
)
def _resuming_changes_nothing(parts: Any, rng: Random) -> None:
    with _corpus(rng, (5, 9), too_short=0.2) as corpus:
        for epochs, job, stops in ((3, (1, 2, 0), (2, 3)), (2, (0, 1, 2), (5,))):
            whole = _run(parts, rng, corpus.paths, 4, epochs, *job)
            for epoch in range(epochs):
                steps = [step.step for step in whole if step.epoch == epoch]
                is_counted = steps and steps == list(range(1, len(steps) + 1))
                require(is_counted, f"the steps of epoch {epoch} were numbered {steps}.")
            for stop in stops:
                position, rest = whole[stop - 1][:2], whole[stop:]
                resumed = _run(parts, rng, corpus.paths, 4, epochs, *job, resume=position)
                same = sum(step in rest for step in resumed)
                require(
                    resumed == rest,
                    f"{_job(*job[1:])}, resume={position} gave {len(resumed)} steps. The whole "
                    f"run had {len(rest)} left, and {same} were the same.",
                )


@promise(
    "The loader has `num_workers` workers. Every epoch reads the shards as it goes, and not all "
    "before its first batch."
)
def _reading_is_lazy(parts: Any, rng: Random) -> None:
    with _corpus(rng, LONGER_THAN_THE_BUFFER, too_short=0) as corpus:
        with _new_job(rng) as started:
            next(iter(parts.batches(corpus.paths, 1, 1, 0, 1, 3)))
        seen = f"{_job(1, 3)}, the number of workers that started was {max(started, default=0)}."
        require(set(started) == {3}, seen)
        # With one reader, as a second would not have begun to read by the first batch.
        with _new_job(rng):
            run = iter(parts.batches(corpus.paths, 32, 2, 0, 1, 0))
            next(epoch for epoch, _, _ in run if epoch == 1)
            # The lines keep their lengths, so a shard that is open can still be read to its end.
            corpus.tokens = {number: [9 - n for n in row] for number, row in corpus.tokens.items()}
            corpus.write()
            rows = (row for _, _, batch in run for row in _rows(batch))
            is_fresh = any(row == corpus.tokens[number] for number, row in rows)
        require(is_fresh, "rewriting the shards after an epoch's first batch changed no later one.")


COUNT_IS_OFF = Symptom(
    report="For a paper, we have to say how many sentences the model sees in an epoch. The log of "
    "a run does not agree with a count of the corpus.",
    cell="""
usable = [sentence["id"] for sentence in sentences if len(sentence["tokens"]) >= 12]
run = batches(shards, 16, epochs=1, num_workers=2)
log = Counter(int(number) for _, _, batch in run for number in batch["id"])
print(f"the corpus has {len(usable)} sentences that are long enough")
print(f"the log has {log.total()}, of which {len(log)} are different")
miscounted = sum(log[number] != 1 for number in usable)
""",
    figure="miscounted",
    words="Of 960 sentences, {faulty} were not seen exactly once.",
)
JOB_HANGS = Symptom(
    report="On one GPU all is well. On eight, the job hangs near the end of the first epoch, with "
    "no error. This cell prints the last line of each rank's log, had it been left to run alone.",
    cell="""
last_steps = []
for rank in range(8):
    *_, (epoch, step, _) = batches(shards, 2, epochs=1, rank=rank, world_size=8)
    print(f"rank {rank}: epoch {epoch}, step {step}")
    last_steps.append(step)
gap = max(last_steps) - min(last_steps)
""",
    figure="gap",
    words="One rank had {faulty} more steps than another.",
)
LOSS_REPEATS = Symptom(
    report="Our loss curve has the same spikes in every epoch, at the same steps. It did not on "
    "the laptop where we wrote the code. A batch's longest sentence shows the pattern too.",
    cell="""
longest = [[], []]
for epoch, _, batch in batches(shards, 16, epochs=2, num_workers=1):
    longest[epoch].append(int(batch["mask"].sum(1).max()))
for epoch in range(2):
    print(f"epoch {epoch}:", *longest[epoch][:16], "...")
alike = sum(first == second for first, second in zip(*longest)) / len(longest[0])
""",
    figure="alike",
    words="The two epochs matched at {faulty:.0%} of their steps.",
)
RESUMED_RUN_DIFFERS = Symptom(
    report="One of two identical jobs was stopped, and resumed from its checkpoint. They should "
    "have ended with the same weights, and did not. Their logs differ too.",
    cell="""
def log_of(run):
    return [(epoch, step, batch["tokens"].tolist()) for epoch, step, batch in run]


whole = log_of(batches(shards, 16, epochs=4))
before = whole[:100]
resumed = before + log_of(batches(shards, 16, epochs=4, resume=before[-1][:2]))
unmatched = sum(line not in resumed for line in whole)
print(f"{unmatched} of the first job's {len(whole)} steps are not in the other's log")
""",
    figure="unmatched",
    words="The resumed job's log lacked {faulty} of the other job's 240 steps.",
)

FAULTS = [
    Fault(
        name="worker-info-asked-too-early",
        kind="coverage",
        lesson="14",
        edit={
            """        self.rank, self.world_size = rank, world_size
        self.epoch = 0

    def __iter__(self):
        info = get_worker_info()
        worker, workers = (info.id, info.num_workers) if info else (0, 1)
        reader, readers = self.rank * workers + worker, self.world_size * workers
""": """        info = get_worker_info()
        worker, workers = (info.id, info.num_workers) if info else (0, 1)
        self.share = rank * workers + worker, world_size * workers
        self.epoch = 0

    def __iter__(self):
        reader, readers = self.share
"""
        },
        symptom=COUNT_IS_OFF,
        shows=960,
        experiment="Count again with no workers, with one and with three. Print the ids of the "
        "first few batches.",
        stage="Have each worker print which reader it takes itself for. When was that decided, "
        "and in which process?",
        cause="`get_worker_info()` was called in `__init__`, which runs in the main process and "
        "gets None. Every worker's copy then took itself for the rank's only reader.",
        cost="Each batch comes once for every worker, so an epoch is that many times as long.",
        source="https://github.com/lance-format/lance/issues/2713",
    ),
    Fault(
        name="each-reader-orders-the-shards",
        kind="randomness",
        lesson="14",
        edit={'Random(f"{SEED}-{self.epoch}").sample': "rng.sample"},
        symptom=COUNT_IS_OFF,
        shows=476,
        experiment="Count again with one reader, and then with two ranks and no workers.",
        stage="Readers take turns without talking to each other. What must they agree on for "
        "that to work, and do they?",
        cause="Each reader shuffled the shards with a seed of its own, so they took their turns "
        "at different streams.",
        cost="The total is right, so nothing looks odd. Yet some sentences are seen twice in an "
        "epoch, and as many are not seen.",
        source="https://github.com/huggingface/datasets/issues/5696",
    ),
    Fault(
        name="buffer-never-emptied",
        kind="truncation",
        lesson="14",
        edit={"    yield from buffer\n": ""},
        symptom=COUNT_IS_OFF,
        shows=64,
        experiment="Count again with one, two and four readers. How does the gap grow?",
        stage="Try each stage of the stream by itself on `iter(range(100))`, and count what comes "
        "out.",
        cause="When the stream ended, what was still in the shuffle buffer was never yielded.",
        cost="Every reader loses a buffer's worth in each epoch. With a buffer larger than its "
        "share, it yields nothing at all.",
        source="",
    ),
    Fault(
        name="filtered-after-sharing",
        kind="coverage",
        lesson="14",
        edit={
            "        records = deal(records, reader, readers)\n": "",
            "read_shards(order)": "deal(read_shards(order), reader, readers)",
        },
        symptom=JOB_HANGS,
        shows=4,
        experiment="Count the sentences that each rank gets. Try again on shards that hold only "
        "long sentences.",
        stage="Count one reader's records after each stage of `__iter__`. Where do the ranks stop "
        "being equal?",
        cause="Short sentences were dropped after the records were shared out, so equal shares "
        "became unequal.",
        cost="Gradients are averaged at every step, so a rank with steps left waits for one that "
        "has finished, until the job times out.",
        source="https://github.com/huggingface/datasets/issues/6719",
    ),
    Fault(
        name="epoch-never-reaches-the-workers",
        kind="shared-state",
        lesson="14",
        edit={'"persistent_workers": False': '"persistent_workers": num_workers > 0'},
        symptom=LOSS_REPEATS,
        shows=1.0,
        experiment="Compare the ids of two epochs, with workers and without.",
        stage="Have `__iter__` print the epoch that it believes it is in. Whose copy of the "
        "dataset does the loop change?",
        cause="Persistent workers keep the copy of the dataset that they were started with, so "
        "the new epoch number never reached them.",
        cost="Every epoch has the first one's batches, in the same order. A run with no workers "
        "does not show it.",
        source="https://github.com/huggingface/datasets/issues/6673",
    ),
    Fault(
        name="skipped-in-every-epoch",
        kind="coverage",
        lesson="18",
        edit={"        skip = 0\n": ""},
        symptom=RESUMED_RUN_DIFFERS,
        shows=80,
        experiment="For both jobs, print the first and the last step of each epoch.",
        stage="The dataset and the loader are sound. Follow `resume` through two epochs.",
        cause="The steps that were done before the checkpoint were skipped in every later epoch "
        "too.",
        cost="Each later epoch is short by that many steps, so the job ends early, and before its "
        "learning rate schedule does.",
        source="https://github.com/allenai/open-instruct/pull/681",
    ),
    Fault(
        name="resumed-with-the-first-order",
        kind="order",
        lesson="18",
        edit={
            "        corpus.epoch = epoch\n": "",
            "        skip = 0\n": "        corpus.epoch += 1\n        skip = 0\n",
        },
        symptom=RESUMED_RUN_DIFFERS,
        shows=140,
        experiment="Resume from a step of epoch 0, and from one of epoch 1. Then look for the "
        "resumed job's first batch in the other job's log.",
        stage="The right number of steps is skipped. What decides the order that they are skipped "
        "in, and what is it in a new job?",
        cause="The dataset's epoch was counted up from 0, whichever epoch the job resumed in. So "
        "it skipped the right number of steps of the wrong order.",
        cost="In the epoch of the checkpoint some sentences come twice and others never. Later "
        "epochs replay orders that were trained on already.",
        source="https://github.com/huggingface/accelerate/issues/2016",
    ),
]

PIPELINE = Pipeline(
    title="Who reads which sentence?",
    lesson="14",
    statement=STATEMENT,
    set_up=SET_UP,
    code=CODE,
    parts=("Corpus", "batches"),
    promises=[
        _every_sentence_once,
        _batches_are_whole,
        _ranks_keep_in_step,
        _epochs_are_shuffled,
        _resuming_changes_nothing,
        _reading_is_lazy,
    ],
    faults=FAULTS,
    pairs=[
        ("each-reader-orders-the-shards", "epoch-never-reaches-the-workers"),
        ("filtered-after-sharing", "resumed-with-the-first-order"),
    ],
)
