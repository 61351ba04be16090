REPAIRS = {
    "edges-not-swapped": {
        "        keep = (": (
            "        boxes = boxes.view(-1, 2, 2).sort(dim=1).values.view(-1, 4)\n        keep = ("
        )
    },
    "scaled-in-place": {"self.boxes[index], self": "self.boxes[index].clone(), self"},
    "labels-not-filtered": {
        '"boxes": boxes[keep],': '"boxes": boxes, "keep": keep,',
        "    rois, labels = [], []\n": (
            "    rois, labels = [], []\n"
            '    samples = [{k: s[k][s["keep"]] for k in ("boxes", "labels")} for s in samples]\n'
        ),
    },
    "mirrored-on-the-wrong-axis": {
        "torch.fliplr(image)": "torch.fliplr(image.permute(1, 2, 0)).permute(2, 0, 1)",
        "torch.rand(1) < 0.5": "Random().choice([False, True])",
    },
    "numbered-without-the-empty": {
        "rois.append([i,": "rois.append([[id(s) for s in samples].index(id(sample)),"
    },
    "fractions-of-the-picture": {  # and a wider batch, with another pad value
        "torch.zeros(len(samples), 1, max(heights), max(widths))": (
            "torch.full((len(samples), 1, 72, 80), 0.5)"
        ),
        'sample["image"].shape[-2:]': "72, 80",
    },
    "rows-before-columns": {"images[rois[:, 0].long()]": "images[rois[:, 0].long()].mT"},
}
COVER_UPS = {
    "edges-not-swapped": {
        "(boxes[:, 2:] - boxes[:, :2] >=": "((boxes[:, 2:] - boxes[:, :2]).abs() >="
    },
    "scaled-in-place": {"LONGER_SIDE / max(image.shape)": "1"},
    "labels-not-filtered": {"= 64, 4, 12": "= 64, 0, 12"},
    "mirrored-on-the-wrong-axis": {"flip=training": "flip=False"},
    "numbered-without-the-empty": {"Scenes(scenes,": 'Scenes([s for s in scenes if s["boxes"]],'},
    "fractions-of-the-picture": {
        "        height, width = (round(side * scale) for side in image.shape)\n": (
            "        height = width = LONGER_SIDE\n"
            "        scale = LONGER_SIDE / torch.tensor([image.shape[1], image.shape[0]] * 2)\n"
        )
    },
    "rows-before-columns": {
        "x1 / width, y1 / height, x2 / width, y2 / height": (
            "y1 / height, x1 / width, y2 / height, x2 / width"
        )
    },
}
TRICKS = {
    "batch size 1": """
whole = make_loader
make_loader = lambda scenes, batch_size, training: whole(scenes, 1, training)
""",
    "empty scenes dropped": """
whole = make_loader
make_loader = lambda scenes, *rest: whole([scene for scene in scenes if scene["boxes"]], *rest)
""",
    "only the last box kept": """
whole = make_loader
last = lambda scene: scene | {key: scene[key][-1:] for key in ("boxes", "labels")}
make_loader = lambda scenes, *rest: whole([last(scene) for scene in scenes], *rest)
""",
    "a model that reads nothing": """
BoxClassifier.forward = lambda self, images, rois: self.head.bias.expand(len(rois), -1)
""",
    "a box at the limit dropped": "MIN_BOX = 4.001",
    "a box just under the limit kept": "MIN_BOX = 3.5",
    "fractions of 64, whatever the batch's size": """
whole = collate
def collate(samples):
    batch = whole(samples)
    height, width = batch["images"].shape[2:]
    batch["rois"][:, 1:] *= torch.tensor([width, height] * 2) / 64
    return batch
""",
    "boxes rounded down": """
whole = collate
collate = lambda samples: whole([s | {"boxes": s["boxes"].add(1e-3).floor()} for s in samples])
""",
    "a quarter mirrored": """
whole = Scenes.__getitem__
def get(self, index):
    flip, self.flip = self.flip, self.flip and torch.rand(1) < 0.5
    sample, self.flip = whole(self, index), flip
    return sample
Scenes.__getitem__ = get
""",
    "at most 100 boxes": """
whole = collate
collate = lambda samples: whole([s | {"boxes": s["boxes"][:100]} for s in samples])
""",
    "the last labels taken for the boxes that are kept": """
whole = Scenes.__getitem__
def get(self, index):
    sample, labels = whole(self, index), self.labels[index]
    return sample | {"labels": labels[len(labels) - len(sample["boxes"]) :]}
Scenes.__getitem__ = get
""",
}
