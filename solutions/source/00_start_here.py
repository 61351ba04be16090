# %% [markdown]
# # 00 · Start here
#
# Your data comes one **sample** at a time: a sentence, an image, a row of a table. A model wants
# a **batch**: several samples, joined into tensors. This workbook is about the code in between.
# It is seldom more than twenty lines, and when it is wrong it often raises no error.
#
# You need to know Python and to have met a tensor. This lesson shows how the workbook works, and
# has one small exercise. Allow about 40 minutes.
#
# This page is a **notebook**: a column of cells, each holding text or code. Click this text and
# press **Shift+Enter**, which runs a cell and moves on. Go on like that down the page. The cell of
# imports takes a few seconds.

# %%
import os
from unittest import mock

import torch
from torch.utils.data import DataLoader

from course_lib import check, hint, judge, predict, progress, quiz, solution, yours_or_worked
from course_lib import data, pad, pick_device, show_batch

# %% [markdown]
# ## A batch that looks fine
#
# Here are three real sentences, each with a **label** that says where it comes from.

# %%
sources = ["Austen", "Melville", "State of the Union"]
texts = ["You did look remarkably well.", "The boat!", "So is consumer spending."]
labels = [0, 1, 2]

for text, label in zip(texts, labels):
    print(f"{sources[label]:>18}: {text}")

# %% [markdown]
# To make a batch, we cut each sentence into **tokens**, which are words or pieces of words, and
# give each token its number. We sort the rows by length, as people often do. Then we fill out the
# short rows with **padding**, since a tensor must be a rectangle.
#
# `show_batch` draws the result, with `##` on a piece that continues a word. Can you see what is
# wrong with this batch?

# %%
rows = sorted([data.encode(text) for text in texts], key=len)
padded = pad(rows)

show_batch(
    {"sentences": padded.values, "labels": torch.tensor(labels)[:, None]},
    mask=padded.mask,
    tokens={"sentences": data.vocabulary(), "labels": sources},
)

# %% [markdown]
# We sorted the sentences and not their labels, so Jane Austen is now shouting about a boat. The
# shapes are right and nothing raised. A model would train on this without complaint.
#
# Most bugs in this workbook are of that kind. You will learn to expect them, to see them, and to
# write code that does not have them.
#
# ## 1. The map (5 minutes)
#
# PyTorch divides the work among three parts:
#
# | Part | Its job |
# |---|---|
# | a **Dataset** | gives one sample when asked for it by number |
# | a **collate function** | joins a list of samples into one batch |
# | a **DataLoader** | chooses the numbers, asks the Dataset, and calls the collate function |
#
# The lessons start with the Dataset and the loader, and then spend most of their time on collating.
# They read best in order, but each runs by itself, on data that comes with the workbook. Each says
# at the top how long to allow, and the long ones mark a good place to stop. If you use PyTorch
# every day, expect to need about half the time.
#
# **Not sure where to start?** The optional [warm-up](00a_warm_up.ipynb) helps you to find out. It
# also teaches what the lessons lean on: indexing, broadcasting, masks, changing in place against
# copying, `nn.Embedding`, and recursion over nested data.
#
# | Lesson | What you learn |
# |---|---|
# | [00 · Start here](00_start_here.ipynb) | How checks, hints and questions work |
# | [01 · Dataset](01_dataset.ipynb) | To serve text, images and tables, one sample at a time |
# | [02 · DataLoader](02_dataloader.ipynb) | How samples are chosen, shuffled and grouped |
# | [03 · Default collate](03_default_collate.ipynb) | What torch does with each type of sample |
# | [04 · The list-transpose pitfall](04_list_transpose.ipynb) | Why list labels come out sideways |
# | [05 · Your own pad collate](05_pad_collate.ipynb) | To batch samples of different sizes |
# | [06 · Lengths and masks](06_lengths_and_masks.ipynb) | To keep padding out of a result |
# | [07 · Hugging Face collators](07_hugging_face_collators.ipynb) | Which one to choose, and why |
#
# Those are Part I. Part II takes the same ideas to the batches of real projects. Read lesson 08
# first, and then whichever you need.
#
# | Lesson | What you learn |
# |---|---|
# | [08 · Debugging a batch](08_debugging.ipynb) | To find the sample and the field at fault |
# | [09 · Token labels](09_token_labels.ipynb) | To line word tags up with tokens |
# | [10 · Language-model batches](10_language_models.ipynb) | Which tokens to learn from |
# | [11 · Less padding](11_less_padding.ipynb) | To group, budget and pack |
# | [12 · Images](12_images.ipynb) | To batch pictures, masks and boxes |
# | [13 · Audio, graphs and more](13_audio_graphs_mixed.ipynb) | To batch other kinds of input |
# | [14 · Streams and ranks](14_streams_workers_ranks.ipynb) | To share data among processes |
# | [15 · Feeding the GPU](15_feeding_the_gpu.ipynb) | To find what training waits for |
# | [16 · Capstone](16_capstone.ipynb) | To go from raw text to a fine-tuned model |
# | [17 · Chat and preferences](17_chat_and_preferences.ipynb) | To batch chats and reply pairs |
# | [18 · Mixtures and resuming](18_mixtures_and_resuming.ipynb) | To mix data and resume a run |
# | [19 · Open project](19_open_project.ipynb) | To build a pipeline of your own |
#
# At work, the code is often someone else's, and all that you have is a symptom. A **bug hunt** is
# practice for that. Run `python3 start.py hunt` in a terminal, in the workbook's folder, and it
# writes a notebook with an unfamiliar pipeline and a fault to find. Lesson 08 teaches the method.
#
# ## 2. Cells and questions (5 minutes)
#
# All the cells of a notebook share one running Python, called the **kernel**. It knows only what
# you have run, in the order that you ran it. So after you edit a cell, run it again. If things
# stop making sense, choose *Kernel → Restart Kernel and Run All Cells*. That keeps what you have
# typed, and an exercise that you have not started will not stop it.
#
# Before a surprise, a lesson asks you to predict it. Click a choice before you read on, and it
# unfolds. Nothing is scored, and a wrong guess shows you what to read closely.

# %%
predict("ten-in-fours")

# %%
for batch in DataLoader(range(10), batch_size=4):
    print(batch)

# %% [markdown]
# ### Coming back tomorrow
#
# A saved notebook keeps what you typed and what it showed. But when you start the workbook again,
# the kernel is a new one, and has forgotten everything.
#
# - An answer and its check work straight away: run the one, and then the other. The lesson's
#   imports are made for you.
# - Any other cell that needs an earlier one says so. The cure is to click that cell, choose
#   *Run → Run All Above Selected Cell*, and then run it again.
# - An **explorer**, which is a picture with controls, keeps its picture. Run its cell to wake it.
#
# ## 3. Checks (20 minutes)
#
# One pass through all the samples is an **epoch**. How many batches does it take? Here is a first
# try at a function that says so. It gets our one test right.


# %%
def first_try(sample_count, batch_size):
    return sample_count // batch_size


first_try(12, 4)

# %% [markdown]
# Each exercise has an id, and this one's is `count-batches`. `judge` takes the id and an answer,
# tries the answer on inputs chosen to be awkward, and gives a **verdict**.

# %%
judge("count-batches", first_try)

# %% [markdown]
# Read it from the top: what differed, then the likely cause or the line to look at, and then the
# input, with your result beside the expected one. The input is small, so that you can work it by
# hand.
#
# A verdict is in one of three states:
#
# | Mark | Status | Means |
# |---|---|---|
# | ○ | `not attempted` | the placeholder is still there |
# | ✗ | `failed` | your answer was wrong on some input, or raised an error |
# | ✓ | `passed` | your answer was right on every input that was tried |


# %%
def untouched(sample_count, batch_size):
    raise NotImplementedError


for attempt in (untouched, first_try):
    print(f"{attempt.__name__}: {judge('count-batches', attempt).status}")

# %% [markdown]
# The third state is for you to earn. Below each exercise is a cell that calls `check`. It gives
# the same verdict as `judge`, but it is the one that counts: when a notebook is run as a test,
# a `check` that has not passed fails its cell. Use `judge` to try things out.
#
# ### Exercise: `count-batches`
#
# Return the number of batches in an epoch, as an int. Every sample is used once, and only the last
# batch may be short. No batch is empty. `sample_count` is 0 or more, and `batch_size` at least 1.
#
# ```python
# count_batches(10, 4)
# # 3
# ```
#
# Replace the `raise` line with your code, and keep the function's name. Run that cell, and then
# the check below it. Try a wrong answer too, to see what you are told.


# %% exercise="count-batches"
def count_batches(sample_count, batch_size):
    # BEGIN ANSWER
    full_batches = sample_count // batch_size
    left_over = sample_count % batch_size
    return full_batches + 1 if left_over else full_batches
    # END ANSWER


# %% [markdown]
# If you are stuck, ask for a hint. Every exercise has three: a question, then the idea, then the
# names that you need. Each time you run this cell it shows one more, until all three are out.

# %%
hint("count-batches")

# %% [markdown]
# `solution` shows a worked answer. It is worth reading after you pass, too, though yours need not
# look like it. Remove the `#` when you want to see this one.

# %%
# solution("count-batches")

# %% [markdown]
# Later cells often put your answer to work. They get it from `yours_or_worked`, which falls back
# on the worked answer until yours passes. So you can skip an exercise and come back to it.

# %%
batches_in = yours_or_worked("count-batches", count_batches)
sentences = data.author_sentences().texts

print("counted:        ", batches_in(len(sentences), 64))
print("the loader gave:", len(list(DataLoader(sentences, batch_size=64))))

# %% [markdown]
# A `check` that passes is remembered in this folder. `progress` shows where you are, and the next
# time you start the workbook, it opens the lesson that you have got to.

# %% tags=["nbval-ignore-output"]
progress()

# %% [markdown]
# ## 4. The device (5 minutes)
#
# A **device** is where a tensor lives and is worked on. The lessons choose theirs with
# `pick_device`: an NVIDIA GPU (`cuda`) if there is one, else an Apple GPU (`mps`), else the `cpu`.
# You do not need a GPU. This is what you have:

# %% tags=["nbval-ignore-output"]
device = pick_device()

print("torch: ", torch.__version__)
print("device:", device)
assert torch.ones(3, device=device).sum().item() == 3

# %% [markdown]
# To choose for yourself, set the environment variable `WORKBOOK_DEVICE` to `cpu`, `cuda` or `mps`
# before you start the workbook. To choose among several GPUs, set `CUDA_VISIBLE_DEVICES` to the
# number of one, such as `1`. For one notebook only, run `%env WORKBOOK_DEVICE=cpu` in a new cell at
# the top. Here we set it for a moment, to see it work.

# %%
with mock.patch.dict(os.environ, WORKBOOK_DEVICE="cpu"):
    print(pick_device())

# %% [markdown]
# ## Quiz
#
# Every lesson ends with one. Each choice has its reason, so try the wrong ones as well.

# %%
quiz("00")

# %% [markdown]
# ## Recap
#
# | To | Do |
# |---|---|
# | run a cell | press Shift+Enter, and again after every edit |
# | check your answer | `check("id", answer)`: ○ not attempted, ✗ failed or ✓ passed |
# | try something out | `judge("id", answer)` |
# | get help | `hint("id")`, up to three times, then `solution("id")` |
# | carry on another day | *Run → Run All Above Selected Cell*, if a cell asks for it |
# | see an explorer where its controls do not show | `explore("name", static=True)` |
# | see what has passed | `progress()`, or `progress("00")` for one lesson |
# | practise on someone else's bug | `python3 start.py hunt`, in a terminal |
# | look at a batch | `show_batch(batch)` |
# | choose the device | set `WORKBOOK_DEVICE`, or `CUDA_VISIBLE_DEVICES` among GPUs |
#
# In the official docs:
# [tensors](https://docs.pytorch.org/tutorials/beginner/basics/tensorqs_tutorial.html),
# [torch.utils.data](https://docs.pytorch.org/docs/stable/data.html),
# [notebooks in JupyterLab](https://jupyterlab.readthedocs.io/en/stable/user/notebook.html).
#
# Not sure where to start? Take the [warm-up](00a_warm_up.ipynb) first. After lesson 08, try a bug
# hunt, and pick the lessons that your work needs, such as
# [chat batches](17_chat_and_preferences.ipynb) and
# [mixtures and resuming](18_mixtures_and_resuming.ipynb). The course ends with an
# [open project](19_open_project.ipynb).
#
# Next: [01 · Dataset](01_dataset.ipynb), where samples come from.

# %% tags=["nbval-ignore-output"]
progress("00")
