# %% [markdown]
# # 16 · Capstone
#
# So far each lesson has looked at one part of the way from samples to a batch. Here you build the
# whole of it: raw text goes in, and a model fine-tuned with `Trainer` comes out. The pipeline has
# to keep three promises, and a cell will test each.
#
# 1. **It is correct.** No sentence's result depends on the others in its batch.
# 2. **It is efficient.** At most 15% of the tokens that it trains on are padding.
# 3. **It is timed**, against the pipeline that most tutorials give.
#
# **This is the guided run.** The task is one that you know from lesson 06, and every function's
# signature is given, so that you can attend to how the parts fit together. For new data, a goal and
# no stubs, there is the [open project](19_open_project.ipynb) afterwards.
#
# You write five parts: the features, the collator, the model, the batch sampler and the
# predictions. Then you point them at a file of your own. Allow about two and a half hours, with a
# place to stop after section 4. The batch sampler is a stretch.

# %% tags=["nbval-ignore-output"]
import copy
import random
import tempfile
from collections import Counter
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import nn
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import DataLoader
from transformers import AutoModel, AutoTokenizer, BertConfig, BertModel
from transformers import PrinterCallback, Trainer, TrainingArguments

import course_lib
from course_lib import check, hint, judge, predict, progress, quiz, solution, yours_or_worked
from course_lib import data, pick_device, plot_bars, plot_curves, plot_histogram, show_batch
from course_lib import masked_mean, padding_invariance, to_device

torch.manual_seed(0)
device = pick_device()
print("device:", device)

# %% [markdown]
# ## The model, and the naive batch
#
# An **encoder** turns each token into a vector that depends on the tokens round it. To
# **fine-tune** one is to take weights that were trained on a great deal of other text, and train
# them a little more on yours. Ours is MiniLM, a BERT of six layers and a download of 90 MB.
#
# With no network, or with `PRETRAINED = False`, you get a tiny BERT with random weights instead. It
# knows no English, so it is given more sentences and a higher learning rate. The rest of the lesson
# is the same. An encoder's ids mean nothing under another tokenizer, so the two go as a pair.

# %% tags=["nbval-ignore-output", "hub"]
PRETRAINED = True
NAME = "sentence-transformers/all-MiniLM-L6-v2"

tokenizer = data.from_hub(AutoTokenizer, NAME) if PRETRAINED else None
base = None if tokenizer is None else data.from_hub(AutoModel, NAME, add_pooling_layer=False)

if base is not None:
    TRAINING_SIZE, EPOCHS, LEARNING_RATE = 400, 2, 2e-4
else:
    tokenizer = data.english_tokenizer()
    sizes = dict(hidden_size=32, intermediate_size=64, num_hidden_layers=1, num_attention_heads=2)
    config = BertConfig(vocab_size=len(tokenizer), attention_probs_dropout_prob=0.0, **sizes)
    base = BertModel(config, add_pooling_layer=False)
    TRAINING_SIZE, EPOCHS, LEARNING_RATE = 2400, 2, 5e-3

print(f"{base.num_parameters():,} weights, to be trained on {TRAINING_SIZE:,} sentences")

# %% [markdown]
# The task is that of lesson 06: who wrote this sentence? Our raw material is a list of **rows**,
# each a text and the name of its class. Most tutorials tokenize it in one call, with
# `padding="max_length"`. Here is the left edge of such a batch.

# %% tags=["nbval-ignore-output"]
BATCH_SIZE, MAX_LENGTH, BUDGET = 16, 96, 0.15

sentences = data.author_sentences()
rows = [(text, sentences.classes[label]) for text, label in zip(sentences.texts, sentences.labels)]

naive = tokenizer(sentences.texts, padding="max_length", truncation=True, max_length=MAX_LENGTH)
naive_mask = torch.tensor(naive["attention_mask"])
few = [i for i, length in enumerate(naive_mask.sum(dim=1)) if length <= 11][:3]

show_batch(torch.tensor(naive["input_ids"])[few], mask=naive_mask[few], tokens=tokenizer)
print(f"{1 - naive_mask.float().mean():.0%} of the tokens in all 3,000 rows are padding")
assert naive_mask.float().mean() < 0.35

# %% [markdown]
# Those three are short, but over all the rows at least two tokens in three are padding. The mask
# keeps them out of the result, but not out of the bill: the encoder works on every position.
#
# ## 1. From rows to features (15 minutes)
#
# Split first, so that nothing we decide later is fitted to the held-out rows. Real files repeat
# themselves, and are often sorted by class. So `split` keeps only the last row for each text, and
# then shuffles.


# %%
def split(rows, held_out_share):
    unique = list({text: (text, name) for text, name in rows}.values())
    random.Random(0).shuffle(unique)
    cut = max(1, round(len(unique) * held_out_share))
    return unique[cut:], unique[:cut]


classes = sorted({name for _, name in rows})
spare_rows, held_out_rows = split(rows, 0.1)
training_rows = spare_rows[:TRAINING_SIZE]

print(classes)
print(Counter(name for _, name in held_out_rows))

# %% [markdown]
# The list of classes is made once, and sorted. Number each split's classes by itself, and "1" may
# be Melville in training and Austen in the test. A bare `set` of strings is no better, as its order
# changes whenever Python restarts.
#
# Next, look at the lengths before you trust a `max_length`. Truncation throws text away silently.

# %% tags=["nbval-ignore-output"]
full_lengths = [len(ids) for ids in tokenizer([text for text, _ in training_rows])["input_ids"]]
cut_share = sum(length > MAX_LENGTH for length in full_lengths) / len(full_lengths)

plot_histogram(full_lengths, title="Most sentences are short, and a few are long", xlabel="tokens")
print(f"max_length={MAX_LENGTH} cuts {cut_share:.1%} of the sentences")
assert cut_share < 0.04

# %% [markdown]
# ### Exercise: `capstone-features`
#
# Turn a list of `(text, class name)` rows into a list of features, in the same order. Each is a
# dict with two keys and no others:
#
# | Key | Holds |
# |---|---|
# | `input_ids` | a list of the tokenizer's ids, unpadded, with the end of a long text cut off |
# | `label` | an int: the position of the row's class in the list `classes` |
#
# A feature has at most `max_length` ids, counting `[CLS]` and `[SEP]`, and keeps both. Some classes
# may have no rows. Leave the inputs unchanged.
#
# ```python
# [late] = capstone_features([("It was late.", "sea")], ["town", "sea"], tokenizer, max_length=4)
# tokenizer.convert_ids_to_tokens(late["input_ids"]), late["label"]
# # (["[CLS]", "it", "was", "[SEP]"], 1)
# ```
#
# If you are stuck, run `hint("capstone-features")` in a new cell, up to three times.
# `solution("capstone-features")` shows a worked answer.


# %% exercise="capstone-features"
def capstone_features(rows, classes, tokenizer, max_length):
    # BEGIN ANSWER
    features = []
    for text, name in rows:
        ids = tokenizer(text, truncation=True, max_length=max_length)["input_ids"]
        features.append({"input_ids": ids, "label": classes.index(name)})
    return features
    # END ANSWER


# %% [markdown]
# As ever, `yours_or_worked` gives your part if it passes, and the worked one until then. So the
# pipeline runs from the start, and becomes yours a piece at a time.

# %%
make_features = yours_or_worked("capstone-features", capstone_features)

training = make_features(training_rows, classes, tokenizer, MAX_LENGTH)
held_out = make_features(held_out_rows, classes, tokenizer, MAX_LENGTH)

# %% [markdown]
# ## 2. One collator, for training and for use (15 minutes)
#
# A trained model will be asked about new texts, and those have no labels. If they need a second
# collator, the two will drift apart. Write one that serves both.
#
# ### Exercise: `capstone-collate`
#
# Each feature has a list of `input_ids`. Either all of them have an int `label`, or none does.
# Return a dict of int64 tensors, with the rows in their given order:
#
# | Key | Shape | Holds |
# |---|---|---|
# | `input_ids` | `[B, T]` | the ids, padded on the right with `pad_id` to the longest |
# | `attention_mask` | `[B, T]` | 1 at real tokens, 0 at padding |
# | `labels` | `[B]` | the labels; leave this key out if there are none |
#
# A real token may equal `pad_id`. Leave the features unchanged, since the next epoch needs them. In
# this lesson you may use any library.
#
# ```python
# capstone_collate([{"input_ids": [5]}, {"input_ids": [7, 9, 4]}], pad_id=9)
# # {"input_ids": [[5, 9, 9], [7, 9, 4]], "attention_mask": [[1, 0, 0], [1, 1, 1]]}
# ```


# %% exercise="capstone-collate"
def capstone_collate(features, pad_id):
    # BEGIN ANSWER
    ids = [torch.tensor(feature["input_ids"]) for feature in features]
    batch = {
        "input_ids": pad_sequence(ids, batch_first=True, padding_value=pad_id),
        "attention_mask": pad_sequence([torch.ones_like(row) for row in ids], batch_first=True),
    }
    if "label" in features[0]:
        batch["labels"] = torch.tensor([feature["label"] for feature in features])
    return batch
    # END ANSWER


# %% tags=["nbval-ignore-output"]
collate = partial(
    yours_or_worked("capstone-collate", capstone_collate), pad_id=tokenizer.pad_token_id
)

brief = [feature for feature in training if len(feature["input_ids"]) <= 11]
show_batch(collate(brief[:3]), tokens={"input_ids": tokenizer, "labels": classes})

# %% [markdown]
# ## 3. A model that is correct under padding (20 minutes)
#
# The classifier averages the encoder's vectors for a sentence, and gives the mean to a **head**: a
# linear layer with one score, or **logit**, for each class. Padding has two ways in. Real tokens
# can attend to it, and the mean can count it. So the mask is needed twice.
#
# ### Exercise: `capstone-model`
#
# Finish `forward`. It gets the batch of the last exercise as keywords, which is how `Trainer` calls
# a model. `self.encoder(input_ids=..., attention_mask=...).last_hidden_state` is `[B, T, D]`.
# Return a dict:
#
# | Key | Shape | Holds |
# |---|---|---|
# | `logits` | `[B, C]` | the head's output for the mean of each row's real steps |
# | `loss` | `[]` | the mean cross-entropy; leave this key out if `labels` is None |
#
# Real steps include `[CLS]` and `[SEP]`, and each row must get the logits that it would get alone.
# The loss must carry a gradient to both the encoder and the head. `masked_mean` is imported.
#
# ```python
# for_two = CapstoneModel(base, nn.Linear(base.config.hidden_size, 3))(**collate(brief[:2]))
# {key: value.shape for key, value in for_two.items()}
# # {"logits": [2, 3], "loss": []}
# ```


# %% exercise="capstone-model"
class CapstoneModel(nn.Module):
    def __init__(self, encoder, head):
        super().__init__()
        self.encoder, self.head = encoder, head

    def forward(self, input_ids, attention_mask, labels=None):
        # BEGIN ANSWER
        steps = self.encoder(input_ids=input_ids, attention_mask=attention_mask).last_hidden_state
        logits = self.head(masked_mean(steps, attention_mask))
        if labels is None:
            return {"logits": logits}
        return {"loss": F.cross_entropy(logits, labels), "logits": logits}
        # END ANSWER


# %% [markdown]
# Test the first promise now, while it costs a second and not a training run. `padding_invariance`
# runs each sample alone and then in a batch.

# %%
Classifier = yours_or_worked("capstone-model", CapstoneModel)


def new_model(class_count):
    torch.manual_seed(0)
    head = nn.Linear(base.config.hidden_size, class_count)
    return Classifier(copy.deepcopy(base), head).to(device)


by_length = sorted(training[:40], key=lambda feature: len(feature["input_ids"]))
short_to_long = by_length[::13]

invariance = padding_invariance(new_model(len(classes)), short_to_long, collate)
assert invariance.ok
invariance

# %% [markdown]
# A test that passes is worth little until you have seen it fail. Here is a model that averages with
# care, but lets its encoder see everything. It would train, and its loss would fall.


# %% tags=["nbval-ignore-output"]
def half_masked(model, batch):
    everything = torch.ones_like(batch["attention_mask"])  # what BERT assumes when given no mask
    steps = model.encoder(batch["input_ids"], attention_mask=everything).last_hidden_state
    return model.head(masked_mean(steps, batch["attention_mask"]))


leak = padding_invariance(new_model(len(classes)), short_to_long, collate, forward=half_masked)
assert [finding.severity for finding in leak.findings] == ["error"]
leak

# %% [markdown]
# The leak is large in MiniLM. In the untrained tiny BERT it is about 1%, which you would never
# see by eye.
#
# ## 4. A batch sampler with a padding budget (35 minutes)
#
# A **batch sampler** chooses the batches of one epoch, each a list of indices. Their **padding
# waste** is the share of all their tokens that are padding, and the **budget** is the most waste
# that we will accept.


# %%
def waste(batches, lengths):
    padded_size = sum(len(batch) * max(lengths[i] for i in batch) for batch in batches)
    return 1 - sum(lengths) / padded_size


def in_batches(order):
    return [order[start : start + BATCH_SIZE] for start in range(0, len(order), BATCH_SIZE)]


print(f"long with short: {waste([[0, 1], [2, 3]], lengths=[2, 8, 2, 8]):.1%}")
print(f"like with like:  {waste([[0, 2], [1, 3]], lengths=[2, 8, 2, 8]):.1%}")
predict("capstone-dynamic-waste")

# %% tags=["nbval-ignore-output"]
lengths = [len(feature["input_ids"]) for feature in training]
indices = list(range(len(training)))  # the rows are shuffled already

wastes = {
    f"all padded to {MAX_LENGTH}": 1 - sum(lengths) / (len(lengths) * MAX_LENGTH),
    "padded per batch": waste(in_batches(indices), lengths),
    "sorted by length": waste(in_batches(sorted(indices, key=lengths.__getitem__)), lengths),
}
plot_bars(wastes, title="A collator alone saves little", xlabel="padding waste", fmt="{:.0%}")
assert 0.5 < wastes["padded per batch"] < 0.7 and wastes["sorted by length"] < BUDGET

# %% [markdown]
# Sorting is well within the budget, but it has a price. A sentence is batched with much the same
# others in every epoch, and if length has to do with class, each batch leans towards one class.
#
# The way between is the **length bucketing** of lesson 11: shuffle, cut the order into **pools**,
# and sort only within each. Small pools keep more of the shuffle, and large ones waste less. Rather
# than guess a size, let the budget choose it.
#
# ### Exercise (stretch): `capstone-plan`
#
# Write the function that chooses an epoch's batches: well shuffled, but with the padding kept in
# bounds. It gets the sentences' `lengths`, all at least 1, and returns a list of batches, each a
# list of int indices. How you do it is up to you. Leave `lengths` unchanged.
#
# We want to train on every sentence exactly once, in full batches of `batch_size`, though one batch
# may come up short. Keep the waste to `budget` or less. For some data even sorting by length cannot
# manage that, and then it is enough to do as well as sorting does.
#
# We will pass the epoch as `seed`. The same seed should give the same result, so that a run can be
# repeated, and another seed should put the batches in another order. Do not let them run from short
# to long or the reverse, or each epoch would end on one kind of text.
#
# And do not sort when there is no need. If a plain shuffle is well within the budget, a new seed
# should put different sentences together, even when no two have the same length.
#
# ```python
# # One right answer is [[4, 1], [3], [2, 0]], in which 3 tokens of 28 are padding.
# three_batches = capstone_plan([2, 8, 2, 8, 5], batch_size=2, budget=0.15, seed=0)
# sorted(len(indices) for indices in three_batches)
# # [1, 2, 2]
# ```


# %% exercise="capstone-plan"
def capstone_plan(lengths, batch_size, budget, seed):
    # BEGIN ANSWER
    rng = random.Random(seed)
    order = rng.sample(range(len(lengths)), len(lengths))
    pool = batch_size
    while True:
        batches = []
        for start in range(0, len(order), pool):
            alike = sorted(order[start : start + pool], key=lambda i: lengths[i])
            batches += [alike[i : i + batch_size] for i in range(0, len(alike), batch_size)]
        padded_size = sum(len(batch) * max(lengths[i] for i in batch) for batch in batches)
        if 1 - sum(lengths) / padded_size <= budget or pool >= len(order):
            return rng.sample(batches, len(batches))
        pool *= 2
    # END ANSWER


# %% [markdown]
# A `DataLoader` takes such a list as its `batch_sampler`. But it would be the same in every epoch,
# so we wrap the function in an object that is told the epoch, and uses it as the seed.

# %% tags=["nbval-ignore-output"]
choose_batches = yours_or_worked("capstone-plan", capstone_plan)


@dataclass
class BudgetBatchSampler:
    lengths: list[int]
    epoch: int = 0

    def set_epoch(self, epoch):
        self.epoch = epoch

    def __iter__(self):
        return iter(choose_batches(self.lengths, BATCH_SIZE, BUDGET, self.epoch))

    def __len__(self):
        return len(in_batches(self.lengths))


for epoch in range(3):
    batches = list(BudgetBatchSampler(lengths, epoch))
    widths = [max(lengths[i] for i in batch) for batch in batches]
    print(f"epoch {epoch}: waste {waste(batches, lengths):.1%}, first widths {widths[:8]}")

# %% [markdown]
# **A good place to stop.** Everything that training needs is written, and nothing slow has run yet.
# When you come back, run the cells above again, and go on from here.
#
# ## 5. Fine-tuning with `Trainer` (15 minutes)
#
# `Trainer` takes a collator, but it has no argument for a batch sampler. To give it one, override
# the method that builds its loader. `accelerator.prepare` wraps the loader, so that batches go to
# the device and the `set_epoch` that `Trainer` calls reaches our sampler.


# %%
class BucketedTrainer(Trainer):
    def get_train_dataloader(self):
        features = self.train_dataset
        sampler = BudgetBatchSampler([len(feature["input_ids"]) for feature in features])
        loader = DataLoader(features, batch_sampler=sampler, collate_fn=self.data_collator)
        return self.accelerator.prepare(loader)


# %% [markdown]
# A good sampler proves nothing if `Trainer` does not use it. So `fine_tune` also notes down the
# mask of every batch that is really made. The arguments are those of lesson 07.


# %%
@dataclass
class Run:
    masks: list[torch.Tensor]
    losses: list[float]
    seconds: float

    @property
    def padded_size(self):
        return sum(mask.numel() for mask in self.masks)

    @property
    def waste(self):
        return 1 - sum(mask.sum().item() for mask in self.masks) / self.padded_size


def fine_tune(model, features, epochs, trainer_class=BucketedTrainer, collator=collate):
    masks = []

    def noting(samples):
        batch = collator(samples)
        masks.append(batch["attention_mask"])
        return batch

    with tempfile.TemporaryDirectory() as folder:
        arguments = TrainingArguments(
            output_dir=folder,
            num_train_epochs=epochs,
            learning_rate=LEARNING_RATE,
            per_device_train_batch_size=BATCH_SIZE,
            logging_steps=0.1,  # ten times in all
            use_cpu=device.type == "cpu",
            dataloader_pin_memory=False,
            save_strategy="no",
            report_to="none",
            disable_tqdm=True,
        )
        arguments._n_gpu = min(arguments.n_gpu, 1)  # several GPUs would multiply the batch size
        trainer = trainer_class(model, arguments, data_collator=noting, train_dataset=features)
        trainer.remove_callback(PrinterCallback)
        seconds = trainer.train().metrics["train_runtime"]
    losses = [entry["loss"] for entry in trainer.state.log_history if "loss" in entry]
    return Run(masks, losses, seconds)


# %% [markdown]
# This is the long cell. With MiniLM on a CPU, expect a minute or so.

# %% tags=["nbval-ignore-output"]
model = new_model(len(classes))
run = fine_tune(model, training, EPOCHS)

plot_curves({"loss": run.losses}, title="Fine-tuning", xlabel="tenth of the run", ylabel="loss")
print(f"{len(run.masks)} batches in {run.seconds:.0f} s, with a waste of {run.waste:.1%}")
assert run.losses[-1] < 0.7 * run.losses[0]

# %% [markdown]
# Now hold the run to its promises, with the trained weights and the batches that it really saw.

# %%
seen = [mask.sum(dim=1).tolist() for mask in run.masks]  # the lengths in each batch
per_epoch = len(seen) // EPOCHS

promises = {
    "correct under padding": padding_invariance(model, short_to_long, collate).ok,
    "within the budget": run.waste <= BUDGET,
    "no row lost or added": sorted(n for batch in seen for n in batch) == sorted(lengths * EPOCHS),
    "new batches each epoch": seen[:per_epoch] != seen[per_epoch : 2 * per_epoch],
}
for promise, is_kept in promises.items():
    print(f"{promise:22} {is_kept}")
assert all(promises.values())

# %% [markdown]
# ## 6. Predictions, in the right order (20 minutes)
#
# Prediction has no need of a shuffle, so it can sort all the way. We go through the 300 held-out
# sentences from short to long, join the guesses, and compare them with the labels.


# %%
def sorted_batches(features):
    return in_batches(sorted(range(len(features)), key=lambda i: len(features[i]["input_ids"])))


def accuracy(guesses, features):
    right = sum(guess == feature["label"] for guess, feature in zip(guesses, features))
    return right / len(features)


predict("capstone-joined-guesses")

# %% tags=["nbval-ignore-output"]
joined = []
model.eval()
with torch.no_grad():
    for batch in DataLoader(held_out, batch_sampler=sorted_batches(held_out), collate_fn=collate):
        joined += model(**to_device(batch, device))["logits"].argmax(dim=1).tolist()

print(f"held-out accuracy: {accuracy(joined, held_out):.0%}")
assert accuracy(joined, held_out) < 0.45

# %% [markdown]
# That is no better than chance, and yet there is nothing wrong with the model. The guesses are
# in sorted order, and the labels in the data's. Here the score gives it away. Write those
# guesses beside unlabelled texts, and nothing would.
#
# ### Exercise: `capstone-predict`
#
# Return a list of ints in which item `i` is the class with the highest logit for `features[i]`.
#
# `plan` is a list of batches of indices, and holds every index once. Call the model once for each
# batch. `collate` turns a list of features into a batch on the CPU, and the model is on `device`.
# It may still be in training mode, with dropout on, so put it in eval mode. Track no gradients. The
# features may have no labels. Leave them and `plan` unchanged. `to_device` is imported.
#
# ```python
# # If the batch [2, 0] gives the classes [7, 8], and the batch [1] gives [9], return [8, 9, 7].
# # So the grouping makes no difference:
# in_one_batch = capstone_predict(model, held_out[:3], [[0, 1, 2]], collate, device)
# capstone_predict(model, held_out[:3], [[2, 0], [1]], collate, device) == in_one_batch
# # True
# ```


# %% exercise="capstone-predict"
def capstone_predict(model, features, plan, collate, device):
    # BEGIN ANSWER
    model.eval()
    guesses = {}
    with torch.no_grad():
        for indices in plan:
            batch = to_device(collate([features[i] for i in indices]), device)
            guesses.update(zip(indices, model(**batch)["logits"].argmax(dim=1).tolist()))
    return [guesses[i] for i in range(len(features))]
    # END ANSWER


# %% tags=["nbval-ignore-output"]
make_guesses = yours_or_worked("capstone-predict", capstone_predict)

guesses = make_guesses(model, held_out, sorted_batches(held_out), collate, device)
print(f"held-out accuracy: {accuracy(guesses, held_out):.0%}")
assert accuracy(guesses, held_out) > 0.65

# %% [markdown]
# The same weights, and the same guesses, now in their places. Both encoders get between eight and
# nine in ten. What MiniLM's pretraining buys is that it needs only a sixth of the sentences.
#
# That is the whole pipeline, so try it on some text of your own.

# %% tags=["nbval-ignore-output"]
new_texts = [
    "The harpoon flew, and the whale went down into the sea.",
    "We will ask Congress to cut taxes this year.",
    "She could not think her sister very happy.",
]
unlabelled = [
    {"input_ids": ids}
    for ids in tokenizer(new_texts, truncation=True, max_length=MAX_LENGTH)["input_ids"]
]
new_guesses = make_guesses(model, unlabelled, sorted_batches(unlabelled), collate, device)

for text, guess in zip(new_texts, new_guesses):
    print(f"{classes[guess]:18}  {text}")

# %% [markdown]
# ## 7. Against the naive pipeline (10 minutes)
#
# Three pipelines each train a fresh model for one epoch on the same sentences. The naive one pads
# everything to `MAX_LENGTH`. The second has your collator, with `Trainer`'s own shuffle. The third
# is yours. To spare you the wait they get only a fifth of the sentences.


# %% tags=["nbval-ignore-output"]
def pads_to_the_limit(features):
    batch = collate(features)
    extra = (0, MAX_LENGTH - batch["input_ids"].shape[1])
    ids = F.pad(batch["input_ids"], extra, value=tokenizer.pad_token_id)
    return {**batch, "input_ids": ids, "attention_mask": F.pad(batch["attention_mask"], extra)}


pipelines = {
    "naive": (Trainer, pads_to_the_limit),
    "padded per batch": (Trainer, collate),
    "bucketed": (BucketedTrainer, collate),
}
fifth = training[: len(training) // 5]
race = {
    name: fine_tune(new_model(len(classes)), fifth, 1, *parts) for name, parts in pipelines.items()
}

times = {name: result.seconds for name, result in race.items()}
plot_bars(times, title=f"One epoch of {len(fifth)} sentences", xlabel="seconds")
for name, result in race.items():
    size = f"{result.padded_size:6,} tokens with padding"
    print(f"{name:16} {size}, waste {result.waste:3.0%}, {result.seconds:5.2f} s")
print(f"naive / bucketed: {times['naive'] / times['bucketed']:.1f} times as long")

tokens = {name: result.padded_size for name, result in race.items()}
assert tokens["bucketed"] < tokens["padded per batch"] < tokens["naive"]
assert tokens["naive"] > 2 * tokens["bucketed"]

# %% [markdown]
# Counting padding, your pipeline gives the model less than half as many tokens as the naive one, on
# any machine. The time need not fall in step: attention grows faster than the width, and updating
# the weights does not grow at all. MiniLM on a CPU gains a good deal. The tiny BERT, or a fast GPU,
# may gain less. That is why we assert on the tokens and only report the seconds. Another busy
# program can upset them, so run it twice.
#
# With MiniLM's few sentences the sampler also misses its budget here. Five batches cannot all be
# snug, however you sort. The more data there is, the easier a budget is to meet.
#
# ## 8. Bring your own file (15 minutes)
#
# The pipeline starts from rows, so your data only has to be read. Here is a **TSV** file, which is
# CSV with tabs between the columns. It has a header and five rows. A speech begins in the first
# row, and ends in the third.

# %%
scratch = tempfile.TemporaryDirectory()  # removed when the kernel ends
tsv_file = Path(scratch.name, "five-rows.tsv")
tsv_file.write_text(
    "text\tlabel\n"
    '"There she blows!\tMelville\n'
    "It was late.\tAusten\n"
    'A sperm whale!"\tMelville\n'
    "NA\tAusten\n"
    "null\tAusten\n",
    encoding="utf-8",
)

print(tsv_file.read_text(encoding="utf-8"))

# %% [markdown]
# Do not write a parser. One call of `datasets.load_dataset` reads CSV, TSV, JSON Lines or Parquet,
# and needs no network for a local file. We print the number of rows every time.

# %%
import csv

import datasets

datasets.disable_progress_bars()
datasets.config.HF_UPDATE_DOWNLOAD_COUNTS = False  # or it tries to report each call to a counter


def load_table(kind, path, **options):
    table = datasets.load_dataset(
        kind,
        data_files=str(path),
        split="train",  # what a single file is called, whatever you use it for
        cache_dir=scratch.name,  # or a copy of the data stays in ~/.cache
        keep_in_memory=True,
        **options,
    )
    print(f"{len(table)} rows, with the columns {table.column_names}")
    return table


load_table("csv", tsv_file, sep="\t").to_list()

# %% [markdown]
# Five rows went in, three came out, and nothing raised. There are two traps here.
#
# - **Quotation marks.** In CSV, a field that starts with `"` runs to the closing `"`, over any
#   separators and line breaks. So three rows became one. `quoting=csv.QUOTE_NONE` makes the mark an
#   ordinary character.
# - **Missing values.** The reader is pandas' `read_csv`, which takes texts such as `NA`, `null` and
#   `None` for missing values. `keep_default_na=False` keeps them as text.

# %%
load_table("csv", tsv_file, sep="\t", quoting=csv.QUOTE_NONE, keep_default_na=False).to_list()

# %% [markdown]
# Use `QUOTE_NONE` only for a file that was written without quoting, as many TSV files are. A file
# from a spreadsheet or from `csv.writer` puts quotes round any text that holds the separator, and
# needs the default. Either way, **compare the row count with the number that you expect.**
#
# Now set `MY_FILE` to the path of your own file, such as `"reviews.csv"`, and name its columns.
# Until then, 150 of our short sentences stand in for it.
#
# | If your file | Then |
# |---|---|
# | comes out as one column | pass its separator, such as `sep=";"` |
# | fails, and the cause is a `UnicodeDecodeError` | try `encoding="cp1252"`, or whichever it has |
# | is JSON Lines, with one object on each line | call `load_table("json", path)`, with no options |

# %%
MY_FILE = None
TEXT_COLUMN, LABEL_COLUMN = "text", "label"

stand_in = Path(scratch.name, "stand-in.csv")
short_rows = [row for row in rows if len(row[0]) < 60][:150]
with open(stand_in, "w", encoding="utf-8", newline="") as file:
    csv.writer(file).writerows([("text", "label"), *short_rows])

my_table = load_table("csv", MY_FILE or stand_in, keep_default_na=False)
my_rows = [(str(row[TEXT_COLUMN]), str(row[LABEL_COLUMN])) for row in my_table]
assert MY_FILE or my_rows == short_rows

Counter(name for _, name in my_rows)

# %% [markdown]
# Read those counts before you train. A label that is misspelt or left empty shows up there as a
# class of its own.
#
# The rest is the parts that you wrote. Compare the score with that of always guessing the commonest
# class. The stand-in is too small for its score to mean much: bring a few hundred rows. Both
# tokenizers here are for English, so for another language set `NAME` to a multilingual BERT.

# %% tags=["nbval-ignore-output"]
my_classes = sorted({name for _, name in my_rows})
my_training, my_held_out = (
    make_features(part, my_classes, tokenizer, MAX_LENGTH) for part in split(my_rows, 0.2)
)
assert len(my_classes) > 1 and my_training, "A classifier needs two classes, and rows to train on."

my_model = new_model(len(my_classes))
my_run = fine_tune(my_model, my_training, EPOCHS)
my_guesses = make_guesses(my_model, my_held_out, sorted_batches(my_held_out), collate, device)

commonest = Counter(feature["label"] for feature in my_training).most_common(1)[0][0]
print(f"trained on {len(my_training)} rows, with a waste of {my_run.waste:.0%}")
print(f"accuracy on {len(my_held_out)} held-out rows: {accuracy(my_guesses, my_held_out):.0%}")
print(f"always the commonest class: {accuracy([commonest] * len(my_held_out), my_held_out):.0%}")

# %% [markdown]
# ## The version to use at work
#
# `course_lib` has the collator and the sampler ready made. `BucketBatchSampler` takes the size of a
# pool in place of a budget, so measure what you get. `audit` does that, and looks for the faults of
# earlier lessons on the way. Run it on any new loader before you train.

# %% tags=["nbval-ignore-output"]
library_collate = course_lib.PadCollator.for_tokenizer(tokenizer)
torch.testing.assert_close(library_collate(training[:50]), dict(collate(training[:50])))

buckets = course_lib.BucketBatchSampler(lengths, BATCH_SIZE, pool_batches=30)
loader = DataLoader(training, batch_sampler=buckets, collate_fn=library_collate)

report = course_lib.audit(loader, max_batches=30, progress=False)
assert report.ok and report.padding_share < BUDGET
report

# %% [markdown]
# ## Quiz

# %%
quiz("16")

# %% [markdown]
# ## Recap
#
# | Step | Do | Then test |
# |---|---|---|
# | read | `load_dataset`; mind quotes and `NA` | the count of rows, and of each class |
# | split | drop repeated texts, shuffle, and number the classes once | |
# | tokenize | truncate, and do not pad | how many texts are cut |
# | collate | pad to the batch's longest, with or without labels | look at a batch |
# | model | give the mask to the encoder *and* to the mean | alone, then in a batch |
# | batch sampler | sort as little as the budget allows, each epoch | the batches really made |
# | predict | sort, then put each guess back in its place | against a baseline |
#
# In the docs:
# [Trainer](https://huggingface.co/docs/transformers/main_classes/trainer),
# [text classification](https://huggingface.co/docs/transformers/tasks/sequence_classification),
# [DataLoader and samplers](https://docs.pytorch.org/docs/stable/data.html),
# [loading files with datasets](https://huggingface.co/docs/datasets/loading),
# [the options of read_csv](https://pandas.pydata.org/docs/reference/api/pandas.read_csv.html).
#
# That was the guided run. At work nobody gives you the signatures, and there are two ways to
# practise that:
#
# - [19 · Open project](19_open_project.ipynb) gives you new data and a goal, and no stubs.
# - A **bug hunt** gives you someone else's pipeline and a symptom, and you find the fault. Run
#   `python3 start.py hunt` in the workbook's folder.
#
# Next: [17 · Chat and preference batches](17_chat_and_preferences.ipynb), and after it
# [18 · Mixtures, long documents and resuming](18_mixtures_and_resuming.ipynb).

# %% tags=["nbval-ignore-output"]
progress("16")
