import copy
from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch.utils import _pytree
from torch.utils.data import DataLoader, default_collate
from torch.utils.data._utils.collate import collate, default_collate_fn_map

import course_lib
from tests.answers import equivalent, right, wrong

# predict-fields

FIELDS = {
    "name": "5 strings",
    "image": "uint8 [5, 1, 28, 28]",
    "label": "int64 [5]",
    "price": "float64 [5]",
    "rating": "float32 [5, 1]",
    "colour": "float64 [5, 3]",
    "in_stock": "bool [5]",
}
right("predict-fields")(FIELDS)
right("predict-fields")(
    FIELDS | {"image": " torch.uint8[5,1,28,28]", "label": "Long (5,)", "price": "double, [ 5 ]"}
)
for mistake, says, change in [
    ("dtype", "Python float", {"price": "float32 [5]"}),
    ("dtype", "converts nothing", {"image": "float32 [5, 1, 28, 28]"}),
    ("dtype", "NumPy choose", {"colour": "float32 [5, 3]"}),
    ("dtype", "class labels", {"label": "int32 [5]"}),
    ("dtype", "True and False", {"in_stock": "int64 [5]"}),
    ("shape", "even one of size 1", {"rating": "float32 [5]"}),
    ("shape", "one new axis", {"image": "uint8 [5, 28, 28]"}),
    ("shape", "no axes of its own", {"label": "int64 [5, 1]"}),
    ("kind", "cannot hold text", {"name": "int64 [5, 4]"}),
    ("kind", "one tensor", {"colour": ["float64 [5]"] * 3}),
    ("count", "each sample", {"name": "1 string"}),
    ("unreadable", "Write a string", {"label": (torch.int64, [5])}),
    ("unreadable", "Write a string", {"label": "int64"}),
    ("unfinished", "price is still", {"price": ...}),
    ("form", "with the keys", {"color": "float64 [5, 3]"}),
]:
    wrong("predict-fields", mistake, says)(FIELDS | change)


# predict-nesting

NESTING = {
    "photo": ["float32 [4, 3, 8, 6]", "int64 [4]"],
    "source": {"year": "int64 [4]", "shop": "4 strings"},
    "size": ["int64 [4]", "float64 [4]"],
    "words": ["4 strings"] * 3,
}
right("predict-nesting")(NESTING)
right("predict-nesting")(
    NESTING | {"photo": ("float (4,3,8,6)", "long[4]"), "words": ("4 str",) * 3}
)
for mistake, says, change in [
    ("positions", "containers, whatever they hold", {"size": "float64 [4, 2]"}),
    ("positions", "How many positions", {"words": ["3 strings"] * 4}),
    ("positions", "words has", {"words": "12 strings"}),
    ("structure", "A dict is kept", {"source": [{"shop": "1 string", "year": "int64 []"}] * 4}),
    ("dtype", "size[0]", {"size": ["float64 [4]"] * 2}),
    ("shape", "photo[0]", {"photo": ["float32 [3, 8, 6]", "int64 [4]"]}),
    ("count", "words[0]", {"words": ["3 strings"] * 3}),
]:
    wrong("predict-nesting", mistake, says)(NESTING | change)
wrong("predict-nesting", "quoted", "by itself")(NESTING | {"size": "[int64 [4], float64 [4]]"})


# own-collate


def collate_with(changes):
    def own_collate(samples):
        rule = next(rule for kind, rule in rules.items() if isinstance(samples[0], kind))
        return rule(list(samples), own_collate)

    rules = {
        torch.Tensor: lambda s, f: torch.cat([tensor[None] for tensor in s]),
        int: lambda s, f: torch.LongTensor(s),
        float: lambda s, f: torch.DoubleTensor(s),
        str: lambda s, f: tuple(s),
        dict: lambda s, f: {key: f([sample[key] for sample in s]) for key in reversed(s[0])},
        tuple: by_position,
        list: by_position,
    } | changes
    return own_collate


def by_position(samples, own_collate):
    return tuple(own_collate([sample[i] for sample in samples]) for i in range(len(samples[0])))


right("own-collate")(collate_with({}))
equivalent("own-collate", "first = samples[-1]")


@right("own-collate")
def through_numpy(batch):
    match batch[-1]:
        case str():
            return list(batch)
        case {**fields}:
            return {key: through_numpy([sample[key] for sample in batch]) for key in fields}
        case [*_]:
            return list(map(through_numpy, zip(*batch, strict=True)))
    return torch.from_numpy(np.stack([np.asarray(sample) for sample in batch]))


def overwrites_first(samples, own_collate):
    samples[0].update({key: own_collate([s[key] for s in samples]) for key in samples[0]})
    return samples[0]


def zips_values(samples, own_collate):
    return dict(zip(samples[0], map(own_collate, zip(*map(dict.values, samples)))))


for mistake, says, changes in [
    ("concatenated", "stack them", {torch.Tensor: lambda s, f: torch.cat(s)}),
    ("floats-narrowed", "64 bits", {float: lambda s, f: torch.tensor(s)}),
    ("floats-narrowed", "afterwards", {float: lambda s, f: torch.tensor(s).double()}),
    ("strings-split", "letters", {str: by_position}),
    ("keys-by-position", "by its key", {dict: zips_values}),
    ("list-as-tensor", "as it does a tuple", {list: lambda s, f: torch.tensor(s)}),
    ("not-recursive", "call itself", {dict: lambda s, f: {k: [d[k] for d in s] for k in s[0]}}),
    ("not-recursive", "call itself", {tuple: lambda s, f: list(zip(*s))}),
    ("dtype", "should be int64", {int: lambda s, f: torch.Tensor(s)}),
    ("dtype", "should be int64", {torch.Tensor: lambda s, f: torch.stack(s).float()}),
    ("dtype", "uint8", {torch.Tensor: lambda s, f: torch.tensor([t.tolist() for t in s])}),
    ("lost-axis", "size 1", {torch.Tensor: lambda s, f: torch.stack(s).squeeze()}),
    ("input-changed", "changed its input", {dict: overwrites_first}),
    ("borrowed", "default_collate", {float: lambda s, f: default_collate(s)}),
]:
    wrong("own-collate", mistake, says)(collate_with(changes))
wrong("own-collate", "borrowed", "default_collate")(default_collate)
wrong("own-collate", "borrowed", "default_collate")(lambda s: next(iter(DataLoader(s, len(s)))))
wrong("own-collate", "borrowed", "collate")(
    lambda s: collate(s, collate_fn_map=default_collate_fn_map)
)
wrong("own-collate", "borrowed", "PadCollator")(lambda s: course_lib.PadCollator()(s))
wrong("own-collate", "raised", "TypeError")(
    collate_with({dict: lambda s, f: {key: f([d[key] for d in s]) for key in sorted(s[0])}})
)
wrong("own-collate", "length", "should have 3")(collate_with({str: lambda s, f: s if s[0] else []}))
wrong("own-collate", "strings-split", "something smaller")(collate_with({list: lambda s, f: f(s)}))


# move-batch


def move_with(tensor=lambda t, device: t.to(device), other=lambda item: item, into=list | tuple):
    def move_batch(batch, device):
        if torch.is_tensor(batch):
            return tensor(batch, device)
        if isinstance(batch, Mapping):
            return {key: move_batch(batch[key], device) for key in batch}
        if isinstance(batch, into):
            items = [move_batch(item, device) for item in batch]
            return tuple(items) if isinstance(batch, tuple) else items
        return other(batch)

    return move_batch


right("move-batch")(move_with(lambda t, device: t.to(device=device.type, copy=True)))
right("move-batch")(move_with(lambda t, device: torch.empty_like(t, device=device).copy_(t)))
right("move-batch")(move_with(lambda t, device: torch.as_tensor(t, device=str(device))))
right("move-batch")(lambda b, d: _pytree.tree_map_only(torch.Tensor, lambda t: t.to(d), b))


@right("move-batch")
def asks_forgiveness(batch, device):
    try:
        return batch.to(device)
    except AttributeError:
        if not isinstance(batch, dict | list | tuple):
            return batch
    moved = list(batch) if isinstance(batch, tuple) else copy.deepcopy(batch)
    for key in moved if isinstance(moved, dict) else range(len(moved)):
        moved[key] = asks_forgiveness(moved[key], device)
    return moved


wrong("move-batch", "not-moved", "keep what it returns")(lambda batch, device: batch)
wrong("move-batch", "not-moved", "still on the CPU")(move_with(lambda t, d: [t.to(d), t][1]))
wrong("move-batch", "not-moved", "this kind of batch")(move_with(into=list))
wrong("move-batch", "not-a-tensor", "Only a tensor")(lambda batch, device: batch.to(device))
wrong("move-batch", "not-a-tensor", "as it is")(move_with(other=lambda item: item.to("cpu")))
wrong("move-batch", "dict-assumed", "not always a dict")(
    lambda batch, device: {key: value.to(device) for key, value in batch.items()}
)
wrong("move-batch", "strings-split", "never ends")(move_with(into=Sequence))
wrong("move-batch", "fixed-device", "that you are given")(move_with(lambda t, device: t.cuda()))
wrong("move-batch", "others-lost", "gone missing")(move_with(other=lambda item: None))
wrong("move-batch", "dtype", "int64")(move_with(lambda t, device: t.to(device, torch.float32)))
wrong("move-batch", "borrowed", "to_device")(course_lib.to_device)


@wrong("move-batch", "not-reached", "result['x']['ids']")
def one_level_only(batch, device):
    def move(item):
        return item.to(device) if torch.is_tensor(item) else item

    if isinstance(batch, dict):
        return {key: move(item) for key, item in batch.items()}
    return list(map(move, batch)) if isinstance(batch, list | tuple) else move(batch)


@wrong("move-batch", "input-changed", "changed its input `batch`")
def moves_in_place(batch, device):
    if isinstance(batch, dict):
        batch.update(move_with()(batch, device))
        return batch
    return move_with()(batch, device)


wrong("move-batch", "others-lost", "gone missing")(
    move_with(other=lambda item: item if isinstance(item, np.ndarray) else item or None)
)
wrong("move-batch", "dtype", "float16")(
    move_with(lambda t, device: (t.float() if t.is_floating_point() else t).to(device))
)
wrong("move-batch", "not-moved", "result['y']")(
    move_with(lambda t, device: t.to(device) if t.is_floating_point() else t)
)


# mended-penguins


def filled(row, filler=0.0):
    return [filler if value is None else value for value in row]


def penguins_with(
    values=lambda row: np.array(filled(row), dtype=np.float32),
    known=lambda row: np.array([value is not None for value in row]),
    label=lambda species, classes: torch.tensor(classes.index(species)),
):
    def samples(records, fields, classes):
        rows = [[record[field] for field in fields] for record in records]
        return [
            {"labels": label(r["species"], classes), "known": known(row), "values": values(row)}
            for r, row in zip(records, rows)
        ]

    return samples


samples_of = penguins_with()
right("mended-penguins")(samples_of)
equivalent(
    "mended-penguins",
    "return {'values': torch.Tensor([0.0 if value is None else value for value in values]), "
    "'known': torch.tensor([value is not None for value in values]), "
    "'labels': self.classes.index(record['species'])}",
)


@right("mended-penguins")
class ThroughNan:
    def __init__(self, rows, columns, names):
        table = [[row[column] for column in columns] for row in rows]
        self.table = torch.from_numpy(np.array(table, dtype=float)).float()
        self.labels = [np.int64(names.index(row["species"])) for row in rows]

    def __len__(self):
        return len(self.table)

    def __getitem__(self, i):
        row = self.table[i]
        return dict(values=row.nan_to_num(), known=row == row, labels=self.labels[i])


for mistake, says, changes in [
    ("none-left", "no rule for it", dict(values=torch.tensor)),
    ("list-field", "container", dict(values=filled)),
    ("list-field", "container", dict(known=lambda row: [value is not None for value in row])),
    ("species-as-text", "needs numbers", dict(label=lambda species, classes: species)),
    ("float64", "weights are float32", dict(values=lambda row: np.array(filled(row)))),
    ("int-filler", "Fill with 0.0", dict(values=lambda row: torch.tensor(filled(row, 0)))),
    ("nan-left", "NaN", dict(values=lambda row: torch.tensor(filled(row, torch.nan)))),
    ("zero-taken-for-gap", "is None", dict(known=lambda row: torch.tensor(filled(row)) != 0)),
    ("inverted", "opposite", dict(known=lambda row: torch.tensor([v is None for v in row]))),
    ("dtype", "bool", dict(known=lambda row: torch.tensor([int(v is not None) for v in row]))),
    ("extra-axis", "size 1", dict(label=lambda s, classes: torch.tensor([classes.index(s)]))),
    ("values", "labels[", dict(label=lambda species, classes: int(species != "Adelie") * 2)),
]:
    wrong("mended-penguins", mistake, says)(penguins_with(**changes))
wrong("mended-penguins", "records-dropped", "Keep every penguin")(
    lambda records, f, c: samples_of([r for r in records if None not in r.values()], f, c)
)
wrong("mended-penguins", "keys", "extra key 'species'")(
    lambda records, f, c: [r | s for r, s in zip(records, samples_of(records, f, c))]
)
wrong("mended-penguins", "values", "values[0, 0]")(lambda r, f, c: samples_of(r, sorted(f), c))


@wrong("mended-penguins", "input-changed", "changed its input `records`")
def fills_the_records(records, fields, classes):
    samples = samples_of(records, fields, classes)
    for record in records:
        record.update(zip(fields, filled(record[field] for field in fields)))
    return samples


wrong("mended-penguins", "values", "known[")(
    penguins_with(known=lambda row: torch.tensor(filled(row, -1.0)) != -1)
)
wrong("mended-penguins", "none-left", "return the sample")(lambda r, f, c: [None] * len(r))
