"""Lists the answers that match another student's, or the worked answer."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import product

import numpy as np

from course_lib.grading.similar.exercise import Comparison, Entry
from course_lib.grading.similar.fingerprints import CodeReader, ProseReader
from course_lib.grading.similar.lesson import Agreement, agreements

Pair = tuple[int, int]  # of places in an exercise's entries

WORKED = "the worked answer"
SMALL_CLUSTER = 4  # Up to this size, every pair is listed.


@dataclass(frozen=True)
class Answer:
    student: str  # unique in the class
    hand_in: str  # A group's members share it: they count as one writer, and never match.
    text: str  # prose, or the statements that went into the answer


@dataclass(frozen=True)
class Task:
    """One exercise or written question, with the whole class's answers."""

    lesson: str
    exercise: str
    is_prose: bool
    given: str  # what the handout had there, which is no evidence
    worked: str  # the worked or model answer, or ""
    answers: Sequence[Answer]


@dataclass(frozen=True)
class Match:
    student: str
    other: str  # a student, or WORKED
    lesson: str
    exercise: str
    how: str


def find_matches(tasks: Sequence[Task]) -> list[Match]:
    """Each pair once for an exercise. The pair with the most evidence comes first."""
    lessons = defaultdict(list)
    for task in tasks:
        lessons[task.lesson].append(task)
    found = [each for lesson in lessons.values() for each in _lesson_matches(lesson)]
    totals: dict[tuple[str, str], float] = defaultdict(float)
    for strength, match in found:
        totals[match.student, match.other] += strength

    def rank(item: tuple[float, Match]) -> tuple[float, str, str, float]:
        strength, match = item
        return -totals[match.student, match.other], match.student, match.other, -strength

    return [match for _, match in sorted(found, key=rank)]


def _lesson_matches(tasks: list[Task]) -> Iterator[tuple[float, Match]]:
    exercises = [Comparison(_entries(task), task.is_prose) for task in tasks]
    agreed: list[dict[Pair, Agreement]] = [{} for _ in tasks]
    for agreement in agreements(exercises):
        for at, pair in agreement.places.items():
            agreed[at][min(pair), max(pair)] = agreement
    for task, exercise, agreed_here in zip(tasks, exercises, agreed):
        is_link, strengths = np.triu(exercise.is_evidence), exercise.strengths()
        for pair, agreement in agreed_here.items():
            is_link[pair] = True
            strengths[pair] += agreement.size
        for first, second in _links_to_list(is_link, strengths, exercise.with_worked):
            how = exercise.describe(first, second)
            whole = agreed_here.get((first, second))
            if whole and whole.attempted > 1:
                how += f"; {len(whole.places)} of {whole.attempted} answers in the lesson are alike"
            one, other = exercise.entries[first], exercise.entries[second]
            for names in product(other.students, one.students):
                student, partner = names if one.hand_in is None else sorted(names)
                match = Match(student, partner, task.lesson, task.exercise, how)
                yield float(strengths[first, second]), match


def _entries(task: Task) -> list[Entry]:
    """Those that add something to what was given: the worked answer, and then by name."""
    read = cache((ProseReader if task.is_prose else CodeReader)(task.given).read)
    students = defaultdict(list)
    for answer in sorted(task.answers, key=lambda answer: answer.student):
        students[answer.hand_in, answer.text.strip()].append(answer.student)
    entries = [Entry(None, (WORKED,), task.worked.strip(), read(task.worked.strip()))]
    for (hand_in, text), names in students.items():
        entries.append(Entry(hand_in, tuple(names), text, read(text)))
    return [entry for entry in entries if entry.fingerprint.size]


def _links_to_list(
    is_link: np.ndarray, strengths: np.ndarray, with_worked: np.ndarray
) -> list[Pair]:
    """Of a large cluster, only the strongest links that hold it together."""
    # The worked answer's links come first, since it explains any two who both match it.
    # Of equal links, those between neighbours, or the first name would seem to be the source.
    links = np.argwhere(is_link)
    order = np.lexsort((links[:, 1] - links[:, 0], -strengths[is_link], ~with_worked[is_link]))
    firsts, seconds = links[order].T.tolist()
    cluster = list(range(len(is_link)))
    joining = []
    for first, second in zip(firsts, seconds):
        kept, merged = cluster[first], cluster[second]
        if kept != merged:
            cluster = [kept if each == merged else each for each in cluster]
            joining.append((first, second))
    sizes = Counter(cluster)
    is_small = [sizes[each] <= SMALL_CLUSTER for each in cluster]
    small = [pair for pair in zip(firsts, seconds) if is_small[pair[0]]]
    return small + [pair for pair in joining if not is_small[pair[0]]]
