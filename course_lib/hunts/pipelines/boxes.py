"""Images of mixed sizes with any number of boxes, and a network that names what is in each box."""

from itertools import product
from random import Random
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F

from course_lib.hunts.parts import Fault, Pipeline, Symptom, promise, require

STATEMENT = """
This pipeline learns to name what is in a box, as the second stage of an object detector does. The
scenes are derived: Fashion-MNIST pictures laid on blank canvases, with some tiny boxes added to
stand for stray clicks. A scene is a dict with a grey uint8 `image` `[H, W]`, a list of `boxes` and
a list of their `labels`. A box is its left, top, right and bottom, in pixels.

- `make_loader(scenes, batch_size, training)` gives batches with `images` `[B, 1, H, W]`, from 0 to
  1, and for all the batch's `K` boxes `rois` `[K, 5]` and `labels` `[K]`.
- A row of `rois` (regions of interest) is the index of the box's image in the batch, and then its
  left, top, right and bottom as fractions of the `W` and `H` of `images`.
- `BoxClassifier()` takes `images` and `rois`, and gives each box a score for each class.
"""

SET_UP = """
from random import Random

import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.data import DataLoader, Dataset

from course_lib import data

pictures, picture_labels, CLASSES = data.fashion_images()


def make_scene(rng, items):
    rows, columns = rng.randint(1, 3), rng.randint(2, 4)
    image, boxes, labels = torch.zeros(32 * rows, 32 * columns, dtype=torch.uint8), [], []
    for cell in rng.sample(range(rows * columns), min(rng.randint(0, 5), rows * columns)):
        left, top = 32 * (cell % columns) + rng.randint(0, 4), 32 * (cell // columns) + 2
        if rng.random() < 0.2:  # a stray click
            boxes.append([left, top, left + 2, top + 2])
            labels.append(rng.randrange(len(CLASSES)))
        item = rng.choice(items)
        image[top : top + 28, left : left + 28] = pictures[item]
        boxes.append([left, top, left + 28, top + 28])
        labels.append(picture_labels[item])
    return {"image": image, "boxes": boxes, "labels": labels}


scene_rng = Random(0)
train_scenes = [make_scene(scene_rng, range(1100)) for _ in range(400)]
valid_scenes = [make_scene(scene_rng, range(1100, 1500)) for _ in range(160)]


def train(model, loader, epochs):
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    for _ in range(epochs):
        for batch in loader:
            optimizer.zero_grad()
            F.cross_entropy(model(batch["images"], batch["rois"]), batch["labels"]).backward()
            optimizer.step()
    return model


def predict(model, loader):
    return torch.cat([model(batch["images"], batch["rois"]).argmax(-1) for batch in loader])


def evaluate(model, loader):
    right = [model(b["images"], b["rois"]).argmax(-1) == b["labels"] for b in loader]
    return torch.cat(right).float().mean().item()
"""

CODE = """
LONGER_SIDE, MIN_BOX, CROP = 64, 4, 12


class Scenes(Dataset):
    def __init__(self, scenes, flip):
        self.images = [scene["image"] for scene in scenes]
        self.boxes = [torch.tensor(scene["boxes"]).float().reshape(-1, 4) for scene in scenes]
        self.labels = [torch.tensor(scene["labels"]) for scene in scenes]
        self.flip = flip

    def __len__(self):
        return len(self.images)

    def __getitem__(self, index):
        image, boxes, labels = self.images[index], self.boxes[index], self.labels[index]
        scale = LONGER_SIDE / max(image.shape)
        height, width = (round(side * scale) for side in image.shape)
        image = F.interpolate(image[None, None] / 255, (height, width), mode="bilinear")[0]
        boxes = boxes * scale
        if self.flip and torch.rand(1) < 0.5:
            image = image.flip(-1)
            boxes[:, [0, 2]] = width - boxes[:, [2, 0]]
        keep = (boxes[:, 2:] - boxes[:, :2] >= MIN_BOX).all(dim=1)
        return {"image": image, "boxes": boxes[keep], "labels": labels[keep]}


def collate(samples):
    heights, widths = zip(*(sample["image"].shape[1:] for sample in samples))
    images = torch.zeros(len(samples), 1, max(heights), max(widths))
    for canvas, sample, height, width in zip(images, samples, heights, widths):
        canvas[:, :height, :width] = sample["image"]
    rois, labels = [], []
    for i, sample in enumerate(samples):
        height, width = images.shape[-2:]
        for (x1, y1, x2, y2), label in zip(sample["boxes"].tolist(), sample["labels"].tolist()):
            rois.append([i, x1 / width, y1 / height, x2 / width, y2 / height])
            labels.append(label)
    rois, labels = torch.tensor(rois).reshape(-1, 5), torch.tensor(labels).long()
    return {"images": images, "rois": rois, "labels": labels}


def make_loader(scenes, batch_size, training):
    dataset = Scenes(scenes, flip=training)
    return DataLoader(dataset, batch_size, shuffle=training, collate_fn=collate)


class BoxClassifier(nn.Module):
    def __init__(self):
        super().__init__()
        self.hidden = nn.Linear(CROP * CROP, 128)
        self.head = nn.Linear(128, len(CLASSES))

    def forward(self, images, rois):
        steps = (torch.arange(CROP) + 0.5) / CROP
        ys = torch.lerp(rois[:, 2:3], rois[:, 4:5], steps)[:, :, None].expand(-1, CROP, CROP)
        xs = torch.lerp(rois[:, 1:2], rois[:, 3:4], steps)[:, None, :].expand(-1, CROP, CROP)
        grid = 2 * torch.stack([xs, ys], dim=-1) - 1
        crops = F.grid_sample(images[rois[:, 0].long()], grid, align_corners=False)
        return self.head(self.hidden(crops.flatten(1) - 0.3).relu())
"""

SIZES = [(32, 64), (64, 32), (48, 64), (64, 40), (64, 64)]  # after resizing
ZOOMS = [3, 2, 0.5, 1]  # how many times that size a scene is, before resizing
SHADE = 10  # Scene n has a background of SHADE * (n + 1), by which it is known in a batch.
UNKNOWN = "an image did not look as any of the scenes should."


class _Case(NamedTuple):
    """A scene, and what should become of it when it is not mirrored."""

    scene: dict[str, Any]
    image: torch.Tensor
    boxes: list[list[float]]
    labels: list[int]


def _picture(number: int, height: int, width: int) -> torch.Tensor:
    image = torch.full((height, width), SHADE * (number + 1), dtype=torch.uint8)
    image[height // 2 :, : width // 4] = 255  # so that a mirror image can be told
    return image


def _case(rng: Random, number: int, count: int) -> _Case:
    (height, width), zoom = SIZES[number % len(SIZES)], ZOOMS[number % len(ZOOMS)]
    boxes = []
    for _ in range(count):
        left, top = rng.randint(2, width - 15), rng.randint(2, height - 15)
        box = [left, top, left + rng.randint(7, 12), top + rng.randint(7, 12)]
        boxes.append([int(zoom * edge + rng.random() * zoom) for edge in box])
    if count and zoom != 3:  # A third is not exact in floating point, and a limit has to be.
        at_the_limits = [[2, 6, 6, 10], [0, 0, width, height]]
        boxes += [[int(zoom * edge) for edge in box] for box in at_the_limits]
    labels = [rng.randrange(10) for _ in boxes]
    boxes, labels = boxes + boxes[:1], labels + labels[:1]
    edge, short, long = int(4 * zoom), int(8 * zoom) - 1, int(14 * zoom)
    given = list(zip(boxes, labels))
    if number % 3 == 1:  # A box that is just too narrow comes first, and one just too low later.
        other = (sum(labels[:1]) + 1) % 10
        given.insert(-1, ([edge, edge, long, short], other))
        given.insert(0, ([edge, edge, short, long], other))
    scene = {
        "image": _picture(number, int(zoom * height), int(zoom * width)),
        "boxes": [box for box, _ in given],
        "labels": [label for _, label in given],
    }
    resized = [[edge / zoom for edge in box] for box in boxes]
    return _Case(scene, _picture(number, height, width) / 255, resized, labels)


def _cases(rng: Random, total: int) -> list[_Case]:
    """Two in seven have no box to keep, and the first is one of them."""
    counts = [0 if number % 7 in (0, 4) else rng.randint(1, 3) for number in range(total)]
    return [_case(rng, number, count) for number, count in enumerate(counts)]


def _loader(parts: Any, cases: list[_Case], batch_size: int, training: bool) -> Any:
    return parts.make_loader([case.scene for case in cases], batch_size, training)


class _Arrival(NamedTuple):
    number: int
    is_mirrored: bool
    has_its_boxes: bool


def _arrival(batch: Any, row: int, cases: list[_Case]) -> _Arrival:
    canvas = batch["images"][row, 0]
    number = round(float(canvas[0, 0]) * 255 / SHADE) - 1
    require(0 <= number < len(cases), UNKNOWN)
    _, image, boxes, labels = cases[number]
    height, width = image.shape
    require(canvas.shape[0] >= height and canvas.shape[1] >= width, "an image came too small.")
    gaps = [(canvas[:height, :width] - view).abs().mean() for view in (image, image.flip(1))]
    require(min(gaps) < 0.02, UNKNOWN)
    is_mirrored = bool(gaps[1] < gaps[0])
    if is_mirrored:
        boxes = [[width - right, top, width - left, bottom] for left, top, right, bottom in boxes]
    own = batch["rois"][:, 0] == row
    pixels = batch["rois"][own, 1:] * torch.tensor([canvas.shape[1], canvas.shape[0]] * 2)
    fits = batch["labels"][own].tolist() == labels and bool(
        ((pixels - torch.tensor(boxes).reshape(-1, 4)).abs() < 0.6).all()
    )
    return _Arrival(number, is_mirrored, fits)


def _epoch(loader: Any, cases: list[_Case]) -> list[_Arrival]:
    return [_arrival(batch, row, cases) for batch in loader for row in range(len(batch["images"]))]


def _require_boxes(epoch: list[_Arrival], when: str) -> None:
    wrong = sum(not arrival.has_its_boxes for arrival in epoch)
    require(not wrong, f"{wrong} of {len(epoch)} images had other boxes or labels in {when}.")


def _require_a_fair_coin(parts: Any) -> None:
    """Draws more only while the share is in doubt, which keeps the usual check short."""
    strip = {"image": _picture(0, 2, 64), "boxes": [], "labels": []}
    loader, mirrored = parts.make_loader([strip] * 64, 64, True), 0
    for total in range(64, 385, 64):
        count = sum(int((batch["images"][:, 0, 1, 63] > 0.5).sum()) for batch in loader)
        require(0 < count < 64, f"{count} of a training batch's 64 images were mirrored.")
        mirrored += count
        if abs(mirrored / total - 0.5) < 0.07:
            return
    share = mirrored / total  # The limit is 4.7 standard deviations.
    require(abs(share - 0.5) < 0.12, f"{share:.0%} of {total} training images were mirrored.")


@promise(
    "An epoch holds every scene once, even one with no boxes, in batches of `batch_size`. Only "
    "the last may be shorter."
)
def _every_scene_once(parts: Any, rng: Random) -> None:
    cases = _cases(rng, 7)
    for training in (False, True):
        sizes = [len(batch["images"]) for batch in _loader(parts, cases, 3, training)]
        require(sizes == [3, 3, 1], f"7 scenes at batch size 3 came in batches of {sizes}.")


@promise(
    "Outside training, images come in order. Each is resized so that its longer side is 64, with "
    "its proportions kept, and lies at the top left of its place in `images`."
)
def _images_arrive_whole(parts: Any, rng: Random) -> None:
    cases = _cases(rng, 8)
    epoch = _epoch(_loader(parts, cases, 5, False), cases)
    require([seen.number for seen in epoch] == list(range(8)), "the scenes came in another order.")
    require(not any(seen.is_mirrored for seen in epoch), "an image came mirrored.")


@promise(
    "In every epoch, an image has its own boxes and labels, in their order, and each box marks the "
    "same part of the picture as before. Only boxes that are under 4 pixels wide or high after "
    "resizing are left out."
)
def _boxes_follow_their_image(parts: Any, rng: Random) -> None:
    cases = _cases(rng, 11)
    loader = _loader(parts, cases, 5, False)  # The last batch is one flat scene.
    for number in (1, 2):
        _require_boxes(_epoch(loader, cases), f"epoch {number}")
    cases[6] = _case(rng, 6, 110)
    # Batches of one kind only: flat, tall, and with no boxes.
    alike = _loader(parts, [cases[number] for number in (2, 5, 6, 8, 0, 4)], 2, False)
    _require_boxes(_epoch(alike, cases), "batches of 2")


@promise(
    "In training, every epoch mixes all the scenes in a new order, and mirrors each one left to "
    "right with a chance of one half, drawn afresh for that scene. The rest is as above."
)
def _training_varies(parts: Any, rng: Random) -> None:
    cases = _cases(rng, 13)
    loader = _loader(parts, cases, 5, True)
    epochs = [_epoch(loader, cases) for _ in range(3)]
    for number, epoch in enumerate(epochs, 1):
        numbers = sorted(seen.number for seen in epoch)
        require(numbers == list(range(13)), "an epoch did not hold those scenes.")
        _require_boxes(epoch, f"training epoch {number}")
    firsts = {frozenset(seen.number for seen in epoch[:5]) for epoch in epochs}
    require(len(firsts) > 1, "three epochs began with the same batch.")
    _require_a_fair_coin(parts)
    mirrored = {frozenset(seen.number for seen in epoch if seen.is_mirrored) for epoch in epochs}
    require(len(mirrored) > 1, "three epochs mirrored the same scenes.")


@promise(
    "A box's scores depend on what lies inside it, and not on the rest of its image, the rest of "
    "its batch, or the amount of padding."
)
def _scores_are_the_boxs_own(parts: Any, rng: Random) -> None:
    model = parts.BoxClassifier().eval()
    noise = torch.Generator().manual_seed(rng.getrandbits(32))

    @torch.no_grad()
    def scores(images: torch.Tensor, boxes: list[list[int]]) -> torch.Tensor:
        height, width = images.shape[2:]
        return model(images, torch.tensor(boxes) / torch.tensor([1, *[width, height] * 2]))[-1]

    image = torch.rand(1, 1, 32, 64, generator=noise)
    left, top = rng.randint(36, 44), rng.randint(4, 10)
    box = [left, top, left + 14, top + 16]
    alone = scores(image, [[0, *box]])
    # With a margin, since a crop may blend in the pixels next to its box.
    around = (0, slice(top - 2, top + 18), slice(left - 2, left + 16))
    for size in ((64, 64), (72, 96)):
        others = torch.rand(3, 1, *size, generator=noise)
        others[2][around] = image[0][around]
        gap = float((scores(others, [[0, 3, 5, 20, 30], [2, *box]]) - alone).abs().max())
        require(gap < 1e-4, f"a score moved by {gap:.2g} when only things outside the box changed.")
    for y, x in product((top, top + 8), (left, left + 7)):
        changed = image.clone()
        changed[0, 0, y + 1 : y + 7, x + 1 : x + 6] = 0
        is_same = F.l1_loss(scores(changed, [[0, *box]]), alone) < 1e-6
        require(not is_same, "blanking a part of a box changed none of its scores.")


LOW_ACCURACY = Symptom(
    report="A network of this size should name about 75% of the validation boxes rightly. Ours is "
    "well short of that.",
    cell="""
torch.manual_seed(0)
model = train(BoxClassifier(), make_loader(train_scenes, 16, training=True), epochs=4)
accuracy = evaluate(model, make_loader(valid_scenes, 32, training=False))
print(f"validation accuracy: {accuracy:.0%}")
""",
    figure="accuracy",
    healthy=0.75,
    words="Validation accuracy was {faulty:.0%}, against {healthy:.0%}.",
)
SERVED_DIFFERENTLY = Symptom(
    report="The shop's app sends one photo at a time, and the catalogue job sends 32. With the "
    "same weights, they give many boxes different names.",
    cell="""
torch.manual_seed(0)
model = train(BoxClassifier(), make_loader(train_scenes, 16, training=True), epochs=3)
app = predict(model, make_loader(valid_scenes, 1, training=False))
catalogue = predict(model, make_loader(valid_scenes, 32, training=False))
differing = (app != catalogue).float().mean().item()
print(f"they disagree on {differing:.0%} of {len(app)} boxes")
""",
    figure="differing",
    words="The app and the catalogue job disagreed on {faulty:.0%} of the boxes.",
)
EARLY_PEAK = Symptom(
    report="Early stopping always picks the first epoch. We have tried more data and a smaller "
    "network against the overfitting, and neither helps.",
    cell="""
torch.manual_seed(0)
model, loader = BoxClassifier(), make_loader(train_scenes, 16, training=True)
valid_loader = make_loader(valid_scenes, 32, training=False)
for epoch in range(1, 4):
    accuracy = evaluate(train(model, loader, epochs=1), valid_loader)
    print(f"after epoch {epoch}: validation accuracy {accuracy:.0%}")
""",
    figure="accuracy",
    healthy=0.75,
    words="After three epochs, validation accuracy was {faulty:.0%}, against {healthy:.0%}.",
)
BETTER_ON_UNSEEN = Symptom(
    report="The model does far better on the validation batches than on the batches that it was "
    "trained on. It has no dropout, and we expected the two to be close.",
    cell="""
torch.manual_seed(0)
loader = make_loader(train_scenes, 16, training=True)
model = train(BoxClassifier(), loader, epochs=3)
accuracy = evaluate(model, loader)
unseen = evaluate(model, make_loader(valid_scenes, 32, training=False))
print(f"training accuracy: {accuracy:.0%}, validation accuracy: {unseen:.0%}")
""",
    figure="accuracy",
    healthy=0.78,
    words="Training accuracy was {faulty:.0%}, against {healthy:.0%}.",
)
FEW_BOXES = Symptom(
    report="The training log counts the boxes that the loss was taken over. Stray clicks aside, "
    "it should match the annotations. It is far lower, and never the same twice.",
    cell="""
torch.manual_seed(0)
annotated = sum(box[2] - box[0] > 2 for scene in train_scenes for box in scene["boxes"])
loader = make_loader(train_scenes, 16, training=True)
for epoch in range(1, 4):
    counted = sum(len(batch["labels"]) for batch in loader)
    print(f"epoch {epoch}: {counted} boxes of {annotated}")
share = counted / annotated
""",
    figure="share",
    healthy=1,
    words="The third epoch trained on {faulty:.0%} of the boxes.",
)

FAULTS = [
    Fault(
        name="edges-not-swapped",
        kind="coverage",
        lesson="12",
        edit={"width - boxes[:, [2, 0]]": "width - boxes[:, [0, 2]]"},
        symptom=FEW_BOXES,
        shows=0.47,
        experiment="Count the boxes with `training=False` too. Then load one scene ten times in "
        "training, and look at its image beside its boxes.",
        stage="The boxes are gone before the collator. Print them after each step of the dataset.",
        cause="Mirroring turns a box's left edge into its right edge, and the two were not "
        "swapped. Every mirrored box had a negative width, so the filter for tiny boxes took it.",
        cost="Half of each epoch's boxes are lost, and the model never sees a mirrored one. A "
        "full detector would learn that mirrored objects are background.",
        source="https://github.com/Nota-NetsPresso/netspresso-trainer/issues/196",
    ),
    Fault(
        name="scaled-in-place",
        kind="shared-state",
        lesson="01",
        edit={"boxes = boxes * scale": "boxes *= scale"},
        symptom=EARLY_PEAK,
        shows=0.25,
        experiment="Leave the model as it is after one epoch, and evaluate it three times with "
        "the same loader.",
        stage="Read one sample of the dataset three times. Does reading leave it as it was?",
        cause="`*=` scaled the stored boxes, so every epoch scaled them again. The image was "
        "resized afresh each time.",
        cost="Only the first epoch is right. After it the boxes creep towards a corner. Workers "
        "that restart each epoch hide it, because each changes its own copy.",
        source="https://github.com/backtime92/CRAFT-Reimplementation/issues/101",
    ),
    Fault(
        name="labels-not-filtered",
        kind="alignment",
        lesson="12",
        edit={'"labels": labels[keep]}': '"labels": labels}'},
        symptom=LOW_ACCURACY,
        shows=0.51,
        experiment="Score each validation scene by itself. What do the worst scenes have in "
        "common?",
        stage="Take one of those scenes from the dataset, and print the shape of each field.",
        cause="Tiny boxes were taken out, and their labels were left in. `zip` stops at the "
        "shorter list, so nothing raised.",
        cost="Every box that follows a stray click in its scene gets an earlier box's label, in "
        "training and in validation.",
        source="https://github.com/albumentations-team/albumentations/issues/1999",
    ),
    Fault(
        name="mirrored-on-the-wrong-axis",
        kind="types",
        lesson="12",
        edit={"image.flip(-1)": "torch.fliplr(image)"},
        symptom=BETTER_ON_UNSEEN,
        shows=0.37,
        experiment="Score the training scenes through a loader with `training=False`. Then load "
        "one scene ten times in training, and draw its boxes on its image.",
        stage="The boxes are where they should be. Follow the image through the dataset, with its "
        "shape at each step.",
        cause="`fliplr` reverses axis 1. That is the width of an `[H, W]` or `[H, W, C]` image, "
        "but the height of this `[C, H, W]` one. The image was turned upside down, and its boxes "
        "were mirrored left to right.",
        cost="In half of the training scenes, the boxes hold another object or none. The other "
        "half still teaches the model, so validation looks passable.",
        source="https://github.com/harvard-edge/cs249r_book/pull/1113",
    ),
    Fault(
        name="numbered-without-the-empty",
        kind="order",
        lesson="12",
        edit={"enumerate(samples):": 'enumerate(s for s in samples if len(s["boxes"])):'},
        symptom=SERVED_DIFFERENTLY,
        shows=0.69,
        experiment="Find the smallest batch in which a box changes its name. What is special "
        "about the other scene?",
        stage="Each sample is right. Print that batch's `rois`, and say what each column means.",
        cause="Scenes with no boxes were skipped before the scenes were numbered, but their "
        "images stayed in the batch.",
        cost="Every box after a batch's first empty scene is cut from another image. Data in "
        "which every image has a box never shows it.",
        source="https://github.com/eriklindernoren/PyTorch-YOLOv3/issues/243",
    ),
    Fault(
        name="fractions-of-the-picture",
        kind="lengths",
        lesson="12",
        edit={"images.shape[-2:]": 'sample["image"].shape[-2:]'},
        symptom=SERVED_DIFFERENTLY,
        shows=0.44,
        experiment="Draw a flat scene's boxes on its place in `images`, alone and then in a batch "
        "with a tall scene.",
        stage="Each sample is right. What does a 1.0 in `rois` mean to the code that writes it, "
        "and to the code that reads it?",
        cause="The boxes were made fractions of their own picture, and the model reads them as "
        "fractions of the padded batch.",
        cost="The more padding a picture gets, the further its boxes slide off their objects. "
        "With one picture at a time, nothing is wrong.",
        source="https://github.com/huggingface/transformers/issues/28153",
    ),
    Fault(
        name="rows-before-columns",
        kind="types",
        lesson="12",
        edit={"torch.stack([xs, ys], dim=-1)": "torch.stack([ys, xs], dim=-1)"},
        symptom=LOW_ACCURACY,
        shows=0.23,
        experiment="Make a scene with one object, far to the right. Does blanking that object "
        "change its scores?",
        stage="The batches are right. Look at the crops that the model cuts from them.",
        cause="`grid_sample` takes each point as x and then y, though a tensor's shape has height "
        "before width. It was given y first.",
        cost="Each crop comes from the other side of the diagonal. A box on the diagonal still "
        "holds its object, so the model learns a little, and a test with a centred box passes.",
        source="https://github.com/lucidrains/deformable-attention/issues/6",
    ),
]

PIPELINE = Pipeline(
    title="What is in this box?",
    lesson="12",
    statement=STATEMENT,
    set_up=SET_UP,
    code=CODE,
    parts=("make_loader", "BoxClassifier"),
    promises=[
        _every_scene_once,
        _images_arrive_whole,
        _boxes_follow_their_image,
        _training_varies,
        _scores_are_the_boxs_own,
    ],
    faults=FAULTS,
    pairs=[
        ("fractions-of-the-picture", "edges-not-swapped"),
        ("scaled-in-place", "labels-not-filtered"),
    ],
)
