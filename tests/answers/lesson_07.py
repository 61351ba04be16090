import random
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
import torch
import torch.nn.functional as F
from torch.nn.utils.rnn import pad_sequence

import course_lib
from course_lib import data
from tests.answers import equivalent, right, wrong


def hf(name, *arguments, **options):
    """Imported on use, so that other lessons' tests do not pay for transformers."""
    import transformers

    return getattr(transformers, name)(*arguments, **options)


with_padding = partial(hf, "DataCollatorWithPadding")
for_tokens = partial(hf, "DataCollatorForTokenClassification")
for_seq2seq = partial(hf, "DataCollatorForSeq2Seq")
english, translator = cache(data.english_tokenizer), cache(data.translation_tokenizer)


# text-features


@right("text-features")
def splits_the_columns(texts, labels, tokenizer, max_length):
    columns = tokenizer(texts, truncation="longest_first", max_length=max_length)
    columns["label"] = labels
    return tuple(dict(zip(columns, values)) for values in zip(*columns.values()))


def features_by(encode):
    return lambda texts, labels, tokenizer, n: [
        {"label": label, **encode(tokenizer, text, n)} for text, label in zip(texts, labels)
    ]


@right("text-features")
@features_by
def adds_the_special_tokens_itself(tokenizer, text, n):
    ids = tokenizer.encode(text, add_special_tokens=False)[: n - 2]
    ids = [tokenizer.cls_token_id, *ids, tokenizer.sep_token_id]
    return {"input_ids": ids, "attention_mask": [1] * len(ids)}


def truncating(**options):
    return features_by(lambda t, text, n: t(text, truncation=True, max_length=n, **options))


# Given max_length and no padding, the tokenizer truncates without being asked.
equivalent(
    "text-features",
    "return [{**tokenizer(text, max_length=max_length), 'label': label} "
    "for text, label in zip(texts, labels)]",
)
wrong("text-features", "columns", "one dict for each sample")(
    lambda texts, labels, t, n: {**t(texts, truncation=True, max_length=n), "label": labels}
)
wrong("text-features", "not-truncated", "whole")(features_by(lambda t, text, n: t(text)))
wrong("text-features", "sliced", "[SEP]")(
    features_by(lambda t, text, n: {key: row[:n] for key, row in t(text).items()})
)
wrong("text-features", "padded", "already padded")(truncating(padding="max_length"))
wrong("text-features", "tensors", "[1, T]")(truncating(return_tensors="pt"))
wrong("text-features", "length", "items")(truncating(add_special_tokens=False))
wrong("text-features", "keys", "'label'")(lambda texts, labels, t, n: [t(text) for text in texts])


@wrong("text-features", "length", "lacks 0")
@features_by
def pads_then_strips(tokenizer, text, n):
    ids = tokenizer.encode(text, truncation=True, max_length=n, padding="max_length")
    ids = [token for token in ids if token != tokenizer.pad_token_id]
    return {"input_ids": ids, "attention_mask": [1] * len(ids)}


wrong("text-features", "length", "140 items")(
    features_by(lambda t, text, n: t(text, truncation=True, max_length=min(n, 128)))
)


# padding-collator

right("padding-collator")(lambda t: with_padding(t, "longest", 512, 8))
right("padding-collator")(lambda t: course_lib.PadCollator.for_tokenizer(t, multiple_of=8))


@right("padding-collator")
def closure(tokenizer):
    def collate(features):
        batch = tokenizer.pad(features, pad_to_multiple_of=8, return_tensors="pt")
        batch["labels"] = batch.pop("label")
        return batch

    return collate


wrong("padding-collator", "not-rounded", "rounds the width")(lambda t: with_padding(t))
wrong("padding-collator", "not-rounded", "max_length")(lambda t: with_padding(t, max_length=8))
wrong("padding-collator", "not-padded", "longer row")(lambda t: with_padding(t, "max_length", 8))
wrong("padding-collator", "not-padded", "must be on")(lambda t: with_padding(t, False, None, 8))
wrong("padding-collator", "too-wide", "wider")(lambda t: with_padding(t, "max_length", 512))
wrong("padding-collator", "too-wide", "wider")(lambda t: with_padding(t, pad_to_multiple_of=16))
wrong("padding-collator", "not-tensors", '"pt"')(lambda t: with_padding(t, True, None, 8, "np"))
wrong("padding-collator", "label-not-renamed", "renames")(
    lambda t: partial(t.pad, pad_to_multiple_of=8, return_tensors="pt")
)
wrong("padding-collator", "tokenizer-ignored", "passed in")(lambda t: closure(english()))
wrong("padding-collator", "not-a-collator", "the class")(lambda t: type(with_padding(t)))
wrong("padding-collator", "not-a-collator", "gives None")(lambda t: None)


@wrong("padding-collator", "tokenizer-ignored", "whatever the tokenizer says")
def resets_the_tokenizer(tokenizer):
    tokenizer.padding_side, tokenizer.pad_token = "right", "[PAD]"
    return closure(tokenizer)


@wrong("padding-collator", "values", "Where 0 is expected, yours has 3")
def swaps_zeros_for_the_pad_id(tokenizer):
    def collate(features):
        batch = closure(tokenizer)(features)
        batch["input_ids"][batch["input_ids"] == 0] = tokenizer.pad_token_id
        return batch

    return collate


# token-collate


@right("token-collate")
def pads_lists(features, pad_id, label_pad=-100):
    width = max(len(feature["labels"]) for feature in features)
    rows = {"labels": [], "attention_mask": [], "input_ids": []}
    for feature in features:
        gap = width - len(feature["labels"])
        rows["labels"].append(feature["labels"] + [label_pad] * gap)
        rows["attention_mask"].append([1] * (width - gap) + [0] * gap)
        rows["input_ids"].append(feature["input_ids"] + [pad_id] * gap)
    return {key: torch.tensor(value) for key, value in rows.items()}


@right("token-collate")
def one_block_in_a_batch_encoding(features, pad_id):
    block = np.empty((3, len(features), max(len(f["labels"]) for f in features)), np.int64)
    block[:] = np.reshape([pad_id, 0, -100], (3, 1, 1))
    for row, f in enumerate(features):
        block[:, row, : len(f["labels"])] = f["input_ids"], [1] * len(f["labels"]), f["labels"]
    keys = "input_ids", "attention_mask", "labels"
    return hf("BatchEncoding", dict(zip(keys, torch.from_numpy(block))))


def altered(key, change):
    def token_collate(features, pad_id):
        batch = pads_lists(features, pad_id)
        return {**batch, key: change(batch, pad_id)}

    return token_collate


def each_field(change):
    return lambda f, p: {key: change(value) for key, value in pads_lists(f, p).items()}


wrong("token-collate", "labels-padded-with-zero", "real tag")(lambda f, p: pads_lists(f, p, 0))
wrong("token-collate", "labels-padded-with-pad-id", "as a tag")(lambda f, p: pads_lists(f, p, p))
wrong("token-collate", "pad-id-ignored", "whatever pad_id")(lambda f, p: pads_lists(f, 0))
wrong("token-collate", "mask-from-ids", "equals pad_id")(
    altered("attention_mask", lambda b, p: (b["input_ids"] != p).long())
)
wrong("token-collate", "mask-from-labels", "must still read")(
    altered("attention_mask", lambda b, p: (b["labels"] != -100).long())
)
wrong("token-collate", "labels-from-ids", "wiped its label")(
    altered("labels", lambda b, p: b["labels"].masked_fill(b["input_ids"] == p, -100))
)
wrong("token-collate", "bool-mask", ".long()")(
    altered("attention_mask", lambda b, p: b["attention_mask"].bool())
)
wrong("token-collate", "time-first", "[T, B]")(each_field(lambda value: value.T))
wrong("token-collate", "values", "16777217")(each_field(lambda value: value.float().long()))
wrong("token-collate", "shape", "[2, 600]")(each_field(lambda value: value[:, :512]))
wrong("token-collate", "borrowed", "calls DataCollatorForTokenClassification")(
    lambda f, p: for_tokens(english())(f)
)
wrong("token-collate", "borrowed", "calls DataCollatorForSeq2Seq")(
    lambda f, p: for_seq2seq(english())(f)
)
wrong("token-collate", "borrowed", "calls PreTrainedTokenizerBase")(lambda f, p: english().pad(f))
wrong("token-collate", "borrowed", "calls PadCollator")(lambda f, p: course_lib.PadCollator(p)(f))
wrong("token-collate", "borrowed", "calls pad")(
    lambda f, p: course_lib.pad([feature["input_ids"] for feature in f], p)
)


@wrong("token-collate", "padded-left", "on the left")
def pads_left(features, pad_id):
    backwards = [{key: row[::-1] for key, row in feature.items()} for feature in features]
    return {key: value.flip(1) for key, value in pads_lists(backwards, pad_id).items()}


@wrong("token-collate", "input-changed", "changed its input `features`")
def extends_in_place(features, pad_id):
    batch = pads_lists(features, pad_id)
    for feature, row in zip(features, batch["labels"].tolist()):
        feature["labels"] += row[len(feature["labels"]) :]
    return batch


def ids_through(sentinel):
    def token_collate(features, pad_id):
        batch = pads_lists(features, sentinel)
        batch["input_ids"][batch["input_ids"] == sentinel] = pad_id
        return batch

    return token_collate


wrong("token-collate", "values", "Where 0 is expected, yours has 9")(ids_through(0))
wrong("token-collate", "values", "Where 1 is expected, yours has 9")(ids_through(1))
right("token-collate")(ids_through(-100))  # no token has a negative id


@wrong("token-collate", "values", "Where 0 is expected, yours has -100")
def ignores_every_zero(features, pad_id):
    batch = pads_lists(features, pad_id, label_pad=0)
    batch["labels"][batch["labels"] == 0] = -100
    return batch


# seq2seq-batch


def pair_features(pairs, tokenizer):
    return [tokenizer(source, text_target=target) for source, target in pairs]


def all_at_once(pairs, tokenizer, **options):
    sources, targets = map(list, zip(*pairs))
    return tokenizer(sources, text_target=targets, **options)


right("seq2seq-batch")(lambda p, t: course_lib.PadCollator.for_tokenizer(t)(pair_features(p, t)))


@right("seq2seq-batch")
def masks_the_targets(pairs, tokenizer):
    batch, targets = (
        tokenizer(list(texts), padding=True, return_tensors="pt") for texts in zip(*pairs)
    )
    batch["labels"] = targets.input_ids.masked_fill(targets.attention_mask == 0, -100)
    return batch


@right("seq2seq-batch")
def without_the_library(pairs, tokenizer):
    sources, targets = ([torch.tensor(tokenizer.encode(x)) for x in side] for side in zip(*pairs))
    return dict(
        labels=pad_sequence(targets, True, -100),
        input_ids=pad_sequence(sources, True, tokenizer.pad_token_id),
        attention_mask=pad_sequence([row * 0 + 1 for row in sources], True),
    )


wrong("seq2seq-batch", "labels-padded-with-pad-id", "write padding")(
    lambda p, t: all_at_once(p, t, padding=True, return_tensors="pt")
)
wrong("seq2seq-batch", "pad-id-ignored", "passed in")(
    lambda p, t: masks_the_targets(p, translator())
)
wrong("seq2seq-batch", "sides-swapped", "first text")(
    lambda p, t: masks_the_targets([pair[::-1] for pair in p], t)
)
wrong("seq2seq-batch", "no-labels", "text_target")(
    lambda p, t: for_seq2seq(t)([t(*pair) for pair in p])
)
wrong("seq2seq-batch", "wrong-collator", "ragged")(
    lambda p, t: with_padding(t)(pair_features(p, t))
)
wrong("seq2seq-batch", "wrong-collator", "width")(lambda p, t: for_tokens(t)(pair_features(p, t)))
wrong("seq2seq-batch", "columns", "a list")(lambda p, t: for_seq2seq(t)(all_at_once(p, t)))
wrong("seq2seq-batch", "shape", "shape")(
    lambda p, t: for_seq2seq(t, pad_to_multiple_of=8)(pair_features(p, t))
)


@wrong("seq2seq-batch", "eos-lost", "never learn to stop")
def replaces_the_pad_id(pairs, tokenizer):
    batch = all_at_once(pairs, tokenizer, padding=True, return_tensors="pt")
    batch["labels"][batch["labels"] == tokenizer.pad_token_id] = -100
    return batch


@wrong("seq2seq-batch", "values", "Where 0 is expected, yours has -100")
def ignores_zeros_too(pairs, tokenizer):
    batch = masks_the_targets(pairs, tokenizer)
    batch["labels"][batch["labels"] == 0] = -100
    return batch


wrong("seq2seq-batch", "no-labels", "no `labels`")(
    lambda p, t: t([source for source, _ in p], padding=True, return_tensors="pt")
)


# keeping-collator


def without(features, keys):
    return [{k: v for k, v in feature.items() if k not in keys} for feature in features]


def listed(features, keys):
    return {key: [feature[key] for feature in features] for key in keys}


def keeping(call):
    return lambda collator, keep: partial(call, collator, keep)


@right("keeping-collator")
@dataclass(frozen=True)
class PopsFromCopies:
    inner: object
    names: tuple = ()

    def __call__(self, features):
        copies = list(map(dict, features))
        kept = {name: [copy.pop(name) for copy in copies] for name in self.names}
        batch = self.inner(copies)
        batch.update(kept)
        return batch


@right("keeping-collator")
@keeping
def pops_and_puts_back(collator, keep, features):
    kept = {key: [feature.pop(key) for feature in features] for key in keep}
    batch = dict(collator(features))
    for key, values in kept.items():
        for feature, value in zip(features, values):
            feature[key] = value
    return batch | kept


equivalent("keeping-collator", "keep: tuple")
wrong("keeping-collator", "left-in", "without any")(keeping(lambda c, k, f: c(f) | listed(f, k)))
wrong("keeping-collator", "not-put-back", "add a list")(keeping(lambda c, k, f: c(without(f, k))))
wrong("keeping-collator", "kept-as-tensor", "plain list")(
    keeping(lambda c, k, f: {**listed(f, k), **c(without(f, ["text"]))})
)
wrong("keeping-collator", "field-lost", "has gone")(
    keeping(lambda c, k, f: {**c([{"input_ids": x["input_ids"]} for x in f]), **listed(f, k)})
)


@wrong("keeping-collator", "input-changed", "changed its input `features`")
@keeping
def pops(collator, keep, features):
    kept = {key: [feature.pop(key) for feature in features] for key in keep}
    return {**collator(features), **kept}


@wrong("keeping-collator", "second-batch", "first batch")
def hoards(collator, keep):
    seen = []

    def collate(features):
        seen.extend(features)
        return {**collator(without(features, keep)), **listed(seen, keep)}

    return collate


def keeping_as(convert):
    return keeping(
        lambda c, k, f: {**c(without(f, k)), **{n: convert(v) for n, v in listed(f, k).items()}}
    )


wrong("keeping-collator", "not-a-list", "a tuple")(keeping_as(tuple))
wrong("keeping-collator", "type", "should be")(
    keeping_as(lambda values: [v.tolist() if torch.is_tensor(v) else v for v in values])
)
wrong("keeping-collator", "field-lost", "has gone")(
    keeping(lambda c, k, f: {**c(without(f, " ".join(k))), **listed(f, k)})
)
wrong("keeping-collator", "second-batch", "the second batch")(
    lambda c, k: partial(lambda seen, f: seen.setdefault(0, PopsFromCopies(c, k)(f)), {})
)


# token-dropout


def ordinary(ids, tokenizer):
    return ~torch.isin(ids, torch.tensor(tokenizer.all_special_ids))


def dropout(draw=lambda ids, p: torch.rand(ids.shape) < p, may_drop=ordinary, filler=None):
    def collate(tokenizer, p, features):
        batch = with_padding(tokenizer)(features)
        ids = batch["input_ids"]
        ids[draw(ids, p) & may_drop(ids, tokenizer)] = filler or tokenizer.unk_token_id
        return batch

    return lambda tokenizer, p: partial(collate, tokenizer, p)


right("token-dropout")(dropout(lambda ids, p: torch.bernoulli(torch.full(ids.shape, p)).bool()))
right("token-dropout")(dropout(lambda ids, p: F.dropout(torch.ones(ids.shape), p) == 0))
right("token-dropout")(
    dropout(lambda ids, p: torch.from_numpy(np.random.default_rng().random(ids.shape) > 1 - p))
)


@right("token-dropout")
class DropsBeforePadding:
    def __init__(self, tokenizer, p):
        self.tokenizer, self.p, self.rng = tokenizer, p, random.Random(7)

    def dropped(self, row):
        special, unk = self.tokenizer.all_special_ids, self.tokenizer.unk_token_id
        return [unk if i not in special and self.rng.random() < self.p else i for i in row]

    def __call__(self, features):
        copies = [{**f, "input_ids": self.dropped(f["input_ids"])} for f in features]
        return course_lib.PadCollator.for_tokenizer(self.tokenizer)(copies)


@right("token-dropout")
class CellByCell(DropsBeforePadding):
    def __call__(self, features):
        batch = with_padding(self.tokenizer)(features)
        for row, column in np.ndindex(*batch["input_ids"].shape):
            is_special = batch["input_ids"][row, column].item() in self.tokenizer.all_special_ids
            if not is_special and random.SystemRandom().random() < self.p:
                batch["input_ids"][row, column] = self.tokenizer.unk_token_id
        return batch


@wrong("token-dropout", "input-changed", "changed its input `features`")
class DropsInPlace(DropsBeforePadding):
    def __call__(self, features):
        for feature in features:
            feature["input_ids"] = self.dropped(feature["input_ids"])
        return with_padding(self.tokenizer)(features)


@wrong("token-dropout", "shape", "DataCollatorWithPadding would")
class Deletes(DropsBeforePadding):
    def dropped(self, row):
        return [i for i in super().dropped(row) if i != self.tokenizer.unk_token_id]


def fixed_share(ids, p, per_row):
    real = ids > 4
    scores = torch.rand(ids.shape).masked_fill(~real, 2)
    if per_row:
        return scores.argsort().argsort() < (real.sum(1, keepdim=True) * p).round()
    return scores.flatten().argsort().argsort().view_as(ids) < (real.sum() * p).round()


equivalent(
    "token-dropout",
    "special = torch.isin(ids, torch.Tensor(self.tokenizer.all_special_ids))",
    "dropped = (torch.rand(ids.shape) <= self.p) & ~special",
    "batch['input_ids'] = ids.masked_fill_(dropped, self.tokenizer.unk_token_id)",
)
wrong("token-dropout", "padding-changed", "is padding")(
    dropout(may_drop=lambda ids, t: (ids != 2) & (ids != 3))
)
wrong("token-dropout", "special-dropped", "all_special_ids")(dropout(may_drop=lambda i, t: i != 0))
wrong("token-dropout", "special-dropped", "special")(
    dropout(may_drop=lambda ids, t: (ids != 0) & (ids != 2) & (ids != 3))
)
wrong("token-dropout", "not-unk", "unk_token_id")(dropout(filler=4))
wrong("token-dropout", "inverted", "reversed")(dropout(lambda ids, p: torch.rand(ids.shape) > p))
wrong("token-dropout", "wrong-rate", "0 of 3")(dropout(lambda ids, p: ids < 0))
wrong("token-dropout", "wrong-rate", "uniform")(dropout(lambda i, p: torch.randn(i.shape) < p - 1))
wrong("token-dropout", "wrong-rate", "0.25")(dropout(lambda ids, p: torch.rand(ids.shape) < p * p))
wrong("token-dropout", "wrong-rate", "0 of 64")(dropout(partial(fixed_share, per_row=False)))
wrong("token-dropout", "not-independent", "share")(dropout(partial(fixed_share, per_row=True)))
wrong("token-dropout", "same-every-row", "column")(dropout(lambda i, p: torch.rand(i.shape[1]) < p))
wrong("token-dropout", "whole-rows", "whole row")(dropout(lambda i, p: torch.rand(len(i), 1) < p))
wrong("token-dropout", "same-every-call", "seed")(
    dropout(lambda ids, p: torch.rand(ids.shape, generator=torch.Generator().manual_seed(0)) < p)
)


wrong("token-dropout", "wrong-rate", "torch.randn")(dropout(lambda i, p: torch.randn(i.shape) < p))
wrong("token-dropout", "wrong-rate", "all_special_ids")(
    dropout(may_drop=lambda ids, tokenizer: ids > max(tokenizer.all_special_ids))
)
wrong("token-dropout", "not-unk", "which is 70")(dropout(filler=1))
wrong("token-dropout", "special-dropped", "[0, 3]")(dropout(may_drop=lambda i, t: i > 4))
