import math
from collections import namedtuple
from dataclasses import dataclass
from itertools import zip_longest

import numpy as np
import torch
import torch.nn.functional as F
from torch.nn.utils.rnn import pad_sequence

import course_lib
from tests.answers import equivalent, right, wrong

# pad-lists


def to_width(rows, filler, width):
    return torch.tensor([(row + [filler] * width)[:width] for row in rows], dtype=torch.int64)


def longest(rows):
    return max(map(len, rows))


@right("pad-lists")
def to_longest(rows, filler=0):
    return to_width(rows, filler, longest(rows))


def overwriting(blank):
    def pad(rows, pad_id):
        result = blank((len(rows), longest(rows)), pad_id)
        for index, row in enumerate(rows):
            result[index, : len(row)] = torch.tensor(row)
        return result.long()

    return pad


right("pad-lists")(overwriting(torch.full))
right("pad-lists")(lambda r, p: torch.tensor(list(zip_longest(*r, fillvalue=p))).T)
right("pad-lists")(
    lambda r, p: torch.stack(
        [F.pad(torch.LongTensor(x), (0, longest(r) - len(x)), value=p) for x in r]
    )
)

wrong("pad-lists", "pad-id-ignored", "padded with 0")(lambda r, p: to_longest(r, 0))
wrong("pad-lists", "padded-left", "on the left")(
    lambda r, p: to_longest([row[::-1] for row in r], p).flip(1)
)
wrong("pad-lists", "width-of-first", "first row")(lambda r, p: to_width(r, p, len(r[0])))
wrong("pad-lists", "cut-to-shortest", "zip")(lambda r, p: torch.tensor(list(zip(*r))).long().T)
wrong("pad-lists", "empty-row-dropped", "line up")(lambda r, p: to_longest([x for x in r if x], p))
wrong("pad-lists", "sorted", "Keep their order")(
    lambda r, p: to_longest(sorted(r, key=len, reverse=True), p)
)
wrong("pad-lists", "empty-list-is-float", "torch.tensor([])")(
    lambda r, p: torch.stack([F.pad(torch.tensor(x), (0, longest(r) - len(x)), value=p) for x in r])
)
wrong("pad-lists", "through-floats", "rounds")(overwriting(lambda shape, p: torch.ones(shape) * p))
wrong("pad-lists", "rows-still-ragged", "max(rows)")(
    lambda r, p: torch.tensor([row + [p] * (len(max(r)) - len(row)) for row in r])
)
wrong("pad-lists", "dtype", "int64")(lambda r, p: to_longest(r, p).float())
wrong("pad-lists", "transposed", "transposed")(lambda r, p: to_longest(r, p).T)
wrong("pad-lists", "borrowed", "calls pad_sequence")(
    lambda r, p: pad_sequence([torch.LongTensor(row) for row in r], True, p)
)
wrong("pad-lists", "borrowed", "calls pad")(lambda r, p: course_lib.pad(r, p).values)
wrong("pad-lists", "borrowed", "calls PadCollator")(lambda r, p: course_lib.PadCollator(p)(r))


@wrong("pad-lists", "input-changed", "changed its input `rows`")
def pads_in_place(rows, pad_id):
    for row in rows:
        row += [pad_id] * (longest(rows) - len(row))
    return torch.tensor(rows)


@wrong("pad-lists", "width-of-greatest", "compares the values")
def cuts_to_the_greatest(rows, pad_id):
    width = len(max(rows))
    return torch.tensor([(row + [pad_id] * width)[:width] for row in rows])


def through(sentinel):
    """Pads with a sentinel, and then swaps every one of those for the filler."""

    def pad(rows, filler):
        result = to_longest(rows, sentinel)
        return result.masked_fill(result == sentinel, filler)

    return pad


SENTINELS = (0, 1, -1, -100)
for sentinel in SENTINELS:
    wrong("pad-lists", "values", f"Where {sentinel} is expected")(through(sentinel))


# truncating-collate


def round_up(n):
    return n + -n % 8


def truncating(
    cut=lambda ids, limit: ids[:limit],
    width=lambda kept, whole, limit: round_up(kept),
    measure=lambda kept, whole, padded, pad_id: [len(row) for row in kept],
):
    def collate(samples, pad_id, max_length):
        whole, labels = zip(*samples)
        kept = [cut(ids, max_length) for ids in whole]
        padded = to_width(kept, pad_id, width(longest(kept), longest(whole), max_length))
        return padded, torch.as_tensor(measure(kept, whole, padded, pad_id)), torch.tensor(labels)

    return collate


right("truncating-collate")(truncating())


@right("truncating-collate")
def pads_then_blanks_the_excess(samples, pad_id, max_length):
    lengths = torch.tensor([len(ids) for ids, _ in samples]).clamp(max=max_length)
    padded = to_width([ids for ids, _ in samples], pad_id, (int(lengths.max()) + 7) & ~7)
    padded[:, max_length:] = pad_id
    return [padded, lengths, torch.LongTensor([label for _, label in samples])]


for mistake, says, width in [
    ("not-rounded", "Round that width", lambda kept, whole, limit: kept),
    ("rounded-too-far", "another 8", lambda kept, whole, limit: kept + 8 - kept % 8),
    ("rounded-down", "loses tokens", lambda kept, whole, limit: math.ceil(kept // 8) * 8),
    ("padded-to-limit", "this batch", lambda kept, whole, limit: round_up(limit)),
    ("width-before-cutting", "saves no space", lambda kept, whole, limit: round_up(whole)),
    ("cut-after-rounding", "go past it", lambda kept, whole, limit: min(round_up(kept), limit)),
    ("shape", "should have shape", lambda kept, whole, limit: max(8, 2 ** (kept - 1).bit_length())),
]:
    wrong("truncating-collate", mistake, says)(truncating(width=width))

for mistake, says, measure in [
    ("lengths-before-cutting", "claims", lambda kept, whole, padded, p: list(map(len, whole))),
    ("lengths-after-padding", "width", lambda kept, whole, padded, p: list(map(len, padded))),
    ("lengths-from-values", "real token", lambda kept, whole, padded, p: (padded != p).sum(1)),
]:
    wrong("truncating-collate", mistake, says)(truncating(measure=measure))

wrong("truncating-collate", "not-cut", "Cut each row")(truncating(cut=lambda ids, limit: ids))
wrong("truncating-collate", "not-cut", "room for more")(
    truncating(cut=lambda ids, limit: ids[: round_up(limit)])
)
wrong("truncating-collate", "kept-the-end", "first ones")(truncating(cut=lambda ids, n: ids[-n:]))
wrong("truncating-collate", "pad-id-ignored", "with 0")(lambda s, p, n: truncating()(s, 0, n))


@wrong("truncating-collate", "input-changed", "`samples`")
def cuts_in_place(samples, pad_id, max_length):
    for ids, _ in samples:
        del ids[max_length:]
    return truncating()(samples, pad_id, max_length)


def truncating_through(sentinel):
    def collate(samples, pad_id, max_length):
        padded, *rest = truncating()(samples, sentinel, max_length)
        return padded.masked_fill(padded == sentinel, pad_id), *rest

    return collate


for sentinel in SENTINELS:
    wrong("truncating-collate", "values", f"Where {sentinel} is")(truncating_through(sentinel))


@wrong("truncating-collate", "values", "padded[2, 0]")
def finds_the_row_by_value(samples, pad_id, max_length):
    rows, *rest = truncating()(samples, pad_id, max_length)
    padded = torch.full_like(rows, pad_id)
    for sample, row in zip(samples, rows):
        padded[samples.index(sample)] = row
    return padded, *rest


# tagging-batch

Fields = namedtuple("Fields", "input_ids input_mask segment_ids predict_mask tag_ids")


def tagging(fillers=lambda p: (p, 0, 0, 0, -100), mask=torch.bool, finish=lambda batch, p: batch):
    class Batch(Fields):
        @classmethod
        def pad(cls, samples, pad_id):
            fields = map(to_longest, zip(*samples), fillers(pad_id))
            dtypes = (torch.int64, mask, torch.int64, mask, torch.int64)
            return finish(cls(*map(torch.Tensor.to, fields, dtypes)), pad_id)

    return Batch


right("tagging-batch")(tagging())


@right("tagging-batch")
@dataclass
class OneBlock:
    tag_ids: torch.Tensor
    predict_mask: torch.Tensor
    segment_ids: torch.Tensor
    input_mask: torch.Tensor
    input_ids: torch.Tensor

    @classmethod
    def pad(cls, batch, filler=0):
        block = np.zeros((5, len(batch), max(len(sample[0]) for sample in batch)), np.int64)
        block[0], block[4] = filler, -100
        for row, sample in enumerate(batch):
            block[:, row, : len(sample[0])] = sample
        ids, real, segments, predicted, tags = torch.from_numpy(block)
        return cls(tags, predicted == 1, segments, real == 1, ids)


@wrong("tagging-batch", "not-a-classmethod", "@classmethod")
class NeedsAnInstance(Fields):
    def pad(self, samples, pad_id):
        return tagging().pad(samples, pad_id)


wrong("tagging-batch", "no-pad", "inside the class")(Fields)
wrong("tagging-batch", "not-a-batch", "cls(...)")(tagging(finish=lambda batch, p: tuple(batch)))
wrong("tagging-batch", "mask-not-bool", "must be bool")(tagging(mask=torch.uint8))
wrong("tagging-batch", "mask-not-bool", "must be bool")(tagging(mask=torch.int64))
wrong("tagging-batch", "pad-id-ignored", "with 0")(tagging(lambda p: (0, 0, 0, 0, -100)))
wrong("tagging-batch", "wrong-filler", "input_ids alone")(tagging(lambda p: (p, p, p, p, -100)))
wrong("tagging-batch", "wrong-filler", "segment_ids")(tagging(lambda p: (p, 0, p, 0, -100)))
wrong("tagging-batch", "padding-is-a-tag", "-100")(tagging(lambda p: (p, 0, 0, 0, 0)))
wrong("tagging-batch", "mask-from-values", "hides it")(
    tagging(finish=lambda b, p: b._replace(input_mask=b.input_ids != p))
)
wrong("tagging-batch", "fields-mixed-up", "same order")(
    tagging(finish=lambda b, p: b._replace(input_mask=b.predict_mask, predict_mask=b.input_mask))
)
wrong("tagging-batch", "values", "segment_ids")(
    tagging(finish=lambda b, p: b._replace(segment_ids=b.segment_ids * 0))
)
wrong("tagging-batch", "padding-is-a-tag", "only value")(tagging(lambda p: (p, 0, 0, 0, -1)))
wrong("tagging-batch", "values", "predict_mask")(
    tagging(finish=lambda b, p: b._replace(predict_mask=b.tag_ids != -100))
)


def field_through(name, sentinel):
    class Batch(tagging()):
        @classmethod
        def pad(cls, samples, pad_id):
            rows = [sample[Fields._fields.index(name)] for sample in samples]
            field = through(sentinel)(rows, pad_id if name == "input_ids" else -100)
            return super().pad(samples, pad_id)._replace(**{name: field})

    return Batch


for sentinel in SENTINELS:
    wrong("tagging-batch", "values", f"Where {sentinel} is")(field_through("input_ids", sentinel))
wrong("tagging-batch", "values", "Where -1 is")(field_through("tag_ids", -1))


@wrong("tagging-batch", "raised", "missing 1 required")
class ForgetsAFiller(Fields):
    @classmethod
    def pad(cls, samples, pad_id):
        def pad(rows, filler):
            return to_longest(rows, filler)

        return cls(*map(pad, zip(*samples)))


# canvas-collate


def greatest(sizes):
    return [max(axis) for axis in zip(*sizes)]


def on_canvas(margins=lambda h, w: (0, w, 0, h), choose=greatest, finish=lambda x, s: (x, s)):
    def collate(samples):
        sizes = [tuple(image.shape[1:]) for image, _ in samples]
        height, width = choose(sizes)
        images = [F.pad(x, margins(height - x.shape[1], width - x.shape[2])) for x, _ in samples]
        labels = torch.tensor([label for _, label in samples])
        return *finish(torch.stack(images), torch.tensor(sizes)), labels

    return collate


right("canvas-collate")(on_canvas())


@right("canvas-collate")
def pads_with_numpy(samples):
    sizes = np.array([image.shape for image, _ in samples], np.int64)
    images = [np.pad(x, [(0, n) for n in sizes.max(0) - x.shape]) for x, _ in samples]
    labels = np.array([label for _, label in samples], np.int64)
    return [torch.from_numpy(array) for array in (np.stack(images), sizes[:, 1:], labels)]


@wrong("canvas-collate", "image-does-not-fit", "tallest need not")
def takes_the_largest_shape(samples):
    canvas = samples[0][0].new_zeros(len(samples), *max(image.shape for image, _ in samples))
    for row, (image, _) in enumerate(samples):
        canvas[row, :, : image.shape[1], : image.shape[2]] = image
    return canvas, *on_canvas()(samples)[1:]


wrong("canvas-collate", "image-does-not-fit", "F.pad")(on_canvas(lambda h, w: (0, h, 0, w)))
wrong("canvas-collate", "bottom-right", "below")(on_canvas(lambda h, w: (w, 0, h, 0)))
wrong("canvas-collate", "centred", "middle")(
    on_canvas(lambda h, w: (w // 2, w - w // 2, h // 2, h - h // 2))
)
wrong("canvas-collate", "square-canvas", "separately")(
    on_canvas(choose=lambda sizes: [max(greatest(sizes))] * 2)
)
wrong("canvas-collate", "dtype-lost", "float32")(on_canvas(finish=lambda x, s: (x.float(), s)))
wrong("canvas-collate", "width-first", "height first")(
    on_canvas(finish=lambda x, s: (x, s.flip(1)))
)
wrong("canvas-collate", "sizes-after-padding", "after padding")(
    on_canvas(finish=lambda x, s: (x, s.amax(0).expand_as(s)))
)
equivalent(
    "canvas-collate",
    "channels = images[-1].shape[0]",
    "canvas = images[-1].new_zeros(len(images), channels, *sizes.amax(dim=0))",
)
wrong("canvas-collate", "values", "16777217")(on_canvas(finish=lambda x, s: (x.float().to(x), s)))
wrong("canvas-collate", "values", "-100")(
    on_canvas(finish=lambda x, s: (x.masked_fill(x.long() == -100, 0), s))
)
