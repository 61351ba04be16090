"""The evidence that one exercise gives by itself."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

from course_lib.grading.similar.code import MAX_CHARACTERS
from course_lib.grading.similar.fingerprints import Fingerprint, Run

CLASS_THAT_SHOWS_RARITY = 10  # In a smaller one, even the obvious answer may have two writers.
SHARED_COMMENT_WORDS = 12
SHARED_COMMENT_WORDS_IN_SAME_CODE = 6


@dataclass(frozen=True)
class Limits:
    """In tokens or words."""

    long: int  # The same answer is listed, however many wrote it.
    odd: int  # The same answer is listed if this much of it is rare.
    near: int  # Answers are listed that share this much that is rare,
    share: float  # if it makes this share of the shorter one.
    very_long: int  # What they share need not be rare.


CODE = Limits(long=50, odd=15, near=40, share=0.7, very_long=100)
PROSE = Limits(long=20, odd=12, near=20, share=0.15, very_long=100)


@dataclass(frozen=True, eq=False)
class Entry:
    """One text of one hand-in."""

    hand_in: str | None  # None for the worked answer
    students: tuple[str, ...]
    text: str
    fingerprint: Fingerprint


class Link(NamedTuple):
    """Two entries that are alike, by their places in the exercise's list."""

    strength: float  # about the number of tokens or words that they share, rare ones counting most
    first: int
    second: int


class Comparison:
    """Of the attempts at one exercise. The worked answer, if there is one, comes first."""

    def __init__(self, entries: list[Entry], is_prose: bool) -> None:
        self.entries, self.is_prose = entries, is_prose
        self.limits = PROSE if is_prose else CODE
        by_hand_in = defaultdict(list)
        for entry in entries:
            if entry.hand_in is not None:
                by_hand_in[entry.hand_in].append(entry.fingerprint)
        self.writers = len(by_hand_in)
        self.form_writers: Counter[str] = Counter()
        self.comment_writers: Counter[str] = Counter()
        run_writers: Counter[Run] = Counter()
        for own in by_hand_in.values():
            self.form_writers.update({each.form for each in own})
            self.comment_writers.update({comment for each in own for comment in each.comments})
            run_writers.update(own[0].runs.union(*(each.runs for each in own[1:])))
        self.few = max(4, self.writers // 20)
        very_few = max(3, self.writers // 100)

        # Sets of runs are held as the bits of an integer, since every pair is compared.
        has_worked = entries and entries[0].hand_in is None
        worked = entries[0].fingerprint.runs if has_worked else frozenset()
        shared = [run for run, count in run_writers.items() if count > 1 or run in worked]
        places = {run: place for place, run in enumerate(shared)}
        self.bits = [_bits(entry.fingerprint.runs, places) for entry in entries]
        self.rare = _bits((run for run in shared if run_writers[run] <= self.few), places)
        self.odd = _bits((run for run in shared if run_writers[run] <= very_few), places)

    def links(self) -> Iterator[Link]:
        for first, second in combinations(range(len(self.entries)), 2):
            if self._is_evidence(first, second):
                yield Link(self.strength(first, second), first, second)

    def strength(self, first: int, second: int) -> float:
        one, other = self.entries[first].fingerprint, self.entries[second].fingerprint
        shared = self.bits[first] & self.bits[second]
        common_weight = 1 if self.entries[first].hand_in is None else 0.25
        rare = (shared & self.rare).bit_count()
        amount = rare + common_weight * (shared.bit_count() - rare)
        if one.form == other.form:
            amount *= 2
        return amount + 4 * self._comment_words(first, second)

    def _is_evidence(self, first: int, second: int) -> bool:
        if self.entries[first].hand_in == self.entries[second].hand_in:
            return False
        one, other = self.entries[first].fingerprint, self.entries[second].fingerprint
        limits, shared = self.limits, self.bits[first] & self.bits[second]
        comment_words = self._comment_words(first, second) if one.comments else 0
        if comment_words >= SHARED_COMMENT_WORDS:
            return True
        per_run = one.size / len(one.runs)
        if one.form == other.form:
            if one.size >= limits.long or comment_words >= SHARED_COMMENT_WORDS_IN_SAME_CODE:
                return True
            is_odd = (shared & self.odd).bit_count() * per_run >= limits.odd
            return is_odd and self.writers >= CLASS_THAT_SHOWS_RARITY
        amount = shared.bit_count() * per_run
        if amount < limits.near or amount < limits.share * min(one.size, other.size):
            return False
        if self.entries[first].hand_in is None:
            return amount >= limits.long
        rare = (shared & self.rare).bit_count() * per_run
        return rare >= limits.near or amount >= limits.very_long

    def _comment_words(self, first: int, second: int) -> int:
        one, other = self.entries[first], self.entries[second]
        comments = one.fingerprint.comments
        return sum(
            comments[comment]
            for comment in comments.keys() & other.fingerprint.comments.keys()
            if one.hand_in is None or self.comment_writers[comment] <= self.few
        )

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
        if words := self._comment_words(first, second):
            parts.append(f"{words} words of comments are the same")
        if any(len(entry.text) > MAX_CHARACTERS for entry in entries):
            parts.append(f"only the first {MAX_CHARACTERS:,} characters were compared")
        return "; ".join(parts)

    def _sameness(self, one: Entry, other: Entry) -> str:
        if one.text == other.text:
            return "the same, letter for letter"
        if self.is_prose:
            return "the same words"
        if one.fingerprint.idle_lines == other.fingerprint.idle_lines:
            return "the same but for names and comments"
        return "the same but for names, comments, prints and unused lines"


def _bits(runs: Iterable[Run], places: dict[Run, int]) -> int:
    digits, one = bytearray(b"0" * (len(places) + 1)), ord("1")
    for place in map(places.get, runs):
        if place is not None:
            digits[-1 - place] = one
    return int(digits, 2)
