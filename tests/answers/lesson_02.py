import hashlib
import math
import random
from itertools import islice

import numpy as np
import torch
from torch.utils.data import BatchSampler, DataLoader, DistributedSampler, RandomSampler

from tests.answers import equivalent, right, wrong

# batch-indices


@right("batch-indices")
def fills_and_flushes(order, batch_size, drop_last):
    batches = [[]]
    for index in order:
        batches[-1].append(index)
        if len(batches[-1]) == batch_size:
            batches.append([])
    return batches if batches[-1] and not drop_last else batches[:-1]


@right("batch-indices")
def cuts_recursively(indices, size, drop=False):
    if len(indices) < (size if drop else 1):
        return []
    return [indices[:size], *cuts_recursively(indices[size:], size, drop)]


@right("batch-indices")
def splits_an_array(order, batch_size, drop_last):
    pieces = np.split(np.array(order), range(batch_size, len(order), batch_size))
    return [list(piece) for piece in pieces if len(piece) >= (batch_size if drop_last else 1)]


cut = fills_and_flushes
wrong("batch-indices", "short-batch-lost", "never be seen")(lambda o, b, d: cut(o, b, True))
wrong("batch-indices", "drop-last-ignored", "still there")(lambda o, b, d: cut(o, b, False))
wrong("batch-indices", "full-batch-dropped", "was full")(
    lambda o, b, d: cut(o, b, False)[: -1 if d else None]
)
wrong("batch-indices", "empty-batch", "is empty")(
    lambda o, b, d: [o[i * b : (i + 1) * b] for i in range(len(o) // b + (not d))]
)
wrong("batch-indices", "order-ignored", "undo any shuffle")(lambda o, b, d: cut(sorted(o), b, d))
wrong("batch-indices", "order-ignored", "positions")(lambda o, b, d: cut(range(len(o)), b, d))
wrong("batch-indices", "overlapping", "overlap")(
    lambda o, b, d: [o[i : i + b] for i in range(len(o))]
)
wrong("batch-indices", "length", "3 items")(lambda o, b, d: cut(dict.fromkeys(o), b, d))
wrong("batch-indices", "type", "each batch")(lambda o, b, d: list(map(tuple, cut(o, b, d))))
wrong("batch-indices", "type", "iterator")(lambda o, b, d: iter(cut(o, b, d)))
wrong("batch-indices", "borrowed", "BatchSampler")(lambda o, b, d: list(BatchSampler(o, b, d)))
wrong("batch-indices", "borrowed", "DataLoader")(
    lambda o, b, d: list(DataLoader(o, b, drop_last=d, collate_fn=list))
)


@wrong("batch-indices", "input-changed", "changed its input `order`")
def eats_the_order(order, batch_size, drop_last):
    return cut([order.pop(0) for _ in range(len(order))], batch_size, drop_last)


wrong("batch-indices", "length", "lacks")(
    lambda o, b, d: [o[start:b] for start in range(0, len(o), b)]
)
wrong("batch-indices", "overlapping", "more indices")(
    lambda o, b, d: [(o + o)[start : start + b] for start in range(0, len(o), b)]
)


# epoch-order


def dealt(size, key):
    return random.Random(key).sample(range(size), size)


def seeded(seed):
    return torch.Generator().manual_seed(seed)


right("epoch-order")(lambda n, seed, epoch: dealt(n, f"{seed}/{epoch}"))
right("epoch-order")(lambda n, s, e: list(np.random.default_rng([s, e]).permutation(n)))
right("epoch-order")(lambda n, s, e: list(RandomSampler(range(n), generator=seeded(s ^ e))))
right("epoch-order")(
    lambda n, s, e: sorted(range(n), key=lambda i: hashlib.sha256(f"{s} {e} {i}".encode()).digest())
)


@right("epoch-order")
def replays_earlier_epochs(size, seed, epoch):
    rng, order = random.Random(seed), list(range(size))
    for _ in range(epoch + 1):
        rng.shuffle(order)
    return order


@right("epoch-order")
def puts_the_global_generator_back(size, seed, epoch):
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(1000 * seed + epoch)
        return torch.rand(size).argsort().tolist()


@right("epoch-order")
def as_one_rank_of_one(size, seed, epoch):
    sampler = DistributedSampler(range(size), num_replicas=1, rank=0, seed=seed)
    sampler.set_epoch(epoch)
    return list(sampler)


def rotated(order, places):
    return order[places:] + order[:places]


equivalent("epoch-order", "generator = torch.Generator().manual_seed(seed - epoch)")
wrong("epoch-order", "type", ".tolist()")(lambda n, s, e: torch.randperm(n, generator=seeded(s)))
wrong("epoch-order", "type", "in place")(lambda n, s, e: random.Random(s).shuffle(list(range(n))))
wrong("epoch-order", "not-a-permutation", "exactly once")(
    lambda n, s, e: torch.randint(n, (n,), generator=seeded(s + e)).tolist()
)
wrong("epoch-order", "not-repeatable", "two different")(lambda n, s, e: torch.randperm(n).tolist())
wrong("epoch-order", "not-repeatable", "two different")(lambda n, s, e: dealt(n, None))
wrong("epoch-order", "not-shuffled", "original order")(lambda n, s, e: list(range(n)))
wrong("epoch-order", "not-shuffled", "original order")(
    lambda n, s, e: rotated(list(range(n)), s + e + 1)
)
wrong("epoch-order", "not-shuffled", "land anywhere")(
    lambda n, s, e: sorted(dealt(n, s + e), key=lambda index: index >= n // 2)
)
wrong("epoch-order", "epoch-ignored", "the same order")(lambda n, s, e: dealt(n, s))
wrong("epoch-order", "epoch-ignored", "`seed` is 0")(lambda n, s, e: dealt(n, s * (e + 1)))
wrong("epoch-order", "epoch-ignored", "epoch 0 and epoch 2")(lambda n, s, e: dealt(n, s + e % 2))
wrong("epoch-order", "epoch-ignored", "much the same")(lambda n, s, e: rotated(dealt(n, s), e))
wrong("epoch-order", "seed-ignored", "seed 0 and seed 1")(lambda n, s, e: dealt(n, e))
wrong("epoch-order", "seed-ignored", "32 bits")(
    lambda n, s, e: torch.randperm(n, generator=seeded(s << 32 | e)).tolist()
)


@wrong("epoch-order", "global-generator", "of torch")
def seeds_torch(size, seed, epoch):
    torch.manual_seed(seed + epoch)
    return torch.randperm(size).tolist()


@wrong("epoch-order", "global-generator", "of NumPy")
def seeds_numpy(size, seed, epoch):
    np.random.seed(seed + epoch)
    return np.random.permutation(size).tolist()


@wrong("epoch-order", "global-generator", "of random")
def seeds_random(size, seed, epoch):
    random.seed(seed + epoch)
    return random.sample(range(size), size)


def shuffled_from(first):
    def epoch_order(size, seed, epoch):
        rng, order = random.Random(seed + epoch), list(range(size))
        for i in range(first, size):
            j = rng.randrange(i, size)
            order[i], order[j] = order[j], order[i]
        return order

    return epoch_order


right("epoch-order")(shuffled_from(0))
wrong("epoch-order", "never-moves", "position 0")(shuffled_from(1))
wrong("epoch-order", "epoch-ignored", "epoch 0 and epoch 4")(lambda n, s, e: dealt(n, s + e % 4))
wrong("epoch-order", "not-a-permutation", "lacks 0")(
    lambda n, s, e: [index + 1 for index in dealt(n, s + e)]
)
wrong("epoch-order", "not-a-permutation", "epoch_order(100, 0, 7)")(
    lambda n, s, e: dealt(n, s + e) if e < 7 else []
)
wrong("epoch-order", "raised", "epoch_order(100, 0, 5)")(
    lambda n, s, e: dealt(n, s + [11, 22, 33, 44, 55][e])
)


# small-loader


@right("small-loader")
class ByHand:
    def __init__(self, dataset, batch_size, sampler, drop_last, collate_fn):
        self.dataset, self.sampler, self.collate = dataset, sampler, collate_fn
        self.size, self.drop_last = batch_size, drop_last

    def groups(self):
        return cut(list(self.sampler), self.size, self.drop_last)

    def batch(self, indices):
        return self.collate([self.dataset[index] for index in indices])

    def __iter__(self):
        return map(self.batch, self.groups())

    def __len__(self):
        return (math.floor if self.drop_last else math.ceil)(len(self.sampler) / self.size)


@right("small-loader")
class ItsOwnIterator(ByHand):
    def __iter__(self):
        self.indices = iter(self.sampler)
        return self

    def __next__(self):
        group = list(islice(self.indices, self.size))
        if len(group) < (self.size if self.drop_last else 1):
            raise StopIteration
        return self.batch(torch.tensor(group))


@right("small-loader")
class FetchesAsItGoes(ByHand):
    def __iter__(self):
        samples = []
        for index in self.sampler:
            samples.append(self.dataset[index])
            if len(samples) == self.size:
                yield self.collate(samples)
                samples = []
        if samples and not self.drop_last:
            yield self.collate(samples)


def wrong_loader(mistake, says, **methods):
    wrong("small-loader", mistake, says)(type(mistake, (ByHand,), methods))


def kept(loader, make):
    if not hasattr(loader, "stored"):
        loader.stored = make()
    return loader.stored


wrong_loader("sampler-indexed", "list(self.sampler)", groups=lambda s: [s.sampler[: s.size]])
wrong_loader("not-an-iterator", "`yield`", __iter__=lambda s: list(ByHand.__iter__(s)))
wrong_loader("not-collated", "collate_fn", batch=lambda s, group: [s.dataset[i] for i in group])
wrong_loader("not-fetched", "Look each one up", batch=lambda s, group: s.collate(group))
wrong_loader("fetched-together", "dataset[[2, 0]]", batch=lambda s, group: s.dataset[group])
wrong_loader(
    "collate-input", "a generator", batch=lambda s, group: s.collate(s.dataset[i] for i in group)
)
wrong_loader(
    "sampler-ignored", "its start", groups=lambda s: cut(range(len(s.dataset)), s.size, s.drop_last)
)
wrong_loader("last-batch", "end of the epoch", groups=lambda s: cut(s.sampler, s.size, True))
wrong_loader("last-batch", "end of the epoch", groups=lambda s: cut(s.sampler, s.size, False))
wrong_loader("used-up", "is empty", groups=lambda s: kept(s, lambda: iter(ByHand.groups(s))))
wrong_loader("order-frozen", "repeats", groups=lambda s: kept(s, lambda: ByHand.groups(s)))
wrong_loader(
    "sampler-reread", "exactly once", groups=lambda s: [ByHand.groups(s)[i] for i in range(len(s))]
)
wrong_loader("wrong-length", "counts batches", __len__=lambda s: len(s.sampler))
wrong_loader("wrong-length", "short last", __len__=lambda s: len(s.sampler) // s.size)
wrong_loader(
    "wrong-length",
    "from the dataset's",
    __len__=lambda s: len(cut(range(len(s.dataset)), s.size, s.drop_last)),
)
wrong_loader("not-lazy", "fill the memory", __iter__=lambda s: iter(list(ByHand.__iter__(s))))
wrong("small-loader", "borrowed", "DataLoader")(
    lambda d, b, s, drop, c: DataLoader(d, b, sampler=s, drop_last=drop, collate_fn=c)
)


@wrong("small-loader", "list-reused", "Start a new one")
class ClearsItsList:
    def __init__(self, dataset, batch_size, sampler, drop_last, collate_fn):
        self.dataset, self.collate_fn = dataset, collate_fn
        self.batches = torch.utils.data.BatchSampler(sampler, batch_size, drop_last)

    def __len__(self):
        return len(self.batches)

    def __iter__(self):
        samples = []
        for indices in self.batches:
            samples.extend(self.dataset[index] for index in indices)
            yield self.collate_fn(samples)
            samples.clear()


wrong_loader("length-fetches", "without fetching", __len__=lambda s: sum(1 for _ in s))
wrong_loader(
    "values",
    "first epoch",
    groups=lambda s: [g[: s.size] if i == 0 else [0] for i, g in enumerate(ByHand.groups(s))],
)


@wrong("small-loader", "wrong-length", "before any loop")
class CountsAsItGoes(ByHand):
    made = 0

    def __iter__(self):
        groups = self.groups()
        self.made = len(groups)
        return map(self.batch, groups)

    def __len__(self):
        return self.made


@wrong("small-loader", "resumed", "afresh")
class GoesOnWhereItStopped(ByHand):
    waiting = ()

    def __iter__(self):
        self.waiting = self.waiting or self.groups()
        while self.waiting:
            yield self.batch(self.waiting.pop(0))


# epoch-average


@right("epoch-average")
def one_large_batch(loader, batch_mean):
    return float(batch_mean(*map(torch.cat, zip(*loader))))


@right("epoch-average")
def sample_by_sample(loader, batch_mean):
    return np.mean(
        [batch_mean(x[None], y[None]).item() for xs, ys in loader for x, y in zip(xs, ys)]
    )


@right("epoch-average")
def running_mean(batches, score):
    mean = seen = 0
    for x, y in batches:
        seen += x.size(0)
        mean += (score(x, y).item() - mean) * x.size(0) / seen
    return mean


def total(loader, batch_mean, weight=lambda batch: len(batch[0])):
    return sum(batch_mean(*batch).item() * weight(batch) for batch in loader)


wrong("epoch-average", "mean-of-means", "same weight")(
    lambda loader, f: total(loader, f, lambda batch: 1) / len(loader)
)
wrong("epoch-average", "mean-of-means", "two fields")(
    lambda loader, f: total(loader, f, len) / sum(map(len, loader))
)
wrong("epoch-average", "full-size-assumed", "is shorter")(
    lambda loader, f: total(loader, f, lambda batch: loader.batch_size) / len(loader.dataset)
)
wrong("epoch-average", "means-not-weighted", "divide twice")(
    lambda loader, f: total(loader, f, lambda batch: 1) / len(loader.dataset)
)
wrong("epoch-average", "divided-by-batches", "counts batches")(
    lambda loader, f: total(loader, f) / len(loader)
)
wrong("epoch-average", "dropped-samples-counted", "never arrives")(
    lambda loader, f: total(loader, f) / len(loader.dataset)
)
wrong("epoch-average", "type", ".item()")(lambda loader, f: f(*map(torch.cat, zip(*loader))))
wrong("epoch-average", "values", "should be")(lambda loader, f: round(running_mean(loader, f), 2))
wrong("epoch-average", "mean-of-means", "same weight")(
    lambda loader, f: (
        total(loader, f, lambda batch: batch[1].size(-1))
        / sum(targets.size(-1) for _, targets in loader)
    )
)


@wrong("epoch-average", "values", "sampler")
def works_out_the_count(loader, batch_mean):
    seen = len(loader) * loader.batch_size if loader.drop_last else len(loader.dataset)
    return total(loader, batch_mean) / seen
