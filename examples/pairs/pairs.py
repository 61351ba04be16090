# %% [markdown]
# # Assignment: batches of sentence pairs
#
# A model is to judge whether two sentences come from the same author. You will batch the pairs,
# and measure how much of a batch is padding. You may use anything in `course_lib`.
#
# Keep this notebook in one folder with the two files that came with it. Hand in the notebook alone.

# %%
import torch

from course_lib import BucketBatchSampler, check, data, pad, show_batch

# %% [markdown]
# ## `pair-collate` (3 points)
#
# Each sample is a dict with `first` and `second`, two lists of ids, and `same`, a bool. Join each
# pair as `first + [separator] + second`, and return a dict of:
#
# - `input_ids`: int64 `[B, T]`, padded on the right with 0
# - `attention_mask`: bool `[B, T]`, True at real tokens
# - `labels`: float32 `[B]`, 1.0 where `same` is true


# %% exercise="pair-collate"
def pair_collate(samples, separator):
    # BEGIN ANSWER
    ids, _, mask = pad([s["first"] + [separator] + s["second"] for s in samples])
    labels = torch.tensor([float(s["same"]) for s in samples])
    return {"input_ids": ids, "attention_mask": mask, "labels": labels}
    # END ANSWER


# %% [markdown]
# ## `wasted-share` (2 points)
#
# `lengths` holds each sample's length, and `batches` is a list of lists of indices. Each batch is
# padded to its own longest sample. Return the share of the batches' cells that are padding, as a
# float.


# %% exercise="wasted-share"
def wasted_share(lengths, batches):
    # BEGIN ANSWER
    cells = sum(len(batch) * max(lengths[i] for i in batch) for batch in batches)
    return 1 - sum(lengths[i] for batch in batches for i in batch) / cells
    # END ANSWER


# %% [markdown]
# Once both pass, this shows them at work on real sentences.

# %%
if check("pair-collate", pair_collate) and check("wasted-share", wasted_share):
    rows = [data.encode(text) for text in data.author_sentences().texts]
    show_batch(pair_collate([{"first": rows[2], "second": rows[11], "same": True}], separator=3))
    sizes = [len(row) for row in rows]
    print(f"Bucketed, {wasted_share(sizes, list(BucketBatchSampler(sizes, 32))):.0%} is padding.")
