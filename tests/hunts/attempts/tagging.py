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
    "rows-left-sorted": {
        "rnn.PackedSequence(self.embed(x.data), x.batch_sizes)": (
            "rnn.PackedSequence(self.embed(x.data), *x[1:])"
        )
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
    "tags-by-position": {"accumulate(map(len, pieces), initial=1)": "range(1, len(pieces) + 2)"},
    "read-one-token-early": {"[-100, *labels, -100]": "[*labels, -100, -100]"},
    "rows-left-sorted": {
        "zip(*examples)": "zip(*sorted(examples, key=lambda example: -len(example[1])))"
    },
    "labels-padded-with-zero": {
        '(guesses == batch["labels"])': '(guesses == batch["labels"])[batch["attention_mask"]]',
        '(batch["labels"] >= 0)': '(batch["labels"] >= 0)[batch["attention_mask"]]',
    },
    "zeroed-but-not-packed": {
        "x, _ = self.gru(x)": (
            "x = self.gru(nn.functional.pad(x, (0, 0, 0, 128 - x.size(1))))[0][:, : x.size(1)]"
        )
    },
    "cut-in-use-too": {
        "words[:MAX_WORDS]": "words[:64]",
        "    examples = [": (
            "    if training:\n"
            "        rows = [{key: row[key][:MAX_WORDS] for key in row} for row in rows]\n"
            "    examples = ["
        ),
    },
    "word-without-tokens": {
        '    return {**pad_inputs(pieces), "labels": labels}': (
            "    batch = pad_inputs(pieces)\n"
            '    return {**batch, "labels": labels[:, : batch["input_ids"].size(1)]}'
        )
    },
}
TRICKS = {
    "rows put back by another sort": """
def forward(self, input_ids, attention_mask):
    lengths = attention_mask.sum(1)
    x = rnn.pack_padded_sequence(self.embed(input_ids), lengths, True, enforce_sorted=False)
    x, _ = self.gru(rnn.PackedSequence(x.data, x.batch_sizes))
    x, _ = rnn.pad_packed_sequence(x, batch_first=True, total_length=input_ids.size(1))
    return self.head(x[lengths.argsort().flip(0).argsort()])
Tagger.forward = forward
""",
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
    "a model that reads one way": """
def forward(self, input_ids, attention_mask):
    x = self.gru(self.embed(input_ids))[0][..., :32]
    return self.head(torch.cat([x, x], -1))
Tagger.forward = forward
""",
    "a fixed width in the loader": """
narrow = collate
def collate(examples):
    batch = narrow(examples)
    more = max(0, 128 - batch["labels"].size(1))
    fills = {"input_ids": PAD, "attention_mask": 0, "labels": -100}
    return {key: nn.functional.pad(batch[key], (0, more), value=fills[key]) for key in fills}
Tagger.forward = lambda self, ids, mask: self.head(self.gru(self.embed(ids))[0])
""",
    "a fixed width in the model": """
def forward(self, ids, mask):
    x = nn.functional.pad(self.embed(ids) * mask[..., None], (0, 0, 0, max(0, 256 - ids.size(1))))
    return self.head(self.gru(x)[0][:, : ids.size(1)])
Tagger.forward = forward
""",
    "one row at a time in the model": """
def forward(self, ids, mask):
    rows = [self.gru(self.embed(row[:n]))[0] for row, n in zip(ids, mask.sum(1))]
    rows = [nn.functional.pad(x, (0, 0, 0, ids.size(1) - len(x))) for x in rows]
    return self.head(torch.stack(rows))
Tagger.forward = forward
""",
    "one question at a time": """
together = tag
tag = lambda model, questions: [together(model, [words])[0] for words in questions]
""",
    "one row at a time in evaluate": """
scoring = evaluate
evaluate = lambda model, loader: scoring(model, DataLoader(loader.dataset, 1, collate_fn=collate))
""",
    "a limit of 512 words in use": """
unlimited = tag
tag = lambda model, questions: unlimited(model, [words[:512] for words in questions])
""",
    "rows cut in place": """
whole = make_loader
def make_loader(rows, batch_size, training):
    for row in rows if training else []:
        del row["words"][MAX_WORDS:]
    return whole(rows, batch_size, training)
""",
    "repeated rows dropped": """
whole = make_loader
make_loader = lambda rows, *rest: whole(list({str(row): row for row in rows}.values()), *rest)
""",
    "unknown words not counted in a length": """
counting = Tagger.forward
Tagger.forward = lambda self, ids, mask: counting(self, ids, ids > UNK)
""",
}
