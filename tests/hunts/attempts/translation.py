REPAIRS = {
    "decoder-reads-its-label": {
        "[[BOS, *ids, EOS] for": "[[*ids, EOS] for",
        '"decoder_input": target,': '"decoder_input": F.pad(target[:, :-1], (1, 0), value=BOS),',
    },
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
    "loss-divided-by-cells": {
        "total / count": "total / sum(len(target) + 1 for _, target in loader.dataset)"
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
    "decoder-attends-to-padding": ONE_AT_A_TIME,
    "positions-by-row": {"[: ids.size(0)]": "[:1]"},
    "kept-after-eos": ONE_AT_A_TIME,
    "loss-divided-by-cells": {"*ids, EOS] for": "*ids, EOS] + [PAD] * (48 - len(ids)) for"},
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
}
