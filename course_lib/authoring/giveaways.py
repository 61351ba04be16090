"""Finds the answers that a student could take from a handout, by trying what it holds."""

import ast
import contextlib
import inspect
import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from course_lib.authoring.source import answer_lines
from course_lib.authoring.trials import Grading, gradings, in_a_copy
from course_lib.checking.authors import AUTHORS_MARK, file_and_line
from course_lib.checking.diagnosis.search import UNSAFE_TO_EDIT
from course_lib.checking.exercise import Exercise
from course_lib.checking.rehearsal import SEEDS
from course_lib.checking.stored_results import has_unseen_cases
from course_lib.course.assignments import Assignment, defined_in, names_in
from course_lib.course.statements import statements

SECONDS = 10.0  # to try the handout's code as the answer to one exercise
_FEWEST_TOKENS = 8  # Fewer, and the same code could be there by chance.
_TEXT_FILES = (".py", ".md", ".txt")


def giveaways(assignment: Assignment, files: Mapping[str, bytes]) -> Iterator[str]:
    """What to tell the author. `files` is all that is handed out."""
    assert assignment.checks_file
    written = {exercise.id: exercise for exercise in defined_in(Path(assignment.checks_file))}
    texts = dict(_texts(files))
    for grading in gradings(assignment):
        name = grading.exercise.id
        passing = in_a_copy(partial(_passing, assignment, grading), SECONDS)
        if passing is None:
            yield f"Not all of the handout's own code could be tried as the answer to {name!r}."
        for way in _ways(assignment, grading, written[name], passing or "", texts):
            yield f"Warning: the handout gives away {name!r}. {way}"
    for question in assignment.questions:
        model = question.model_answer.split("\n")
        lines = [
            model[number - 1] for number in answer_lines(question.blank, question.model_answer)
        ]
        if place := _holder_of(lines, texts):
            yield (
                f"Warning: the handout gives away {question.id!r}. Most of its model answer is in "
                f"{place}. Take it out there."
            )


def _ways(
    assignment: Assignment,
    grading: Grading,
    written: Exercise,
    passing: str,
    texts: Mapping[str, str],
) -> Iterator[str]:
    hidden_file = f"{assignment.name}_hidden.py"
    if written.is_value and grading.exercise.expected:
        yield (
            "Its check tells a wrong answer what the result should be. Set `hidden=True`, and it "
            "is judged at grading only."
        )
        return
    cell_id = f"answer-{written.id}"
    worked = assignment.worked[cell_id].split("\n")
    own = answer_lines(assignment.template[cell_id], assignment.worked[cell_id])
    if written.expected:
        yield (
            f"Students can read and call its `expected` ({written._defined_at}), which works out "
            "the right results. Leave `expected` out, and the worked answer takes its place."
        )
    elif passing:
        yield (
            f"{passing} passes as its answer. Take it out, or set `hidden=True` and move the check "
            f"to {hidden_file}."
        )
    elif place := _holder_of([worked[number - 1] for number in own], texts):
        yield f"Most of its worked answer is in {place}. Take it out, unless that is the task."
    visible = grading.exercise
    if visible.expected and not has_unseen_cases(visible, grading.checks):
        yield (
            "It is graded on the very cases whose results its check shows, so those can be pasted. "
            f"Draw some inputs from `rng`, or add cases to {hidden_file}."
        )


def _passing(assignment: Assignment, grading: Grading) -> str:
    """Where the handout has something that passes as the answer, or ""."""
    if not grading.exercise.is_value:
        candidates = _functions(assignment)
    elif grading.exercise.verify:
        candidates = _values(assignment)
    else:  # A number in another exercise's cases may be this answer by chance.
        return ""
    for place, candidate in candidates:
        if all(grading.passes(candidate, seed) for seed in SEEDS):
            return place
    return ""


def _values(assignment: Assignment) -> Iterator[tuple[str, Any]]:
    """Every literal in the checks, but for an exercise's own settings, such as its points."""
    path = Path(str(assignment.checks_file))
    nodes = list(ast.walk(ast.parse(path.read_bytes())))
    settings = {node.value for node in nodes if isinstance(node, ast.keyword)}
    for node in nodes:
        if isinstance(node, ast.expr) and node not in settings:
            with contextlib.suppress(ValueError, TypeError):
                value = ast.literal_eval(node)
                yield f"The value {value!r} ({file_and_line(path, node.lineno)})", value


def _functions(assignment: Assignment) -> Iterator[tuple[str, Any]]:
    """The functions and classes of the checks, and those that the notebook gives."""
    path = Path(str(assignment.checks_file))
    names = names_in(path)
    found = [(f"`{name}` in {path.name}", value) for name, value in names.items()]
    for exercise in (value for value in names.values() if isinstance(value, Exercise)):
        found.append((f"The `expected` of {exercise.id!r} in {path.name}", exercise.expected))
        for mistake in exercise.mistakes:
            found.append((f"The `gives` of {mistake.name!r} in {path.name}", mistake.gives))
    as_given = replace(assignment, worked=assignment.template)
    for cell_id in assignment.source_lines:
        defined = [s for s in statements(assignment.template[cell_id]) if _defines_code(s.source)]
        with contextlib.suppress(ValueError):
            given = as_given.names_after(cell_id) if defined else {}
            found += [(f"`{n}` in the notebook", given.get(n)) for s in defined for n in s.binds]
    return ((place, value) for place, value in found if _is_safe_to_call(value))


def _defines_code(statement: str) -> bool:
    return bool(re.match(r"@|def |class |\w+ *= *lambda\b", statement))


def _is_safe_to_call(value: Any) -> bool:
    """Whether it is the author's own code, and leaves files and processes alone."""
    parts = vars(value).values() if inspect.isclass(value) else [value]
    functions = [f for f in parts if inspect.isfunction(f) and AUTHORS_MARK in f.__globals__]
    names = " ".join(name for function in functions for name in function.__code__.co_names)
    return bool(functions) and not UNSAFE_TO_EDIT.search(names)


def _texts(files: Mapping[str, bytes]) -> Iterator[tuple[str, str]]:
    """What a student can read, in its plain form, by where it is."""
    for name, content in files.items():
        if name.endswith(_TEXT_FILES):
            yield name, _plain(content.decode(errors="replace"))
        elif name.endswith(".ipynb"):
            with contextlib.suppress(ValueError, KeyError, TypeError):  # It may be a data file.
                for number, cell in enumerate(json.loads(content)["cells"], 1):
                    yield f"cell {number} of {name}", _plain("".join(cell["source"]))


def _plain(text: str) -> str:
    """Its tokens alone, so that a line is found in a lambda, a comment or a hint."""
    tokens = re.findall(r"\w+|[^\s\"'`#\\]", text.replace("\\n", " "))
    return f" {' '.join(token for token in tokens if token != 'return')} "


def _holder_of(answer: list[str], texts: Mapping[str, str]) -> str:
    """The first text that holds most of an answer's lines, or ""."""
    lines = [_plain(line) for line in answer if not line.lstrip().startswith("#")]
    enough = max(_FEWEST_TOKENS, 0.7 * sum(len(line.split()) for line in lines))
    for place, text in texts.items():
        if sum(len(line.split()) for line in lines if line in text) >= enough:
            return place
    return ""
