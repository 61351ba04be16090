"""Lesson 16: the capstone, one pipeline from raw text to a fine-tuned model."""

import copy
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from functools import cache, partial
from numbers import Integral
from random import Random
from typing import Any

import torch
from torch import Tensor, nn

from course_lib import data
from course_lib.checking.cases import (
    crowded_rows,
    ints,
    length_patterns,
    padded,
    random_floats,
    random_rows,
)
from course_lib.checking.exercise import Exercise, Inputs, Lesson, Mistake, Question, Trial, Wrong
from course_lib.checking.render import brief, kind_of, lines_of, table

Rows = list[tuple[str, str]]
Features = list[dict[str, Any]]
Batch = dict[str, Any]
Plan = list[list[int]]

CLS, SEP = 2, 3  # of the English tokenizer


# capstone-features

_tokenizer = cache(data.english_tokenizer)


@cache
def _sentences() -> list[str]:
    return data.author_sentences().texts[:200]


def _feature_cases(rng: Random) -> Iterator[Inputs]:
    def case(rows: Rows, classes: list[str], max_length: int) -> Inputs:
        return {"rows": rows, "classes": classes, "max_length": max_length}

    yield case([("No", "sea"), ("It was late.", "town")], ["town", "sea"], 8)
    yield case([("It was late.", "sea")], ["town", "sea"], 4)
    yield case([("It was late.", "b"), ("No", "c"), ("It was late.", "b")], ["a", "b", "c"], 6)
    yield case([("", "0"), ("No", "Sea")], ["sea", "Sea", "0"], 5)
    yield case([(" Café, 你!", "sea"), ("No", "sea air")], ["sea air", "", "sea"], 7)
    yield case([("It was late.", "sea")], ["sea"], 3)
    names = rng.sample("abcde", 5)
    rows = [(text, rng.choice(names)) for text in rng.sample(_sentences(), 4)]
    yield case(rows, names, rng.randint(9, 30))
    yield case([("It was late. " * 40, "sea")], ["sea"], 150)


def _run_features(answer: Any, rows: Rows, classes: list[str], max_length: int) -> Any:
    tokenizer = _tokenizer()
    tokenizer.truncation_side = "right"  # An earlier answer may have changed it.
    return answer(rows, classes, tokenizer, max_length)


def _features(
    rows: Rows,
    classes: list[str],
    max_length: int,
    cut: Callable[[list[int], int], list[int]] = lambda ids, n: [*ids[:-1][: n - 1], SEP],
) -> Features:
    return [
        {"input_ids": cut([CLS, *data.encode(text), SEP], max_length), "label": classes.index(name)}
        for text, name in rows
    ]


def _only_labels_differ(trial: Trial) -> bool:
    return all(
        set(got) == set(wanted)
        and got["input_ids"] == wanted["input_ids"]
        and isinstance(got["label"], Integral)
        for got, wanted in zip(trial.got, trial.expected, strict=True)
    )


FEATURES = Exercise(
    id="capstone-features",
    cases=_feature_cases,
    expected=_features,
    run=_run_features,
    parameters=("rows", "classes", "tokenizer", "max_length"),
    mistakes=[
        Mistake(
            "label-is-name",
            "Your label is still the name of the class. A tensor cannot hold a string, so give "
            "its position in `classes`.",
            when=lambda t: isinstance(t.got[0]["label"], str),
        ),
        Mistake(
            "own-numbering",
            "The ids are right, but a label is not the position of its row's class in `classes`, "
            "counted from 0. Another split has other rows, and only that list numbers both alike.",
            when=_only_labels_differ,
        ),
        Mistake(
            "extra-keys",
            "Your features have an `attention_mask`. Keep only the tokenizer's `input_ids`: the "
            "collator will make the mask when it knows the width.",
            when=lambda t: "attention_mask" in t.got[0],
        ),
        Mistake(
            "padded",
            "These features are padded already. The collator would take that padding for text, "
            "and the sampler could not tell short rows from long.",
            when=lambda t: any(feature["input_ids"][-1] == 0 for feature in t.got),
        ),
        Mistake(
            "not-truncated",
            "Nothing was cut. The tokenizer needs to be told both to truncate, and where.",
            gives=partial(_features, cut=lambda ids, n: ids),
        ),
        Mistake(
            "sliced",
            "Your slice cuts off [SEP]. Let the tokenizer truncate, and it keeps the last token.",
            gives=partial(_features, cut=lambda ids, n: ids[:n]),
        ),
    ],
    hints=(
        "The training rows and the held-out rows are converted in separate calls. What makes a "
        "class get the same number in both?",
        "Tokenize each text with truncation and no padding, and keep only its ids. Look the name "
        "up in `classes`.",
        '`tokenizer(text, truncation=True, max_length=...)["input_ids"]`, and `classes.index`.',
    ),
)


# capstone-collate


def _collate_cases(rng: Random) -> Iterator[Inputs]:
    def case(rows: list[list[int]], pad_id: int, labels: list[int] | None = None) -> Inputs:
        features: Features = [{"input_ids": row} for row in rows]
        for feature, label in zip(features, labels or []):
            feature["label"] = label
        return {"features": features, "pad_id": pad_id}

    yield case([[5], [7, 2, 4]], 0, [1, 2])
    yield case([[5], [7, 2, 4]], 0)
    yield case([[5], [7, 9, 4]], 9, [0, 1])  # a first label of 0 is still a label
    yield case([[0, 6, 1], [8]], 1, [0, 0])
    yield case([[6, 8]], 1)
    yield case([[1], [0, 1, 0]], 2, [1, 0])
    for rows in crowded_rows():
        yield from (case(rows, pad_id) for pad_id in (0, 9))
    for lengths in length_patterns(rng):
        labels = [rng.randrange(3) for _ in lengths]
        yield case(random_rows(rng, lengths), rng.choice([0, 1]), labels)


def _collated(features: Features, pad_id: int, side: str = "right") -> Batch:
    rows = [feature["input_ids"] for feature in features]
    batch = {
        "input_ids": ints(padded(rows, pad_id, side=side)),
        "attention_mask": ints(padded([[1] * len(row) for row in rows], 0, side=side)),
    }
    if "label" in features[0]:
        batch["labels"] = ints([feature["label"] for feature in features])
    return batch


COLLATE = Exercise(
    id="capstone-collate",
    cases=_collate_cases,
    expected=_collated,
    mistakes=[
        Mistake(
            "labels-required",
            "You read `label` from a dict that has none. The features of new texts have none, and "
            "the batch's own key is `labels`. Look before you read it.",
            raises="KeyError: 'label'",
        ),
        Mistake(
            "not-renamed",
            "A feature has a `label`, but the batch needs `labels`. Its keys become the names of "
            "the model's arguments.",
            when=lambda t: "label" in t.got,
        ),
        Mistake(
            "labels-invented",
            "These features have no labels, so leave the key out altogether.",
            when=lambda t: "labels" in t.got and "labels" not in t.expected,
        ),
        Mistake(
            "zero-is-no-label",
            "The labels went missing when the first was 0. Python counts 0 as false, so ask "
            "whether the key is there, not whether its value is true.",
            when=lambda t: "labels" not in t.got and t.expected["labels"][0] == 0,
        ),
        Mistake(
            "pad-id-ignored",
            "You padded with 0, whatever pad_id says. Each tokenizer has a pad id of its own.",
            gives=lambda features, pad_id: _collated(features, 0),
        ),
        Mistake(
            "padded-left",
            "The padding is on the left. BERT numbers positions from the first column, so that "
            "would change its result even with a mask.",
            gives=partial(_collated, side="left"),
        ),
        Mistake(
            "mask-from-ids",
            "A real token happens to equal pad_id, and your mask hides it. Make the mask from the "
            "lengths, before you pad.",
            gives=lambda features, pad_id: {
                "attention_mask": (_collated(features, pad_id)["input_ids"] != pad_id).long()
            },
        ),
    ],
    hints=(
        "Which two keys does every batch have, and how can you tell whether it has the third?",
        "Pad the ids with `pad_id`, and a row of ones for each with 0. Add the labels only if the "
        "first feature has that key.",
        '`pad_sequence(rows, batch_first=True, padding_value=...)`, and `"label" in features[0]`.',
    ),
)


# capstone-model


@cache
def _parts(num_classes: int) -> tuple[Any, nn.Module]:
    """A real BERT and a head, with weights large enough for any leak to show."""
    from transformers import BertConfig, BertModel

    sizes = dict(hidden_size=8, intermediate_size=8, num_hidden_layers=1, num_attention_heads=1)
    config = BertConfig(vocab_size=100, max_position_embeddings=16, **sizes)
    encoder, head = BertModel(config, add_pooling_layer=False).eval(), nn.Linear(8, num_classes)
    rng = Random(0)
    for name, weight in [*encoder.named_parameters(), *head.named_parameters()]:
        if "LayerNorm" not in name:
            weight.data = random_floats(rng, *weight.shape, scale=0.5)
    return encoder, head


def _model_cases(rng: Random) -> Iterator[Inputs]:
    def case(rows: list[list[int]], labels: list[int] | None, pad_id: int = 0) -> Inputs:
        batch = _collated([{"input_ids": row} for row in rows], pad_id)
        return {**batch, "labels": None if labels is None else ints(labels), "num_classes": 3}

    yield case([[5, 8], [7, 2, 4, 9]], [2, 0])
    yield case([[5, 8], [7, 2, 4, 9]], None)
    yield case([[6, 0, 3]], [0])
    yield case([[5], [7, 1, 4], [9, 6]], [0, 2, 1], pad_id=1)
    yield {**case([[5, 8], [7]], [4, 0]), "num_classes": 5}
    lengths = rng.sample(range(1, 10), 4)
    yield case(random_rows(rng, lengths), [rng.randrange(3) for _ in lengths])


def _run_model(answer: Any, num_classes: int, **batch: Any) -> Any:
    encoder, head = copy.deepcopy(_parts(num_classes))
    model = answer(encoder, head)
    if not isinstance(model, nn.Module):
        raise Wrong("not-a-module", f"your class should make an nn.Module, not {kind_of(model)}.")
    outputs = model.eval()(**{key: value for key, value in batch.items() if value is not None})
    loss = outputs.get("loss") if isinstance(outputs, Mapping) else None
    if isinstance(loss, Tensor) and batch["labels"] is not None:
        if loss.requires_grad:
            loss.sum().backward()
        for name, part in {"encoder": encoder, "head": head}.items():
            if all(weight.grad is None for weight in part.parameters()):
                raise Wrong(
                    "no-gradient",
                    f"no gradient reaches the {name}, so it would not be fine-tuned.",
                    f"Is `self.{name}` used? `torch.no_grad()`, `.detach()` and `torch.tensor(...)`"
                    " all cut the graph.",
                )
    return outputs


@torch.no_grad()
def _outputs(
    input_ids: Tensor,
    attention_mask: Tensor,
    labels: Tensor | None,
    num_classes: int,
    sees_padding: bool = False,
    pool: Callable[[Tensor, int], Tensor] = lambda steps, length: steps[:length].mean(0),
    finish: Callable[[Tensor], Tensor] = lambda logits: logits,
) -> Batch:
    """Row by row. By default the encoder is shown no padding and only real steps are averaged."""
    encoder, head = _parts(num_classes)
    rows = []
    for ids, mask in zip(input_ids, attention_mask):
        shown = torch.ones_like(mask) if sees_padding else mask
        steps = encoder(ids[None], attention_mask=shown[None]).last_hidden_state[0]
        rows.append(finish(head(pool(steps, int(mask.sum())))))
    if labels is None:
        return {"logits": torch.stack(rows)}
    losses = [row.logsumexp(0) - row[label] for row, label in zip(rows, labels)]
    return {"logits": torch.stack(rows), "loss": torch.stack(losses).mean()}


def _plain_mean(steps: Tensor, length: int) -> Tensor:
    return steps.mean(0)


MODEL = Exercise(
    id="capstone-model",
    name="CapstoneModel",
    cases=_model_cases,
    expected=_outputs,
    run=_run_model,
    parameters=("encoder", "head"),
    mistakes=[
        Mistake(
            "encoder-unmasked",
            "Your mean skips the padding, but the real tokens have already attended to it. The "
            "encoder needs the mask as well.",
            gives=partial(_outputs, sees_padding=True),
        ),
        Mistake(
            "mean-unmasked",
            "The encoder has the mask, but it still gives a vector at each padded step, and your "
            "mean counts those. The mean needs the mask as well.",
            gives=partial(_outputs, pool=_plain_mean),
        ),
        Mistake(
            "mask-unused",
            "The mask is not used at all. Both the encoder and the mean need it.",
            gives=partial(_outputs, sees_padding=True, pool=_plain_mean),
        ),
        Mistake(
            "divided-by-width",
            "The padding is out of your sum, but still in your count. Divide each row by its own "
            "number of real tokens.",
            gives=partial(_outputs, pool=lambda steps, length: steps[:length].sum(0) / len(steps)),
        ),
        Mistake(
            "first-step",
            "You give the head the vector of [CLS] alone. Many classifiers do, but this one takes "
            "the mean of all real steps.",
            gives=partial(_outputs, pool=lambda steps, length: steps[0]),
        ),
        Mistake(
            "probabilities",
            "You took probabilities. Return the head's output as it is, and give the same to "
            "cross_entropy, which applies the softmax itself.",
            gives=partial(_outputs, finish=lambda logits: logits.softmax(0)),
        ),
        Mistake(
            "labels-required",
            "This batch has no labels, so there is no loss to take. Return the logits alone.",
            raises="cross_entropy.*NoneType",
        ),
        Mistake(
            "loss-without-labels",
            "This batch has no labels, so leave the key `loss` out altogether.",
            when=lambda t: "loss" in t.got and "loss" not in t.expected,
        ),
    ],
    hints=(
        "At which two places do a row's steps get mixed with one another?",
        "Run the encoder with the mask, average with the mask, and apply the head. Take a loss "
        "only when there are labels.",
        "`masked_mean(steps, attention_mask)` gives `[B, D]`, and `F.cross_entropy(logits, "
        "labels)` the loss.",
    ),
)


# capstone-plan

_SEEDS = (0, 1, 2, 3, 4, 5, 0)  # the first comes again, to see whether its plan does


def _waste(plan: Plan, lengths: list[int]) -> float:
    cells = sum(len(batch) * max(lengths[i] for i in batch) for batch in plan)
    return 1 - sum(lengths) / cells


def _sorted_waste(lengths: list[int], batch_size: int) -> float:
    """The worse of the two directions, since either is sorting."""
    order = sorted(range(len(lengths)), key=lengths.__getitem__)
    return max(
        _waste([way[i : i + batch_size] for i in range(0, len(way), batch_size)], lengths)
        for way in (order, order[::-1])
    )


def _plan_cases(rng: Random) -> Iterator[Inputs]:
    def case(lengths: list[int], batch_size: int, budget: float) -> Inputs:
        return {"lengths": lengths, "batch_size": batch_size, "budget": budget}

    yield case([2, 8, 2, 8, 5], 2, 0.15)
    yield case([3], 4, 0.1)
    yield case([1, 9, 4, 1, 9, 4, 1, 9, 4], 3, 0.0)
    yield case([9, 1, 7, 2, 30, 4], 2, 0.01)  # out of reach
    yield case([4, 1, 2], 1, 0.1)
    skewed = [round(rng.lognormvariate(3, 0.7)) + 1 for _ in range(62)]
    for room in (0.0, 0.05, 0.15):
        yield case(list(skewed), 4, round(_sorted_waste(skewed, 4) + room + 0.005, 2))
    yield case(rng.sample(range(60, 108), 48), 4, 0.6)  # no plan can waste half
    yield case(rng.sample(range(1, 49), 48), 4, 0.0)  # only the order of the batches can vary


def _run_plan(answer: Any, lengths: list[int], batch_size: int, budget: float) -> list[Any]:
    return [copy.deepcopy(answer(lengths, batch_size, budget, seed)) for seed in _SEEDS]


def _verify_batches(
    plan: Any, seed: int, lengths: list[int], batch_size: int, budget: float
) -> None:
    def wrong(mistake: str, headline: str, advice: str) -> Wrong:
        return Wrong(
            mistake, headline, advice, table({f"your batches, seed {seed}": lines_of(plan)})
        )

    if not isinstance(plan, list | tuple) or not all(
        isinstance(batch, list | tuple) and all(isinstance(i, Integral) for i in batch)
        for batch in plan
    ):
        headline = f"the result should be a list of lists of ints, but yours is {kind_of(plan)}."
        raise wrong("type", headline, "Each batch is a plain list of indices into `lengths`.")
    counts = Counter(i for batch in plan for i in batch)
    if strays := [i for i in counts if not 0 <= i < len(lengths)]:
        headline = f"{strays[0]} is not an index of `lengths`."
        advice = f"A batch holds indices, from 0 to {len(lengths) - 1}, and not the lengths."
        raise wrong("not-indices", headline, advice)
    for index in range(len(lengths)):
        if counts[index] != 1:
            raise wrong(
                "not-once",
                f"index {index} appears {counts[index]} times, and should appear once.",
                "An epoch trains on each sample once. Print the indices after each step, to see "
                "where this one goes astray.",
            )
    sizes = [len(batch) for batch in plan]
    if max(sizes) > batch_size or min(sizes) == 0 or len(sizes) - sizes.count(batch_size) > 1:
        raise wrong(
            "batch-sizes",
            f"your batches have the sizes {brief(sizes)}.",
            f"All but one should hold {batch_size}, and none more or nothing. If you cut pools, "
            "make each a whole number of batches, or it leaves a short one.",
        )
    waste, reachable = _waste(list(plan), lengths), _sorted_waste(lengths, batch_size)
    if waste > max(budget, reachable) + 1e-6:
        raise wrong(
            "over-budget",
            f"your batches are {waste:.2%} padding, and the budget is {budget:.2%}.",
            f"Sorting by length would waste at most {reachable:.1%}. Measure the batches that you "
            "made, and sort within larger pools while they are over the budget.",
        )


def _verify_plans(trial: Trial) -> None:
    lengths = trial.inputs["lengths"]
    for seed, plan in zip(_SEEDS, trial.got):
        _verify_batches(plan, seed, **trial.inputs)
    *plans, again = ([list(batch) for batch in plan] for plan in trial.got)
    if again != plans[0]:
        raise Wrong(
            "not-repeatable",
            "two calls with seed 0 gave different batches.",
            "A run could not be repeated. Take all of your randomness from `seed`.",
            table({"first": lines_of(plans[0]), "second": lines_of(again)}),
        )
    if len(again) < 12:
        return  # With few batches, chance alone could look like any of the faults below.
    widths = [[max(lengths[i] for i in batch) for batch in plan] for plan in plans]
    evidence = table({f"widths, seed {n}": [brief(row)] for n, row in enumerate(widths[:2])})
    in_order = [n for n, row in enumerate(widths) if row in (sorted(row), sorted(row)[::-1])]
    # Twelve different widths fall in order by chance one time in 200 million.
    if len(in_order) == len(plans) or any(len(set(widths[n])) >= 12 for n in in_order):
        seed = in_order[0]
        raise Wrong(
            "in-length-order",
            f"with seed {seed}, your batches come in order of length.",
            "Such an epoch ends on one kind of text. Shuffle the batches after cutting, whatever "
            "the seed.",
            table({"widths": [brief(widths[seed])]}),
        )
    if all(list(map(set, plan)) == list(map(set, again)) for plan in plans):
        advice = "Every epoch would be the same. Let `seed` drive the shuffles."
        raise Wrong("seed-ignored", "every seed gives the same batches.", advice, evidence)
    is_roomy = 1 - min(lengths) / max(lengths) < trial.inputs["budget"]
    if is_roomy and len({frozenset(map(frozenset, plan)) for plan in plans}) == 1:
        raise Wrong(
            "same-mates",
            "every seed puts the same samples together.",
            "A plain shuffle is within this budget, so there was no need to sort everything. "
            "Shuffle the indices first, and start with small pools.",
        )


PLAN = Exercise(
    id="capstone-plan",
    cases=_plan_cases,
    run=_run_plan,
    verify=_verify_plans,
    parameters=("lengths", "batch_size", "budget", "seed"),
    hints=(
        "What is the waste when a pool is one batch, and what when it is all of the samples?",
        "Shuffle the indices once. Sort within pools of one batch, cut, and measure. While that is "
        "over the budget and a pool is not yet everything, double the pool. Then shuffle the "
        "batches.",
        "`rng = random.Random(seed)` has `shuffle`, and `sorted(pool, key=lambda i: lengths[i])` "
        "sorts indices. Once padded, a batch has `len(batch)` times its longest length in tokens.",
    ),
)


# capstone-predict


class _FirstId(nn.Module):
    """Predicts each row's first id, so that a verdict is easy to follow, and notes each call."""

    def __init__(self) -> None:
        super().__init__()
        self.scores = nn.Parameter(torch.eye(20))
        self.dropout = nn.Dropout()
        self.calls: list[tuple[list[int], bool, bool]] = []

    def forward(self, input_ids: Tensor, attention_mask: Tensor, labels: Any = None) -> Batch:
        chosen = input_ids[:, :1] == torch.arange(20, device=self.scores.device)
        logits = chosen.float() @ self.scores
        training = self.training or self.dropout.training
        self.calls.append((sorted(input_ids[:, 0].tolist()), training, logits.requires_grad))
        return {"logits": logits} if labels is None else {"loss": logits.mean(), "logits": logits}


def _predict_cases(rng: Random) -> Iterator[Inputs]:
    def case(rows: list[list[int]], plan: Plan, **label: int) -> Inputs:
        features = [{"input_ids": row, **label} for row in rows]
        return {"features": features, "plan": plan, "device": torch.device("cpu")}

    yield case([[8, 5], [9, 5, 6], [7]], [[2, 0], [1]], label=1)
    yield case([[4, 6]], [[0]])
    yield case([[0], [3, 5], [0], [6]], [[1], [3, 0, 2]])
    order = rng.sample(range(7), 7)
    rows = [[first] * rng.randint(1, 4) for first in rng.sample(range(20), 7)]
    yield case(rows, [order[:2], order[2:6], order[6:]], label=0)


def _first_ids(features: Features, order: Any) -> list[int]:
    return [features[i]["input_ids"][0] for i in order]


def _run_predict(answer: Any, features: Features, plan: Plan, device: torch.device) -> Any:
    model = _FirstId().to(device)
    planned = sorted(sorted(_first_ids(features, batch)) for batch in plan)
    guesses = answer(model, features, plan, partial(_collated, pad_id=0), device)
    if (called := sorted(rows for rows, _, _ in model.calls)) != planned:
        raise Wrong(
            "plan-ignored",
            "the batches that the model got are not those in `plan`.",
            "Those batches are what saves the padding. Collate each of them, and run it once.",
            table({"first ids, by `plan`": [brief(planned)], "the model got": [brief(called)]}),
        )
    if any(training for _, training, _ in model.calls):
        raise Wrong(
            "training-mode",
            "the model ran in training mode.",
            "Dropout is on there, so a text could get another answer each time. `torch.no_grad()` "
            "does not turn it off, but `model.eval()` does, in every part of the model.",
        )
    if any(tracked for _, _, tracked in model.calls):
        raise Wrong(
            "gradients-tracked",
            "the model ran with gradients tracked.",
            "That keeps every layer's output for a backward pass that never comes. `model.eval()` "
            "does not turn it off, but `torch.no_grad()` does.",
        )
    return guesses


def _joined(plan: Plan) -> list[int]:
    return [i for batch in plan for i in batch]


PREDICT = Exercise(
    id="capstone-predict",
    cases=_predict_cases,
    expected=lambda features, plan, device: _first_ids(features, range(len(features))),
    run=_run_predict,
    parameters=("model", "features", "plan", "collate", "device"),
    on_device=("device",),
    mistakes=[
        Mistake(
            "plan-order",
            "The model in this check predicts each row's first id. Your guesses are in the order "
            "of `plan`, and item i has to be the guess for features[i].",
            gives=lambda features, plan, device: _first_ids(features, _joined(plan)),
        ),
        Mistake(
            "permuted-again",
            "The model in this check predicts each row's first id. You index the guesses with the "
            "order of `plan`, which applies it a second time. To undo it, write each guess to its "
            "index instead of reading from there.",
            gives=lambda features, plan, device: _first_ids(
                features, [_joined(plan)[i] for i in _joined(plan)]
            ),
        ),
    ],
    hints=(
        "Row 0 of the batch `[2, 0]` gives a guess. Where in the result does it belong?",
        "Pair each batch's guesses with its indices, and file each guess under its index. Before "
        "the loop, turn off both dropout and gradients.",
        "`model.eval()`, `with torch.no_grad():`, `to_device(batch, device)` and "
        '`model(**batch)["logits"].argmax(dim=1).tolist()`.',
    ),
)


LESSON = Lesson(
    exercises=[FEATURES, COLLATE, MODEL, PLAN, PREDICT],
    predictions={
        "capstone-dynamic-waste": Question(
            "Padding everything to 96 wastes about 70%. Your collator pads each shuffled batch of "
            "16 only to its own longest row. What does that waste?",
            {
                "About 10%": "That takes batches of similar lengths, and a shuffle gives none.",
                "About 35%": "It would with very small batches. Among 16 rows, one is usually "
                "long.",
                "About 60%": "Among 16 rows one is usually long, and the other 15 are padded to "
                "match it.",
            },
            right="About 60%",
        ),
        "capstone-joined-guesses": Question(
            "The model has learnt well. What accuracy will the joined guesses have?",
            {
                "About one in three": "The guesses come out from short to long, so each is "
                "compared with another sentence's label.",
                "Well over one in two": "The model is that good, but only if each guess meets its "
                "own label.",
                "None: the cell raises": "There are 300 guesses and 300 labels, so nothing can "
                "object.",
            },
            right="About one in three",
        ),
    },
    quiz=[
        Question(
            "A classifier takes a masked mean, yet a row's logits change with the rest of its "
            "batch. What is the likeliest cause?",
            {
                "The head has a bias": "A bias adds the same to every row, in any batch.",
                "The encoder got no mask": "Real tokens attend to the padding, so their vectors "
                "have changed before the mean is taken.",
                "The batches are sorted by length": "That changes how much padding there is. A "
                "correct model does not notice.",
            },
            right="The encoder got no mask",
        ),
        Question(
            "You gave `Trainer` a sampler of your own. What shows that it keeps to the budget?",
            {
                "The masks of the batches it made": "They record what really happened, whichever "
                "sampler ended up in use.",
                "The padding in the sampler's own list": "That tests the sampler, and not whether "
                "`Trainer` uses it.",
                "A loss that falls steadily": "With a mask, the loss falls however much padding "
                "there is.",
            },
            right="The masks of the batches it made",
        ),
        Question(
            "Bucketing halves the size of the padded batches, but the epoch takes nearly as long. "
            "What does that suggest?",
            {
                "The mask has been inverted": "That changes the result, not the amount of work.",
                "Padding never costs any time": "A padded batch is computed in full, and the "
                "mask is applied to that.",
                "Fixed costs fill each step": "A small model or a fast device spends its time on "
                "work that does not grow with the width. Larger batches may help.",
            },
            right="Fixed costs fill each step",
        ),
        Question(
            "A TSV file has 5,000 rows of text, and `load_dataset` gives 4,212 with no error. What "
            "is the likeliest cause?",
            {
                "Repeated rows were dropped": "It keeps every repeat. Dropping them is up to you.",
                "Some texts start with a quote": "Such a field runs on to the closing quotation "
                "mark, and takes in the rows between. Pass `quoting=csv.QUOTE_NONE`.",
                'Some texts are "NA" or "null"': "Those become None unless you pass "
                "`keep_default_na=False`, but their rows are still there.",
            },
            right="Some texts start with a quote",
        ),
    ],
)
