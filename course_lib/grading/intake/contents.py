"""Which lesson a notebook is, and what its student wrote in it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import PurePath

from course_lib.course.hunt_draws import drawn_for
from course_lib.course.statements import Statement, statements
from course_lib.grading.intake.files import File
from course_lib.grading.intake.handouts import Handout
from course_lib.grading.intake.notebooks import Notebook
from course_lib.grading.intake.store import Store
from course_lib.grading.intake.written import written_answers
from course_lib.grading.text import digest
from course_lib.hunts import hunts

_OWN_ASSIGNMENT = "for one of your own, pass --homework or --assignment"


@dataclass(frozen=True)
class Contents:
    lessons: dict[Handout, bool] = field(default_factory=dict)  # and whether there is work in it
    answers: frozenset[str] = frozenset()  # names of answers, to any lesson, that the student wrote
    imports: frozenset[str] = frozenset()  # words that may name a module of the student's
    problem: str = ""  # why it is no lesson
    code: str = ""  # a digest
    # For each lesson, a digest of each answer that is marked by hand and is not blank.
    written: dict[Handout, dict[str, str]] = field(default_factory=dict)
    drawn_for: str = ""  # the id with which a hunt says that it was drawn
    is_for_drawing: bool = False  # It is the handout's notebook that draws hunts, and no more.


class Catalogue:
    def __init__(self, handouts: Sequence[Handout], store: Store) -> None:
        self.handouts, self.store = handouts, store
        self._known: dict[str, Contents] = {}

    def of(self, file: File) -> Contents:
        if file.kind != "notebook":
            return Contents()
        if file.result:
            lessons = {h: True for h in self.handouts if h.name == file.result["lesson"]}
            return Contents(lessons, problem="" if lessons else _OWN_ASSIGNMENT)
        if file.stamp not in self._known:
            try:
                contents = _read(file.stamp, self.store, self.handouts)
            except (RecursionError, MemoryError):
                contents = Contents(problem="its code is nested too deeply to read")
            self._known[file.stamp] = contents
        return self._known[file.stamp]


def all_statements(notebook: Notebook) -> list[Statement]:
    return [statement for cell in notebook.cells for statement in statements(cell.source)]


def checks_files(notebook: Notebook) -> list[str]:
    """An instructor's handout names its checks."""
    code = "\n".join(cell.source for cell in notebook.cells)
    return re.findall(r"""^load_checks\(["'](.+?)["']\)""", code, re.MULTILINE)


def _read(stamp: str, store: Store, handouts: Sequence[Handout]) -> Contents:
    notebook = store.notebook(stamp)
    lessons, problem = recognise(notebook, handouts)
    written = {lesson: _written(stamp, store, lesson) for lesson in lessons}
    found = [s for s in all_statements(notebook) if not s.is_for_reader]
    own = [s for s in found if not any(lesson.is_given(s) for lesson in lessons)]
    names = {exercise.name for handout in handouts for exercise in handout.exercises}
    answers = frozenset(name for s in own for name in s.binds & names)
    if not lessons and not answers and any("draw_hunts" in s.uses for s in own):
        return Contents(is_for_drawing=True)
    loading = [s.source for s in own if re.search(r"import|\.py\b|'run'", s.source)]
    return Contents(
        {h: bool(written[h]) or not all(map(h.is_given, found)) for h in lessons},
        answers,
        frozenset(re.findall(r"\w+", " ".join(loading))[:500]),
        problem,
        digest([[cell.source for cell in notebook.cells], notebook.python]),
        written,
        drawn_for("\n".join(cell.source for cell in notebook.cells)),
    )


def _written(stamp: str, store: Store, lesson: Handout) -> dict[str, str]:
    answers = written_answers(store.page(stamp), lesson) if lesson.questions else {}
    return {name: digest(answer.content) for name, answer in answers.items() if answer.content}


def recognise(notebook: Notebook, handouts: Sequence[Handout]) -> tuple[list[Handout], str]:
    """By the exercises that it checks or answers, or else why not. It may be several lessons."""
    found = all_statements(notebook)
    asked = {exercise_id for s in found for exercise_id, _ in s.checks}
    cell_ids = (cell.id.partition("-") for cell in notebook.cells)
    asked |= {rest for kind, _, rest in cell_ids if kind in ("answer", "check")}
    asked -= {question.id for handout in handouts for question in handout.questions}
    names = {name for s in found if not s.is_import for name in s.binds}
    # What the notebook says that it is.
    titles = {PurePath(file).stem.removesuffix("_checks") for file in checks_files(notebook)}
    titles |= {notebook.lesson} - {""}

    def evidence(handout: Handout) -> tuple[int, bool, int]:
        by_id = sum(exercise.id in asked for exercise in handout.exercises)
        by_name = sum(exercise.name in names for exercise in handout.exercises)
        if handout.name in hunts() and handout.name not in titles:
            by_name = 0  # Every hunt's answer has the same, everyday name.
        answers = 2 * by_id + by_name
        given = sum(map(handout.is_given, found)) if answers else 0
        return answers, handout.name in titles, given

    scores = {handout: evidence(handout) for handout in handouts}
    best, *rest = sorted(handouts, key=scores.__getitem__, reverse=True)
    own = {exercise.id for exercise in best.exercises}
    # An assignment that the grader was not given may share ids and names with one that it was.
    unknown = sorted(titles - {handout.name for handout in handouts})
    is_renamed_source = best.assignment.checks_file and asked == own
    if unknown and best.name not in titles and not is_renamed_source:
        return [], f'it is the assignment "{unknown[0]}", which is not known; {_OWN_ASSIGNMENT}'
    foreign = asked - {e.id for handout in handouts for e in handout.exercises}
    is_foreign = foreign and best.name not in titles and 2 * len(asked & own) <= len(own)
    if not scores[best][0] or (rest and scores[rest[0]] == scores[best]) or is_foreign:
        return [], f"it matches no one lesson; {_OWN_ASSIGNMENT}"
    also = [
        h for h in rest if 2 * len(asked & {e.id for e in h.exercises} - own) > len(h.exercises)
    ]
    return [best, *also], ""
