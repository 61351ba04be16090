"""The learner's own sentences through Hugging Face's collators."""

from functools import cache
from typing import Any

import transformers as hf

from course_lib import data
from course_lib.display import output
from course_lib.display.batches import batch_view
from course_lib.display.controls import Choice, Explorer, Slider, Text
from course_lib.display.output import View

MAX_LINES, MAX_CHARACTERS = 6, 200
_SPELT = "input_ids, as tokens"
_TOKENIZERS = {
    "English": data.english_tokenizer,
    "Cantonese": data.cantonese_tokenizer,
    "English and Chinese": data.translation_tokenizer,
}
_LABELS = {
    "WithPadding": "Each label is its line's number.",
    "ForTokenClassification": "Each token's label is the number of its word.",
    "ForSeq2Seq": "The target is what follows `=>`, or else the line's first word.",
    "ForLanguageModeling, masked": "It makes its own labels, and here chooses 40% of the tokens.",
    "ForLanguageModeling, causal": "It makes its own labels.",
    "default_data_collator": "Each label is its line's number. It pads nothing.",
}


@cache
def _tokenizer(name: str, side: str) -> Any:
    return _TOKENIZERS[name](side)


def _feature(collator: str, tokenizer: Any, number: int, line: str) -> dict[str, Any]:
    if collator == "ForSeq2Seq":
        source, arrow, target = line.partition("=>")
        labels = tokenizer(target if arrow else source.split()[0])["input_ids"]
        return {**tokenizer(source), "labels": labels}
    encoded = tokenizer(line)
    if collator == "ForTokenClassification":
        return {**encoded, "labels": [-100 if w is None else w for w in encoded.word_ids()]}
    return dict(encoded) if "LanguageModeling" in collator else {**encoded, "label": number}


def _collator(name: str, tokenizer: Any, multiple: int) -> Any:
    if name == "default_data_collator":
        return hf.default_data_collator
    options: dict[str, Any] = {"pad_to_multiple_of": multiple}
    kind, _, objective = name.partition(", ")
    if objective:
        options |= {"mlm": objective == "masked", "mlm_probability": 0.4}
    return getattr(hf, f"DataCollator{kind}")(tokenizer, **options)


def _batch_view(batch: Any, collator: str, tokenizer: Any) -> View:
    has_token_labels = collator == "ForSeq2Seq" or "LanguageModeling" in collator
    named = {_SPELT: tokenizer} | ({"labels": tokenizer} if has_token_labels else {})
    fields = {_SPELT: batch["input_ids"], **batch}
    # A target's padding is its own, even where it happens to be as wide as the inputs.
    masks = dict.fromkeys((_SPELT, "input_ids", "attention_mask"), batch["attention_mask"])
    # Every column is drawn: with padding on the left, the first few may hold nothing else.
    widest = max(value.shape[-1] for value in fields.values())
    return batch_view(fields, masks, named, MAX_LINES, widest)


def draw(sentences: str, collator: str, tokenizer: str, side: str, multiple: int) -> View:
    typed = sentences.encode("utf-8", "replace").decode()  # A tokenizer refuses half an emoji.
    every_line = [line for line in typed.splitlines() if line.strip()]
    lines = [line.strip()[:MAX_CHARACTERS] for line in every_line[:MAX_LINES]]
    if not lines:
        return _words("Type a sentence or two, one on each line.")
    encoder = _tokenizer(tokenizer, side)
    features = [_feature(collator, encoder, number, line) for number, line in enumerate(lines)]
    notes = [_LABELS[collator]]
    if lines != [line.strip() for line in every_line]:
        notes.append(f"Only {MAX_LINES} lines of {MAX_CHARACTERS} characters are used.")
    if any(encoder.unk_token_id in feature["input_ids"] for feature in features):
        notes.append("`[UNK]` is text that this tokenizer has no token for. Try another.")
    try:
        batch = _collator(collator, encoder, multiple)(features)
    except ValueError as error:
        return _words(f"{' '.join(notes)}\n✗ The collator raised ValueError: {error}")
    above, picture = _words(" ".join(notes)), _batch_view(batch, collator, encoder)
    return View(f"{above.text}\n\n{picture.text}", above.html + picture.html)


def _words(text: str) -> View:
    return View(text, output.paragraph(text))


EXPLORER = Explorer(
    "Type your own sentences, one on each line, and send them through a real collator.",
    {
        "sentences": Text("sentences", "The boat!\nYou did look remarkably well."),
        "collator": Choice("collator", "ForTokenClassification", list(_LABELS)),
        "tokenizer": Choice("tokenizer", "English", list(_TOKENIZERS)),
        "side": Choice("padding_side", "right", ("right", "left")),
        "multiple": Slider("pad_to_multiple_of", 1, (1, 2, 4, 8, 16)),
    },
    draw,
)
