"""Lesson 12: images."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from random import Random
from statistics import fmean, pstdev, stdev
from typing import Any

import numpy as np
import torch
from torch import Tensor

from course_lib.checking.cases import floats, ints, padded, random_floats
from course_lib.checking.compare import first_difference, same
from course_lib.checking.exercise import Exercise, Inputs, Lesson, Mistake, Question, Trial, Wrong
from course_lib.checking.nested import copy_of
from course_lib.checking.render import lines_of, table
from course_lib.checking.symptoms import describe

Sizes = list[list[int]]

# rgb-tensor


def _picture_cases(rng: Random) -> Iterator[Inputs]:
    # A side of 3 or 4 can be taken for the channels, and a side of 1 can be squeezed away.
    awkward = [(3, 3, 3), (5, 3), (3, 4), (4, 3, 4), (2, 1, 3), (1, 1), (1, 1, 4), (3, 2, 4)]
    for shape in [(1, 2, 3), (2, 5), (1, 2, 4), (2, 5, 3), *awkward]:
        values = rng.sample(range(5, 250), int(np.prod(shape)))
        yield {"picture": np.array(values, dtype=np.uint8).reshape(shape)}
    yield {"picture": np.array([[0, 1]], dtype=np.uint8)}  # dark, and not already scaled
    yield {"picture": np.array([[255], [0]], dtype=np.uint8)}
    yield {"picture": np.array([[[0, 1, 1]]], dtype=np.uint8)}
    yield {"picture": np.array([[[9, 9, 255, 0], [0, 7, 0, 255]]], dtype=np.uint8)}


def _rgb(picture: np.ndarray) -> Tensor:
    rows = [[p if picture.ndim == 3 else [p] * 3 for p in row] for row in picture.tolist()]
    return floats([[[pixel[c] / 255 for pixel in row] for row in rows] for c in range(3)])


RGB_TENSOR = Exercise(
    id="rgb-tensor",
    cases=_picture_cases,
    expected=_rgb,
    mistakes=[
        Mistake(
            "reshaped",
            "The shape is right, but the pixels are scrambled. reshape and view keep the numbers "
            "in their order. The channel axis has to be moved.",
            when=lambda t: same(t.expected.permute(1, 2, 0).reshape_as(t.expected), t.got, 1e-4),
        ),
        Mistake(
            "sides-swapped",
            "Yours is [3, W, H]. Swapping the first axis with the last also turns rows into "
            "columns. Move the channels, and keep the other two in order.",
            when=lambda t: same(t.expected.mT, t.got, 1e-4),
        ),
        Mistake(
            "channels-last",
            "The channels are still last. torch's layers want them first.",
            when=lambda t: t.got.shape == t.expected.permute(1, 2, 0).shape != t.expected.shape,
        ),
        Mistake(
            "not-scaled",
            "Your values still run from 0 to 255. Every uint8 picture needs dividing, even a "
            "very dark one.",
            when=lambda t: same(t.expected * 255, t.got.float(), 1e-4),
        ),
        Mistake(
            "scaled-by-brightest",
            "You divide by this picture's brightest value, so night would be as bright as day. "
            "Use the same scale for every picture.",
            when=lambda t: same(t.expected / t.expected.max(), t.got, 1e-4),
        ),
        Mistake(
            "divided-by-256",
            "You divide by 256, so white falls short of 1. The largest uint8 is 255.",
            gives=lambda picture: _rgb(picture) * 255 / 256,
        ),
        Mistake(
            "grey-not-copied",
            "This picture is grey, and yours has not become three channels. It would not stack "
            "beside a colour one.",
            when=lambda t: (
                t.inputs["picture"].ndim == 2 and t.got.numel() * 3 == t.expected.numel()
            ),
        ),
        Mistake(
            "alpha-kept",
            "The fourth channel is alpha. Keep only the first three.",
            when=lambda t: (
                t.got.shape == (4, *t.expected.shape[1:]) and t.inputs["picture"].shape[2] == 4
            ),
        ),
    ],
    hints=(
        "What tells a grey picture from a colour one, even when it is 3 pixels wide?",
        "Count the axes. With two, make three copies along a new first axis. With three, move the "
        "last axis to the front and keep three channels.",
        "`torch.tensor(picture) / 255` is float32. Then `.repeat(3, 1, 1)`, or "
        "`.permute(2, 0, 1)` and a slice.",
    ),
)


# pixel-mask


def _canvases(rng: Random) -> Iterator[tuple[Sizes, int, int]]:
    yield [[1, 3], [2, 2]], 2, 3
    yield [[2, 3], [1, 1], [2, 1]], 2, 3
    yield [[1, 2]], 3, 4  # a batch of one, on a canvas larger than it needs
    yield [[1, 1]], 1, 1
    yield [[3, 1], [2, 3], [1, 2]], 3, 3  # with every axis alike, a wrong one raises nothing
    yield [[rng.randint(1, 5), rng.randint(1, 4)] for _ in range(4)], 5, 4


def _real(sizes: Any, height: int, width: int, inside: Callable[..., bool] | None = None) -> Tensor:
    inside = inside or (lambda y, x, h, w: y < h and x < w)
    return torch.tensor(
        [
            [[inside(y, x, int(h), int(w)) for x in range(width)] for y in range(height)]
            for h, w in sizes
        ]
    )


PIXEL_MASK = Exercise(
    id="pixel-mask",
    cases=lambda rng: ({"sizes": ints(s), "height": h, "width": w} for s, h, w in _canvases(rng)),
    expected=_real,
    on_device=("sizes",),
    mistakes=[
        Mistake(
            "sides-swapped",
            "You read each size as width, then height. Sizes follow the shape: height comes first.",
            gives=partial(_real, inside=lambda y, x, h, w: y < w and x < h),
        ),
        Mistake(
            "either-side",
            "You keep a pixel if its row or its column is real. Both have to be.",
            gives=partial(_real, inside=lambda y, x, h, w: y < h or x < w),
        ),
        Mistake(
            "one-too-many",
            "Each image is one row and one column too large. A height of 2 ends at row 1.",
            gives=partial(_real, inside=lambda y, x, h, w: y <= h and x <= w),
        ),
        Mistake(
            "canvas-ignored",
            "Your mask is as large as the largest image. The canvas may be larger, so use height "
            "and width.",
            gives=lambda sizes, height, width: _real(sizes, *sizes.amax(0).tolist()),
        ),
    ],
    hints=(
        "Which two comparisons tell you that the pixel in row y and column x is real?",
        "Make one length mask for the rows, `[B, H]`, and one for the columns, `[B, W]`. A pixel "
        "is real where both are True.",
        "`torch.arange(height, device=...) < sizes[:, :1]` gives the rows. Join `[B, H, 1]` and "
        "`[B, 1, W]` with `&`.",
    ),
)


# channel-stats


def _image_cases(rng: Random) -> Iterator[Inputs]:
    images = floats([[[[2, 6, 9]], [[0, 4, 9]]], [[[7, 9, 9]], [[8, 9, 9]]]])
    yield {"images": images, "mask": _real([[1, 2], [1, 1]], 1, 3)}
    for channels, (sizes, height, width) in zip([3, 1, 3, 2, 3, 3], _canvases(rng)):
        images = random_floats(rng, len(sizes), channels, height, width)
        yield {"images": images, "mask": _real(sizes, height, width)}
    yield {"images": floats([[[[0, 3, 1e6]]]]), "mask": _real([[1, 2]], 1, 3)}  # a real black pixel
    yield {"images": random_floats(rng, 1, 2, 2, 3), "mask": _real([[1, 2]], 2, 3).flip(1, 2)}
    # Real pixels that hold the usual fillers, and do not make a rectangle.
    images = floats([[[[0, 7, 1], [-1, -100, -7]]]])
    yield {"images": images, "mask": ints([[[1, 0, 1], [1, 1, 0]]]).bool()}


def _stats(
    images: Tensor, mask: Tensor, spread: Callable[[list[float]], float] = pstdev
) -> tuple[Tensor, Tensor]:
    values, places = images.tolist(), mask.nonzero().tolist()
    channels = [[values[b][c][y][x] for b, y, x in places] for c in range(images.shape[1])]
    return floats(list(map(fmean, channels))), floats(list(map(spread, channels)))


def _mean_of_images(images: Tensor, mask: Tensor) -> Tensor:
    each = [torch.stack(_stats(image[None], real[None])) for image, real in zip(images, mask)]
    return torch.stack(each).mean(0)


def _padding_in_spread(images: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
    mean = _stats(images, mask)[0]
    gaps = images * mask[:, None] - mean[:, None, None]
    return mean, (gaps.square().sum((0, 2, 3)) / mask.sum()).sqrt()


CHANNEL_STATS = Exercise(
    id="channel-stats",
    cases=_image_cases,
    expected=_stats,
    parts=("mean", "std"),
    on_device=("images", "mask"),
    tolerance=1e-3,
    mistakes=[
        Mistake(
            "mask-ignored",
            "That is over every pixel, padding included.",
            gives=lambda images, mask: _stats(images, torch.ones_like(mask)),
        ),
        Mistake(
            "zeros-counted",
            "You set the padding to zero, but those zeros are still counted as pixels.",
            gives=lambda images, mask: _stats(images * mask[:, None], torch.ones_like(mask)),
        ),
        Mistake(
            "mean-of-images",
            "You measure each image and then average, so a pixel of a small image weighs more. "
            "Pool the real pixels of the whole batch first.",
            gives=_mean_of_images,
        ),
        Mistake(
            "padding-in-spread",
            "A zeroed pixel is still some way from the mean, and you add that distance in. Apply "
            "the mask after you subtract the mean.",
            gives=_padding_in_spread,
        ),
        Mistake(
            "one-less",
            "You divide by one less than the number of pixels, as torch's std does by default. "
            "Pass correction=0.",
            gives=partial(_stats, spread=lambda v: stdev(v) if len(v) > 1 else torch.nan),
        ),
        Mistake(
            "std-first",
            "The two are right, but the wrong way round. torch.std_mean gives the std first.",
            gives=lambda images, mask: _stats(images, mask)[::-1],
        ),
        Mistake(
            "variance",
            "That is the variance. The standard deviation is its square root.",
            gives=partial(_stats, spread=lambda values: pstdev(values) ** 2),
        ),
    ],
    hints=(
        "If you had a table with a row for each real pixel and a column for each channel, what "
        "would be left to do?",
        "Indexing with a mask keeps the True elements, but the mask has to match the first axes. "
        "Move the channels out of the way.",
        "`images.permute(0, 2, 3, 1)[mask]` is `[pixels, C]`. Take `mean` and `std` over `dim=0`.",
    ),
)


# normalise-real


def _normalise_cases(rng: Random) -> Iterator[Inputs]:
    for case in _image_cases(rng):
        channels = case["images"].shape[1]
        mean, std = rng.sample([1, 2, 3, -1], channels), rng.sample([0.5, 2, 4], channels)
        yield {**case, "mean": floats(mean), "std": floats(std)}


def _normalised(
    images: Tensor,
    mask: Tensor,
    mean: Tensor,
    std: Tensor,
    filler: Callable[[float, float, float], float] = lambda value, mean, std: 0,
) -> Tensor:
    result, real, means, stds = images.tolist(), mask.tolist(), mean.tolist(), std.tolist()
    for b, c, y, x in product(*map(range, images.shape)):
        value, m, s = result[b][c][y][x], means[c], stds[c]
        result[b][c][y][x] = (value - m) / s if real[b][y][x] else filler(value, m, s)
    return floats(result)


NORMALISE_REAL = Exercise(
    id="normalise-real",
    cases=_normalise_cases,
    expected=_normalised,
    on_device=("images", "mask", "mean", "std"),
    mistakes=[
        Mistake(
            "mask-ignored",
            "The padding has been normalised along with the picture. It has to end up as 0.",
            gives=partial(_normalised, filler=lambda value, mean, std: (value - mean) / std),
        ),
        Mistake(
            "masked-first",
            "You zero the padding and then subtract the mean, which moves it off zero again. "
            "Apply the mask last.",
            gives=partial(_normalised, filler=lambda value, mean, std: -mean / std),
        ),
        Mistake(
            "padding-kept",
            "You leave the padding as it came, and it did not come as zeros.",
            gives=partial(_normalised, filler=lambda value, mean, std: value),
        ),
        Mistake(
            "mask-across-channels",
            "Your mask is [B, H, W], so its batch axis lines up with the channels, and one image "
            "gets another's mask. Give it a channel axis: [B, 1, H, W].",
            gives=lambda images, mask, mean, std: (
                _normalised(images, torch.ones_like(mask), mean, std) * mask
            ),
        ),
    ],
    hints=(
        "Which axis of `[B, C, H, W]` does a `[C]` tensor line up with, if you do nothing?",
        "Broadcasting works from the right. The mean and std need two more axes at the end, and "
        "the mask one where the channels are. Normalise first, and mask last.",
        "`mean[:, None, None]` is `[C, 1, 1]`, and `mask[:, None]` is `[B, 1, H, W]`.",
    ),
)


# box-collate


def _box_cases(rng: Random) -> Iterator[Inputs]:
    def sample(count: int) -> Inputs:
        boxes = [sorted(n / 2 for n in rng.sample(range(1, 40, 3), 4)) for _ in range(count)]
        return {"boxes": floats(boxes).reshape(-1, 4), "classes": ints(rng.sample(range(9), count))}

    for counts in ([1, 2], [2], [1, 1], [2, 0], [0, 3, 1], [0, 0], [4, 2, 5, 1]):
        yield {"samples": [sample(count) for count in counts]}
    blank = {"boxes": floats([[0, 0, 0, 0], [0, 0, 2, 3]]), "classes": ints([3, 0])}
    yield {"samples": [blank, sample(1)]}
    twins = {"boxes": floats([[1, 1, 2, 2], [1, 1, 2, 2]]), "classes": ints([1, 1])}
    yield {"samples": [twins, sample(3), blank]}
    yield {"samples": [{"image": torch.ones(1, n, 2), **sample(n)} for n in (2, 1)]}


def _box_batch(samples: list[Inputs], no_class: int = -100) -> dict[str, Tensor]:
    boxes, classes = ([sample[key].tolist() for sample in samples] for key in ("boxes", "classes"))
    shape = len(samples), max(map(len, boxes))
    return {
        "boxes": floats(padded(boxes, [0] * 4)).reshape(*shape, 4),
        "classes": ints(padded(classes, no_class)),
        "box_mask": ints(padded([[1] * len(row) for row in classes], 0)).bool(),
    }


def _hides_boxes_with_zeros(trial: Trial) -> bool:
    boxes, classes, real = (trial.expected[key] for key in ("boxes", "classes", "box_mask"))
    by_value = classes > 0, boxes.any(2), boxes.all(2)
    got = trial.got["box_mask"]
    return not same(real, got) and any(same(mask, got) for mask in by_value)


BOX_COLLATE = Exercise(
    id="box-collate",
    cases=_box_cases,
    expected=_box_batch,
    forbids=("course_lib.batching.collator",),
    mistakes=[
        Mistake(
            "class-zero-filler",
            "Your padding boxes have class 0, which is a real class. A loss would teach the model "
            "to find one in the corner of every sparse picture.",
            gives=partial(_box_batch, no_class=0),
        ),
        Mistake(
            "mask-from-values",
            "A real box is hidden. Its class or its edges may be 0, so the values cannot tell you "
            "what is padding. Count each sample's boxes before you pad.",
            when=_hides_boxes_with_zeros,
        ),
        Mistake(
            "empty-dropped",
            "A sample with no boxes has lost its row, so later boxes would be paired with the "
            "wrong image. Give it a row of padding.",
            gives=lambda samples: _box_batch([s for s in samples if len(s["boxes"])]),
        ),
    ],
    hints=(
        "If a box is a token and its four numbers are that token's vector, what is this task?",
        "Pad the boxes and the classes along their first axis, each with its own pad value. The "
        "mask is a length mask, made from the number of boxes in each sample.",
        "`nn.utils.rnn.pad_sequence` takes `[n, 4]` tensors too. Give it `batch_first=True`, and "
        "`padding_value=-100` for the classes.",
    ),
)


# relative-boxes


def _relative_cases(rng: Random) -> Iterator[Inputs]:
    yield {"boxes": floats([[[2, 1, 6, 4]]]), "sizes": ints([[4, 8]])}
    for batch, count in [(2, 1), (2, 2), (3, 2), (4, 4), (2, 0)]:
        sizes = [[h, h + rng.choice([-4, 4])] for h in rng.sample(range(10, 60, 10), batch)]
        edges = [sorted(rng.sample(range(1, 7), 4)) for _ in range(batch * count)]
        yield {"boxes": floats(edges).reshape(batch, count, 4), "sizes": ints(sizes)}
    yield {"boxes": floats([[[0, 0.5, 1.5, 2], [0, 0, 0, 0]]]), "sizes": ints([[2, 5]])}
    yield {"boxes": floats([[[0, 0, 1, 1]], [[0, 0, 1, 1]]]), "sizes": ints([[1, 1], [2, 4]])}


def _relative(boxes: Tensor, sizes: Tensor) -> Tensor:
    rows = [
        [[left / w, top / h, right / w, bottom / h] for left, top, right, bottom in row]
        for row, (h, w) in zip(boxes.tolist(), sizes.tolist())
    ]
    return floats(rows).reshape(boxes.shape)


RELATIVE_BOXES = Exercise(
    id="relative-boxes",
    cases=_relative_cases,
    expected=_relative,
    on_device=("boxes", "sizes"),
    mistakes=[
        Mistake(
            "sides-swapped",
            "You divide x by the height and y by the width. A box starts with x, but a size "
            "starts with the height. On square pictures this bug never shows.",
            gives=lambda boxes, sizes: _relative(boxes, sizes.flip(1)),
        ),
        Mistake(
            "canvas-size",
            "You divide by the largest size in the batch, so a box would change with the rest "
            "of its batch. Use each picture's own.",
            gives=lambda boxes, sizes: _relative(boxes, sizes.amax(0).expand_as(sizes)),
        ),
        Mistake(
            "sizes-across-boxes",
            "Your divisors are [B, 4], so their batch axis lines up with the boxes, N. Give them "
            "an axis in the middle: [B, 1, 4].",
            gives=lambda boxes, sizes: boxes / sizes[:, [1, 0, 1, 0]],
        ),
    ],
    hints=(
        "Of left, top, right and bottom, which are measured across, and which down?",
        "Each picture needs four divisors: width, height, width, height. All its boxes share them.",
        "`sizes[:, [1, 0, 1, 0]]` is `[B, 4]`. Index it with `[:, None]` before you divide.",
    ),
)


# mixup-collate

# Weights are counted only in a large batch, where a sample is seldom its own partner.
_LARGE, _CALLS = 12, 80


def _mixup_cases(rng: Random) -> Iterator[Inputs]:
    def case(labels: list[int], classes: int, alpha: float, *shape: int) -> Inputs:
        # Each image is brightest at a place of its own, so none is a blend of the others.
        images = random_floats(rng, len(labels), *shape, scale=1).abs()
        images.flatten(1).diagonal().fill_(4)
        return {"samples": list(zip(images, labels)), "num_classes": classes, "alpha": alpha}

    yield case([2, 0, 1], 3, 8.0, 1, 1, 3)
    yield case([1], 3, 1.0, 1, 1, 2)
    yield case([0, 0], 2, 1.0, 1, 2, 1)
    yield case([1, 0, 1, 1], 5, 1.0, 2, 2, 4)  # a class twice, and the last classes absent
    for alpha in (8.0, 0.1):
        yield case(rng.sample(range(_LARGE), _LARGE), _LARGE, alpha, 3, 2, 2)


def _mix_repeatedly(answer: Any, samples: list[Any], num_classes: int, alpha: float) -> list[Any]:
    calls = _CALLS if len(samples) == _LARGE else 8
    results, before = [], copy_of(samples)
    for call in range(calls):
        results.append(answer(samples, num_classes, alpha))
        if call == 0 and not same(before, samples):  # Later calls would get other samples.
            break
    return results


def _require_form(result: Any, images: Tensor, targets: Tensor) -> None:
    difference = first_difference((images, targets), result, torch.inf)
    if difference and difference.kind != "values":
        wrong = describe(difference, (images, targets), result, ("images", "targets"), 0)
        if difference.path == (1,) and difference.kind == "shape":
            wrong.advice = "Each target is a one-hot row with a place for every class, present "
            wrong.advice += "in this batch or not. Class ids themselves cannot be blended."
        # There is no one right value to show beside the learner's.
        raise Wrong(wrong.mistake, wrong.headline, wrong.advice)


def _blend_errors(got: Tensor, own: Tensor, shares: Tensor) -> Tensor:
    """[calls, B, B]: how far row i is from own[i] blended with shares[:, i, j] of own[j]."""
    blends = own[:, None] + shares[..., None] * (own[None] - own[:, None])
    return (got[:, :, None] - blends).abs().amax(-1).nan_to_num(torch.inf)


def _partner_shares(trial: Trial) -> Tensor:
    """[calls, B]: each row's share of its partner. Raises unless every row is a true blend."""
    samples, classes = trial.inputs["samples"], trial.inputs["num_classes"]
    images = torch.stack([image for image, _ in samples])
    targets = floats([[label == c for c in range(classes)] for _, label in samples])
    for result in trial.got:
        _require_form(result, images, targets)
    got_images, got_targets = (torch.stack(part).detach().flatten(2) for part in zip(*trial.got))
    own = images.flatten(1)
    steps = own[None] - own[:, None]
    along = ((got_images - own)[:, :, None] * steps).sum(-1)
    shares = (along / steps.square().sum(-1).clamp(min=1e-9)).clamp(0, 1)
    image_errors = _blend_errors(got_images, own, shares)
    errors, partners = image_errors.maximum(_blend_errors(got_targets, targets, shares)).min(-1)
    if (errors <= 1e-3).all():
        return shares.gather(2, partners[..., None])[..., 0]

    nearest = image_errors.amin(-1)
    is_blend = bool((nearest <= 1e-3).all())
    call, row = divmod(int((errors if is_blend else nearest).argmax()), len(samples))
    shown = {f"your images[{row}]": lines_of(got_images[call, row])}
    if not is_blend:
        raise Wrong(
            "not-a-blend",
            f"in call {call + 1}, images[{row}] is not a blend of sample {row} and one partner.",
            "It should be w times that sample's image plus 1 - w times one other, with one w for "
            "all the pixels, and both images just as they are in `samples`.",
            table(shown),
        )
    partners = image_errors.argmin(-1, keepdim=True)
    shares = shares.gather(2, partners)
    needed = targets + shares * (targets[partners[..., 0]] - targets)
    partner, share, matching = int(partners[call, row]), float(shares[call, row]), needed[call, row]
    shown = {"target needed": lines_of(matching), "your target": lines_of(got_targets[call, row])}
    made_of = f"{1 - share:.0%} sample {row} and {share:.0%} sample {partner}"
    made_of = made_of if share > 1e-3 else f"sample {row} alone"
    headline = f"in call {call + 1}, images[{row}] is {made_of}, but targets[{row}] is not."
    if (got_targets == targets).all():
        advice = "You blend the images and leave the targets as they were. Blend both."
        raise Wrong("targets-not-mixed", headline, advice, table(shown))
    is_one_class = (needed - targets).abs().amax(-1) < 1e-3
    falls_short = (got_targets.sum(-1) < 0.999) & (got_targets * (1 - targets) == 0).all(-1)
    if (is_one_class & falls_short)[errors > 1e-3].all():
        advice = (
            "The target does not add up to 1. When sample and partner share a class, their weights "
            "must be added: did the second overwrite the first?"
        )
        raise Wrong("weight-overwritten", headline, advice, table(shown))
    advice = (
        "A target must blend the one-hot rows in the same way as its image blends the pictures: "
        "the same partner and the same two weights, drawn once for both."
    )
    raise Wrong("targets-disagree", headline, advice, table(shown))


def _verify_mixup(trial: Trial) -> None:
    shares, alpha = _partner_shares(trial), trial.inputs["alpha"]
    if shares.shape[1] < _LARGE:
        return
    minor = shares.minimum(1 - shares)
    if minor.max() < 1e-3:
        advice = "Each row needs some of another sample. Print the partners and the weights."
        raise Wrong("not-mixed", f"in {_CALLS} calls, nothing was blended.", advice)
    if len(minor.amax(1).round(decimals=3).unique()) < 5:
        advice = "Draw a new weight in every call, and not from a fixed seed."
        raise Wrong("same-weight", f"in {_CALLS} calls, the weight hardly changed.", advice)
    # Beta gives a mean minor share of 0.40 at alpha 8 and 0.06 at 0.1. Both limits are over six
    # standard errors away, and a uniform weight, at 0.25, is far outside both.
    found, usual = float(minor.mean()), 0.4 if alpha > 1 else 0.06
    if not (0.31 < found < 0.46 if alpha > 1 else found < 0.16):
        raise Wrong(
            "wrong-weights",
            f"the smaller weight averages {found:.2f}, but with alpha = {alpha} it should be "
            f"near {usual}.",
            "Draw from a Beta distribution, with alpha as both of its parameters, and give nearly "
            "every row a partner other than itself.",
        )


MIXUP_COLLATE = Exercise(
    id="mixup-collate",
    cases=_mixup_cases,
    run=_mix_repeatedly,
    parameters=("samples", "num_classes", "alpha"),
    verify=_verify_mixup,
    hints=(
        "Which two random things must a row's image and its target agree on?",
        "Stack the images, and make the labels one-hot. Draw one weight and one order of the rows. "
        "Then blend each tensor with a reordered copy of itself.",
        "`F.one_hot(labels, num_classes)`, `torch.distributions.Beta(alpha, alpha).sample()` and "
        "`torch.randperm(len(samples))`.",
    ),
)


LESSON = Lesson(
    exercises=[
        RGB_TENSOR,
        PIXEL_MASK,
        CHANNEL_STATS,
        NORMALISE_REAL,
        BOX_COLLATE,
        RELATIVE_BOXES,
        MIXUP_COLLATE,
    ],
    predictions={
        "reshape-channels": Question(
            "`cat` has shape `[75, 113, 3]`. What does `cat.reshape(3, 75, 113)` give?",
            {
                "The cat, channels first": "The shape says so, but no number has moved.",
                "An error": "There are as many numbers as before, and reshape asks no more.",
                "A scrambled picture": "The first third of the numbers, of all three colours, "
                "becomes the red channel. Nothing raises.",
            },
            right="A scrambled picture",
        ),
        "two-convolutions": Question(
            "The canvas is 0 outside the cat, and each convolution pads with 0. When do the "
            "outputs at the cat's pixels first differ?",
            {
                "After one layer": "The first layer sees zeros beyond the edge in both cases.",
                "After two layers": "The first layer's output is not 0 in the padding, and the "
                "second layer reads it.",
                "They never do": "They would not if the padding stayed 0, but a layer writes to "
                "every position.",
            },
            right="After two layers",
        ),
    },
    quiz=[
        Question(
            "Training stops at a different step in each run: `stack` got `[3, 224, 224]` and "
            "`[1, 224, 224]`. What is the best repair?",
            {
                "Pad the channels with zeros": "It would stack, but every grey picture would "
                "turn red.",
                "Convert to RGB in the Dataset": "One picture is grey, and shuffling moves it "
                "about. Copying its channel needs no other sample.",
                "Set `drop_last=True` on the loader": "The batch is not short. One of its "
                "samples has another shape.",
            },
            right="Convert to RGB in the Dataset",
        ),
        Question(
            "Why not make the pixel mask with `images.sum(dim=1) != 0`?",
            {
                "Real pixels can be black": "The background of every picture of clothes would be "
                "taken for padding. The sizes record what you added.",
                "It has the wrong shape": "It is `[B, H, W]`, as it should be. Its values are "
                "the trouble.",
                "It is not a bool tensor": "A comparison gives bool. It is just False in too "
                "many places.",
            },
            right="Real pixels can be black",
        ),
        Question(
            "You change the collator to put each picture in the middle of the canvas. What else "
            "has to change?",
            {
                "Only the pixel mask": "It does move. But boxes in pixels are measured from the "
                "top left corner, which has moved too.",
                "The mean and the std": "They come from the real pixels, which are the same.",
                "The mask and the boxes": "Both say where things are on the canvas. Padding only "
                "at the bottom and the right is what spared the boxes.",
            },
            right="The mask and the boxes",
        ),
        Question(
            "Your data set is stored class by class, and you use mixup with `shuffle=False`. What "
            "happens to the targets?",
            {
                "They no longer add up to 1": "The weights are still `w` and `1 - w`.",
                "Nearly all stay one-hot": "Partners come from the same batch, and so from the "
                "same class. A collator can only mix what the sampler gives it.",
                "They blend as they did before": "That needs two classes in one batch, which now "
                "happens only where one class ends.",
            },
            right="Nearly all stay one-hot",
        ),
    ],
)
