"""Small WordPiece tokenizers, trained on the bundled text."""

from functools import cache
from typing import Any

from tokenizers import Tokenizer

from course_lib.data._sets import read_text

_BERT_TOKENS = {"cls_token": "[CLS]", "sep_token": "[SEP]", "mask_token": "[MASK]"}


@cache
def _english() -> Tokenizer:
    return Tokenizer.from_str(read_text("english_tokenizer"))


def encode(text: str) -> list[int]:
    """Token ids of English text, with no special tokens. Does not import transformers."""
    return _english().encode(text, add_special_tokens=False).ids


def vocabulary() -> list[str]:
    """The token for each id of `encode` and `english_tokenizer`. Id 0 is "[PAD]"."""
    ids = _english().get_vocab()
    return sorted(ids, key=ids.__getitem__)


def _fast_tokenizer(name: str, padding_side: str, **special_tokens: str) -> Any:
    from transformers import PreTrainedTokenizerFast

    return PreTrainedTokenizerFast(
        tokenizer_object=Tokenizer.from_str(read_text(f"{name}_tokenizer")),
        pad_token="[PAD]",
        unk_token="[UNK]",
        padding_side=padding_side,
        model_input_names=["input_ids", "attention_mask"],
        **special_tokens,
    )


def english_tokenizer(padding_side: str = "right") -> Any:
    """A BERT-style transformers tokenizer of 4,000 tokens, giving `[CLS] text [SEP]`."""
    return _fast_tokenizer("english", padding_side, **_BERT_TOKENS)


def cantonese_tokenizer(padding_side: str = "right") -> Any:
    """A BERT-style transformers tokenizer for the Cantonese utterances: a token a character."""
    return _fast_tokenizer("cantonese", padding_side, **_BERT_TOKENS)


def translation_tokenizer(padding_side: str = "right") -> Any:
    """A T5-style transformers tokenizer for English and Chinese, giving `text [EOS]`."""
    return _fast_tokenizer("translation", padding_side, eos_token="[EOS]")
