import time
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from torch.utils.data._utils.pin_memory import pin_memory

import course_lib
from tests.answers import equivalent, right, wrong

# time-split


@right("time-split")
def by_subtraction(loader, step, synchronize, clock):
    start, working = clock(), 0
    for batch in loader:
        synchronize()
        working -= clock()
        step(batch)
        synchronize()
        working += clock()
    return [clock() - start - working, working]


@right("time-split")
def from_marks(loader, step, synchronize, clock):
    marks, batches = [clock()], iter(loader)
    for _ in range(len(loader)):
        batch = next(batches)
        marks.append(clock())
        step(batch)
        synchronize()
        marks.append(clock())
    return np.diff(marks)[::2].sum(), np.diff(marks)[1::2].sum()


wrong("time-split", "not-synchronized", "queue its work")(
    lambda loader, step, synchronize, clock: from_marks(loader, step, lambda: None, clock)
)
wrong("time-split", "real-clock", "pretend")(
    lambda loader, step, synchronize, clock: from_marks(loader, step, synchronize, time.thread_time)
)
wrong("time-split", "swapped", "Waiting comes first")(lambda *given: from_marks(*given)[::-1])
wrong("time-split", "start-up-missed", "iter(loader)")(
    lambda loader, *rest: by_subtraction(iter(loader), *rest)
)
wrong("time-split", "not-one-epoch", "fetch 0, fetch 1")(
    lambda loader, *rest: by_subtraction(list(loader), *rest)
)
wrong("time-split", "fetch-not-timed", "`for` line")(lambda *given: (0.0, from_marks(*given)[1]))


@wrong("time-split", "never-restarted", "earlier batches")
def waits_from_the_start(loader, step, synchronize, clock):
    start, waiting, working = clock(), 0, 0
    for batch in loader:
        arrived = clock()
        step(batch)
        synchronize()
        waiting, working = waiting + arrived - start, working + clock() - arrived
    return waiting, working


wrong("time-split", "not-a-batch", "just as it came")(
    lambda loader, step, *rest: by_subtraction(loader, lambda batch: step(0), *rest)
)
wrong("time-split", "values", "waiting")(lambda *given: [round(t, 2) for t in from_marks(*given)])


# batch-from-flat


def cells(starts, lengths):
    steps = torch.arange(int(lengths.max()))
    return starts[:, None] + steps, steps < lengths[:, None]


@right("batch-from-flat")
def fills_through_the_mask(tokens, starts, lengths, pad_id):
    positions, mask = cells(starts, lengths)
    ids = torch.full(mask.shape, pad_id)
    ids[mask] = tokens.view(-1)[positions[mask]].long()
    return ids, mask


@right("batch-from-flat")
def clips_in_numpy(tokens, starts, lengths, pad_id):
    steps = np.arange(max(lengths.tolist()))
    mask = steps < lengths.numpy()[:, None]
    ids = tokens.numpy().take(starts.numpy()[:, None] + steps, mode="clip")
    return torch.tensor(np.where(mask, ids, pad_id), dtype=torch.int64), torch.tensor(mask)


def flat_with(make):
    def batch_from_flat(tokens, starts, lengths, pad_id):
        positions, mask = cells(starts, lengths)
        return make(tokens, positions, mask, pad_id), mask

    return batch_from_flat


equivalent("batch-from-flat", "return (tokens[positions].long().masked_fill_(~mask, pad_id), mask)")
wrong("batch-from-flat", "past-the-end", "harmless")(
    flat_with(lambda tokens, at, mask, pad_id: tokens[at].long().where(mask, pad_id))
)
wrong("batch-from-flat", "still-int32", "Convert")(
    flat_with(lambda tokens, at, mask, pad_id: tokens[at * mask].where(mask, pad_id))
)
wrong("batch-from-flat", "pad-id-ignored", "with 0")(
    flat_with(lambda tokens, at, mask, pad_id: tokens[at * mask].long() * mask)
)
wrong("batch-from-flat", "padding-not-filled", "must be pad_id")(
    flat_with(lambda tokens, at, mask, pad_id: tokens[at * mask].long())
)
wrong("batch-from-flat", "copies-everything", "Index first")(
    flat_with(lambda tokens, at, mask, pad_id: tokens.long()[at * mask].where(mask, pad_id))
)
wrong("batch-from-flat", "loops", "once per row")(
    flat_with(lambda t, at, m, p: torch.stack([t[a] for a in (at * m).T], 1).long().where(m, p))
)


@wrong("batch-from-flat", "loops", "once per row")
def slices_each_row(tokens, starts, lengths, pad_id):
    padded = course_lib.pad([tokens[s : s + n].long() for s, n in zip(starts, lengths)], pad_id)
    return padded.values, padded.mask


@wrong("batch-from-flat", "copies-everything", "Index first")
def converts_in_numpy(tokens, starts, lengths, pad_id):
    positions, mask = cells(starts, lengths)
    ids = tokens.numpy().astype(np.int64)[(positions * mask).numpy()]
    return torch.from_numpy(ids).where(mask, pad_id), mask


@wrong("batch-from-flat", "values", "ids")
def pads_with_one_first(tokens, starts, lengths, pad_id):
    ids, mask = fills_through_the_mask(tokens, starts, lengths, 1)
    return ids.masked_fill(ids == 1, pad_id), mask


# mapped-rows


class Rows:
    def __init__(self, path, offsets):
        self.path, self.offsets = path, offsets

    def __len__(self):
        return len(self.offsets) - 1

    def row(self, index):
        return self.tokens[self.offsets[index] : self.offsets[index + 1]]

    def __getitem__(self, index):
        return torch.tensor(self.row(index), dtype=torch.int64)


@right("mapped-rows")
class MapsEveryTime(Rows):
    tokens = property(lambda self: np.load(self.path, mmap_mode="r"))


@wrong("mapped-rows", "pickles-everything", "each spawned worker")
class KeepsItsMap(Rows):
    @cached_property
    def tokens(self):
        return np.load(self.path, mmap_mode="r")


@right("mapped-rows")
class RebuildsItself(KeepsItsMap):
    def __reduce__(self):
        return type(self), (self.path, self.offsets)


@wrong("mapped-rows", "loads-everything", "only the slice")
class LoadsEveryTime(Rows):
    tokens = property(lambda self: np.load(self.path))


@wrong("mapped-rows", "loads-everything", "only the slice")
class ConvertsBeforeSlicing(Rows):
    tokens = property(lambda self: np.load(self.path, mmap_mode="r").astype(np.int64))


@wrong("mapped-rows", "loads-everything", "only the slice")
class ConvertsInTorch(MapsEveryTime):
    def __getitem__(self, index):
        return torch.from_numpy(self.tokens).long()[self.offsets[index] : self.offsets[index + 1]]


@wrong("mapped-rows", "header-read", "steps over it")
class MapsTheHeaderToo(Rows):
    tokens = property(lambda self: np.memmap(self.path, np.int32, mode="r"))


@wrong("mapped-rows", "still-int32", "Convert the row")
class KeepsTheDtype(MapsEveryTime):
    def __getitem__(self, index):
        return torch.tensor(self.row(index))


@wrong("mapped-rows", "never-reopened", "arrives without it")
class DropsItsMap(KeepsItsMap):
    def __getstate__(self):
        return {**vars(self), "tokens": None}


@wrong("mapped-rows", "loads-everything", "only the slice")
class ConvertsAllAndCopiesTheRow(MapsEveryTime):
    def __getitem__(self, index):
        everything = torch.tensor(self.tokens).long()
        return everything[self.offsets[index] : self.offsets[index + 1]].clone()


@right("mapped-rows")
class ViewsTheMapAsATensor(MapsEveryTime):
    def __getitem__(self, index):
        return torch.as_tensor(self.tokens)[self.offsets[index] : self.offsets[index + 1]].long()


@wrong("mapped-rows", "loads-everything", "a copy")
class LoadsInTheWorker(DropsItsMap):
    def __setstate__(self, state):
        vars(self).update(state, tokens=np.load(state["path"]))


@wrong("mapped-rows", "pickles-everything", "any row that is kept")
class KeepsItsRows(MapsEveryTime):
    def __getitem__(self, index):
        return vars(self).setdefault(f"row {index}", super().__getitem__(index))


@wrong("mapped-rows", "raised", "before any row was read")
class ExpectsAnOpenMap(KeepsItsMap):
    def __getstate__(self):
        state = dict(vars(self))
        del state["tokens"]
        return state


equivalent("mapped-rows", "if True:  # was: if self.tokens is None:")


# pinned-batch


def batch_with(method):
    @dataclass
    class Batch:
        ids: object
        mask: object
        labels: object
        texts: object
        pin_memory = method

    return Batch


def pinned(batch, *names):
    return replace(batch, **{name: getattr(batch, name).pin_memory() for name in names})


def in_place(batch):
    for name, value in vars(batch).items():
        if torch.is_tensor(value) and not value.is_pinned():
            setattr(batch, name, torch.empty_like(value, pin_memory=True).copy_(value))
    return batch


def discards_the_copies(batch):
    pin_memory(vars(batch))
    return batch


right("pinned-batch")(batch_with(lambda batch: type(batch)(**pin_memory(vars(batch)))))
right("pinned-batch")(batch_with(in_place))
equivalent("pinned-batch", "labels: torch.Tensor", "texts: list")
wrong("pinned-batch", "not-pinned", "Keep that copy")(batch_with(discards_the_copies))
wrong("pinned-batch", "not-pinned", "`labels` is not")(
    batch_with(lambda batch: pinned(batch, "ids", "mask"))
)
wrong("pinned-batch", "not-a-batch", "in place of")(batch_with(lambda b: pin_memory(vars(b))))
wrong("pinned-batch", "pins-a-non-tensor", "are None")(
    batch_with(lambda batch: pinned(batch, "ids", "mask", "labels"))
)
wrong("pinned-batch", "truth-of-a-tensor", "is None")(
    batch_with(lambda batch: pinned(batch, *[name for name, v in vars(batch).items() if v]))
)
right("pinned-batch")(batch_with(lambda batch: replace(in_place(batch), ids=batch.ids.detach())))


# largest-first


def sizes(batches, lengths, size=lambda row: len(row) * max(row)):
    return [size([lengths[index] for index in batch]) for batch in batches]


def moving(size):
    def largest_first(batches, lengths):
        rest = list(batches)
        return [rest.pop(np.argmax(sizes(batches, lengths, size))), *rest]

    return largest_first


right("largest-first")(moving(lambda row: len(row) * max(row)))


@right("largest-first")
def by_a_stable_sort(batches, lengths):
    place = torch.tensor(sizes(batches, lengths)).argmax()
    return tuple(tuple(b) for _, b in sorted(enumerate(batches), key=lambda p: p[0] != place))


wrong("largest-first", "real-tokens", "Padding takes memory")(moving(sum))
wrong("largest-first", "longest-row", "numbers of rows")(moving(max))
wrong("largest-first", "rest-reordered", "the shuffle")(
    lambda batches, lengths: sorted(batches, key=lambda batch: -sizes([batch], lengths)[0])
)
wrong("largest-first", "left-in-place", "twice")(
    lambda batches, lengths: [batches[np.argmax(sizes(batches, lengths))], *batches]
)


@wrong("largest-first", "input-changed", "changed its input `batches`")
def moves_in_place(batches, lengths):
    batches.insert(0, batches.pop(np.argmax(sizes(batches, lengths))))
    return batches


@wrong("largest-first", "same-list", "new list")
def returns_early(batches, lengths):
    moved = list(by_a_stable_sort(batches, lengths))
    return batches if np.argmax(sizes(batches, lengths)) == 0 else moved


@wrong("largest-first", "values", "should be")
def breaks_ties_by_the_indices(batches, lengths):
    _, first = min(zip(-np.array(sizes(batches, lengths)), batches))
    place = batches.index(first)
    return [first, *batches[:place], *batches[place + 1 :]]
