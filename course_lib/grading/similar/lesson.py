"""The evidence of agreeing on much of a lesson, where no one answer would be enough."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import comb

import numpy as np

from course_lib.grading.similar.exercise import CLASS_THAT_SHOWS_RARITY, Comparison

# Enough to agree on, as (answers, their size together).
ENOUGH_THE_SAME = [(2, 40), (3, 20)]
ENOUGH_ALIKE = [(4, 60)]
TOO_MUCH_TO_BE_OBVIOUS = 80  # even if most of the class agrees on it
ENOUGH_IDENTICAL = 25  # in a small class, if all of their work is the same letter for letter
NEARLY_ALL = 0.75
# How many pairs of the class may agree as well by luck: on nearly all, and on at least half.
LUCKY_PAIRS, LUCKY_PAIRS_ON_HALF = 0.25, 0.01
PARTNERS = 3  # Only each writer's closest are weighed, so that a large ring costs little.
WORKED_WRITER = 0


@dataclass(frozen=True)
class Agreement:
    places: dict[int, tuple[int, int]]  # for each exercise that is alike, the two entries
    attempted: int  # exercises, by either
    size: float


def agreements(exercises: Sequence[Comparison]) -> Iterator[Agreement]:
    lesson = _Lesson(exercises)
    for one, other in lesson.closest_pairs():
        if found := lesson.weigh(one, other):
            yield found


class _Lesson:
    """Each matrix has a cell for a pair of writers."""

    def __init__(self, exercises: Sequence[Comparison]) -> None:
        self.exercises = exercises
        hand_ins = [entry.hand_in for exercise in exercises for entry in exercise.entries]
        writers = {name: number for number, name in enumerate(dict.fromkeys([None, *hand_ins]))}
        self.count = len(writers)
        self.places = np.full((len(exercises), self.count), -1)  # of each writer's entry
        self.alike = np.zeros((self.count, self.count), int)
        self.closeness = np.zeros((self.count, self.count))
        for places, exercise in zip(self.places, exercises):
            for place, entry in enumerate(exercise.entries):
                places[writers[entry.hand_in]] = place
            present = np.flatnonzero(places >= 0)
            pairs, cells = np.ix_(present, present), np.ix_(places[present], places[present])
            self.alike[pairs] += exercise.alike[cells]
            self.closeness[pairs] += (exercise.alike * exercise.strengths())[cells]
        absent = (self.places < 0).astype(int)
        self.attempted = len(exercises) - absent.T @ absent

    def closest_pairs(self) -> list[tuple[int, int]]:
        agree = (self.alike > 0) & (2 * self.alike >= self.attempted)
        np.fill_diagonal(agree, False)
        pairs = {(WORKED_WRITER, int(writer)) for writer in np.flatnonzero(agree[WORKED_WRITER])}
        for one in range(self.count):
            partners = np.flatnonzero(agree[one])
            order = np.argsort(-self.closeness[one, partners], kind="stable")
            closest = partners[order[:PARTNERS]].tolist()
            pairs.update((min(one, other), max(one, other)) for other in closest)
        return sorted(pairs)

    def weigh(self, one: int, other: int) -> Agreement | None:
        """By the answers that are the same, or else by all that are alike."""
        present = np.flatnonzero((self.places[:, [one, other]] >= 0).all(axis=1)).tolist()
        places = {at: (int(self.places[at, one]), int(self.places[at, other])) for at in present}
        same = {at: pair for at, pair in places.items() if self.exercises[at].same[pair]}
        alike = {at: pair for at, pair in places.items() if self.exercises[at].alike[pair]}
        attempted = int(self.attempted[one, other])
        for agreed, enough in [(alike, ENOUGH_ALIKE), (same, ENOUGH_THE_SAME)]:
            size = self._size(agreed)
            is_enough = any(len(agreed) >= count and size >= least for count, least in enough)
            if is_enough and 2 * len(agreed) >= attempted:
                found = Agreement(agreed, attempted, size)
                if self._is_beyond_chance(found, has_worked=one == WORKED_WRITER):
                    return found
        whole = Agreement(same, attempted, self._size(same))
        return whole if self._is_identical_in_small_class(whole) else None

    def _size(self, agreed: dict[int, tuple[int, int]]) -> float:
        return sum(float(self.exercises[at].shared[pair]) for at, pair in agreed.items())

    def _is_identical_in_small_class(self, found: Agreement) -> bool:
        """Such a class cannot show that anything is rare."""
        if self.count > CLASS_THAT_SHOWS_RARITY or found.size < ENOUGH_IDENTICAL:
            return False
        identical = [
            self.exercises[at].entries[first].text == self.exercises[at].entries[second].text
            for at, (first, second) in found.places.items()
        ]
        return sum(identical) == found.attempted

    def _is_beyond_chance(self, found: Agreement, has_worked: bool) -> bool:
        """Chance is judged by the rest of the class, so that a ring cannot vouch for itself."""
        as_close = np.array([self._as_close(at, pair) for at, pair in found.places.items()])
        as_close = np.delete(as_close, WORKED_WRITER, axis=1)
        in_ring = as_close.all(axis=0)
        ring, rest = int(in_ring.sum()), int((~in_ring).sum())
        if ring > max(3, rest) and found.size < TOO_MUCH_TO_BE_OBVIOUS:
            return False
        chance = np.prod((as_close[:, ~in_ring].sum(axis=1) + 0.5) / (rest + 1))
        pairs = rest + 1 if has_worked else comb(rest + 2, 2)
        lucky_pairs = float(chance) * pairs * comb(found.attempted, len(found.places))
        is_nearly_all = len(found.places) >= NEARLY_ALL * found.attempted
        return lucky_pairs <= (LUCKY_PAIRS if is_nearly_all else LUCKY_PAIRS_ON_HALF)

    def _as_close(self, at: int, pair: tuple[int, int]) -> np.ndarray:
        """The writers whose answer is as close to one of the pair as they are to each other."""
        exercise, places = self.exercises[at], self.places[at]
        levels = (exercise.same_names, exercise.same, exercise.alike)
        level = next(level for level in levels if level[pair])
        return (level[pair[0]] | level[pair[1]])[places] & (places >= 0)
