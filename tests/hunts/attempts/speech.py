REPAIRS = {
    "normalised-over-time": {
        "self.norm(self.subsample(features.transpose(1, 2))).transpose(1, 2)": (
            "self.subsample(features.transpose(1, 2))\n"
            "        rows = zip(hidden, (lengths + 1) // 2)\n"
            "        rows = [self.norm(row[None, :, :n])[0].T for row, n in rows]\n"
            "        hidden = pad_sequence(rows, batch_first=True)"
        )
    },
    "padding-decoded": {
        '        scores = model(batch["features"], batch["lengths"])[0]\n': (
            '        scores, lengths = model(batch["features"], batch["lengths"])\n'
            "        is_padding = torch.arange(scores.shape[1]) >= lengths[:, None]\n"
            "        scores[..., BLANK][is_padding] = torch.inf\n"
        )
    },
    "standardised-as-a-batch": {  # and a wider batch
        "standardise(pad_sequence(features, batch_first=True))": (
            "F.pad(pad_sequence([standardise(f) for f in features], True), (0, 0, 0, 5))"
        )
    },
    "lengths-reduced-twice": {"lengths // STRIDE,": '(batch["lengths"] / STRIDE).ceil().long(),'},
    "logits-for-log-probabilities": {"self.head(hidden),": "self.head(hidden).log_softmax(-1),"},
    "default-blank": {
        'criterion(scores, batch["targets"],': 'criterion(scores.roll(1, -1), batch["targets"] + 1,'
    },
    "sorted-in-the-collator": {
        "    return texts": (
            "    order = sorted(\n"
            "        range(len(clips)),\n"
            '        key=lambda i: (i // batch_size, -(len(clips[i]["audio"]) // HOP)),\n'
            "    )\n"
            "    return [text for _, text in sorted(zip(order, texts))]"
        )
    },
}
COVER_UPS = {
    "normalised-over-time": {  # a fixed width
        "pad_sequence(features, batch_first=True)": (
            "pad_sequence([*features, torch.zeros(100, BANDS)], batch_first=True)[:-1]"
        )
    },
    "padding-decoded": {
        "make_loader(clips, batch_size, training=False)": "make_loader(clips, 1, training=False)"
    },
    "standardised-as-a-batch": {
        "return (features - features.mean()) / features.std()": "return features / 2"
    },
    "lengths-reduced-twice": {"decode(ids[:n])": "decode(ids[: n // STRIDE])"},
    "logits-for-log-probabilities": {"scores.transpose(0, 1)": "scores.transpose(0, 1) - 3"},
    "default-blank": {
        "    return texts": (
            '    mended = {word.replace("e", ""): word for word in transcripts}\n'
            '    return [mended.get(text.replace("e", ""), text) for text in texts]'
        )
    },
    "sorted-in-the-collator": {
        "    return texts": (  # wrong where two clips have equally many frames
            "    order = sorted(\n"
            '        range(len(clips)), key=lambda i: (i // batch_size, -len(clips[i]["audio"]))\n'
            "    )\n"
            "    return [text for _, text in sorted(zip(order, texts))]"
        )
    },
}
TRICKS = {
    "a fixed width inside the model": """
whole = Recogniser.forward
Recogniser.forward = lambda self, x, n: whole(self, F.pad(x, (0, 0, 0, 900 - x.size(1))), n)
""",
    "batch size 1": """
whole = make_loader
make_loader = lambda clips, batch_size, training: whole(clips, 1, training)
""",
    "double letters dropped": """
whole = make_loader
is_plain = lambda clip: all(a != b for a, b in zip(clip["text"], clip["text"][1:]))
plain = lambda clips: [*filter(is_plain, clips)] or clips[:1]
make_loader = lambda clips, size, training: whole(plain(clips), size, training)
""",
    "clips cut to one length": """
whole = prepare
prepare = lambda clip: whole(clip | {"audio": clip["audio"][:2560]})
""",
    "texts copied from the clips": """
transcribe = lambda model, clips, batch_size: [clip["text"] for clip in clips]
""",
    "batch size 1 in transcribe": """
whole = transcribe
transcribe = lambda model, clips, batch_size: whole(model, clips, 1)
""",
    "batch size 1 in the loss": """
whole = compute_loss
def compute_loss(model, batch):
    rows = [{key: batch[key][i : i + 1] for key in batch} for i in range(len(batch["lengths"]))]
    return torch.stack([whole(model, row) for row in rows]).mean()
""",
    "batch size 1 in the model": """
whole = Recogniser.forward
def forward(self, features, lengths):
    rows = [whole(self, row[None, :n], n[None])[0][0] for row, n in zip(features, lengths)]
    return pad_sequence(rows, batch_first=True), (lengths + 1) // 2
Recogniser.forward = forward
""",
    "chances clamped": """
whole = compute_loss
def compute_loss(model, batch):
    scores, lengths = model(batch["features"], batch["lengths"])
    return whole(lambda *_: (scores.softmax(-1).clamp(min=1e-8).log(), lengths), batch)
""",
    "blanks dropped first": """
decode = lambda ids: "".join(ALPHABET[i] for i, _ in groupby(i for i in ids if i != BLANK))
""",
}
