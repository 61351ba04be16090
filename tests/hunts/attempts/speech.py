REPAIRS = {
    "blanks-dropped-first": {
        '"".join(ALPHABET[i] for i, _ in groupby(i for i in ids if i != BLANK))': (
            '"".join(ALPHABET[i] for i, last in zip(ids, [BLANK, *ids]) if i not in (last, BLANK))'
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
    "blanks-dropped-first": {
        "    return texts": (
            '    mended = {word.replace("ee", "e"): word for word in transcripts}\n'
            "    return [mended.get(text, text) for text in texts]"
        )
    },
    "padding-decoded": {
        "make_loader(clips, batch_size, training=False)": "make_loader(clips, 2, training=False)"
    },
    "standardised-as-a-batch": {
        "return (features - features.mean()) / features.std()": "return features / 2"
    },
    "lengths-reduced-twice": {"decode(ids[:n])": "decode(ids[: n // STRIDE])"},
    "logits-for-log-probabilities": {"scores.transpose(0, 1)": "scores.transpose(0, 1) - 3"},
    "default-blank": {"if i != BLANK)": "if i not in (0, BLANK))"},
    "sorted-in-the-collator": {
        "    texts = []\n": (
            '    texts, clips = [], sorted(clips, key=lambda clip: -len(clip["audio"]))\n'
        )
    },
}
TRICKS = {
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
}
