"""The open project's data: an awkward set of pages, made from the authors' sentences."""

import pickle
from functools import cache, lru_cache
from random import Random
from typing import Any, NamedTuple

import torch
from torch import Tensor

from course_lib.data._sets import author_sentences
from course_lib.data._tokenizers import encode

Page = dict[str, Any]
Sentence = tuple[int, ...]

SOURCES = ("Austen", "Melville", "State of the Union")


class Scrapbook(NamedTuple):
    training: list[Page]
    new: list[Page]  # with no "sources"
    truth: Tensor  # bool [len(new), 3]: which sources each new page quotes


def scrapbook(seed: int = 0) -> Scrapbook:
    """Made-up pages of real sentences, derived from `data.author_sentences`, with dirt added.

    No sentence is on both a training page and a new one. Each call returns fresh objects.

    >>> from course_lib.data.scrapbook import scrapbook
    >>> training, new, truth = scrapbook()
    >>> len(training), len(new), truth.shape
    (500, 300, torch.Size([300, 3]))
    """
    training, new, truth = pickle.loads(_pickled_scrapbook(seed))
    return Scrapbook(training, new, torch.tensor(truth))


@lru_cache(maxsize=32)
def _pickled_scrapbook(seed: int) -> bytes:
    """A check needs several fresh copies, and unpickling is the quickest way to make one."""
    rng = Random(seed)
    numbers = rng.sample(range(1000, 10_000), 800)
    training, _ = _pages(rng, numbers[:500], _quotations(0, 2400))
    new, quoted = _pages(rng, numbers[500:], _quotations(2400, 3000))
    for page in new:
        del page["sources"]
    truth = [[name in names for name in SOURCES] for names in quoted]
    return pickle.dumps((training, new, truth))


class _Quotations(NamedTuple):
    sentences: list[Sentence]
    headings: list[Sentence]


@cache
def _quotations(start: int, stop: int) -> dict[str, _Quotations]:
    texts, labels, _ = author_sentences()
    found = {name: _Quotations([], []) for name in SOURCES}
    for text, label in zip(texts[start:stop], labels[start:stop]):
        ids = tuple(encode(text))
        if len(ids) <= 60:
            found[SOURCES[label]].sentences.append(ids)
        if len(ids) <= 12:
            found[SOURCES[label]].headings.append(ids)
    return found


def _pages(
    rng: Random, numbers: list[int], quotations: dict[str, _Quotations]
) -> tuple[list[Page], list[list[str]]]:
    """The pages, and the sources that each really quotes."""
    # Dealt and not drawn, so that every scrapbook has both kinds of blank page.
    blanks: dict[int, list[None]] = dict(zip(rng.sample(numbers, 12), [[], [None]] * 6))
    pages, quoted = [], []
    for number in numbers:
        if number in blanks:
            names: list[str] = []
            pages.append({"page": number, "sentences": list(blanks[number]), "sources": []})
        else:
            names = rng.sample(SOURCES, rng.choices((1, 2, 3), weights=(5, 4, 1))[0])
            pages.append(_page(rng, number, names, quotations))
        quoted.append(names)
    return pages, quoted


def _page(rng: Random, number: int, names: list[str], quotations: dict[str, _Quotations]) -> Page:
    page: Page = {"page": number}
    if (chance := rng.random()) < 0.4:
        heading = rng.choice(quotations[rng.choice(names)].headings)
        page["heading"] = list(heading) if chance < 0.3 else None
    page["sentences"] = [
        list(ids)
        for name in names
        for ids in rng.sample(quotations[name].sentences, rng.choice((1, 2, 2, 3)))
    ]
    if rng.random() < 0.1:
        page["sentences"].append(rng.choice((None, [])))
    rng.shuffle(page["sentences"])
    listed = names + names[:1] if rng.random() < 0.05 else names
    page["sources"] = [
        rng.choice((name.lower(), name.upper(), f"{name} ")) if rng.random() < 0.15 else name
        for name in listed
    ]
    return page
