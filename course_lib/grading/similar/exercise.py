"""The evidence that one exercise gives by itself. Each matrix has a cell for a pair of entries."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from course_lib.grading.similar.code import MAX_CHARACTERS
from course_lib.grading.similar.fingerprints import Fingerprint

CLASS_THAT_SHOWS_RARITY = 10  # In a smaller one, even the obvious answer may have two writers.
COMMENT_WORDS = 12  # of shared comments, which are evidence by themselves
COMMENT_WORDS_IN_SAME_CODE = 6
ALIKE = 0.7  # Answers that share this much of the longer one count towards a lesson's agreement.
COLUMNS_AT_ONCE = 4096


@dataclass(frozen=True)
class Limits:
    """In distinct runs that the handout did not give: at most one for each token or word."""

    very_long: int  # Sharing this much is evidence, however many do.
    long: int  # So is this much with the worked answer, or in a class too small to show rarity.
    near: int  # So is this much, if two thirds of it is rare.
    share: float  # Each of those must be this much of the shorter answer.
    worked: int  # The worked answer is listed with its own names, or if others' answers vary.
    medium: int  # The same answer is listed if few wrote it, and others' answers vary.
    odd: int  # The same answer is listed if very few others have this much of it.


CODE = Limits(very_long=70, long=45, near=35, share=0.8, worked=30, medium=25, odd=15)
PROSE = Limits(very_long=60, long=20, near=20, share=0.1, worked=15, medium=15, odd=12)


@dataclass(frozen=True)
class Entry:
    """One text of one hand-in."""

    hand_in: str | None  # None for the worked answer
    students: tuple[str, ...]
    text: str
    fingerprint: Fingerprint


class Comparison:
    """Of the attempts at one exercise."""

    def __init__(self, entries: list[Entry], is_prose: bool) -> None:
        self.entries, self.is_prose = entries, is_prose
        self.limits = PROSE if is_prose else CODE
        prints = [entry.fingerprint for entry in entries]
        self.writers = len({entry.hand_in for entry in entries} - {None})
        self.few = max(4, self.writers // 20)  # What no more than these wrote is rare,
        self.very_few = max(3, self.writers // 100)  # or even odd.
        self.form_writers = self._writers_of([{each.form} for each in prints])

        is_worked = np.array([entry.hand_in is None for entry in entries], bool)
        self.with_worked = is_worked[:, None] | is_worked
        self.same = _equal(each.form for each in prints)
        self.same_names = _equal(each.named_form for each in prints)
        self.comment_words = self._comment_words()
        self.shared, self.rare, self.odd = self._shared_runs()
        sizes = np.array([each.size for each in prints], np.float32)
        self.alike = self.same | (self.shared >= ALIKE * np.maximum.outer(sizes, sizes))
        is_near = self._is_near(np.minimum.outer(sizes, sizes))
        is_evidence = self._is_telling_sameness() | is_near | (self.comment_words >= COMMENT_WORDS)
        self.is_evidence = is_evidence & ~_equal(entry.hand_in for entry in entries)

    def _is_telling_sameness(self) -> np.ndarray:
        limits = self.limits
        is_worked = self.with_worked & (self.shared >= limits.worked)
        is_telling = is_worked & self.same_names
        is_telling |= self.comment_words >= COMMENT_WORDS_IN_SAME_CODE
        if self.writers >= CLASS_THAT_SHOWS_RARITY:
            is_telling |= self.odd >= limits.odd
            if self._answers_vary():
                counts = [self.form_writers[entry.fingerprint.form] for entry in self.entries]
                least = np.where(np.array(counts) <= self.few, limits.medium, limits.long)
                is_telling |= is_worked | (self.shared >= least)
        return self.same & is_telling

    def _answers_vary(self) -> bool:
        """Where an API leaves few ways to write it, many forms have several honest writers."""
        repeated = sum(count > 1 for count in self.form_writers.values())
        return repeated <= max(1, len(self.form_writers) // 10)

    def _is_near(self, shorter: np.ndarray) -> np.ndarray:
        """Or the same."""
        limits = self.limits
        if self.writers < CLASS_THAT_SHOWS_RARITY:
            is_much = self.shared >= limits.long
        else:
            is_much = self.shared >= np.where(self.with_worked, limits.long, limits.very_long)
            is_much |= (self.shared >= limits.near) & (self.rare >= limits.near * 2 / 3)
        return is_much & (self.shared >= limits.share * shorter)

    def strengths(self) -> np.ndarray:
        """For ranking only. What is rare, or is the worked answer's, counts most."""
        amount = np.where(self.with_worked, self.shared, (self.shared + 3 * self.rare) / 4)
        return amount * (2 + self.same + self.same_names.astype(int)) + 8 * self.comment_words

    def _writers_of(self, items: Sequence[Iterable[Hashable]]) -> Counter[Hashable]:
        """How many hand-ins hold each item, given the items of each entry."""
        by_hand_in: dict[str, set[Hashable]] = defaultdict(set)
        for entry, own in zip(self.entries, items):
            if entry.hand_in is not None:
                by_hand_in[entry.hand_in].update(own)
        return Counter(chain.from_iterable(by_hand_in.values()))

    def _shared_runs(self) -> list[np.ndarray]:
        """All that a pair shares, the rare part of that, and the odd part."""
        runs = [entry.fingerprint.runs for entry in self.entries]
        writers = self._writers_of(runs)
        holders = Counter(chain.from_iterable(runs))
        repeated = [run for run, count in holders.items() if count > 1]
        counts = np.array([writers[run] for run in repeated])
        weights = [counts >= 0, counts <= self.few, counts <= self.very_few]
        # Text without spaces has two runs for each word.
        per_run = [each.fingerprint.size / len(each.fingerprint.runs) for each in self.entries]
        scale = np.minimum.outer(per_run, per_run).astype(np.float32)
        return [overlap * scale for overlap in _overlaps(runs, repeated, weights)]

    def _comment_words(self) -> np.ndarray:
        """Of comments that few wrote, or that are the worked answer's."""
        comments = [entry.fingerprint.comments for entry in self.entries]
        writers = self._writers_of(comments)
        lengths = {comment: words for own in comments for comment, words in own.items()}
        words = np.array(list(lengths.values()))
        is_rare = np.array([writers[comment] <= self.few for comment in lengths])
        every, rare = _overlaps(comments, list(lengths), [words, words * is_rare])
        return np.where(self.with_worked, every, rare)

    def describe(self, first: int, second: int) -> str:
        entries = self.entries[first], self.entries[second]
        one, other = (entry.fingerprint for entry in entries)
        if one.form == other.form:
            writers = f"{self.form_writers[one.form]} of {self.writers} wrote it"
            parts = [self._sameness(*entries), writers]
        else:
            share = 100 * len(one.runs & other.runs) // min(len(one.runs), len(other.runs))
            what = "wording" if self.is_prose else "code, names aside,"
            parts = [f"{share}% of the shorter answer's {what} is in the other"]
        if words := int(self.comment_words[first, second]):
            parts.append(f"{words} words of comments are the same")
        if any(len(entry.text) > MAX_CHARACTERS for entry in entries):
            parts.append(f"only the first {MAX_CHARACTERS:,} characters were compared")
        return "; ".join(parts)

    def _sameness(self, one: Entry, other: Entry) -> str:
        if one.text == other.text:
            return "the same, letter for letter"
        if self.is_prose:
            return "the same words"
        if one.fingerprint.whole_form == other.fingerprint.whole_form:
            return "the same but for names and comments"
        return "the same but for names, comments, and lines such as prints and unused variables"


def _equal(values: Iterable[Hashable]) -> np.ndarray:
    numbers: dict[Hashable, int] = {}
    column = np.array([numbers.setdefault(value, len(numbers)) for value in values])
    return column[:, None] == column


def _overlaps(
    holdings: Sequence[Iterable[Hashable]], items: Sequence[Hashable], weights: list[np.ndarray]
) -> list[np.ndarray]:
    """For each way to weigh the items, the weight of those that both of a pair hold."""
    places = {item: place for place, item in enumerate(items)}
    held = [np.array([places.get(item, -1) for item in own], int) for own in holdings]
    totals = [np.zeros((len(held), len(held)), np.float32) for _ in weights]
    for start in range(0, len(items), COLUMNS_AT_ONCE):
        stop = min(start + COLUMNS_AT_ONCE, len(items))
        block = np.zeros((len(held), stop - start), np.float32)
        for row, own in zip(block, held):
            row[own[(start <= own) & (own < stop)] - start] = 1
        for total, weight in zip(totals, weights):
            total += (block * weight[start:stop].astype(np.float32)) @ block.T
    return totals
