import random

import numpy as np
import torch
import torch.nn.functional as F
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import default_collate

import course_lib
from tests.answers import equivalent, right, wrong

# rgb-tensor


def three_channels(picture):
    return np.dstack([picture] * 3)[:, :, :3] if picture.ndim == 2 else picture[:, :, :3]


def scaled(picture):
    return torch.tensor(three_channels(picture)) / 255


right("rgb-tensor")(lambda p: scaled(p).movedim(-1, 0))
right("rgb-tensor")(lambda p: (torch.tensor(np.atleast_3d(p).T[:3]) / 255).mT.expand(3, -1, -1))
equivalent("rgb-tensor", "pixels = torch.Tensor(picture) / 255")
wrong("rgb-tensor", "reshaped", "scrambled")(lambda p: scaled(p).reshape(3, *p.shape[:2]))
wrong("rgb-tensor", "sides-swapped", "[3, W, H]")(lambda p: scaled(p).transpose(0, 2))
wrong("rgb-tensor", "channels-last", "still last")(scaled)
wrong("rgb-tensor", "not-scaled", "0 to 255")(lambda p: scaled(p).movedim(-1, 0) * 255)
wrong("rgb-tensor", "not-scaled", "very dark")(
    lambda p: scaled(p).movedim(-1, 0) * (1 if p.max() > 1 else 255)
)
wrong("rgb-tensor", "scaled-by-brightest", "same scale")(
    lambda p: scaled(p).movedim(-1, 0) / scaled(p).max()
)
wrong("rgb-tensor", "grey-not-copied", "is grey")(
    lambda p: torch.tensor(np.atleast_3d(p)).movedim(-1, 0)[:3] / 255
)
wrong("rgb-tensor", "alpha-kept", "alpha")(
    lambda p: torch.tensor(p if p.ndim == 3 else three_channels(p)).movedim(-1, 0) / 255
)
wrong("rgb-tensor", "dtype", "float64")(
    lambda p: torch.tensor(three_channels(p) / 255).movedim(-1, 0)
)


@wrong("rgb-tensor", "divided-by-256", "is 255")
def counts_the_levels(picture):
    pixels = torch.tensor(picture)
    channels = pixels.repeat(3, 1, 1) if pixels.ndim == 2 else pixels.permute(2, 0, 1)[:3]
    return channels / 256


@wrong("rgb-tensor", "lost-axis", "size 1")
def squeezes_after_dropping_alpha(picture):
    pixels = scaled(picture).movedim(-1, 0)
    return pixels.squeeze(2) if picture.shape[2:] == (4,) else pixels


# pixel-mask


@right("pixel-mask")
def paints_rectangles(sizes, height, width):
    mask = sizes.new_zeros(len(sizes), height, width, dtype=torch.bool)
    for row, (h, w) in zip(mask, sizes):
        row[:h, :w] = True
    return mask


@right("pixel-mask")
def compares_coordinates(sizes, height, width):
    places = torch.cartesian_prod(torch.arange(height), torch.arange(width)).to(sizes.device)
    return (places < sizes[:, None]).all(-1).view(-1, height, width)


def either_side(sizes, height, width):
    rows, columns = map(course_lib.length_mask, sizes.T, (height, width))
    return rows[:, :, None] | columns[:, None]


wrong("pixel-mask", "either-side", "Both")(either_side)
wrong("pixel-mask", "sides-swapped", "height comes first")(
    lambda s, h, w: paints_rectangles(s.flip(1), h, w)
)
wrong("pixel-mask", "one-too-many", "too large")(lambda s, h, w: paints_rectangles(s + 1, h, w))
wrong("pixel-mask", "canvas-ignored", "may be larger")(
    lambda s, h, w: paints_rectangles(s, *s.amax(0))
)
wrong("pixel-mask", "inverted", "inverted")(lambda s, h, w: ~paints_rectangles(s, h, w))
wrong("pixel-mask", "device", "device=")(lambda s, h, w: paints_rectangles(s.cpu(), h, w))


# channel-stats


@right("channel-stats")
def by_sums_of_squares(images, mask):
    kept = images * mask[:, None]
    mean = kept.sum((0, 2, 3)) / mask.sum()
    return [mean, (kept.square().sum((0, 2, 3)) / mask.sum() - mean**2).sqrt()]


def real_pixels(images, mask):
    return images.transpose(0, 1)[:, mask]


def plain_stats(images):
    return torch.std_mean(images, (0, 2, 3), correction=0)[::-1]


right("channel-stats")(lambda x, m: torch.std_mean(real_pixels(x, m), 1, unbiased=False)[::-1])
wrong("channel-stats", "mask-ignored", "padding included")(lambda x, m: plain_stats(x))
wrong("channel-stats", "zeros-counted", "still counted")(lambda x, m: plain_stats(x * m[:, None]))
wrong("channel-stats", "one-less", "correction=0")(
    lambda x, m: torch.std_mean(real_pixels(x, m), 1)[::-1]
)
wrong("channel-stats", "std-first", "wrong way round")(
    lambda x, m: torch.std_mean(real_pixels(x, m), 1, correction=0)
)
wrong("channel-stats", "variance", "square root")(
    lambda x, m: torch.var_mean(real_pixels(x, m), 1, correction=0)[::-1]
)


@wrong("channel-stats", "mean-of-images", "small image")
def image_by_image(images, mask):
    means, stds = zip(*(by_sums_of_squares(x[None], m[None]) for x, m in zip(images, mask)))
    return torch.stack(means).mean(0), torch.stack(stds).mean(0)


@wrong("channel-stats", "padding-in-spread", "after you subtract")
def masks_only_once(images, mask):
    kept = images * mask[:, None]
    mean = kept.sum((0, 2, 3)) / mask.sum()
    return mean, (((kept - mean.view(-1, 1, 1)) ** 2).sum((0, 2, 3)) / mask.sum()).sqrt()


@wrong("channel-stats", "values", "should be")
def marks_the_padding(images, mask):
    channels = [c[c != -100] for c in images.masked_fill(~mask[:, None], -100).transpose(0, 1)]
    stds, means = zip(*(torch.std_mean(channel, correction=0) for channel in channels))
    return torch.stack(means), torch.stack(stds)


# normalise-real


def shifted(images, mean, std):
    return ((images.movedim(1, -1) - mean) / std).movedim(-1, 1)


right("normalise-real")(lambda x, m, mean, std: shifted(x, mean, std) * m.unsqueeze(1))
right("normalise-real")(
    lambda x, m, mean, std: shifted(torch.where(m[:, None], x, mean.view(-1, 1, 1)), mean, std)
)
equivalent("normalise-real", "return normalised.masked_fill_(~mask[:, None], 0)")
wrong("normalise-real", "mask-ignored", "end up as 0")(lambda x, m, *stats: shifted(x, *stats))
wrong("normalise-real", "masked-first", "mask last")(
    lambda x, m, *stats: shifted(x * m[:, None], *stats)
)
wrong("normalise-real", "padding-kept", "as it came")(
    lambda x, m, *stats: torch.where(m[:, None], shifted(x, *stats), x)
)
wrong("normalise-real", "mask-across-channels", "[B, 1, H, W]")(
    lambda x, m, *stats: shifted(x, *stats) * m
)
wrong("normalise-real", "broadcast", "do not broadcast")(
    lambda x, m, mean, std: (x - mean) / std * m[:, None]
)
wrong("normalise-real", "input-changed", "`images`")(
    lambda x, m, mean, std: x.sub_(mean.view(-1, 1, 1)).div_(std.view(-1, 1, 1)).mul_(m[:, None])
)


@wrong("normalise-real", "values", "should be")
def marks_the_padding_first(images, mask, mean, std):
    marked = images.masked_fill(~mask[:, None], -100)
    return shifted(images, mean, std).masked_fill(marked == -100, 0)


# box-collate


@right("box-collate")
def pads_each_sample(samples):
    most = max(len(sample["classes"]) for sample in samples)
    rows = [
        {
            "box_mask": torch.arange(most) < len(sample["boxes"]),
            "classes": F.pad(sample["classes"], (0, most - len(sample["boxes"])), value=-100),
            "boxes": torch.cat([sample["boxes"], torch.zeros(most - len(sample["boxes"]), 4)]),
        }
        for sample in samples
    ]
    return default_collate(rows)


def boxes_with(no_class=-100, is_real=lambda boxes, classes: classes >= 0):
    def box_collate(samples):
        boxes = pad_sequence([sample["boxes"] for sample in samples], True)
        classes = pad_sequence([sample["classes"] for sample in samples], True, no_class)
        return {"boxes": boxes, "classes": classes, "box_mask": is_real(boxes, classes)}

    return box_collate


right("box-collate")(boxes_with())
equivalent("box-collate", "counts = torch.Tensor([len(sample['boxes']) for sample in samples])")
wrong("box-collate", "class-zero-filler", "real class")(boxes_with(no_class=0))
wrong("box-collate", "mask-from-values", "is hidden")(boxes_with(is_real=lambda b, c: b.any(-1)))
wrong("box-collate", "mask-from-values", "is hidden")(boxes_with(is_real=lambda b, c: c > 0))
wrong("box-collate", "inverted", "inverted")(boxes_with(is_real=lambda b, c: c < 0))
wrong("box-collate", "empty-dropped", "wrong image")(
    lambda samples: pads_each_sample([sample for sample in samples if len(sample["boxes"])])
)


@wrong("box-collate", "values", "should be")
def pads_the_boxes_with_one_first(samples):
    boxes = pad_sequence([sample["boxes"] for sample in samples], True, 1)
    return {**pads_each_sample(samples), "boxes": boxes.masked_fill(boxes == 1, 0)}


# relative-boxes


@right("relative-boxes")
def divides_a_copy(boxes, sizes):
    boxes = boxes.clone()
    for row, (height, width) in zip(boxes, sizes):
        row[:, 0::2] /= width
        row[:, 1::2] /= height
    return boxes


right("relative-boxes")(lambda b, s: (b.unflatten(2, (2, 2)) / s.flip(1)[:, None, None]).flatten(2))
wrong("relative-boxes", "sides-swapped", "x by the height")(
    lambda b, s: b / s.repeat(1, 2)[:, None]
)
wrong("relative-boxes", "canvas-size", "own")(lambda b, s: b / s.amax(0).flip(0).repeat(2))
wrong("relative-boxes", "sizes-across-boxes", "[B, 1, 4]")(lambda b, s: b / s.flip(1).repeat(1, 2))
wrong("relative-boxes", "input-changed", "`boxes`")(
    lambda b, s: b.div_(s.flip(1).repeat(1, 2)[:, None])
)


# mixup-collate


def beta(alpha):
    return random.betavariate(alpha, alpha)


def rolled(tensor, w):
    return w * tensor + (1 - w) * tensor.roll(1, 0)


def shuffled(tensor, w):
    return w * tensor + (1 - w) * tensor[torch.randperm(len(tensor))]


def mixup_with(draw=beta, mix_images=rolled, mix_targets=rolled):
    def mixup_collate(samples, num_classes, alpha):
        images, labels = default_collate(samples)
        w = draw(alpha)
        return mix_images(images, w), mix_targets(torch.eye(num_classes)[labels], w)

    return mixup_collate


@right("mixup-collate")
def a_weight_for_each_row(samples, num_classes, alpha):
    images, targets = [], torch.zeros(len(samples), num_classes)
    for row, (image, label) in enumerate(samples):
        other, other_label = random.choice(samples)
        w = np.random.default_rng().beta(alpha, alpha)
        w = max(w, 1 - w)
        images.append(torch.lerp(other, image, w))
        targets[row, label] += w
        targets[row, other_label] += 1 - w
    return [torch.stack(images), targets]


def in_place(tensor, w):
    for row in range(len(tensor)):
        tensor[row] = w * tensor[row] + (1 - w) * tensor[row - 1]
    return tensor


right("mixup-collate")(mixup_with())
wrong("mixup-collate", "targets-not-mixed", "Blend both")(mixup_with(mix_targets=lambda t, w: t))
wrong("mixup-collate", "targets-disagree", "once")(mixup_with(beta, shuffled, shuffled))
wrong("mixup-collate", "targets-disagree", "same way")(
    mixup_with(mix_targets=lambda t, w: rolled(t, 1 - w))
)
wrong("mixup-collate", "not-a-blend", "just as they are")(mixup_with(beta, in_place, in_place))
wrong("mixup-collate", "not-mixed", "nothing was blended")(mixup_with(lambda alpha: 1.0))
wrong("mixup-collate", "same-weight", "every call")(mixup_with(lambda alpha: 0.7))
wrong("mixup-collate", "wrong-weights", "Beta")(mixup_with(lambda alpha: random.random()))
wrong("mixup-collate", "wrong-weights", "near 0.06")(mixup_with(lambda alpha: beta(8)))
wrong("mixup-collate", "shape", "cannot be blended")(
    mixup_with(mix_targets=lambda t, w: rolled(t.argmax(1), w))
)


@wrong("mixup-collate", "weight-overwritten", "must be added")
def writes_both_weights(samples, num_classes, alpha):
    images, labels = default_collate(samples)
    weight, partners = random.betavariate(alpha, alpha), torch.randperm(len(labels))
    targets, rows = torch.zeros(len(labels), num_classes), torch.arange(len(labels))
    targets[rows, labels] = weight
    targets[rows, labels[partners]] = 1 - weight
    return weight * images + (1 - weight) * images[partners], targets


wrong("mixup-collate", "targets-disagree", "same way")(mixup_with(mix_targets=lambda t, w: w * t))


@wrong("mixup-collate", "input-changed", "`samples`")
def blends_into_the_samples(samples, num_classes, alpha):
    images, targets = mixup_with()(samples, num_classes, alpha)
    for (image, _), blend in zip(samples, images):
        image.copy_(blend)
    return images, targets
