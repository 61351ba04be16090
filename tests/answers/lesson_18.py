from bisect import bisect_left
from collections import Counter, defaultdict
from itertools import chain, islice

import torch
import torch.nn.functional as F

from course_lib import pad
from tests.answers import equivalent, right, wrong

# mixture-weights

right("mixture-weights")(lambda sources, shares: [shares[s] / sources.count(s) for s in sources])


@right("mixture-weights")
def with_tensors(sources, shares):
    sources = torch.tensor(sources)
    return (torch.tensor(shares) / sources.bincount())[sources].tolist()


wrong("mixture-weights", "one-for-each-set", "first few samples")(
    lambda sources, shares: [share / sources.count(s) for s, share in enumerate(shares)]
)
wrong("mixture-weights", "size-ignored", "divide that share")(
    lambda sources, shares: [shares[s] for s in sources]
)
wrong("mixture-weights", "size-ignored", "divide that share")(
    lambda sources, shares: [shares[s] / len(sources) for s in sources]
)
wrong("mixture-weights", "shares-ignored", "equally often")(
    lambda sources, shares: [1 / sources.count(s) for s in sources]
)
wrong("mixture-weights", "not-chances", "add up to 1")(
    lambda sources, shares: [shares[s] * len(sources) / sources.count(s) for s in sources]
)
wrong("mixture-weights", "grouped-by-set", "any order")(
    lambda sources, shares: [
        shares[s] / size for s, size in sorted(Counter(sources).items()) for _ in range(size)
    ]
)


# overflow-windows


def windows_at(starts):
    return lambda ids, width, overlap: [
        ids[start : start + width] for start in starts(len(ids), width, overlap)
    ]


right("overflow-windows")(windows_at(lambda n, w, o: range(0, max(n - o, 1), w - o)))


@right("overflow-windows")
def recursive(ids, width, overlap):
    if len(ids) <= width:
        return [ids]
    return [ids[:width], *recursive(ids[width - overlap :], width, overlap)]


wrong("overflow-windows", "past-the-end", "nothing new")(
    windows_at(lambda n, w, o: range(0, n, w - o))
)
wrong("overflow-windows", "end-dropped", "may be short")(
    windows_at(lambda n, w, o: range(0, n - w + 1, w - o))
)
wrong("overflow-windows", "short-end-dropped", "even if it is short")(
    windows_at(lambda n, w, o: range(0, max(n - w + 1, 1), w - o))
)
wrong("overflow-windows", "no-overlap", "border")(windows_at(lambda n, w, o: range(0, n, w)))
wrong("overflow-windows", "overlap-as-step", "`width - overlap`")(
    windows_at(lambda n, w, o: range(0, n, o))
)
wrong("overflow-windows", "short-document-lost", "always a first")(
    windows_at(lambda n, w, o: range(0, n - o, w - o))
)


# window-columns

MAPPING = "overflow_to_sample_mapping"


def carrying(carry, keep=lambda name: name != "text"):
    def window_columns(columns, encode):
        encoded = encode(columns["text"])
        carried = {name: carry(columns[name], encoded[MAPPING]) for name in filter(keep, columns)}
        return carried | {"input_ids": encoded["input_ids"]}

    return window_columns


def looked_up(column, mapping):
    return [column[row] for row in mapping]


right("window-columns")(carrying(looked_up))


@right("window-columns")
def one_text_at_a_time(columns, encode):
    result = defaultdict(list)
    for row, text in enumerate(columns["text"]):
        for ids in encode([text])["input_ids"]:
            result["input_ids"].append(ids)
            for name in columns.keys() - {"text"}:
                result[name].append(columns[name][row])
    return result


wrong("window-columns", "not-repeated", "ArrowInvalid")(carrying(lambda column, mapping: column))
wrong("window-columns", "mapping-as-value", "in this chunk")(carrying(lambda _, mapping: mapping))
wrong("window-columns", "columns-lost", "whatever its name")(
    carrying(looked_up, keep=lambda name: name == "label")
)
wrong("window-columns", "columns-lost", "'x'")(carrying(looked_up, lambda name: name not in "text"))
wrong("window-columns", "columns-lost", "'text_id'")(
    carrying(looked_up, keep=lambda name: "text" not in name)
)
wrong("window-columns", "columns-lost", "carried over")(lambda c, encode: encode(c["text"]))
wrong("window-columns", "keys", "text")(carrying(looked_up, keep=lambda name: True))
wrong("window-columns", "list-of-samples", "one dict")(
    lambda columns, encode: [{"input_ids": ids} for ids in encode(columns["text"])["input_ids"]]
)
wrong("window-columns", "not-a-list-of-texts", "whole chunk")(
    lambda columns, encode: [encode(text) for text in columns["text"]]
)


@wrong("window-columns", "input-changed", "columns")
def pops_the_text(columns, encode):
    result = carrying(looked_up)(columns, encode)
    del columns["text"]
    return result


# fixed-draws


def wrapper_with(read):
    class Wrapper:
        def __init__(self, dataset, seed):
            self.dataset, self.seed = dataset, seed

        def __len__(self):
            return len(self.dataset)

        def __getitem__(self, index):
            return read(self.dataset, self.seed, index)

    return Wrapper


def seeded_by(number):
    def read(dataset, seed, index):
        state = torch.get_rng_state()
        torch.set_rng_state(torch.Generator().manual_seed(number(seed, index)).get_state())
        item = dataset[index]
        torch.set_rng_state(state)
        return item

    return wrapper_with(read)


right("fixed-draws")(seeded_by(lambda seed, index: seed * 1_000_003 + index))
right("fixed-draws")(seeded_by(lambda seed, index: seed << 20 | index))
right("fixed-draws")(seeded_by(lambda seed, index: index * 1000 + seed))
right("fixed-draws")(seeded_by(lambda seed, index: hash((seed, index))))


@right("fixed-draws")
def reads_everything_once(dataset, seed):
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        return list(dataset)


equivalent(
    "fixed-draws",
    "torch.default_generator.manual_seed(self.seed * len(self.dataset) - index)",
    "with torch.random.fork_rng():",
)
wrong("fixed-draws", "other-length", "`__len__`")(lambda dataset, seed: list(dataset) * 2)
wrong("fixed-draws", "same-for-every-sample", "same places")(seeded_by(lambda seed, index: seed))
wrong("fixed-draws", "same-for-every-sample", "`index`")(seeded_by(lambda seed, i: seed * i))
wrong("fixed-draws", "seed-ignored", "`seed` changes")(seeded_by(lambda seed, index: index))
wrong("fixed-draws", "draws-shared", "Leave room")(seeded_by(lambda seed, index: seed + index))
wrong("fixed-draws", "draws-shared", "Leave room")(seeded_by(lambda seed, index: seed ^ index))
wrong("fixed-draws", "high-bits-lost", "32 bits")(seeded_by(lambda seed, i: (seed << 32) + i))
wrong("fixed-draws", "high-bits-lost", "32 bits")(seeded_by(lambda seed, i: (seed << 31) + i))
wrong("fixed-draws", "high-bits-lost", "32 bits")(seeded_by(lambda seed, i: (i << 32) + seed))
wrong("fixed-draws", "redrawn", "second time")(wrapper_with(lambda dataset, seed, i: dataset[i]))
wrong("fixed-draws", "redrawn", "new wrapper")(lambda dataset, seed: list(dataset))
wrong("fixed-draws", "other-item", "as it comes")(wrapper_with(lambda dataset, seed, i: None))


@wrong("fixed-draws", "generator-changed", "fork_rng")
@wrapper_with
def never_restores(dataset, seed, index):
    torch.default_generator.manual_seed(seed * 1000 + index)
    return dataset[index]


@wrong("fixed-draws", "redrawn", "block ends")
@wrapper_with
def reads_after_the_block(dataset, seed, index):
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed * 1000 + index)
    return dataset[index]


@wrong("fixed-draws", "redrawn", "any other generator")
@wrapper_with
def seeds_another_generator(dataset, seed, index):
    with torch.random.fork_rng(devices=[]):
        torch.Generator().manual_seed(seed + index)
        return dataset[index]


# remaining-batches


def unbroken(batches_for, epochs):
    return chain.from_iterable(map(batches_for, range(epochs)))


right("remaining-batches")(lambda get, epochs, done: islice(unbroken(get, epochs), done, None))


@right("remaining-batches")
def counts_down(batches_for, epochs, steps_done):
    for epoch in range(epochs):
        batches = batches_for(epoch)
        yield from batches[steps_done:]
        steps_done = max(steps_done - len(batches), 0)


wrong("remaining-batches", "one-more-skipped", "count from 0")(
    lambda get, epochs, done: islice(unbroken(get, epochs), done + 1, None)
)
wrong("remaining-batches", "counted-within-the-epoch", "start of the run")(
    lambda get, epochs, done: unbroken(lambda epoch: get(epoch)[done:], epochs)
)
wrong("remaining-batches", "first-order-again", "own number")(
    lambda get, epochs, done: (get(0) * epochs)[done:]
)
wrong("remaining-batches", "no-such-epoch", "epochs - 1")(
    lambda get, epochs, done: islice(unbroken(get, epochs + 1), done, None)
)
wrong("remaining-batches", "not-a-stream", "`yield`")(lambda get, epochs, done: None)


@wrong("remaining-batches", "equal-epochs", "count through")
def divides_by_the_first_epoch(batches_for, epochs, steps_done):
    first, done = divmod(steps_done, len(batches_for(0)))
    for epoch in range(first, epochs):
        yield from batches_for(epoch)[done:]
        done = 0


def from_the_interrupted_epoch(cut):
    def remaining_batches(batches_for, epochs, steps_done):
        first = 0
        while first < epochs and steps_done >= len(batches_for(first)):
            steps_done -= len(batches_for(first))
            first += 1
        for epoch in range(first, epochs):
            yield from cut(batches_for(epoch), steps_done)

    return remaining_batches


wrong("remaining-batches", "epoch-restarted", "twice")(
    from_the_interrupted_epoch(lambda batches, done: batches)
)
wrong("remaining-batches", "skipped-in-every-epoch", "Only the interrupted")(
    from_the_interrupted_epoch(lambda batches, done: batches[done:])
)


# bucket-stream


def buckets_with(finish=lambda buckets: [buckets[key] for key in sorted(buckets)]):
    def bucket_stream(rows, widths, batch_size):
        buckets = defaultdict(list)
        for row in rows:
            key = bisect_left(widths, len(row))
            buckets[key].append(row)
            if len(buckets[key]) == batch_size:
                yield buckets.pop(key)
        yield from finish(buckets)

    return bucket_stream


right("bucket-stream")(buckets_with())


@right("bucket-stream")
def keeps_one_waiting_list(rows, widths, batch_size):
    def bucket(row):
        return sum(width < len(row) for width in widths)

    waiting = []
    for row in rows:
        waiting.append(row)
        if len(mates := [r for r in waiting if bucket(r) == bucket(row)]) == batch_size:
            waiting = [r for r in waiting if bucket(r) != bucket(row)]
            yield mates
    for number in sorted(set(map(bucket, waiting))):
        yield [row for row in waiting if bucket(row) == number]


wrong("bucket-stream", "leftovers-lost", "After the loop")(buckets_with(lambda buckets: []))
wrong("bucket-stream", "leftovers-out-of-order", "smallest width")(buckets_with(dict.values))
wrong("bucket-stream", "empty-batch", "hold rows")(buckets_with(lambda b: [b[0], b[1]]))
wrong("bucket-stream", "reads-ahead", "may never end")(
    lambda rows, widths, batch_size: buckets_with()(list(rows), widths, batch_size)
)
wrong("bucket-stream", "needs-a-list", "no length")(lambda rows, widths, size: range(len(rows)))


@wrong("bucket-stream", "exact-fit-missed", "equals its length")
def needs_room_to_spare(rows, widths, batch_size):
    buckets = {width: [] for width in widths}
    for row in rows:
        width = next(width for width in widths if len(row) < width)
        buckets[width].append(row)
        if len(buckets[width]) == batch_size:
            yield buckets[width]
            buckets[width] = []
    yield from filter(None, buckets.values())


@wrong("bucket-stream", "batch-changed", "new list")
def empties_the_yielded_list(rows, widths, batch_size):
    buckets = [[] for _ in widths]
    for row in rows:
        bucket = buckets[bisect_left(widths, len(row))]
        bucket.append(row)
        if len(bucket) == batch_size:
            yield bucket
            bucket.clear()
    yield from filter(None, buckets)


# fixed-shape


def shaped(rows, width, batch_size):
    values, _, mask = pad(rows, width=width)
    filler = (0, 0, 0, batch_size - len(rows))
    return F.pad(values, filler), F.pad(mask, filler)


def fitting(rows, widths, extra=0):
    return widths[bisect_left(widths, max(map(len, rows)) + extra)]


right("fixed-shape")(lambda rows, widths, size: shaped(rows, fitting(rows, widths), size))


@right("fixed-shape")
def marks_the_padding_first(rows, widths, batch_size):
    width = fitting(rows, widths)
    marked = torch.tensor([(row + [-1] * width)[:width] for row in rows + [[]] * batch_size])
    return marked[:batch_size].clamp(min=0), marked[:batch_size] >= 0


wrong("fixed-shape", "rows-not-filled", "filler rows")(
    lambda rows, widths, size: shaped(rows, fitting(rows, widths), len(rows))
)
wrong("fixed-shape", "padded-to-the-longest", "Round up")(lambda r, w, size: shaped(r, None, size))
wrong("fixed-shape", "always-the-widest", "smallest")(lambda r, w, size: shaped(r, w[-1], size))
wrong("fixed-shape", "exact-fit-missed", "equals its length")(
    lambda rows, widths, size: shaped(rows, fitting(rows, widths, extra=1), size)
)
wrong("fixed-shape", "filler-counted", "as a sample")(
    lambda rows, w, size: shaped(rows + [[0]] * (size - len(rows)), fitting(rows, w), size)
)


@wrong("fixed-shape", "mask-from-ids", "lengths")
def masks_by_id(rows, widths, batch_size):
    ids, _ = shaped(rows, fitting(rows, widths), batch_size)
    return ids, ids != 0
