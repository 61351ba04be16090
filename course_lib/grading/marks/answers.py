"""Gathers what each student answered to each exercise and question, beside its verdict."""

import base64
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from course_lib.course.hand_questions import HandQuestion
from course_lib.course.homework import Item
from course_lib.course.lesson_files import SOLUTIONS, code_cells, number_of, outlines
from course_lib.course.statements import ANY_NAME, needed_for
from course_lib.grading.intake.contents import all_statements
from course_lib.grading.intake.files import File
from course_lib.grading.intake.handouts import Handout
from course_lib.grading.intake.pages import picture_kind
from course_lib.grading.intake.rows import Row, Task
from course_lib.grading.intake.store import Store
from course_lib.grading.intake.submissions import directory_of
from course_lib.grading.intake.written import Written, written_answers
from course_lib.grading.marks.marking import MISSING, UNMARKED, Answer, Marking, Question
from course_lib.grading.marks.scores import outcome_of
from course_lib.grading.similar.code import normal_form
from course_lib.grading.text import digest, listed


@dataclass
class Answers:
    """Reads each notebook once, though it is asked before the class is run and again after."""

    store: Store
    pictures: dict[str, bytes] = field(default_factory=dict)  # by the name of their file
    _read: dict[tuple[Task, str], dict[str, Written]] = field(default_factory=dict)
    _forms: dict[str, str] = field(default_factory=dict)

    def marking(self, rows: Sequence[Row]) -> Marking:
        directory = directory_of(list(dict.fromkeys(row.submission for row in rows)))
        questions: dict[tuple[str, str], Question] = {}
        for row in sorted(rows, key=lambda row: row.lesson):
            for item, answer in self._answers(row):
                assert row.handout
                if (row.lesson, item.id) not in questions:
                    questions[row.lesson, item.id] = _question(row.handout, item)
                questions[row.lesson, item.id].answers[row.student] = answer
        return Marking(directory.other_names, directory.groups, list(questions.values()))

    def _answers(self, row: Row) -> Iterator[tuple[Item, Answer]]:
        verdicts = outcome_of(row).verdicts
        for item in row.handout.items if row.handout else ():
            found = self._work(row.task)[item.id] if row.task else _not_there(row)
            if isinstance(item, HandQuestion):
                found = _with_documents(found, row.documents)
            work = "w" + digest([found.content, float(item.points)])[:10]
            answer = Answer(row.student, work, found.text, list(found.pictures), found.remark)
            if (verdict := verdicts.get(item.id)) is not None:
                answer.status, answer.verdict = verdict.status, verdict.message
            elif row.task:
                answer.status = UNMARKED
            if answer.status != MISSING:
                answer.likeness = self._likeness(item, found)
            yield item, answer

    def _work(self, task: Task) -> dict[str, Written]:
        """Pictures go by their files' names from here on."""
        key = task, task.file.stamp
        if key not in self._read:
            work = self._read[key] = _graded_code(task, self.store)
            if task.handout.questions:
                page = self.store.page(task.file.stamp)
                for name, found in written_answers(page, task.handout).items():
                    work[name] = found._replace(pictures=list(map(self._named, found.pictures)))
        return self._read[key]

    def _named(self, encoded: str) -> str:
        picture = base64.b64decode(encoded)
        name = f"{digest(picture)}.{picture_kind(picture)}"
        self.pictures[name] = picture
        return name

    def _likeness(self, item: Item, found: Written) -> str:
        if isinstance(item, HandQuestion) and item.kind == "written":
            return digest([found.text.split(), found.pictures, found.unshown, found.remark])
        if found.text not in self._forms:
            self._forms[found.text] = normal_form(found.text)
        return digest([self._forms[found.text], found.pictures, found.unshown, found.remark])


def _with_documents(found: Written, documents: Sequence[File]) -> Written:
    if not documents:
        return found
    remark = f"Also handed in, and not shown: {listed([file.shown for file in documents])}."
    unshown = [*found.unshown, *sorted({file.stamp for file in documents})]
    return found._replace(remark=f"{found.remark} {remark}".strip(), unshown=unshown)


def _not_there(row: Row) -> Written:
    is_old = bool(row.files and row.files[0].result)
    return Written(remark="Its code was not kept." if is_old else "It was not handed in.")


def _graded_code(task: Task, store: Store) -> dict[str, Written]:
    """For each exercise, the student's own statements and modules that went into its answer."""
    found = [s for s in all_statements(store.notebook(task.file.stamp)) if not s.is_for_reader]
    checked = [pair for statement in found for pair in statement.checks]
    own = [statement for statement in found if not task.handout.is_given(statement)]
    graded = {}
    for exercise in task.handout.exercises:
        names = {exercise.name, ANY_NAME, *(name for id_, name in checked if id_ == exercise.id)}
        needed = needed_for(found, (), names) if own else set()
        parts = [statement.source for statement in own if statement in needed]
        text = "\n\n".join([*parts, *_modules(parts, dict(task.modules), store)])
        graded[exercise.id] = Written(text, remark="" if text else "It is as it was handed out.")
    return graded


def _modules(code: Sequence[str], modules: Mapping[str, str], store: Store) -> list[str]:
    """Those that the code loads, and those that they do."""
    sources, left = list(code), dict(modules)
    for source in sources:
        loading = " ".join(re.findall(r".*(?:import|\.py\b|'run').*", source)) if left else ""
        words = set(re.findall(r"\w+", loading))
        for path in [path for path in left if words & set(path[:-3].split("/"))]:
            text = store.path(left.pop(path)).read_text(encoding="utf-8-sig", errors="replace")
            sources.append(f"# {path}\n{text.strip()}")
    return sources[len(code) :]


def _question(handout: Handout, item: Item) -> Question:
    prompt = handout.assignment.prompts.get(item.id, "")
    if isinstance(item, HandQuestion):
        return Question(handout.name, item.id, item.kind, item.points, prompt, item.model_answer)
    worked = handout.assignment.worked
    if not worked and any(lesson.file == f"{handout.name}.ipynb" for lesson in outlines()):
        worked = code_cells(SOLUTIONS, number_of(handout.name))
    return Question(
        handout.name, item.id, "code", item.points, prompt, worked.get(f"answer-{item.id}", "")
    )
