# %% [markdown]
# # 01 · Dataset
#
# A Dataset answers two questions: how many samples are there, and what is sample number `i`?
# Everything else in this course is built on those answers. This lesson has one rule: **reading a
# sample must not change the data.**
#
# You will write Datasets for sentences, for images and for a whole novel, and split a table so that
# a model is tested fairly. Allow a little over two hours, with a place to stop after section 4. The
# windows exercise is a stretch.

# %% tags=["nbval-ignore-output"]
from collections import Counter
from itertools import islice

import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.data import DataLoader, Dataset, Subset, TensorDataset, random_split

from course_lib import check, hint, judge, predict, progress, quiz, solution, yours_or_worked
from course_lib import data, pick_device, plot_bars, plot_curves, show_batch, show_images

torch.manual_seed(0)
device = pick_device()
print("device:", device)

# %% [markdown]
# ## The pictures that fade
#
# This Dataset serves small photographs of clothes, from Fashion-MNIST. Their pixels run from 0 to
# 255, and it scales them to run from 0 to 1. We read the first three, then read them again, as a
# second epoch would.


# %%
class FadingImages(Dataset):
    def __init__(self, images, labels):
        self.images = images.float()
        self.labels = labels

    def __len__(self):
        return len(self.images)

    def __getitem__(self, index):
        image = self.images[index]
        image /= 255
        return image, self.labels[index]


fashion = data.fashion_images()
fading = FadingImages(fashion.images, fashion.labels)

pictures = [fading[index][0].clone() for epoch in (1, 2) for index in range(3)]
show_images(pictures, ["epoch 1"] * 3 + ["epoch 2"] * 3)

# %% [markdown]
# Nothing raised, and any test that read each image once would pass. Section 3 finds the cause and
# measures the cost. First, the parts of that class.
#
# ## 1. Two methods (10 minutes)
#
# Python turns `len(dataset)` into a call of `__len__`, and `dataset[3]` into a call of
# `__getitem__`. An object with both is a **dataset**, and what `__getitem__` returns is a
# **sample**, or item. It is often a pair: an input and its label.


# %%
class Squares(Dataset):
    def __len__(self):
        return 4

    def __getitem__(self, index):
        return index, index**2


squares = Squares()
len(squares), squares[3]

# %% [markdown]
# A dataset knows nothing of batches. That is the `DataLoader`'s job, and the subject of the next
# lesson. It needs only those two methods, so a plain list serves as well as our class. Inheriting
# from `Dataset` is a custom that tells the reader what the class is for.

# %%
print(next(iter(DataLoader(squares, batch_size=3))))
print(next(iter(DataLoader([(0, 0), (1, 1), (2, 4), (3, 9)], batch_size=3))))

# %%
predict("loop-past-len")

# %%
list(islice(squares, 7))  # islice stops the loop after 7 items

# %% [markdown]
# A `for` loop ignores `__len__`. It counts upwards until `__getitem__` raises an `IndexError`, so
# `list(squares)` would run until memory ran out. **Past the end, raise `IndexError`.** If your
# samples come from indexing a list or a tensor, that happens by itself.
#
# When the data is already in tensors, you need no class. `TensorDataset` takes tensors with the
# same number of rows, and its item `i` is row `i` of each.

# %%
table = TensorDataset(torch.tensor([[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]]), torch.tensor([0, 1, 0]))

list(table)

# %% [markdown]
# ## 2. Lazy or eager (20 minutes)
#
# Text cannot go into a tensor as it is. `data.encode` cuts it into tokens, which are words or
# pieces of words, and gives the **id** of each: its place in a vocabulary. A `##` marks a piece
# that continues a word.

# %%
vocabulary = data.vocabulary()
encoded = data.encode("The harpooneer slept.")

[(token_id, vocabulary[token_id]) for token_id in encoded]

# %% [markdown]
# When should a dataset do this work? There are two choices.
#
# | | Works in | Costs | Suits |
# |---|---|---|---|
# | **eager** | `__init__`, on all samples | a wait at the start, and memory | small data |
# | **lazy** | `__getitem__`, on one | the same work in every epoch | large data; random steps |
#
# An eager dataset can be just a list of finished samples, so the class to learn is the lazy one.
# One thing to know first. A tensor's **dtype** is the kind of number that it holds, and ids need
# `torch.int64`. Unless you pass `dtype=`, `torch.tensor` guesses from the values that it is given.
# Real data has blank lines, and those give it nothing to go on.

# %%
for text in ["Call me Ishmael.", "  "]:
    print(f"{text!r:18} {torch.tensor(data.encode(text)).dtype}")

# %% [markdown]
# ### Exercise: `text-dataset`
#
# Write `TextDataset(texts, labels, encode)`. `texts` is a list of strings, `labels` a list of ints,
# and `encode` a function from one string to a list of ints, which may be empty.
#
# - Its length is the number of texts, and reading past the end raises `IndexError`.
# - Item `i` is a pair: `encode(texts[i])` as an int64 tensor, and `labels[i]` as it is.
# - It is lazy: a text is encoded when its own item is read, and not before.
#
# ```python
# letters = TextDataset(["hi", ""], [7, 4], encode=lambda text: [ord(c) for c in text])
# len(letters), letters[0], letters[1]
# # (2, (tensor([104, 105]), 7), (tensor([], dtype=torch.int64), 4))
# ```
#
# No answer in this lesson may change what it is given. If you are stuck, run
# `hint("text-dataset")` in a new cell, up to three times. `solution("text-dataset")` shows a
# worked answer.


# %% exercise="text-dataset"
class TextDataset(Dataset):
    def __init__(self, texts, labels, encode):
        # BEGIN ANSWER
        self.texts = texts
        self.labels = labels
        self.encode = encode
        # END ANSWER

    def __len__(self):
        # BEGIN ANSWER
        return len(self.texts)
        # END ANSWER

    def __getitem__(self, index):
        # BEGIN ANSWER
        ids = self.encode(self.texts[index])
        return torch.tensor(ids, dtype=torch.int64), self.labels[index]
        # END ANSWER


# %% [markdown]
# Now for real text: 3,000 sentences by Jane Austen, by Herman Melville, and from State of the
# Union addresses. We count the calls to `encode`, to see when the work is done.
#
# `yours_or_worked` gives your class if it passes, and the worked answer until then.

# %%
sentences = data.author_sentences()
calls = []


def counting_encode(text):
    calls.append(text)
    return data.encode(text)


make_texts = yours_or_worked("text-dataset", TextDataset)
authors = make_texts(sentences.texts, sentences.labels, counting_encode)
print(f"built, with {len(authors)} samples: {len(calls)} texts encoded")

three = [authors[index] for index in (2, 42, 90)]
print(f"after reading three:      {len(calls)} texts encoded")

# %%
show_batch(
    {"ids": [ids for ids, _ in three], "label": [[label] for _, label in three]},
    tokens={"ids": vocabulary, "label": sentences.classes},
)

# %% [markdown]
# The samples differ in length, which is fine for a dataset. Making a rectangle of them is the
# subject of lesson 05. And a lazy dataset is easily made eager: `list(authors)` reads every
# item once, and keeps it.
#
# ## 3. Reading must not write (20 minutes)
#
# Back to the fading pictures. Indexing a tensor with an int or a slice does not copy it. It gives a
# **view**: a second way into the same memory. And `/=` works **in place**: it writes its result
# into that memory. If indexing or changing in place is new to you, the [warm-up](00a_warm_up.ipynb)
# goes through both.

# %%
stored = torch.tensor([[255.0, 0.0, 255.0], [255.0, 0.0, 255.0]])

first = stored[0]
first /= 255  # writes into stored

second = stored[1]
second = second / 255  # makes a new tensor

stored

# %% [markdown]
# So `FadingImages` divides its stored pixels by 255 again in every epoch. `+=`, `x[...] = ...` and
# the methods whose names end in `_` all write in the same way.
#
# What does that cost? We train a small classifier twice, once on the fading images and once on a
# correct copy. After each epoch we score it on 300 **held-out** images, which it never trains on.
# Such samples are also called a validation set or a test set.
#
# You will not have to write a training loop. This one works out the **loss** of each batch, a
# number that says how wrong the model is, and moves the model's weights a little to lower it.

# %% tags=["nbval-ignore-output"]
pixels, garments = fashion.images / 255, torch.tensor(fashion.labels)


def train(dataset, epochs=8):
    torch.manual_seed(0)
    model = nn.Sequential(nn.Flatten(), nn.Linear(28 * 28, 10)).to(device)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.001)
    accuracies = []
    for _ in range(epochs):
        for images, labels in DataLoader(dataset, batch_size=64, shuffle=True):
            optimizer.zero_grad()
            F.cross_entropy(model(images.to(device)), labels.to(device)).backward()
            optimizer.step()
        guesses = model(pixels[1200:].to(device)).argmax(dim=1).cpu()
        accuracies.append((guesses == garments[1200:]).float().mean().item())
    return accuracies


intact = train(TensorDataset(pixels[:1200], garments[:1200]))
faded = train(FadingImages(fashion.images[:1200], fashion.labels[:1200]))

plot_curves(
    {"intact": intact, "fading": faded},
    title="Which garment is this?",
    xlabel="epoch",
    ylabel="held-out accuracy",
)
print(f"after 8 epochs: {intact[-1]:.0%} on intact images, {faded[-1]:.0%} on fading ones")
assert abs(intact[0] - faded[0]) < 0.02
assert intact[-1] > faded[-1] + 0.03

# %% [markdown]
# The first epoch is the same for both. After it, the fading dataset has nothing left to teach.
# The lower curve does not crash. It levels off, like a model that is too small for its task, and
# you could spend a day on the model before you looked at the data.
#
# The test is short: **read a sample twice, and compare.** Keep a copy of the first result, or it
# may change along with the second. Here is another dataset that fails it. It adds a token that
# marks the end of each sentence.


# %%
class GrowingRows(Dataset):
    def __init__(self, rows, end_id):
        self.rows = rows
        self.end_id = end_id

    def __len__(self):
        return len(self.rows)

    def __getitem__(self, index):
        ids = self.rows[index]
        ids.append(self.end_id)
        return ids


growing = GrowingRows([[5, 8], [7]], end_id=2)
for epoch in (1, 2, 3):
    print(f"epoch {epoch}:", growing[0])

# %% [markdown]
# ### Exercise: `end-token-dataset`
#
# Copy that class's methods below, and mend them. `rows` is a list of lists of ints. Item `i` is a
# list: all of `rows[i]`, whatever it holds, and then one `end_id`, however often it is read. Leave
# `rows` unchanged, and keep the length and the `IndexError` past the end.
#
# ```python
# with_end = EndTokenDataset([[5, 8], [7]], end_id=2)
# with_end[0], with_end[0]
# # ([5, 8, 2], [5, 8, 2])
# ```


# %% exercise="end-token-dataset"
class EndTokenDataset(Dataset):
    def __init__(self, rows, end_id):
        # BEGIN ANSWER
        self.rows = rows
        self.end_id = end_id
        # END ANSWER

    def __len__(self):
        # BEGIN ANSWER
        return len(self.rows)
        # END ANSWER

    def __getitem__(self, index):
        # BEGIN ANSWER
        return self.rows[index] + [self.end_id]
        # END ANSWER


# %% [markdown]
# ## 4. Transforms (20 minutes)
#
# Sometimes a sample *should* differ each time that it is read. A **transform** is a function that a
# dataset applies to a sample on its way out. A random one shows the model a slightly new picture in
# each epoch, which is called **augmentation**. The stored picture stays as it was.


# %%
def jiggle(image):
    """Mirrors an image half of the time, and rolls it sideways by up to 3 pixels."""
    if torch.rand(()) < 0.5:
        image = image.flip(-1)
    return image.roll(torch.randint(-3, 4, ()).item(), dims=-1)


show_images([jiggle(fashion.images[0]) for _ in range(6)])

# %% [markdown]
# A random transform has to be lazy. Applied once in `__init__`, it would give each image one
# jiggle, to keep for ever. Scaling lazily pays too, since a uint8 pixel takes one byte and a
# float32 pixel takes four.

# %%
for images in (fashion.images, fashion.images / 255):
    print(f"{images.dtype!s:13} {list(images.shape)}  {images.nbytes / 1e6:.1f} MB")

# %% [markdown]
# torch's image layers want each image as `[C, H, W]`: channels, height, width. A colour image has
# three channels, and a grey one has one. Indexing with `None` adds an axis of size 1.

# %%
fashion.images[0].shape, fashion.images[0][None].shape

# %% [markdown]
# ### Exercise: `image-dataset`
#
# Write `ImageDataset(images, labels, transform=None)`. `images` is uint8 `[N, H, W]`, and `labels`
# is a list of `N` ints. The length is `N`, and reading past the end raises `IndexError`.
#
# Item `i` is the pair `(image, labels[i])`. The image is float32 `[1, H, W]`, divided by 255. If
# `transform` is not None, pass it that image, and use what it returns instead. Call it each time an
# item is read, and only then. A transform may work in place, and that must not affect the next read
# of that item.
#
# ```python
# one_image = torch.tensor([[[0, 51, 255]]], dtype=torch.uint8)
# ImageDataset(one_image, [7], transform=lambda image: 1 - image)[0]
# # (tensor([[[1.0, 0.8, 0.0]]]), 7)
# ```


# %% exercise="image-dataset"
class ImageDataset(Dataset):
    def __init__(self, images, labels, transform=None):
        # BEGIN ANSWER
        self.images = images
        self.labels = labels
        self.transform = transform
        # END ANSWER

    def __len__(self):
        # BEGIN ANSWER
        return len(self.images)
        # END ANSWER

    def __getitem__(self, index):
        # BEGIN ANSWER
        image = self.images[index][None] / 255
        if self.transform is not None:
            image = self.transform(image)
        return image, self.labels[index]
        # END ANSWER


# %%
make_images = yours_or_worked("image-dataset", ImageDataset)
clothes = make_images(fashion.images, fashion.labels, jiggle)

batch = next(iter(DataLoader(clothes, batch_size=6)))
show_batch(batch, names=["images", "labels"], tokens={"labels": fashion.classes})

# %% [markdown]
# **A good place to stop.** You can write a Dataset that is safe to read again and again, which is
# all that lesson 02 needs. The rest is for long texts, and for splitting and scaling data so that a
# model is tested fairly.
#
# ## 5. Windows on a long text (20 minutes)
#
# A sample need not be a stored row. A language model learns to guess the next token, and its data
# is one long run of ids. Here is the whole of Austen's *Persuasion*.

# %%
novel = torch.tensor([token for paragraph in data.persuasion() for token in data.encode(paragraph)])

print(f"{len(novel):,} tokens")
show_batch(
    {"inputs": novel[:6], "targets": novel[1:7]},
    tokens={"inputs": vocabulary, "targets": vocabulary},
)

# %% [markdown]
# That is one **window**, of the kind called a sliding window. Its **targets** are its inputs moved
# along by one, so each target is the token that comes next. The window's **width** is 6 here, and
# the **stride** is how far along the next window starts.
#
# Windows are cut with slices, and a slice never complains. Near the end it comes back short, and
# past the end it comes back empty. So this time you do not get the `IndexError` for free.

# %%
digits = torch.arange(10)

digits[4:8], digits[8:12], digits[12:16]

# %% [markdown]
# ### Exercise (stretch): `window-dataset`
#
# Write `WindowDataset(ids, width, stride)`. `ids` is a 1-D int64 tensor, and `width` and `stride`
# are at least 1. Item `i` is `(inputs, targets)`, two int64 tensors of shape `[width]`. The inputs
# start at position `i * stride`, and the targets one position later.
#
# The length is the number of windows whose inputs and targets both fit whole. It may be 0. Reading
# past the end raises `IndexError`.
#
# ```python
# seven_ids = WindowDataset(torch.tensor([10, 11, 12, 13, 14, 15, 16]), width=3, stride=2)
# len(seven_ids)  # 2
# seven_ids[0]    # ([10, 11, 12], [11, 12, 13])
# seven_ids[1]    # ([12, 13, 14], [13, 14, 15])
# ```


# %% exercise="window-dataset"
class WindowDataset(Dataset):
    def __init__(self, ids, width, stride):
        # BEGIN ANSWER
        self.ids = ids
        self.width = width
        self.starts = range(0, len(ids) - width, stride)
        # END ANSWER

    def __len__(self):
        # BEGIN ANSWER
        return len(self.starts)
        # END ANSWER

    def __getitem__(self, index):
        # BEGIN ANSWER
        start = self.starts[index]  # a range raises IndexError past its end
        stop = start + self.width
        return self.ids[start:stop], self.ids[start + 1 : stop + 1]
        # END ANSWER


# %% [markdown]
# torch can cut windows too: `unfold` gives them all at once, as views. We ask it for one token
# more than the width, which covers the inputs and the targets together.

# %%
make_windows = yours_or_worked("window-dataset", WindowDataset)
windows = make_windows(novel, 64, 16)
unfolded = novel.unfold(0, 64 + 1, 16)
by_torch = TensorDataset(unfolded[:, :-1], unfolded[:, 1:])

print(f"{len(windows):,} windows, and {len(by_torch):,} from unfold")
assert all(map(torch.equal, windows[len(windows) - 1], by_torch[-1]))

# %% [markdown]
# ## 6. Splits (15 minutes)
#
# To judge a model, you hold some samples out of its training. Here is a table of penguins, with
# four measurements each. Two birds were not measured, and we drop them now: `__getitem__` is too
# late, because by then the length has promised a sample at every index.

# %%
species = ["Adelie", "Gentoo", "Chinstrap"]
columns = ["bill_length_mm", "bill_depth_mm", "flipper_length_mm", "body_mass_g"]
measured = [bird for bird in data.penguins() if all(bird[name] is not None for name in columns)]

features = torch.tensor([[bird[name] for name in columns] for bird in measured])
kinds = torch.tensor([species.index(bird["species"]) for bird in measured])
penguins = TensorDataset(features, kinds)

print(len(penguins), "penguins; the first is", penguins[0][0].round().tolist())

# %% [markdown]
# A `Subset` is a dataset made of some indices of another. Let us hold out the last fifth, and
# count the species on each side.


# %%
def census(part):
    counts = Counter(species[kind] for _, kind in part)
    return {name: counts[name] for name in species}


print("training:", census(Subset(penguins, range(274))))
print("held out:", census(Subset(penguins, range(274, 342))))

# %% [markdown]
# The file is grouped by species, as files often are. The model would be tested only on a species
# that it had never seen. `random_split` shuffles the indices first. Give it a seeded generator, so
# that tomorrow's held-out samples are not today's training samples.

# %%
seeded = torch.Generator().manual_seed(0)
training_birds, held_out_birds = random_split(penguins, [0.8, 0.2], generator=seeded)

print("training:", census(training_birds))
print("held out:", census(held_out_birds))

# %% [markdown]
# Splits have two more traps. The first is that augmentation belongs to training alone: held-out
# samples should be the same each time you score them.

# %%
predict("subset-transform")

# %%
plain = make_images(fashion.images, fashion.labels, None)
training_part, held_out_part = random_split(plain, [0.8, 0.2], generator=seeded)

print("both parts read from one dataset:", training_part.dataset is held_out_part.dataset)

# %% [markdown]
# A change to that dataset reaches both parts. Build two datasets instead, one with the transform
# and one without, and share out the *indices*. They use the same stored images.


# %%
def versions_seen(part):
    return len({str(part[0][0].tolist()) for _ in range(10)})


augmented_part = Subset(clothes, training_part.indices)

print("a training image varies:", versions_seen(augmented_part) > 1)
print("a held-out image varies:", versions_seen(held_out_part) > 1)

# %% [markdown]
# The second trap is samples that overlap. Cut windows from the novel's *positions* instead of its
# tokens, split them at random, and we can count how much held-out text is also trained on.


# %%
def share_seen(training_windows, held_out_windows):
    seen = torch.cat([inputs for inputs, _ in training_windows])
    tested = torch.cat([inputs for inputs, _ in held_out_windows])
    return torch.isin(tested, seen).float().mean().item()


positions = torch.arange(len(novel))
cut = int(0.8 * len(novel))

at_random = random_split(make_windows(positions, 64, 16), [0.8, 0.2], generator=seeded)
in_order = make_windows(positions[:cut], 64, 16), make_windows(positions[cut:], 64, 16)

print(f"cut windows, then split: {share_seen(*at_random):.0%} of held-out text is trained on")
print(f"split, then cut windows: {share_seen(*in_order):.0%}")

# %% [markdown]
# That is a **leak**, or data leakage: the test has got into the training. Keep whatever belongs
# together on one side, be it the windows of a chapter or the scans of one patient.
#
# ## 7. Standardising (15 minutes)
#
# The penguins' columns are in different units. A gram counts as much as a millimetre, so the mass
# drowns out the rest.

# %%
training_rows, held_out_rows = features[training_birds.indices], features[held_out_birds.indices]

for name, column in zip(columns, training_rows.T):
    print(f"{name:18} mean {column.mean():6.0f}   standard deviation {column.std():4.0f}")

# %% [markdown]
# To **standardise** a column, subtract its mean and divide by its standard deviation. Those two
# numbers are learnt from data, just as the model's weights are. So they come from the training
# rows only, and every later row is scaled by them.
#
# `mean` and `std` run over the whole tensor, unless `dim` names one axis to run along. Subtract a
# row of means from a table, and torch takes it from every row. That is **broadcasting**, which the
# [warm-up](00a_warm_up.ipynb) covers.

# %%
small_table = torch.tensor([[1.0, 10.0], [3.0, 30.0]])

print("of everything: ", small_table.mean())
print("of each column:", small_table.mean(dim=0))

# %% [markdown]
# ### Exercise: `standardise-splits`
#
# Given float32 `training` `[N, D]` and `held_out` `[M, D]`, return the pair `(training, held_out)`
# standardised, with the same shapes and dtype. For both, use the mean and the standard deviation
# of each column of `training`. Use torch's default deviation, which divides by `N - 1`. No
# training column is constant, and `M` may be 1. Leave the inputs unchanged.
#
# ```python
# standardise_splits(torch.tensor([[1.], [3.], [5.]]), torch.tensor([[9.]]))
# # ([[-1.], [0.], [1.]],  # training
# #  [[3.]])               # held_out
# ```


# %% exercise="standardise-splits"
def standardise_splits(training, held_out):
    # BEGIN ANSWER
    mean, deviation = training.mean(dim=0), training.std(dim=0)
    return (training - mean) / deviation, (held_out - mean) / deviation
    # END ANSWER


# %% [markdown]
# How much does it matter whose statistics we use? Our classifier gives each held-out penguin the
# species of the nearest training penguin. The birds arrive one species at a time, as they might
# from a day at one colony.

# %% tags=["nbval-ignore-output"]
standardise = yours_or_worked("standardise-splits", standardise_splits)
training_kinds, held_out_kinds = kinds[training_birds.indices], kinds[held_out_birds.indices]


def accuracy(scale):
    correct = 0
    for kind in range(len(species)):
        known, new = scale(training_rows, held_out_rows[held_out_kinds == kind])
        nearest = torch.cdist(new, known).argmin(dim=1)
        correct += (training_kinds[nearest] == kind).sum().item()
    return correct / len(held_out_rows)


ways = {
    "not standardised": lambda old, new: (old, new),
    "by the training rows": standardise,
    "by all rows (a leak)": lambda old, new: [standardise(features, x)[1] for x in (old, new)],
    "each group by itself": lambda old, new: [standardise(x, x)[1] for x in (old, new)],
}
scores = {name: accuracy(scale) for name, scale in ways.items()}

plot_bars(scores, title="Which species is this?", xlabel="held-out accuracy", fmt="{:.0%}")
raw, proper, leaked, by_itself = scores.values()
assert proper > raw + 0.03 and raw > by_itself + 0.2 and abs(proper - leaked) < 0.05

# %% [markdown]
# The leak changes little or nothing here, because a random four fifths of the birds have nearly
# the same mean as all of them. It matters more when the data is scarce or drifts over time, and it
# costs nothing to avoid. Scaling each group by itself is far worse than not scaling at all. Gentoos
# are known by their size, and among other Gentoos they are of average size.
#
# ## The version to use at work
#
# For a table that fits in memory: split, standardise, and wrap each side in a `TensorDataset`. Save
# the mean and the deviation with the model. Write a class when there is work to do for each sample.

# %%
training_scaled, held_out_scaled = standardise(training_rows, held_out_rows)

training_set = TensorDataset(training_scaled, training_kinds)
held_out_set = TensorDataset(held_out_scaled, held_out_kinds)

rows, row_kinds = next(iter(DataLoader(held_out_set, batch_size=5)))
show_batch({"rows": rows.round(decimals=1), "kinds": row_kinds[:, None]}, tokens={"kinds": species})

# %% [markdown]
# ## Quiz

# %%
quiz("01")

# %% [markdown]
# ## Recap
#
# | To | Write |
# |---|---|
# | make a dataset | `__len__` and `__getitem__`, with `IndexError` past the end |
# | serve tensors that you have | `TensorDataset(features, labels)` |
# | make token ids | `torch.tensor(ids, dtype=torch.int64)`, in case there are none |
# | change a sample | a new object: `x = x / 255`, not `x /= 255` |
# | augment | the transform in `__getitem__`, for training only |
# | split | `random_split` with a seeded generator; for windows, split the text first |
# | standardise | the training mean and deviation, for every split |
# | test a dataset | read a sample twice, and read one past the end |
#
# In the torch docs:
# [Dataset](https://docs.pytorch.org/docs/stable/data.html#torch.utils.data.Dataset),
# [TensorDataset](https://docs.pytorch.org/docs/stable/data.html#torch.utils.data.TensorDataset),
# [random_split](https://docs.pytorch.org/docs/stable/data.html#torch.utils.data.random_split),
# [tensor views](https://docs.pytorch.org/docs/stable/tensor_view.html).
#
# Next: [02 · DataLoader](02_dataloader.ipynb), which decides which samples to read, and in what
# order.

# %% tags=["nbval-ignore-output"]
progress("01")
