# %% [markdown]
# # 18 · Mixtures, long documents and resuming
#
# A real training run mixes several data sets, meets documents that are too long for the model, and
# is stopped halfway and started again. Each of these changes **which samples the model sees, and
# how often**. When it goes wrong, every batch still looks fine, so in this lesson we count.
#
# Sections 1 to 4 choose the samples: you will mix sets, cut documents into windows, and make an
# evaluation repeatable. Sections 5 to 8 keep a long run going: you will resume it, give a compiler
# a few fixed shapes, and watch a worker's memory grow. Allow about an hour and a quarter for each
# half. The lesson builds on lessons 02, 11 and 14, and needs no GPU.

# %%
import gc
import logging
import os
import warnings
from collections import Counter
from itertools import islice
from pathlib import Path

import datasets
import pyarrow
import torch
from torch.utils.data import BatchSampler, DataLoader, Dataset, IterableDataset
from torch.utils.data import WeightedRandomSampler

import course_lib
from course_lib import check, hint, judge, predict, progress, quiz, solution, yours_or_worked
from course_lib import data, enable_notebook_workers, plot_bars, plot_curves, show_batch

enable_notebook_workers()
os.environ["TOKENIZERS_PARALLELISM"] = "false"  # a tokenizer's threads do not survive a fork
warnings.filterwarnings("ignore", message="This DataLoader will create")  # few cores will do
datasets.disable_progress_bars()
datasets.logging.set_verbosity_error()  # its notices differ from version to version

# %% [markdown]
# ## Three sets, one loader
#
# Here are three sets of English text: everyday sentences, the paragraphs of a novel, and questions
# about the weather. We put them end to end, and note the **source** of each sample: 0, 1 or 2.

# %%
tokenizer = data.english_tokenizer()
sets = {
    "sentences": [pair.english for pair in data.translation_pairs()],
    "paragraphs": data.persuasion(),
    "questions": [" ".join(words) for words in data.weather_queries().words],
}
sources = [source for source, texts in enumerate(sets.values()) for _ in texts]
all_ids = tokenizer([text for texts in sets.values() for text in texts])["input_ids"]
samples = [{"index": index, "input_ids": ids} for index, ids in enumerate(all_ids)]

for name, texts in sets.items():
    print(f"{len(texts):4} {name:10}  {texts[1][:60]}")

# %% [markdown]
# A plain shuffle would make 7% of the samples questions. We want a **mixture** in shares of our own
# choosing: half sentences, a quarter paragraphs and a quarter questions. torch has a sampler that
# draws by weight, so we hand it those three numbers.

# %%
SHARES = [0.5, 0.25, 0.25]


def weighted_sampler(weights):
    generator = torch.Generator().manual_seed(0)
    return WeightedRandomSampler(weights, num_samples=len(samples), generator=generator)


predict("three-weights")

# %%
collate = course_lib.PadCollator({"input_ids": 0}, mask=True)
loader = DataLoader(samples, batch_size=6, sampler=weighted_sampler(SHARES), collate_fn=collate)

batch = next(iter(loader))
shown = {"index": batch["index"], "input_ids": batch["input_ids"]}
show_batch(shown, mask=batch["mask"], tokens=tokenizer)
print(len(loader), "batches, from the indices", set(loader.sampler))

# %% [markdown]
# An epoch of the usual length, made of three sentences. The training loss would fall beautifully.
#
# ## 1. Mixing sets (25 minutes)
#
# `WeightedRandomSampler` never sees the dataset. It draws indices into its list of weights, so it
# needs **one weight for each sample**. The obvious repair is to give each sample its set's share.
# Add up the weights in each set, to see what that would draw:

# %%
weights = [SHARES[source] for source in sources]

for source, name in enumerate(sets):
    of_set = sum(weight for weight, own in zip(weights, sources) if own == source)
    print(f"{name:10}  wanted {SHARES[source]:3.0%}, drawn {of_set / sum(weights):3.0%}")

# %% [markdown]
# The questions are rarer than in a plain shuffle. A large set has more samples to be drawn, so its
# size is still in the result.
#
# ### Exercise: `mixture-weights`
#
# `sources[i]` is the number of the set that sample `i` belongs to. The samples may be in any order,
# and every set has at least one. `shares[s]` is the share of all draws that set `s` should get, and
# the shares add up to 1.
#
# Return a list of floats: for each sample, the chance that one draw picks it. Samples of the same
# set have the same chance. Leave the inputs unchanged.
#
# ```python
# # Set 0 has three samples, and set 1 has one.
# mixture_weights([0, 1, 0, 0], shares=[0.6, 0.4])
# # [0.2, 0.4, 0.2, 0.2]
# ```


# %% exercise="mixture-weights"
def mixture_weights(sources, shares):
    # BEGIN ANSWER
    sizes = Counter(sources)
    return [shares[source] / sizes[source] for source in sources]
    # END ANSWER


# %% [markdown]
# The same function balances the classes of a classifier: pass the labels as `sources`, with equal
# shares. Now draw one epoch of our mixture, and count what is in it.

# %%
predict("share-of-tokens")

# %%
weights_for = yours_or_worked("mixture-weights", mixture_weights)


def describe_epoch(shares):
    drawn = list(weighted_sampler(weights_for(sources, shares)))
    all_tokens = sum(len(all_ids[index]) for index in drawn)
    print("            of the draws  of the tokens  draws per sample  never drawn")
    for source, (name, texts) in enumerate(sets.items()):
        own = [index for index in drawn if sources[index] == source]
        tokens = sum(len(all_ids[index]) for index in own)
        print(f"{name:10}{len(own) / len(drawn):14.0%}{tokens / all_tokens:15.0%}", end="")
        print(f"{len(own) / len(texts):18.1f}{1 - len(set(own)) / len(texts):13.0%}")


describe_epoch(SHARES)

# %% [markdown]
# The draws are as we asked. The other columns hold two surprises.
#
# **An epoch is no longer one pass.** The sampler draws **with replacement**: a sample can come
# again. Each question comes between three and four times, while half of the sentences do not come
# at all. A small set with a large share is repeated, and may be learnt by heart.
#
# **A share of samples is not a share of tokens.** A language model's loss is a mean over tokens, so
# to that model this mixture is mostly the novel. To set the shares in tokens, divide each by its
# set's mean length, and scale them to add up to 1 again.

# %%
mean_lengths = [
    sum(len(ids) for ids, own in zip(all_ids, sources) if own == source) / len(texts)
    for source, texts in enumerate(sets.values())
]
per_token = [share / length for share, length in zip(SHARES, mean_lengths)]

print("mean lengths:", [round(length) for length in mean_lengths])
describe_epoch([share / sum(per_token) for share in per_token])

# %% [markdown]
# ### `interleave_datasets`
#
# Hugging Face's `datasets` mixes in another way. For each row it picks a set by chance, and takes
# that set's *next* row. So it also works on streams, and it has to decide what to do when a set
# runs out. That is its `stopping_strategy`, and the default is `"first_exhausted"`.

# %% tags=["nbval-ignore-output"]
tables = [
    datasets.Dataset.from_dict({"set": [name] * len(texts), "text": texts})
    for name, texts in sets.items()
]

passes = {}
for strategy in ("first_exhausted", "all_exhausted"):
    mixed = datasets.interleave_datasets(tables, SHARES, seed=0, stopping_strategy=strategy)
    counts = Counter(mixed[:]["set"])
    passes[strategy] = {name: round(counts[name] / len(sets[name]), 1) for name in sets}
    print(f"{strategy:15}  {len(mixed)} rows, passes over each set: {passes[strategy]}")

assert passes["first_exhausted"]["sentences"] < 0.3 and passes["all_exhausted"]["questions"] > 4

# %% [markdown]
# By default it stops when the questions run out, and four fifths of the sentences are left out.
# The mixed table is made once, so they are left out of *every* epoch. `"all_exhausted"` goes on
# until each set has been read, and repeats the small ones. With fixed shares you must either leave
# out or repeat, so print these counts before you train.
#
# ## 2. Documents that are too long (15 minutes)
#
# Say that our model takes 64 tokens. Two are `[CLS]` and `[SEP]`, which leaves 62 for text.
# `truncation=True` makes every paragraph fit, and says nothing of the price.

# %%
documents = tokenizer(sets["paragraphs"], add_special_tokens=False)["input_ids"]
token_count = sum(map(len, documents))

print(f"paragraphs that are cut: {sum(len(ids) > 62 for ids in documents) / len(documents):.0%}")
print(f"tokens that are lost:    {sum(len(ids[62:]) for ids in documents) / token_count:.0%}")

# %% [markdown]
# To keep it all, cut each document into **windows**, and make each window a sample. Let neighbours
# **overlap**, so that a phrase which is cut at the end of one window is whole in the next. Lesson
# 01's windows dropped the end of the text. These must not: it may hold the answer to a question.
#
# ### Exercise: `overflow-windows`
#
# `ids` is a list of at least one token, and `0 <= overlap < width`. Return a list of windows, each
# a list of `width` tokens. The first starts at the first token. Each later one starts with the last
# `overlap` tokens of the one before.
#
# Stop with the first window that reaches the end of `ids`. That one may be short. Do not pad it.
#
# ```python
# overflow_windows([1, 2, 3, 4, 5, 6, 7, 8], width=4, overlap=1)
# # [[1, 2, 3, 4], [4, 5, 6, 7], [7, 8]]
# overflow_windows([1, 2, 3, 4, 5, 6, 7], width=4, overlap=1)
# # [[1, 2, 3, 4], [4, 5, 6, 7]]
# ```


# %% exercise="overflow-windows"
def overflow_windows(ids, width, overlap):
    # BEGIN ANSWER
    windows, start = [ids[:width]], 0
    while start + width < len(ids):
        start += width - overlap
        windows.append(ids[start : start + width])
    return windows
    # END ANSWER


# %% [markdown]
# A Hugging Face tokenizer does this when you add `return_overflowing_tokens=True`. It gives each
# window its own special tokens, and it takes an argument called `stride`.

# %%
predict("tokenizer-stride")


# %%
def tokenize_in_windows(texts, max_length, stride):
    return tokenizer(
        texts, truncation=True, max_length=max_length, stride=stride, return_overflowing_tokens=True
    )


counting = "one two three four five six seven eight nine ten"
padded = course_lib.pad(tokenize_in_windows([counting], max_length=7, stride=1)["input_ids"])
show_batch({"input_ids": padded.values}, mask=padded.mask, tokens=tokenizer)

# %% [markdown]
# **The tokenizer's `stride` is the overlap.** In lesson 01, and in a convolution, the stride is the
# step from one start to the next. Mix the two up, and you ask for a step of 56 and get a step of 6.
#
# How much overlap do you need? Suppose that the answer to a question is a phrase of 12 tokens,
# anywhere in a paragraph. We count the phrases that are whole in no window.

# %%
windows_of = yours_or_worked("overflow-windows", overflow_windows)
phrases = sum(len(ids[11:]) for ids in documents)  # the places where one could start

for overlap in (0, 6, 11, 56):
    rows, whole = 0, 0
    for ids in documents:
        windows = windows_of(list(range(len(ids))), 62, overlap)  # of positions, not of ids
        rows += len(windows)
        whole += len({start for window in windows for start in window[:-11]})
    print(f"overlap {overlap:2}: {rows:5} rows, {1 - whole / phrases:5.1%} of phrases are cut")

by_hand = [window for ids in documents for window in windows_of(ids, 62, 11)]
by_tokenizer = tokenize_in_windows(sets["paragraphs"], 64, 11)["input_ids"]
print("same as the tokenizer's:", by_hand == [ids[1:-1] for ids in by_tokenizer])

# %% [markdown]
# An overlap of one less than the longest phrase is enough, and adds few rows. The mixed-up 56 keeps
# nothing more, for over four times the rows.
#
# The last line is worth keeping as a test. Versions 0.23.1 and 0.23.2 of the `tokenizers` package
# lose most of the later windows, with no error. If it says False for you, upgrade that package.
#
# Windows of one document share text. So split into training and test sets **by document**, before
# you cut. And when you evaluate, score each token or each document once, not once for each window.
#
# ## 3. `map(batched=True)` (15 minutes)
#
# In `datasets`, you tokenize a table with `map`. With `batched=True` your function gets up to 1,000
# rows at a time, which we will call a **chunk**. It has nothing to do with a training batch. And it
# is not a list of samples, as a collate function gets, but a **dict of columns**.

# %%
novel = datasets.Dataset.from_dict({"paragraph": range(1006), "text": sets["paragraphs"]})


def tokenize_and_pad(columns):
    encoded = tokenizer(columns["text"], padding=True)
    lengths = {name: len(column) for name, column in columns.items()}
    print(f"given {lengths}, padded to {len(encoded['input_ids'][0])}")
    return encoded


masks = novel.map(tokenize_and_pad, batched=True)[:]["attention_mask"]
print(f"{1 - sum(map(sum, masks)) / sum(map(len, masks)):.0%} of the table is padding")

# %% [markdown]
# That is why `padding=True` does not belong in `map`. It pads to the longest of a thousand, and the
# chunks still differ in width. Leave the padding to the collator.
#
# A batched function may return more rows than it was given, which is just what windows need. But
# the first try usually ends like this:

# %% tags=["nbval-ignore-output"]
try:
    novel.map(lambda columns: tokenize_in_windows(columns["text"], 64, 11), batched=True)
except pyarrow.ArrowInvalid as error:
    print("ArrowInvalid:", error)

# %% [markdown]
# `map` keeps the old columns beside the new ones, and 1,000 paragraphs do not line up with their
# windows. `remove_columns=` drops the old ones, but then a window no longer knows its paragraph, or
# its label. To carry those over, the tokenizer says which text each window came from:

# %%
encoded = tokenize_in_windows([counting, "yes", counting], max_length=7, stride=1)

encoded["overflow_to_sample_mapping"]

# %% [markdown]
# ### Exercise: `window-columns`
#
# Write a function for `map(batched=True)`. `columns` is a dict of equally long lists, one of which
# is `"text"`. `encode(texts)` returns what `tokenize_in_windows` does: a dict with `"input_ids"`,
# `"attention_mask"` and `"overflow_to_sample_mapping"`.
#
# Return a dict of lists, each with one item for each window. It holds `"input_ids"`, and every
# given column except `"text"`, with the value of the row that the window came from. It holds
# nothing else. Leave `columns` unchanged.
#
# ```python
# # The first text makes two windows.
# two_texts = {"text": ["one two three", "yes"], "label": [7, 4]}
# three_rows = window_columns(two_texts, lambda texts: tokenize_in_windows(texts, 4, 0))
# sorted(three_rows)            # ["input_ids", "label"]
# len(three_rows["input_ids"])  # 3
# three_rows["label"]           # [7, 7, 4]
# ```


# %% exercise="window-columns"
def window_columns(columns, encode):
    # BEGIN ANSWER
    encoded = encode(columns["text"])
    result = {"input_ids": encoded["input_ids"]}
    for name, column in columns.items():
        if name != "text":
            result[name] = [column[row] for row in encoded["overflow_to_sample_mapping"]]
    return result
    # END ANSWER


# %% [markdown]
# It is tempting to skip the look-up, and store the mapping itself as the paragraph's number. Here
# we store both, and count where they differ. `batch_size` sets the size of a chunk.

# %%
with_windows = yours_or_worked("window-columns", window_columns)


def both_ways(columns):
    encoded = tokenize_in_windows(columns["text"], 64, 11)
    result = with_windows(dict(columns), lambda texts: encoded)
    return {**result, "mapping": encoded["overflow_to_sample_mapping"]}


for size in (1000, 100):
    table = novel.map(both_ways, batched=True, batch_size=size, remove_columns=novel.column_names)
    wrong = sum(row["mapping"] != row["paragraph"] for row in table.to_list())
    print(f"chunks of {size:4}: the mapping is wrong for {wrong} of {len(table)} windows")

# %% [markdown]
# The mapping counts from 0 **in each chunk**. It is right for the first chunk and for no other, so
# this bug passes any test on 1,000 rows or fewer. Test such a function with a small `batch_size`.
#
# ## 4. An evaluation that holds still (20 minutes)
#
# An evaluation loader often starts as a copy of the training loader, and inherits what was good for
# training: a weighted sampler, `drop_last`, a random crop, random masks. Then the score depends on
# chance as well as on the model.
#
# Our example hides a random 15% of each sentence's tokens, as in lesson 10, and scores the guesses
# at those. To need no training, a "model" here just guesses by how often it has seen each token.
# One has read half of the training text, and the other all of it.

# %%
author_ids = tokenizer(data.author_sentences().texts)["input_ids"]
held_out = sorted(author_ids[:200], key=len)  # sorted for less padding, as in lesson 11


def count_tokens(rows):
    """The loss of this model on each token of the vocabulary: low for a common one."""
    counts = torch.tensor([token for row in rows for token in row]).bincount(minlength=4000) + 1
    return -(counts / counts.sum()).log()


models = {"half": count_tokens(author_ids[200:1600]), "all": count_tokens(author_ids[200:])}

for name, model in models.items():
    the, whale = model[data.encode("the whale")]
    print(f"read {name:4}: loss {the:.1f} on 'the', {whale:.1f} on 'whale'")

# %% [markdown]
# The test set has 200 sentences that neither has read. A sample holds only its labels: the id of
# each hidden token, and -100 at the others. Read one sample twice, and you get two tests.


# %%
class RandomMasks(Dataset):
    def __len__(self):
        return len(held_out)

    def __getitem__(self, index):
        ids = torch.tensor(held_out[index][1:-1])
        return {"labels": ids.masked_fill(torch.rand(len(ids)) > 0.15, -100)}


def evaluation_loader(dataset, batch_size=32, **options):
    return DataLoader(dataset, batch_size, collate_fn=course_lib.PadCollator(), **options)


def evaluate(model, loader):
    hidden = torch.cat([batch["labels"][batch["labels"] != -100] for batch in loader])
    return model[hidden].mean().item()


torch.manual_seed(0)
read_twice = course_lib.PadCollator()([RandomMasks()[40], RandomMasks()[40]])
show_batch(read_twice, tokens={"labels": tokenizer})

# %% [markdown]
# With every token scored, there is no chance in it, and we learn which model is better. Then we
# evaluate both on random masks, twenty times, as you would compare two checkpoints.

# %%
every_token = evaluation_loader([{"labels": ids[1:-1]} for ids in held_out])
for name, model in models.items():
    print(f"read {name:4}: loss {evaluate(model, every_token):.3f} on every token")

torch.manual_seed(0)
redrawing = evaluation_loader(RandomMasks())
losses = {f"read {n}": [evaluate(models[n], redrawing) for _ in range(20)] for n in models}

plot_curves(losses, title="Two models that never change", xlabel="evaluation", ylabel="loss")
upsets = sum(worse < better for worse, better in zip(*losses.values()))
print(f"the worse model wins {upsets} times in 20")

# %% [markdown]
# The noise is larger than the gap between the models. Early stopping on this score would stop at a
# lucky draw. A larger test set shrinks the noise, but only slowly: four times the data halves it.
#
# The quick cure is `torch.manual_seed(0)` before each evaluation. It does fix the score. Now look
# at what it does to the training loader beside it:

# %%
torch.manual_seed(1)
training_loader = DataLoader(range(8), batch_size=8, shuffle=True)

for epoch in range(4):
    order = next(iter(training_loader)).tolist()
    torch.manual_seed(0)
    print(f"epoch {epoch}: trained on {order}, loss {evaluate(models['all'], redrawing):.3f}")

# %% [markdown]
# After the first evaluation, every epoch has the same shuffle, since the two share the global
# generator. Dropout would repeat as well.
#
# So borrow the generator, and put it back. `torch.random.fork_rng` saves its state, and restores it
# at the end of the `with` block. `devices=[]` leaves the GPUs' generators out of it. To match, seed
# only the CPU's, which is `torch.default_generator`: `torch.manual_seed` would seed the GPUs' too.

# %%
torch.manual_seed(0)
print("two draws:      ", torch.randint(100, ()).item(), torch.randint(100, ()).item())

torch.manual_seed(0)
first = torch.randint(100, ()).item()
with torch.random.fork_rng(devices=[]):
    torch.default_generator.manual_seed(123)
    torch.rand(50)
print("a block between:", first, torch.randint(100, ()).item())

# %% [markdown]
# ### Exercise: `fixed-draws`
#
# Finish a wrapper for a `dataset` that draws from torch's global CPU generator whenever an item is
# read. Item `index` of the wrapper is item `index` of that dataset, with its draws fixed:
#
# - The same `seed` and `index` always give the same draws, whatever was read before.
# - Every other pair of `seed` and `index` gives other draws, so seed 1 at index 0 is not seed 0 at
#   index 1. Both are small ints, 0 or more.
# - The global generator is left as it was. The check watches only the CPU's, so it will not tell
#   you if you reseed a GPU's.
#
# ```python
# fixed_masks = FixedDraws(RandomMasks(), seed=0)
# fixed_masks[199]["labels"].equal(fixed_masks[199]["labels"])  # True
# ```


# %% exercise="fixed-draws"
class FixedDraws(Dataset):
    def __init__(self, dataset, seed):
        self.dataset, self.seed = dataset, seed

    def __len__(self):
        return len(self.dataset)

    def __getitem__(self, index):
        # BEGIN ANSWER
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(self.seed * len(self.dataset) + index)
            return self.dataset[index]
        # END ANSWER


# %% [markdown]
# Two tests: does the batch size change the score? And with both models on the same masks, how often
# does the worse one win?

# %% tags=["nbval-ignore-output"]
with_fixed_draws = yours_or_worked("fixed-draws", FixedDraws)

for batch_size in (32, 7):
    loader = evaluation_loader(with_fixed_draws(RandomMasks(), seed=0), batch_size)
    print(f"batches of {batch_size:2}: loss {evaluate(models['all'], loader):.3f}")

upsets = 0
for seed in range(20):
    batches = list(evaluation_loader(with_fixed_draws(RandomMasks(), seed)))
    upsets += evaluate(models["half"], batches) < evaluate(models["all"], batches)
print(f"on the same masks, the worse model wins with {upsets} of 20 seeds")
assert upsets <= 3

# %% [markdown]
# A sample's draws now belong to the sample, so the batch size and the order cannot change them. The
# score still depends on which masks the seed chose. But both models sit the same test, so most of
# that luck cancels when you compare them. If the draws are made in a collator, as Hugging Face's
# masks are, run it over the test set once, and keep the batches.
#
# The other inheritance is `drop_last`. Lesson 02 showed that it leaves samples unscored. In a set
# that is sorted by length, they are not just any samples:

# %%
dropping = evaluation_loader(every_token.dataset, drop_last=True)

for name, loader in {"all batches": every_token, "drop_last": dropping}.items():
    rows = sum(len(batch["labels"]) for batch in loader)
    tokens = sum(int((batch["labels"] != -100).sum()) for batch in loader)
    print(
        f"{name:11}  {rows} sentences, {tokens} tokens, loss {evaluate(models['all'], loader):.3f}"
    )

# %% [markdown]
# The eight longest sentences are gone, and a seventh of the tokens with them. The loss moves by
# only 0.01, since our model takes no notice of length. One that fails on long inputs would never be
# found out.
#
# **This is a good place to stop.** When you come back, run the cells above, and go on from here.
#
# ## 5. Resuming in mid-epoch (30 minutes)
#
# A long run gets interrupted, so you save **checkpoints**: the model, the optimizer, and the number
# of steps done. A `DataLoader` has nothing to save. It always starts at the top of an epoch.
#
# Take one epoch of 1,000 samples in 50 steps, and stop it after 20. As in lesson 02, the order is
# worked out from the epoch's number. Here are three ways to take the other 30 steps.


# %%
def batches_for(epoch):
    order = torch.randperm(1000, generator=torch.Generator().manual_seed(epoch)).tolist()
    return list(BatchSampler(order, batch_size=20, drop_last=False))


def never_seen(batches):
    return 1 - len({index for batch in batches for index in batch}) / 1000


torch.manual_seed(5)
another_shuffle = [batch.tolist() for batch in DataLoader(range(1000), 20, shuffle=True)]
before = batches_for(0)[:20]
ways = {
    "start the epoch again": batches_for(0)[:30],
    "skip 20 batches of a new shuffle": another_shuffle[20:],
    "skip 20 batches of the same shuffle": batches_for(0)[20:],
}

missed = {name: never_seen(before + after) for name, after in ways.items()}
plot_bars(missed, title="50 steps, resumed after 20", xlabel="samples never seen", fmt="{:.0%}")

# %% [markdown]
# For each sample that is missed, another is seen twice. The middle way is the easy one to fall
# into: you do skip, but `shuffle=True` has dealt a new order. Over fifty epochs this hardly
# matters. In a run of one epoch, as language models often have, that data is never trained on.
#
# ### Exercise: `remaining-batches`
#
# `batches_for(epoch)` returns that epoch's batches, as a list of lists of indices, and always the
# same ones. A run goes through the epochs from 0 to `epochs - 1`, with one step for each batch.
# Epochs may differ in their number of batches, as they do under a budget of tokens.
#
# The run was stopped after `steps_done` steps, counted from its very start. Yield the batches that
# it has still to train on, in order. There may be none.
#
# ```python
# two_epochs = [[[0, 1], [2, 3], [4]], [[3, 0], [4, 1, 2]]]
# list(remaining_batches(lambda epoch: two_epochs[epoch], epochs=2, steps_done=2))
# # [[4], [3, 0], [4, 1, 2]]
# ```


# %% exercise="remaining-batches"
def remaining_batches(batches_for, epochs, steps_done):
    # BEGIN ANSWER
    step = 0
    for epoch in range(epochs):
        for batch in batches_for(epoch):
            if step >= steps_done:
                yield batch
            step += 1
    # END ANSWER


# %% [markdown]
# Those batches can go straight into a loader, as its `batch_sampler`. Why not make the whole
# loader, and skip in the training loop with `continue`? Count the samples that are read.

# %%
remaining = yours_or_worked("remaining-batches", remaining_batches)


class CountsReads(Dataset):
    reads = 0

    def __getitem__(self, index):
        self.reads += 1
        return index


whole_run = [batch for epoch in range(3) for batch in batches_for(epoch)]
in_the_loop = DataLoader(CountsReads(), batch_sampler=whole_run)
in_the_sampler = DataLoader(CountsReads(), batch_sampler=list(remaining(batches_for, 3, 120)))

late = [batch.tolist() for step, batch in enumerate(in_the_loop) if step >= 120]
print("the same batches:", late == [batch.tolist() for batch in in_the_sampler])
print("skipping in the loop:   ", in_the_loop.dataset.reads, "samples read")
print("skipping in the sampler:", in_the_sampler.dataset.reads, "samples read")

# %% [markdown]
# A skipped index costs almost nothing. A skipped batch has been read, decoded and collated first.
#
# This brings back the *order*. Dropout and random transforms have generators of their own to save,
# such as `torch.get_rng_state()`. And the count of steps fits only the same batch size, data and
# number of ranks. With gradient accumulation, count batches, not optimizer steps.
#
# ### Who counts the steps?
#
# It would be neat to let the sampler count the batches that it has handed out, and save that.

# %%
predict("sampler-position")

# %%
for workers in (0, 2):
    unread = iter(batches_for(0))
    loader = DataLoader(range(1000), batch_sampler=unread, num_workers=workers)
    trained_on = len(list(islice(loader, 20)))
    print(f"{workers} workers: trained on {trained_on}, handed out {50 - len(list(unread))}")

# %% [markdown]
# Workers **prefetch**: each is kept two batches ahead. Resume from the sampler's count, and those
# four batches are lost. That is little, but it is easy to avoid: **count in the training loop.**
#
# ### Resuming a stream
#
# A stream has no indices to skip. The streams of `datasets` can save their place in the files
# instead, with `state_dict()`, and go back to it with `load_state_dict()`. We stop one after 300 of
# its 1,000 rows, and resume in a new one.


# %% tags=["nbval-ignore-output"]
def open_stream(buffer_size):
    stream = datasets.Dataset.from_dict({"row": range(1000)}).to_iterable_dataset(num_shards=4)
    return stream.shuffle(seed=0, buffer_size=buffer_size) if buffer_size else stream


def tell(name, rows):
    numbers = [row["row"] for row in rows]
    lost, twice = 1000 - len(set(numbers)), len(numbers) - len(set(numbers))
    print(f"{name:28}  {lost:3} lost, {twice:3} seen twice")
    return lost + twice


faults = []
for name, buffer_size in {"no shuffle": 0, "shuffle buffer": 100}.items():
    stopped, resumed = open_stream(buffer_size), open_stream(buffer_size)
    seen = list(islice(stopped, 300))
    resumed.load_state_dict(stopped.state_dict())
    faults.append(tell(f"{name}, state_dict", seen + list(resumed)))

faults.append(tell("shuffle buffer, read again", seen + list(islice(open_stream(100), 300, None))))
assert faults[0] == faults[2] == 0

# %% [markdown]
# Without a shuffle, it is exact. But as of `datasets` 5.2, the state leaves out the shuffle buffer
# of lesson 14, so rows that were waiting there are lost, and a few others may repeat. The damage is
# of the order of one buffer for each restart: nothing in a billion rows, and a lot in a small set.
# Reading again from the top and dropping 300 rows is exact, but takes as long as it did before.
#
# Workers add a trap. Each reads its own copy of the stream, so the one in the main process does not
# move, and its state says "at the start".

# %%
stopped, resumed = open_stream(0), open_stream(0)
seen = list(islice(DataLoader(stopped, batch_size=None, num_workers=2), 300))
resumed.load_state_dict(stopped.state_dict())

assert tell("two workers, state_dict", seen + list(resumed)) == 300

# %% [markdown]
# For that case there is `StatefulDataLoader`, in the separate package `torchdata`. It stands in for
# `DataLoader`, and its own `state_dict()` gathers the state of every worker.
#
# ## 6. Bucketing a stream (15 minutes)
#
# Lesson 11 cut padding by sorting indices by length. A stream has no indices, and you learn a
# sample's length only when it arrives. You could read a pool and sort that. Or you can sort as a
# post office does: keep a few **buckets**, each for a range of lengths, drop each sample into its
# own, and send a bucket off when it is full.
#
# ### Exercise: `bucket-stream`
#
# Write a generator. `rows` is an iterator of lists of ids. `widths` is a rising list of ints, with
# one bucket for each. A row belongs to the smallest width that it fits in, and none is too long for
# the last.
#
# As soon as a bucket holds `batch_size` rows, yield them as a list, in the order that they came,
# and start that bucket afresh. When the stream ends, yield each bucket that still holds any rows,
# smallest width first. Do not pad, and do not read the whole stream first.
#
# ```python
# four_rows = iter([[1], [2, 2, 2], [3, 3], [4]])
# list(bucket_stream(four_rows, widths=[2, 4], batch_size=2))
# # [[[1], [3, 3]], [[4]], [[2, 2, 2]]]
# ```


# %% exercise="bucket-stream"
def bucket_stream(rows, widths, batch_size):
    # BEGIN ANSWER
    buckets = {width: [] for width in widths}
    for row in rows:
        width = min(width for width in widths if len(row) <= width)
        buckets[width].append(row)
        if len(buckets[width]) == batch_size:
            yield buckets[width]
            buckets[width] = []
    yield from (bucket for bucket in buckets.values() if bucket)
    # END ANSWER


# %% [markdown]
# Try it on lesson 11's sentences, read as a stream, in batches of 32.

# %%
WIDTHS = [16, 24, 40, 64, 192]
in_buckets = yours_or_worked("bucket-stream", bucket_stream)

as_they_come = [course_lib.pad(rows) for rows in BatchSampler(author_ids, 32, drop_last=False)]
bucketed = list(in_buckets(iter(author_ids), WIDTHS, 32))


def padding_in(masks):
    return 1 - sum(int(mask.sum()) for mask in masks) / sum(mask.numel() for mask in masks)


print(f"as they come: {padding_in([batch.mask for batch in as_they_come]):.0%} padding")
print(f"in buckets:   {padding_in([course_lib.pad(rows).mask for rows in bucketed]):.0%} padding")
print("rows in the last seven batches:", [len(rows) for rows in bucketed[-7:]])

# %% [markdown]
# Most of the padding has gone, and fewer than five batches' worth of rows were ever held. The short
# batches at the end are what was left in the buckets. Forget to yield them, and a bucket that never
# fills is never trained on.
#
# To use this in a loader, call it in an `IterableDataset`'s `__iter__`, after the worker has taken
# its share. Give the loader `batch_size=None`, and its `collate_fn` gets each list as it is.


# %%
class BucketedSentences(IterableDataset):
    def __iter__(self):
        return in_buckets(iter(author_ids), WIDTHS, batch_size=4)


loader = DataLoader(BucketedSentences(), batch_size=None, collate_fn=course_lib.pad)
print("first shapes:", [list(batch.values.shape) for batch in islice(loader, 6)])

# %% [markdown]
# When you resume, rows that were waiting in a bucket are lost, as they are from a shuffle buffer.
#
# ## 7. A few fixed shapes for `torch.compile` (20 minutes)
#
# `torch.compile(function)` records the function's operations as a graph, and hands that to a
# **backend**, which turns it into fast code. For a real model, one compilation can take minutes,
# and a new shape of input may need another.
#
# A backend is only a function from a graph to something that can be called. Ours makes nothing
# faster. It counts how often it is asked to compile, and how many batches then use the result. The
# function that we compile is the loss of section 4's model, over the real tokens of a batch.


# %%
def mean_loss(token_losses, ids, mask):
    return (token_losses[ids] * mask).sum() / mask.sum()


def count_compilations(batches, **options):
    counts = Counter()

    def counting_backend(graph, example_inputs):
        counts["compiled"] += 1

        def run(*inputs):
            counts["used"] += 1
            return graph(*inputs)

        return run

    torch.compiler.reset()  # forget earlier compilations
    compiled = torch.compile(mean_loss, backend=counting_backend, **options)
    for ids, mask in batches:
        compiled(models["all"], ids, mask)
    shapes = len({ids.shape for ids, _ in batches})
    print(f"  shapes: {shapes}, compilations: {counts['compiled']}, ", end="")
    print(f"batches that ran compiled: {counts['used']} of {len(batches)}")


def first_line_only(record):
    """Prints the gist of a warning from the compiler, in place of its several lines."""
    print("  torch warns:", record.getMessage().splitlines()[0])


logging.getLogger("torch._dynamo.convert_frame").filters = [first_line_only]

# %% [markdown]
# First the batches as they come, each padded to its own longest row.

# %%
to_the_longest = [(batch.values, batch.mask) for batch in as_they_come]

print("by default:")
count_compilations(to_the_longest)
print("with dynamic=False:")
count_compilations(to_the_longest, dynamic=False)

# %% [markdown]
# By default, torch copes. When a size changes, it compiles once more with that size left open,
# which is called a **dynamic shape**. Here that happened for the width, and then for the short last
# batch. So try the default first.
#
# Code for one exact shape can be faster, and `dynamic=False` asks for that. Then every new shape is
# compiled, up to a limit of 8. After that torch warns once, and runs any other shape uncompiled:
# you wait for eight compilations, and most batches gain nothing. CUDA graphs
# (`mode="reduce-overhead"`) and TPUs also pay for each new shape.
#
# The cure is a few fixed shapes. The buckets give us five widths to pad to. But their last batches
# are short, and a new number of *rows* is a new shape too. So pad in both directions.
#
# ### Exercise: `fixed-shape`
#
# `rows` is a list of 1 to `batch_size` lists of ids, none empty. `widths` is a rising list, and `W`
# is the smallest of them that fits every row. There always is one.
#
# Return `(ids, mask)`, both of shape `[batch_size, W]`. `ids` is int64, with the rows at the top
# left and 0 everywhere else. `mask` is bool, and True at real tokens only. A real token may be 0.
# Leave the inputs unchanged.
#
# ```python
# fixed_shape([[5], [7, 0, 4]], widths=[2, 4, 8], batch_size=3)
# # ([[5, 0, 0, 0], [7, 0, 4, 0], [0, 0, 0, 0]],
# #  [[True, False, False, False], [True, True, True, False], [False, False, False, False]])
# ```


# %% exercise="fixed-shape"
def fixed_shape(rows, widths, batch_size):
    # BEGIN ANSWER
    longest = max(len(row) for row in rows)
    width = min(width for width in widths if longest <= width)
    ids = torch.zeros(batch_size, width, dtype=torch.int64)
    mask = torch.zeros(batch_size, width, dtype=torch.bool)
    for index, row in enumerate(rows):
        ids[index, : len(row)] = torch.tensor(row)
        mask[index, : len(row)] = True
    return ids, mask
    # END ANSWER


# %%
to_fixed_shape = yours_or_worked("fixed-shape", fixed_shape)

ids, mask = to_fixed_shape(tokenizer(["Yes.", "I went home."])["input_ids"], [4, 8, 16], 3)
show_batch({"input_ids": ids}, mask=mask, tokens=tokenizer)

# %% [markdown]
# The last row is all filler. Now give the compiler our bucketed batches, padded in three ways.

# %%
fixed = {
    "five widths": [to_fixed_shape(rows, WIDTHS, len(rows)) for rows in bucketed],
    "five widths, 32 rows": [to_fixed_shape(rows, WIDTHS, 32) for rows in bucketed],
    "one width, 32 rows": [to_fixed_shape(rows, [192], 32) for rows in bucketed],
}
for name, batches in fixed.items():
    print(f"{name}, {padding_in([mask for _, mask in batches]):.0%} padding:")
    count_compilations(batches, dynamic=False)

# %% [markdown]
# The short batches turn five widths into ten shapes. With the rows fixed too, five compilations
# serve every batch, for a little more padding. One width needs only one, but then nearly everything
# is padding. Choose the widths from your own lengths, close together where most of them lie.
#
# A filler row is not a sample. A mean over real tokens does not notice it. A mean within each row,
# as a classifier takes, divides 0 by 0:

# %%
for batch_size in (2, 3):
    ids, mask = to_fixed_shape(author_ids[:2], WIDTHS, batch_size)
    by_token = mean_loss(models["all"], ids, mask)
    by_row = (models["all"][ids] * mask).sum(dim=1) / mask.sum(dim=1)
    print(f"{batch_size - 2} filler rows: by token {by_token:.3f}, by row {by_row.mean():.3f}")

# %% [markdown]
# So clamp that count at 1, give filler rows the label -100, and cut them off your predictions.
#
# ## 8. Memory that grows in workers (10 minutes)
#
# One more way for a long run to end: its memory climbs through the epoch until the system kills a
# worker, although nothing is being stored.
#
# A worker that starts by **fork** (lesson 02) gets no copy of the dataset at first. It shares the
# main process's memory, and the system copies a page of it only when somebody writes there. That is
# **copy-on-write**. Our worker will only read.

# %%
predict("reading-in-a-worker")

# %% [markdown]
# We keep 300,000 sentences in two forms: a list of Python strings, and an Arrow array, which holds
# all the characters in one block. After each batch, the worker reports how much memory it owns.

# %% tags=["nbval-ignore-output"]
memory_file = Path("/proc/self/smaps_rollup")  # Linux's account of the process that reads it


def private_megabytes(batch):
    kilobytes = memory_file.read_text(encoding="utf-8").split("Private_Dirty:")[1].split()[0]
    return int(kilobytes) / 1000


def memory_by_batch(texts):
    options = {"num_workers": 1, "multiprocessing_context": "fork"}
    options["worker_init_fn"] = lambda _: gc.disable()  # a collection would copy other pages too
    return list(DataLoader(texts, batch_size=10_000, collate_fn=private_megabytes, **options))


if memory_file.exists():
    originals = data.author_sentences().texts
    texts = [f"{text} ({copy})" for copy in range(100) for text in originals]
    forms = {"list of strings": texts, "Arrow array": pyarrow.array(texts)}
    curves = {name: memory_by_batch(form) for name, form in forms.items()}

    plot_curves(curves, title="A worker that only reads", xlabel="batch", ylabel="its own MB")
    growth = {name: round(curve[-1] - curve[0]) for name, curve in curves.items()}
    print("MB gained in one epoch:", growth)
    assert growth["list of strings"] > growth["Arrow array"] + 20
    texts = forms = None
else:
    print("Nothing was measured: this needs Linux. The solved notebook has a plot from there.")

# %% [markdown]
# Every Python object holds a count of the references to it, so **to read an object is to write to
# it**. By the end of the epoch the worker has copied the whole list, and so would each other worker
# of each rank. It is not a leak, since it stops at one copy. But a list of 5 GB with 8 workers
# comes to 45 GB. The array is one object with one count, and its characters stay shared.
#
# So keep a large dataset in a few large blocks: an Arrow table, as `datasets` does, a NumPy array
# that is not of `dtype=object`, or the flat file of lesson 15. Without fork, as on macOS and
# Windows, nothing climbs, because each worker is sent a whole copy at the start, of a list or an
# array alike. A memory-mapped file, opened in the worker, is shared on every system.
#
# ## The version to use at work
#
# Here are the parts together. `map` cuts the windows, and `interleave_datasets` mixes them. Mixing
# comes second, so the shares count windows. `BucketBatchSampler` works its order out from the
# epoch's number, so to resume is to slice its list. `multiple_of` leaves four widths.


# %% tags=["nbval-ignore-output"]
def cut_into_windows(columns):
    encoded = tokenize_in_windows(columns["text"], max_length=64, stride=11)
    names = [columns["set"][row] for row in encoded["overflow_to_sample_mapping"]]
    return {"input_ids": encoded["input_ids"], "set": names}


windowed = [t.map(cut_into_windows, batched=True, remove_columns=t.column_names) for t in tables]
mixture = datasets.interleave_datasets(windowed, SHARES, seed=0, stopping_strategy="all_exhausted")
mixture_lengths = [len(ids) for ids in mixture[:]["input_ids"]]


def loader_from(epoch, batches_done):
    sampler = course_lib.BucketBatchSampler(mixture_lengths, batch_size=32, drop_last=True)
    sampler.set_epoch(epoch)
    collator = course_lib.PadCollator.for_tokenizer(tokenizer, multiple_of=16)
    return DataLoader(mixture, batch_sampler=list(sampler)[batches_done:], collate_fn=collator)


unbroken = [batch["input_ids"] for batch in loader_from(epoch=1, batches_done=0)]
after_restart = [batch["input_ids"] for batch in loader_from(epoch=1, batches_done=250)]

print("shapes:", sorted({tuple(ids.shape) for ids in unbroken}))
print(f"{len(unbroken)} batches, and {len(after_restart)} after a restart at 250")
torch.testing.assert_close(after_restart, unbroken[250:])

# %% [markdown]
# The last line is the test to keep: **a resumed run gets the batches that an unbroken one would.**
# `Trainer` does the skipping for you with `resume_from_checkpoint`, and Accelerate with
# `skip_first_batches`. The [recipes](../docs/recipes.md) show both, and a stream bucketed in pools.
#
# For an evaluation loader, tell `audit` that it is one. Here are both faults of section 4.

# %% tags=["nbval-ignore-output"]
torch.manual_seed(0)
inherited = evaluation_loader(RandomMasks(), drop_last=True)
report = course_lib.audit(inherited, evaluation=True, progress=False)

assert sum(finding.severity != "note" for finding in report.findings) >= 2
report

# %% [markdown]
# ## Quiz

# %%
quiz("18")

# %% [markdown]
# ## Recap
#
# | To | Write |
# |---|---|
# | mix sets, or balance classes | a weight for each sample: its set's share over its set's size |
# | know what a mixture holds | count its tokens, its repeats and what it leaves out |
# | keep all of a long document | `return_overflowing_tokens=True`; `stride` is the overlap |
# | return more rows from `map` | `remove_columns`, and look up each window's row in the chunk |
# | evaluate the same way twice | no weights, no `drop_last`, and draws seeded by the sample |
# | resume in mid-epoch | the same order, with the indices skipped; count steps in the loop |
# | bucket a stream | a list for each width, and yield what is left at the end |
# | compile for exact shapes | a few widths, and one number of rows |
# | keep workers small | arrays or a mapped file, not millions of Python objects |
#
# In the docs:
# [WeightedRandomSampler](https://docs.pytorch.org/docs/stable/data.html#torch.utils.data.WeightedRandomSampler),
# [batch mapping](https://huggingface.co/docs/datasets/about_map_batch),
# [interleaving and resuming streams](https://huggingface.co/docs/datasets/stream),
# [fork_rng](https://docs.pytorch.org/docs/stable/random.html#torch.random.fork_rng),
# [torch.compile](https://docs.pytorch.org/docs/stable/generated/torch.compile.html),
# [memory in workers](https://docs.pytorch.org/docs/stable/data.html#multi-process-data-loading).
#
# Next: [19 · Open project](19_open_project.ipynb). To practise finding faults in a pipeline that
# someone else wrote, run `python3 start.py hunt` for the bug hunts.

# %% tags=["nbval-ignore-output"]
progress("18")
