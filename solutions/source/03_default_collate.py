# %% [markdown]
# # 03 · Default collate
#
# The last step of a loader turns a list of samples into one batch. Unless you say otherwise, a
# function called `default_collate` does it. It knows nothing about your task. It looks at the
# **type** of each thing in a sample, and follows a short table of rules.
#
# You will learn to predict any batch from one sample, write the function yourself, move its result
# to a GPU, and mend a Dataset that it refuses. Allow about two hours, with a place to stop after
# section 3. `own-collate` and `move-batch` need recursion, and both are a stretch.

# %% tags=["nbval-ignore-output"]
from collections import namedtuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.data import DataLoader, Dataset, default_collate

from course_lib import check, hint, judge, predict, progress, quiz, solution, yours_or_worked
from course_lib import data, pick_device, plot_bars, show_batch, to_device

torch.manual_seed(0)
device = pick_device()
print("device:", device)

# %% [markdown]
# ## Three penguins, then four
#
# Here are field notes on 344 penguins. Each is a dict, and we call its entries **fields**. A list
# of them will do as a Dataset.

# %%
penguins = data.penguins()
penguins[0]

# %%
three = next(iter(DataLoader(penguins, batch_size=3)))
show_batch(three)

# %% [markdown]
# Three dicts went in and one came out. The numbers have become tensors, of a dtype that you did not
# ask for, and the words are still a list. Now ask for one more penguin.

# %%
try:
    next(iter(DataLoader(penguins, batch_size=4)))
except TypeError as error:
    print("TypeError:", error)

# %% [markdown]
# The message names neither the penguin nor the field. By the end of this lesson you will have
# expected all of this, and mended it.
#
# ## 1. The rule for each type (20 minutes)
#
# You do not need a loader to try it. `default_collate` is a plain function of a list of samples.
# Throughout, `B` is the number of samples.
#
# Tensors are **stacked**: laid side by side along a new first axis, with their dtype kept.
# `torch.stack` does the work.

# %%
two_tensors = [torch.tensor([1, 2, 3]), torch.tensor([4, 5, 6])]

assert torch.equal(default_collate(two_tensors), torch.stack(two_tensors))
default_collate(two_tensors)

# %% [markdown]
# To compare batches we will mostly want their dtypes and shapes, and not their values. `outline`
# writes those down. When it meets a dict or a list, it calls itself on what is inside. That is
# **recursion**, which the [warm-up](00a_warm_up.ipynb) teaches on nested data like this.


# %%
def outline(batch):
    if isinstance(batch, torch.Tensor):
        return f"{str(batch.dtype).removeprefix('torch.')} {list(batch.shape)}"
    if isinstance(batch, dict):
        return {key: outline(field) for key, field in batch.items()}
    if isinstance(batch[0], str):
        return f"{len(batch)} strings"
    return [outline(field) for field in batch]


predict("collated-floats")

# %%
examples = {
    "tensor of shape [2, 3]": torch.zeros(2, 3),
    "tensor of shape []": torch.tensor(0.5),
    "int16 NumPy array": np.zeros(3, dtype=np.int16),
    "plain NumPy array": np.zeros(3),
    "int": 7,
    "float": 0.5,
    "bool": False,
    "string": "Adelie",
}
for name, example in examples.items():
    print(f"4 × {name:22} -> {outline(default_collate([example] * 4))}")

# %% [markdown]
# Two lines deserve a second look. Strings are not an error: they are handed back as they came,
# since a tensor cannot hold text. And a Python float has 64 bits, all of which are kept. NumPy's
# default is the same. But a layer's weights are float32:

# %% tags=["nbval-ignore-output"]
try:
    nn.Linear(1, 2)(three["body_mass_g"][:, None])
except RuntimeError as error:
    print("RuntimeError:", error)
    assert "double" in str(error).lower() and "float" in str(error).lower()
else:
    raise AssertionError("The dtypes differ, so the layer should have raised.")

# %% [markdown]
# `Double` is torch's other name for float64, and `Float` for float32. When an error speaks of the
# two, look for a Python float or a NumPy array in your samples. Make it a float32 tensor in
# `__getitem__`.
#
# ### Exercise: `predict-fields`
#
# A loader has `batch_size=5`, and every sample looks like this one:
#
# ```python
# coat = {
#     "image": torch.zeros(1, 28, 28, dtype=torch.uint8),
#     "label": 4,
#     "price": 19.0,
#     "rating": torch.tensor([0.5]),
#     "colour": np.array([0.2, 0.4, 0.1]),
#     "in_stock": True,
#     "name": "coat",
# }
# ```
#
# Without running it, say what each field of the batch will be. Write it as `outline` would: a
# string such as `"int32 [2, 6]"` for a tensor, or `"2 strings"` for text.
#
# If you are stuck, run `hint("predict-fields")` in a new cell, up to three times.
# `solution("predict-fields")` shows a worked answer.

# %% exercise="predict-fields"
predict_fields = {
    # BEGIN ANSWER
    # BLANK: "image": ...,
    # BLANK: "label": ...,
    # BLANK: "price": ...,
    # BLANK: "rating": ...,
    # BLANK: "colour": ...,
    # BLANK: "in_stock": ...,
    # BLANK: "name": ...,
    "image": "uint8 [5, 1, 28, 28]",
    "label": "int64 [5]",
    "price": "float64 [5]",
    "rating": "float32 [5, 1]",
    "colour": "float64 [5, 3]",
    "in_stock": "bool [5]",
    "name": "5 strings",
    # END ANSWER
}

# %% [markdown]
# ## 2. Containers (35 minutes)
#
# Dicts, tuples and lists are **containers**, and they share one rule: **keep the container, and
# collate what is in it.** For a dict, that means gathering each key's values from all the samples.
# For a tuple, it means gathering each position.

# %%
Pair = namedtuple("Pair", ["mass", "species"])

print(default_collate([{"mass": 3750, "species": "Adelie"}, {"mass": 5100, "species": "Gentoo"}]))
print(default_collate([(3750, "Adelie"), (5100, "Gentoo")]))
print(default_collate([Pair(3750, "Adelie"), Pair(5100, "Gentoo")]))

# %% [markdown]
# A plain tuple comes back as a list, which unpacks just as well. That is why you can write
# `for images, labels in loader`. Gathering by position is what `zip(*samples)` does, where the star
# passes each sample as its own argument:

# %%
list(zip(*[(3750, "Adelie"), (5100, "Gentoo")]))

# %% [markdown]
# A list is a container too, **even a list of numbers**. It is gathered by position, like a tuple.

# %%
print("tensors:", outline(default_collate([torch.tensor([1, 2, 3]), torch.tensor([4, 5, 6])])))
print("lists:  ", default_collate([[1, 2, 3], [4, 5, 6]]))

# %% [markdown]
# That is three tensors of two, and not one tensor of two rows. It causes enough trouble to have all
# of lesson 04 to itself. For now, just apply the rule.
#
# ### Exercise: `predict-nesting`
#
# This time `batch_size=4`, and every sample looks like this:
#
# ```python
# red_coat = {
#     "photo": (torch.zeros(3, 8, 6), 1),
#     "source": {"shop": "north", "year": 2009},
#     "size": [52, 70.5],
#     "words": ["a", "red", "coat"],
# }
# ```
#
# Predict the outline again. Where the batch has a container, write a dict or a list of outlines,
# such as `["bool [2]", {"id": "int64 [2]"}]`.

# %% exercise="predict-nesting"
predict_nesting = {
    # BEGIN ANSWER
    # BLANK: "photo": ...,
    # BLANK: "source": ...,
    # BLANK: "size": ...,
    # BLANK: "words": ...,
    "photo": ["float32 [4, 3, 8, 6]", "int64 [4]"],
    "source": {"shop": "4 strings", "year": "int64 [4]"},
    "size": ["int64 [4]", "float64 [4]"],
    "words": ["4 strings", "4 strings", "4 strings"],
    # END ANSWER
}

# %% [markdown]
# ### Exercise (stretch): `own-collate`
#
# You now know the whole function. Write it, without torch's collate functions or `course_lib`'s.
#
# `samples` is a list of one or more samples. A sample is a tensor, an int, a float or a string, or
# a dict, tuple or list of them, nested to any depth. All samples have the same types, shapes and
# keys, though a dict's keys may come in another order. Return what `default_collate` would, dtypes
# included. A list and a tuple with equal contents count as equal. Leave the samples unchanged.
#
# ```python
# own_collate([{"x": (1, 0.5), "name": "a"}, {"x": (2, 1.5), "name": "b"}])
# # {"x": [tensor([1, 2]), tensor([0.5, 1.5], dtype=torch.float64)], "name": ["a", "b"]}
# ```


# %% exercise="own-collate"
def own_collate(samples):
    # BEGIN ANSWER
    first = samples[0]
    if isinstance(first, torch.Tensor):
        return torch.stack(samples)
    if isinstance(first, float):
        return torch.tensor(samples, dtype=torch.float64)
    if isinstance(first, int):
        return torch.tensor(samples)
    if isinstance(first, str):
        return samples
    if isinstance(first, dict):
        return {key: own_collate([sample[key] for sample in samples]) for key in first}
    return [own_collate(column) for column in zip(*samples)]
    # END ANSWER


# %% [markdown]
# It can take the place of the real one. `yours_or_worked` gives your function if it passes, and the
# worked answer until then.

# %%
collate = yours_or_worked("own-collate", own_collate)

ours = next(iter(DataLoader(penguins, batch_size=3, collate_fn=collate)))
assert outline(ours) == outline(three)
outline(ours)

# %% [markdown]
# ## 3. When the samples disagree (10 minutes)
#
# We promised you samples that were all alike. Real ones are not. These are the errors that you will
# meet, and it pays to know them by sight.


# %%
def try_to_collate(samples):
    try:
        print(default_collate(samples))
    except (TypeError, RuntimeError, KeyError) as error:
        print(f"{type(error).__name__}: {error}")


try_to_collate([torch.zeros(2), torch.zeros(3)])  # tensors of two shapes
try_to_collate([[1, 2], [3, 4, 5]])  # lists of two lengths
try_to_collate([None, 39.1])  # a type with no rule
try_to_collate([39.1, None])
try_to_collate([{"mass": 3750, "sex": "male"}, {"mass": 3475}])  # a key is missing

# %% [markdown]
# The first two are one problem with two messages, and lesson 05 solves it with padding. The next
# two are also one problem, and the second of them is what the fourth penguin gave us. Why should
# the message depend on which sample comes first? Try the last example the other way round.

# %%
predict("key-missing-first")

# %%
try_to_collate([{"mass": 3475}, {"mass": 3750, "sex": "male"}])
try_to_collate(["male", None])
try_to_collate([1, 2.5])
try_to_collate([2.5, 1])

# %% [markdown]
# **Sample 0 decides.** Its type picks the rule, and its keys are the only ones looked for. So a
# field vanished, a `None` slipped through among the strings, and the same two numbers gave two
# dtypes. The first of those is float32, which torch does not print. With `shuffle=True`, sample 0
# is a matter of luck, and these faults come and go. Give every sample the same keys and types.
#
# **A good place to stop.** You can predict a batch from one sample, and read the errors. The rest
# moves a batch to a GPU, and mends the penguins so that a model can take them.
#
# ## 4. Only tensors move (20 minutes)
#
# Our samples are on the CPU, and so are their batches. If the model is on a GPU, the batch has to
# follow it. A tensor has `.to(device)` for that. A dict, a list and a string do not.
#
# To see a move without a GPU we borrow torch's `"meta"` device, which keeps shapes and no values.

# %%
mass = three["body_mass_g"]

mass.to("meta")
print("after mass.to(...):       ", mass.device)
mass = mass.to("meta")
print("after mass = mass.to(...):", mass.device)
print("has .to:", {type(item).__name__: hasattr(item, "to") for item in (mass, three, [], "text")})

# %% [markdown]
# `.to` returns the moved tensor and leaves the old one where it was, so you must keep its result.
#
# ### Exercise (stretch): `move-batch`
#
# Return a batch with the same structure, and with every tensor on `device`. The batch is a tensor,
# or dicts, lists and tuples nested to any depth. Anything else in it, such as a string, a number or
# `None`, stays as it is. Keep the dtypes, and leave the batch that you were given unchanged. Lists
# and tuples count as equal again.
#
# This needs recursion, as `outline` did. If that is new to you, do that part of the
# [warm-up](00a_warm_up.ipynb) first.
#
# Do not use `course_lib`'s `to_device`. The check tries a GPU, and uses a pretend one if you have
# none.
#
# ```python
# # Every machine has the device "meta", where a tensor has a shape but no values.
# on_meta = move_batch({"x": [torch.tensor([1, 2])], "name": ["a", "b"]}, torch.device("meta"))
# on_meta["x"][0].device.type, on_meta["name"]
# # ("meta", ["a", "b"])
# ```


# %% exercise="move-batch"
def move_batch(batch, device):
    # BEGIN ANSWER
    if isinstance(batch, torch.Tensor):
        return batch.to(device)
    if isinstance(batch, dict):
        return {key: move_batch(field, device) for key, field in batch.items()}
    if isinstance(batch, list | tuple):
        return [move_batch(field, device) for field in batch]
    return batch
    # END ANSWER


# %%
move = yours_or_worked("move-batch", move_batch)

moved = move(three, torch.device("meta"))
print("the new batch:", moved["body_mass_g"].device, moved["species"])
print("the old batch:", three["body_mass_g"].device)

# %% [markdown]
# ## 5. Dataset, collate and `forward` are one contract (30 minutes)
#
# The Dataset chooses the types. Collate turns the types into dtypes and shapes. The loss depends on
# those, and so does `forward`, the method that runs when you call a model. The three are often
# written far apart, and nothing checks that they agree.
#
# Here is a disagreement that raises nothing. We want to guess a penguin's mass from the length of
# its flipper, after centring and scaling both. There are two ways to put the mass in a sample.

# %%
weighed = [penguin for penguin in penguins if penguin["body_mass_g"] is not None]
flippers = torch.tensor([penguin["flipper_length_mm"] for penguin in weighed])
grams = torch.tensor([penguin["body_mass_g"] for penguin in weighed])
xs, ys = (flippers - flippers.mean()) / flippers.std(), (grams - grams.mean()) / grams.std()

datasets = {
    "mass of shape []": [(x[None], y) for x, y in zip(xs, ys)],
    "mass of shape [1]": [(x[None], y[None]) for x, y in zip(xs, ys)],
}
for name, dataset in datasets.items():
    inputs, targets = default_collate(dataset[:5])
    errors = nn.Linear(1, 1)(inputs) - targets
    print(f"{name:17}  targets {outline(targets):14}  errors {outline(errors)}")

# %% [markdown]
# The layer gives `[B, 1]`. Subtract a `[B]` from that and torch **broadcasts**: it stretches both
# to `[B, B]`, comparing every guess with every penguin's mass. The mean of that is still one
# number, and training goes ahead. The [warm-up](00a_warm_up.ipynb) has the rules of broadcasting.


# %% tags=["nbval-ignore-output"]
def error_after_training(dataset):
    model = nn.Linear(1, 1).to(device)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.05)
    for _ in range(8):
        for batch in DataLoader(dataset, batch_size=38, shuffle=True):
            inputs, targets = move(batch, device)
            optimizer.zero_grad()
            (model(inputs) - targets).square().mean().backward()
            optimizer.step()
    guesses = model(xs[:, None].to(device))[:, 0].cpu()
    return ((guesses - ys).abs().mean() * grams.std()).item()


grams_out = {name: error_after_training(dataset) for name, dataset in datasets.items()}
grams_out["always guess the mean"] = (grams - grams.mean()).abs().mean().item()

plot_bars(grams_out, title="Guessing a penguin's mass", xlabel="mean error in grams", fmt="{:.0f}")
broadcast, matched, baseline = grams_out.values()
assert matched < 0.6 * baseline and broadcast > 0.85 * baseline

# %% [markdown]
# One missing axis in the Dataset doubled the error. The model learnt next to nothing, because the
# best single answer for every penguin at once is their mean. `F.mse_loss` warns about such shapes,
# but a loss that you write yourself does not.
#
# So work backwards. Start from what `forward` needs, and choose the types that will collate into
# it. Here is a model that tells the species from four measurements. It is also told which of them
# were really taken.


# %%
class SpeciesModel(nn.Module):
    def __init__(self):
        super().__init__()
        self.head = nn.Linear(8, 3)

    def forward(self, values, known, labels):
        """Takes float32 [B, 4], bool [B, 4] and int64 [B], and returns the loss."""
        logits = self.head(torch.cat([values, known.float()], dim=1))
        return F.cross_entropy(logits, labels)


measurements = ["bill_length_mm", "bill_depth_mm", "flipper_length_mm", "body_mass_g"]
species = ["Adelie", "Chinstrap", "Gentoo"]

gaps = [any(penguin[name] is None for name in measurements) for penguin in penguins]
print("penguins with a gap in their measurements:", sum(gaps))
print("the fourth:", penguins[3])

# %% [markdown]
# What should stand in a gap? Leaving the key out is no good, since sample 0 decides. NaN, the float
# that means "not a number", does collate. But it spreads to everything that it touches:

# %%
with_a_gap = default_collate([torch.tensor([39.1, 18.7]), torch.tensor([torch.nan, 17.4])])
print("the mean output for the batch:", nn.Linear(2, 3)(with_a_gap).mean().item())

# %% [markdown]
# You could drop the incomplete penguins when you build the Dataset, and with so few that would be
# fair. But then you have no answer for a new penguin with a gap. The general cure is a harmless
# fill value, with a second tensor that says which values are real. You will meet it again as
# padding and its mask.
#
# ### Exercise: `mended-penguins`
#
# `records` is a list of dicts like ours. `fields` names `M` of their measurements, each a float or
# `None`, and `classes` lists the species. Finish the Dataset, with one sample for every record, so
# that `default_collate` makes a dict with exactly these keys:
#
# | Key | In the batch | Holds |
# |---|---|---|
# | `"values"` | float32 `[B, M]` | the measurements in the order of `fields`, with 0 for `None` |
# | `"known"` | bool `[B, M]` | True where the measurement was taken. A real one may be 0.0 |
# | `"labels"` | int64 `[B]` | the position of the record's `"species"` in `classes` |
#
# The types in a sample are for you to choose. Leave the records unchanged.
#
# ```python
# gentoo = {"species": "Gentoo", "bill": 44.5, "mass": None, "sex": None}
# default_collate([MendedPenguins([gentoo], ["bill", "mass"], ["Adelie", "Gentoo"])[0]])
# # {"values": [[44.5, 0.]], "known": [[True, False]], "labels": [1]}
# ```


# %% exercise="mended-penguins"
class MendedPenguins(Dataset):
    def __init__(self, records, fields, classes):
        self.records = records
        self.fields = fields
        self.classes = classes

    def __len__(self):
        return len(self.records)

    def __getitem__(self, index):
        # BEGIN ANSWER
        record = self.records[index]
        values = [record[field] for field in self.fields]
        return {
            "values": torch.tensor([0.0 if value is None else value for value in values]),
            "known": torch.tensor([value is not None for value in values]),
            "labels": self.classes.index(record["species"]),
        }
        # END ANSWER


# %% [markdown]
# Now the fourth penguin can join the others.

# %%
mended = yours_or_worked("mended-penguins", MendedPenguins)(penguins, measurements, species)

four = next(iter(DataLoader(mended, batch_size=4)))
show_batch(four, mask=four["known"], tokens={"labels": species})

# %% [markdown]
# ## The version to use at work
#
# Return a dict whose keys are the parameters of `forward`. Then `model(**batch)` passes each field
# by name, so two fields cannot change places, and a wrong key raises at once. `to_device`, from
# `course_lib`, is your `move_batch` with a few more kinds of container.
#
# Before you train, put one whole epoch through the model. One batch is not enough: the first three
# penguins were fine.

# %%
model = SpeciesModel().to(device)

with torch.no_grad():
    losses = [model(**to_device(batch, device)) for batch in DataLoader(mended, batch_size=32)]

assert torch.stack(losses).isfinite().all()
print(f"{len(mended)} penguins in {len(losses)} batches, and every loss is finite")

# %% [markdown]
# ## Quiz

# %%
quiz("03")

# %% [markdown]
# ## Recap
#
# | In each sample | In the batch |
# |---|---|
# | tensor or NumPy array | one tensor `[B, ...]` of the same dtype; the shapes must agree |
# | int, bool | int64 `[B]`, bool `[B]` |
# | float | **float64** `[B]` |
# | string | `B` strings, as they were |
# | dict | a dict with the keys of sample 0, each collated |
# | tuple, or **any list** | a list with each position collated; the lengths must agree |
# | `None`, and most other objects | a `TypeError` |
#
# Sample 0 picks the rule. Only tensors move to a device. Choose a sample's types by working back
# from `forward`.
#
# In the torch docs:
# [default_collate](https://docs.pytorch.org/docs/stable/data.html#torch.utils.data.default_collate),
# [stack](https://docs.pytorch.org/docs/stable/generated/torch.stack.html),
# [Tensor.to](https://docs.pytorch.org/docs/stable/generated/torch.Tensor.to.html),
# [broadcasting](https://docs.pytorch.org/docs/stable/notes/broadcasting.html).
#
# Next: [04 · The list-transpose pitfall](04_list_transpose.ipynb), where the rule for lists spoils
# a training run without raising anything.

# %% tags=["nbval-ignore-output"]
progress("03")
