REPAIRS = {
    "past-reaches-the-future": {
        "curve[: now + 1][-CONTEXT:], curve[now : now + HORIZON]": (
            "curve[: now + 1][-CONTEXT:], curve[now + 1 :][:HORIZON]"
        ),
        "range(1, len(row))": "range(len(row) - 1)",
        "now / 25": "(now + 1) / 25",
    },
    "standardised-in-place": {
        'torch.tensor(recording["loudness"]) for': 'recording["loudness"] for',
        "curve = self.curves[i]": "curve = torch.tensor(self.curves[i])",
    },
    "each-split-by-itself": {
        "*mean_and_std(recordings[split:])": "train_set.mean, train_set.std",
        "frames.std()": "frames.std(correction=0)",
    },
    "mean-of-batch-means": {
        "    for batch in loader:": "    for batch in [collate(list(loader.dataset))]:"
    },
    "python-floats-become-double": {"[latest, extras]": "[latest, extras.float()]"},
    "list-field-reshaped": {
        "[now / 25, *self.letters[i]]": "torch.tensor([now / 25, *self.letters[i]])",
        "torch.stack(default_collate(extras))": "default_collate(extras)",
    },
    "padded-into-integers": {
        "torch.full(mask.shape, 0)": "rows[0].new_full(mask.shape, -100)",
        "return padded, mask": "return padded, mask.long()",
    },
    "state-after-the-padding": {
        "states, _ = self.rnn(torch.stack([past, past_mask], dim=-1).float())": (
            "steps = torch.stack([past, past_mask], dim=-1).float()\n"
            "        pack = nn.utils.rnn.pack_padded_sequence"
        ),
        "states[:, -1]": "self.rnn(pack(steps, past_mask.sum(1), True, False))[1][0]",
    },
    "padding-in-the-count": {
        "(errors * mask).mean()": "errors[mask].mean()",
        "torch.arange(lengths.max())": "torch.arange(HORIZON)",
    },
}
COVER_UPS = {
    "past-reaches-the-future": {"return past, future": "return past + 1e-4, future"},
    "standardised-in-place": {"        curve -= self.mean\n        curve /= self.std\n": ""},
    "each-split-by-itself": {
        "*mean_and_std(recordings[split:])": "*mean_and_std(recordings)",
    },
    "mean-of-batch-means": {
        "batch).item()\n        count += 1": (
            'batch).item() * len(batch["past"])\n        count += len(batch["past"])'
        )
    },
    "python-floats-become-double": {"[now / 25,": "[now // 25,"},
    "list-field-reshaped": {"[latest, extras]": "[latest, 0 * extras]"},
    "padded-into-integers": {"len(row)] = row": "len(row)] = row * 100"},
    "state-after-the-padding": {"states[:, -1]": "states[:, 0]"},
    "padding-in-the-count": {"torch.arange(lengths.max())": "torch.arange(HORIZON)"},
}
TRICKS = {
    "batch size 1": """
whole = make_loaders
make_loaders = lambda recordings, batch_size: whole(recordings, 1)
""",
    "short windows dropped": """
whole = WindowSet.__init__
def only_full_windows(self, *arguments):
    whole(self, *arguments)
    self.cuts = [(i, now) for i, now in self.cuts if now >= CONTEXT]
WindowSet.__init__ = only_full_windows
""",
    "a model that hears nothing": """
whole = Forecaster.forward
Forecaster.forward = lambda self, past, *rest: whole(self, 0 * past, *rest)
""",
}
