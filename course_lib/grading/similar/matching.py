"""Lists the answers that match another student's, or the worked answer."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import product

from course_lib.grading.similar.exercise import Comparison, Entry, Link
from course_lib.grading.similar.fingerprints import CodeReader, ProseReader
from course_lib.grading.similar.lesson import Agreement, agreements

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
    agreed: list[dict[tuple[int, int], Agreement]] = [{} for _ in tasks]
    for agreement in agreements(exercises):
        for number, pair in agreement.places.items():
            agreed[number][pair] = agreement
    for task, exercise, agreed_here in zip(tasks, exercises, agreed):
        links = {(link.first, link.second): link for link in exercise.links()}
        for pair, agreement in agreed_here.items():
            links[pair] = Link(exercise.strength(*pair) + agreement.size, *pair)
        for strength, first, second in _thinned(list(links.values()), exercise.entries):
            how = exercise.describe(first, second)
            if whole := agreed_here.get((first, second)):
                how += f"; {len(whole.places)} of their {whole.attempted} answers here match"
            one, other = exercise.entries[first], exercise.entries[second]
            for names in product(other.students, one.students):
                student, partner = names if one.hand_in is None else sorted(names)
                yield strength, Match(student, partner, task.lesson, task.exercise, how)


def _entries(task: Task) -> list[Entry]:
    """Those that add something to what was given, in an order that the input's does not affect."""
    read = cache((ProseReader if task.is_prose else CodeReader)(task.given).read)
    students = defaultdict(list)
    for answer in sorted(task.answers, key=lambda answer: answer.student):
        students[answer.hand_in, answer.text.strip()].append(answer.student)
    entries = [Entry(None, (WORKED,), task.worked.strip(), read(task.worked.strip()))]
    for (hand_in, text), names in students.items():
        entries.append(Entry(hand_in, tuple(names), text, read(text)))
    return [entry for entry in entries if entry.fingerprint.size]


def _thinned(links: list[Link], entries: list[Entry]) -> list[Link]:
    """Of a large cluster, only the strongest links that hold it together."""
    # Two who both match the worked answer are explained by it.
    links.sort(key=lambda link: (entries[link.first].hand_in is not None, -link.strength))
    cluster = list(range(len(entries)))
    joining = []
    for link in links:
        kept, merged = cluster[link.first], cluster[link.second]
        if kept != merged:
            cluster = [kept if each == merged else each for each in cluster]
            joining.append(link)
    sizes = Counter(cluster)
    small = [link for link in links if sizes[cluster[link.first]] <= SMALL_CLUSTER]
    return small + [link for link in joining if sizes[cluster[link.first]] > SMALL_CLUSTER]
