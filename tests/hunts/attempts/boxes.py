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
    "always-mirrored": {"if self.flip:": "if self.flip and Random().choice([False, True]):"},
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
    "always-mirrored": {"flip=training": "flip=False"},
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
}
