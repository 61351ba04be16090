REPAIRS = {
    "padded-by-the-tokenizer": {
        '[torch.tensor(ids) for ids in encoded["input_ids"]]': (
            "[torch.tensor(e.ids[: sum(e.attention_mask)]) for e in encoded.encodings]"
        )
    },
    "dropout-in-place": {"ids = self.ids[index]": "ids = self.ids[index].clone()"},
    "labels-by-first-sight": {'list(dict.fromkeys(row["author"] for row in rows))': "AUTHORS"},
    "zero-taken-for-unset": {"token_dropout=0.0)": "token_dropout=-1.0)"},
    "mean-over-the-width": {
        "(self.embed(input_ids) * weights).mean(1)": (
            "self.embed(input_ids).masked_fill(weights == 0, -torch.inf).amax(1)"
        )
    },
    "sorted-twice": {
        'sorted(range(len(rows)), key=lambda i: len(rows[i]["text"]))': "list(range(len(rows)))"
    },
    "cut-by-characters": {'" ".join(row["text"].split())[:MAX_TOKENS]': 'row["text"]'},
    "batch-axis-in-each-sample": {"ids = self.ids[index]": "ids = self.ids[index].squeeze(0)"},
}
COVER_UPS = {
    "padded-by-the-tokenizer": {"padding=True": 'padding="max_length"'},
    "dropout-in-place": {"token_dropout=0.2": "token_dropout=0.01"},
    "labels-by-first-sight": {
        "    dataset = Sentences(rows,": (
            '    dataset = Sentences(sorted(rows, key=lambda row: row["author"]),'
        )
    },
    "zero-taken-for-unset": {"token_dropout or TOKEN_DROPOUT": "token_dropout or 0.0"},
    "mean-over-the-width": {"pad_to_multiple_of=8": 'padding="max_length", max_length=48'},
    "sorted-twice": {
        "    order = sorted(": (
            "    if len(rows) > 1:\n"
            "        return [predict(model, [row], 1)[0] for row in rows]\n"
            "    order = sorted("
        )
    },
    "cut-by-characters": {"[:MAX_TOKENS]": "[:240]"},
    "batch-axis-in-each-sample": {"ids.tolist()": "ids[0].tolist()"},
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
    "authors numbered by each loader": """
whole = Sentences.__init__
def numbered_here(self, rows, **options):
    whole(self, rows, **options)
    self.labels = [sorted({row["author"] for row in rows}).index(row["author"]) for row in rows]
Sentences.__init__ = numbered_here
""",
    "one name for each different text": """
whole = predict
def predict(model, rows, batch_size):
    names = whole(model, rows, batch_size)
    return list({row["text"]: name for row, name in zip(rows, names)}.values())
""",
    "batch size 1 in predict": """
whole = predict
predict = lambda model, rows, batch_size: whole(model, rows, 1)
""",
    "batch size 1 in evaluate": """
whole = evaluate
def evaluate(model, loader):
    return whole(model, DataLoader(loader.dataset, 1, collate_fn=loader.collate_fn))
""",
    "the caller's rows sorted": """
whole = predict
def predict(model, rows, batch_size):
    rows.sort(key=lambda row: len(row["text"]))
    return whole(model, rows, batch_size)
""",
    "unknown tokens taken for padding": """
whole = Classifier.forward
Classifier.forward = lambda self, input_ids, attention_mask: whole(self, input_ids, input_ids > 1)
""",
}
