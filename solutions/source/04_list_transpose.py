# %% [markdown]
# # 04 · The list-transpose pitfall
#
# A label is often a short list: a one-hot class, a few scores, the corners of a box. Return that
# list from a Dataset, and the loader hands it back turned on its side. Usually something raises
# soon afterwards. At one batch size nothing does, and the model trains on the wrong labels.
#
# You will see why it happens, measure what it costs, and mend it in three places: in the Dataset,
# in a collate function, and after the fact. Allow about 75 minutes. The last exercise is a stretch.

# %% tags=["nbval-ignore-output"]
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.data import DataLoader, Dataset, default_collate

import course_lib
from course_lib import check, hint, judge, predict, progress, quiz, solution, yours_or_worked
from course_lib import data, explore, pick_device, plot_curves, show_batch, show_images

torch.manual_seed(0)
device = pick_device()
print("device:", device)

# %% [markdown]
# ## Six samples, four labels
#
# Each sample of this Dataset is a clip of 5 colour images, 224 pixels square. Its label is
# **one-hot**: a number for each of 4 classes, with 1 for the right class and 0 for the others.


# %%
class Clips(Dataset):
    def __len__(self):
        return 12

    def __getitem__(self, index):
        return torch.zeros(5, 3, 224, 224), [0, 1.0, 0, 0]


clips, clip_labels = next(iter(DataLoader(Clips(), batch_size=6)))
clips.shape

# %% [markdown]
# The images have gained a batch axis of 6 in front, as they should. Now for the labels.

# %%
predict("list-label-batch")

# %%
clip_labels

# %% [markdown]
# That is not a tensor, and it does not have 6 items. `clip_labels[0]` looks like the first label,
# but it is the first *number* of all six labels. The four tensors do not even share a dtype.
#
# Throughout, `B` is the number of samples in a batch and `C` the length of one label. We wanted
# `[B, C]`. We got `C` tensors of `B`.
#
# ## 1. Why it happens (10 minutes)
#
# Take two labels whose numbers are all different, so that we can follow each one.

# %%
two_labels = [[1, 2, 3], [4, 5, 6]]

default_collate(two_labels)

# %% [markdown]
# To **transpose** a table is to turn its rows into columns. In Python that is `zip(*rows)`: the
# star passes each row as a separate argument, and `zip` groups their first items, then their
# second items, and so on. `default_collate` does this to any list or tuple, and then collates each
# group by itself.

# %%
groups = list(zip(*two_labels))

print("zipped:  ", groups)
print("collated:", [default_collate(group) for group in groups])

# %% [markdown]
# This is no fault in torch. You rely on the same rule whenever you write
# `for images, labels in loader`. It is what turns a list of pairs into a pair of batches:

# %%
pairs = [(torch.tensor([0.1, 0.2, 0.3]), 7), (torch.tensor([0.4, 0.5, 0.6]), 9)]

default_collate(pairs)

# %% [markdown]
# To `default_collate`, **a list is a set of fields, and a tensor is one value.** It cannot know
# that your four numbers belong together, so it takes them for four fields. Each gets its own
# dtype: int64 for the `0`s, and float64 for the `1.0`.
#
# It follows that a tuple is no better than a list, and that a dict around it does not help.

# %%
print("tuple: ", default_collate([tuple(label) for label in two_labels]))
print("dict:  ", default_collate([{"label": label} for label in two_labels]))
print("tensor:", default_collate([torch.tensor(label) for label in two_labels]).tolist())

# %% [markdown]
# Follow the values yourself. Which sizes give a result of the shape that you wanted? Section 3
# comes back to those.

# %%
explore("transpose")

# %% [markdown]
# ## 2. Mend it in the Dataset (10 minutes)
#
# The cure is to make the label a tensor before the loader sees it. One trap is left.
# `torch.tensor` guesses a dtype from the numbers, and it guesses afresh for each sample.

# %%
print(torch.tensor([0, 1.0, 0, 0]).dtype)
print(torch.tensor([0, 1, 0, 0]).dtype)

# %% [markdown]
# A loss that takes a row of scores wants floats. So do not leave it to how the label was typed.
#
# ### Exercise: `label-dataset`
#
# `images` is a list of tensors, and `labels` holds one list of ints and floats for each. Finish
# the Dataset, so that item `i` is the pair of `images[i]`, as it is, and its label as a float32
# tensor `[C]`. Leave the lists that you were given unchanged.
#
# ```python
# LabelDataset([torch.ones(2, 2)], [[0, 1, 0]])[0]
# # (tensor([[1., 1.], [1., 1.]]), tensor([0., 1., 0.]))
# ```
#
# If you are stuck, run `hint("label-dataset")` in a new cell, up to three times.
# `solution("label-dataset")` shows a worked answer.


# %% exercise="label-dataset"
class LabelDataset(Dataset):
    def __init__(self, images, labels):
        self.images = images
        self.labels = labels

    def __len__(self):
        return len(self.images)

    def __getitem__(self, index):
        # BEGIN ANSWER
        return self.images[index], torch.tensor(self.labels[index], dtype=torch.float32)
        # END ANSWER


# %% [markdown]
# Here are the six clips again. `yours_or_worked` gives your class if it passes, and the worked
# answer until then.

# %%
MendedDataset = yours_or_worked("label-dataset", LabelDataset)

mended_clips = MendedDataset(list(clips), [[0, 1.0, 0, 0]] * 6)
_, mended_labels = next(iter(DataLoader(mended_clips, batch_size=6)))
show_batch(mended_labels, names=["labels"])

# %% [markdown]
# ## 3. When nothing raises (15 minutes)
#
# Few people meet this bug by printing a batch. They meet it in the training loop, where
# `labels.to(device)` fails.

# %%
try:
    clip_labels.to(device)
except AttributeError as error:
    print("AttributeError:", error)

# %% [markdown]
# A list of tensors seems to call for `torch.stack`, so they try that.
#
# `F.cross_entropy` accepts one-hot targets, if they have the same shape as the model's scores.

# %% tags=["nbval-ignore-output"]
stacked = torch.stack(clip_labels).float()
print("stacked:", list(stacked.shape))

try:
    F.cross_entropy(torch.zeros(6, 4), stacked)
except (ValueError, RuntimeError) as error:
    print(f"{type(error).__name__}: {error}")
    assert "target" in str(error)
else:
    raise AssertionError("The shapes differ, so the loss should have raised.")

# %% [markdown]
# The message calls the 4 a batch size, because the targets are `[4, 6]` and the scores `[6, 4]`.
# That error is good luck. Now take real data: 1,500 pictures of clothes from Fashion-MNIST. They
# come in ten classes, and ten is a natural batch size to try.

# %%
fashion = data.fashion_images()
pixels = fashion.images[:, None] / 255  # [1500, 1, 28, 28]
one_hot = [[1.0 if k == label else 0 for k in range(10)] for label in fashion.labels]
samples = list(zip(pixels, one_hot))

predict("square-label-batch")

# %%
ten_samples = samples[20:30]
images, columns = next(iter(DataLoader(ten_samples, batch_size=10)))

wanted = torch.tensor([label for _, label in ten_samples])
received = torch.stack(columns).float()

assert received.shape == wanted.shape and torch.equal(received, wanted.T)
show_batch({"wanted": wanted.long(), "received": received.long()}, max_rows=10)

# %% [markdown]
# Both are `[10, 10]`, so the loss takes either, and so does any `assert` about shapes. But read
# along the rows. Most of the 1s have moved. One picture now has no class, and another has two.
# Here are the last eight, under the names that the model would be taught.


# %%
def class_names(target):
    return " + ".join(name for name, score in zip(fashion.classes, target) if score) or "nothing"


show_images(images[2:], [class_names(target) for target in received[2:]])

# %% [markdown]
# Let us train on it. We run one small network twice, from the same start. One run stacks the
# list labels, and the other reads from the mended Dataset. After each epoch we score the network
# on 300 pictures that it has not seen.

# %%
held_out, truth = pixels[1200:].to(device), torch.tensor(fashion.labels[1200:], device=device)


def train(dataset, epochs=6):
    torch.manual_seed(0)
    model = nn.Sequential(nn.Flatten(), nn.Linear(784, 64), nn.ReLU(), nn.Linear(64, 10))
    optimizer = torch.optim.Adam(model.to(device).parameters(), lr=0.001)
    loader = DataLoader(dataset, batch_size=10, shuffle=True, drop_last=True)
    losses, accuracies = [], []
    for _ in range(epochs):
        total = 0
        for images, labels in loader:
            if isinstance(labels, list):
                labels = torch.stack(labels).float()  # the bug
            loss = F.cross_entropy(model(images.to(device)), labels.to(device))
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            total += loss.item()
        losses.append(total / len(loader))
        accuracies.append((model(held_out).argmax(dim=1) == truth).float().mean().item())
    return losses, accuracies


# %% tags=["nbval-ignore-output"]
bug_losses, bug_accuracies = train(samples[:1200])
fix_losses, fix_accuracies = train(MendedDataset(list(pixels[:1200]), one_hot[:1200]))

plot_curves(
    {"tensor labels": fix_accuracies, "list labels, stacked": bug_accuracies},
    title="Ten classes, in batches of ten",
    xlabel="epoch",
    ylabel="held-out accuracy",
)
print(f"after 6 epochs: {fix_accuracies[-1]:.0%} mended, {bug_accuracies[-1]:.0%} with the bug")
assert fix_accuracies[-1] > 0.7
assert 0.2 < sum(bug_accuracies) / 6 < sum(fix_accuracies) / 6 - 0.15

# %% [markdown]
# The bug costs up to about half of the accuracy, depending on the run. What is worse, it leaves the
# rest. Guessing would score 10%, and you would go looking for a bug. At 40% or 50% you may go
# looking for a better model.
#
# How can it learn at all? A transpose leaves the diagonal where it is. When a picture of class 3
# happens to land in row 3, its 1 stays put, and that is one picture in ten. Every other 1 goes to
# another picture, where it is right only by luck.

# %%
kept = [label == position % 10 for position, label in enumerate(fashion.labels)]

print(f"{sum(kept) / len(kept):.0%} of the pictures keep their own 1")

# %% [markdown]
# The training loss is the plainer witness. A model that gives all ten classes the same score has
# a loss of ln 10, about 2.3. With the bug, the loss never gets away from that.

# %%
plot_curves(
    {"tensor labels": fix_losses, "list labels, stacked": bug_losses},
    title="With the bug, the loss stays at the level of guessing",
    xlabel="epoch",
    ylabel="training loss",
)
assert fix_losses[-1] < 1 and all(2.1 < loss < 2.5 for loss in bug_losses)

# %% [markdown]
# A short last batch would have given the game away, since it is not square. `drop_last=True`
# hides that, and so does a data set that divides evenly.

# %%
for drop_last in (False, True):
    loader = DataLoader(samples[:23], batch_size=10, drop_last=drop_last)
    print(f"drop_last={drop_last}:", [list(torch.stack(labels).shape) for _, labels in loader])

# %% [markdown]
# This is the test to remember: **collate a few samples, and see that row `i` is sample `i`.** Use
# samples that differ, and a batch size that matches no other size in your data.
#
# ## 4. Mend it in a collate function (10 minutes)
#
# Sometimes the Dataset is not yours to change. Then give the loader your own `collate_fn`. It
# receives the list of samples before anything has been transposed, and whatever it returns is the
# batch. `torch.tensor` reads a list of lists the way that you do, a row at a time:

# %%
torch.tensor(two_labels)

# %% [markdown]
# ### Exercise: `label-collate`
#
# Write a collate function for `(image, label)` samples. The images are tensors of one shape, and
# each label is a list of `C` ints and floats. Return two tensors, and leave the samples unchanged.
#
# | | Shape | dtype |
# |---|---|---|
# | `images` | `[B, ...]`, where `...` is the shape of one image | that of the images |
# | `labels` | `[B, C]` | float32 |
#
# ```python
# label_collate([(torch.ones(1, 2), [0, 1.0, 0]), (torch.zeros(1, 2), [1, 0, 0])])
# # ([[[1., 1.]], [[0., 0.]]],      # images
# #  [[0., 1., 0.], [1., 0., 0.]])  # labels
# ```


# %% exercise="label-collate"
def label_collate(samples):
    # BEGIN ANSWER
    images, labels = zip(*samples)
    return torch.stack(images), torch.tensor(labels, dtype=torch.float32)
    # END ANSWER


# %% [markdown]
# The Dataset from the start now gives what we expected of it, untouched.

# %%
collate = yours_or_worked("label-collate", label_collate)

for field in next(iter(DataLoader(Clips(), batch_size=6, collate_fn=collate))):
    print(list(field.shape), field.dtype)

# %% [markdown]
# ## 5. Recover a transposed batch (20 minutes)
#
# If the loader is not yours either, you can still turn the batch back. Nothing was lost, only
# moved. Here is a repair that gets the right shape at every batch size. `judge` shows what the
# next exercise's check makes of it.


# %% tags=["nbval-ignore-output"]
def stack_and_reshape(columns):
    return torch.stack(columns).reshape(-1, len(columns)).float()


verdict = judge("recover-labels", stack_and_reshape)
assert not verdict.passed
print(verdict.message)

# %% [markdown]
# `reshape` never changes the order of the numbers. It only cuts them into rows of another length.
# So this repair silences the one error that could have warned you.
#
# Two tools do change the order. `.T` transposes a tensor of two axes, and the `dim` of
# `torch.stack` says where its new axis goes.

# %%
two_rows = [torch.tensor([1, 2, 3]), torch.tensor([4, 5, 6])]

print("stacked:           ", torch.stack(two_rows).tolist())
print("stacked, then .T:  ", torch.stack(two_rows).T.tolist())
print("stacked with dim=1:", torch.stack(two_rows, dim=1).tolist())

# %% [markdown]
# ### Exercise: `recover-labels`
#
# `columns` is what `default_collate` made of `B` list labels: a list of `C` tensors, each `[B]`,
# whose dtypes may differ. Return the labels as float32 `[B, C]`, with sample `i` in row `i`. Leave
# `columns` unchanged.
#
# ```python
# recover_labels([torch.tensor([1, 4]), torch.tensor([2.5, 5.0]), torch.tensor([3, 6])])
# # [[1., 2.5, 3.],
# #  [4., 5.,  6.]]
# ```


# %% exercise="recover-labels"
def recover_labels(columns):
    # BEGIN ANSWER
    return torch.stack(columns, dim=1).float()
    # END ANSWER


# %%
recovered = yours_or_worked("recover-labels", recover_labels)(columns)

print("row i is sample i:", torch.equal(recovered, wanted))

# %% [markdown]
# The rule applies at every level of a list. Give each of 3 samples a label of 2 boxes, with 4
# numbers to a box, and the batch axis sinks to the very bottom.

# %%
boxes = [
    [[10, 11, 12, 13], [14, 15, 16, 17]],
    [[20, 21, 22, 23], [24, 25, 26, 27]],
    [[30, 31, 32, 33], [34, 35, 36, 37]],
]

default_collate(boxes)

# %% [markdown]
# ### Exercise (stretch): `recover-nested`
#
# `batch` is what `default_collate` made of `B` labels of one shape, each a list that may be nested
# to any depth. So it is a list of lists, and so on down to tensors `[B]`, whose dtypes may differ.
# Return the labels as one float32 tensor `[B, ...]`, where `...` is the shape of one label. Leave
# `batch` unchanged. This needs recursion, which the [warm-up](00a_warm_up.ipynb) teaches.
#
# ```python
# recover_nested(default_collate(boxes)).shape              # [3, 2, 4]
# recover_nested(default_collate(boxes)).tolist() == boxes  # True
# ```


# %% exercise="recover-nested"
def recover_nested(batch):
    # BEGIN ANSWER
    if isinstance(batch, torch.Tensor):
        return batch.float()
    return torch.stack([recover_nested(part) for part in batch], dim=1)
    # END ANSWER


# %%
yours_or_worked("recover-nested", recover_nested)(default_collate(boxes))

# %% [markdown]
# ## The version to use at work
#
# Return tensors from your Dataset, with the dtype spelt out. It is one line, and it holds for every
# loader that anyone builds on top.
#
# For samples that you cannot change, `course_lib.PadCollator` reads a list of numbers as one value
# and stacks it. Its first argument names the fields to pad, and here there are none.

# %%
collator = course_lib.PadCollator({})
library_images, library_labels = collator(ten_samples)

assert torch.equal(library_images, images) and torch.equal(library_labels, wanted)
show_batch(collator(ten_samples[:3]), names=["images", "labels"])

# %% [markdown]
# `course_lib.pad` does the same for one field by itself. With either, one float anywhere makes the
# whole field float32, and a field of ints alone stays int64.

# %%
print(course_lib.pad([[0, 1, 0], [0.5, 0, 0.5]]).values)
print(course_lib.pad([[0, 1, 0], [1, 0, 0]]).values)

# %% [markdown]
# ## Quiz

# %%
quiz("04")

# %% [markdown]
# ## Recap
#
# `default_collate` takes a list for a set of fields, so `B` lists of `C` become `C` tensors of `B`.
#
# | If you own | Write |
# |---|---|
# | the Dataset | `torch.tensor(label, dtype=torch.float32)` in `__getitem__` |
# | the loader | a `collate_fn` that makes one tensor from the list of labels |
# | only the batch | `torch.stack(columns, dim=1).float()`, and never `reshape` |
# | any of them | a test that row `i` is sample `i`, with `B` different from `C` |
#
# In the torch docs:
# [default_collate](https://docs.pytorch.org/docs/stable/data.html#torch.utils.data.default_collate),
# [working with collate_fn](https://docs.pytorch.org/docs/stable/data.html#working-with-collate-fn),
# [stack](https://docs.pytorch.org/docs/stable/generated/torch.stack.html),
# [cross_entropy](https://docs.pytorch.org/docs/stable/generated/torch.nn.functional.cross_entropy.html).
#
# Next: [05 · Your own pad collate](05_pad_collate.ipynb), where the lists are not even of one
# length.

# %% tags=["nbval-ignore-output"]
progress("04")
