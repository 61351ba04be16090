"""Small real data sets and tokenizers that need no network. CREDITS.md names their sources."""

from course_lib.data._sets import (
    author_sentences,
    fashion_images,
    penguins,
    persuasion,
    translation_pairs,
    weather_queries,
)
from course_lib.data._tokenizers import (
    encode,
    english_tokenizer,
    translation_tokenizer,
    vocabulary,
)

__all__ = [
    "author_sentences",
    "encode",
    "english_tokenizer",
    "fashion_images",
    "penguins",
    "persuasion",
    "translation_pairs",
    "translation_tokenizer",
    "vocabulary",
    "weather_queries",
]
