from functools import cache

from course_lib import data


@cache
def english(side="right"):
    return data.english_tokenizer(side)


@cache
def pad_is_eos(side="right"):
    tokenizer = data.translation_tokenizer(side)
    tokenizer.pad_token = tokenizer.eos_token
    return tokenizer


def without_pad_token():
    tokenizer = data.english_tokenizer()
    tokenizer.pad_token = None
    return tokenizer
