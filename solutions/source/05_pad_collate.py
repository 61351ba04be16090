# %% [markdown]
# # 05 · Your own pad collate
#
# A batch is a rectangle, and real samples rarely fit one. Sentences differ in length, and pictures
# in size. The usual answer is **padding**: add a fill value to each sample until it is as big as
# the biggest. The loader will not do that for you, so you give it a collate function that does.
#
# You will pad lists, sentences, samples of five fields and images, all by hand, and measure what
# the padding costs. Allow about two hours, with a place to stop after section 3. The last exercise
# is a stretch.

# %% tags=["nbval-ignore-output"]
import math
import time
from functools import partial
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

import course_lib
from course_lib import check, hint, judge, predict, progress, quiz, solution, yours_or_worked
from course_lib import data, pick_device, to_device
from course_lib import plot_bars, plot_curves, plot_histogram, show_batch, show_images

torch.manual_seed(0)
device = pick_device()
print("device:", device)

# %% [markdown]
# ## Two batches that fail
#
# Here are four samples, each a list of ids. Rows of unequal length like these are called
# **ragged**.

# %%
rows = [[1, 2], [3, 4, 5], [1], [3, 4, 9]]

show_batch({"rows": rows})
predict("ragged-lists")


# %%
def refusal(samples):
    try:
        next(iter(DataLoader(samples, batch_size=len(samples))))
    except RuntimeError as error:
        return f"RuntimeError: {error}"


assert "equal size" in refusal(rows)
print(refusal(rows))

# %% [markdown]
# In lesson 04 the cure for lists was to make them tensors. Here that only changes the message.
# A picture of 28 by 28 pixels beside one of 50 by 50 fails in the same way.

# %%
for tensors in ([torch.tensor(row) for row in rows], [torch.ones(28, 28), torch.ones(50, 50)]):
    assert refusal(tensors).startswith("RuntimeError: stack expects")
    print(refusal(tensors))

# %% [markdown]
# Two messages, one cause. Learn to know both: the first means ragged lists, and the second ragged
# tensors.
#
# Throughout, `B` is the number of samples in a batch, and `T` the length of a row after padding.
#
# ## 1. Pad a list of lists (20 minutes)
#
# A loader fetches `B` samples, puts them in a list, and calls its `collate_fn` on that list.
# Whatever comes back is the batch. Pass a function that does nothing, and you see what it is given.

# %%
list(DataLoader(rows, batch_size=2, collate_fn=lambda samples: samples))

# %% [markdown]
# Our job is to turn each of those lists into one tensor. What we fill with is the **padding
# value**, and for token ids it is called the **pad id**. There are two ways to put it in. You can
# lengthen a row, or you can start from nothing but padding and copy the row over it.

# %%
lengthened = rows[0] + [0] * 3

overwritten = torch.full((5,), 0)
overwritten[:2] = torch.tensor(rows[0])

lengthened, overwritten

# %% [markdown]
# ### Exercise: `pad-lists`
#
# `rows` is a list of lists of ints. Return an int64 tensor `[B, T]` with the rows in their given
# order, padded on the right with `pad_id` to the length of the longest. A row may be empty, but not
# all of them. Leave `rows` unchanged.
#
# ```python
# pad_lists([[1, 2], [3, 4, 5], [1], [3, 4, 9]], pad_id=0)
# # [[1, 2, 0],
# #  [3, 4, 5],
# #  [1, 0, 0],
# #  [3, 4, 9]]
# ```
#
# This lesson is about doing it yourself, so its checks refuse torch's `pad_sequence`, which you
# meet in lesson 06, and the padding in `course_lib`. If you are stuck, run `hint("pad-lists")` in
# a new cell, up to three times. `solution("pad-lists")` shows a worked answer.


# %% exercise="pad-lists"
def pad_lists(rows, pad_id):
    # BEGIN ANSWER
    width = max(len(row) for row in rows)
    return torch.tensor([row + [pad_id] * (width - len(row)) for row in rows])
    # END ANSWER


# %% [markdown]
# That is already a collate function, but for its second argument. A loader passes only the
# samples, so `partial` fixes `pad_id` beforehand. `yours_or_worked` gives your function if it
# passes, and the worked answer until then.

# %%
pad_with_zeros = partial(yours_or_worked("pad-lists", pad_lists), pad_id=0)

batch = next(iter(DataLoader(rows, batch_size=4, collate_fn=pad_with_zeros)))
show_batch(batch, lengths=[len(row) for row in rows])

# %% [markdown]
# Most samples have more than one field. The collate function gets a list of `(ids, label)` pairs,
# and has to treat all the ids in one way and all the labels in another. `zip(*batch)` regroups
# them. It is the transpose from lesson 04, and this time we want it.

# %%
batch = [([1, 2], 0), ([3, 4, 5], 1), ([1], 1), ([3, 4, 9], 0)]
all_ids, all_labels = zip(*batch)

print("ids:   ", all_ids)
print("labels:", all_labels)

# %% [markdown]
# Nearly every collate function has the same three steps: split the fields, make each one a tensor,
# and return them together.
#
# Here it is on 3,000 real sentences, each labelled with its source. `data.encode` cuts a text into
# **tokens**, which are words or pieces of words, and gives the id of each. Id 0 is the pad id.


# %%
def sentence_collate(batch):
    all_ids, all_labels = zip(*batch)
    return pad_with_zeros(list(all_ids)), torch.tensor(all_labels)


sentences, vocabulary = data.author_sentences(), data.vocabulary()
samples = [(data.encode(text), label) for text, label in zip(sentences.texts, sentences.labels)]

brief = [sample for sample in samples if len(sample[0]) <= 10][:4]
show_batch(
    sentence_collate(brief),
    names=["ids", "labels"],
    lengths=[len(ids) for ids, _ in brief],
    tokens={"ids": vocabulary, "labels": sentences.classes},
)

# %% [markdown]
# ## 2. Pad beforehand, or per batch? (10 minutes)
#
# There is a way to need no collate function at all. Pad the whole data set once, to its longest
# sentence, and let the default collate stack the rows. How long is the longest?

# %%
lengths = sorted(len(ids) for ids, _ in samples)

plot_histogram(lengths, title="Most sentences are short, and a few are long", xlabel="tokens")
print(f"median {lengths[len(lengths) // 2]}, longest {lengths[-1]}")

# %% [markdown]
# Padded beforehand, every batch pays for that one sentence. Padded per batch, each pays only for
# its own longest, which is called **dynamic padding**. A batch `[B, T]` has `B * T` positions, and
# each holds a real token or padding. Count them.

# %%
loaders = {
    "beforehand": DataLoader(TensorDataset(*sentence_collate(samples)), batch_size=32),
    "per batch": DataLoader(samples, batch_size=32, collate_fn=sentence_collate),
}
positions = {name: sum(ids.numel() for ids, _ in loader) for name, loader in loaders.items()}

plot_bars(
    {**positions, "real tokens": sum(lengths)},
    title="One epoch, in batches of 32",
    xlabel="positions",
    fmt="{:,.0f}",
)
for name, count in positions.items():
    print(f"{name}: {1 - sum(lengths) / count:.0%} padding")
assert 0.55 < positions["per batch"] / positions["beforehand"] < 0.65

# %% [markdown]
# Padding per batch saves two positions in five. But it is done again in every epoch, so is it
# quicker? We time the loader alone, and then with the forward and backward pass of a small network.
# Like most networks, it does the same work for padding as for a real token. Its first layer,
# `nn.Embedding`, looks up a vector for each id, as the [warm-up](00a_warm_up.ipynb) shows.

# %% tags=["nbval-ignore-output"]
network = nn.Sequential(
    nn.Embedding(len(vocabulary), 64), nn.Linear(64, 128), nn.ReLU(), nn.Linear(128, 3)
).to(device)


def epoch_seconds(loader, with_network):
    start, total = time.perf_counter(), torch.zeros((), device=device)
    for batch in loader:
        if with_network:
            ids, labels = to_device(batch, device)
            loss = F.cross_entropy(network(ids).mean(dim=1), labels)
            loss.backward()
            total += loss.detach()
    total.item()  # waits for a GPU to finish
    return time.perf_counter() - start


seconds = {
    f"{name}, {work}": min(epoch_seconds(loader, with_network) for _ in range(2))
    for work, with_network in {"loader alone": False, "with the network": True}.items()
    for name, loader in loaders.items()
}
plot_bars(seconds, title=f"One epoch on {device.type}, best of two", xlabel="seconds", fmt="{:.2f}")

# %% [markdown]
# Your times will differ. On a CPU, expect the loader to be a small part of the epoch either way,
# and the network's time to fall roughly in step with the number of positions. A GPU is hardly
# troubled by a network this small, so there the two may be level until the model is larger.
#
# Even per batch, most positions are still padding. Lesson 11 goes after those.
#
# ## 3. Lengths, a limit and a multiple of 8 (30 minutes)
#
# Once a row is padded, nothing marks where it ended, so a collate function should return the
# lengths too. Here is one that does. It raises nothing, and its first batch is right.


# %%
def hasty_collate(batch):
    all_ids, all_labels = zip(*batch)
    lengths = [len(ids) for ids in all_ids]
    for ids in all_ids:
        ids += [0] * (max(lengths) - len(ids))
    return torch.tensor(all_ids), torch.tensor(lengths), torch.tensor(all_labels)


four_samples = [([1, 2], 0), ([3, 4, 5], 1), ([1], 1), ([3, 4, 9], 0)]
print("lengths:", hasty_collate(four_samples)[1].tolist())
predict("padding-twice")

# %%
print("lengths:", hasty_collate(four_samples)[1].tolist())
print("samples:", four_samples)

# %% [markdown]
# On a list, `+=` changes the list in place, and these lists belong to the data set. The padding is
# now part of the samples. With shuffling it spreads: each epoch, a row meets new neighbours and
# grows to match the longest of them.


# %%
def mean_lengths(collate_fn, epochs=5):
    own_copy = [(list(ids), label) for ids, label in samples]
    order = torch.Generator().manual_seed(0)
    loader = DataLoader(own_copy, 32, shuffle=True, generator=order, collate_fn=collate_fn)
    return [sum(batch[1].sum().item() for batch in loader) / len(samples) for _ in range(epochs)]


reported, true_mean = mean_lengths(hasty_collate), sum(lengths) / len(lengths)

plot_curves(
    {"true": [true_mean] * 5, "reported": reported},
    title="Padding in place makes the data set grow",
    xlabel="epoch",
    ylabel="mean length",
)
print("reported:", [round(length) for length in reported])
assert reported[0] == true_mean and reported[1] > 2 * true_mean and reported[3] > lengths[-1] - 5

# %% [markdown]
# Only the first epoch is right. By the fourth, nearly every sentence claims to be as long as the
# longest. We are back to padding beforehand, and now the lengths are false as well. **A collate
# function must not change its samples.** `ids + padding` makes a new list, and so does a slice.
#
# While you mend it, add two things that most real collate functions have.
#
# - **A limit.** To **truncate** a row is to keep only its first `max_length` tokens. Many models
#   cannot take more than a fixed number, and one very long row can use up your memory.
# - **A multiple of 8.** A GPU's fastest matrix routines like sizes that divide by 8, so the width
#   is often rounded up. Lesson 15 measures whether that pays.

# %%
{width: math.ceil(width / 8) * 8 for width in (1, 7, 8, 9, 16, 17)}

# %% [markdown]
# ### Exercise: `truncating-collate`
#
# Each sample is `(ids, label)`: a list of one or more ints, and an int. First cut each row to its
# first `max_length` ids. Then pad on the right with `pad_id`, to the smallest multiple of 8 that
# holds the longest of the cut rows. That width, `T`, may be more than `max_length`. Leave the
# samples unchanged, and return three int64 tensors:
#
# | | Shape | Holds |
# |---|---|---|
# | `padded` | `[B, T]` | the ids, cut and padded |
# | `lengths` | `[B]` | each row's length after cutting and before padding |
# | `labels` | `[B]` | the labels |
#
# ```python
# truncating_collate([([5], 1), ([7, 2, 4, 6], 0)], pad_id=0, max_length=3)
# # ([[5, 0, 0, 0, 0, 0, 0, 0],
# #   [7, 2, 4, 0, 0, 0, 0, 0]],  # padded
# #  [1, 3],                      # lengths
# #  [1, 0])                      # labels
# ```


# %% exercise="truncating-collate"
def truncating_collate(samples, pad_id, max_length):
    # BEGIN ANSWER
    all_ids, labels = zip(*samples)
    rows = [ids[:max_length] for ids in all_ids]
    lengths = [len(row) for row in rows]
    width = math.ceil(max(lengths) / 8) * 8
    padded = [row + [pad_id] * (width - len(row)) for row in rows]
    return torch.tensor(padded), torch.tensor(lengths), torch.tensor(labels)
    # END ANSWER


# %% [markdown]
# Rounding adds positions, and a limit takes them away. Unlike padding, a limit also throws data
# away, so look at both sides before you choose one.

# %%
limited_collate = partial(yours_or_worked("truncating-collate", truncating_collate), pad_id=0)

print(f"no limit, no rounding: {positions['per batch']:,} positions")
for limit in (512, 64, 32):
    loader = DataLoader(samples, 32, collate_fn=partial(limited_collate, max_length=limit))
    count = sum(padded.numel() for padded, _, _ in loader)
    lost = sum(max(length - limit, 0) for length in lengths) / sum(lengths)
    print(f"limit {limit:3}, rounded:    {count:7,} positions, {lost:.0%} of the tokens lost")

steady = mean_lengths(partial(limited_collate, max_length=512), epochs=2)
assert steady == [true_mean, true_mean]  # the data set no longer grows

# %% [markdown]
# Rounding costs little. A limit of 64 saves over a third of the positions and loses 7% of the text,
# while a limit of 32 loses a quarter of it.
#
# **A good place to stop.** You can write a collate function that pads and truncates text. The rest
# does the same for samples with several fields, as in tagging, and for images.
#
# ## 4. Five fields at once (25 minutes)
#
# A **tagger** gives every word a class, called its tag. Here are 301 questions about the weather.
# `B-` marks the word that begins a place, a time or a kind of weather, `I-` a word that continues
# one, and `O` any other word.

# %%
queries = data.weather_queries()
shown = queries.words.index(["get", "the", "weather", "forecast", "in", "paris"])

[(word, queries.classes[tag]) for word, tag in zip(queries.words[shown], queries.tags[shown])]

# %% [markdown]
# Taggers built on the BERT model often describe a sample with five lists, all of one length. A
# token that starts with `##` is a later piece of a word. A **mask** holds a yes or a no for each
# token.
#
# | Field | Holds |
# |---|---|
# | `input_ids` | the token ids, between the markers `[CLS]` and `[SEP]` |
# | `input_mask` | 1 at every token, so that padding can be told apart later |
# | `segment_ids` | 0 for the first text, and 1 for a second text if there is one |
# | `predict_mask` | 1 where a tag is to be predicted: at the first token of each word |
# | `tag_ids` | the tag of each token's word |

# %%
FIELDS = ["input_ids", "input_mask", "segment_ids", "predict_mask", "tag_ids"]


def tagging_sample(words, tags):
    steps = [(vocabulary.index("[CLS]"), 1, 0, 0, 0)]
    for word, tag in zip(words, tags):
        steps += [(piece, 1, 0, int(n == 0), tag) for n, piece in enumerate(data.encode(word))]
    steps.append((vocabulary.index("[SEP]"), 1, 0, 0, 0))
    return tuple(list(field) for field in zip(*steps))


tagged = [tagging_sample(words, tags) for words, tags in zip(queries.words, queries.tags)]

print([vocabulary[token] for token in tagged[shown][0]])
for name, field in zip(FIELDS, tagged[shown]):
    print(f"{name:13}", field)

# %% [markdown]
# All five need the same width, but not the same padding value. It is tempting to pad them all with
# 0. For the tags, that says something: tag 0 is `O`. See how the share of `O` changes.

# %%
all_tags = [sample[4] for sample in tagged]
real_tags = torch.tensor([tag for tags in all_tags for tag in tags])
tag_batches = DataLoader(all_tags, batch_size=32, collate_fn=pad_with_zeros)
zero_padded = torch.cat([tags.flatten() for tags in tag_batches])

print(f"tagged O: {(real_tags == 0).float().mean():.0%} of the real tokens")
print(f"tagged O: {(zero_padded == 0).float().mean():.0%} of the positions, once padded with 0")

# %% [markdown]
# That is harmless only while every loss and every score remembers the predict mask. The safer
# padding value is **-100**, which is no tag at all, and which torch's `cross_entropy` skips.
#
# The masks should become `bool`. Older code makes them a `ByteTensor`, which torch now refuses
# where it wants a mask. The [warm-up](00a_warm_up.ipynb) shows how bool and int masks differ.

# %% tags=["nbval-ignore-output"]
print("bool mask:", torch.ones(2).masked_fill(torch.tensor([True, False]), 0))

try:
    torch.ones(2).masked_fill(torch.ByteTensor([1, 0]), 0)
except RuntimeError as error:
    print("RuntimeError:", error)
    assert "boolean masks" in str(error)
else:
    raise AssertionError("The mask is uint8, so masked_fill should have raised.")

# %% [markdown]
# Five tensors of one shape are easy to mix up, so we give them names, in a `NamedTuple`. The
# padding goes in the same class, as a **classmethod**: a method that you call on the class, and
# that receives the class as its first argument, `cls`. It needs no instance, so it can serve as a
# collate function. You will also see it written on the Dataset, as `collate_fn=MyDataset.pad`.
#
# ### Exercise: `tagging-batch`
#
# Each sample is a tuple of five lists of ints, in the order below. Finish `pad`, so that it returns
# a `TaggingBatch` of five `[B, T]` tensors, padded on the right to the longest sample. `pad_id` may
# also occur as a real token. Leave the samples unchanged.
#
# | Field | Padding value | dtype |
# |---|---|---|
# | `input_ids` | `pad_id` | int64 |
# | `input_mask` | False | bool |
# | `segment_ids` | 0 | int64 |
# | `predict_mask` | False | bool |
# | `tag_ids` | -100 | int64 |
#
# ```python
# two_samples = [([7], [1], [0], [1], [3]), ([5, 6], [1, 1], [0, 1], [1, 0], [0, 2])]
# TaggingBatch.pad(two_samples, pad_id=9)
# # TaggingBatch(input_ids=[[7, 9], [5, 6]],
# #              input_mask=[[True, False], [True, True]],
# #              segment_ids=[[0, 0], [0, 1]],
# #              predict_mask=[[True, False], [True, False]],
# #              tag_ids=[[3, -100], [0, 2]])
# ```


# %% exercise="tagging-batch"
class TaggingBatch(NamedTuple):
    input_ids: torch.Tensor
    input_mask: torch.Tensor
    segment_ids: torch.Tensor
    predict_mask: torch.Tensor
    tag_ids: torch.Tensor

    @classmethod
    def pad(cls, samples, pad_id):
        # BEGIN ANSWER
        def padded(rows, value):
            width = max(len(row) for row in rows)
            return torch.tensor([row + [value] * (width - len(row)) for row in rows])

        input_ids, input_mask, segment_ids, predict_mask, tag_ids = zip(*samples)
        return cls(
            padded(input_ids, pad_id),
            padded(input_mask, 0).bool(),
            padded(segment_ids, 0),
            padded(predict_mask, 0).bool(),
            padded(tag_ids, -100),
        )
        # END ANSWER


# %%
tagging_collate = partial(yours_or_worked("tagging-batch", TaggingBatch).pad, pad_id=0)

short_queries = [sample for sample in tagged if len(sample[0]) <= 10]
tagging = next(iter(DataLoader(short_queries, batch_size=3, collate_fn=tagging_collate)))
show_batch(
    {name: getattr(tagging, name) for name in FIELDS},
    tokens={"input_ids": vocabulary, "tag_ids": queries.classes},
)

# %% [markdown]
# A good test of any padding is to take it off again. Indexing with a bool mask keeps the elements
# where it is True, so the predict mask should give back one tag for each word, in all 301
# questions.

# %%
everything = tagging_collate(tagged)
word_tags = [tags[mask].tolist() for tags, mask in zip(everything.tag_ids, everything.predict_mask)]

assert word_tags == queries.tags
print(f"{sum(map(len, word_tags)):,} tags recovered from {everything.tag_ids.numel():,} positions")

# %% [markdown]
# ## 5. Images of two sizes (20 minutes)
#
# Back to the other failure from the start. We take pictures of clothes, 28 pixels square, and
# enlarge every second one to 50. An image is `[C, H, W]`: colour channels, height and width.

# %%
fashion = data.fashion_images()
pictures = [image[None] / 255 for image in fashion.images[:4]]
pictures[1::2] = [F.interpolate(image[None], size=(50, 50))[0] for image in pictures[1::2]]

show_images(pictures, [list(image.shape) for image in pictures])

# %% [markdown]
# You could resize them all to one size. That is simple and often right, but it blurs or stretches.
# Padding keeps every pixel as it is. With two axes to fill, the second way from section 1 is the
# easier: start from a blank canvas, and copy the image into its corner.

# %%
canvas = torch.zeros(3, 5)
canvas[:2, :3] = torch.ones(2, 3)

canvas

# %% [markdown]
# ### Exercise (stretch): `canvas-collate`
#
# Each sample is `(image, label)`: a tensor `[C, H, W]` and an int. The images share their `C` and
# their dtype. Heights and widths differ, and the tallest image need not be the widest. Leave the
# samples unchanged, and return:
#
# | | Shape | dtype | Holds |
# |---|---|---|---|
# | `images` | `[B, C, max H, max W]` | as given | each image at the top left, then zeros |
# | `sizes` | `[B, 2]` | int64 | each image's own height and width |
# | `labels` | `[B]` | int64 | the labels |
#
# ```python
# canvas_collate([(torch.ones(1, 1, 3), 9), (torch.ones(1, 2, 1), 2)])
# # ([[[[1., 1., 1.], [0., 0., 0.]]],
# #   [[[1., 0., 0.], [1., 0., 0.]]]],  # images
# #  [[1, 3], [2, 1]],                  # sizes
# #  [9, 2])                            # labels
# ```


# %% exercise="canvas-collate"
def canvas_collate(samples):
    # BEGIN ANSWER
    images, labels = zip(*samples)
    sizes = torch.tensor([image.shape[1:] for image in images])
    channels = images[0].shape[0]
    canvas = images[0].new_zeros(len(images), channels, *sizes.amax(dim=0))
    for row, (height, width) in enumerate(sizes):
        canvas[row, :, :height, :width] = images[row]
    return canvas, sizes, torch.tensor(labels)
    # END ANSWER


# %%
picture_collate = yours_or_worked("canvas-collate", canvas_collate)

picture_samples = list(zip(pictures, fashion.labels))
picture_batch = next(iter(DataLoader(picture_samples, batch_size=4, collate_fn=picture_collate)))
show_batch(picture_batch, names=["images", "sizes", "labels"], tokens={"labels": fashion.classes})

# %% [markdown]
# The padding is as black as the real background, so only `sizes` knows where a picture ends. Lesson
# 12 turns that into a mask of pixels.
#
# ## The version to use at work
#
# `course_lib.pad` is your `pad_lists` and `truncating_collate` in one. Beside the values it returns
# the lengths, and a mask that is True at the real tokens.

# %%
show_batch(course_lib.pad(rows, 0, max_length=2, multiple_of=8))

# %% [markdown]
# `course_lib.PadCollator` is a ready-made collate function. Give it a padding value for each field
# to pad, by position or by key, and it stacks the other fields. These two lines do the work of two
# exercises.

# %%
for_sentences = course_lib.PadCollator({0: 0}, max_length=64, multiple_of=8, lengths=True)
for_tagging = course_lib.PadCollator({0: 0, 1: 0, 2: 0, 3: 0, 4: -100})

padded, labels, kept = for_sentences(samples[:32])  # the lengths come last
assert all(map(torch.equal, (padded, kept, labels), limited_collate(samples[:32], max_length=64)))

for name, field in zip(FIELDS, for_tagging(tagged)):
    assert torch.equal(field, getattr(everything, name).long())
    print(f"{name:13}", list(field.shape), field.dtype)

# %% [markdown]
# It keeps each field's own type, so masks of 0 and 1 stay int64 until you call `.bool()`. It pads
# along the first axis unless you name others, and lesson 12 does that for images.
#
# ## Quiz

# %%
quiz("05")

# %% [markdown]
# ## Recap
#
# | To | Write |
# |---|---|
# | split the fields | `all_ids, labels = zip(*batch)` |
# | pad a row | `row + [pad_id] * (width - len(row))`, and never `+=` |
# | choose the width | cut the rows, take the longest of this batch, then round up |
# | choose a padding value | `pad_id` for ids, False for masks, -100 for tags |
# | pad images | copy each into the corner of a canvas of zeros |
# | remember what was real | return the lengths or sizes, measured before padding |
# | pass options | `collate_fn=partial(collate, pad_id=0)` |
#
# In the docs:
# [working with collate_fn](https://docs.pytorch.org/docs/stable/data.html#working-with-collate-fn),
# [torch.full](https://docs.pytorch.org/docs/stable/generated/torch.full.html),
# [partial](https://docs.python.org/3/library/functools.html#functools.partial),
# [classmethod](https://docs.python.org/3/library/functions.html#classmethod).
#
# Next: [06 · `pad_sequence`, lengths and masks](06_lengths_and_masks.ipynb), where torch does the
# padding, and you keep it from changing the model's answers.

# %% tags=["nbval-ignore-output"]
progress("05")
