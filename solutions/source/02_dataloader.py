# %% [markdown]
# # 02 · DataLoader
#
# A Dataset hands out one sample at a time, and a model wants many at once. The `DataLoader` stands
# between them. It decides which samples travel together and in what order, and it will follow a bad
# order without a word.
#
# You will watch a real loader at work, rebuild it piece by piece, make a shuffle that you can
# repeat, and hand the loading to other processes. Allow a little over two hours, with a place to
# stop after section 3. `small-loader` is a stretch.

# %% tags=["nbval-ignore-output"]
import pickle
import subprocess
import sys
import time
import warnings

import cloudpickle
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.data import BatchSampler, DataLoader, Dataset, RandomSampler, TensorDataset
from torch.utils.data import default_collate, get_worker_info

from course_lib import check, hint, judge, predict, progress, quiz, solution, yours_or_worked
from course_lib import data, enable_notebook_workers, explore, pick_device, plot_curves, show_batch

enable_notebook_workers()  # section 6 says why
torch.manual_seed(0)
device = pick_device()
print("device:", device)

# %% [markdown]
# ## Ten kinds of clothes, one kind of batch
#
# Images are often stored with a folder for each class, and so they arrive sorted by class. We sort
# 1,200 pictures of clothes in that way, keep 300 more for testing, and ask for a batch. If indexing
# such as `[:, None]` is new to you, see the [warm-up](00a_warm_up.ipynb).

# %%
fashion = data.fashion_images()
images, labels = fashion.images[:, None] / 255, torch.tensor(fashion.labels)

by_class = labels[:1200].argsort(stable=True)
training = TensorDataset(images[by_class], labels[by_class])
held_out_images, held_out_labels = images[1200:], labels[1200:]

batch = next(iter(DataLoader(training, batch_size=6)))
show_batch(batch, names=["images", "labels"], tokens={"labels": fashion.classes})

# %% [markdown]
# The shapes are right and nothing raised. But a model that is fed this way sees more than a hundred
# T-shirts before its first pair of trousers. In section 3 we measure what that costs. First, let us
# see who chose these six.
#
# ## 1. Four steps to a batch (10 minutes)
#
# | Step | Done by | Gives |
# |---|---|---|
# | choose an order | the **sampler** | indices, one at a time |
# | cut it into groups | the **batch sampler** | a list of indices |
# | **fetch** | `dataset[index]`, for each one | a list of samples |
# | **collate** | `collate_fn(samples)` | one batch |
#
# One pass through all the batches is an **epoch**. A sampler is anything that you can loop over to
# get indices, and a collate function is any function of a list. So we can give a real loader parts
# that say when they are used.


# %%
class LoudSampler:
    def __iter__(self):
        for index in [3, 0, 4, 1, 2]:
            print(f"  sampler gives {index}")
            yield index


class LoudDataset(Dataset):
    def __len__(self):
        return 5

    def __getitem__(self, index):
        print(f"  fetch dataset[{index}]")
        return 10 * index


def loud_collate(samples):
    print(f"  collate {samples}")
    return default_collate(samples)


predict("loader-at-rest")

# %%
loud_loader = DataLoader(LoudDataset(), 2, sampler=LoudSampler(), collate_fn=loud_collate)
print("the loader is built")

for batch in loud_loader:
    print("batch:", batch)

# %% [markdown]
# Building the loader fetched nothing. It is **lazy**: it makes each batch when the loop asks for
# it, which is why a data set need not fit in memory. Notice too that the sampler never sees a
# sample, and the collate function never sees an index.
#
# `default_collate` is what you get when you name no collate function. Here it turned ints into a
# tensor. Lesson 03 is about its rules.
#
# Now step through a loader yourself. Click the handle of `step`, and use the arrow keys: each batch
# takes three steps. Before you tick `drop_last` or `shuffle`, guess what will change. With both
# ticked, are the same samples dropped in every epoch?

# %%
explore("loader")

# %% [markdown]
# ## 2. `batch_size` and `drop_last` (20 minutes)
#
# Five samples do not divide into twos, so the last batch was short. `drop_last=True` throws a short
# batch away. The length of a loader counts its batches, not its samples.

# %%
numbers = list(range(7))  # a list has a length and takes an index, so it will do as a Dataset

for drop_last in (False, True):
    loader = DataLoader(numbers, batch_size=3, drop_last=drop_last)
    print(f"{drop_last=!s:5}  {len(loader)=} ", [batch.tolist() for batch in loader])

# %% [markdown]
# Why would you throw data away? Some layers, such as batch normalisation, use the spread within a
# batch, and a batch of one has none. This error arrives at the very end of the first epoch:

# %% tags=["nbval-ignore-output"]
normalise = nn.BatchNorm1d(1)

try:
    for batch in DataLoader(numbers, batch_size=3):
        normalise(batch[:, None].float())
        print("fine:", batch.tolist())
except ValueError as error:
    print("fails:", batch.tolist())
    print("ValueError:", error)
    assert "more than 1 value per channel" in str(error)
else:
    raise AssertionError("The last batch has one sample, so the layer should have raised.")

# %% [markdown]
# So `drop_last=True` is reasonable for training. For evaluation it is a bug, since some samples are
# never scored.
#
# ### Exercise: `batch-indices`
#
# Write the batch sampler's step yourself, without `BatchSampler` or `DataLoader`. Cut `order`, a
# list of indices, into a list of lists with `batch_size` indices each, keeping their order. If a
# shorter list is left at the end, keep it, unless `drop_last` is True. No batch is ever empty, so
# an empty `order` gives `[]`. Leave `order` unchanged.
#
# ```python
# batch_indices([3, 0, 4, 1, 2], batch_size=2, drop_last=False)  # [[3, 0], [4, 1], [2]]
# batch_indices([3, 0, 4, 1, 2], batch_size=2, drop_last=True)   # [[3, 0], [4, 1]]
# ```
#
# If you are stuck, run `hint("batch-indices")` in a new cell, up to three times.
# `solution("batch-indices")` shows a worked answer.


# %% exercise="batch-indices"
def batch_indices(order, batch_size, drop_last):
    # BEGIN ANSWER
    starts = range(0, len(order), batch_size)
    batches = [order[start : start + batch_size] for start in starts]
    if drop_last:
        return [batch for batch in batches if len(batch) == batch_size]
    return batches
    # END ANSWER


# %% [markdown]
# torch calls this step `BatchSampler`, and the loader builds one from your `batch_size` and
# `drop_last`. `yours_or_worked` gives your function if it passes, and the worked answer until then.

# %%
cut = yours_or_worked("batch-indices", batch_indices)

print("by hand:     ", cut([3, 0, 4, 1, 2], 2, False))
print("BatchSampler:", list(BatchSampler([3, 0, 4, 1, 2], batch_size=2, drop_last=False)))

# %% [markdown]
# ## 3. Shuffling (30 minutes)
#
# `shuffle=True` does not move any data. It swaps the sampler that counts upwards for one that deals
# the indices in a random order, afresh in each epoch.

# %%
torch.manual_seed(0)
for shuffle in (False, True):
    loader = DataLoader(numbers, batch_size=3, shuffle=shuffle)
    print(type(loader.sampler).__name__)
    for epoch in range(2):
        print(f"  epoch {epoch}:", [batch.tolist() for batch in loader])

# %% [markdown]
# Now we can put a price on those T-shirts. We train a linear classifier twice, from the same
# weights and on the same pictures. Only the order differs.


# %%
def train(shuffle, epochs=5):
    torch.manual_seed(0)
    model = nn.Sequential(nn.Flatten(), nn.Linear(28 * 28, 10)).to(device)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.05)
    accuracies = []
    for _ in range(epochs):
        for inputs, targets in DataLoader(training, batch_size=16, shuffle=shuffle):
            optimizer.zero_grad()
            F.cross_entropy(model(inputs.to(device)), targets.to(device)).backward()
            optimizer.step()
        guesses = model(held_out_images.to(device)).argmax(dim=1).cpu()
        accuracies.append((guesses == held_out_labels).float().mean().item())
    return accuracies, guesses


# %% tags=["nbval-ignore-output"]
shuffled, _ = train(shuffle=True)
in_order, guesses = train(shuffle=False)

plot_curves(
    {"shuffled": shuffled, "sorted by class": in_order},
    title="The same pictures in two orders",
    xlabel="epoch",
    ylabel="held-out accuracy",
)
guessed_late, truly_late = (guesses >= 8).sum().item(), (held_out_labels >= 8).sum().item()
print(f"after 5 epochs: {shuffled[-1]:.0%} shuffled, {in_order[-1]:.0%} sorted by class")
print(f"the last two classes have {truly_late} pictures; the second model sees {guessed_late}")
assert shuffled[-1] > in_order[-1] + 0.15
assert guessed_late > 1.5 * truly_late

# %% [markdown]
# Each step pulls the model towards the batch in front of it, so it ends every epoch seeing bags and
# ankle boots everywhere. Shuffle for training. For evaluation there is no need, since the model
# does not change.
#
# ### A shuffle that you can repeat
#
# Random numbers come from a **generator**, and its **seed** fixes the whole stream that it will
# give. `torch.manual_seed` seeds the global generator, which the shuffle shares with random
# transforms, the starting weights of new layers, and everything else.

# %%
predict("seed-then-layer")


# %%
def one_epoch(loader):
    return torch.cat(list(loader)).tolist()


loader = DataLoader(numbers, batch_size=3, shuffle=True)

torch.manual_seed(0)
print("seed 0:              ", one_epoch(loader))
torch.manual_seed(0)
print("seed 0 again:        ", one_epoch(loader))
torch.manual_seed(0)
nn.Linear(4, 2)
print("seed 0, then a layer:", one_epoch(loader))

# %% [markdown]
# Change the model, and you have changed the order of the data too. Two experiments then differ in
# two ways when you meant one. The cure is to give the loader a generator of its own.

# %%
for width in (4, 400):
    generator = torch.Generator().manual_seed(0)
    loader = DataLoader(numbers, batch_size=3, shuffle=True, generator=generator)
    nn.Linear(width, 2)
    print(f"layer of width {width:3}: first epoch {one_epoch(loader)}, second {one_epoch(loader)}")

# %% [markdown]
# The epochs differ from each other, and the two runs agree. One weakness is left. The generator
# moves on with every epoch, so a run that is restarted at epoch 7 gets the order of epoch 0, unless
# you saved the generator too. It is simpler to work the order out from the epoch's number.
#
# `torch.randperm` gives a **permutation**: every index once, in a random order.

# %%
torch.randperm(7, generator=torch.Generator().manual_seed(5))

# %% [markdown]
# ### Exercise: `epoch-order`
#
# Return the indices from 0 to `size - 1` as a list of ints, each once, thoroughly shuffled. `size`
# is at least 1. `seed` and `epoch` are small ints, 0 or more.
#
# - The same arguments always give the same list, whatever has run in between.
# - Changing `epoch` gives a fresh shuffle. So does changing `seed`.
# - The global generators of torch, NumPy and `random` are left as they were. Seeding one here would
#   restart the random numbers of everything that shares it.
#
# Any source of randomness will do. The check tests these properties, not one particular order.
#
# ```python
# first_order = epoch_order(8, seed=0, epoch=0)
# sorted(first_order)                             # [0, 1, 2, 3, 4, 5, 6, 7]
# epoch_order(8, seed=0, epoch=0) == first_order  # True
# epoch_order(8, seed=0, epoch=1) == first_order  # False
# ```


# %% exercise="epoch-order"
def epoch_order(size, seed, epoch):
    # BEGIN ANSWER
    generator = torch.Generator().manual_seed(seed + epoch)
    return torch.randperm(size, generator=generator).tolist()
    # END ANSWER


# %% [markdown]
# A list of indices is a sampler, so the result can go straight into a loader. Leave `shuffle` out
# when you pass a sampler: both choose the order, and torch refuses to have two.

# %%
order_for = yours_or_worked("epoch-order", epoch_order)

for epoch in (0, 1, 7, 1):
    loader = DataLoader(numbers, batch_size=3, sampler=order_for(len(numbers), 0, epoch))
    print(f"epoch {epoch}:", one_epoch(loader))

try:
    DataLoader(numbers, sampler=[2, 0, 1], shuffle=True)
except ValueError as error:
    print("ValueError:", error)

# %% [markdown]
# torch's own `DistributedSampler` shuffles from a seed and an epoch in this way. You will meet it
# in lesson 14.
#
# **A good place to stop.** You can choose a batch size, and shuffle in a way that you can repeat.
# The rest looks inside the loader, averages a score over an epoch, and loads in parallel with
# `num_workers`.
#
# ## 4. A loader of your own (25 minutes)
#
# A `for` loop starts by calling `iter(loader)`, which runs the loader's `__iter__`. That gives an
# **iterator**: a bookmark in one epoch, which `next` moves on. The loader can make any number of
# them, and each starts from the beginning.

# %%
loader = DataLoader(numbers, batch_size=3)
bookmark = iter(loader)

print("one iterator:       ", [next(bookmark).tolist() for _ in range(3)])
print("what it has left:   ", list(bookmark))
print("a new one each time:", [next(iter(loader)).tolist() for _ in range(3)])

# %% [markdown]
# So `next(iter(loader))` is good for a look at one batch, and a bug inside a training loop.
#
# The easy way to write `__iter__` is with `yield`, as `LoudSampler` did. The method pauses at each
# `yield`, and carries on when the next item is wanted.
#
# ### Exercise (stretch): `small-loader`
#
# Finish `SmallLoader`, so that it gives the same batches as a `DataLoader` with the same arguments.
# You may use `BatchSampler`, but not `DataLoader`.
#
# - Each loop over the loader goes through `sampler` once, afresh. The sampler has a length, but
#   cannot be indexed or sliced. It may cover only part of the dataset.
# - A batch is `collate_fn` of a list of samples. Fetch them one index at a time, and only when
#   their batch is asked for.
# - `len(loader)` is the number of batches in an epoch.
#
# ```python
# letters = SmallLoader("abcde", 2, sampler=[3, 0, 4], drop_last=False, collate_fn="".join)
# list(letters), len(letters)  # (['da', 'e'], 2)
# ```


# %% exercise="small-loader"
class SmallLoader:
    def __init__(self, dataset, batch_size, sampler, drop_last, collate_fn):
        self.dataset = dataset
        self.batch_size = batch_size
        self.sampler = sampler
        self.drop_last = drop_last
        self.collate_fn = collate_fn

    def __iter__(self):
        # BEGIN ANSWER
        for indices in BatchSampler(self.sampler, self.batch_size, self.drop_last):
            yield self.collate_fn([self.dataset[index] for index in indices])
        # END ANSWER

    def __len__(self):
        # BEGIN ANSWER
        return len(BatchSampler(self.sampler, self.batch_size, self.drop_last))
        # END ANSWER


# %% [markdown]
# Here it is beside the real thing, for two shuffled epochs of clothes. Each loader gets its own
# sampler, with the same seed.


# %%
def seeded_sampler():
    return RandomSampler(training, generator=torch.Generator().manual_seed(0))


Loader = yours_or_worked("small-loader", SmallLoader)
small = Loader(training, 64, seeded_sampler(), False, default_collate)
real = DataLoader(training, 64, sampler=seeded_sampler())

for epoch in range(2):
    agree = [all(map(torch.equal, ours, theirs)) for ours, theirs in zip(small, real, strict=True)]
    print(f"epoch {epoch}: {sum(agree)} of {len(real)} batches are identical")
    assert all(agree)

# %% [markdown]
# ## 5. The average over an epoch (15 minutes)
#
# A loss function gives the mean over one batch. To report on the epoch, it is natural to average
# those means. Try it on something with a known answer: the mean mass of 342 penguins.

# %%
weighed = [penguin for penguin in data.penguins() if penguin["body_mass_g"] is not None]
flippers = torch.tensor([penguin["flipper_length_mm"] for penguin in weighed])
masses = torch.tensor([penguin["body_mass_g"] for penguin in weighed])
penguins = TensorDataset(flippers, masses)

print(f"true mean: {masses.mean():.0f} g")
for batch_size in (18, 32, 64, 170):
    batches = [mass for _, mass in DataLoader(penguins, batch_size)]
    mean_of_means = sum(mass.mean() for mass in batches) / len(batches)
    print(f"batches of {batch_size:3}, the last of {len(batches[-1]):2}: {mean_of_means:.0f} g")

# %% [markdown]
# The same penguins seem to lose weight as the batches grow. Every batch has one vote, so in the
# last line two birds count for as much as 170. With many batches the error is small, here under 1%
# at a batch size of 32. It matters when a small held-out set meets a large batch, and when you
# choose between models whose scores are close.
#
# ### Exercise: `epoch-average`
#
# `loader` is a `DataLoader` that yields `(inputs, targets)`, two tensors with the batch axis first.
# `batch_mean(inputs, targets)` gives the mean of some score over one batch, as a tensor of
# shape `[]`: one number, which `.item()` turns into a Python float.
#
# Return the mean score over all the samples that the loader yields, as a Python float. There is at
# least one batch. The loader may have `drop_last` set.
#
# ```python
# # The scores are 1, 3 and 8, in batches of 2. The batch means, 2 and 8, would average 5.
# three_scores = TensorDataset(torch.zeros(3), torch.tensor([1., 3., 8.]))
# epoch_average(DataLoader(three_scores, 2), lambda inputs, targets: targets.mean())
# # 4.0
# ```


# %% exercise="epoch-average"
def epoch_average(loader, batch_mean):
    # BEGIN ANSWER
    total, seen = 0.0, 0
    for inputs, targets in loader:
        total += batch_mean(inputs, targets).item() * len(targets)
        seen += len(targets)
    return total / seen
    # END ANSWER


# %%
average = yours_or_worked("epoch-average", epoch_average)

for batch_size in (18, 32, 64, 170):
    mean_mass = average(DataLoader(penguins, batch_size), lambda flipper, mass: mass.mean())
    print(f"batches of {batch_size:3}: {mean_mass:.0f} g")
    assert abs(mean_mass - masses.mean()) < 0.5

# %% [markdown]
# That is a test worth keeping: **an evaluation must not depend on the batch size.**
#
# ## 6. `num_workers` (20 minutes)
#
# So far the model has had to wait while each batch was made. With `num_workers=2`, two other
# processes, the **workers**, fetch and collate ahead of time. The sampler stays in the main
# process, which sends them lists of indices.
#
# This Dataset sleeps for a moment, as if reading from a slow disk. It reports which worker fetched
# each sample, and counts its own reads.


# %%
class SlowDataset(Dataset):
    def __init__(self):
        self.reads = 0

    def __len__(self):
        return 16

    def __getitem__(self, index):
        time.sleep(0.08)
        self.reads += 1
        worker = get_worker_info()  # None in the main process
        return index, -1 if worker is None else worker.id


predict("reads-in-workers")

# %%
# torch warns when there are more workers than cores. Ours mostly sleep, so one core is enough.
warnings.filterwarnings("ignore", message="This DataLoader will create")

slow = SlowDataset()

for indices, workers in DataLoader(slow, batch_size=4, num_workers=2):
    print("samples", indices.tolist(), "fetched by worker", workers.tolist())
print("slow.reads =", slow.reads)

# %% [markdown]
# Each worker makes whole batches, they take turns, and the batches arrive in the sampler's order.
# But our count is still 0. **Each worker has its own copy of the Dataset**, and what it changes
# there never comes back.
#
# Workers are normally started again for every epoch. `persistent_workers=True` keeps them alive,
# so we can time a second epoch without the cost of starting them.


# %% tags=["nbval-ignore-output"]
def seconds_per_epoch(loader):
    start = time.perf_counter()
    list(loader)
    return time.perf_counter() - start


with_workers = DataLoader(slow, batch_size=4, num_workers=2, persistent_workers=True)
list(with_workers)  # the first epoch starts the workers
alone, helped = seconds_per_epoch(DataLoader(slow, batch_size=4)), seconds_per_epoch(with_workers)
with_workers = None  # persistent workers end when their loader is let go

print(f"{alone:.2f} s with no workers, {helped:.2f} s with two")
assert helped < alone

# %% [markdown]
# About half the time, because all the time went on fetching. Workers can only save what fetching
# and collating cost, so expect little for tensors that are already in memory. Lesson 15 shows how
# to find out.
#
# ### Why workers die in notebooks
#
# How does a worker get its copy? That depends on the **start method**:
#
# | Start method | The default on | A worker begins as |
# |---|---|---|
# | fork | Linux, up to Python 3.13 | a clone of this process, with all that your cells defined |
# | spawn | macOS and Windows | a new Python, which is sent the Dataset and the collate function |
# | forkserver | Linux, from Python 3.14 | a clone of a new Python, which is sent the same |
#
# They are sent with `pickle`, Python's way to turn an object into bytes. For a class or a function,
# pickle writes down only its module and its name. We can play the part of spawn, and send a small
# Dataset to a new Python.


# %% tags=["nbval-ignore-output"]
class Squares:
    def __getitem__(self, index):
        return index**2


def ask_new_python(pickled):
    program = "import pickle, sys; print(pickle.load(sys.stdin.buffer)[3])"
    reply = subprocess.run([sys.executable, "-c", program], input=pickled, capture_output=True)
    return (reply.stdout or reply.stderr).decode(errors="replace").strip().splitlines()[-1]


print("pickle writes:", pickle.dumps(Squares, protocol=0).split()[:2])
last_line = ask_new_python(pickle.dumps(Squares()))
print(f"a new Python looks up sample 3:\n{last_line}")
assert last_line.startswith("AttributeError") and "Squares" in last_line

# %% [markdown]
# Whatever a cell defines lives in the module `__main__`. The new Python has a `__main__` too, but
# it never ran your cells, so it finds no `Squares` there. A real worker dies of the same error, but
# that is not what the loader tells you. To see both sides, we run a loader with a spawned worker in
# a new Python, where `Squares` has no file, just as in a notebook. It takes a few seconds.

# %% tags=["nbval-ignore-output"]
script = """
from torch.utils.data import DataLoader

class Squares:
    def __getitem__(self, index):
        return index**2

try:
    list(DataLoader(Squares(), sampler=[3], num_workers=1, multiprocessing_context="spawn"))
except RuntimeError as error:
    print("RuntimeError:", error)
"""
run = subprocess.run([sys.executable, "-c", script], capture_output=True, errors="replace")
worker_errors = [line for line in run.stderr.splitlines() if line.startswith("AttributeError")]

print(f"the loader raises:\n{run.stdout}")
print(f"the worker's traceback ends:\n{worker_errors[0]}")
assert "exited unexpectedly" in run.stdout and "Squares" in worker_errors[0]

# %% [markdown]
# "Exited unexpectedly" says only that a worker died. The cause is in what the worker printed, so
# look above the error, and in the terminal that started Jupyter.
#
# The `cloudpickle` package sends the definition itself:

# %%
print("a new Python looks up sample 3:", ask_new_python(cloudpickle.dumps(Squares())))

# %% [markdown]
# That is what `enable_notebook_workers()` arranged in our first cell: classes and functions from
# cells go to the workers through cloudpickle. It changes pickling for all of `multiprocessing` in
# this process, which is why you have to ask for it.
#
# At work you rarely need it. Put the Dataset and the collate function in a `.py` file, where a new
# Python can import them. A spawned worker also imports your main script, so keep the training under
# `if __name__ == "__main__":`, or each worker will try to start workers of its own.
#
# ## The version to use at work
#
# Two loaders, with different jobs. Add `num_workers` to either once you have measured a wait.

# %%
generator = torch.Generator().manual_seed(0)
training_loader = DataLoader(training, 64, shuffle=True, drop_last=True, generator=generator)
held_out_loader = DataLoader(TensorDataset(held_out_images, held_out_labels), batch_size=64)

first_six = [field[:6] for field in next(iter(training_loader))]
show_batch(first_six, names=["images", "labels"], tokens={"labels": fashion.classes})
print("held-out batch sizes:", [len(targets) for _, targets in held_out_loader])

# %% [markdown]
# ## Quiz

# %%
quiz("02")

# %% [markdown]
# ## Recap
#
# A loader chooses an order, cuts it into groups, fetches each sample and collates.
#
# | To | Write |
# |---|---|
# | train | `shuffle=True`, and `drop_last=True` if a short batch would hurt |
# | evaluate | neither, and weight each batch's mean by its size |
# | repeat a shuffle | `generator=torch.Generator().manual_seed(seed)`, made once |
# | choose the order yourself | `sampler=indices`, without `shuffle` |
# | count | `len(loader)` for batches, `len(targets)` for the samples in one |
# | load in parallel | `num_workers=n`; each worker has a copy of the Dataset |
# | use workers under spawn | an importable `.py` file, or `enable_notebook_workers()` |
#
# In the docs:
# [torch.utils.data](https://docs.pytorch.org/docs/stable/data.html),
# [reproducibility](https://docs.pytorch.org/docs/stable/notes/randomness.html),
# [start methods](https://docs.python.org/3/library/multiprocessing.html#contexts-and-start-methods).
#
# Next: [03 · Default collate](03_default_collate.ipynb), the one step that we took on trust.

# %% tags=["nbval-ignore-output"]
progress("02")
