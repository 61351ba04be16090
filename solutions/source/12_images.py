# %% [markdown]
# # 12 · Images
#
# The images in a tutorial are all one size, so the default collate stacks them and there is nothing
# to learn. The images in a real folder differ in height, in width and in their number of channels,
# and each may come with any number of boxes.
#
# You will bring them to one layout, choose between resizing and padding, keep the padding out of
# statistics and out of a convolutional network, batch boxes, and mix samples inside a collator.
# Allow about two and a quarter hours, with a place to stop after section 4. The last exercise is a
# stretch.

# %% tags=["nbval-ignore-output"]
from functools import partial
from random import Random

import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.data import DataLoader, default_collate

import course_lib
from course_lib import check, hint, judge, predict, progress, quiz, solution, yours_or_worked
from course_lib import data, pick_device, plot_bars, show_batch, show_images, to_device

torch.manual_seed(0)
device = pick_device()
print("device:", device)

# %% [markdown]
# ## Five pictures, five shapes
#
# Here are five pictures as an image reader gives them: NumPy arrays of whole numbers from 0 to 255.

# %%
photos = data.photos()

for name, picture in photos.items():
    print(f"{name:8} {picture.dtype} {list(picture.shape)}")

# %% [markdown]
# The sizes differ, so we cut the same square out of each. That is not enough.

# %%
try:
    default_collate([picture[:64, :64] for picture in photos.values()])
except RuntimeError as error:
    assert str(error).startswith("stack expects")
    print(f"RuntimeError: {error}")

# %% [markdown]
# A **channel** is one number for each pixel. A colour picture has three: red, green and blue, or
# **RGB**. `camera` is grey, and has no channel axis at all. `horse` has a fourth channel, called
# **alpha**, which says how opaque each pixel is. One such file among 100,000 can stop a run after
# an hour, at a different step for each shuffle.
#
# Throughout, `B` is the number of samples, `C` of channels, `H` of rows and `W` of columns.
#
# ## 1. One layout for every picture (15 minutes)
#
# Image readers put the channels last, `[H, W, C]`. torch's layers want them first, `[C, H, W]`.

# %%
cat = torch.from_numpy(photos["chelsea"])  # [75, 113, 3]
predict("reshape-channels")

# %%
reshaped, permuted = cat.reshape(3, 75, 113), cat.permute(2, 0, 1)

show_images([reshaped, permuted], ["reshape", "permute"])
assert reshaped.shape == permuted.shape and not torch.equal(reshaped, permuted)

# %% [markdown]
# `reshape` keeps the numbers in their order and cuts them up anew. `permute` moves the axes. No
# test of shapes can tell the two apart, so **look at a batch before you train on it.**
#
# ### Exercise: `rgb-tensor`
#
# `picture` is a uint8 NumPy array: grey `[H, W]`, RGB `[H, W, 3]`, or RGB and alpha `[H, W, 4]`.
# Return a float32 tensor `[3, H, W]`, in which 0 has become 0.0 and 255 has become 1.0. Copy grey
# into all three channels, and drop alpha. Leave `picture` unchanged.
#
# ```python
# rgb_tensor(torch.tensor([[0, 51]], dtype=torch.uint8).numpy())
# # [[[0., 0.2]], [[0., 0.2]], [[0., 0.2]]]
# ```
#
# If you are stuck, run `hint("rgb-tensor")` in a new cell, up to three times.
# `solution("rgb-tensor")` shows a worked answer.


# %% exercise="rgb-tensor"
def rgb_tensor(picture):
    # BEGIN ANSWER
    pixels = torch.tensor(picture) / 255
    if pixels.ndim == 2:
        return pixels.repeat(3, 1, 1)
    return pixels.permute(2, 0, 1)[:3]
    # END ANSWER


# %% [markdown]
# This step needs only one sample, so it belongs in the Dataset. `yours_or_worked` gives your
# function if it passes, and the worked answer until then.

# %%
to_rgb = yours_or_worked("rgb-tensor", rgb_tensor)
pictures = [to_rgb(picture) for picture in photos.values()]

show_images(pictures, list(photos))
print(f"horse: {(photos['horse'][:, :, 3] < 255).sum()} pixels were not fully opaque")

# %% [markdown]
# Dropping alpha cost next to nothing here. A logo with a clear background is different: lay it over
# a plain colour first, or you will see whatever was stored under the clear part.
#
# ## 2. Stretch, crop or pad (20 minutes)
#
# There are three ways to give pictures one size. You can **stretch** each to a square. You can
# scale it until it covers the square, and **crop** what sticks out. Or you can scale it until it
# fits inside, and **pad** the rest, which is also called letterboxing. Watch the rim of the cup.


# %%
def resize(image, height, width):
    return F.interpolate(image[None], (height, width), mode="bilinear", antialias=True)[0]


coffee = pictures[2]  # [3, 100, 150]
stretched = resize(coffee, 64, 64)
cropped = resize(coffee, 64, 96)[:, :, 16:80]
fitted = F.pad(resize(coffee, 43, 64), (0, 0, 0, 21))  # left, right, top, bottom

whole = resize(coffee, 64, 96)
show_images([whole, stretched, cropped, fitted], ["as it is", "stretch", "crop", "pad"])

# %% [markdown]
# | | Costs, for this photo | Suits |
# |---|---|---|
# | stretch | everything is a third narrower | classes that do not depend on proportions |
# | crop | a third of the picture is gone | one subject, near the middle |
# | pad | a third of the pixels are padding | boxes, text, and anything that is measured |
#
# With a pretrained model, do what was done when it was trained. Stretching and cropping happen in
# the Dataset, and the default collate does the rest. Padding needs more care, so we follow it from
# here on. This is the canvas from lesson 05, which pads to the largest picture in the batch.


# %%
def on_canvas(images):
    sizes = torch.tensor([image.shape[1:] for image in images])  # [B, 2]: height, width
    height, width = sizes.amax(dim=0).tolist()
    rows = [F.pad(x, (0, width - x.shape[2], 0, height - x.shape[1])) for x in images]
    return torch.stack(rows), sizes


canvas, canvas_sizes = on_canvas(pictures)
show_batch({"canvas": canvas, "sizes": canvas_sizes})

# %% [markdown]
# The padding is black, but so is the horse. The values cannot say what is real, and a **pixel
# mask** can. It is lesson 06's mask with one more axis.
#
# ### Exercise: `pixel-mask`
#
# `sizes` is int64 `[B, 2]`, and holds each image's height and then its width. Each image lies at
# the top left of a canvas of `height` by `width`, which may be larger than all of them. Return a
# bool tensor `[B, height, width]`, True at real pixels, on the same device as `sizes`.
#
# ```python
# pixel_mask(torch.tensor([[1, 2]]), height=2, width=3)
# # [[[ True,  True, False],
# #   [False, False, False]]]
# ```


# %% exercise="pixel-mask"
def pixel_mask(sizes, height, width):
    # BEGIN ANSWER
    rows = torch.arange(height, device=sizes.device) < sizes[:, :1]  # [B, H]
    columns = torch.arange(width, device=sizes.device) < sizes[:, 1:]  # [B, W]
    return rows[:, :, None] & columns[:, None, :]
    # END ANSWER


# %%
make_mask = yours_or_worked("pixel-mask", pixel_mask)
canvas_mask = make_mask(canvas_sizes, *canvas.shape[2:])

show_images(canvas, list(photos), mask=canvas_mask)
print(f"{1 - canvas_mask.float().mean():.0%} of the pixels are padding")

# %% [markdown]
# The hatching is the mask. Hugging Face's object detector DETR takes these two tensors, under the
# names `pixel_values` and `pixel_mask`.
#
# ## 3. Normalising without the padding (20 minutes)
#
# To **normalise** is to subtract each channel's mean and divide by its standard deviation, so that
# the network sees numbers around 0. The two statistics are measured once, on the training set. It
# is tempting to measure them on the batches that the loader gives.

# %%
naive_mean, naive_std = canvas.mean(dim=(0, 2, 3)), canvas.std(dim=(0, 2, 3))
unpadded = torch.cat([image.flatten(1) for image in pictures], dim=1)  # [3, every real pixel]

plot_bars(
    {"the pictures": unpadded[0].mean(), "the padded batch": naive_mean[0]},
    title="How red is the average pixel?",
    xlabel="mean of the red channel",
    fmt="{:.2f}",
)
assert torch.allclose(naive_mean, unpadded.mean(dim=1) * canvas_mask.float().mean(), atol=1e-3)

# %% [markdown]
# The mean has shrunk by exactly the share of padding, so it now depends on the batch size.
#
# ### Exercise: `channel-stats`
#
# Given float `images` `[B, C, H, W]` and a bool `mask` `[B, H, W]`, True at real pixels, return
# `(mean, std)`, each of shape `[C]` and on the device of the inputs. Every real pixel of the batch
# counts the same, and the padding may hold any finite values. For the standard deviation, divide by
# the number of pixels and not by one less: in torch that is `correction=0`. Leave the inputs
# unchanged.
#
# ```python
# channel_stats(torch.tensor([[[[2., 6., 9.]]]]), torch.tensor([[[True, True, False]]]))
# # ([4.], [2.])
# ```


# %% exercise="channel-stats"
def channel_stats(images, mask):
    # BEGIN ANSWER
    pixels = images.permute(0, 2, 3, 1)[mask]  # [real pixels, C]
    return pixels.mean(dim=0), pixels.std(dim=0, correction=0)
    # END ANSWER


# %%
photo_mean, photo_std = yours_or_worked("channel-stats", channel_stats)(canvas, canvas_mask)

for colour, mean, std in zip(["red", "green", "blue"], photo_mean, photo_std):
    print(f"{colour:5}  mean {mean:.2f}  std {std:.2f}")
assert torch.allclose(photo_mean, unpadded.mean(dim=1), atol=1e-3)

# %% [markdown]
# Now to use them. Normalising a padded batch normalises the padding too.

# %%
shifted = (canvas - photo_mean[:, None, None]) / photo_std[:, None, None]

print("a padded pixel:", [round(value, 1) for value in shifted[1, :, -1, -1].tolist()])

# %% [markdown]
# That matters to a **convolution**, the usual layer for pictures. It slides a small window, its
# **kernel**, over its input, and makes each output from the pixels under that window. So that a 3
# by 3 kernel fits at the edges, `padding=1` puts a border of zeros round the input. A picture that
# is alone has zeros beyond its edge. In a padded batch it should find the same.
#
# ### Exercise: `normalise-real`
#
# `images` and `mask` are as before, and `mean` and `std` are float `[C]`, all on one device. Return
# `[B, C, H, W]`, with each real pixel normalised by its channel's mean and standard deviation, and
# 0 at the padding. Leave the inputs unchanged.
#
# ```python
# images, mask = torch.tensor([[[[2., 6., 9.]]]]), torch.tensor([[[True, True, False]]])
# normalise_real(images, mask, mean=torch.tensor([4.]), std=torch.tensor([2.]))
# # [[[[-1., 1., 0.]]]]
# ```


# %% exercise="normalise-real"
def normalise_real(images, mask, mean, std):
    # BEGIN ANSWER
    normalised = (images - mean[:, None, None]) / std[:, None, None]
    return normalised.masked_fill(~mask[:, None], 0)
    # END ANSWER


# %% [markdown]
# ## 4. Padding inside a network (20 minutes)
#
# With zeros in place, is the padding harmless? We pass the cat through two convolutions, alone and
# then on the canvas, and compare the outputs at its real pixels.

# %%
normalise = yours_or_worked("normalise-real", normalise_real)
in_batch = normalise(canvas, canvas_mask, photo_mean, photo_std)[1:2]
alone = in_batch[:, :, :75, :113]

predict("two-convolutions")

# %%
convolutions = nn.Sequential(nn.Conv2d(3, 4, 3, padding=1), nn.Conv2d(4, 4, 3, padding=1))

for depth in (1, 2):
    layers = convolutions[:depth]
    differs = ((layers(alone) - layers(in_batch)[:, :, :75, :113]).abs() > 1e-4).any(dim=1)[0]
    print(f"after layer {depth}: {differs.sum()} of {differs.numel():,} pixels differ")
assert differs[-1].all() and differs[:, -1].all() and not differs[:-1, :-1].any()

# %% [markdown]
# They are the last row and the last column. The first layer wrote its outputs into the padding, and
# the second read them back. Each further layer carries the leak further in.
#
# There is a second way in. Most classifiers end with **global average pooling**: they average their
# last layer over all positions, padded ones included. The network below can close either leak, or
# both. A layer with `stride=2` keeps every second row and column, so the mask has to do the same.
# `.mT` swaps a tensor's last two axes, which here gives lesson 06's `masked_mean` its `[B, T, D]`.


# %%
class Classifier(nn.Module):
    def __init__(self):
        super().__init__()
        widths = [(1, 16), (16, 32), (32, 64)]
        self.layers = nn.ModuleList(nn.Conv2d(a, b, 5, stride=2, padding=2) for a, b in widths)
        self.head = nn.Linear(64, 10)

    def forward(self, x, mask, mask_layers=True, mask_pooling=True):
        for layer in self.layers:
            x, mask = layer(x).relu(), mask[:, ::2, ::2]
            if mask_layers:
                x = x * mask[:, None]
        if mask_pooling:
            return self.head(course_lib.masked_mean(x.flatten(2).mT, mask.flatten(1)))
        return self.head(x.mean(dim=(2, 3)))


# %% [markdown]
# We train it on 1,000 pictures of clothes. All are 28 pixels square, so it never meets padding.

# %%
fashion = data.fashion_images()
clothes = fashion.images[:, None] / 255
clothes = (clothes - clothes[:1000].mean()) / clothes[:1000].std()
training = list(zip(clothes[:1000], fashion.labels))
held_out, truth = clothes[1000:], torch.tensor(fashion.labels[1000:])


def train(model, forward, collate_fn, epochs):
    optimizer = torch.optim.Adam(model.to(device).parameters(), lr=0.003)
    for _ in range(epochs):
        for batch in DataLoader(training, batch_size=50, shuffle=True, collate_fn=collate_fn):
            images, targets = to_device(batch, device)
            optimizer.zero_grad()
            F.cross_entropy(forward(images), targets).backward()
            optimizer.step()
    return model.cpu().requires_grad_(False)


classifier = Classifier()
all_real = torch.ones(1, 28, 28, dtype=torch.bool, device=device)
classifier = train(classifier, lambda x: classifier(x, all_real.expand(len(x), -1, -1)), None, 10)

# %% [markdown]
# Now we score it on 500 others, padded as if one picture of 50 by 50 had joined the batch.

# %% tags=["nbval-ignore-output"]
wide = F.pad(held_out, (0, 22, 0, 22))
wide_mask = make_mask(torch.full((len(wide), 2), 28), 50, 50)

logits = {
    "not padded": classifier(held_out, wide_mask[:, :28, :28]),
    "padded, no mask": classifier(wide, wide_mask, mask_layers=False, mask_pooling=False),
    "mask in the pooling": classifier(wide, wide_mask, mask_layers=False),
    "and after each layer": classifier(wide, wide_mask),
}
accuracy = {name: (scores.argmax(dim=1) == truth).float().mean() for name, scores in logits.items()}

plot_bars(accuracy, title="One network, the same 500 pictures", xlabel="accuracy", fmt="{:.0%}")
assert accuracy["padded, no mask"] < accuracy["not padded"] - 0.05
assert not torch.allclose(logits["mask in the pooling"], logits["not padded"], atol=0.01)
assert torch.allclose(logits["and after each layer"], logits["not padded"], atol=0.01)

# %% [markdown]
# The pooling does most of the harm. The leak at the edge moves the accuracy by a few points at
# most, and not always downwards. Many real models live with it: DETR, for one, uses its mask only
# after the convolutions. So expect a pretrained detector's outputs to move a little with the batch.
#
# **A good place to stop.** You can batch pictures of any size, and keep the padding out of a
# network. The rest adds boxes and mixup. When you come back, first run the cells above.
#
# ## 5. Boxes (30 minutes)
#
# An object detector learns from **bounding boxes**. Here a box is four numbers in pixels: left,
# top, right and bottom, a format known as `xyxy`. That puts x before y, while a tensor's shape puts
# height before width.
#
# The workbook has no photos with boxes, so these scenes are derived. We lay up to three pictures of
# clothes on a blank grid, and note where each one's pixels fall.


# %%
def make_scene(rng):
    rows, columns = rng.randint(1, 3), rng.randint(2, 4)
    image, boxes, classes = torch.zeros(1, 28 * rows, 28 * columns), [], []
    for place in rng.sample(range(rows * columns), min(rng.randint(0, 3), rows * columns)):
        item, top, left = rng.randrange(1500), 28 * (place // columns), 28 * (place % columns)
        image[0, top : top + 28, left : left + 28] = fashion.images[item] / 255
        ys, xs = torch.where(fashion.images[item] > 25)
        boxes.append([left + xs.min(), top + ys.min(), left + xs.max() + 1, top + ys.max() + 1])
        classes.append(fashion.labels[item])
    boxes = torch.tensor(boxes).float().reshape(-1, 4)  # [0, 4] if there are none
    return {"image": image, "boxes": boxes, "classes": torch.tensor(classes, dtype=torch.int64)}


def tinted(image, boxes):
    drawn = image.repeat(3, 1, 1)
    for left, top, right, bottom in boxes.round().long().tolist():
        drawn[:, top:bottom, left:right] += torch.tensor([0.6, 0.3, 0.0])[:, None, None]
    return drawn.clamp(max=1)


rng = Random(10)
scenes = [make_scene(rng) for _ in range(256)]
few = scenes[:4]
counts = [f"boxes: {len(s['boxes'])}" for s in few]

show_images([tinted(s["image"], s["boxes"]) for s in few], counts)

# %% [markdown]
# Now the samples are ragged in a new way: in their number of boxes. One scene has none, which is a
# fair thing for a detector to learn from, and a common cause of crashes.
#
# One remedy is not to stack the boxes at all. The detectors in torchvision and Hugging Face take a
# list, with a dict for each image. The other is to pad them, so that a loss can treat the whole
# batch at once. A padding box must not get class 0, which is a real class.
#
# ### Exercise: `box-collate`
#
# Each sample is a dict with float32 `boxes` `[n, 4]` and int64 `classes` `[n]`, and perhaps other
# keys, which you ignore. `n` may be 0, even in every sample, and a real box may be all zeros. With
# `N` the largest `n`, return a dict of three tensors. Leave the samples unchanged.
#
# | Key | Shape | dtype | Padding, after the real ones |
# |---|---|---|---|
# | `boxes` | `[B, N, 4]` | float32 | 0 |
# | `classes` | `[B, N]` | int64 | -100 |
# | `box_mask` | `[B, N]` | bool | False |
#
# ```python
# one = {"boxes": torch.tensor([[1., 2., 5., 4.]]), "classes": torch.tensor([0])}
# none = {"boxes": torch.zeros(0, 4), "classes": torch.zeros(0, dtype=torch.int64)}
# box_collate([one, none])
# # {"boxes": [[[1., 2., 5., 4.]], [[0., 0., 0., 0.]]],
# #  "classes": [[0], [-100]],
# #  "box_mask": [[True], [False]]}
# ```


# %% exercise="box-collate"
def box_collate(samples):
    # BEGIN ANSWER
    pad_rows = partial(nn.utils.rnn.pad_sequence, batch_first=True)
    boxes = pad_rows([sample["boxes"] for sample in samples])
    classes = pad_rows([sample["classes"] for sample in samples], padding_value=-100)
    counts = torch.tensor([len(sample["boxes"]) for sample in samples])
    box_mask = torch.arange(boxes.shape[1]) < counts[:, None]
    return {"boxes": boxes, "classes": classes, "box_mask": box_mask}
    # END ANSWER


# %%
collate_boxes = yours_or_worked("box-collate", box_collate)


def scene_collate(samples):
    images, sizes = on_canvas([sample["image"] for sample in samples])
    return {"pixel_values": images, "sizes": sizes, **collate_boxes(samples)}


batch = scene_collate(few)
show_batch(batch, mask=batch["box_mask"], tokens={"classes": fashion.classes})

# %% [markdown]
# Padding at the bottom and the right leaves every box where it was. Anything else that you do to a
# picture, you must do to its boxes. Here we resize one and forget.

# %%
scene = max(few, key=lambda sample: len(sample["boxes"]))
_, scene_height, scene_width = scene["image"].shape
square = resize(scene["image"], 64, 64)
scale = 64 / torch.tensor([scene_width, scene_height, scene_width, scene_height])

show_images(
    [tinted(square, scene["boxes"]), tinted(square, scene["boxes"] * scale)],
    ["forgotten", "scaled"],
)

# %% [markdown]
# A **relative** box, in normalised coordinates, is given in fractions of the picture's width and
# height, so resizing leaves it true. But padding gives each picture two sizes, its own and the
# canvas's. Libraries differ, and what matters is that the code that makes the boxes agrees with the
# code that reads them. We take the picture's own, which does not depend on the batch.
#
# ### Exercise: `relative-boxes`
#
# `boxes` is float32 `[B, N, 4]`, in pixels: left, top, right, bottom. `sizes` is int64 `[B, 2]`:
# each picture's own height and width. Both are on one device. Return float32 `[B, N, 4]`, with the
# same four edges as fractions of that picture's width or height. Leave the inputs unchanged.
#
# ```python
# relative_boxes(torch.tensor([[[2., 1., 6., 4.]]]), torch.tensor([[4, 8]]))
# # [[[0.25, 0.25, 0.75, 1.]]]
# ```


# %% exercise="relative-boxes"
def relative_boxes(boxes, sizes):
    # BEGIN ANSWER
    extents = sizes[:, [1, 0, 1, 0]]  # [B, 4]: width, height, width, height
    return boxes / extents[:, None]
    # END ANSWER


# %% [markdown]
# What if the two disagree? Boxes are compared by their **intersection over union**, or IoU: the
# area they share, divided by the area they cover together. A detection usually counts as a hit from
# 0.5 up. Suppose that a model has perfectly learnt boxes relative to the canvas, and that we read
# them as relative to the picture.


# %%
def iou(a, b):
    shared = (a[:, 2:].minimum(b[:, 2:]) - a[:, :2].maximum(b[:, :2])).clamp(min=0).prod(dim=1)
    areas = (a[:, 2:] - a[:, :2]).prod(dim=1) + (b[:, 2:] - b[:, :2]).prod(dim=1)
    return shared / (areas - shared)


to_relative = yours_or_worked("relative-boxes", relative_boxes)


def hit_rate(batch_size):
    ious = []
    for batch in DataLoader(scenes, batch_size, collate_fn=scene_collate):
        boxes, sizes, real = batch["boxes"], batch["sizes"], batch["box_mask"]
        by_canvas = to_relative(boxes, sizes.amax(dim=0).expand_as(sizes))
        ious.append(iou(to_relative(boxes, sizes)[real], by_canvas[real]))
    return (torch.cat(ious) >= 0.5).float().mean().item()


hits = {f"batches of {size}": hit_rate(size) for size in (1, 2, 16)}
plot_bars(hits, title="Boxes divided by the canvas's size", xlabel="hits", fmt="{:.0%}")
assert hits["batches of 1"] == 1 and hits["batches of 16"] < 0.4

# %% [markdown]
# With one picture at a time, which is how most people debug, the bug is not there.
#
# ## 6. Mixup (25 minutes)
#
# So far a collator has kept its samples apart. **Mixup** blends them on purpose. It trains on 70%
# of one picture plus 30% of another, with a target of 70% the one class and 30% the other. That
# takes two samples, and the collator is the first place where two meet.

# %%
(first, first_label), (second, second_label) = training[:2]
weights = [1.0, 0.7, 0.3, 0.0]
show_images([w * first + (1 - w) * second for w in weights], [f"w = {w}" for w in weights])

one_hot = F.one_hot(torch.tensor([first_label, second_label]), num_classes=10).float()
show_batch({"target at w = 0.7": 0.7 * one_hot[:1] + 0.3 * one_hot[1:]})

# %% [markdown]
# A **one-hot** row has 1 at its class and 0 elsewhere. Unlike class ids, such rows can be blended
# into **soft labels**, and `F.cross_entropy` takes them as they are. The weight is drawn from a
# **Beta distribution**, which gives numbers between 0 and 1. With a small `alpha` most lie near the
# ends, so most blends are mild.

# %%
for alpha in (0.2, 1.0, 8.0):
    draws = torch.distributions.Beta(alpha, alpha).sample([100_000])
    share = ((draws - 0.5).abs() < 0.3).float().mean().item()
    print(f"alpha {alpha}: about {round(share, 1):.0%} of the draws lie between 0.2 and 0.8")

# %% [markdown]
# ### Exercise (stretch): `mixup-collate`
#
# Our classifier is too confident when it is wrong, and we would like to try mixup on it. Write a
# collate function that we can give the training loader, with no change to the training loop.
#
# The Dataset gives `(image, label)`: a float32 tensor `[C, H, W]`, always of one shape, and an int.
# The loop expects `(images, targets)`, both float32: `[B, C, H, W]` and `[B, num_classes]`.
#
# Keep the samples in their order, and blend each with one partner from the same batch: `w` of one
# picture, and `1 - w` of the other. Its target must describe that very picture, so blend the two
# one-hot labels with the same partner and the same weights. Draw `w` afresh for every batch, from
# Beta(`alpha`, `alpha`), or for every row if you prefer.
#
# How you pair them is up to you. It does no harm if a sample now and then gets itself, and a last
# batch of one has no other choice. The Dataset keeps its images for the next epoch, so leave the
# samples unchanged.
#
# ```python
# # A black pixel of class 0, and a white one of class 2. A row that is 0.7 black and 0.3 white
# # has the pixel 0.3 and the target [0.7, 0., 0.3].
# two_pixels = [(torch.zeros(1, 1, 1), 0), (torch.ones(1, 1, 1), 2)]
# greys, shares = mixup_collate(two_pixels, num_classes=3, alpha=1.0)
# shares.sum(dim=1)                              # [1., 1.]
# torch.allclose(greys.flatten(), shares[:, 2])  # True
# ```


# %% exercise="mixup-collate"
def mixup_collate(samples, num_classes, alpha):
    # BEGIN ANSWER
    images, labels = default_collate(samples)
    targets = F.one_hot(labels, num_classes)
    w = torch.distributions.Beta(alpha, alpha).sample()
    partners = torch.randperm(len(samples))
    return w * images + (1 - w) * images[partners], w * targets + (1 - w) * targets[partners]
    # END ANSWER


# %% [markdown]
# Is it worth it? We train a small network three times: plainly, with mixup, and with a common bug
# in which the images and the targets each draw their own weight and partners. Held-out pictures are
# never mixed.

# %% tags=["nbval-ignore-output"]
mix = partial(yours_or_worked("mixup-collate", mixup_collate), num_classes=10, alpha=1.0)
collators = {
    "no mixup": default_collate,
    "mixup": mix,
    "drawn twice": lambda samples: (mix(samples)[0], mix(samples)[1]),
}

scores = {}
for name, collate_fn in collators.items():
    torch.manual_seed(0)
    network = nn.Sequential(nn.Flatten(), nn.Linear(784, 64), nn.ReLU(), nn.Linear(64, 10))
    outputs = train(network, network, collate_fn, epochs=25)(held_out)
    confidence, guesses = outputs.softmax(dim=1).max(dim=1)  # the top probability, and its class
    correct = guesses == truth
    scores[name] = correct.float().mean(), confidence[correct].mean(), confidence[~correct].mean()
    print(
        name.ljust(12),
        "accuracy {:.0%}; confidence {:.0%} if right, {:.0%} if not".format(*scores[name]),
    )

assert abs(scores["mixup"][0] - scores["no mixup"][0]) < 0.08
assert scores["mixup"][2] < scores["no mixup"][2] - 0.05
assert scores["drawn twice"][0] > 0.6 > scores["drawn twice"][1]

# %% [markdown]
# On so small a task mixup does little for accuracy. What it changes is that the network is less
# confident when it is wrong. The bug costs only a few points of accuracy, so it is easy to miss,
# but it leaves the network unsure even when it is right.
#
# ## The version to use at work
#
# `PadCollator` pads along the first axis, which is just what boxes need. For an image, name the
# axes of its height and width. Its mask is then a pixel mask.

# %%
for_scenes = course_lib.PadCollator(
    {"image": 0, "boxes": 0, "classes": -100}, axis={"image": (1, 2)}, mask=("image", "boxes")
)
from_library = for_scenes([{key: s[key] for key in ("image", "boxes", "classes")} for s in few])

assert torch.equal(from_library["image"], batch["pixel_values"])
assert torch.equal(from_library["boxes"], batch["boxes"])
assert torch.equal(from_library["classes"], batch["classes"])
assert torch.equal(from_library["boxes_mask"], batch["box_mask"])
{key: list(value.shape) for key, value in from_library.items()}

# %% [markdown]
# `padding_invariance` runs lesson 06's test for you: each sample alone, then in a batch.


# %%
def masked_canvas(images):
    values, sizes = on_canvas(images)
    return values, make_mask(sizes, *values.shape[2:])


scene_images = [sample["image"] for sample in few]
for masked in (True, False):
    model = partial(classifier, mask_layers=masked, mask_pooling=masked)
    report = course_lib.padding_invariance(model, scene_images, masked_canvas)
    errors = [finding for finding in report.findings if finding.severity == "error"]
    print(f"masked: {masked!s:5}  output depends on the batch: {bool(errors)}")
    assert bool(errors) != masked

# %% [markdown]
# Outside the workbook, Pillow's `convert("RGB")` does the first step. torchvision's `transforms.v2`
# moves boxes along with their image, and has a `MixUp`. A Hugging Face model's image processor
# resizes, normalises and pads as that model expects.
#
# ## Quiz

# %%
quiz("12")

# %% [markdown]
# ## Recap
#
# | To | Write |
# |---|---|
# | get one layout | `permute(2, 0, 1)`, never `reshape`; make every picture RGB in the Dataset |
# | get one size | stretch or crop in the Dataset, or pad in the collator and return a pixel mask |
# | normalise | measure real pixels only, and leave the padding at 0 |
# | pool | shrink the mask along with the features, then take a masked mean |
# | batch boxes | keep a list, or pad with a mask and class -100; allow for no boxes |
# | make boxes relative | divide x by the picture's own width, and y by its own height |
# | mix samples | one draw for both image and target, and only in training |
#
# In the docs:
# [interpolate](https://docs.pytorch.org/docs/stable/generated/torch.nn.functional.interpolate.html),
# [F.pad](https://docs.pytorch.org/docs/stable/generated/torch.nn.functional.pad.html),
# [Beta](https://docs.pytorch.org/docs/stable/distributions.html#beta),
# [MixUp](https://docs.pytorch.org/vision/stable/generated/torchvision.transforms.v2.MixUp.html),
# [DETR](https://huggingface.co/docs/transformers/model_doc/detr).
#
# Next: [13 · Audio, graphs and mixed inputs](13_audio_graphs_mixed.ipynb), where lengths change on
# the way through a model, and one kind of batch needs no padding at all.

# %% tags=["nbval-ignore-output"]
progress("12")
