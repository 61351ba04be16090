# %% [markdown]
# # 15 · Feeding the GPU
#
# A GPU can only work on a batch that has arrived. If it has not, nothing fails: training is just
# slower than it need be, for as long as nobody looks. There are many switches that promise speed,
# and each helps with one kind of slowness only. So this lesson has one rule: **measure first.**
#
# You will find where an epoch's time goes, take the loops out of a collator, read from a file that
# is never loaded, and find the batch that would run out of memory. Allow about two and a half
# hours, with a place to stop after section 3. You need no GPU: we build a stand-in, and the cells
# that need a real one say so and move on. Timings are your machine's, so they will differ from
# anyone else's, and a little from run to run.

# %% tags=["nbval-ignore-output"]
import statistics
import tempfile
import time
import timeit
import warnings
from contextlib import nullcontext
from dataclasses import dataclass
from importlib.util import find_spec
from itertools import accumulate
from pathlib import Path
from types import SimpleNamespace

import cloudpickle
import numpy as np
import torch
import torch.nn.functional as F
from torch import nn
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import BatchSampler, DataLoader, Dataset, TensorDataset

import course_lib
from course_lib import check, hint, judge, predict, progress, quiz, solution, yours_or_worked
from course_lib import data, enable_notebook_workers, pick_device, to_device
from course_lib import plot_bars, plot_curves, show_batch, show_images

enable_notebook_workers()
# torch warns when there are more workers than cores. We will measure what they are worth instead.
warnings.filterwarnings("ignore", message="This DataLoader will create")

torch.set_num_threads(1)  # as in a worker, so that timings with and without workers compare
torch.manual_seed(0)
device = pick_device()
has_cuda = device.type == "cuda"
print("device:", device)

# %% [markdown]
# ## A faster GPU, and little to show for it
#
# Here is an ordinary image pipeline. Each sample is a photograph, read and then warped at random.


# %%
class Warped(Dataset):
    def __init__(self):
        photos = [data.photos()[name] for name in ("chelsea", "coffee", "rocket")]
        self.photos = [torch.from_numpy(photo).permute(2, 0, 1) for photo in photos]

    def __len__(self):
        return 72

    def __getitem__(self, index):
        time.sleep(0.005)  # stands for reading the file from a slow disk
        warp = 0.7 * torch.eye(2, 3) + 0.15 * torch.randn(2, 3)
        grid = F.affine_grid(warp[None], [1, 3, 64, 64], align_corners=False)
        return F.grid_sample(self.photos[index % 3][None] / 255, grid, align_corners=False)[0]


warped = Warped()
plain_loader = DataLoader(warped, batch_size=6)
show_images(next(iter(plain_loader)))

# %% [markdown]
# Next we need a GPU, and the thing to know about one is that it runs **asynchronously**. A call
# only puts work in a queue, and returns at once. Python goes on while the GPU computes, and waits
# only when it needs a result, as in `loss.item()`, or when you call `synchronize()`.
#
# `PretendGPU` is a stand-in that behaves in that way on every machine. **It is not a GPU, and it
# computes nothing.** It only keeps track of when its queue would be empty.


# %%
class PretendGPU:
    def __init__(self):
        self.done_at = time.perf_counter()

    def step(self, duration):
        """Queues that many seconds of work, and returns a pretend loss at once."""
        self.done_at = max(self.done_at, time.perf_counter()) + duration
        return SimpleNamespace(item=self.synchronize)  # reading the loss has to wait for it

    def synchronize(self):
        time.sleep(max(0, self.done_at - time.perf_counter()))


pretend_gpu = PretendGPU()

# %% [markdown]
# We set its step to half the time that a batch takes to make. Like most training loops, ours reads
# `loss.item()` after every step, to log it.

# %%
predict("faster-gpu")


# %% tags=["nbval-ignore-output"]
def seconds(work, repeat=3):
    """The best of a few runs, which is the one least disturbed by other programs."""
    return min(timeit.repeat(work, number=1, repeat=repeat))


def epoch_seconds(loader, step_seconds, read_loss=True):
    def epoch():
        for _ in loader:
            loss = pretend_gpu.step(step_seconds)
            if read_loss:
                loss.item()
        pretend_gpu.synchronize()  # the epoch is not over until the queue is empty

    return seconds(epoch, repeat=2)


step_seconds = epoch_seconds(plain_loader, 0) / len(plain_loader) / 2
before, after = (epoch_seconds(plain_loader, step_seconds / speed) for speed in (1, 2))

print(f"old GPU {before:.2f} s, new GPU {after:.2f} s: {1 - after / before:.0%} saved")

# %% [markdown]
# On a quiet machine that comes to about a sixth, because the GPU spends most of the epoch waiting.
# `loss.item()` makes the two take turns: the CPU cannot start on the next batch until the step is
# done. Leave it out, and they work at the same time.

# %% tags=["nbval-ignore-output"]
for name, speed in {"old GPU": 1, "new GPU": 2}.items():
    taken = epoch_seconds(plain_loader, step_seconds / speed, read_loss=False)
    print(f"{name}, without loss.item(): {taken:.2f} s")

# %% [markdown]
# Each step is hidden behind the making of the next batch. So that one line cost more than the new
# GPU saved, and without it the new GPU saves next to nothing: the epoch takes as long as the
# loading. The part that holds up the rest is the **bottleneck**, and that is where effort pays.
#
# ## 1. Finding the bottleneck (25 minutes)
#
# Split the epoch in two: **waiting** for the next batch, and **working** on it. The queue sets a
# trap here. A timer round a GPU call sees the queueing and not the work, which is charged to
# whichever later line needs the result. We time one call on the stand-in, and a real matrix product
# on this machine's device.


# %% tags=["nbval-ignore-output"]
def time_one_call(name, call):
    call().item()  # the first call pays for setting up
    start = time.perf_counter()
    result = call()
    returned = time.perf_counter()
    result.item()
    waited = time.perf_counter() - returned
    print(f"{name:11}  the call {(returned - start) * 1e3:6.2f} ms, .item() {waited * 1e3:6.2f} ms")


square = torch.ones((4096, 4096) if has_cuda else (512, 512), device=device)

time_one_call("pretend GPU", lambda: pretend_gpu.step(0.02))
time_one_call(str(device), lambda: (square @ square).sum())

# %% [markdown]
# On a GPU, real or pretend, the call looks free and `.item()` looks slow. A CPU has no queue, so
# there the call itself takes the time. Printing a GPU's tensor, or copying it with `.cpu()`, waits
# just as `.item()` does.
#
# So to time a step, wait for the queue to empty before you stop the clock. On CUDA that is
# `torch.cuda.synchronize()`. The next line finds that function for any device. On a CPU it has
# nothing to wait for.

# %%
synchronize = torch.get_device_module(device).synchronize

# %% [markdown]
# ### Exercise: `time-split`
#
# Run one epoch as training would: fetch a batch from `loader`, call `step(batch)`, and only then
# fetch the next. Return two floats, `(waiting, working)`:
#
# - `waiting` is the total time spent getting batches, including the loader's start-up;
# - `working` is the total time of the steps, including the work that they queue on the GPU.
#
# `synchronize()` waits for that work, and `clock()` gives the time in seconds. The check gives you
# a pretend clock, so its verdict does not depend on your machine. There is at least one batch.
#
# ```python
# # Two batches take 3 s and 5 s to load. The GPU needs 1 s and 2 s for them.
# # The pretend clock adds up the seconds spent so far.
# spent = []
#
# def two_batches():
#     for loading, computing in [(3.0, 1.0), (5.0, 2.0)]:
#         spent.append(loading)
#         yield computing
#
# time_split(two_batches(), spent.append, synchronize=lambda: None, clock=lambda: sum(spent))
# # (8.0, 3.0)
# ```


# %% exercise="time-split"
def time_split(loader, step, synchronize, clock):
    # BEGIN ANSWER
    waiting = working = 0.0
    asked = clock()
    for batch in loader:
        arrived = clock()
        waiting += arrived - asked
        step(batch)
        synchronize()
        asked = clock()
        working += asked - arrived
    return waiting, working
    # END ANSWER


# %% tags=["nbval-ignore-output"]
split = yours_or_worked("time-split", time_split)


def profile(loader):
    def pretend_step(batch):
        pretend_gpu.step(step_seconds)

    return split(loader, pretend_step, pretend_gpu.synchronize, time.perf_counter)


waiting, working = profile(plain_loader)
print(f"waiting {waiting:.2f} s, working {working:.2f} s")
print(f"the pretend GPU is idle for {waiting / (waiting + working):.0%} of the epoch")

# %% [markdown]
# That share is the most that a quicker loader can save, as long as it makes the same batches. Take
# the `synchronize` out again when you have your answer, since it makes the CPU and the GPU take
# turns, as `loss.item()` did. At the end of this lesson, the same function times a real model on
# your own device.
#
# ## 2. `num_workers` (10 minutes)
#
# Workers make the next batches in other processes, even while the training loop waits for the GPU.
# We time two epochs for each setting, because the first also pays for starting the workers.

# %% tags=["nbval-ignore-output"]
epochs = {}
for workers in (0, 1, 2):
    loader = DataLoader(warped, 6, num_workers=workers, persistent_workers=workers > 0)
    first, second = profile(loader), profile(loader)
    epochs[f"num_workers={workers}"] = sum(second)
    print(
        f"num_workers={workers}: waited {first[0]:.2f} s in epoch 1, {second[0]:.2f} s in epoch 2"
    )
loader = None  # persistent workers end when their loader is let go

bars = epochs | {"the steps alone": working}
plot_bars(bars, title="Epoch 2: waiting plus working", xlabel="seconds", fmt="{:.2f}")

# %% [markdown]
# A batch takes two steps' time to make. So one worker can hide only half of it, and two can just
# keep up. Ours mostly wait for the disk. Workers that compute, as in decoding, need a core each.
# Raise `num_workers` until the wait stops falling, and no further: each worker keeps
# `prefetch_factor` batches on order, two by default, and they all take memory.
#
# Under spawn, starting a worker takes seconds. `persistent_workers=True` pays that once, and not in
# every epoch.
#
# Each batch also has to travel between processes. When it was cheap to make, that is all loss:

# %% tags=["nbval-ignore-output"]
in_memory = TensorDataset(data.fashion_images().images)

for workers in (0, 1):
    loader = DataLoader(in_memory, 16, num_workers=workers, persistent_workers=workers > 0)
    print(f"num_workers={workers}: {epoch_seconds(loader, 0) * 1e3:.0f} ms an epoch")
loader = None

# %% [markdown]
# ## 3. A collate with no loops (25 minutes)
#
# Workers hide slow code. It is often better to make it fast. For text, first tokenize once and keep
# the result. A compact way to keep it is **flat**: all the rows end to end in one tensor, with a
# list of **offsets** that says where each begins. Row `i` is `tokens[offsets[i]:offsets[i + 1]]`.

# %%
texts = data.author_sentences().texts
rows = [data.encode(text) for text in texts]

tokens = torch.tensor([token for row in rows for token in row], dtype=torch.int32)
offsets = list(accumulate(map(len, rows), initial=0))

print(len(rows), "rows,", len(tokens), "tokens; the offsets begin", offsets[:4])
assert tokens[offsets[2] : offsets[3]].tolist() == rows[2]

# %% [markdown]
# Python is slow for each thing that it touches, and torch is slow for each call, but quick inside
# one. To **vectorise** is to swap a loop for a few calls on whole tensors. The tool here is
# indexing with a tensor of positions, which gives a result in the shape of those positions:

# %%
torch.tensor([50, 60, 70, 80, 90])[torch.tensor([[3, 4, 0], [0, 1, 2]])]

# %% [markdown]
# ### Exercise: `batch-from-flat`
#
# `tokens` is a flat int32 tensor. `starts` and `lengths` are int64 `[B]`: where each row of the
# batch begins, and its length, which is at least 1. Return int64 `ids` `[B, T]`, padded on the
# right with `pad_id` to the longest, and a bool `mask` `[B, T]`, True at real tokens.
#
# Use no loop over rows or positions, and do not copy or convert the whole of `tokens`. The check
# counts your steps; it does not time them.
#
# ```python
# five_tokens = torch.tensor([5, 6, 7, 8, 9], dtype=torch.int32)
# batch_from_flat(five_tokens, torch.tensor([4, 1]), torch.tensor([1, 3]), pad_id=0)
# # ([[9, 0, 0], [6, 7, 8]],                      # ids
# #  [[True, False, False], [True, True, True]])  # mask
# ```


# %% exercise="batch-from-flat"
def batch_from_flat(tokens, starts, lengths, pad_id):
    # BEGIN ANSWER
    steps = torch.arange(lengths.max())
    mask = steps < lengths[:, None]
    positions = (starts[:, None] + steps) * mask  # padding points at 0, never past the end
    return tokens[positions].long().masked_fill(~mask, pad_id), mask
    # END ANSWER


# %%
from_flat = yours_or_worked("batch-from-flat", batch_from_flat)
all_starts, all_lengths = torch.tensor(offsets[:-1]), torch.tensor(offsets).diff()


def collate_flat(indices):
    chosen = torch.tensor(indices)
    return from_flat(tokens, all_starts[chosen], all_lengths[chosen], 0)


ids, mask = collate_flat([index for index, row in enumerate(rows) if len(row) <= 9][:4])
show_batch(ids, mask=mask, tokens=data.vocabulary())

# %% [markdown]
# This collate function takes indices, so its Dataset is just `range(len(rows))`. Race it against
# three other ways to make the same batches. Padding lists and then converting every element is what
# Hugging Face's collators do.

# %% tags=["nbval-ignore-output"]
row_tensors = [torch.tensor(row) for row in rows]


def collate_lists(indices):
    batch = [rows[index] for index in indices]
    width = max(map(len, batch))
    ids = [row + [0] * (width - len(row)) for row in batch]
    mask = [[True] * len(row) + [False] * (width - len(row)) for row in batch]
    return torch.tensor(ids), torch.tensor(mask)


def collate_tensors(indices):
    ids = pad_sequence([row_tensors[index] for index in indices], batch_first=True)
    return ids, torch.arange(ids.shape[1]) < all_lengths[indices][:, None]


def collate_library(indices):
    padded = course_lib.pad([rows[index] for index in indices])
    return padded.values, padded.mask


ways = {"padded lists": collate_lists, "pad_sequence": collate_tensors}
ways |= {"course_lib.pad": collate_library, "flat, no loops": collate_flat}
milliseconds = {}
for name, collate in ways.items():
    assert all(map(torch.equal, collate([5, 0, 9]), collate_lists([5, 0, 9])))
    loader = DataLoader(range(len(rows)), batch_size=128, collate_fn=collate)
    milliseconds[name] = 1e3 * seconds(lambda loader=loader: list(loader), 5) / len(loader)

plot_bars(milliseconds, title="Making a batch of 128", xlabel="milliseconds", fmt="{:.2f}")

# %% [markdown]
# Nearly all of the gain comes from not handing `torch.tensor` every element, padding included, as a
# Python object. The three quick ways are close. `course_lib.pad` may even win, since it turns each
# list into bytes with one call; the flat way's merit is that it needs no lists at all. And
# beside a step of 100 ms, even the slow way is a small part.
#
# Here is what it came to on a real GPU. **These figures were recorded earlier**, on one H200 with
# torch 2.11, one run each; this notebook does not measure them. They are for one epoch of a 6-layer
# BERT in 16-bit floats, on 8,192 samples with a median length of 60, in batches of 128, with no
# workers. The NumPy collator is a quick one, which pads in an array and not in lists.
#
# | Batching | Padding | Seconds |
# |---|---|---|
# | All padded to 512, Hugging Face collator | 85% | 4.53 |
# | Padded per batch, Hugging Face collator | 79% | 3.76 |
# | Padded per batch, NumPy collator | 79% | 3.19 |
# | Sorted by length, Hugging Face collator | 10% | 1.61 |
# | Sorted by length, NumPy collator | 10% | 1.19 |
#
# Less padding (lesson 11) was worth the most. The quick collator saved about half a second either
# way, which became a quarter of the epoch once the padding had gone. Bottlenecks move.
#
# **A good place to stop.** You can find a slow loader and speed it up. The rest is about memory,
# and the copy to the GPU. When you come back, run the cells above again, and go on from here.
#
# ## 4. A file that is never loaded (25 minutes)
#
# A flat array is easy to keep on disk. A **memory map** lets you index the file as if it were in
# memory. The operating system reads only the pieces that you touch, and shares them among all the
# processes that map that file. So it opens at once, and may be larger than your memory.

# %%
scratch = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)  # removed when the kernel ends
token_file = Path(scratch.name, "tokens.npy")
np.save(token_file, tokens.numpy())

mapped = np.load(token_file, mmap_mode="r")
predict("pickled-map")


# %%
def kilobytes(thing):
    return round(len(cloudpickle.dumps(thing)) / 1000)


print("the file:        ", round(token_file.stat().st_size / 1000), "kB")
print("the map, pickled:", kilobytes(mapped), "kB")

# %% [markdown]
# Under spawn, a Dataset reaches each worker by pickle. If it holds a map of 20 GB, every worker is
# sent 20 GB. Under fork nothing is pickled, so this is a bug that appears when you change machines.
#
# A class can choose what is pickled. Its method `__getstate__` returns the dict of attributes that
# the copy will get.
#
# ### Exercise: `mapped-rows`
#
# `path` is a `.npy` file of flat int32 tokens, and `offsets` is a list as above. Finish the Dataset
# so that item `i`, counted from 0, is that row as an int64 tensor. You may add methods.
#
# Never load the whole file. A pickled copy must work, and must not contain the tokens, even if rows
# were read before it was made.
#
# ```python
# np.load(token_file)[:5].tolist()              # [854, 142, 190, 158, 406]
# MappedRows(token_file, offsets=[0, 2, 5])[1]  # tensor([190, 158, 406])
# ```


# %% exercise="mapped-rows"
class MappedRows(Dataset):
    def __init__(self, path, offsets):
        self.path, self.offsets, self.tokens = path, offsets, None

    def __len__(self):
        return len(self.offsets) - 1

    def __getitem__(self, index):
        # BEGIN ANSWER
        if self.tokens is None:
            self.tokens = np.load(self.path, mmap_mode="r")
        row = self.tokens[self.offsets[index] : self.offsets[index + 1]]
        return torch.from_numpy(row.astype(np.int64))

    def __getstate__(self):
        return vars(self) | {"tokens": None}
        # END ANSWER


# %% tags=["nbval-ignore-output"]
on_disk = yours_or_worked("mapped-rows", MappedRows)(token_file, offsets)

assert on_disk[2].tolist() == rows[2]
print("the Dataset, pickled:", kilobytes(on_disk), "kB, mostly offsets")

# %% [markdown]
# Hugging Face's `datasets` works this way. Its tables are mapped files, and they pickle as a path.
# Each look-up has a fixed cost, so it pays to fetch a batch in one go. A `DataLoader` does that by
# itself if the Dataset has a method `__getitems__`, which this one has. Wrap it in a class of your
# own with only `__getitem__`, and you lose that.

# %% tags=["nbval-ignore-output"]
if find_spec("datasets"):
    import datasets

    datasets.disable_progress_bars()
    in_ram = datasets.Dataset.from_dict({"input_ids": rows})
    folder = tempfile.mkdtemp(dir=scratch.name)  # a new one, as an earlier run's is still mapped
    in_ram.save_to_disk(folder)
    table = datasets.load_from_disk(folder)
    print(f"pickled: {kilobytes(in_ram)} kB from memory, {kilobytes(table)} kB when mapped")
    assert kilobytes(table) < kilobytes(in_ram) / 10

    some = torch.randperm(len(table))[:128].tolist()
    singly = seconds(lambda: [table[index] for index in some])
    together = seconds(lambda: table.__getitems__(some))
    print(f"128 rows: {singly * 1e3:.1f} ms one by one, {together * 1e3:.1f} ms in one go")
else:
    print("datasets is not installed, so this cell is skipped.")

# %% [markdown]
# ## 5. `pin_memory` and `non_blocking` (15 minutes)
#
# The last leg is the copy to the GPU. The operating system is free to move ordinary memory about,
# so CUDA first copies your batch to **pinned** memory, which stays put, and sends it from there.
# Two switches shorten this:
#
# - `DataLoader(pin_memory=True)` pins each batch beforehand. With workers, it does so in a
#   background thread. Without a CUDA GPU it only warns, so write `pin_memory=has_cuda`.
# - `.to(device, non_blocking=True)` queues the copy of a pinned tensor and returns at once. Later
#   work on the GPU waits its turn, so this is safe. In the other direction it is not: synchronize
#   before you read what you copied *from* a GPU.

# %% tags=["nbval-ignore-output"]
if has_cuda:
    ordinary = torch.ones(64, 3, 224, 224)
    for name, source in {"ordinary": ordinary, "pinned": ordinary.pin_memory()}.items():
        source.to(device)  # the first copy pays for setting up
        synchronize()
        start = time.perf_counter()
        source.to(device, non_blocking=True)
        returned = time.perf_counter() - start
        synchronize()
        arrived = time.perf_counter() - start
        print(
            f"{name:8}: returned after {returned * 1e3:.2f} ms, arrived after {arrived * 1e3:.2f}"
        )
else:
    print("There is no CUDA GPU here, so this cell is skipped.")

# %% [markdown]
# What there is to gain depends on the size of the batch. Those images are 39 MB, while 64 rows of
# 128 token ids are 0.07 MB.
#
# The loader pins tensors, and anything else with a `pin_memory` method, wherever it finds them. We
# can watch it look without a GPU, if we borrow its private helper and give it a decoy.

# %%
from torch.utils.data._utils.pin_memory import pin_memory as pin_as_the_loader_does


class Decoy:
    def __repr__(self):
        return "not pinned"

    def pin_memory(self):
        return "pinned"


@dataclass
class PlainBatch:
    ids: object


for batch in ({"ids": Decoy()}, [Decoy()], PlainBatch(Decoy())):
    print(pin_as_the_loader_does(batch))

# %% [markdown]
# It looks inside dicts and lists, and Hugging Face's `BatchEncoding` too. A dataclass is passed on
# untouched, without a word, and `non_blocking` then has little to offer.
#
# ### Exercise: `pinned-batch`
#
# Give this batch a `pin_memory` method. It returns a `PinnedBatch` with the same contents, and with
# every tensor pinned by `tensor.pin_memory()`. `labels` may be None. The check pretends to pin, so
# it needs no GPU; calling the method yourself does.
#
# ```python
# # This tensor only pretends to pin, so that the example needs no GPU.
# pretend = torch.tensor([[5, 6]])
# pretend.pin_memory = lambda: "pinned"
# PinnedBatch(pretend, pretend, None, ["It was late."]).pin_memory()
# # PinnedBatch(ids="pinned", mask="pinned", labels=None, texts=["It was late."])
# ```


# %% exercise="pinned-batch"
@dataclass
class PinnedBatch:
    ids: torch.Tensor
    mask: torch.Tensor
    labels: torch.Tensor | None
    texts: list[str]

    def pin_memory(self):
        # BEGIN ANSWER
        labels = None if self.labels is None else self.labels.pin_memory()
        return PinnedBatch(self.ids.pin_memory(), self.mask.pin_memory(), labels, self.texts)
        # END ANSWER


# %% tags=["nbval-ignore-output"]
Batch = yours_or_worked("pinned-batch", PinnedBatch)


def collate_batch(indices):
    return Batch(*collate_flat(indices), None, [texts[index] for index in indices])


batch = next(iter(DataLoader(range(8), 8, collate_fn=collate_batch, pin_memory=has_cuda)))
print("pinned:", batch.ids.is_pinned() if has_cuda else "not without a CUDA GPU")

# %% [markdown]
# ## 6. Does a multiple of 8 pay? (10 minutes)
#
# NVIDIA's GPUs multiply 16-bit matrices in fixed tiles, so the usual advice is to pad each batch to
# a multiple of 8. That is more padding, in the hope of a quicker step. First count the price.

# %%
groups = list(BatchSampler(rows[:640], batch_size=32, drop_last=False))
padded_to = {n: [course_lib.pad(group, multiple_of=n) for group in groups] for n in (1, 8, 64)}

for multiple, batches in padded_to.items():
    total = sum(batch.values.numel() for batch in batches)
    widths = {batch.values.shape[1] for batch in batches}
    print(f"multiple of {multiple:2}: {total:,} tokens with padding, {len(widths):2} widths")

# %% [markdown]
# A multiple of 8 adds a few per cent. It also leaves fewer shapes, which helps anything that
# prepares itself for each new shape, as a compiler may. Now time a transformer layer on them: a
# small one here, or a full-sized one in 16 bits if you have CUDA.

# %% tags=["nbval-ignore-output"]
width, heads = (768, 12) if has_cuda else (32, 1)
embed = nn.Embedding(len(data.vocabulary()), width).to(device)
layer = nn.TransformerEncoderLayer(width, heads, 4 * width, dropout=0, batch_first=True).to(device)


def encode(batch):
    return layer(embed(batch.values), src_key_padding_mask=~batch.mask)


@torch.no_grad()
def encode_all(batches):
    with torch.autocast("cuda", torch.float16) if has_cuda else nullcontext():
        for batch in batches:
            encode(batch)
    synchronize()


for multiple, batches in padded_to.items():
    there = to_device(batches, device)
    print(f"multiple of {multiple:2}: {seconds(lambda b=there: encode_all(b)) * 1e3:.0f} ms")

# %% [markdown]
# On a CPU, expect 1 and 8 to be too close to call, and 64 to cost more. On a GPU it depends on the
# card, the dtype and the model, so trust your own figures over the advice. It is cheap to try, and
# it is not where a slow epoch went.
#
# ## 7. The one batch that does not fit (15 minutes)
#
# Training runs well for an hour and then stops: `CUDA out of memory`. For the backward pass, torch
# keeps tensors from the forward pass, called **activations**, and their size follows the size of
# the *padded* batch. We can add them up on any device. The samples are now the paragraphs of
# *Persuasion*.

# %% tags=["nbval-ignore-output"]
paragraphs = [data.encode(text) for text in data.persuasion()]
paragraph_lengths = [len(paragraph) for paragraph in paragraphs]
shuffled = torch.randperm(len(paragraphs), generator=torch.Generator().manual_seed(7)).tolist()
batches_of_8 = list(BatchSampler(shuffled, batch_size=8, drop_last=False))


def megabytes_kept(indices):
    sizes = []

    def note(tensor):
        sizes.append(tensor.nbytes)
        return tensor.detach()

    with torch.autograd.graph.saved_tensors_hooks(note, lambda tensor: tensor):
        encode(to_device(course_lib.pad([paragraphs[index] for index in indices]), device))
    return sum(sizes) / 1e6


memory = [megabytes_kept(indices) for indices in batches_of_8]
peak, typical = max(memory), statistics.median(memory)

plot_curves({"batches of 8": memory}, title="Kept for backward", xlabel="step", ylabel="MB")
print(f"typical {typical:.1f} MB; peak {peak:.1f} MB, at step {memory.index(peak) + 1}")
assert peak > 1.5 * typical

# %% [markdown]
# One long paragraph widens all eight rows. Choose the batch size by trying a few steps, and you
# have chosen it for a typical batch. If it is going to fail, let it fail in the first second.
#
# ### Exercise: `largest-first`
#
# `batches` is a list of lists of indices, none of them empty, and `lengths[i]` is the length of
# sample `i`. Return a new list, with the batch that has the most tokens, padding included, moved to
# the front. If several tie, move the earliest. The others keep their order.
#
# ```python
# largest_first([[0, 1], [2, 3], [4, 5]], lengths=[2, 2, 3, 3, 9, 1])
# # [[4, 5], [0, 1], [2, 3]]
# ```


# %% exercise="largest-first"
def largest_first(batches, lengths):
    # BEGIN ANSWER
    sizes = [len(batch) * max(lengths[index] for index in batch) for batch in batches]
    place = sizes.index(max(sizes))
    return [batches[place], *batches[:place], *batches[place + 1 :]]
    # END ANSWER


# %% [markdown]
# That finds the problem early. To remove it, truncate the long samples, or limit a batch's tokens,
# padding included, in place of its rows, with the token budget of lesson 11.

# %% tags=["nbval-ignore-output"]
front = yours_or_worked("largest-first", largest_first)(batches_of_8, paragraph_lengths)[0]
budgeted = course_lib.BucketBatchSampler(paragraph_lengths, max_tokens=1280)
budget_peak = max(map(megabytes_kept, budgeted))

print(f"batches of 8:  {len(batches_of_8)} steps, peak {peak:.1f} MB")
print(f"largest first: {megabytes_kept(front):.1f} MB at step 1")
print(f"1,280 tokens:  {len(budgeted)} steps, peak {budget_peak:.1f} MB")
assert megabytes_kept(front) > 0.95 * peak > 2 * budget_peak and len(budgeted) < len(batches_of_8)

# %% [markdown]
# Fewer steps, in a fraction of the memory. Leave some room all the same: most optimisers make their
# own tensors only after the first backward pass, so test with two steps of the largest batch.
#
# ## The version to use at work
#
# Tokenize once, bound the batch, collate quickly, and pin where there is CUDA. Start with no
# workers, and add them while the measured wait keeps falling.

# %% tags=["nbval-ignore-output"]
workers = 0
loader = DataLoader(
    paragraphs,
    batch_sampler=budgeted,
    collate_fn=course_lib.pad,
    num_workers=workers,
    persistent_workers=workers > 0,
    pin_memory=has_cuda,
)


def step(batch):
    encode(to_device(batch, device, non_blocking=has_cuda)).mean().backward()


waited, worked = split(loader, step, synchronize, time.perf_counter)
print(f"waiting for {waited / (waited + worked):.0%} of the epoch")

# %% [markdown]
# If that is a few per cent, the loader is done, and you can stop tuning it.
#
# ## Quiz

# %%
quiz("15")

# %% [markdown]
# ## Recap
#
# | When | Try |
# |---|---|
# | you do not know yet | time waiting against working, with `synchronize()` |
# | the CPU and the GPU take turns | reading `loss.item()` only now and then |
# | samples are slow to make | doing the work once beforehand; `num_workers`, kept persistent |
# | collating is slow | whole tensors in place of Python lists |
# | the data is larger than memory | a memory map, opened in each worker |
# | batches are large | `pin_memory` with `non_blocking`; check `is_pinned()` |
# | the step is slow | less padding first, and then a multiple of 8 |
# | memory runs out now and then | the largest batch first; truncation or a token budget |
#
# In the docs:
# [workers and memory pinning](https://docs.pytorch.org/docs/stable/data.html),
# [asynchronous execution](https://docs.pytorch.org/docs/stable/notes/cuda.html#asynchronous-execution),
# [pin_memory and non_blocking](https://docs.pytorch.org/tutorials/intermediate/pinmem_nonblock.html),
# [numpy.load](https://numpy.org/doc/stable/reference/generated/numpy.load.html),
# [memory mapping in datasets](https://huggingface.co/docs/datasets/about_arrow).
#
# Next: [16 · Capstone](16_capstone.ipynb), where you build one pipeline from end to end.

# %% tags=["nbval-ignore-output"]
progress("15")
