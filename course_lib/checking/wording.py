"""Lays a failure out on one screen: what differed, the cause or the line, then the evidence."""

import textwrap

from course_lib.checking.diagnosis.inquiry import Findings
from course_lib.checking.diagnosis.source import Place
from course_lib.checking.exercise import Inputs, Wrong
from course_lib.checking.render import LINE_WIDTH, cut, lines_of, table

MAX_LINES, MAX_WIDTH = 36, 110


def failure_message(
    exercise_id: str, wrong: Wrong, inputs: Inputs, printed: str, found: Findings
) -> str:
    opening = [_wrapped(f"✗ {exercise_id}: {wrong.headline}", MAX_WIDTH), *_cause(wrong, found)]
    evidence = [
        table({name: lines_of(value) for name, value in inputs.items()}, " = "),
        "" if found.raised_at else wrong.evidence,
        table({"you printed": [cut(line, 200) for line in printed.split("\n", 13)[:13] if line]}),
    ]
    if found.steps and not (found.repair or found.clue or found.raised_at):
        evidence.append("\n".join(["Your variables on this input:", *found.steps]))
    more = "shows the change" if found.repair else "for more"
    closing = f'hint("{exercise_id}") {more}'
    opening = [block for block in opening if block]
    room = MAX_LINES - sum(block.count("\n") + 2 for block in opening) - 1
    return "\n\n".join([*opening, *_fitted([block for block in evidence if block], room), closing])


def _cause(wrong: Wrong, found: Findings) -> list[str]:
    """Each place is shown once, below what is said of it."""
    said: list[tuple[str, Place | None]] = []
    if found.clue:
        said.append((found.clue.words, found.clue.place))
    said.append((wrong.advice, found.raised_at))
    if found.repair:
        # With a clue, the repair is on the clue's line, which may not be the one that raised.
        follows_clue = (
            found.clue and found.raised_at and not found.raised_at.is_line_of(found.clue.place)
        )
        said.insert(1 if follows_clue else len(said), (found.repair.pointer, found.repair.place))

    blocks: list[str] = []
    words: list[str] = []
    for number, (text, place) in enumerate(said):
        words.append(text)
        following = next((later for _, later in said[number + 1 :] if later), None)
        if place and following and place.is_line_of(following):
            continue
        if place or not following:
            shown = [quoted_line(place)] if place else []
            if place and found.raised_at and place.is_line_of(found.raised_at):
                shown += [wrong.evidence, *found.values]
            blocks += [_wrapped(" ".join(filter(None, words))), "\n".join(filter(None, shown))]
            words = []
    return blocks


def quoted_line(place: Place) -> str:
    """With marks under the part that is meant. A long line is cut to the stretch around it."""
    label, text = f"  line {place.line}:  ", place.text
    if not text:
        return label.rstrip(": ")
    indent, width = len(text) - len(text.lstrip()), MAX_WIDTH - len(label)
    start, end = (
        len(text.encode()[:column].decode(errors="ignore")) for column in place.columns or (0, 0)
    )
    first = max(indent, min(start - 20, len(text) - width + 3))
    before = "..." if first > indent else ""
    lines = [label + cut(before + text[first:], width)]
    if 0 < end - start < len(text) - indent:
        marks = " " * (len(before) + start - first) + "^" * (end - start)
        lines.append(" " * len(label) + marks[:width])
    return "\n".join(lines)


def _wrapped(text: str, width: int = LINE_WIDTH) -> str:
    return textwrap.fill(text, width, break_on_hyphens=False, break_long_words=False)


def _fitted(blocks: list[str], room: int) -> list[str]:
    """Shortens the values that take the most lines."""
    lines = [[cut(line, 2 * MAX_WIDTH) for line in block.split("\n")] for block in blocks]
    while sum(len(block) + 1 for block in lines) > room:
        longest = max(lines, key=lambda block: len(_spare_lines(block)), default=[])
        if not _spare_lines(longest):
            break
        number = _spare_lines(longest)[-1]
        indent = len(longest[number]) - len(longest[number].lstrip())
        longest[number - 1 : number + 1] = [" " * indent + "..."]
    return ["\n".join(block) for block in lines]


def _spare_lines(block: list[str]) -> list[int]:
    """The second of two lines that go on with a value, and that no mark points to."""

    def is_plain(number: int) -> bool:
        is_marked = any(line.strip().startswith("^") for line in block[number : number + 2])
        return block[number].startswith("    ") and not is_marked

    return [number for number in range(1, len(block)) if is_plain(number) and is_plain(number - 1)]
