"""The evidence of agreeing on nearly all of a lesson, where no one answer would be enough."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from math import comb, prod

from course_lib.grading.similar.exercise import Comparison

NEARLY_ALL = 0.75
LEAST_SIZE = {2: 40, 3: 20}  # of the answers together, by their number; 3 stands for 3 or more
CHANCE_PAIRS = 0.25  # A pair is listed if at most so many in the class would agree by chance.


@dataclass(frozen=True)
class Agreement:
    places: dict[int, tuple[int, int]]  # for each exercise that is the same, the two entries
    attempted: int  # exercises, by either
    size: int


class _Lesson:
    """Writers are numbered. A set of writers or of exercises is the bits of an integer."""

    def __init__(self, exercises: Sequence[Comparison]) -> None:
        self.exercises = exercises
        places: dict[str | None, dict[int, int]] = {None: {}}  # The worked answer is writer 0.
        for number, exercise in enumerate(exercises):
            for place, entry in enumerate(exercise.entries):
                places.setdefault(entry.hand_in, {}).setdefault(number, place)
        self.places = list(places.values())
        self.tried = [sum(1 << number for number in own) for own in self.places]
        self.by_form: dict[tuple[int, str], int] = defaultdict(int)
        self.by_text: dict[tuple[int, str], int] = defaultdict(int)
        self.answers: list[set[int]] = []
        numbers: dict[tuple[int, str], int] = {}
        for writer, own in enumerate(self.places):
            self.answers.append(set())
            for number, place in own.items():
                entry = exercises[number].entries[place]
                form = number, entry.fingerprint.form
                self.by_form[form] |= 1 << writer
                self.by_text[number, entry.text] |= 1 << writer
                self.answers[writer].add(numbers.setdefault(form, len(numbers)))

    def attempted(self, one: int, other: int) -> int:
        return (self.tried[one] | self.tried[other]).bit_count()

    def agree(self, one: int, other: int) -> bool:
        same = len(self.answers[one] & self.answers[other])
        return same >= 2 and same >= NEARLY_ALL * self.attempted(one, other)

    def weigh(self, one: int, other: int, ring: int) -> Agreement | None:
        """Chance is judged by the rest of the class, so that a ring does not vouch for itself."""
        outside = (1 << len(self.places)) - 2 & ~ring
        rest = outside.bit_count()
        places, size, chances = {}, 0, []
        for number in self.places[one].keys() & self.places[other].keys():
            pair = self.places[one][number], self.places[other][number]
            first, second = (self.exercises[number].entries[place] for place in pair)
            if first.fingerprint.form != second.fingerprint.form:
                continue
            alike = self.by_form[number, first.fingerprint.form]
            if first.text == second.text:
                alike = self.by_text[number, first.text]
            places[number] = min(pair), max(pair)
            size += first.fingerprint.size
            chances.append(((alike & outside).bit_count() + 0.5) / (rest + 1))
        pairs = rest + 1 if one == 0 else comb(rest + 2, 2)
        if size < LEAST_SIZE[min(len(places), 3)] or pairs * prod(chances) > CHANCE_PAIRS:
            return None
        return Agreement(places, self.attempted(one, other), size)


def agreements(exercises: Sequence[Comparison]) -> Iterator[Agreement]:
    lesson = _Lesson(exercises)
    writers = range(len(lesson.places))
    pairs = [pair for pair in combinations(writers, 2) if lesson.agree(*pair)]
    partners = [0 for _ in writers]
    for one, other in pairs:
        partners[one] |= 1 << other
        partners[other] |= 1 << one
    for one, other in pairs:
        ring = partners[one] & partners[other] | 1 << one | 1 << other
        # What most of a class writes is the obvious answer.
        is_minority = (ring >> 1).bit_count() <= max(3, len(writers) // 2)
        if is_minority and (found := lesson.weigh(one, other, ring)):
            yield found
