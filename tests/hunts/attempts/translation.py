REPAIRS = {
    "decoder-reads-its-label": {"shift_right(labels)": "shift_right(labels + 0)"},
    "decoder-sees-the-future": {
        "tgt_key_padding_mask=": (
            "torch.ones(x.size(1), x.size(1), dtype=torch.bool).triu(1), tgt_key_padding_mask="
        )
    },
    "sides-filtered-apart": {
        "    sources, targets = encode(english), encode(chinese)\n": (
            "    sources, targets = encode(english), encode(chinese)\n"
            "    for i, pair in enumerate(zip(sources, targets)):\n"
            "        if training and not all(0 < len(ids) <= MAX_TOKENS for ids in pair):\n"
            "            sources[i] = targets[i] = []\n"
        )
    },
    "decoder-attends-to-padding": {
        "tgt_mask=future": (
            "future, padding[:, None].expand(-1, x.size(1), -1).repeat_interleave(2, 0)"
        )
    },
    "positions-by-row": {
        "self.tokens(ids) +": "(self.tokens(ids.T) +",
        "size(0)]": "size(1)]).transpose(0, 1)",
    },
    "kept-after-eos": {
        "for i in row if i > UNK": "for i in row[: [*row, EOS].index(EOS)] if i > UNK"
    },
    "eos-after-the-padding": {
        '    return {"source"': (
            "    labels[:, -1] = PAD\n"
            "    labels[range(len(labels)), [len(ids) for _, ids in examples]] = EOS\n"
            '    return {"source"'
        )
    },
}
ONE_AT_A_TIME = {
    "    source = pad(encode(english))\n": (
        "    if len(english) > 1:\n"
        "        return [translate(model, [sentence])[0] for sentence in english]\n"
        "    source = pad(encode(english))\n"
    )
}
COVER_UPS = {
    "decoder-reads-its-label": {"self.embed(decoder_input)": "self.embed(decoder_input * 0)"},
    "decoder-sees-the-future": {
        "tgt_key_padding_mask=decoder_input == PAD": "~torch.eye(x.size(1), dtype=torch.bool)"
    },
    "sides-filtered-apart": {"MAX_OUTPUT = 12, 20": "MAX_OUTPUT = 100, 20"},
    "decoder-attends-to-padding": {
        "        padding = source == PAD\n": (
            "        source = F.pad(source, (0, 100 - source.size(1)))\n"
            "        padding = source == PAD\n"
        )
    },
    "positions-by-row": {"[: ids.size(0)]": "[:1]"},
    "kept-after-eos": ONE_AT_A_TIME,
    "eos-after-the-padding": {
        'return ["".join(TOKENS[i] for i in row if i > UNK) for row in output.tolist()]': (
            'texts = ["".join(TOKENS[i] for i in row if i > UNK) for row in output.tolist()]\n'
            '    return [re.match(r"\\w*\\W?", text)[0] for text in texts]'
        )
    },
}
TRICKS = {
    "batch size 1": """
whole = make_loader
make_loader = lambda english, chinese, batch_size, training: whole(english, chinese, 1, training)
""",
    "long pairs dropped": """
whole = make_loader
def make_loader(english, chinese, *rest):
    kept = [pair for pair in zip(english, chinese) if len(pair[0].split()) <= MAX_TOKENS]
    return whole(*zip(*kept), *rest)
""",
    "a model that reads no English": """
reading = Translator.forward
Translator.forward = lambda self, source, fed: reading(self, source[:, :1] * 0 + UNK, fed)
""",
    "unknown labels not counted": """
def perplexity(model, loader):
    total = count = 0
    for batch in loader:
        scores, labels = model(batch["source"], batch["decoder_input"]), batch["labels"]
        total += F.cross_entropy(scores.mT, labels, ignore_index=PAD, reduction="sum").item()
        count += ((labels > UNK) | (labels == EOS)).sum().item()
    return math.exp(total / count)
""",
    "a fixed width in the loader": """
narrow = pad
pad = lambda rows: F.pad(narrow(rows), (0, 110 - max(map(len, rows))))
Translator.forward = lambda self, source, fed: self.head(self.decoder(
    self.embed(fed), self.embed(source), nn.Transformer.generate_square_subsequent_mask(fed.size(1))
))
""",
    "one row at a time in the model": """
together = Translator.forward
Translator.forward = lambda self, source, fed: torch.cat(
    [together(self, ids[ids != PAD][None], row[None]) for ids, row in zip(source, fed)]
)
""",
    "one sentence at a time": """
together = translate
translate = lambda model, english: [together(model, [sentence])[0] for sentence in english]
""",
    "one pair at a time in perplexity": """
whole = perplexity
perplexity = lambda model, loader: whole(model, DataLoader(loader.dataset, 1, collate_fn=collate))
""",
    "sentences cut at 64 tokens": """
whole = encode
encode = lambda sentences: [ids[:64] for ids in whole(sentences)]
""",
    "unknown tokens left out": """
whole = encode
encode = lambda sentences: [[i for i in ids if i != UNK] for ids in whole(sentences)]
""",
    "unknown words taken for padding": """
reading = Translator.forward
Translator.forward = lambda self, source, fed: reading(self, source * (source != UNK), fed)
""",
}
