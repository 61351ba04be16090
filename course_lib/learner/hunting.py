"""Chooses a bug hunt for a learner, writes it out, and tells its story once it is solved."""

import contextlib
import hashlib
import itertools
import secrets
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from course_lib.course.hunt_draws import MAX_ID, Draw, drawn_for, drawn_notebook, plain_id
from course_lib.course.hunt_notebook import find_hunt, hunt_notebook
from course_lib.course.lesson_files import find_lesson, outlines
from course_lib.course.progress import Progress, read_progress
from course_lib.course.saved_notebooks import notebook_bytes, read_notebook, source_of
from course_lib.exercises import not_found
from course_lib.hunts import hunts
from course_lib.hunts.hunt import Hunt
from course_lib.hunts.parts import Fault
from course_lib.learner.folder import make_folder, write_new

SOLVED_BEFORE_TWO_FAULTS = 3


def _topics() -> list[str]:
    return sorted({hunt.topic for hunt in hunts().values()})


def _on_topic(topic: str | None) -> list[Hunt]:
    every = hunts().values()
    if topic is None:
        return [hunt for hunt in every if not hunt.guide]
    wanted = str(topic).strip().lower()
    if found := [hunt for hunt in every if hunt.topic == wanted]:
        return found
    if wanted.startswith("hunt-"):
        return [find_hunt(wanted)]
    known = ", ".join(_topics())
    raise ValueError(f"{not_found('topic', wanted, _topics())} The topics are {known}.")


def _furthest_lesson(progress: Progress) -> str:
    begun = [o.number for o in outlines() if progress.passed.keys() & set(o.exercise_ids)]
    return max(begun, default="")


def choose(progress: Progress, seed: int | None = None, topic: str | None = None) -> Hunt:
    """A seed gives everyone the same hunt, whatever they have done."""
    salt = secrets.token_hex() if seed is None else seed

    def by_lot(hunt: Hunt) -> bytes:
        # Unlike an index into the list, this leaves most seeds' hunts alone when more are added.
        return hashlib.sha256(f"{salt} {hunt.id}".encode()).digest()

    if seed is not None:
        return min(_on_topic(topic), key=by_lot)
    solved = [hunts()[name] for name in progress.solved_hunts if name in hunts()]
    had = [hunts()[name] for name in progress.hunts if name in hunts()]
    kinds = Counter(fault.kind for hunt in solved for fault in hunt.faults)
    topics = Counter(hunt.topic for hunt in had)
    furthest = _furthest_lesson(progress)

    def how_unsuited(hunt: Hunt) -> tuple[object, ...]:
        return (
            hunt in had,
            len(hunt.faults) > 1 and len(solved) < SOLVED_BEFORE_TWO_FAULTS,
            max(hunt.lesson, furthest),  # alike for all that are within reach
            min(kinds[fault.kind] for fault in hunt.faults),
            topics[hunt.topic],
            by_lot(hunt),
        )

    return min(_on_topic(topic), key=how_unsuited)


def write_hunt(folder: Path, seed: int | None, topic: str | None) -> tuple[Path, list[str]]:
    """Returns the new notebook, and whatever the learner should know of the choice."""
    if str(folder) in _topics() and not folder.exists():
        raise ValueError(f"There is no folder {folder}. For that topic, write --topic {folder}.")
    progress = read_progress(folder)
    hunt = choose(progress, seed, topic)
    path = _write_beside_others(folder, hunt.id, hunt_notebook(hunt))
    remarks = []
    if hunt.id in progress.hunts:
        remarks.append("You have had this hunt before. This is a fresh copy of it.")
    if seed is None and hunt.lesson > _furthest_lesson(progress):
        remarks.append("It draws on a lesson beyond the last one in which you have passed a check.")
    if not progress.hunts and not hunt.guide and seed is None:
        remarks.append("To learn the method first, ask for the topic guided-07 or guided-08.")
    return path, remarks


def write_drawn_hunts(folder: Path, draw: Draw, student: str) -> list[Path]:
    """A hunt that the folder already has for this student stays, so Run All can be repeated."""
    if not 0 < len(plain_id(student)) <= MAX_ID:
        raise ValueError('Put your id between the quotes of `student=""`, and run this again.')
    paths = []
    for name in draw.hunts_for(student):
        own = (p for p in sorted(folder.glob(f"{name}*.ipynb")) if _is_drawn_for(p, student))
        paths.append(
            next(own, None) or _write_beside_others(folder, name, drawn_notebook(name, student))
        )
    return paths


def _is_drawn_for(path: Path, student: str) -> bool:
    with contextlib.suppress(OSError, ValueError):
        code = "\n".join(map(source_of, read_notebook(path)["cells"]))
        return drawn_for(code) == plain_id(student)
    return False


def _write_beside_others(folder: Path, name: str, notebook: dict[str, Any]) -> Path:
    make_folder(folder)
    for number in itertools.count():
        path = folder / (f"{name}-Copy{number}.ipynb" if number else f"{name}.ipynb")
        with contextlib.suppress(FileExistsError):
            write_new(path, notebook_bytes(notebook))
            break
    return path


def _story_of(fault: Fault) -> Iterator[str]:
    yield f"The fault: {fault.cause}"
    yield f"What it cost: {fault.cost}"
    if fault.symptom.figure:
        figures = fault.symptom.words.format(faulty=fault.shows, healthy=fault.symptom.healthy)
        yield f"{figures} That is a typical run, with no other fault."
    lesson = find_lesson(fault.lesson)
    yield f"Where it is taught: lesson {lesson.title}, in {lesson.file}."
    if fault.source:
        yield f"A public report of this kind of fault: {fault.source}"


def story(hunt: Hunt) -> str:
    return "\n\n".join(paragraph for fault in hunt.faults for paragraph in _story_of(fault))
