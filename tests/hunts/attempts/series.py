REPAIRS = {
    "past-reaches-the-future": {"return past, future": "return past[:now], future"},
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
    "batch-read-as-time": {
        "[past, past_mask], dim": "[past.T, past_mask.T], dim",
        "latest = states[": "states = states.transpose(0, 1)\n        latest = states[",
    },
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
    "past-reaches-the-future": {"return past, future": "return past * (now >= CONTEXT), future"},
    "standardised-in-place": {"        curve -= self.mean\n        curve /= self.std\n": ""},
    "each-split-by-itself": {
        "*mean_and_std(recordings[split:])": "train_set.mean, mean_and_std(recordings[split:])[1]",
    },
    "mean-of-batch-means": {
        "batch).item()\n        count += 1": (
            'batch).item() * len(batch["past"])\n        count += len(batch["past"])'
        )
    },
    "batch-read-as-time": {
        "self.rnn(torch.stack([past, past_mask], dim=-1).float())": (
            "self.rnn(torch.stack([past, past_mask], dim=-1).float().view(1, -1, 2))\n"
            "        states = states.view(*past.shape, -1)"
        )
    },
    "list-field-reshaped": {"[latest, extras]": "[latest, 0 * extras]"},
    "padded-into-integers": {"(mask.shape, 0)": "(mask.shape, 0, dtype=torch.float16)"},
    "state-after-the-padding": {
        "def pad(rows)": "def pad(rows, width)",
        "lengths.max()": "width",
        "pad(pasts)": "pad(pasts, CONTEXT)",
        "pad(futures)": "pad(futures, HORIZON)",
    },
    "padding-in-the-count": {
        "torch.arange(lengths.max())": "torch.arange(HORIZON)",
        'batch["future_mask"].sum().item()': 'batch["future_mask"].numel()',
    },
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
    "a model that ignores the letters": """
whole = Forecaster.forward
Forecaster.forward = lambda self, *inputs: whole(self, *inputs[:2], inputs[2] * torch.eye(9)[0])
""",
    "zeros taken for padding in the loss": """
whole = loss_fn
loss_fn = lambda forecast, batch: whole(forecast, {**batch, "future_mask": batch["future"] != 0})
""",
    "zeros taken for padding in the model": """
whole = Forecaster.forward
Forecaster.forward = lambda self, past, past_mask, extras: whole(self, past, past != 0, extras)
""",
    "batch size 1 in evaluate": """
whole = evaluate
evaluate = lambda model, loader: whole(model, DataLoader(loader.dataset, 1, collate_fn=collate))
""",
}
