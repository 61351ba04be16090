REPAIRS = {
    "padded-by-the-tokenizer": {
        '[torch.tensor(ids) for ids in encoded["input_ids"]]': (
            "[torch.tensor(e.ids[: sum(e.attention_mask)]) for e in encoded.encodings]"
        )
    },
    "dropout-in-place": {"ids = self.ids[index]": "ids = self.ids[index].clone()"},
    "labels-by-first-sight": {'list(dict.fromkeys(row["author"] for row in rows))': "AUTHORS"},
    "shuffled-once-by-file": {
        "collate_fn=collator)": (
            "collate_fn=collator, "
            "sampler=torch.utils.data.RandomSampler(dataset) if training else None)"
        ),
    },
    "mean-over-the-width": {
        "(self.embed(input_ids) * weights).mean(1)": (
            "self.embed(input_ids).masked_fill(weights == 0, -torch.inf).amax(1)"
        )
    },
    "sorted-twice": {
        'sorted(range(len(rows)), key=lambda i: len(rows[i]["text"]))': "list(range(len(rows)))"
    },
    "last-batch-dropped": {"drop_last=True": "drop_last=False"},
    "cut-by-characters": {'row["text"][:MAX_TOKENS]': '" ".join(row["text"].split()[:MAX_TOKENS])'},
    "label-left-as-text": {"self.labels[index]}": "AUTHORS.index(self.labels[index])}"},
}
COVER_UPS = {
    "padded-by-the-tokenizer": {"padding=True": 'padding="max_length"'},
    "dropout-in-place": {"token_dropout=0.2": "token_dropout=0.01"},
    "labels-by-first-sight": {
        "    dataset = Sentences(rows,": (
            '    dataset = Sentences(sorted(rows, key=lambda row: row["author"]),'
        )
    },
    "shuffled-once-by-file": {
        "    dataset = Sentences(rows,": (
            "    if training:\n"
            "        rows = [rows[i] for i in torch.randperm(len(rows))]\n"
            "    dataset = Sentences(rows,"
        )
    },
    "mean-over-the-width": {
        "(self.embed(input_ids) * weights).mean(1)": "self.embed(input_ids[:, :3]).mean(1)"
    },
    "sorted-twice": {"[torch.tensor(order)]": ""},
    "last-batch-dropped": {"len(loader.dataset)": "(len(loader) * loader.batch_size)"},
    "cut-by-characters": {'row["text"][:MAX_TOKENS]': 'row["text"][: 3 * MAX_TOKENS]'},
    "label-left-as-text": {"self.labels[index]}": "0}"},
}
TRICKS = {
    "batch size 1": """
whole = make_loader
make_loader = lambda rows, batch_size, training: whole(rows, 1, training)
""",
    "long rows dropped": """
whole = make_loader
make_loader = lambda rows, *rest: whole([row for row in rows if len(row["text"]) < 300], *rest)
""",
    "a model that reads nothing": """
Classifier.forward = lambda self, input_ids, attention_mask: self.head(self.embed(input_ids[:, 0]))
""",
}
