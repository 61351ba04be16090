# %% [markdown]
# # 14 · Streams, workers and ranks
#
# With one process and a list of samples, it is easy to see each sample once an epoch. Then the data
# outgrows memory, you add workers, you add a second GPU, and each of them has its own copy of your
# code. This lesson keeps asking one question: **who reads which sample?**
#
# You will split a stream among workers, shuffle it, seed it, split a dataset among the processes of
# a real `torchrun`, and put their predictions back together. Allow about two and a quarter hours,
# with a place to stop after section 3. The last exercise is a stretch.

# %% tags=["nbval-ignore-output"]
import json
import os
import pickle
import random
import subprocess
import sys
import tempfile
import warnings
from importlib.util import find_spec
from itertools import islice
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.data import DataLoader, Dataset, DistributedSampler, IterableDataset
from torch.utils.data import get_worker_info

import course_lib
from course_lib import check, hint, judge, predict, progress, quiz, solution, yours_or_worked
from course_lib import data, enable_notebook_workers, pick_device, plot_bars, show_batch

enable_notebook_workers()
# torch warns when there are more workers than cores. Ours have so little to do that one is enough.
warnings.filterwarnings("ignore", message="This DataLoader will create")

torch.manual_seed(0)
device = pick_device()
print("device:", device)

# %% [markdown]
# ## A file, read from the top
#
# Some data has no index: a compressed file, a download, a log that is still growing. All you can
# do is ask for the next item. That is a **stream**, and its kind of Dataset is `IterableDataset`.
# It has an `__iter__` in place of `__getitem__` and `__len__`.
#
# Ours is a temporary file with one short sentence on each line.

# %%
scratch = tempfile.TemporaryDirectory()  # removed when the kernel ends
sentence_file = Path(scratch.name, "sentences.jsonl")

rows = [ids for ids in map(data.encode, data.author_sentences().texts) if len(ids) <= 8][:100]
lines = [json.dumps({"line": line, "input_ids": ids}) for line, ids in enumerate(rows)]
sentence_file.write_text("\n".join(lines), encoding="utf-8")


def read_sentences():
    with open(sentence_file, encoding="utf-8") as file:
        yield from map(json.loads, file)


class Stream(IterableDataset):
    def __init__(self, read):
        self.read = read

    def __iter__(self):
        return self.read()


predict("stream-with-two-workers")

# %%
collate = course_lib.PadCollator({"input_ids": 0}, mask=True)
naive_loader = DataLoader(Stream(read_sentences), batch_size=3, num_workers=2, collate_fn=collate)
naive_batches = list(naive_loader)

for batch in naive_batches[:2]:
    shown = {"line": batch["line"], "input_ids": batch["input_ids"]}
    show_batch(shown, mask=batch["mask"], tokens=data.vocabulary())


# %%
def count_lines(batches):
    seen = [int(line) for batch in batches for line in batch["line"]]
    return f"{len(seen)} samples, {len(set(seen))} different"


print(count_lines(naive_batches))

# %% [markdown]
# The second batch is the first one again. The epoch costs twice what it should, and nothing warned
# us. With eight workers it would be eight times.
#
# ## 1. One stream, several workers (25 minutes)
#
# In lesson 02 the sampler lived in the main process and sent each worker its indices. A stream has
# no indices, so there is no sampler. Each worker gets a copy of the Dataset, runs `__iter__` on it,
# and the loader takes a batch from each in turn.
#
# So the stream has to split itself among the workers. That is called **sharding**, and one worker's
# part is a **shard**. Inside a worker, `get_worker_info()` gives its `.id` and the `.num_workers`.
# In the main process it gives None. With those two numbers, workers can take turns without ever
# talking to each other. `islice(items, k, None, n)` is `items[k::n]` for an iterator:

# %%
print("in the main process:", get_worker_info())

for worker in range(3):
    print(f"worker {worker} of 3:", list(islice(iter("abcdefgh"), worker, None, 3)))

# %% [markdown]
# ### Exercise: `sharded-stream`
#
# Write an `IterableDataset`. `read` is a function that starts the stream afresh each time it is
# called, and returns an iterator.
#
# With `n` workers, worker `k` yields the items at positions `k`, `k + n`, `k + 2n` and so on. In
# the main process, yield everything. Every epoch must give the same items. The stream may be too
# long to hold, so do not read it all first.
#
# ```python
# # In the main process, and then as one batch from each of two workers.
# letters = ShardedStream(lambda: iter("abcde"))
# list(letters)                                # ["a", "b", "c", "d", "e"]
# list(DataLoader(letters, 3, num_workers=2))  # [["a", "c", "e"], ["b", "d"]]
# ```


# %% exercise="sharded-stream"
class ShardedStream(IterableDataset):
    def __init__(self, read):
        self.read = read

    def __iter__(self):
        # BEGIN ANSWER
        info = get_worker_info()
        if info is None:
            return self.read()
        return islice(self.read(), info.id, None, info.num_workers)
        # END ANSWER


# %%
sharded = yours_or_worked("sharded-stream", ShardedStream)(read_sentences)
sharded_batches = list(DataLoader(sharded, 16, num_workers=2, collate_fn=collate))

print(count_lines(sharded_batches))
print("batch sizes:", [len(batch["line"]) for batch in sharded_batches])
print("first lines:", [batch["line"][:4].tolist() for batch in sharded_batches[:2]])

# %% [markdown]
# Every sentence once. Notice that there are *two* short batches: each worker makes its own, so
# `drop_last` can drop one for each. The order now depends on `num_workers` too.
#
# Each worker still reads the whole file and throws most of it away. So do the costly work, such as
# decoding or tokenizing, after sharding. Better still, keep the data in many files, and give each
# worker its own files.
#
# ### What a worker is sent
#
# Why pass a function that opens the stream, and not the open stream? It would be empty after one
# epoch. And under **spawn**, the start method of macOS and Windows (lesson 02), the Dataset travels
# to each worker by pickle, which cannot carry a generator or an open file.

# %%
opened = read_sentences()

try:
    pickle.dumps(opened)
except TypeError as error:
    print("TypeError:", error)
print("epoch 1:", len(list(opened)), "sentences. epoch 2:", len(list(opened)))

# %% [markdown]
# **Keep a path in `__init__`, and open it in `__iter__`.**
#
# The copy is made once, when a worker starts. Persistent workers start in the first epoch, and
# then stay. Swap their stream for an empty one after that, and see whether they notice.

# %%
swapped = yours_or_worked("sharded-stream", ShardedStream)(read_sentences)
loader = DataLoader(swapped, 16, num_workers=2, collate_fn=collate, persistent_workers=True)
list(loader)  # the first epoch
swapped.read = lambda: iter([])

print("here:          ", len(list(swapped)), "samples")
print("in the workers:", count_lines(loader))
loader = None  # persistent workers end when their loader is let go

# %% [markdown]
# They do not. The same goes for a `dataset.epoch = 3` that was meant to change the shuffle.
#
# ## 2. Shuffling what you cannot index (25 minutes)
#
# `shuffle=True` shuffles indices, so a stream cannot have it.

# %%
try:
    DataLoader(Stream(read_sentences), shuffle=True)
except ValueError as error:
    print("ValueError:", error)

# %% [markdown]
# The usual stand-in is a **shuffle buffer**. Think of a hand of cards: play one at random, draw
# the next from the pile, and when the pile is gone play out the hand.
#
# ### Exercise: `shuffle-buffer`
#
# Write a generator. `items` is an iterator, `size` is at least 1, and `rng` is a `random.Random`,
# which must be your only source of randomness.
#
# Fill a buffer with `size` items. Then keep it full: yield one of them, chosen at random, and take
# in the next. You may hold the incoming item as well, but no more. When the stream ends, yield what
# is left in random order. Every item comes out exactly once.
#
# ```python
# # One possible order is [1, 2, 0, 4, 6, 5, 3, 7], but 7 can never come first.
# played = list(shuffle_buffer(iter(range(8)), 3, random.Random(0)))
# played[0] == 7  # False
# sorted(played)  # [0, 1, 2, 3, 4, 5, 6, 7]
# ```


# %% exercise="shuffle-buffer"
def shuffle_buffer(items, size, rng):
    # BEGIN ANSWER
    buffer = []
    for item in items:
        buffer.append(item)
        if len(buffer) == size:
            yield buffer.pop(rng.randrange(size))
    rng.shuffle(buffer)
    yield from buffer
    # END ANSWER


# %% [markdown]
# How large does the buffer have to be? Data is often stored in some order: by date, by source, by
# class. Here are pictures of clothes, sorted by class, with about 120 in each. Each row shows the
# labels at twelve evenly spaced points of an epoch.

# %%
shuffled = yours_or_worked("shuffle-buffer", shuffle_buffer)

fashion = data.fashion_images()
pixels, labels = fashion.images.flatten(1) / 255, torch.tensor(fashion.labels)
held_out_pixels, held_out_labels = pixels[:301], labels[:301]
by_class = sorted(zip(pixels[301:], labels[301:].tolist()), key=lambda sample: sample[1])

for size in (12, 120, 1200):
    epoch = [label for _, label in shuffled(iter(by_class), size, random.Random(0))]
    print(f"buffer of {size:4}:", epoch[::100])

# %% [markdown]
# A small buffer mixes only neighbours, and neighbours are alike. Train a linear classifier for one
# epoch behind each buffer, and see what that costs.


# %% tags=["nbval-ignore-output"]
def guesses_after_training(size):
    torch.manual_seed(0)
    model = nn.Linear(28 * 28, 10).to(device)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.05)
    stream = Stream(lambda: shuffled(iter(by_class), size, random.Random(0)))
    for x, y in DataLoader(stream, batch_size=16):
        optimizer.zero_grad()
        F.cross_entropy(model(x.to(device)), y.to(device)).backward()
        optimizer.step()
    return model(held_out_pixels.to(device)).argmax(dim=1).cpu()


def accuracy(guessed, truth):
    return (guessed == truth).float().mean().item()


guesses = {size: guesses_after_training(size) for size in (1, 12, 120, 400, 1200)}
scores = {f"buffer of {size}": accuracy(guesses[size], held_out_labels) for size in guesses}

plot_bars(scores, title="One epoch of a sorted stream", xlabel="held-out accuracy", fmt="{:.0%}")
assert scores["buffer of 1200"] > scores["buffer of 12"] + 0.2

# %% [markdown]
# Behind a small buffer, the model mostly remembers the classes that it saw last. The buffer has to
# span many runs of similar samples, and for real data that may not fit in memory. So **shuffle once
# when you write the files**, shuffle the order of the files each epoch, and let the buffer do the
# rest. Give the buffer a new seed each epoch too, or it will repeat its order.
#
# With workers, **shard first, and shuffle afterwards.** Taking turns works only if
# every worker sees the same order, and that goes for the order of the files too. Here are two
# workers, each with a seed of its own:

# %%
shard_first, shuffle_first = [], []
for worker in range(2):
    shard_first += shuffled(islice(range(1000), worker, None, 2), 50, random.Random(worker))
    shuffle_first += islice(shuffled(iter(range(1000)), 50, random.Random(worker)), worker, None, 2)

print(f"shard, then shuffle: {len(shard_first)} samples, {len(set(shard_first))} different")
print(f"shuffle, then shard: {len(shuffle_first)} samples, {len(set(shuffle_first))} different")
assert len(set(shuffle_first)) < 900 and len(set(shard_first)) == 1000

# %% [markdown]
# ## 3. Random numbers in workers (20 minutes)
#
# A Dataset that augments its samples needs random numbers, and it is good manners to give it a
# generator of its own. But a worker gets a copy of the Dataset, generator and all. A copy of a
# generator has the same future:

# %%
original = np.random.default_rng(0)
copies = [pickle.loads(pickle.dumps(original)) for _ in range(2)]

print([rng.integers(100, size=4).tolist() for rng in copies])

# %% [markdown]
# torch offers two things to mend this. Whenever workers start, it draws a number from the main
# process's generator, adds each worker's id, and puts the sum in `get_worker_info().seed`. And it
# calls the loader's `worker_init_fn(worker_id)` in each new worker, before any sample is read.
# There, `get_worker_info().dataset` is that worker's copy of the Dataset.
#
# ### Exercise: `seed-worker`
#
# Write a `worker_init_fn` for a Dataset that keeps a NumPy `Generator` in its attribute `rng`. Give
# the worker's copy a new one, such that:
#
# - no two workers draw the same numbers;
# - the next epoch's workers draw new numbers;
# - a run that starts from the same `torch.manual_seed` draws the same numbers again.
#
# ```python
# # Two workers and two epochs draw four different numbers.
# class TwoDraws(Dataset):
#     rng = np.random.default_rng(0)
#
#     def __len__(self):
#         return 2
#
#     def __getitem__(self, index):
#         return self.rng.random()
#
# two_draws = DataLoader(TwoDraws(), batch_size=None, num_workers=2, worker_init_fn=seed_worker)
# len({*two_draws, *two_draws})  # 4
# ```


# %% exercise="seed-worker"
def seed_worker(worker_id):
    # BEGIN ANSWER
    info = get_worker_info()
    info.dataset.rng = np.random.default_rng(info.seed)
    # END ANSWER


# %% [markdown]
# Now with real workers. Each sample is three draws: from a stored generator that nobody reseeds,
# from the one that `seed_worker` replaces, and from NumPy's global generator. With
# `batch_size=None`, the loader hands over single samples, and makes no batches.


# %%
class Draws(Dataset):
    def __init__(self):
        self.forgotten, self.rng = np.random.default_rng(0), np.random.default_rng(0)

    def __len__(self):
        return 2  # one sample for each worker

    def __getitem__(self, index):
        sources = {"stored": self.forgotten, "reseeded": self.rng, "np.random": np.random}
        return {name: source.random() for name, source in sources.items()}


predict("which-generator-repeats")

# %% tags=["nbval-ignore-output"]
reseed = yours_or_worked("seed-worker", seed_worker)
draw_loader = DataLoader(Draws(), batch_size=None, num_workers=2, worker_init_fn=reseed)
drawn = [*draw_loader, *draw_loader]

print(" " * 17, *(f"{name:>10}" for name in drawn[0]))
for row, sample in enumerate(drawn):
    print(f"epoch {row // 2}, worker {row % 2}", *(f"{value:10.3f}" for value in sample.values()))
assert [len({sample[name] for sample in drawn}) for name in drawn[0]] == [1, 4, 4]

# %% [markdown]
# The stored generator repeats in both workers, and again in the next epoch, because the original
# in the main process never moves on. Your "random" crops would be the same few crops for ever.
#
# The global generators of NumPy, `random` and torch need no help: torch seeds all three in each
# worker. Older versions left NumPy out, and you will still meet that warning in articles.
#
# **A good place to stop.** That is all for workers, and the rest is about several GPUs. When you
# come back, run the cells above again, and go on from here.
#
# ## 4. Ranks (25 minutes)
#
# To train on several GPUs, you run the whole script once for each. This is **distributed data
# parallel** training, or DDP. Each of the processes has a number, its **rank**, and their count
# is the **world size**. Every rank has its own model, its own loader and its own workers. After
# each backward pass they average their gradients, so the models stay equal.
#
# Nothing shards the data unless you ask. For a Dataset with indices, `DistributedSampler` does.
# Tell it the world size and the rank, and we can play every rank here.


# %%
def samplers_for(size, world_size, **options):
    return [DistributedSampler(range(size), world_size, r, **options) for r in range(world_size)]


for rank, sampler in enumerate(samplers_for(12, 3)):
    print(f"rank {rank}:", list(sampler))

# %% [markdown]
# Every rank makes the *same* shuffle, from a shared seed, and takes every third index of it. So
# give them all the same `seed`. It is tempting to add the rank to it, but then each cuts its shard
# from a different order:

# %%
own_seeds = [DistributedSampler(range(3000), 3, rank, seed=rank) for rank in range(3)]
reached = {index for sampler in own_seeds for index in sampler}

print(f"{1 - len(reached) / 3000:.0%} of the samples are missed in this epoch")

# %% [markdown]
# The shuffle comes from the seed plus the epoch, and the sampler cannot know that an epoch has
# passed. You have to tell it, with `set_epoch`.

# %%
untold, told = samplers_for(12, 3)[0], samplers_for(12, 3)[0]

for epoch in range(3):
    told.set_epoch(epoch)
    print(f"epoch {epoch}   without set_epoch: {list(untold)}   with: {list(told)}")

# %% [markdown]
# Without it every sample is still seen, but in the same batches and the same order each epoch.
#
# ### Samples that count twice
#
# Ranks must take the same number of steps, or one would wait for gradients that never come. When
# the data does not divide evenly, the sampler starts again from the front. Here are ten samples on
# four ranks, one rank to a row, with the repeats drawn as padding.

# %%
dealt = torch.tensor([list(sampler) for sampler in samplers_for(10, 4, shuffle=False)])
show_batch({"indices": dealt}, lengths=[3, 3, 2, 2])

# %% [markdown]
# In training that does no harm. In evaluation, samples 0 and 1 are scored twice, and the score
# comes to depend on the number of GPUs. `drop_last=True` is no cure: then 8 and 9 are never scored.
# The cure is to **gather** the ranks' results in one place and take the repeats out.
#
# ### Exercise: `merge-ranks`
#
# A dataset of `size` samples was sharded by `DistributedSampler(shuffle=False)`. `parts` is a
# list with one tensor for each rank, all of shape `[N, ...]`: that rank's results, in the order
# that it met its samples. Return one tensor `[size, ...]` in the dataset's order, with the dtype
# and device of the parts.
#
# ```python
# # rank 0 had samples 0, 2 and 4. Rank 1 had samples 1, 3 and 0 again.
# merge_ranks([torch.tensor([30, 50, 40]), torch.tensor([10, 20, 30])], size=5)
# # [30, 10, 50, 20, 40]
# ```


# %% exercise="merge-ranks"
def merge_ranks(parts, size):
    # BEGIN ANSWER
    side_by_side = torch.stack(parts, dim=1)  # [N, world size, ...]
    return side_by_side.flatten(0, 1)[:size]
    # END ANSWER


# %% [markdown]
# Score our best classifier's 301 guesses as if they had been made on more and more ranks.

# %% tags=["nbval-ignore-output"]
merge = yours_or_worked("merge-ranks", merge_ranks)
best = guesses[1200]

for world_size in (1, 8, 64):
    shards = [list(sampler) for sampler in samplers_for(301, world_size, shuffle=False)]
    parts, truths = [best[shard] for shard in shards], [held_out_labels[shard] for shard in shards]
    as_gathered = accuracy(torch.cat(parts), torch.cat(truths))
    merged = accuracy(merge(parts, 301), held_out_labels)
    repeats = sum(map(len, shards)) - 301
    print(f"world size {world_size:2}: {repeats:2} repeats, {as_gathered:.2%}; merged {merged:.2%}")
    assert merged == scores["buffer of 1200"]

# %% [markdown]
# The error is small, and smaller still for a large test set, since there are always fewer repeats
# than ranks. It matters when two models are a fraction of a point apart, and whenever you write
# predictions to a file that should have one line for each sample.
#
# ## 5. A real `torchrun` (30 minutes)
#
# `torchrun` starts the ranks and tells each who it is. They talk through a **backend**: NCCL
# between NVIDIA GPUs, or **gloo** between CPUs, which is what we use. `DistributedDataParallel`
# wraps the model and averages the gradients. Ranks run a script, so here is one.

# %%
script = """
import os
from datetime import timedelta

import torch
import torch.distributed as dist
from torch.utils.data import DataLoader, DistributedSampler, TensorDataset

rank, world_size = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])  # set by torchrun
store, timeout = dist.FileStore("meeting", world_size), timedelta(seconds=120)
dist.init_process_group("gloo", store=store, rank=rank, world_size=world_size, timeout=timeout)

x, y, held_out = torch.load("data.pt")
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(28 * 28, 10))
optimizer = torch.optim.SGD(model.parameters(), lr=0.05)

training = TensorDataset(torch.arange(len(y)), x, y)
sampler = DistributedSampler(training)  # finds the rank and the world size by itself
for epoch in range(3):
    sampler.set_epoch(epoch)
    seen = []
    for indices, inputs, targets in DataLoader(training, batch_size=16, sampler=sampler):
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(model(inputs), targets).backward()
        optimizer.step()
        seen += indices.tolist()

with torch.no_grad():
    loader = DataLoader(held_out, 16, sampler=DistributedSampler(held_out, shuffle=False))
    mine = torch.cat([model.module(inputs) for inputs in loader])
    parts = [torch.empty_like(mine) for _ in range(world_size)]
    dist.all_gather(parts, mine)  # now every rank has every rank's logits
    torch.save({"seen": seen, "parts": parts, "alone": model.module(held_out)}, f"rank{rank}.pt")
dist.barrier()  # nobody leaves while another rank still needs it
dist.destroy_process_group()
os._exit(0)  # On a busy machine, gloo's threads can hang Python's own shutdown.
"""

# %% [markdown]
# At a terminal you would type `torchrun --nproc-per-node=2 train.py`, and the script would need
# only `init_process_group("gloo")`. That listens for other machines on a fixed port. Our extra
# settings keep everything on this one: the processes find each other through files, and then talk
# on free ports of 127.0.0.1. Starting three Pythons takes ten seconds or so.

# %% tags=["nbval-ignore-output"]
command = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]  # this is torchrun
command += ["--rdzv-backend=c10d", "--rdzv-conf=store_type=file", "--rdzv-endpoint=launcher"]
command += ["--local-addr=127.0.0.1", "--log-dir=logs", "train.py"]
loopback = {"darwin": "lo0", "win32": "Loopback Pseudo-Interface 1"}.get(sys.platform, "lo")
settings = {"GLOO_SOCKET_IFNAME": loopback, "TORCH_DISABLE_SHARE_RDZV_TCP_STORE": "1"}

with tempfile.TemporaryDirectory() as folder:
    Path(folder, "train.py").write_text(script, encoding="utf-8")
    torch.save((pixels[301:], labels[301:], held_out_pixels), Path(folder, "data.pt"))
    run = subprocess.run(
        command, cwd=folder, env=os.environ | settings, capture_output=True, timeout=240
    )
    ranks = [torch.load(path) for path in sorted(Path(folder).glob("rank*.pt"))]

if run.returncode and sys.platform == "win32":
    ranks = []
    print("torchrun did not run here. Its support for Windows is partial; WSL has it in full.")
else:
    assert run.returncode == 0, run.stderr.decode(errors="replace")[-3000:]
    print(len(ranks), "ranks finished")

# %% tags=["nbval-ignore-output"]
if ranks:
    zero, one = ranks
    both = set(zero["seen"]) & set(one["seen"])
    print(f"of 1199 training samples, the ranks read {len(zero['seen'])} and {len(one['seen'])}")
    print("read by both:", len(both))
    assert len(both) == 1 and len({*zero["seen"], *one["seen"]}) == 1199

    logits = merge(zero["parts"], 301)
    print("held-out rows gathered:", len(torch.cat(zero["parts"])), "and merged:", len(logits))
    print(f"accuracy: {accuracy(logits.argmax(dim=1), held_out_labels):.0%}")
    assert all(torch.allclose(logits, rank["alone"], atol=1e-3) for rank in ranks)

# %% [markdown]
# Between them the ranks read everything, with one repeat to even out an odd number. The last
# `assert` is the test to keep: **the merged results equal those of one process working alone.** It
# holds for either rank's model, so the two really did stay equal.
#
# ### Streams on ranks
#
# A stream has no sampler, so it must shard itself among the ranks as well as their workers. Call
# each worker of each rank a **reader**. Taking turns is no longer enough:

# %%
for rank in range(2):
    shard = list(islice(range(33), rank, None, 2))
    print(f"rank {rank}: {len(shard)} items, {len(DataLoader(shard, batch_size=8))} batches")

# %% [markdown]
# One item more has made one batch more. Rank 0 would wait in that step for a partner that has
# finished, and the job would hang or fail at the very end of the epoch.
#
# ### Exercise (stretch): `even-share`
#
# Write a generator for use inside `__iter__`. Each reader calls it with its own iterator over the
# same `items`, its `rank` and the `world_size`. Every rank has the same number of workers. If that
# is none, the rank's main process is its one reader.
#
# Yield this reader's shard. No item goes to two readers, all shards are the same size, and as few
# items as possible are dropped. Do not read the whole stream first.
#
# ```python
# # With no workers, there are two readers. One of the nine items is dropped.
# # With two workers on each rank there would be four, with two items each.
# on_rank_0 = list(even_share(iter(range(9)), 0, world_size=2))
# on_rank_1 = list(even_share(iter(range(9)), 1, world_size=2))
# len(on_rank_0), len(on_rank_1), len({*on_rank_0, *on_rank_1})
# # (4, 4, 8)
# ```


# %% exercise="even-share"
def even_share(items, rank, world_size):
    # BEGIN ANSWER
    info = get_worker_info()
    worker, workers = (0, 1) if info is None else (info.id, info.num_workers)
    readers = world_size * workers
    while len(group := list(islice(items, readers))) == readers:
        yield group[rank * workers + worker]
    # END ANSWER


# %%
share_of = yours_or_worked("even-share", even_share)

for rank in range(2):
    shard = list(share_of(iter(range(33)), rank, 2))
    print(f"rank {rank}: {len(shard)} items, {len(DataLoader(shard, batch_size=8))} batches")

# %% [markdown]
# If you also filter the stream, filter first and shard afterwards, or the counts drift apart again.
#
# ## The version to use at work
#
# Hugging Face's `datasets` has streams that do most of this. They give whole shards to each worker,
# so keep at least as many shards as workers. `shuffle` mixes both the shards and a buffer, and
# `split_dataset_by_node` splits a stream among ranks, though not always in equal parts.

# %% tags=["nbval-ignore-output"]
if find_spec("datasets"):
    import datasets

    table = datasets.Dataset.from_list(list(read_sentences()))
    hf_stream = table.to_iterable_dataset(num_shards=4).shuffle(seed=0, buffer_size=20)
    counted = count_lines(DataLoader(hf_stream, 16, num_workers=2, collate_fn=collate))
    print(counted)
    assert counted == "100 samples, 100 different"
else:
    print("datasets is not installed, so this cell is skipped.")

# %% [markdown]
# For a Dataset with indices, `Trainer` shards the batches, sets the epoch and trims the
# repeats for you. In a loop of your own, the `BucketBatchSampler` of lesson 11 finds its rank by
# itself, and evens out the ranks by splitting a batch where it can, not by repeating samples.

# %%
lengths = [len(row) for row in rows]
by_rank = [list(course_lib.BucketBatchSampler(lengths, 16, rank=r, world_size=3)) for r in range(3)]

print("batches on each rank:", [len(batches) for batches in by_rank])
print(count_lines({"line": batch} for batches in by_rank for batch in batches))

# %% [markdown]
# And for any loader, `audit` starts its real workers and looks for repeats. Here is the loader
# that we began with.

# %%
report = course_lib.audit(naive_loader, max_batches=10, progress=False)

assert "repeated-items" in [finding.rule for finding in report.findings]
report

# %% [markdown]
# ## Quiz

# %%
quiz("14")

# %% [markdown]
# ## Recap
#
# | To | Write |
# |---|---|
# | shard a stream among workers | `get_worker_info()` in `__iter__`; None is the main process |
# | work under spawn | keep paths, and open them in the worker |
# | shuffle a stream | shuffled files, then a buffer |
# | draw random numbers | a global generator, or your own seeded from `get_worker_info().seed` |
# | shard indices among ranks | `DistributedSampler`, with one seed and `set_epoch(epoch)` |
# | evaluate on ranks | gather, restore the order, cut to the dataset's size |
# | shard a stream among ranks | the same number of items for every reader |
# | test any of these | give samples an id, and count the ids of one epoch |
#
# In the docs:
# [IterableDataset, get_worker_info and DistributedSampler](https://docs.pytorch.org/docs/stable/data.html),
# [torchrun](https://docs.pytorch.org/docs/stable/elastic/run.html),
# [DistributedDataParallel](https://docs.pytorch.org/docs/stable/generated/torch.nn.parallel.DistributedDataParallel.html),
# [streaming in datasets](https://huggingface.co/docs/datasets/stream).
#
# Next: [15 · Feeding the GPU](15_feeding_the_gpu.ipynb). Every sample now arrives once. Does it
# arrive in time?

# %% tags=["nbval-ignore-output"]
progress("14")
