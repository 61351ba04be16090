import contextlib
import copy
import inspect
import operator
import pickle
from collections import Counter
from collections.abc import Mapping

import torch

from tests.answers import right, wrong

# odd-samples


@right("odd-samples")
def groups_by_text(samples):
    groups = {}
    for index, sample in enumerate(samples):
        if sample is not None:
            form = str(sorted(f"{k} {v.size()} {v.type()}" for k, v in sample.items()))
            groups.setdefault(form, set()).add(index)
    return sorted(set(range(len(samples))) - max(groups.values(), key=len))


@right("odd-samples")
def compares_every_pair(samples):
    def alike(a, b):
        if a is None or b is None or a.keys() != b.keys():
            return False
        return all(a[k].shape == b[k].shape and a[k].dtype == b[k].dtype for k in a)

    friends = torch.tensor([sum(alike(a, b) for b in samples) for a in samples])
    return (friends < friends.max()).nonzero().flatten().tolist()


def full_form(sample):
    return frozenset((k, v.shape, v.dtype) for k, v in sample.items())


def survey(form=full_form, usual=lambda forms: Counter(forms).most_common(1)[0][0]):
    def odd_samples(samples):
        common = usual([form(s) for s in samples if s is not None])
        return [i for i, s in enumerate(samples) if s is None or form(s) != common]

    return odd_samples


wrong("odd-samples", "first-is-usual", "the schemas")(survey(usual=lambda forms: forms[0]))
wrong("odd-samples", "dtype-ignored", "only in dtype")(
    survey(lambda s: frozenset((k, v.shape) for k, v in s.items()))
)
wrong("odd-samples", "key-order", "another order")(
    survey(lambda s: tuple((k, v.shape, v.dtype) for k, v in s.items()))
)
wrong("odd-samples", "unhashable", "frozenset")(survey(lambda s: set(full_form(s))))
wrong("odd-samples", "length", "odd-samples")(
    survey(lambda s: frozenset((k, v.numel(), v.dtype) for k, v in s.items()))
)
wrong("odd-samples", "none-mishandled", "takes up an index")(
    lambda samples: survey()([s for s in samples if s is not None])
)
wrong("odd-samples", "none-read", "no fields")(lambda s: survey(lambda f: f)([*map(full_form, s)]))


@wrong("odd-samples", "none-mishandled", "no vote")
def lets_none_vote(samples):
    forms = [s if s is None else full_form(s) for s in samples]
    return [i for i, form in enumerate(forms) if form != max(forms, key=forms.count)]


@wrong("odd-samples", "keys-ignored", "differ in their keys")
def looks_at_x(samples):
    forms = [s and (s["x"].shape, s["x"].dtype) for s in samples]
    usual = Counter(filter(None, forms)).most_common(1)[0][0]
    return [index for index, form in enumerate(forms) if form != usual]


for form in [
    lambda s: (frozenset(s), *sorted(str((v.shape, v.dtype)) for v in s.values())),
    lambda s: (*sorted((k, v.shape) for k, v in s.items()), frozenset(v.dtype for v in s.values())),
    lambda s: frozenset((k, v.shape, v.element_size()) for k, v in s.items()),
    lambda s: (frozenset(s), *max([(k, v.shape, v.dtype) for k, v in s.items()], default=())),
]:
    wrong("odd-samples", "length", "Yours lacks")(survey(form))
wrong("odd-samples", "values", "should be")(lambda samples: list(set(survey()(samples))))
wrong("odd-samples", "length", "should have 1 item")(lambda s: survey()([x or None for x in s]))


@wrong("odd-samples", "none-mishandled", "takes up an index")
def numbers_the_dicts_alone(samples):
    gaps = [index for index, sample in enumerate(samples) if sample is None]
    return sorted(gaps + survey()([sample for sample in samples if sample is not None]))


# skip-none


def present(samples):
    return [sample for sample in samples if sample is not None]


@right("skip-none")
def tests_first(batch, collate_fn):
    if all(item is None for item in batch):
        return None
    return collate_fn(list(filter(lambda item: item is not None, batch)))


@right("skip-none")
def deletes_from_a_copy(samples, collate):
    rest = copy.deepcopy(samples)
    for index in reversed(range(len(rest))):
        if isinstance(rest[index], type(None)):
            del rest[index]
    if len(rest) > 0:
        return collate(rest)


wrong("skip-none", "empty-batch", "Return None")(lambda s, c: c(present(s)))
wrong("skip-none", "not-a-list", "needs a list")(lambda s, c: c(x for x in s if x is not None))
wrong("skip-none", "none-kept", "reached collate")(lambda s, c: c(s))
wrong("skip-none", "falsy-dropped", "0 is a real sample")(
    lambda s, c: c([x for x in s if x]) if any(s) else None
)
wrong("skip-none", "falsy-dropped", "0 is a real sample")(
    lambda s, c: c(present(s)) if any(s) else None
)
wrong("skip-none", "refilled", "count twice")(lambda s, c: c((present(s) * len(s))[: len(s)]))


@wrong("skip-none", "error-hidden", "in silence")
def catches_everything(samples, collate):
    with contextlib.suppress(Exception):
        return collate(present(samples))


@wrong("skip-none", "input-changed", "changed its input")
def filters_in_place(samples, collate):
    samples[:] = present(samples)
    return collate(samples) if samples else None


@wrong("skip-none", "batch-given-up", "a sample is left")
def wants_two(samples, collate):
    kept = [sample for sample in samples if sample is not None]
    return collate(kept) if len(kept) > 1 else None


@wrong("skip-none", "error-hidden", "IndexError")
def lets_collate_find_it_empty(samples, collate):
    with contextlib.suppress(IndexError):
        return collate(present(samples))


@right("skip-none")
def raises_its_own_error(samples, collate):
    try:
        return tests_first(samples, collate)
    except Exception as error:
        raise ValueError("a bad batch") from error


wrong("skip-none", "batch-given-up", "whatever that is")(lambda s, c: tests_first(s, c) or None)
wrong("skip-none", "raised", "ambiguous")(
    lambda s, c: tests_first([x for x in s if x != None], c)  # noqa: E711
)
wrong("skip-none", "empty-batch", "an empty list")(lambda s, c: c([x for x in s if s is None]))
wrong("skip-none", "batch-given-up", "a sample is left")(lambda s, c: None if None in s else c(s))


# failing-fields


def raises(collate, features, keys, caught=Exception):
    try:
        collate([{key: feature[key] for key in keys} for feature in features])
    except caught:
        return True
    return False


@right("failing-fields")
def tries_the_ids_too(features, collate):
    return [key for key in features[0] if raises(collate, features, {key, "input_ids"})]


@right("failing-fields")
def grows_a_sound_batch(features, collate):
    sound = ["input_ids"]
    for key in features[0]:
        if not raises(collate, copy.deepcopy(features), [*sound, key]):
            sound.append(key)
    return tuple(key for key in features[0] if key not in sound)


wrong("failing-fields", "first-only", "There can be more")(lambda f, c: tries_the_ids_too(f, c)[:1])
wrong("failing-fields", "one-sample", "beside others")(lambda f, c: tries_the_ids_too(f[:1], c))
wrong("failing-fields", "sound-field-blamed", "needs input_ids")(
    lambda f, c: [key for key in f[0] if raises(c, f, [key])]
)
wrong("failing-fields", "error-escaped", "catch Exception")(
    lambda f, c: [key for key in f[0] if raises(c, f, [key, "input_ids"], ValueError)]
)
wrong("failing-fields", "values", "author")(lambda f, c: sorted(tries_the_ids_too(f, c)))


@wrong("failing-fields", "first-features-only", "any feature")
def tries_three(features, collate):
    def fails(key):
        try:
            collate([{name: f[name] for name in ("input_ids", key)} for f in features[:3]])
        except Exception:
            return True
        return False

    return list(filter(fails, features[0]))


wrong("failing-fields", "field-untried", "every field")(
    lambda f, c: [key for key in tries_the_ids_too(f, c) if key != next(iter(f[0]))]
)
wrong("failing-fields", "values", "should be")(lambda f, c: tries_the_ids_too(f[::-1], c))
wrong("failing-fields", "field-untried", "every field")(
    lambda f, c: [key for key in tries_the_ids_too(f, c) if key not in "input_ids"]
)
wrong("failing-fields", "field-untried", "every field")(
    lambda f, c: [key for key in tries_the_ids_too(f, c) if key not in ("label", "labels")]
)
wrong("failing-fields", "field-untried", "every field")(
    lambda f, c: tries_the_ids_too(f, c) if raises(c, f, f[0]) else []
)
wrong("failing-fields", "first-features-only", "any feature")(
    lambda f, c: tries_the_ids_too([f[0], f[-1]], c)
)
wrong("failing-fields", "error-escaped", "catch Exception")(
    lambda f, c: [
        key
        for key in f[0]
        if raises(c, f, [key, "input_ids"], (ValueError, TypeError, RuntimeError))
    ]
)


# removed-columns

LABELS = ["label", "label_ids"]


def all_but(kept, columns):
    return [column for column in columns if column not in kept]


def names(function):
    return list(inspect.signature(function).parameters)


right("removed-columns")(lambda m, c: all_but(names(type(m).forward)[1:] + LABELS, c))


@right("removed-columns")
def by_argspec(model, columns):
    spec = inspect.getfullargspec(model.forward)
    return sorted(set(columns) - {*spec.args[1:], *spec.kwonlyargs, *LABELS}, key=columns.index)


wrong("removed-columns", "kept-returned", "that stay")(lambda m, c: all_but(by_argspec(m, c), c))
wrong("removed-columns", "forward-not-read", "model.forward")(
    lambda m, c: all_but(names(m) + LABELS, c)
)
wrong("removed-columns", "label-removed", "renames")(lambda m, c: all_but(names(m.forward), c))
wrong("removed-columns", "kwargs-trusted", "saves nothing")(
    lambda m, c: [] if "kwargs" in names(m.forward) else by_argspec(m, c)
)
wrong("removed-columns", "length", "loss")(
    lambda m, c: all_but([*m.forward.__code__.co_varnames, *LABELS], c)
)
wrong("removed-columns", "length", "lacks 'ids'")(
    lambda m, c: [name for name in by_argspec(m, c) if name not in "label label_ids"]
)
wrong("removed-columns", "length", "lacks 'Label'")(
    lambda m, c: [name for name in c if by_argspec(m, [name.lower()])]
)
wrong("removed-columns", "forward-not-read", "keyword-only")(
    lambda m, c: all_but(inspect.getfullargspec(m.forward).args[1:] + LABELS, c)
)


# validate-collator

KEYS = ("input_ids", "attention_mask", "labels")


def validator(
    duplicate=copy.deepcopy,
    kind=Mapping,
    axes=(2,),
    compared=("input_ids", "labels"),
    real=lambda row, mask, size: row[mask.bool()],
    padding=lambda batch: batch["attention_mask"] == 0,
    alike=operator.eq,
    tensors=KEYS,
    counts=lambda labels: labels != -100,
):
    def validate_collator(collate, samples):
        given = duplicate(samples)
        batch = collate(given)
        if not alike(given, samples):
            return "changed"
        if not isinstance(batch, kind) or not all(k in batch for k in KEYS):
            return "fields"
        if not all(torch.is_tensor(batch[key]) for key in tensors):
            return "fields"
        shape, *others = {batch[key].shape for key in KEYS}
        if others or len(shape) not in axes or shape[0] != len(samples):
            return "shape"
        for key in compared:
            for row, mask, sample in zip(batch[key], batch["attention_mask"], samples):
                if real(row, mask, len(sample[key])).tolist() != sample[key]:
                    return "rows"
        return "padding" if counts(batch["labels"][padding(batch)]).any() else "ok"

    return validate_collator


right("validate-collator")(validator())


@right("validate-collator")
def by_assertions(collate, samples):
    given = pickle.loads(pickle.dumps(samples))
    batch = collate(given)
    promise = "changed"
    try:
        assert repr(given) == repr(samples)
        promise = "fields"
        assert all(type(batch[key]) is torch.Tensor for key in KEYS)
        promise = "shape"
        cube = torch.stack([batch[key] for key in KEYS], dim=-1)
        assert cube.ndim == 3 and len(cube) == len(samples)
        promise = "rows"
        for row, sample in zip(cube.tolist(), samples):
            assert [(i, y) for i, m, y in row if m] == [*zip(sample["input_ids"], sample["labels"])]
        promise = "padding"
        assert all(m or y == -100 for _, m, y in cube.flatten(0, 1).tolist())
    except Exception:
        return promise
    return "ok"


@wrong("validate-collator", "input-changed", "changed its input `samples`")
def keeps_the_copy(collate, samples):
    verdict = by_assertions(collate, samples)
    collate(samples)
    return verdict


wrong("validate-collator", "missed-changed", "shallow copy")(validator(duplicate=list))
wrong("validate-collator", "missed-changed", "shallow copy")(
    validator(duplicate=lambda samples: [dict(sample) for sample in samples])
)
wrong("validate-collator", "false-alarm", "BatchEncoding")(validator(kind=dict))
wrong("validate-collator", "missed-shape", "two axes")(validator(axes=(2, 3)))
wrong("validate-collator", "missed-rows", "and the labels")(validator(compared=["input_ids"]))
wrong("validate-collator", "missed-rows", "mask is 1")(validator(real=lambda row, m, n: row[:n]))
wrong("validate-collator", "false-alarm", "The side")(
    validator(real=lambda row, mask, size: row[: mask.sum()])
)
wrong("validate-collator", "false-alarm", "may be 0")(
    validator(padding=lambda batch: batch["input_ids"] == 0)
)
wrong("validate-collator", "missed-padding", "counts in the loss")(lambda collate, samples: "ok")
wrong("validate-collator", "not-a-name", "one string")(lambda collate, samples: True)
wrong("validate-collator", "trusts-the-batch", "survive")(validator(tensors=()))
wrong("validate-collator", "trusts-the-batch", "survive")(validator(tensors=["labels"]))
wrong("validate-collator", "not-a-name", "one string")(lambda collate, samples: "OK")
wrong("validate-collator", "false-alarm", "nothing unusual")(
    validator(real=lambda row, mask, size: row[mask])
)
wrong("validate-collator", "missed-padding", "-100")(validator(counts=lambda labels: labels >= 0))
wrong("validate-collator", "missed-padding", "every position")(
    validator(padding=lambda b: (b["attention_mask"] == 0) & (b["attention_mask"].cumsum(1) > 0))
)
for alike in [
    lambda given, samples: all(map(operator.eq, given, samples)),
    lambda given, samples: [s["labels"] for s in given] == [s["labels"] for s in samples],
    lambda given, samples: given[0] == samples[0] and len(given) == len(samples),
]:
    wrong("validate-collator", "missed-changed", "compare")(validator(alike=alike))


@wrong("validate-collator", "missed-changed", "earlier")
def looks_for_changes_last(collate, samples):
    verdict = validator(alike=lambda given, samples: True)(collate, samples)
    return by_assertions(collate, samples) if verdict in ("ok", "rows") else verdict


@wrong("validate-collator", "false-alarm", "keeps the promise")
def wants_rows_of_the_right_length(collate, samples):
    batch, verdict = collate(copy.deepcopy(samples)), by_assertions(collate, samples)
    lengths = [len(sample["labels"]) for sample in samples]
    if verdict == "rows" and batch["attention_mask"].sum(1).tolist() != lengths:
        return "shape"
    return verdict
