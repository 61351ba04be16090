"""Lesson 07: Hugging Face collators."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache, partial
from random import Random
from typing import Any

import numpy as np
import torch
from torch import Tensor

from course_lib import data
from course_lib.checking.cases import crowded_rows, ints, length_patterns, padded, random_rows
from course_lib.checking.chance import is_unlikely
from course_lib.checking.compare import first_difference, same
from course_lib.checking.exercise import Exercise, Inputs, Lesson, Mistake, Question, Trial, Wrong
from course_lib.checking.nested import copy_of
from course_lib.checking.render import kind_of, lines_of, table
from course_lib.checking.symptoms import describe
from course_lib.common.words import summary

Features = list[dict[str, Any]]
Batch = dict[str, Any]
Rows = list[list[int]]

PAD, UNK, CLS, SEP, MASK = range(5)  # the special tokens of the English tokenizer
EOS = 2  # of the translation tokenizer


@dataclass(frozen=True)
class _Tokenizer:
    """Stands for a tokenizer in a case, where it has to read well in a verdict."""

    pad_id: int = PAD
    side: str = "right"
    translates: bool = False
    unk_id: int = UNK

    def __repr__(self) -> str:
        unk = "" if self.unk_id == UNK else f", and its unk_token_id is {self.unk_id}"
        return f"<pads with {self.pad_id}, on the {self.side}{unk}>"

    def is_special(self, ids: Tensor) -> Tensor:
        return torch.isin(ids, ints([self.pad_id, self.unk_id, CLS, SEP, MASK]))

    def load(self) -> Any:
        tokenizer = _cached(self)
        # An earlier answer may have changed these.
        tokenizer.pad_token = tokenizer.convert_ids_to_tokens(self.pad_id)
        tokenizer.unk_token = tokenizer.convert_ids_to_tokens(self.unk_id)
        tokenizer.padding_side, tokenizer.truncation_side = self.side, "right"
        return tokenizer


@cache
def _cached(wanted: _Tokenizer) -> Any:
    return data.translation_tokenizer() if wanted.translates else data.english_tokenizer()


def _with_tokenizer(answer: Any, **inputs: Any) -> Any:
    return answer(*{**inputs, "tokenizer": inputs["tokenizer"].load()}.values())


def _inputs(rows: Rows, pad_id: int, width: int | None = None, side: str = "right") -> Batch:
    return {
        "input_ids": ints(padded(rows, pad_id, width, side)),
        "attention_mask": ints(padded([[1] * len(row) for row in rows], 0, width, side)),
    }


def _column(features: Features, key: str) -> list[Any]:
    return [feature[key] for feature in features]


def _labelled(rng: Random, rows: Rows) -> Features:
    return [{"input_ids": row, "label": rng.randrange(3)} for row in rows]


def _classified(features: Features, tokenizer: _Tokenizer, width: int | None = None) -> Batch:
    batch = _inputs(_column(features, "input_ids"), tokenizer.pad_id, width, tokenizer.side)
    return {**batch, "labels": ints(_column(features, "label"))}


def _changing(
    expected: Callable[..., Batch], key: str, change: Callable[..., Tensor]
) -> Callable[..., Batch]:
    """The expected batch, but with `change(batch, inputs)` in place of one field."""

    def gives(**inputs: Any) -> Batch:
        batch = expected(**inputs)
        return {**batch, key: change(batch, inputs)}

    return gives


# text-features


@cache
def _sentences() -> list[str]:
    return data.author_sentences().texts[:200]


def _text_cases(rng: Random) -> Iterator[Inputs]:
    def case(texts: list[str], max_length: int) -> Inputs:
        labels = rng.sample(range(len(texts) + 1), len(texts))
        return dict(texts=texts, labels=labels, tokenizer=_Tokenizer(), max_length=max_length)

    yield case(["No", "It was late."], 8)
    yield case(["It was late.", "No"], 4)
    yield case(["It was late."], 6)  # fits exactly
    yield case(["No", "", "No"], 5)
    yield case(["No [PAD] ☃", " no "], 8)  # a text may hold special tokens of its own
    yield case(rng.sample(_sentences(), 4), rng.randint(9, 30))
    yield case(["No", "it was " * 80], 140)


def _features(
    texts: list[str],
    labels: list[int],
    tokenizer: _Tokenizer,
    max_length: int,
    cut: Callable[[list[int], int], list[int]] = lambda ids, n: [*ids[:-1][: n - 1], SEP],
) -> Features:
    rows = [cut([CLS, *data.encode(text), SEP], max_length) for text in texts]
    return [
        {"input_ids": row, "attention_mask": [1] * len(row), "label": label}
        for row, label in zip(rows, labels)
    ]


TEXT_FEATURES = Exercise(
    id="text-features",
    cases=_text_cases,
    expected=_features,
    run=_with_tokenizer,
    parameters=("texts", "labels", "tokenizer", "max_length"),
    mistakes=[
        Mistake(
            "columns",
            "That is one mapping with a column for each field. A collator wants a list, with one "
            "dict for each sample.",
            when=lambda t: isinstance(t.got, Mapping),
        ),
        Mistake(
            "not-truncated",
            "A long text comes through whole. No collator will cut it later, so ask the tokenizer "
            "to.",
            gives=partial(_features, cut=lambda ids, n: ids),
        ),
        Mistake(
            "sliced",
            f"You cut the ids after tokenizing, and the closing [SEP], id {SEP}, went with them. "
            "The tokenizer can truncate and keep it.",
            gives=partial(_features, cut=lambda ids, n: ids[:n]),
        ),
        Mistake(
            "padded",
            "Your features are already padded. Leave that to the collator, which knows how wide "
            "each batch needs to be.",
            when=lambda t: any(0 in feature.get("attention_mask") for feature in t.got),
        ),
        Mistake(
            "tensors",
            "With return_tensors, even one text becomes a batch, [1, T], and the collator would "
            "add a second batch axis. Keep the ids as a plain list.",
            when=lambda t: t.got[0].get("input_ids").ndim == 2,
        ),
    ],
    hints=(
        "How many dicts should two texts give? And who knows which tokens must survive a cut?",
        "Tokenize one text at a time, and let the tokenizer truncate. Then add that text's label "
        "to what it returns.",
        "`tokenizer(text, truncation=True, max_length=...)` gives a mapping, and "
        '`{**mapping, "label": label}` copies it with one more key.',
    ),
)


# padding-collator


def _padding_cases(rng: Random) -> Iterator[Inputs]:
    def case(rows: Rows, pad_id: int = PAD, side: str = "right") -> Inputs:
        return {"tokenizer": _Tokenizer(pad_id, side), "features": _labelled(rng, rows)}

    for lengths in ([1, 3], [8], [2, 9, 4]):
        yield case(random_rows(rng, lengths))
    yield case(random_rows(rng, [3, 2]), side="left")
    yield case([[CLS, 7, SEP], [CLS, SEP]], pad_id=SEP)
    yield case([[CLS, 0, 1, SEP], [CLS, SEP]], pad_id=SEP, side="left")
    features = _labelled(rng, random_rows(rng, [rng.randint(17, 24), 5]))
    with_masks = [{"attention_mask": [1] * len(f["input_ids"]), **f} for f in features]
    yield {"tokenizer": _Tokenizer(), "features": with_masks}
    yield case(random_rows(rng, [2, 515]))


def _in_multiples(tokenizer: _Tokenizer, features: Features, multiple: int = 8) -> Batch:
    longest = max(map(len, _column(features, "input_ids")))
    return _classified(features, tokenizer, math.ceil(longest / multiple) * multiple)


def _use_padding_collator(answer: Any, tokenizer: _Tokenizer, features: Features) -> Any:
    collator = answer(tokenizer.load())
    if isinstance(collator, type) or not callable(collator):
        found = f"the class {collator.__name__}" if callable(collator) else kind_of(collator)
        raise Wrong(
            "not-a-collator",
            f"padding_collator(tokenizer) should give a collator, but yours gives {found}.",
            "Make a collator for this tokenizer, and return it. The features come later, when a "
            "DataLoader calls it.",
        )
    return collator(features)


PADDING_COLLATOR = Exercise(
    id="padding-collator",
    cases=_padding_cases,
    expected=_in_multiples,
    run=_use_padding_collator,
    parameters=("tokenizer",),
    mistakes=[
        Mistake(
            "not-rounded",
            "You pad to the longest row and no further. max_length does not change that, but "
            "another option rounds the width up.",
            gives=partial(_in_multiples, multiple=1),
        ),
        Mistake(
            "not-padded",
            "The rows still differ in length. Padding must be on, and must follow the batch: "
            'padding="max_length", for one, leaves a longer row as it is.',
            raises="Unable to create tensor|expected sequence of length",
        ),
        Mistake(
            "too-wide",
            "That is wider than this batch needs. The width should follow the longest row of each "
            "batch, up to the next multiple of 8.",
            when=lambda t: t.got.get("input_ids").shape[1] > t.expected["input_ids"].shape[1],
        ),
        Mistake(
            "not-tensors",
            'A model needs torch tensors, which return_tensors calls "pt". tokenizer.pad gives '
            "lists unless you ask.",
            when=lambda t: isinstance(t.got.get("input_ids"), list | np.ndarray),
        ),
        Mistake(
            "label-not-renamed",
            "Models take `labels`. DataCollatorWithPadding renames `label` for you, but "
            "tokenizer.pad does not.",
            when=lambda t: "label" in t.got,
        ),
        Mistake(
            "tokenizer-ignored",
            "You pad on the right with 0, whatever the tokenizer says. Take the id and the side "
            "from the one that is passed in, which need not be the notebook's own.",
            gives=lambda tokenizer, features: _in_multiples(_Tokenizer(), features),
        ),
    ],
    hints=(
        "Which of the settings tried above turned a longest row of 5 into a width of 8?",
        "Return the collator itself, not a batch. It reads the pad id and the side from the "
        "tokenizer, so only the rounding is left to set.",
        "`DataCollatorWithPadding` takes the tokenizer, and `pad_to_multiple_of=`.",
    ),
)


# token-collate


def _token_cases(rng: Random) -> Iterator[Inputs]:
    def case(rows: Rows, tags: Rows, pad_id: int) -> Inputs:
        features = [{"input_ids": ids, "labels": labels} for ids, labels in zip(rows, tags)]
        return {"features": features, "pad_id": pad_id}

    yield case([[5], [7, 2, 4]], [[1], [0, 2, 0]], 0)
    yield case([[5, 8], [7, 2, 4]], [[-100, 1], [0, 2, -100]], 9)
    yield case([[5], [7, 0, 4]], [[1], [0, 2, 1]], 0)
    yield case([[6, 1], [1, 9, 1]], [[1, 2], [3, 1, 0]], 1)
    yield case([[5], [7, 0, 1]], [[1], [0, 2, 1]], 9)
    yield case([[6, 3], [8]], [[-100, -100], [-100]], 2)
    for lengths in length_patterns(rng):
        tags = [rng.choices([-100, 0, 1, 2, 3], k=length) for length in lengths]
        yield case(random_rows(rng, lengths), tags, rng.choice([1, 3, -1]))
    reordered = {"labels": [2], "input_ids": [4]}
    yield {"features": [reordered, {"input_ids": [6, 7], "labels": [0, 1]}, reordered], "pad_id": 0}
    for rows in crowded_rows():
        yield case(rows, [[-100 * (1 - token) for token in row] for row in rows], 0)
        yield case(rows, rows, 9)
    yield case([[2**24 + 1], [3, 4]], [[2**24 + 1], [0, 1]], 2)  # too large for float32
    yield case(random_rows(rng, [2, 600]), random_rows(rng, [2, 600], 0, 6), 0)


def _tagged(features: Features, pad_id: int, label_pad: int = -100, side: str = "right") -> Batch:
    labels = padded(_column(features, "labels"), label_pad, side=side)
    return {**_inputs(_column(features, "input_ids"), pad_id, side=side), "labels": ints(labels)}


# By name: a whole module would also match its dataclasses' __init__, under no readable name.
_LIBRARY_PADDING = (
    *(
        f"transformers.data.data_collator.{name}"
        for name in (
            "default_data_collator",
            "torch_default_data_collator",
            "numpy_default_data_collator",
            "_torch_collate_batch",
            "DataCollatorWithPadding",
            "DataCollatorForTokenClassification",
            "DataCollatorForSeq2Seq",
            "DataCollatorForLanguageModeling",
            "DataCollatorWithFlattening",
        )
    ),
    "transformers.tokenization_utils_base.PreTrainedTokenizerBase.pad",
    "transformers.tokenization_utils_base.PreTrainedTokenizerBase._pad",
    "course_lib.batching.collator.PadCollator",
    "course_lib.batching.padding",
)

TOKEN_COLLATE = Exercise(
    id="token-collate",
    cases=_token_cases,
    expected=_tagged,
    forbids=_LIBRARY_PADDING,
    mistakes=[
        Mistake(
            "labels-padded-with-zero",
            "You padded the labels with 0, which is a real tag, so the loss would count the "
            "padding. It skips -100.",
            gives=partial(_tagged, label_pad=0),
        ),
        Mistake(
            "labels-padded-with-pad-id",
            "You padded the labels with pad_id. That is a token's id, and the loss would read it "
            "as a tag. It skips only -100.",
            gives=lambda features, pad_id: _tagged(features, pad_id, label_pad=pad_id),
        ),
        Mistake(
            "pad-id-ignored",
            "You padded the ids with 0, whatever pad_id says.",
            gives=lambda features, pad_id: _tagged(features, 0),
        ),
        Mistake(
            "padded-left",
            "The padding is on the left. Here it belongs after the tokens.",
            gives=partial(_tagged, side="left"),
        ),
        Mistake(
            "mask-from-ids",
            "A real token equals pad_id, and your mask hides it. Build the mask from the lengths, "
            "not from the values.",
            gives=_changing(
                _tagged, "attention_mask", lambda b, case: (b["input_ids"] != case["pad_id"]).long()
            ),
        ),
        Mistake(
            "mask-from-labels",
            "Your mask hides every token labelled -100. Such a token is left out of the loss, but "
            "the model must still read it. Build the mask from the lengths.",
            gives=_changing(_tagged, "attention_mask", lambda b, _: (b["labels"] != -100).long()),
        ),
        Mistake(
            "labels-from-ids",
            "A real token equals pad_id, and you wiped its label. Only the positions that you add "
            "should get -100.",
            gives=_changing(
                _tagged,
                "labels",
                lambda b, case: b["labels"].masked_fill(b["input_ids"] == case["pad_id"], -100),
            ),
        ),
        Mistake(
            "bool-mask",
            "Hugging Face's batches hold the mask as ones and zeros. `.long()` converts it.",
            when=lambda t: t.got.get("attention_mask").dtype == torch.bool,
        ),
        Mistake(
            "time-first",
            "Your batch is [T, B], which is what pad_sequence gives unless you ask it to put the "
            "batch first.",
            gives=lambda **inputs: {key: value.T for key, value in _tagged(**inputs).items()},
        ),
    ],
    hints=(
        "There are three fields. What goes in the padding of each, and who reads it?",
        "Before padding, a row's mask is a 1 for each id. That gives three ragged lists, to pad in "
        "the same way with three different values.",
        "Make each row a tensor, and call `pad_sequence(rows, batch_first=True, padding_value=...)`"
        " once a field. `torch.ones_like` makes a row of the mask.",
    ),
)


# seq2seq-batch

Pairs = list[tuple[str, str]]


@cache
def _pairs() -> Pairs:
    return [(pair.english, pair.chinese) for pair in data.translation_pairs()[:200]]


def _seq2seq_cases(rng: Random) -> Iterator[Inputs]:
    usual, pads_with_eos = _Tokenizer(translates=True), _Tokenizer(EOS, translates=True)
    short, longer_target = ("Yes.", "是的。"), ("I know.", "我早就知道了。")
    longer_source = ("You are quite right.", "对。")
    yield {"pairs": [short, longer_target], "tokenizer": usual}
    yield {"pairs": [longer_source, short, short], "tokenizer": usual}
    yield {"pairs": [longer_target], "tokenizer": usual}
    yield {"pairs": [short, longer_source], "tokenizer": pads_with_eos}
    # Real tokens with the ids 0 and 1, which look like padding.
    yield {"pairs": [short, ("No [PAD] ☃.", "不[PAD]☃。")], "tokenizer": pads_with_eos}
    yield {"pairs": rng.sample(_pairs(), 4), "tokenizer": usual}
    yield {"pairs": [short, ("No. " * 260, "不。" * 270)], "tokenizer": usual}


def _translated(pairs: Pairs, tokenizer: _Tokenizer, label_pad: int = -100) -> Batch:
    encode = tokenizer.load().encode
    sources, targets = ([encode(text) for text in texts] for texts in zip(*pairs))
    return {**_inputs(sources, tokenizer.pad_id), "labels": ints(padded(targets, label_pad))}


SEQ2SEQ_BATCH = Exercise(
    id="seq2seq-batch",
    cases=_seq2seq_cases,
    expected=_translated,
    run=_with_tokenizer,
    parameters=("pairs", "tokenizer"),
    mistakes=[
        Mistake(
            "labels-padded-with-pad-id",
            "The labels are padded with the pad id, so the model would be trained to write "
            "padding. The tokenizer does that; the seq2seq collator uses -100.",
            gives=lambda pairs, tokenizer: _translated(pairs, tokenizer, tokenizer.pad_id),
        ),
        Mistake(
            "eos-lost",
            "This tokenizer pads with [EOS], so turning every pad id into -100 also wipes the real "
            "[EOS]. The model would never learn to stop. Go by the lengths, not the values.",
            gives=_changing(
                _translated,
                "labels",
                lambda b, case: b["labels"].where(b["labels"] != case["tokenizer"].pad_id, -100),
            ),
        ),
        Mistake(
            "pad-id-ignored",
            "You padded the sources with 0, whatever the tokenizer says. Take the id from the one "
            "that is passed in, which need not be the notebook's own.",
            gives=lambda pairs, tokenizer: _translated(pairs, _Tokenizer(translates=True)),
        ),
        Mistake(
            "sides-swapped",
            "The targets are in input_ids. The first text of each pair is the source, and the "
            "second makes the labels.",
            gives=lambda pairs, tokenizer: _translated([(t, s) for s, t in pairs], tokenizer),
        ),
        Mistake(
            "no-labels",
            "Your batch has no `labels`. The tokenizer makes them from a text that is passed as "
            "text_target. A second positional text is only joined on to the first.",
            when=lambda t: t.got.get("labels") is None,
        ),
        Mistake(
            "wrong-collator",
            "Some rows are still ragged. The labels need padding, to a width of their own: "
            "DataCollatorWithPadding does not pad them, and the token collator pads them to the "
            "sources' width.",
            raises="Unable to create tensor.*`labels`|^ValueError: expected sequence of length",
        ),
        Mistake(
            "columns",
            "The collator was given the tokenizer's output for the whole batch. It wants a list, "
            "with one feature for each pair.",
            raises="KeyError: 0|tokenizers.Encoding",
        ),
    ],
    hints=(
        "The sources and the targets are both ragged. Do they need the same width, or the same "
        "padding value?",
        "Tokenize each pair into one feature, without padding. Then hand the list to the collator "
        "that gives labels a width of their own.",
        "`tokenizer(source, text_target=target)` makes a feature, and "
        "`DataCollatorForSeq2Seq(tokenizer)` is the collator.",
    ),
)


# keeping-collator


@dataclass(frozen=True)
class _NamedCollator:
    """Stands for one of Hugging Face's collators in a case."""

    name: str

    def __repr__(self) -> str:
        return f"{self.name}(tokenizer)"

    def load(self) -> Any:
        import transformers

        return getattr(transformers, self.name)(_Tokenizer().load())


def _keeping_cases(rng: Random) -> Iterator[Inputs]:
    def case(keep: tuple[str, ...], name: str = "DataCollatorWithPadding", **fields: Any) -> Inputs:
        features = [dict(zip(fields, values)) for values in zip(*fields.values())]
        return {"collator": _NamedCollator(name), "keep": keep, "features": features}

    rows = [[5], [7, 4]]
    yield case(("text",), input_ids=rows, text=["b", "a c"])
    yield case(("id",), id=rng.sample(range(100), 2), input_ids=rows, label=[1, 0])
    yield case(("text",), input_ids=rows[1:], text=["a c"], weight=[0.5])
    yield case((), input_ids=rows, label=[2, 0])
    yield case(("label_text",), input_ids=rows, label=[1, 0], label_text=["yes", ""])
    yield case(("label", "span"), input_ids=rows, label=[0, 1], span=[ints([0, 1]), ints([2])])
    reordered = [{"input_ids": [5], "id": 0, "text": "a"}, {"text": "b", "id": 1, "input_ids": [7]}]
    yield case(("text", "id")) | {"features": reordered}
    yield case(
        ("words", "note"),
        "DataCollatorForTokenClassification",
        input_ids=random_rows(rng, [2, 3, 2]),
        words=[["in", "paris"], ["rain"], ["in", "paris"]],
        labels=[[0, 3], [5, -100, -100], [0, 3]],
        note=[None, "split", None],
    )


def _kept(collator: _NamedCollator, keep: tuple[str, ...], features: Features) -> Batch:
    rest = copy_of(features)
    kept = {key: [feature.pop(key) for feature in rest] for key in keep}
    return {**collator.load()(rest), **kept}


def _use_keeping_collator(
    answer: Any, collator: _NamedCollator, keep: tuple[str, ...], features: Features
) -> Any:
    keeping, later = answer(collator.load(), keep), copy_of(features[-1:])
    expected, batch = _kept(collator, keep, features), keeping(features)
    if not same(expected, batch):
        return batch
    for key in keep:
        if not isinstance(batch[key], list):
            headline = f"{key} should be a plain list, but yours is {kind_of(batch[key])}."
            raise Wrong("not-a-list", headline, "The values are right. `list(...)` converts it.")
    first = copy_of(batch)
    _require_second_batch(keeping, later, _kept(collator, keep, later))
    return first


def _require_second_batch(keeping: Any, features: Features, expected: Batch) -> None:
    """A collator is used again and again."""
    call = "in the second batch, of the last feature alone,"
    advice = (
        "The first batch was right. A call may have any number of features, and must use no others."
    )
    try:
        batch = keeping(features)
    except Exception as error:
        headline = f"{call} your answer raised {type(error).__name__}."
        raise Wrong("second-batch", headline, advice, f"  {summary(error)}") from error
    if difference := first_difference(expected, batch):
        wrong = describe(difference, expected, batch, (), 0.0)
        raise Wrong("second-batch", f"{call} {wrong.headline}", advice, wrong.evidence)


KEEPING_COLLATOR = Exercise(
    id="keeping-collator",
    name="KeepingCollator",
    cases=_keeping_cases,
    expected=_kept,
    run=_use_keeping_collator,
    parameters=("collator", "keep"),
    mistakes=[
        Mistake(
            "left-in",
            "The inner collator met a field that cannot become a tensor. Give it copies of the "
            "features, without any of the keys in `keep`.",
            raises="Unable to create tensor",
        ),
        Mistake(
            "not-put-back",
            "A kept field is missing from the batch. After collating, add a list for each key in "
            "`keep`.",
            when=lambda t: "input_ids" in t.got and any(k not in t.got for k in t.inputs["keep"]),
        ),
        Mistake(
            "kept-as-tensor",
            "A kept field has become a tensor. `keep` says what stays a plain list, whatever the "
            "type of its values.",
            when=lambda t: any(isinstance(t.got.get(key), Tensor) for key in t.inputs["keep"]),
        ),
        Mistake(
            "field-lost",
            "A field that is not in `keep` has gone. The inner collator should get all of the "
            "others, and all that it returns belongs in the batch.",
            when=lambda t: set(t.got.keys()) < set(t.expected),
        ),
    ],
    hints=(
        "Each feature has two kinds of field. Where does each kind go, and where do they meet?",
        "Build a list for each kept key, and new dicts that lack those keys. Collate the new "
        "dicts, and merge. `pop` would take the fields out of the Dataset's own samples.",
        "`{k: v for k, v in feature.items() if k not in self.keep}` is a copy without them, and "
        "`{**a, **b}` merges two mappings.",
    ),
)


# token-dropout


def _dropout_cases(rng: Random) -> Iterator[Inputs]:
    def case(rows: Rows, p: float, calls: int = 1, **options: Any) -> Inputs:
        features = _labelled(rng, [[CLS, *row, SEP] for row in rows])
        return {"tokenizer": _Tokenizer(**options), "p": p, "features": features, "calls": calls}

    yield case([[7, 9], [8]], 0.0, calls=16)  # enough that no other slip drops all by chance
    yield case([[7, 9], [8]], 1.0)
    yield case([[5, SEP, MASK, 9], [UNK, 3999], []], 1.0, side="left")
    yield case([[6], [8, 5]], 1.0, pad_id=SEP)
    yield case([[7, 60, 50, 9]], 1.0, pad_id=50)  # special ids need not be the lowest
    yield case([[7, 70, 9]], 1.0, unk_id=70)
    yield case(random_rows(rng, [64] * 15 + [40]), 0.25, calls=2)
    yield case(random_rows(rng, [64] * 16), 0.9)
    # Only very short rows tell a draw for each token from a fixed share of the row or the batch.
    yield case([[7, 7]] * 64, 0.5, calls=2)
    yield case([[7]], 0.5, calls=64)


def _use_dropout(
    answer: Any, tokenizer: _Tokenizer, p: float, features: Features, calls: int
) -> list[Any]:
    collator = answer(tokenizer.load(), p)
    return [copy_of(collator(features)) for _ in range(calls)]


def _dropped_cells(clean: Batch, batch: Any, tokenizer: _Tokenizer) -> Tensor:
    """Where the batch has [UNK] for an ordinary token. Any other change is wrong."""
    difference = first_difference(clean, batch)
    if difference is None or difference.kind == "values":
        difference = first_difference(clean, {**batch, "input_ids": clean["input_ids"]})
    if difference:
        wrong = describe(difference, clean, batch, (), 0.0)
        wrong.advice = "Apart from the dropped ids, return just what DataCollatorWithPadding would."
        raise wrong
    before, after = clean["input_ids"], batch["input_ids"].cpu()
    changed, real = before != after, clean["attention_mask"].bool()
    if not changed.any():
        return changed
    faults = {
        "padding-changed": (~real, "is padding", "Pad as the tokenizer says, and leave it so."),
        "special-dropped": (
            tokenizer.is_special(before),
            "is a special token",
            "The model relies on these, wherever they stand. Spare every id in all_special_ids.",
        ),
        "not-unk": (
            after != tokenizer.unk_id,
            "is an ordinary token",
            f"A dropped token becomes tokenizer.unk_token_id, which is {tokenizer.unk_id}.",
        ),
    }
    for name, (cells, what, advice) in faults.items():
        if (changed & cells).any():
            row, column = (changed & cells).nonzero()[0].tolist()
            headline = f"input_ids[{row}, {column}] {what}, and it became {after[row, column]}."
            evidence = table({"only padded": lines_of(before), "your input_ids": lines_of(after)})
            raise Wrong(name, headline, advice, evidence)
    return changed


def _pairs_differ(dropped: Tensor, ordinary: Tensor, axis: int) -> Tensor:
    """Whether the two fates differ, for disjoint pairs of ordinary neighbours along an axis."""
    start = 1 if axis == 2 else 0  # past [CLS]
    dropped, ordinary = (cells.movedim(axis, 0)[start:] for cells in (dropped, ordinary))
    first, second = slice(0, len(dropped) - 1, 2), slice(1, None, 2)
    return (dropped[first] != dropped[second])[ordinary[first] & ordinary[second]]


_SHARED_DRAWS = (
    (
        "same-every-call",
        "two calls drop the same tokens.",
        "Every epoch would see the same batch. Do not set a seed or reuse a draw inside __call__.",
    ),
    (
        "same-every-row",
        "every row drops the same positions.",
        "One draw is shared by a whole column. Draw a number for every token, [B, T].",
    ),
    (
        "whole-rows",
        "each row is dropped whole or not at all.",
        "One draw is shared by a whole row. Draw a number for every token, [B, T].",
    ),
)


def _verify_dropout(trial: Trial) -> None:
    p, tokenizer = trial.inputs["p"], trial.inputs["tokenizer"]
    clean, cells = _classified(trial.inputs["features"], tokenizer), []
    for call, batch in enumerate(trial.got, 1):
        try:
            cells.append(_dropped_cells(clean, batch, tokenizer))
        except Wrong as wrong:
            if call > 1:
                wrong.headline = f"in call {call}, {wrong.headline}"
            raise
    dropped = torch.stack(cells)  # [calls, B, T]
    ordinary = ~tokenizer.is_special(clean["input_ids"]).expand_as(dropped)
    fates = dropped[ordinary]
    pairs = [_pairs_differ(dropped, ordinary, axis) for axis in range(3)]
    if fates.any() and not fates.all():
        for differ, words in zip(pairs, _SHARED_DRAWS):
            # Without a shared draw, this many pairs all agree far less often than once in 10**12.
            if len(differ) > 500 and not differ.any():
                raise Wrong(*words)
    if is_unlikely(fates, p):
        headline = f"with p = {p}, you dropped {fates.sum()} of {len(fates)} ordinary tokens"
        headline += f" in {len(dropped)} calls." if len(dropped) > 1 else "."
        if p == 0 and fates.all():
            advice = "p is the chance of being dropped, not kept. Is your comparison reversed?"
            raise Wrong("inverted", headline, advice)
        advice = (
            "Each one needs a draw of its own, uniform between 0 and 1, to compare with p: "
            "`torch.rand`, not `torch.randn`. A token is ordinary unless its id is in "
            "all_special_ids."
        )
        raise Wrong("wrong-rate", headline, advice)
    if any(len(differ) and is_unlikely(differ, 2 * p * (1 - p)) for differ in pairs):
        raise Wrong(
            "not-independent",
            "whether one token is dropped depends on what happens to another.",
            "Do not drop a fixed share of each row, or choose by id. Give every token a draw of "
            "its own.",
        )


TOKEN_DROPOUT = Exercise(
    id="token-dropout",
    name="TokenDropout",
    cases=_dropout_cases,
    verify=_verify_dropout,
    run=_use_dropout,
    parameters=("tokenizer", "p"),
    hints=(
        "Two things must both be true of a token before it becomes [UNK]. What are they?",
        "Pad first. Then make two bool tensors in the shape of the ids: one that is True with "
        "probability p, and one that is True at special tokens. Combine them, and overwrite.",
        "`torch.rand(ids.shape) < p` is the first, and `torch.isin(ids, torch.tensor(...))` the "
        "second. `masked_fill` overwrites.",
    ),
)


LESSON = Lesson(
    exercises=[
        TEXT_FEATURES,
        PADDING_COLLATOR,
        TOKEN_COLLATE,
        SEQ2SEQ_BATCH,
        KEEPING_COLLATOR,
        TOKEN_DROPOUT,
    ],
    predictions={
        "default-data-collator-labels": Question(
            "The ratings are 4 and 2.5. What does `default_data_collator` make of them?",
            {
                "`[4.0, 2.5]`": "It would if the first were written 4.0. It looks at no other.",
                "`[4, 2]`": "The first label is an int, so all of them are made ints.",
                "An error": "That would be kinder. The 2.5 is cut to fit, without a word.",
            },
            right="`[4, 2]`",
        ),
        "collator-max-length": Question(
            "The rows have 3 and 5 ids. How wide is the batch from "
            "`DataCollatorWithPadding(tokenizer, max_length=4)`?",
            {
                "4": "That is what the name suggests, but this collator never cuts a row.",
                "It raises an error": 'It would with `padding="max_length"`, which leaves rows of '
                "4 and 5.",
                "5": "By default it pads to the longest row, and `max_length` is ignored.",
            },
            right="5",
        ),
        "tags-padded-with-zero": Question(
            "We train and score a tagger with its tags padded with 0. Against the same run with "
            "-100, what accuracy will it report?",
            {
                "Higher": "The padding is now scored, and it is very easy to get right.",
                "About the same": "On the real words, yes. But the score now counts padding too.",
                "Lower": "That would at least give the bug away. But padding is easy to tag.",
            },
            right="Higher",
        ),
    },
    quiz=[
        Question(
            "Some of your texts are longer than the model's 512 positions. Where do you cut them?",
            {
                "In the collator, with `max_length=512`": "That option only ever adds padding.",
                "In the batch, with `ids[:, :512]`": "That fits, but long rows lose their `[SEP]`.",
                "In the call to the tokenizer": "With `truncation=True` it cuts the text and "
                "keeps the special tokens.",
            },
            right="In the call to the tokenizer",
        ),
        Question(
            '`DataCollatorWithPadding` says to "activate truncation and/or padding" on samples '
            "with a tag for each token. What mends it?",
            {
                "A different collator": "The tags are ragged, and this one does not pad labels. "
                "`DataCollatorForTokenClassification` does.",
                "Setting `padding=True`": "It is on already, and it does not reach the labels.",
                "Renaming `labels` to `label`": "They would be just as ragged under that name.",
            },
            right="A different collator",
        ),
        Question(
            "A token has 1 in `attention_mask` and -100 in `labels`. What does that mean?",
            {
                "It is padding that the mask has missed": "Real tokens get -100 too: `[CLS]`, or "
                "the second piece of a word.",
                "It is read, but not scored": "The mask is for the model, and -100 for the loss.",
                "It is scored, but not read": "The other way round: 1 means read, and -100 means "
                "skip in the loss.",
            },
            right="It is read, but not scored",
        ),
        Question(
            "Your tagger's accuracy rises when you raise the evaluation batch size. What do you "
            "suspect?",
            {
                "Larger batches give the model more context": "Rows do not see each other. A "
                "sample's result should not depend on its batch.",
                "The collator truncates long rows": "None of these collators cuts a row.",
                "Padded labels are being scored": "Larger batches have more padding. If its label "
                "is a real tag, each padded position is a free right answer.",
            },
            right="Padded labels are being scored",
        ),
        Question(
            "Why hide tokens in the collator, and not once when you tokenize?",
            {
                "Each epoch gets a new choice": "A collator runs for every batch, so the same "
                "sample is a different puzzle each time.",
                "The tokens must be padded first": "Padding is never hidden, so it does not matter "
                "which comes first.",
                "Evaluation is then left alone": "Only if you give it a different collator.",
            },
            right="Each epoch gets a new choice",
        ),
    ],
)
