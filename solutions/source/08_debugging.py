# %% [markdown]
# # 08 · Debugging a batch
#
# Sooner or later a run dies in the middle of an epoch, with a traceback that holds none of your
# code. The faults in this lesson are kinds that people really report. One method finds them all:
# **check the sample, then the collator, then the loader.** Each step has fewer moving parts than
# the next, so start with the first.
#
# You will trace each fault to its source, write a validator for the faults that raise nothing, and
# then meet two tools that run these checks for you. Allow about two and a half hours, with a place
# to stop after section 3. The last exercise is a stretch.

# %% tags=["nbval-ignore-output"]
import copy
import inspect
import json
import logging
import os
import tempfile
from collections import Counter
from collections.abc import Mapping
from functools import partial

import torch
import torch.nn.functional as F
from torch import nn
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import DataLoader, Subset, default_collate
from transformers import DataCollatorForTokenClassification, DataCollatorWithPadding

import course_lib
from course_lib import check, hint, judge, predict, progress, quiz, solution, yours_or_worked
from course_lib import data, enable_notebook_workers, pick_device, plot_bars, show_batch

enable_notebook_workers()
os.environ["TOKENIZERS_PARALLELISM"] = "false"  # a tokenizer's threads do not survive a fork
torch.manual_seed(0)
device = pick_device()
print("device:", device)

# %% [markdown]
# ## Thirty-seven good batches
#
# Here is a catalogue of 1,500 pictures of clothes. The bundled data is clean, so we plant four
# common faults in it. In a real project you would not know where they are.

# %%
fashion = data.fashion_images()
clean = [
    {"image": image[None] / 255, "label": torch.tensor(label)}
    for image, label in zip(fashion.images, fashion.labels)
]
catalogue = [dict(sample) for sample in clean]
catalogue[1184]["image"] = clean[1184]["image"].repeat(3, 1, 1)  # saved in colour
catalogue[1250] = None  # could not be read
del catalogue[1333]["label"]  # never labelled
catalogue[1402]["image"] = fashion.images[1402][None]  # never scaled

finished = 0
try:
    for _ in DataLoader(catalogue, batch_size=32):
        finished += 1
except RuntimeError as error:
    print(f"after {finished} batches:\nRuntimeError: {error}")
predict("stack-error-entry")

# %% [markdown]
# An *entry* is a place in the batch, not an index of the data set. This loader does not shuffle,
# so we can work out which samples it had, and look at them.

# %%
for entry in range(4):
    index = finished * 32 + entry
    print(f"entry {entry} is sample {index}:", list(catalogue[index]["image"].shape))

# %% [markdown]
# torch measures every sample against the first, so the message names entry 0 whoever is at fault.
# Here entry 0 happens to be the culprit, and entry 1 is innocent. With shuffling you could not even
# do this sum, and the run would die somewhere else each time. And this is only one fault of four.
#
# ## 1. The sample (20 minutes)
#
# So put the loader aside. `dataset[i]` needs no batch and no worker, and if it raises, the
# traceback is in your own code.
#
# Call a sample's keys, with the shape and dtype under each, its **schema**. Default collate needs
# every sample to have the same schema, made of types that it knows. Each way to break that has its
# own symptom, and none of them says which sample.


# %%
def outcome(collate, samples):
    """The error, as the last line of a traceback would show it."""
    try:
        collate(samples)
    except Exception as error:
        return f"{type(error).__name__}: {error}"
    return "no error"


# %%
from PIL import Image

good = clean[0]
faults = {
    "colour among grey": [good, catalogue[1184]],
    "lists of two lengths": [{"sizes": [8, 10]}, {"sizes": [12]}],
    "None, first": [None, good],
    "None, later": [good, None],
    "a PIL image": [{"image": Image.new("L", (28, 28))}],
    "NumPy among tensors": [good, {**good, "image": good["image"].numpy()}],
    "key missing, later": [good, catalogue[1333]],
    "key missing, first": [catalogue[1333], good],
    "uint8 among float32": [good, catalogue[1402]],
}
for fault, pair in faults.items():
    print(f"{fault}\n    {outcome(default_collate, pair)}")

# %% [markdown]
# The last two are the worst. One batch has lost its labels, and the other holds a picture that is
# 255 times too bright.

# %%
unlabelled = default_collate(faults["key missing, first"])
mixed = default_collate(faults["uint8 among float32"])

print("keys of the batch:", list(unlabelled))
print("brightest pixel of each picture:", mixed["image"].flatten(1).amax(dim=1).tolist())

# %% [markdown]
# Comparing the schemas of all the samples finds the quiet faults along with the loud ones.
#
# ### Exercise: `odd-samples`
#
# `samples` is a list, and each item is a dict of tensors, or `None`. Among the dicts, one schema is
# more common than any other: call that the usual schema. Return a list of the indices of all other
# samples, in rising order. `None` is always odd. The order of a dict's keys is no part of its
# schema.
#
# ```python
# odd_samples([{"x": torch.ones(3)}, {"x": torch.ones(2)}, None, {"x": torch.zeros(2)}])
# # [0, 2]
# ```
#
# If you are stuck, run `hint("odd-samples")` in a new cell, up to three times.
# `solution("odd-samples")` shows a worked answer.


# %% exercise="odd-samples"
def odd_samples(samples):
    # BEGIN ANSWER
    schemas = {
        index: frozenset((key, value.shape, value.dtype) for key, value in sample.items())
        for index, sample in enumerate(samples)
        if sample is not None
    }
    usual = Counter(schemas.values()).most_common()[0][0]
    return [index for index in range(len(samples)) if schemas.get(index) != usual]
    # END ANSWER


# %% [markdown]
# `yours_or_worked` gives your function if it passes, and the worked answer until then.

# %%
find_odd = yours_or_worked("odd-samples", odd_samples)

for index in find_odd(catalogue):
    fields = (catalogue[index] or {}).items()
    print(index, {key: (list(value.shape), value.dtype) for key, value in fields} or None)

# %% [markdown]
# All four, in one pass. Mend such faults in the Dataset, where the sample is made: convert every
# picture to one mode and one dtype, and leave out what has no label. For text, where lengths differ
# by design, you would compare the number of axes in place of the shape.
#
# ## 2. Samples that are `None` (20 minutes)
#
# A Dataset often catches the error from a broken file and returns `None`. The usual advice is to
# drop those in the collate function. That has a hole in it: every sample of a batch may be `None`,
# and then there is nothing left to collate.

# %%
print(outcome(default_collate, []))

# %% [markdown]
# ### Exercise: `skip-none`
#
# Return what `collate` makes of a list of the samples that are not `None`, in their given order.
# If there are none, return `None`, so that the loop can skip the batch. A sample can be anything
# at all. Do not hide any error that `collate` raises, and leave `samples` unchanged.
#
# ```python
# skip_none([4, None, 7], default_collate)  # tensor([4, 7])
# skip_none([None, None], default_collate)  # None
# ```


# %% exercise="skip-none"
def skip_none(samples, collate):
    # BEGIN ANSWER
    kept = [sample for sample in samples if sample is not None]
    return collate(kept) if kept else None
    # END ANSWER


# %% [markdown]
# Let us use it on 500 held-out pictures, of which five are unreadable. The model is a simple one:
# it picks the class whose average training picture is nearest.

# %%
training = default_collate(clean[:1000])
averages = [training["image"][training["label"] == label].mean(dim=0) for label in range(10)]
averages = torch.stack(averages).flatten(1).to(device)


def classify(images):
    return torch.cdist(images.flatten(1).to(device), averages).argmin(dim=1).tolist()


held_out = [None if index % 100 == 40 else sample for index, sample in enumerate(clean[1000:])]
truth = fashion.labels[1000:]
forgiving = partial(yours_or_worked("skip-none", skip_none), collate=default_collate)

batches = [b for b in DataLoader(held_out, batch_size=32, collate_fn=forgiving) if b is not None]
print("batch sizes:", [len(batch["label"]) for batch in batches])
predict("skipped-samples-accuracy")

# %% tags=["nbval-ignore-output"]
guesses = [guess for batch in batches for guess in classify(batch["image"])]
carried = [label for batch in batches for label in batch["label"].tolist()]


def accuracy(labels):
    return sum(guess == label for guess, label in zip(guesses, labels)) / len(guesses)


scores = {"labels from the batches": accuracy(carried), "labels from the list": accuracy(truth)}
plot_bars(scores, title="The same guesses, scored twice", xlabel="accuracy", fmt="{:.0%}")
assert accuracy(carried) > 0.6 and accuracy(truth) < 0.25

# %% [markdown]
# Losing 1% of the pictures cost most of the score. After the first gap, guess `i` no longer belongs
# to picture `i`, and `zip` stops at the shorter list without a word. A file of predictions would be
# wrong in the same way. So let whatever you need afterwards, a label or an id, travel in the batch.
#
# Better still, find the bad samples once, and leave them out before there is a batch. Then the
# batches are full, and you know what you lost.

# %%
odd = find_odd(held_out)
readable = Subset(held_out, [index for index in range(len(held_out)) if index not in odd])

print("left out:   ", odd)
print("batch sizes:", [len(batch["label"]) for batch in DataLoader(readable, batch_size=32)])

# %% [markdown]
# ## 3. The collator (20 minutes)
#
# When the samples look right, call the collator yourself, on a list of two or three. Choose them
# of different lengths, or the padding is not tried at all. Here are sentences with all the columns
# that a data set tends to collect.

# %%
tokenizer = data.english_tokenizer()
sentences = data.author_sentences()
records = [
    {
        **tokenizer(text),
        "label": label,
        "row": row,
        "author": sentences.classes[label],
        "word_lengths": [len(word) for word in text.split()],
    }
    for row, (text, label) in enumerate(zip(sentences.texts[:64], sentences.labels))
]
padding = DataCollatorWithPadding(tokenizer)

# %% tags=["nbval-ignore-output"]
message = outcome(padding, records[:3])

print(message)
assert message.startswith("ValueError: Unable to create tensor") and "`author`" in message

# %% [markdown]
# The message tells you to turn padding on, and it is on already (lesson 07). It also names the
# first field that failed, in backticks near the end, so read to the end. But it names only one, and
# a collator of your own will name none. You can ask any collator directly: give it one field at a
# time, beside the `input_ids` that it cannot do without.
#
# ### Exercise: `failing-fields`
#
# `features` is a list of dicts with the same keys, one of which is `input_ids`. `collate` works on
# `input_ids` alone. Return a list of the other keys for which `collate` raises an exception, of any
# type, when every feature is cut down to `input_ids` and that key. Keep the order that the keys
# have in the first feature, and leave the features unchanged.
#
# ```python
# failing_fields([{"input_ids": [5, 8], "label": 1, "text": "a b"},
#                 {"input_ids": [7], "label": 0, "text": "c"}], padding)
# # ["text"]
# ```


# %% exercise="failing-fields"
def failing_fields(features, collate):
    # BEGIN ANSWER
    failing = []
    for key in [key for key in features[0] if key != "input_ids"]:
        try:
            collate([{"input_ids": f["input_ids"], key: f[key]} for f in features])
        except Exception:
            failing.append(key)
    return failing
    # END ANSWER


# %%
find_failing = yours_or_worked("failing-fields", failing_fields)

print("three samples:", find_failing(records[:3], padding))
print("one sample:   ", find_failing(records[:1], padding))

# %% [markdown]
# One is a string, and the other is a ragged list that this collator does not pad. Note that a batch
# of one hides the second. If a fault goes away with `batch_size=1`, you have not mended it: you
# have learnt that the samples disagree. Without those two fields, the batch comes through.

# %%
unwanted = find_failing(records, padding)
trimmed = [{key: record[key] for key in record if key not in unwanted} for record in records]

shortest = sorted(trimmed, key=lambda record: len(record["input_ids"]))[:3]
show_batch(padding(shortest), tokens=tokenizer)

# %% [markdown]
# **A good place to stop.** You can trace a fault to a sample or to a field. The rest is for faults
# that show only in `Trainer` or with workers, and for those that raise nothing.
#
# ## 4. The loader: columns that vanish (25 minutes)
#
# Sometimes the samples are right, the collator works by hand, and the run still fails. Then
# something between the two is not as you think. Here is a collator that tokenizes its own text,
# and passes on a weight for each sample if there is one. The model takes what it makes.


# %%
def from_text(samples):
    batch = tokenizer([sample["text"] for sample in samples], padding=True, return_tensors="pt")
    batch["labels"] = torch.tensor([sample["label"] for sample in samples])
    batch["weights"] = torch.tensor([sample.get("weight", 1.0) for sample in samples])
    return batch


class Classifier(nn.Module):
    def __init__(self):
        super().__init__()
        self.scores = nn.Embedding(len(tokenizer), len(sentences.classes))

    def forward(self, input_ids, attention_mask, labels, weights, **kwargs):
        logits = course_lib.masked_mean(self.scores(input_ids), attention_mask.bool())
        return {"loss": (F.cross_entropy(logits, labels, reduction="none") * weights).mean()}


raw = [
    {"text": text, "label": label, "weight": 0.5}
    for text, label in zip(sentences.texts[:8], sentences.labels)
]
print("by hand:", list(Classifier()(**from_text(raw))))

# %% [markdown]
# Now through `Trainer`. There is no need to train: `get_train_dataloader` hands over the loader
# that it would use.

# %%
from transformers import Trainer, TrainingArguments

logging.getLogger("accelerate").setLevel(logging.ERROR)  # it remarks on older systems


def first_batch(collate, samples, **options):
    with tempfile.TemporaryDirectory() as folder:
        arguments = TrainingArguments(folder, use_cpu=True, report_to="none", **options)
        trainer = Trainer(Classifier(), arguments, data_collator=collate, train_dataset=samples)
        return next(iter(trainer.get_train_dataloader()))


# %% tags=["nbval-ignore-output"]
own_error = outcome(partial(first_batch, from_text), raw)
library_error = outcome(partial(first_batch, padding), raw)

print(f"from_text\n    {own_error}")
print(f"DataCollatorWithPadding\n    {library_error}")
assert own_error == "KeyError: 'text'"
assert "You should supply an encoding" in library_error and "['label']" in library_error

# %% [markdown]
# The `KeyError` is for `text`, which every sample has. The second error is what you get when you
# forget to tokenize, and it says that you gave only `label`. To see what really arrives, put a
# **spy** in the collator's place: a function that only reports what it is given.


# %%
def spy(samples):
    print("the collator is given:", list(samples[0]))
    return {}


first_batch(spy, raw)
_ = first_batch(spy, raw, remove_unused_columns=False)

# %% [markdown]
# `Trainer` reads the names of the parameters of the model's `forward`, and removes every other
# column *before* the collator runs. Beyond those it keeps `label` and `label_ids`, and any
# `label_names` that you set. `**kwargs` saves nothing.
#
# `text` going missing is the lucky case, because it raises. Suppose that we had tokenized
# beforehand. Then only `weight` would go, and `.get` would cover it up.


# %%
def weights_only(samples):
    return {"weights": torch.tensor([sample.get("weight", 1.0) for sample in samples])}


for remove in (True, False):
    weights = first_batch(weights_only, raw, remove_unused_columns=remove)["weights"]
    print(f"remove_unused_columns={remove!s:5}", weights.tolist())

# %% [markdown]
# If your collator reads a column that the model does not take, pass `remove_unused_columns=False`.
# It is then the collator's job to return only what the model takes.
#
# You can read the names as `Trainer` does. Python's `inspect.signature` describes any function's
# parameters.

# %%
list(inspect.signature(first_batch).parameters)

# %% [markdown]
# ### Exercise: `removed-columns`
#
# Given an `nn.Module` and a list of column names, return a list of those that `Trainer` would
# remove, in their given order. A column stays if it is `label`, `label_ids`, or the name of a
# parameter of the model's `forward`. No `label_names` are set.
#
# ```python
# removed_columns(Classifier(), ["text", "input_ids", "label", "weight"])
# # ["text", "weight"]
# ```


# %% exercise="removed-columns"
def removed_columns(model, columns):
    # BEGIN ANSWER
    kept = {*inspect.signature(model.forward).parameters, "label", "label_ids"}
    return [column for column in columns if column not in kept]
    # END ANSWER


# %%
removed = yours_or_worked("removed-columns", removed_columns)(Classifier(), list(records[0]))

print("you say that these go:", removed)
_ = first_batch(spy, records[:8])

# %% [markdown]
# ## 5. The loader: errors that change in a worker (15 minutes)
#
# The last thing to add is workers. Here are the bill lengths of two real penguins, as they might
# come out of a JSON file. One is a whole number, so it is read as an int.

# %%
bills = [{"bill": torch.tensor(length)} for length in json.loads("[42, 37.8]")]

print([sample["bill"].dtype for sample in bills])
print(next(iter(DataLoader(bills, batch_size=2))))
predict("mixed-dtypes-in-worker")

# %% [markdown]
# We try three batches, first in this process and then in a real worker. The third is the pair of
# pictures from the start of the lesson.


# %% tags=["nbval-ignore-output"]
def outcomes(loader):
    """What became of each batch. A loader can go on to the next one after an error."""
    results, batches = [], iter(loader)
    while True:
        try:
            next(batches)
            results.append("no error")
        except StopIteration:
            return results
        except Exception as error:
            results.append(f"{type(error).__name__}: {error}".strip())


trials = {"int, float": bills, "float, int": bills[::-1], "colour, grey": catalogue[1184:1186]}
in_pairs = [sample for pair in trials.values() for sample in pair]
here, in_worker = (outcomes(DataLoader(in_pairs, batch_size=2, num_workers=n)) for n in (0, 1))

for trial, *results in zip(trials, here, in_worker):
    print(trial)
    for workers, result in enumerate(results):
        print(f"    num_workers={workers}:", result.splitlines()[-1])
assert here[0] == in_worker[1] == "no error" and "can't be cast" in in_worker[0]
assert "equal size" in here[2] and "not resizable" in in_worker[2]

# %% [markdown]
# Those are the last lines. An error from a worker is much longer, because the main process raises
# it again with the worker's traceback inside. Here is the first one whole, with the folder that
# torch is installed in shortened to `...`. The top line says only which worker it was, so read from
# the bottom.

# %% tags=["nbval-ignore-output"]
print(in_worker[0].replace(os.path.dirname(torch.__path__[0]), "..."))
assert "in DataLoader worker process 0" in in_worker[0].splitlines()[0]

# %% [markdown]
# A worker has to send its batch to the main process. To save a copy, default collate first sets
# aside shared memory, and stacks straight into it. That memory gets **the first sample's dtype**,
# so a float cannot follow an int. And it is shaped as though every sample were like the first, so
# when the first is too large you read "Trying to resize storage that is not resizable", in place of
# a message with the shapes in it.
#
# So `num_workers=0` is the right first move: you get the plain error, and a debugger works. But if
# the error goes away, do not blame the workers yet. Compare the samples' dtypes.

# %%
measured = [penguin["bill_length_mm"] for penguin in data.penguins()]
lengths = [json.loads(f"{length:g}") for length in measured if length is not None]  # 42.0 as 42

as_read = [{"bill": torch.tensor(length)} for length in lengths]
mended = [{"bill": torch.tensor(length, dtype=torch.float32)} for length in lengths]

print(f"of {len(lengths)} penguins, odd as read:", len(find_odd(as_read)))
print("odd with the dtype stated:", len(find_odd(mended)))

# %% [markdown]
# ## 6. A validator for what does not raise (30 minutes)
#
# So far something has usually raised. A wrong collator often does not. Here are four collators for
# a tagger, and only the first is right. They all run, and they all give the same shapes.


# %%
def pad_field(samples, key, value):
    rows = [torch.tensor(sample[key]) for sample in samples]
    return pad_sequence(rows, batch_first=True, padding_value=value)


def careful(samples):
    ids, labels = pad_field(samples, "input_ids", 0), pad_field(samples, "labels", -100)
    lengths = torch.tensor([len(sample["input_ids"]) for sample in samples])
    mask = course_lib.length_mask(lengths, ids.shape[1]).long()
    return {"input_ids": ids, "attention_mask": mask, "labels": labels}


def one_filler(samples):
    return {**careful(samples), "labels": pad_field(samples, "labels", 0)}


def mask_from_ids(samples):
    batch = careful(samples)
    return {**batch, "attention_mask": (batch["input_ids"] != 0).long()}


def longest_first(samples):
    ordered = sorted(samples, key=lambda sample: -len(sample["input_ids"]))
    return {**careful(ordered), "labels": pad_field(samples, "labels", -100)}


awkward = [
    {"input_ids": [7, 0], "labels": [1, 0]},
    {"input_ids": [5, 8, 6, 9], "labels": [0, 3, -100, 4]},
    {"input_ids": [4], "labels": [2]},
]
show_batch(longest_first(awkward))

# %% [markdown]
# In a picture of three rows you can spot it: the labels belong to other rows. You will not look at
# every batch, though. So write down what a collator promises, as code. The central promise is that
# **taking the padding off gives the samples back.**
#
# Another is that it leaves the samples alone. To test that, you need a copy to compare with.
# `list(samples)` still shares the dicts and lists inside it, while `copy.deepcopy(samples)` copies
# those too. The [warm-up](00a_warm_up.ipynb) covers changing in place against making a copy.
#
# ### Exercise (stretch): `validate-collator`
#
# Each sample is a dict of two lists of one length, `input_ids` and `labels`. Call `collate`, which
# will not raise, and should give `input_ids`, `attention_mask` and `labels`. Return the name of the
# first promise below that it breaks, or `"ok"`.
#
# | Name | The promise |
# |---|---|
# | `"changed"` | The list that it was given, and the samples in it, are as they were. |
# | `"fields"` | The batch is a `Mapping`, with a tensor under each of the three keys. |
# | `"shape"` | Those three have the same shape, `[B, T]`, where `B` is the number of samples. |
# | `"rows"` | In row `i`, the ids and labels where the mask is 1 are those of sample `i`. |
# | `"padding"` | Wherever the mask is 0, the label is -100. |
#
# A mask holds only 0 and 1. A correct collator may use any pad id, pad on either side, pad further
# than it needs to, and add other fields. Your caller's `samples` must stay as they are, whatever
# `collate` does.
#
# ```python
# validate_collator(careful, awkward)     # "ok"
# validate_collator(one_filler, awkward)  # "padding"
# ```


# %% exercise="validate-collator"
def validate_collator(collate, samples):
    # BEGIN ANSWER
    given, keys = copy.deepcopy(samples), ("input_ids", "attention_mask", "labels")
    batch = collate(given)
    if given != samples:
        return "changed"
    if not isinstance(batch, Mapping) or not all(torch.is_tensor(batch.get(k)) for k in keys):
        return "fields"
    ids, mask, labels = (batch[key] for key in keys)
    if not (ids.shape == mask.shape == labels.shape and ids.shape[:-1] == (len(samples),)):
        return "shape"
    for row, sample in enumerate(samples):
        if any(batch[k][row][mask[row] == 1].tolist() != sample[k] for k in sample):
            return "rows"
    return "ok" if (labels[mask == 0] == -100).all() else "padding"
    # END ANSWER


# %% [markdown]
# A validator is only as good as the samples that you give it. We try ours on the awkward three, and
# on a tidy pair of equal length.

# %%
validate = yours_or_worked("validate-collator", validate_collator)
tidy = [{"input_ids": [7, 4], "labels": [1, 0]}, {"input_ids": [5, 8], "labels": [0, 3]}]

suspects = {f.__name__: f for f in (careful, one_filler, mask_from_ids, longest_first)}
suspects["Hugging Face's"] = DataCollatorForTokenClassification(tokenizer, pad_to_multiple_of=8)

print(f"{'':16}{'tidy':8}awkward")
for name, suspect in suspects.items():
    print(f"{name:16}{validate(suspect, tidy):8}{validate(suspect, awkward)}")

# %% [markdown]
# The tidy pair clears everyone. Test with rows of different lengths, not in order of length, with
# the pad id as a real token, and with a number of rows that differs from the width.
#
# ## The version to use at work
#
# Your validator knows one kind of batch. `explain(samples, collate_fn)` works from the same ideas
# on others too. If the collator raises, it looks for the field and the sample. If not, it follows
# each sample into the batch. Here are the pictures that began the lesson:

# %%
report = course_lib.explain(catalogue[1184:1216])

assert [(finding.field, finding.sample) for finding in report.findings] == [("image", 0)]
report

# %% [markdown]
# And here is a collator that raised nothing. Read the end of a report too: it says what was
# checked, and what was not.

# %%
report = course_lib.explain(awkward, one_filler)

assert not report.ok and report.findings[0].field == "labels"
report

# %% [markdown]
# `audit(loader)` does that for batch after batch, and gives indices of the data set, even when the
# loader shuffles. It tries the loader's workers too, if there are any. It reports each kind of
# fault once, so run it again after each repair.

# %%
shuffled = DataLoader(catalogue, 32, shuffle=True, generator=torch.Generator().manual_seed(0))
report = course_lib.audit(shuffled, progress=False)

assert {finding.sample for finding in report.findings} >= set(find_odd(catalogue))
report

# %% [markdown]
# A report is data as well as text, so one line guards a training script, or makes a test. No tool
# knows what you meant, though. It cannot tell that a label is the wrong one for its picture, so
# look at a batch as well.

# %%
assert course_lib.audit(DataLoader(readable, batch_size=32), progress=False).ok

# %% [markdown]
# ## A bug hunt
#
# This lesson planted its faults in plain view. In a **bug hunt** you get someone else's pipeline
# and a symptom, and no more. This one is guided: it shows how to use these tools to clear suspects,
# and what to do where they stop.
#
# Set `WRITE_HUNT` to `True` and run the cell. It writes the hunt beside this lesson, and links to
# it. Allow another 30 minutes. After that, `course_lib.hunt()` gives you one with no guide, chosen
# from the lessons that you have reached. So does `python3 start.py hunt` in a terminal.

# %%
WRITE_HUNT = False

if WRITE_HUNT:
    course_lib.hunt("guided-08")

# %% [markdown]
# ## Quiz

# %%
quiz("08")

# %% [markdown]
# ## Recap
#
# Check `dataset[i]`, then `collate([...])`, then the loader without workers, then with them.
#
# | You see | Look for |
# |---|---|
# | "equal size" | an odd shape, or lengths that need padding; an entry is a place in the batch |
# | "batch must contain tensors", "not subscriptable" | `None`, or an object such as an image |
# | "Unable to create tensor" | a string or a ragged field: try one field at a time |
# | `KeyError` or "supply an encoding", only in `Trainer` | a column that it has removed |
# | "Caught ... in DataLoader worker process" | the real error, on the last line |
# | "not resizable" | an odd shape, met in a worker: set `num_workers=0` |
# | "can't be cast", only with workers | ints among floats: state the dtype |
# | a score near chance after skipping samples | results matched by position |
# | nothing | take the padding off, and compare with the samples |
#
# In the docs:
# [torch.utils.data](https://docs.pytorch.org/docs/stable/data.html),
# [TrainingArguments](https://huggingface.co/docs/transformers/main_classes/trainer#transformers.TrainingArguments),
# [data collators](https://huggingface.co/docs/transformers/main_classes/data_collator).
#
# Next: [09 · Token labels](09_token_labels.ipynb), where a batch can keep every one of these
# promises and still have its labels on the wrong tokens.

# %% tags=["nbval-ignore-output"]
progress("08")
