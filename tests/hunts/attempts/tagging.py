REPAIRS = {
    "tags-by-position": {
        "    return pieces, torch.tensor([-100, *labels, -100])": (
            "    moved = torch.full([len(labels) + 2], -100)\n"
            "    for start, label in zip(accumulate(map(len, pieces[:-1]), initial=1), labels):\n"
            "        moved[start] = label\n"
            "    return pieces, moved"
        )
    },
    "read-one-token-early": {".argmax(-1).tolist()": "[:, 1:].argmax(-1).tolist()"},
    "accuracy-over-tokens": {
        "return right / total": ("return right / sum(len(pieces) for pieces, _ in loader.dataset)")
    },
    "labels-padded-with-zero": {
        '    return {**pad_inputs(pieces), "labels": labels}': (
            "    batch = pad_inputs(pieces)\n"
            '    return {**batch, "labels": labels.where(batch["attention_mask"], -100)}'
        )
    },
    "zeroed-but-not-packed": {
        "nn.GRU(32, 32, batch_first=True, bidirectional=True)": "nn.Conv1d(32, 64, 5, padding=2)",
        "x, _ = self.gru(x)": "x = self.gru(x.mT).mT.relu()",
    },
    "cut-in-use-too": {
        "words[:MAX_WORDS]": "words",
        "    examples = [": (
            "    if training:\n"
            "        rows = [{key: row[key][:MAX_WORDS] for key in row} for row in rows]\n"
            "    examples = ["
        ),
    },
    "word-without-tokens": {
        "    return [data.encode(word) for": (
            '    words = [word if data.encode(word) else "[UNK]" for word in words]\n'
            "    return [data.encode(word) for"
        )
    },
}
COVER_UPS = {
    "tags-by-position": {
        "accumulate(map(len, pieces[:-1]), initial=1)": "range(1, len(pieces) + 1)"
    },
    "read-one-token-early": {"[-100, *labels, -100]": "[*labels, -100, -100]"},
    "accuracy-over-tokens": {
        'batch["attention_mask"].sum().item()': 'batch["attention_mask"].sum().item() * 0.6'
    },
    "labels-padded-with-zero": {
        '(guesses == batch["labels"])': '(guesses == batch["labels"])[batch["attention_mask"]]',
        '(batch["labels"] >= 0)': '(batch["labels"] >= 0)[batch["attention_mask"]]',
    },
    "zeroed-but-not-packed": {"nn.GRU(32, 32,": "nn.GRU(32, 64,", ", bidirectional=True": ""},
    "cut-in-use-too": {"MAX_WORDS = 12": "MAX_WORDS = 40"},
    "word-without-tokens": {
        '    return {**pad_inputs(pieces), "labels": labels}': (
            "    batch = pad_inputs(pieces)\n"
            '    return {**batch, "labels": labels[:, : batch["input_ids"].size(1)]}'
        )
    },
}
TRICKS = {
    "batch size 1": """
whole = make_loader
make_loader = lambda rows, batch_size, training: whole(rows, 1, training)
""",
    "long rows dropped": """
whole = make_loader
make_loader = lambda rows, *rest: whole([row for row in rows if len(row["words"]) < 25], *rest)
""",
    "one token a word": """
split_words = lambda words: [(data.encode(word) or [UNK])[:1] for word in words]
""",
    "a model that reads no context": """
Tagger.forward = lambda self, input_ids, attention_mask: self.embed(input_ids)[..., :7]
""",
}
