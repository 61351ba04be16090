import random

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.data import DataLoader

import course_lib
from course_lib import masked_mean, to_device
from tests.answers import equivalent, right, wrong

# capstone-features


@right("capstone-features")
def in_one_call(rows, classes, tokenizer, max_length):
    texts, names = zip(*rows)
    ids = tokenizer(list(texts), truncation=True, max_length=max_length).input_ids
    numbers = {name: number for number, name in enumerate(classes)}
    return [dict(label=numbers[name], input_ids=row) for row, name in zip(ids, names)]


def features_with(encode, label=lambda name, rows, classes: classes.index(name)):
    return lambda rows, classes, tokenizer, n: [
        {"input_ids": encode(tokenizer, text, n), "label": label(name, rows, classes)}
        for text, name in rows
    ]


def truncated(tokenizer, text, n, **options):
    return tokenizer.encode(text, truncation=True, max_length=n, **options)


right("capstone-features")(
    features_with(lambda t, text, n: t.encode(text)[:-1][: n - 1] + [t.sep_token_id])
)
equivalent("capstone-features", "ids = tokenizer(text, max_length=max_length)['input_ids']")
wrong("capstone-features", "label-is-name", "position")(features_with(truncated, lambda n, r, c: n))
wrong("capstone-features", "own-numbering", "Another split")(
    features_with(truncated, lambda name, rows, classes: sorted(classes).index(name))
)
wrong("capstone-features", "own-numbering", "Another split")(
    features_with(truncated, lambda name, rows, classes: [n for _, n in rows].index(name))
)
wrong("capstone-features", "padded", "padded already")(
    features_with(lambda t, text, n: truncated(t, text, n, padding="max_length"))
)
wrong("capstone-features", "not-truncated", "cut")(features_with(lambda t, x, n: t.encode(x)))
wrong("capstone-features", "sliced", "[SEP]")(features_with(lambda t, x, n: t.encode(x)[:n]))
wrong("capstone-features", "extra-keys", "Keep only")(
    lambda rows, classes, t, n: [{**t(x), "label": classes.index(name)} for x, name in rows]
)
wrong("capstone-features", "length", "input_ids")(
    features_with(lambda t, text, n: truncated(t, text, min(n, 128)))
)
wrong("capstone-features", "type", "label")(
    features_with(truncated, lambda name, rows, classes: torch.tensor(classes.index(name)))
)


# capstone-collate


@right("capstone-collate")
def with_the_library(features, pad_id, side="right"):
    ids, _, mask = course_lib.pad([f["input_ids"] for f in features], pad_id, side=side)
    labels = [f["label"] for f in features if "label" in f]
    extra = {"labels": torch.tensor(labels)} if labels else {}
    return {**extra, "attention_mask": mask.long(), "input_ids": ids}


@right("capstone-collate")
def with_lists(features, pad_id):
    width = max(len(f["input_ids"]) for f in features)
    batch = {}
    for f in features:
        ids, gap = f["input_ids"], width - len(f["input_ids"])
        batch.setdefault("input_ids", []).append(ids + [pad_id] * gap)
        batch.setdefault("attention_mask", []).append([1] * len(ids) + [0] * gap)
        if f.get("label") is not None:
            batch.setdefault("labels", []).append(f["label"])
    return {key: torch.LongTensor(value) for key, value in batch.items()}


equivalent("capstone-collate", "if 'label' in features[-1]:")
wrong("capstone-collate", "labels-required", "new texts")(
    lambda fs, p: {**with_lists(fs, p), "labels": torch.tensor([f["label"] for f in fs])}
)
wrong("capstone-collate", "not-renamed", "needs `labels`")(
    lambda fs, p: {k.replace("labels", "label"): v for k, v in with_lists(fs, p).items()}
)
wrong("capstone-collate", "labels-invented", "leave the key out")(
    lambda fs, p: {"labels": None, **with_lists(fs, p)}
)
wrong("capstone-collate", "zero-is-no-label", "0 as false")(
    lambda fs, p: {k: v for k, v in with_lists(fs, p).items() if k != "labels" or fs[0]["label"]}
)
wrong("capstone-collate", "pad-id-ignored", "with 0")(lambda fs, p: with_lists(fs, 0))
wrong("capstone-collate", "padded-left", "left")(lambda fs, p: with_the_library(fs, p, "left"))


@wrong("capstone-collate", "mask-from-ids", "equal pad_id")
def compares_with_the_pad_id(features, pad_id):
    batch = with_lists(features, pad_id)
    return {**batch, "attention_mask": (batch["input_ids"] != pad_id).long()}


@wrong("capstone-collate", "input-changed", "changed its input")
def pops_the_labels(features, pad_id):
    batch = with_lists(features, pad_id)
    for feature in features:
        feature.pop("label", None)
    return batch


@wrong("capstone-collate", "values", "input_ids")
def pads_with_one_first(features, pad_id):
    batch = with_lists(features, 1)
    return {**batch, "input_ids": batch["input_ids"].masked_fill(batch["input_ids"] == 1, pad_id)}


# capstone-model


def with_loss(logits, labels):
    loss = {} if labels is None else {"loss": F.cross_entropy(logits, labels)}
    return {"logits": logits, **loss}


def model_with(
    encode=lambda encoder, ids, mask: encoder(ids, mask)[0], pool=masked_mean, finish=with_loss
):
    class Model(nn.Module):
        def __init__(self, encoder, head):
            super().__init__()
            self.body, self.top = encoder, head

        def forward(self, input_ids, attention_mask, labels=None):
            steps = encode(self.body, input_ids, attention_mask)
            return finish(self.top(pool(steps, attention_mask)), labels)

    return Model


def row_by_row(encoder, ids, mask):
    alone = [encoder(row[real == 1][None])[0][0] for row, real in zip(ids, mask)]
    return nn.utils.rnn.pad_sequence(alone, batch_first=True)


def as_a_model_output(logits, labels):
    from transformers.modeling_outputs import SequenceClassifierOutput

    return SequenceClassifierOutput(**with_loss(logits, labels))


def unmasked(encoder, ids, mask):
    return encoder(ids)[0]


def plain_mean(steps, mask):
    return steps.mean(1)


right("capstone-model")(model_with(row_by_row, lambda x, m: x.sum(1) / m.sum(1, keepdim=True)))
right("capstone-model")(model_with(finish=as_a_model_output))
wrong("capstone-model", "encoder-unmasked", "attended")(model_with(unmasked))
wrong("capstone-model", "mean-unmasked", "mean needs")(model_with(pool=plain_mean))
wrong("capstone-model", "mask-unused", "Both")(model_with(unmasked, plain_mean))
wrong("capstone-model", "first-step", "[CLS]")(model_with(pool=lambda x, m: x[:, 0]))
wrong("capstone-model", "divided-by-width", "your count")(
    model_with(pool=lambda x, m: (x * m[..., None]).mean(1))
)
wrong("capstone-model", "values", "should be")(
    model_with(lambda encoder, ids, mask: encoder(ids, ids != 0)[0])
)
wrong("capstone-model", "no-gradient", "reaches the encoder")(
    model_with(pool=lambda x, m: masked_mean(x, m).detach())
)
wrong("capstone-model", "probabilities", "softmax")(
    model_with(finish=lambda logits, labels: with_loss(logits.softmax(1), labels))
)
wrong("capstone-model", "labels-required", "logits alone")(
    model_with(finish=lambda x, y: {"logits": x, "loss": F.cross_entropy(x, y)})
)
wrong("capstone-model", "loss-without-labels", "leave the key")(
    model_with(finish=lambda x, y: {"loss": None, **with_loss(x, y)})
)
wrong("capstone-model", "loss-without-labels", "leave the key")(
    model_with(finish=lambda x, y: {"loss": torch.tensor(0.0), **with_loss(x, y)})
)
wrong("capstone-model", "raised", "invalid for input")(
    model_with(finish=lambda logits, labels: with_loss(logits.view(-1, 3), labels))
)


# capstone-plan


def cut(order, size):
    return [order[start : start + size] for start in range(0, len(order), size)]


def waste(plan, lengths):
    return 1 - sum(lengths) / sum(len(b) * max(lengths[i] for i in b) for b in plan)


def by_length(lengths):
    return sorted(range(len(lengths)), key=lengths.__getitem__)


def shuffled(items, seed):
    return random.Random(seed).sample(list(items), len(items))


@right("capstone-plan")
def sorts_with_fading_noise(lengths, batch_size, budget, seed):
    rng = np.random.default_rng(seed)
    for noise in (1000, 30, 10, 3, 1, 0):
        order = np.argsort(-np.array(lengths) + noise * rng.random(len(lengths)))
        plan = cut(list(order), batch_size)
        if waste(plan, lengths) <= budget:
            break
    return shuffled(plan, seed)


@right("capstone-plan")
def grows_the_librarys_pools(lengths, batch_size, budget, seed):
    for pool in (1, 4, len(lengths)):
        plan = list(
            course_lib.BucketBatchSampler(lengths, batch_size, seed=seed, pool_batches=pool)
        )
        if waste(plan, lengths) <= budget:
            break
    return plan


@right("capstone-plan")
def shuffles_or_else_sorts(lengths, batch_size, budget, seed):
    plan = cut(shuffled(range(len(lengths)), seed), batch_size)
    if waste(plan, lengths) > budget:
        plan = shuffled(cut(by_length(lengths), batch_size), seed)
    return tuple(map(tuple, plan))


equivalent(
    "capstone-plan",
    "if 1 - sum(lengths) / padded_size < budget or pool >= len(order):",
    "if 1 - sum(lengths) / padded_size <= budget or pool > len(order):",
    "pool *= 3",
)
planned = shuffles_or_else_sorts
wrong("capstone-plan", "type", "lists of ints")(lambda n, size, budget, seed: by_length(n))
wrong("capstone-plan", "not-indices", "not the lengths")(lambda n, b, w, s: cut(sorted(n), b))
wrong("capstone-plan", "not-once", "0 times")(
    lambda n, b, w, s: [batch for batch in planned(n, b, w, s) if len(batch) == b]
)
wrong("capstone-plan", "batch-sizes", "All but one")(lambda n, b, w, s: planned(n, 1, w, s))
wrong("capstone-plan", "over-budget", "larger pools")(lambda n, b, w, s: planned(n, b, 1, s))
wrong("capstone-plan", "over-budget", "larger pools")(
    lambda n, b, w, s: list(course_lib.BucketBatchSampler(n, b, seed=s, pool_batches=4))
)
wrong("capstone-plan", "not-repeatable", "from `seed`")(
    lambda n, b, w, s: planned(n, b, w, random.random())
)
wrong("capstone-plan", "in-length-order", "Shuffle")(lambda n, b, w, s: cut(by_length(n), b))
wrong("capstone-plan", "seed-ignored", "Every epoch")(lambda n, b, w, s: planned(n, b, w, 0))
wrong("capstone-plan", "same-mates", "no need to sort")(lambda n, b, w, s: planned(n, b, 0, s))


@wrong("capstone-plan", "seed-ignored", "Every epoch")
def seeds_only_the_first_shuffle(lengths, batch_size, budget, seed):
    order = shuffled(range(len(lengths)), seed)
    if waste(cut(order, batch_size), lengths) > budget:
        order.sort(key=lengths.__getitem__)
    return shuffled(cut(order, batch_size), 0)


wrong("capstone-plan", "in-length-order", "with seed 0")(
    lambda n, b, w, s: planned(n, b, w, s) if s else cut(by_length(n), b)
)


# capstone-predict


def joined(model, features, plan, collate, device):
    loader = DataLoader(features, batch_sampler=plan, collate_fn=collate)
    return torch.cat([model(**to_device(b, device))["logits"] for b in loader]).argmax(-1).cpu()


def order_of(plan):
    return torch.tensor([i for batch in plan for i in batch])


def restored(model, features, plan, collate, device):
    return joined(model, features, plan, collate, device)[order_of(plan).argsort()].tolist()


def carefully(function):
    return torch.inference_mode()(lambda model, *rest: function(model.eval(), *rest))


right("capstone-predict")(carefully(restored))


@right("capstone-predict")
def backwards_and_frozen(model, features, plan, collate, device):
    model.train(False).requires_grad_(False)
    guesses = np.zeros(len(features), dtype=int)
    for indices in reversed(plan):
        batch = collate([features[i] for i in sorted(indices)])
        logits = model(batch["input_ids"].to(device), batch["attention_mask"].to(device))["logits"]
        guesses[sorted(indices)] = logits.cpu().numpy().argmax(1)
    return list(guesses)


wrong("capstone-predict", "plan-order", "order of `plan`")(
    carefully(lambda *a: joined(*a).tolist())
)
wrong("capstone-predict", "permuted-again", "second time")(
    carefully(lambda *given: joined(*given)[order_of(given[2])].tolist())
)
wrong("capstone-predict", "training-mode", "Dropout")(torch.no_grad()(restored))
wrong("capstone-predict", "gradients-tracked", "no_grad")(lambda m, *a: restored(m.eval(), *a))
wrong("capstone-predict", "plan-ignored", "not those in `plan`")(
    carefully(lambda m, fs, plan, c, d: restored(m, fs, [list(range(len(fs)))], c, d))
)
wrong("capstone-predict", "device", "GPU")(
    carefully(lambda m, fs, plan, c, d: restored(m, fs, plan, c, "cpu"))
)


@wrong("capstone-predict", "training-mode", "in every part")
@torch.no_grad()
def sets_only_the_flag(model, *given):
    model.training = False
    return restored(model, *given)
