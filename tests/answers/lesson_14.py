import random
from itertools import islice, zip_longest

import numpy as np
import torch
from torch.utils.data import IterableDataset, get_worker_info

from tests.answers import equivalent, right, wrong


def place():
    info = get_worker_info()
    return (info.id, info.num_workers) if info else (0, 1)


# sharded-stream


def stream_with(share, base=IterableDataset):
    class Stream(base):
        def __init__(self, read):
            self.read = read

        def __iter__(self):
            return iter(share(self.read()))

    return Stream


def turns(items):
    worker, workers = place()
    return (item for position, item in enumerate(items) if position % workers == worker)


right("sharded-stream")(stream_with(turns))


@right("sharded-stream")
class DealsRounds(IterableDataset):
    def __init__(self, opener):
        self.opener = opener

    def __iter__(self):
        info = torch.utils.data.get_worker_info()
        items = (info.dataset if info else self).opener()
        while group := list(islice(items, getattr(info, "num_workers", 1))):
            yield from group[getattr(info, "id", 0) :][:1]


wrong("sharded-stream", "not-sharded", "once per worker")(stream_with(lambda items: items))
wrong("sharded-stream", "same-start", "its own id")(
    stream_with(lambda items: islice(items, 0, None, place()[1]))
)
wrong("sharded-stream", "no-stride", "step over")(
    stream_with(lambda items: islice(items, place()[0], None))
)
wrong("sharded-stream", "main-process", "worker 0 of 1")(
    stream_with(lambda s: islice(s, get_worker_info().id, None, get_worker_info().num_workers))
)
wrong("sharded-stream", "needs-a-list", "no indices")(stream_with(lambda items: items[::2]))
wrong("sharded-stream", "reads-everything", "may not fit")(
    stream_with(lambda items: list(items)[place()[0] :: place()[1]])
)
wrong("sharded-stream", "not-iterable-dataset", "base class")(stream_with(turns, object))
wrong("sharded-stream", "length", "should have")(stream_with(lambda s: filter(None, turns(s))))


@wrong("sharded-stream", "used-up", "only once")
class OpensOnce(IterableDataset):
    def __init__(self, read):
        self.items = read()

    def __iter__(self):
        return turns(self.items)


@wrong("sharded-stream", "not-sharded", "`__init__` runs in the main process")
class AsksTooEarly(IterableDataset):
    def __init__(self, read):
        self.read, (self.worker, self.workers) = read, place()

    def __iter__(self):
        return islice(self.read(), self.worker, None, self.workers)


@wrong("sharded-stream", "reads-everything", "counted")
class CountsFirst(IterableDataset):
    def __init__(self, read):
        self.read = read

    def __iter__(self):
        worker, workers = place()
        return islice(self.read(), worker, sum(1 for _ in self.read()), workers)


@wrong("sharded-stream", "used-up", "stopped after an item")
class ReopensAtTheEnd(IterableDataset):
    def __init__(self, read):
        self.read, self.items = read, read()

    def __iter__(self):
        yield from turns(self.items)
        self.items = self.read()


wrong("sharded-stream", "length", "should have")(stream_with(lambda items: [turns(items)]))


# shuffle-buffer


def buffer_with(
    choose=lambda rng, n: rng.randrange(n), finish=lambda rng, b: rng.sample(b, len(b))
):
    def shuffle_buffer(items, size, rng):
        buffer = list(islice(items, size))
        for item in items:
            slot = choose(rng, size)
            yield buffer[slot]
            buffer[slot] = item
        yield from finish(rng, buffer)

    return shuffle_buffer


right("shuffle-buffer")(buffer_with())


@right("shuffle-buffer")
def reshuffles_with_the_incoming_item(items, size, rng):
    hand = []
    while hand := hand + list(islice(items, size + 1 - len(hand))):
        hand.sort(key=lambda item: rng.random())
        yield hand.pop()


wrong("shuffle-buffer", "lost", "still in the buffer")(buffer_with(finish=lambda rng, buffer: []))
wrong("shuffle-buffer", "not-shuffled", "those left")(buffer_with(finish=lambda rng, b: b))
wrong("shuffle-buffer", "repeated", "more than it went in")(
    buffer_with(finish=lambda rng, buffer: rng.choices(buffer, k=len(buffer)))
)
wrong("shuffle-buffer", "not-repeatable", "`rng` alone")(
    buffer_with(choose=lambda rng, size: random.randrange(size))
)
wrong("shuffle-buffer", "unfair-choice", "whole buffer")(
    buffer_with(choose=lambda rng, size: rng.randrange(max(size - 1, 1)))
)
wrong("shuffle-buffer", "holds-too-many", "may not fit")(
    lambda items, size, rng: sorted(items, key=lambda item: rng.random())
)
wrong("shuffle-buffer", "not-a-stream", "`yield`")(lambda items, size, rng: None)


@wrong("shuffle-buffer", "not-kept-full", "their own block")
def shuffles_blocks(items, size, rng):
    while block := list(islice(items, size)):
        rng.shuffle(block)
        yield from block


@wrong("shuffle-buffer", "raised", "Boolean value of Tensor")
def takes_items_out_by_value(items, size, rng):
    hand = []
    while hand := hand + list(islice(items, size - len(hand))):
        item = rng.choice(hand)
        del hand[hand.index(item)]
        yield item


wrong("shuffle-buffer", "not-an-item", "single items")(buffer_with(finish=lambda rng, b: [b]))


# seed-worker


def seeding(make):
    return lambda worker_id: setattr(get_worker_info().dataset, "rng", make(worker_id))


generator = np.random.default_rng
right("seed-worker")(seeding(lambda worker: generator(torch.initial_seed() % 2**32)))
right("seed-worker")(seeding(lambda worker: generator([np.random.randint(2**31), worker])))


@right("seed-worker")
def rewinds_in_place(_):
    state = np.random.PCG64(random.getrandbits(64)).state
    get_worker_info().dataset.rng.bit_generator.state = state


wrong("seed-worker", "same-across-epochs", "every epoch")(seeding(generator))
wrong("seed-worker", "same-across-workers", "which worker")(seeding(lambda worker: generator(42)))
wrong("seed-worker", "not-repeatable", "replayed")(seeding(lambda worker: generator()))
wrong("seed-worker", "not-a-generator", "default_rng")(seeding(lambda _: get_worker_info().seed))
wrong("seed-worker", "seed-too-large", "32 bits")(lambda _: np.random.seed(get_worker_info().seed))
wrong("seed-worker", "generator-unchanged", "no global seed")(
    lambda worker_id: np.random.seed(get_worker_info().seed % 2**32)
)
wrong("seed-worker", "generator-unchanged", "Put a new one")(
    lambda worker_id: generator(get_worker_info().seed)
)
wrong("seed-worker", "same-across-workers", "which worker")(seeding(lambda worker: generator(0)))


# merge-ranks


def dealt_back(parts):
    return torch.stack([row for rows in zip(*parts) for row in rows])


right("merge-ranks")(lambda parts, size: dealt_back(parts)[:size])


@right("merge-ranks")
def fills_by_stride(parts, size):
    merged = parts[0].new_empty(size, *parts[0].shape[1:])
    for rank, part in enumerate(parts):
        merged[rank :: len(parts)] = part[: len(range(rank, size, len(parts)))]
    return merged


wrong("merge-ranks", "end-to-end", "like cards")(lambda parts, size: torch.cat(parts))
wrong("merge-ranks", "cut-before-ordering", "only then cut")(lambda p, size: torch.cat(p)[:size])
wrong("merge-ranks", "repeats-kept", "scored twice")(lambda parts, size: dealt_back(parts))
wrong("merge-ranks", "cut-to-nothing", "[:-0]")(lambda p, size: dealt_back(p)[: -(-size % len(p))])
wrong("merge-ranks", "unique-values", "position")(lambda p, size: torch.cat(p).unique(dim=0))
wrong("merge-ranks", "rows-flattened", "first two axes")(
    lambda parts, size: torch.stack(parts, 1).flatten()[:size]
)
wrong("merge-ranks", "device", "on the CPU")(
    lambda parts, size: torch.tensor(dealt_back(parts).tolist(), dtype=parts[0].dtype)[:size]
)
wrong("merge-ranks", "dtype", "float64")(
    lambda parts, size: torch.tensor(dealt_back(parts).tolist(), device=parts[0].device)[:size]
)


# even-share


def share_with(number, readers=lambda world_size, workers: world_size * workers):
    def even_share(items, rank, world_size):
        worker, workers = place()
        groups = zip(*[items] * readers(world_size, workers))
        return (group[number(rank, world_size, worker, workers)] for group in groups)

    return even_share


by_worker = share_with(lambda rank, world_size, worker, workers: worker * world_size + rank)
right("even-share")(by_worker)


@right("even-share")
def holds_its_item_back(items, rank, world_size):
    worker, workers = place()
    for position, item in enumerate(items, 1):
        if position % (world_size * workers) == rank * workers + worker:
            mine = item
        if position % (world_size * workers) == 0:
            yield mine


equivalent(
    "even-share",
    "yield group[rank * workers - worker]",
    "worker, workers = (-1, 1) if info is None else (info.id, info.num_workers)",
)
wrong("even-share", "overlap", "number of its own")(
    share_with(lambda rank, _, worker, __: rank + worker)
)
wrong("even-share", "overlap", "Each rank")(lambda items, rank, world_size: turns(items))
wrong("even-share", "uneven", "for every reader")(
    lambda items, rank, world_size: turns(islice(items, rank, None, world_size))
)
wrong("even-share", "drops-too-many", "one more each")(
    lambda items, rank, world_size: islice(by_worker(items, rank, world_size), 1, None)
)
wrong("even-share", "reads-everything", "may never end")(
    lambda items, rank, world_size: list(by_worker(items, rank, world_size))
)
wrong("even-share", "not-an-item", "single items")(lambda items, rank, n: zip(*[items] * n))
wrong("even-share", "needs-a-list", "no length")(lambda items, rank, n: range(len(items) // n))
wrong("even-share", "main-process", "worker 0 of 1")(
    lambda items, rank, world_size: islice(items, get_worker_info().id, None)
)
wrong("even-share", "raised", "on rank 1, your")(
    share_with(lambda rank, world_size, worker, _: rank * world_size + worker)
)


@wrong("even-share", "drops-too-many", "one more each")
def takes_none_for_the_end(items, rank, world_size):
    worker, workers = place()
    for group in zip_longest(*[items] * (world_size * workers)):
        if group[-1] is not None:
            yield group[rank * workers + worker]
