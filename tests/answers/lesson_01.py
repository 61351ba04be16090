from functools import cache

import numpy as np
import torch
from torch.utils.data import Dataset, TensorDataset

from tests.answers import right, wrong


def dataset_of(item, length=lambda first, *rest: len(first), prepare=lambda *inputs: inputs):
    """A class whose item is `item(index, *prepare(*inputs))`."""

    class Answer(Dataset):
        def __init__(self, *inputs):
            self.inputs = prepare(*inputs)

        def __len__(self):
            return length(*self.inputs)

        def __getitem__(self, index):
            return item(index, *self.inputs)

    return Answer


# text-dataset


def text_item(index, texts, labels, encode):
    return torch.LongTensor(encode(texts[index])), labels[index]


def ids_by(convert):
    return dataset_of(lambda i, texts, labels, encode: (convert(encode(texts[i])), labels[i]))


right("text-dataset")(dataset_of(text_item))
right("text-dataset")(ids_by(lambda ids: torch.tensor(ids).long()))
right("text-dataset")(dataset_of(text_item, prepare=lambda t, y, encode: (t, y, cache(encode))))


@right("text-dataset")
class CachesAndRefusesNegatives:
    def __init__(self, sentences, targets, tokenize, verbose=False):
        self.pairs, self.tokenize, self.done = list(zip(sentences, targets)), tokenize, {}

    def __len__(self):
        return len(self.pairs)

    def __getitem__(self, i):
        if not 0 <= i < len(self):
            raise IndexError(i)
        if i not in self.done:
            ids = np.array(self.tokenize(self.pairs[i][0]), dtype=np.int64)
            self.done[i] = [torch.from_numpy(ids), self.pairs[i][1]]
        return self.done[i]


wrong("text-dataset", "empty-is-float", "no tokens")(ids_by(torch.tensor))
wrong("text-dataset", "float-ids", "capital T")(ids_by(torch.Tensor))
wrong("text-dataset", "values", "16777217")(ids_by(lambda ids: torch.Tensor(ids).long()))
wrong("text-dataset", "type", "become one tensor")(ids_by(list))
wrong("text-dataset", "dtype", "int32")(ids_by(torch.IntTensor))
wrong("text-dataset", "shape", "[600]")(ids_by(lambda ids: torch.LongTensor(ids[:512])))
wrong("text-dataset", "shape", "[0]")(ids_by(lambda ids: torch.tensor(ids or [0])))
wrong("text-dataset", "not-encoded", "still the text")(dataset_of(lambda i, t, y, e: (t[i], y[i])))
wrong("text-dataset", "swapped", "come first")(dataset_of(lambda *a: text_item(*a)[::-1]))
wrong("text-dataset", "not-a-pair", "both things")(dataset_of(lambda *a: text_item(*a)[0]))
wrong("text-dataset", "not-one-text", "a list of 2")(dataset_of(lambda i, t, y, e: (e(t), y[i])))
wrong("text-dataset", "length", "should be 2")(dataset_of(text_item, lambda t, *_: len(t) - 1))
wrong("text-dataset", "label-as-tensor", "plain int")(
    dataset_of(text_item, prepare=lambda t, y, encode: (t, torch.tensor(y), encode))
)
wrong("text-dataset", "shape", "[5]")(
    dataset_of(lambda i, t, *rest: text_item(i, [text.strip() for text in t], *rest))
)
wrong("text-dataset", "eager", "before any item")(
    dataset_of(text_item, prepare=lambda t, y, encode: (list(map(encode, t)), y, list))
)
wrong("text-dataset", "encodes-others", "also encodes")(
    dataset_of(lambda i, t, y, encode: text_item(i, list(map(encode, t)), y, list))
)
wrong("text-dataset", "no-index-error", "yours gives")(
    dataset_of(lambda i, texts, *rest: text_item(i % len(texts), texts, *rest))
)
wrong("text-dataset", "no-index-error", "raises KeyError")(
    dataset_of(text_item, prepare=lambda t, y, encode: (dict(enumerate(t)), y, encode))
)


@wrong("text-dataset", "missing-method", "no __getitem__")
class MisspellsAMethod(Dataset):
    def __init__(self, texts, labels, encode):
        self.texts = texts

    def __len__(self):
        return len(self.texts)

    def __get_item__(self, index):
        return self.texts[index]


@wrong("text-dataset", "self-missing", "Keep each one")
class KeepsOnlyTheTexts(MisspellsAMethod):
    def __getitem__(self, index):
        return text_item(index, self.texts, self.labels, self.encode)


@wrong("text-dataset", "shared-state", "second dataset")
class StoresOnTheClass(dataset_of(text_item)):
    def __init__(self, *inputs):
        type(self).inputs = inputs


wrong("text-dataset", "raised", "'list' object")(dataset_of(lambda i, t, y, e: t.encode(t[i])))


# end-token-dataset


def extends(index, rows, end_id):
    rows[index] += [end_id]
    return rows[index]


def appends_to_each(rows, end_id):
    for row in rows:
        row.append(end_id)
    return (rows,)


right("end-token-dataset")(dataset_of(lambda i, rows, end_id: [*rows[i], end_id]))
right("end-token-dataset")(lambda rows, end_id: [row + [end_id] for row in rows])
wrong("end-token-dataset", "changes-when-read", "not the second")(dataset_of(extends))
wrong("end-token-dataset", "changes-when-read", "not the second")(
    dataset_of(extends, prepare=lambda rows, end_id: ([list(row) for row in rows], end_id))
)
wrong("end-token-dataset", "input-changed", "`rows`")(
    dataset_of(lambda i, rows: rows[i], prepare=appends_to_each)
)
wrong("end-token-dataset", "append-returned", "returns None")(
    dataset_of(lambda i, rows, end_id: rows[i].copy().append(end_id))
)
wrong("end-token-dataset", "no-end", "lost their end")(dataset_of(lambda i, rows, end_id: rows[i]))
wrong("end-token-dataset", "end-skipped", "part of the data")(
    dataset_of(lambda i, rows, end_id: rows[i] + [end_id] * (rows[i][-1:] != [end_id]))
)
wrong("end-token-dataset", "append-returned", "`return` missing")(dataset_of(lambda *a: None))
wrong("end-token-dataset", "length", "lacks 0")(
    dataset_of(lambda i, rows, end_id: [*filter(None, rows[i]), end_id])
)
wrong("end-token-dataset", "type", "a tuple")(
    dataset_of(lambda i, rows, end_id: (*rows[i], end_id))
)


# image-dataset


def applied(transform, image):
    return transform(image) if transform else image


def image_by(make):
    return dataset_of(lambda i, images, labels, transform: (make(images[i], transform), labels[i]))


def scales_all(images, labels, transform):
    return images.unsqueeze(1).float().div(255), labels, transform


def image_item(index, images, labels, transform):
    return applied(transform, images[index][None] / 255), labels[index]


right("image-dataset")(image_by(lambda x, f: applied(f, x.float().mul_(1 / 255).view(1, *x.shape))))
right("image-dataset")(
    dataset_of(lambda i, x, y, f: [applied(f, x[i].clone()), y[i]], prepare=scales_all)
)
wrong("image-dataset", "changes-when-read", "not the second")(
    dataset_of(lambda i, x, y, f: (applied(f, x[i]), y[i]), prepare=scales_all)
)
wrong("image-dataset", "no-channel", "[1, H, W]")(image_by(lambda x, f: applied(f, x / 255)))
wrong("image-dataset", "not-scaled", "0 to 255")(image_by(lambda x, f: applied(f, x[None].float())))
wrong("image-dataset", "values", "should be 0.2")(image_by(lambda x, f: applied(f, x[None] / 256)))
wrong("image-dataset", "values", "should be 0.2")(
    image_by(lambda x, f: applied(f, x[None] / x.max()))
)
wrong("image-dataset", "scaled-too-late", "Divide first")(
    image_by(lambda x, f: applied(f, x[None].float()) / 255)
)
wrong("image-dataset", "transform-too-early", "was given")(
    image_by(lambda x, f: applied(f, x / 255)[None])
)
wrong("image-dataset", "transform-ignored", "before the")(image_by(lambda x, f: x[None] / 255))
wrong("image-dataset", "none-called", "may be None")(image_by(lambda x, f: f(x[None] / 255)))
wrong("image-dataset", "divided-in-place", "new tensor")(image_by(lambda x, f: x[None].div_(255)))
wrong("image-dataset", "not-a-pair", "both things")(dataset_of(lambda *a: image_item(*a)[0]))
wrong("image-dataset", "label-as-tensor", "plain int")(
    dataset_of(image_item, prepare=lambda x, y, f: (x, torch.tensor(y), f))
)
wrong("image-dataset", "frozen-transform", "every epoch")(
    lambda x, y, f: [image_item(i, x, y, f) for i in range(len(x))]
)


@wrong("image-dataset", "frozen-transform", "every epoch")
def keeps_results(images, labels, transform):
    item = cache(lambda index: image_item(index, images, labels, transform))
    return dataset_of(lambda index, images: item(index))(images)


wrong("image-dataset", "dtype", "float64")(image_by(lambda x, f: applied(f, x[None] / 255).float()))


# window-dataset


def window_count(ids, width, stride):
    return max(0, (len(ids) - width - 1) // stride + 1)


def window(index, ids, width, stride):
    chunk = ids[index * stride :][: width + 1]
    if len(chunk) <= width:
        raise IndexError(index)
    return chunk[:-1], chunk[1:]


def windows_by(item):
    return dataset_of(item, window_count)


right("window-dataset")(windows_by(window))


@right("window-dataset")
def unfolds(ids, width, stride):
    if len(ids) <= width:
        return []
    return TensorDataset(ids[:-1].unfold(0, width, stride), ids[1:].unfold(0, width, stride))


wrong("window-dataset", "too-many-windows", "does not fit")(
    dataset_of(window, lambda ids, width, stride: (len(ids) - width) // stride + 1)
)
wrong("window-dataset", "too-few-windows", "leave it out")(
    dataset_of(window, lambda ids, width, stride: (len(ids) - width) // stride)
)
wrong("window-dataset", "negative-length", "below zero")(
    dataset_of(window, lambda ids, width, stride: (len(ids) - width - 1) // stride + 1)
)
wrong("window-dataset", "float-length", "must be an int")(
    dataset_of(window, lambda ids, width, stride: (len(ids) - width) / stride)
)
wrong("window-dataset", "no-index-error", "A slice does not")(
    windows_by(lambda i, ids, w, s: (ids[i * s :][:w], ids[i * s + 1 :][:w]))
)
wrong("window-dataset", "stride-ignored", "i * stride")(
    windows_by(lambda i, ids, width, stride: window(i, ids, width, 1))
)
wrong("window-dataset", "targets-not-shifted", "copy")(windows_by(lambda *a: window(*a)[:1] * 2))
wrong("window-dataset", "one-target", "`width` of them")(
    windows_by(lambda *a: (window(*a)[0], window(*a)[1][-1]))
)
wrong("window-dataset", "not-a-pair", "both things")(windows_by(lambda *a: window(*a)[0]))
wrong("window-dataset", "values", "16777217")(
    windows_by(lambda i, ids, w, s: window(i, torch.Tensor(ids.tolist()).long(), w, s))
)
wrong("window-dataset", "too-many-windows", "should be 0")(
    dataset_of(window, lambda ids, width, stride: max(0, int((len(ids) - width - 1) / stride) + 1))
)


# standardise-splits


def scaled(rows, by):
    return (rows - by.mean(0)) / by.std(0)


@right("standardise-splits")
def with_an_epsilon(training, held_out):
    deviation, mean = torch.std_mean(training, dim=0, keepdim=True)
    return [(rows - mean) / (deviation + 1e-6) for rows in (training, held_out)]


@right("standardise-splits")
def joined_in_numpy(training, held_out):
    rows, n = np.concatenate([training, held_out]), len(training)
    rows = (rows - rows[:n].mean(0)) / rows[:n].std(0, ddof=1)
    return torch.from_numpy(rows).split([n, len(held_out)])


wrong("standardise-splits", "own-statistics", "their own")(
    lambda a, b: (scaled(a, a), scaled(b, b))
)
wrong("standardise-splits", "pooled", "leaked")(
    lambda a, b: [scaled(x, torch.cat([a, b])) for x in (a, b)]
)
wrong("standardise-splits", "measured-after-scaling", "already 0")(
    lambda a, b: (scaled(a, a), scaled(b, scaled(a, a)))
)
wrong("standardise-splits", "one-mean-for-all", "whole table")(
    lambda a, b: [scaled(x, a.flatten()) for x in (a, b)]
)
wrong("standardise-splits", "variance", "square root")(
    lambda a, b: [(x - a.mean(0)) / a.var(0) for x in (a, b)]
)
wrong("standardise-splits", "divided-by-n", "N - 1")(
    lambda a, b: [(x - a.mean(0)) / a.std(0, correction=0) for x in (a, b)]
)


@wrong("standardise-splits", "input-changed", "`training`")
def scales_in_place(training, held_out):
    mean, deviation = training.mean(0), training.std(0)
    return [rows.sub_(mean).div_(deviation) for rows in (training, held_out)]


wrong("standardise-splits", "shapes-clash", "for each column")(
    lambda a, b: [(x - a.mean(-1)) / a.std(-1) for x in (a, b)]
)
