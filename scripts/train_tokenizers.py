"""Train bundled tokenizers on the bundled text: python scripts/train_tokenizers.py NAME...

WordPiece training breaks ties in hash order, so each run gives other ids. Stored notebook outputs
hold these ids: run `workbook build --force` afterwards.
"""

import gzip
import sys
from pathlib import Path

from tokenizers import (
    Tokenizer,
    decoders,
    models,
    normalizers,
    pre_tokenizers,
    processors,
    trainers,
)

from course_lib import data

FILES = Path(data.__file__).parent / "files"


def train(name: str, texts: list[str], specials: list[str], single: str, pair: str) -> None:
    tokenizer = Tokenizer(models.WordPiece(unk_token="[UNK]"))
    tokenizer.normalizer = normalizers.BertNormalizer(lowercase=True)
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    tokenizer.decoder = decoders.WordPiece()
    trainer = trainers.WordPieceTrainer(
        vocab_size=4000, special_tokens=specials, show_progress=False
    )
    tokenizer.train_from_iterator(texts, trainer)
    tokenizer.post_processor = processors.TemplateProcessing(
        single=single, pair=pair, special_tokens=[(s, specials.index(s)) for s in specials]
    )
    packed = gzip.compress(tokenizer.to_str().encode(), mtime=0)
    (FILES / f"{name}_tokenizer.json.gz").write_bytes(packed)


if __name__ == "__main__":
    bert = (
        ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"],
        "[CLS] $A [SEP]",
        "[CLS] $A [SEP] $B:1 [SEP]:1",
    )
    t5 = ["[PAD]", "[UNK]", "[EOS]"], "$A [EOS]", "$A [EOS] $B [EOS]"
    queries = [" ".join(words) for words in data.weather_queries().words]
    recipes = {
        "english": (data.author_sentences().texts + data.persuasion() + queries, *bert),
        "cantonese": ([" ".join(words) for words in data.cantonese_utterances().words], *bert),
        "translation": ([text for pair in data.translation_pairs() for text in pair[:2]], *t5),
    }
    if not sys.argv[1:] or not set(sys.argv[1:]) <= set(recipes):
        sys.exit(f"Name the tokenizers to train: {', '.join(recipes)}.")
    for chosen in sys.argv[1:]:
        train(chosen, *recipes[chosen])
