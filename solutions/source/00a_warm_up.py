# %% [markdown]
# # 00a · Warm-up (optional)
#
# The lessons lean on six things from tensors and from Python, and do not stop to teach them. You
# may know all six, or none. Take ten minutes over the eight questions below, and a table will tell
# you where to start.
#
# The rest of this notebook has a section and a small exercise for each of the six. Read only those
# that you need. All of them together take about an hour and a half.

# %%
import torch
from torch import nn
from torch.utils.data import DataLoader

from course_lib import check, hint, judge, predict, progress, quiz, solution, yours_or_worked
from course_lib import data, show_batch

# %% [markdown]
# ## Where to start (10 minutes)
#
# Run each cell, decide, and then click your choice. Nothing is scored. Note the questions that you
# miss, and count a lucky guess as a miss.
#
# **Question 1: indexing**

# %%
predict("warm-up-indexing")

# %% [markdown]
# **Question 2: broadcasting**

# %%
predict("warm-up-broadcasting")

# %% [markdown]
# **Question 3: masks**

# %%
predict("warm-up-int-mask")

# %% [markdown]
# **Question 4: in place**

# %%
predict("warm-up-view")

# %% [markdown]
# **Question 5: embeddings**

# %%
predict("warm-up-embedding")

# %% [markdown]
# **Question 6: recursion**

# %%
predict("warm-up-recursion")

# %% [markdown]
# The last two are about the lessons themselves, so it is fine to have no idea.
#
# **Question 7: a `DataLoader`**

# %%
predict("warm-up-loader")

# %% [markdown]
# **Question 8: padding**

# %%
predict("warm-up-padding")

# %% [markdown]
# Here are those two, run. Each of the first six is run in its own section.

# %%
print("7:", next(iter(DataLoader([[1, 2, 3], [4, 5, 6]], batch_size=2))))

zero_for_padding = nn.Embedding(10, 4, padding_idx=0).requires_grad_(False)
alone = zero_for_padding(torch.tensor([5, 8])).mean(dim=0)
padded = zero_for_padding(torch.tensor([5, 8, 0, 0])).mean(dim=0)
print("8: padded / alone =", padded / alone)

# %% [markdown]
# Take the first row that fits you.
#
# | If you | Start at |
# |---|---|
# | missed three or more of questions 1 to 6 | section 1 below, and read to the end |
# | missed one or two of them | the sections with those numbers, then come back here |
# | missed question 7, or have never written a `Dataset` | [lesson 01](01_dataset.ipynb) |
# | missed question 8, or have never written a `collate_fn` | [lesson 05](05_pad_collate.ipynb) |
# | have not used Hugging Face's collators | [lesson 07](07_hugging_face_collators.ipynb) |
# | came with a batch of your own that fails | [lesson 08](08_debugging.ipynb) |
# | came with a slow training run | [lesson 11](11_less_padding.ipynb), then 15 |
# | write such code at work, and want a test | the bug hunts: `python3 start.py hunt` |
#
# That command goes in a terminal, in the workbook's folder. If you have never made a tensor, do
# [PyTorch's tutorial](https://docs.pytorch.org/tutorials/beginner/basics/tensorqs_tutorial.html)
# first. Wherever you start, [lesson 00](00_start_here.ipynb) shows how checks and hints work.
#
# ## 1. Indexing (15 minutes)
#
# A tensor's **shape** is its size along each **axis**, which torch calls a `dim`. In a batch, axis
# 0 runs over the samples. We write its size as `B`. Here are three samples of four numbers each.

# %%
grid = torch.tensor([[10, 11, 12, 13], [20, 21, 22, 23], [30, 31, 32, 33]])
show_batch(grid)

# %% [markdown]
# Between the brackets goes one index for each axis, and `:` means all of that axis. An int
# **removes** its axis, a slice **keeps** it, and `None` **adds** one of size 1.

# %%
print("grid[1]       ", grid[1].shape, grid[1].tolist())
print("grid[:, 0]    ", grid[:, 0].shape, grid[:, 0].tolist())
print("grid[:, :1]   ", grid[:, :1].shape, grid[:, :1].tolist())
print("grid[:, -2:]  ", grid[:, -2:].shape, grid[:, -2:].tolist())
print("grid[1][None] ", grid[1][None].shape, grid[1][None].tolist())

# %% [markdown]
# You will often see `x[None]`, which makes a batch of one sample, and `x[:, None]`, which stands a
# vector up as a column. `x.unsqueeze(0)` and `x.unsqueeze(1)` are the same two. And `...` stands
# for all the axes that you do not name, so `x[..., 0]` indexes the last axis of any tensor.
#
# An index can also be a list or a tensor of ints. One of them picks whole rows, in its own order
# and as often as it likes. That is how a batch is drawn from a data set that is one big tensor.

# %%
grid[torch.tensor([2, 0, 2])]

# %% [markdown]
# Two of them are read **in pairs**: the first row number with the first column number, and so on.

# %%
row_numbers, column_numbers = torch.tensor([0, 2]), torch.tensor([3, 1])

print("in pairs: ", grid[row_numbers, column_numbers].tolist())
print("every row:", grid[:, column_numbers].tolist())

# %% [markdown]
# ### Exercise: `label-scores`
#
# A classifier gives float `scores` of shape `[B, C]`: for each sample, one score for each of `C`
# classes. `labels` is int64 `[B]`, and holds each sample's true class. Return the score that each
# sample gave to its own label, as a tensor of shape `[B]`. Try it without a loop:
# `torch.arange(n)` counts from 0 to `n - 1`.
#
# ```python
# label_scores(torch.tensor([[1., 2., 3.], [4., 5., 6.]]), torch.tensor([2, 0]))
# # [3., 4.]
# ```
#
# If you are stuck, run `hint("label-scores")` in a new cell, up to three times.
# `solution("label-scores")` shows a worked answer.


# %% exercise="label-scores"
def label_scores(scores, labels):
    # BEGIN ANSWER
    return scores[torch.arange(len(labels)), labels]
    # END ANSWER


# %% [markdown]
# ## 2. Broadcasting (15 minutes)
#
# Arithmetic works element by element. If two shapes differ, torch **broadcasts** them:
#
# 1. It lines the shapes up at their **right** ends. A missing axis counts as size 1.
# 2. An axis of size 1 is repeated to match the other.
# 3. Any other difference is an error.
#
# So a column of 3 and a plain vector of 3 give every pair, and not three differences.

# %%
three = torch.tensor([1, 2, 3])

three[:, None] - three  # [3, 1] with [3] gives [3, 3]

# %% [markdown]
# Because shapes line up at the right, a vector always lies along the *last* axis. To give each row
# a number of its own, make the vector a column.

# %%
print(torch.ones(3, 4) * three[:, None])  # [3, 4] with [3, 1]

try:
    torch.ones(3, 4) * three  # [3, 4] with [3]
except RuntimeError as error:
    print("RuntimeError:", error)

# %% [markdown]
# That error is the lucky case. If the batch happens to be square, the same slip raises nothing, and
# scales the columns instead. So test with sizes that all differ.

# %%
torch.ones(3, 3) * three

# %% [markdown]
# Such vectors mostly come from `sum`, `mean` and the like. `dim` names the axis that **goes away**,
# and `keepdim=True` leaves it in place with size 1, ready to broadcast.

# %%
counts = torch.tensor([[1, 2, 3], [10, 20, 30]])

print("dim=0:              ", counts.sum(dim=0).tolist())
print("dim=1:              ", counts.sum(dim=1).tolist())
print("dim=1, keepdim=True:", counts.sum(dim=1, keepdim=True).tolist())

# %% [markdown]
# ### Exercise: `row-shares`
#
# `amounts` is float `[B, C]`. No value is negative, and no row is all zeros. Return a tensor of the
# same shape, in which each value is its share of its own row's total. Leave `amounts` unchanged.
#
# ```python
# row_shares(torch.tensor([[1., 1., 2.], [0., 8., 2.]]))
# # [[0.25, 0.25, 0.5],
# #  [0.,   0.8,  0.2]]
# ```


# %% exercise="row-shares"
def row_shares(amounts):
    # BEGIN ANSWER
    return amounts / amounts.sum(dim=1, keepdim=True)
    # END ANSWER


# %% [markdown]
# ## 3. Masks of bools and masks of ints (10 minutes)
#
# A **mask** says yes or no for each value in a tensor. A comparison gives one whose **dtype**,
# the type of its values, is `bool`. A Hugging Face tokenizer's mask is `int64`, in ones and zeros.
# In a sum or a product the two act alike. As an index they do not.

# %%
prices = torch.tensor([10, 20, 30])
int_mask = torch.tensor([1, 1, 0])
bool_mask = int_mask.bool()

print("            bool           int64")
print("x * mask   ", (prices * bool_mask).tolist(), "  ", (prices * int_mask).tolist())
print("x[mask]    ", prices[bool_mask].tolist(), "     ", prices[int_mask].tolist())

# %% [markdown]
# Bools keep the values under a True. Ints are positions, as in section 1, so we got item 1, item 1
# again, and item 0. Nothing raised.
#
# `~` flips a bool mask. On ints it flips every bit, so 1 becomes -2 and 0 becomes -1, and both
# count as True. `masked_fill`, which writes a value wherever its mask is True, at least refuses
# ints.

# %%
print("~bool_mask: ", (~bool_mask).tolist())
print("~int_mask:  ", (~int_mask).tolist())
print("masked_fill:", prices.masked_fill(~bool_mask, -1).tolist())

try:
    prices.masked_fill(int_mask, -1)
except RuntimeError as error:
    print("RuntimeError:", str(error).partition(",")[0])  # the rest varies with the system

# %% [markdown]
# So call `.bool()` on a mask that someone else made, before you index with it or flip it.
#
# In this workbook a mask mostly tells real tokens from **padding**, the filler that makes short
# rows as long as the rest. `show_batch` greys out the values that a mask turns off.

# %%
show_batch(
    {
        "input_ids": torch.tensor([[5, 0, 0], [7, 0, 4]]),
        "attention_mask": torch.tensor([[1, 0, 0], [1, 1, 1]]),
    }
)

# %% [markdown]
# ### Exercise: `kept-ids`
#
# `ids` is int64 `[B, T]`: `B` rows of `T` tokens. `mask` has the same shape, and is either bool or
# int64. Return the ids at which it is True or 1, row after row, as one 1-D int64 tensor. A bool
# index of the same shape as the tensor gives its values in just that order. Any id may be real, 0
# included.
#
# ```python
# kept_ids(torch.tensor([[5, 0, 0], [7, 0, 4]]), torch.tensor([[1, 0, 0], [1, 1, 1]]))
# # [5, 7, 0, 4]
# ```


# %% exercise="kept-ids"
def kept_ids(ids, mask):
    # BEGIN ANSWER
    return ids[mask.bool()]
    # END ANSWER


# %% [markdown]
# ## 4. In place, or a copy (15 minutes)
#
# Indexing with ints and slices copies nothing. It gives a **view**: a second tensor on the same
# memory. An operation that works **in place** writes into that memory, and so changes both.

# %%
stored = torch.zeros(2, 3)
row = stored[0]
row += 1

stored

# %% [markdown]
# `row = row + 1` looks the same, but it makes a new tensor and moves the name to that.

# %%
stored = torch.zeros(2, 3)
row = stored[0]
row = row + 1

stored

# %% [markdown]
# | | Shares or changes the original | Leaves it alone |
# |---|---|---|
# | taking | `y = x`, `x[0]`, `x[:]`, `x[None]`, `x.T` | `x.clone()`, `x[[0, 2]]`, `x[mask]` |
# | a tensor | `x += 1`, `x[0] = 1`, `x.add_(1)` | `x = x + 1`, `x.add(1)` |
# | a list | `ids += [0]`, `ids.append(0)`, `ids.sort()` | `ids = ids + [0]`, `sorted(ids)` |
#
# A tensor's methods that work in place have names that end in `_`. And note `x[:]`, which copies a
# list but not a tensor.
#
# This matters because training reads the same samples again and again. Code that changes one in
# place is right the first time, and wrong ever after.
#
# A dict adds one more step. `dict(sample)` and `sample.copy()` are **shallow copies**: a new dict
# that holds the very same values. Replacing a value is safe, and writing into one is not.

# %%
sample = {"ids": [5, 8], "label": 1}

shallow = dict(sample)
shallow["label"] = 0  # replaces a value, in the new dict only
shallow["ids"] += [0]  # writes into the list that both dicts hold

sample

# %% [markdown]
# ### Exercise: `hide-token`
#
# `sample` is a dict. Its `"ids"` are a 1-D int64 tensor, and it may have other keys. Return a dict
# with the same keys and values, except that the id at `position` is `hidden_id`. Leave `sample` and
# its tensor unchanged.
#
# ```python
# original = {"ids": torch.tensor([5, 8, 6]), "label": 1}
# hide_token(original, position=1, hidden_id=4)  # {"ids": [5, 4, 6], "label": 1}
# original["ids"]  # [5, 8, 6]
# ```


# %% exercise="hide-token"
def hide_token(sample, position, hidden_id):
    # BEGIN ANSWER
    ids = sample["ids"].clone()
    ids[position] = hidden_id
    return {**sample, "ids": ids}
    # END ANSWER


# %% [markdown]
# ## 5. `nn.Embedding` (15 minutes)
#
# Text reaches a model as **token ids**: the position of each word, or piece of a word, in a list
# called the vocabulary.

# %%
vocabulary = data.vocabulary()
two_sentences = torch.tensor([data.encode("It was late."), data.encode("She said no.")])

print(two_sentences)
show_batch(two_sentences, tokens=vocabulary)

# %% [markdown]
# An id is only a name: token 150 is not more of anything than token 142. So a model's first layer
# swaps each id for a vector of `D` floats, which start out random and are learnt in training.
# `nn.Embedding(V, D)` is a table of `V` such vectors, and calling it is the indexing of section 1.
# Ids of any shape come back with one more axis, so `[B, T]` becomes `[B, T, D]`.

# %%
table = nn.Embedding(len(vocabulary), 8)

print("the table:", table.weight.shape)
print("ids:      ", two_sentences.shape)
print("vectors:  ", table(two_sentences).shape)
print("the same as indexing:", torch.equal(table(two_sentences), table.weight[two_sentences]))

# %% [markdown]
# So every id must be an int from 0 to `V - 1`. That goes for padding too. Here are two errors that
# you will meet again: an id outside the table, and ids that have turned into floats.

# %%
for bad_ids in (torch.tensor([5, -100]), torch.tensor([5.0, 8.0])):
    try:
        table(bad_ids)
    except (IndexError, RuntimeError) as error:
        print(f"{type(error).__name__}: {error}")

# %% [markdown]
# ### Exercise: `sentence-vectors`
#
# The simplest model of a sentence is the mean of its tokens' vectors. `embed` is an `nn.Embedding`,
# and `ids` is int64 `[B, T]`, with no padding. Return that mean for each row, as `[B, D]`.
#
# ```python
# # A table of three vectors, for the ids 0, 1 and 2.
# tiny = nn.Embedding.from_pretrained(torch.tensor([[0., 0.], [3., 6.], [6., 0.]]))
# sentence_vectors(tiny, torch.tensor([[1, 1, 2]]))
# # [[4., 4.]]
# ```


# %% exercise="sentence-vectors"
def sentence_vectors(embed, ids):
    # BEGIN ANSWER
    return embed(ids).mean(dim=1)
    # END ANSWER


# %% [markdown]
# Add a linear layer, which turns each vector into one score for each class, and you have the
# classifier of lesson 06. `yours_or_worked` gives your function if it passes, and the worked answer
# until then.

# %%
vectors = yours_or_worked("sentence-vectors", sentence_vectors)(table, two_sentences)
head = nn.Linear(8, 3)

print("ids", list(two_sentences.shape), "-> vectors", list(vectors.shape), end=" ")
print("-> scores", list(head(vectors).shape))

# %% [markdown]
# ## 6. Recursion over nested data (15 minutes)
#
# A batch is seldom one tensor. It may be a dict that holds a list that holds more dicts, and code
# that serves any batch cannot know how deep that goes.

# %%
nested = {
    "image": torch.zeros(2, 3, 4),
    "targets": [{"boxes": torch.zeros(1, 4)}, {"boxes": torch.zeros(5, 4)}],
    "names": ["cat", "dog"],
}

# %% [markdown]
# A **recursive** function needs no such knowledge. It asks what it has been given. If that is a
# container, it calls itself on each item and joins the results. Anything else is a **leaf**, which
# it deals with on the spot. This one counts the numbers in all the tensors, and prints each call.


# %%
def count_values(value, depth=0):
    print("    " * depth + type(value).__name__)
    if isinstance(value, dict):
        return sum(count_values(item, depth + 1) for item in value.values())
    if isinstance(value, list):
        return sum(count_values(item, depth + 1) for item in value)
    if isinstance(value, torch.Tensor):
        return value.numel()
    return 0


count_values(nested)

# %% [markdown]
# To write one, do not follow the calls down in your head. Take it that the function already works
# for the items, and ask only how to join their results.
#
# Name the containers that you open, as we did. It is tempting to open whatever can be looped over,
# but each item of a string is again a string, so the calls never reach a leaf.


# %%
def count_leaves(value):
    if hasattr(value, "__iter__"):
        return sum(count_leaves(item) for item in value)
    return 1


print(count_leaves([1, [2, 3]]))
try:
    count_leaves([1, "cat"])
except RecursionError as error:
    print("RecursionError:", str(error)[:32])  # the rest varies with the Python version

# %% [markdown]
# ### Exercise: `nested-shapes`
#
# `value` is a tensor, a dict, a list, or a leaf such as a string, a number or None. Dicts and lists
# hold more of the same, to any depth. Return the same structure with each tensor replaced by its
# `.shape`. Other leaves stay as they are. Build new dicts and lists, and leave `value` unchanged.
#
# A `.shape` is a kind of tuple. We write it as a list, here and in the check, which takes either.
#
# ```python
# nested_shapes({"x": torch.zeros(2, 3), "more": [torch.zeros(5), "cat"]})
# # {"x": [2, 3], "more": [[5], "cat"]}
# ```


# %% exercise="nested-shapes"
def nested_shapes(value):
    # BEGIN ANSWER
    if isinstance(value, dict):
        return {key: nested_shapes(item) for key, item in value.items()}
    if isinstance(value, list):
        return [nested_shapes(item) for item in value]
    if isinstance(value, torch.Tensor):
        return value.shape
    return value
    # END ANSWER


# %%
yours_or_worked("nested-shapes", nested_shapes)(nested)

# %% [markdown]
# Keep that function: it is a good first look at any batch. In lesson 03 the same pattern moves a
# batch to a GPU, and turns out to be how torch makes a batch in the first place.
#
# ## Quiz

# %%
quiz("00a")

# %% [markdown]
# ## Recap
#
# | To | Write | It comes back in |
# |---|---|---|
# | add an axis | `x[None]` in front, `x[:, None]` for a column | lesson 01 |
# | pick one value from each row | `x[torch.arange(len(x)), columns]` | lesson 06 |
# | give each row its own number | a column `[B, 1]`, as from `keepdim=True` | lessons 03 and 06 |
# | index with a mask, or flip it | `x[mask.bool()]`, `~mask.bool()` | lessons 05 and 06 |
# | change a sample safely | `x.clone()` first, or `x = x + 1` | lessons 01 and 05 |
# | turn ids into vectors | `nn.Embedding(V, D)`, from `[B, T]` to `[B, T, D]` | lessons 05 and 06 |
# | walk nested data | one `isinstance` for each container, then the leaves | lessons 03 and 04 |
#
# In the torch docs:
# [broadcasting](https://docs.pytorch.org/docs/stable/notes/broadcasting.html),
# [views](https://docs.pytorch.org/docs/stable/tensor_view.html),
# [Embedding](https://docs.pytorch.org/docs/stable/generated/torch.nn.Embedding.html).
#
# Next: [01 · Dataset](01_dataset.ipynb), where samples come from.

# %% tags=["nbval-ignore-output"]
progress("00a")
