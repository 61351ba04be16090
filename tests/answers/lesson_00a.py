import copy
from collections.abc import Iterable

import torch
import torch.nn.functional as F

from tests.answers import right, wrong

# label-scores

right("label-scores")(lambda scores, labels: scores.gather(1, labels[:, None])[:, 0])
right("label-scores")(lambda scores, labels: scores[:, labels].diagonal())
right("label-scores")(lambda s, labels: torch.stack([row[y] for row, y in zip(s, labels)]))
right("label-scores")(lambda s, labels: s[F.one_hot(labels, s.shape[1]).bool()])

wrong("label-scores", "every-row", "in pairs")(lambda scores, labels: scores[:, labels])
wrong("label-scores", "labels-as-rows", "row numbers")(lambda scores, labels: scores[labels])
wrong("label-scores", "axes-swapped", "row comes first")(
    lambda scores, labels: scores[labels, torch.arange(len(labels))]
)
wrong("label-scores", "highest-score", "highest")(lambda scores, labels: scores.max(dim=1).values)
wrong("label-scores", "extra-axis", "[2, 1]")(lambda s, labels: s.gather(1, labels[:, None]))

# row-shares

right("row-shares")(lambda amounts: (amounts.T / amounts.sum(1)).T)
right("row-shares")(lambda amounts: torch.stack([row / row.sum() for row in amounts]))
right("row-shares")(lambda amounts: amounts.log().softmax(dim=-1))

wrong("row-shares", "totals-across", "[B, 1]")(lambda amounts: amounts / amounts.sum(dim=1))
wrong("row-shares", "column-totals", "goes away")(lambda x: x / x.sum(dim=0, keepdim=True))
wrong("row-shares", "grand-total", "whole batch")(lambda amounts: amounts / amounts.sum())
wrong("row-shares", "total-raised", "below 1")(lambda x: x / x.sum(1, keepdim=True).clamp(min=1))
wrong("row-shares", "input-changed", "`amounts`")(lambda x: x.div_(x.sum(dim=1, keepdim=True)))

# kept-ids

right("kept-ids")(lambda ids, mask: ids.masked_select(mask == 1))
right("kept-ids")(lambda ids, mask: ids[mask.nonzero(as_tuple=True)])
right("kept-ids")(lambda ids, mask: ids.flatten().repeat_interleave(mask.flatten().long()))

wrong("kept-ids", "mask-as-positions", "bool first")(lambda ids, mask: ids[mask])
wrong("kept-ids", "zeroed", "still there")(lambda ids, mask: ids * mask)
wrong("kept-ids", "real-zero-lost", "is real")(lambda ids, mask: ids[ids * mask != 0])
wrong("kept-ids", "inverted", "turns off")(lambda ids, mask: ids[~mask.bool()])
wrong("kept-ids", "taken-from-the-start", "its places")(
    lambda ids, mask: torch.cat([row[: on.sum()] for row, on in zip(ids, mask)])
)

# hide-token


@right("hide-token")
def copies_everything(sample, position, hidden_id):
    sample = copy.deepcopy(sample)
    sample["ids"][position] = hidden_id
    return sample


@right("hide-token")
def never_writes(sample, position, hidden_id):
    is_hidden = torch.arange(len(sample["ids"])) == position
    return sample | {"ids": torch.where(is_hidden, hidden_id, sample["ids"])}


@wrong("hide-token", "input-changed", "`sample`")
def copies_only_the_dict(sample, position, hidden_id):
    sample = sample.copy()
    sample["ids"][position] = hidden_id
    return sample


@wrong("hide-token", "input-changed", "`sample`")
def copies_only_the_tensor(sample, position, hidden_id):
    sample["ids"] = sample["ids"].clone()
    sample["ids"][position] = hidden_id
    return sample


@wrong("hide-token", "input-changed", "`sample`")
def slices_as_if_it_were_a_list(sample, position, hidden_id):
    ids = sample["ids"][:]
    ids[position] = hidden_id
    return {**sample, "ids": ids}


@wrong("hide-token", "other-keys-lost", "ids alone")
def returns_the_ids_alone(sample, position, hidden_id):
    return {"ids": never_writes(sample, position, hidden_id)["ids"]}


@wrong("hide-token", "nothing-hidden", "put that copy")
def forgets_the_copy(sample, position, hidden_id):
    ids = sample["ids"].clone()
    ids[position] = hidden_id
    return dict(sample)


@wrong("hide-token", "hidden-everywhere", "more than once")
def finds_the_place_by_its_id(sample, position, hidden_id):
    ids = sample["ids"]
    return {**sample, "ids": ids.masked_fill(ids == ids[position], hidden_id)}


# sentence-vectors

right("sentence-vectors")(lambda embed, ids: embed.weight[ids].sum(dim=-2) / ids.shape[1])
right("sentence-vectors")(lambda embed, ids: F.embedding_bag(ids, embed.weight, mode="mean"))
right("sentence-vectors")(lambda embed, ids: torch.stack([embed(row).mean(0) for row in ids]))

wrong("sentence-vectors", "not-averaged", "each token")(lambda embed, ids: embed(ids))
wrong("sentence-vectors", "across-samples", "axis 0")(lambda embed, ids: embed(ids).mean(0))
wrong("sentence-vectors", "within-vectors", "last axis")(lambda embed, ids: embed(ids).mean(-1))
wrong("sentence-vectors", "divided-by-rows", "`ids.shape[1]`")(
    lambda embed, ids: embed(ids).sum(1) / len(ids)
)


@wrong("sentence-vectors", "zero-skipped", "no mask")
def takes_zero_for_padding(embed, ids):
    real = (ids != 0)[..., None]
    return (embed(ids) * real).sum(1) / real.sum(1).clamp(min=1)


# nested-shapes


@right("nested-shapes")
def matches(value):
    match value:
        case torch.Tensor():
            return tuple(value.size())
        case dict():
            return dict(zip(value, map(matches, value.values())))
        case list():
            return list(map(matches, value))
    return value


@right("nested-shapes")
def keeps_a_stack(value):
    top = [copy.deepcopy(value)]
    pending = [top]
    while pending:
        container = pending.pop()
        for key in container if isinstance(container, dict) else range(len(container)):
            if torch.is_tensor(container[key]):
                container[key] = list(container[key].shape)
            elif isinstance(container[key], dict | list):
                pending.append(container[key])
    return top[0]


def dropping(is_dropped):
    def shapes(value):
        if isinstance(value, dict):
            return {key: shapes(item) for key, item in value.items() if not is_dropped(item)}
        if isinstance(value, list):
            return list(map(shapes, value))
        return value.shape if torch.is_tensor(value) else value

    return shapes


wrong("nested-shapes", "keys", "lacks the key 'note'")(dropping(lambda item: item is None))
wrong("nested-shapes", "keys", "lacks the key 'tags'")(dropping(lambda item: item == []))


@wrong("nested-shapes", "one-level", "inside it")
def opens_one_level(value):
    def shape(item):
        return item.shape if torch.is_tensor(item) else item

    if isinstance(value, dict):
        return {key: shape(item) for key, item in value.items()}
    return list(map(shape, value)) if isinstance(value, list) else shape(value)


@wrong("nested-shapes", "leaves-lost", "no `return`")
def has_no_last_case(value):
    if isinstance(value, dict):
        return {key: has_no_last_case(item) for key, item in value.items()}
    if isinstance(value, list):
        return [has_no_last_case(item) for item in value]
    if torch.is_tensor(value):
        return value.shape


@wrong("nested-shapes", "no-leaf-reached", "a string must count as a leaf")
def opens_strings(value):
    if torch.is_tensor(value):
        return value.shape
    if isinstance(value, dict):
        return {key: opens_strings(item) for key, item in value.items()}
    return [opens_strings(item) for item in value] if isinstance(value, Iterable) else value


@wrong("nested-shapes", "input-changed", "`value`")
def writes_into_the_containers(value):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            value[key] = writes_into_the_containers(value[key])
    return value.shape if torch.is_tensor(value) else value
