"""What is compared of one answer, with all that the handout gave taken out."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain

from course_lib.grading.similar.code import MAX_CHARACTERS
from course_lib.grading.similar.code_lines import VARIABLE, Code, Line

Run = tuple[str, ...]

WORDS_IN_A_RUN = 5
WORDS_IN_A_COMMENT = 4  # A shorter comment is ignored.
# Thai, Lao, Tibetan, Burmese, Khmer, kana and Chinese. Two characters count as a word.
UNSPACED = re.compile(
    "[\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff]"
)


@dataclass(frozen=True)
class Fingerprint:
    form: str  # equal for answers that are the same but for names, comments and idle lines
    named_form: str  # with the names
    whole_form: str  # with the idle lines
    runs: frozenset[Run]  # a few tokens or words in a row; there is about one for each
    size: int  # in tokens or words; 0 for an untouched stub
    comments: dict[str, int]  # with the number of words in each


class CodeReader:
    def __init__(self, given: str) -> None:
        given = given[:MAX_CHARACTERS]
        self.given_words = " ".join(_words(given))
        self.given_runs: set[Run] = set()
        # An answer with a syntax error is read line by line, and its stub looks different so.
        for code in Code(given), Code(given, by_line=True):
            self.given_runs |= _token_runs(code.lines, code.bound)
            # A stub may use names that it leaves to the student to define.
            for line in code.lines:
                names = {token for token in line.tokens if token.startswith(VARIABLE)}
                for more in [names, *({name} for name in names - code.bound)]:
                    self.given_runs |= _token_runs([line], code.bound | more)

    def read(self, text: str) -> Fingerprint:
        code = Code(text[:MAX_CHARACTERS])
        working = code.working_lines()
        runs = _token_runs(working, code.bound) - self.given_runs
        if not runs:  # An answer that forgets to return leaves all of its variables unused.
            working = [line for line in code.lines if not line.is_aside]
            runs = _token_runs(working, code.bound) - self.given_runs
        comments = {}
        for words in map(_words, code.comments):
            comment, count = " ".join(words), _word_count(words)
            if count >= WORDS_IN_A_COMMENT and comment not in self.given_words:
                comments[comment] = count
        tokens = _tokens(working)
        form = whole = _numbered(tokens, code.bound)
        if len(working) < len(code.lines):
            whole = _numbered(_tokens(code.lines), code.bound)
        return Fingerprint(form, "\t".join(tokens), whole, frozenset(runs), len(runs), comments)


class ProseReader:
    def __init__(self, given: str) -> None:
        self.given_words = " ".join(_words(given))
        self.given_runs = _word_runs(_words(given))

    def read(self, text: str) -> Fingerprint:
        words = _words(text[:MAX_CHARACTERS])
        form = " ".join(words)
        runs = set() if form in self.given_words else _word_runs(words) - self.given_runs
        size = len(runs) * _word_count(words) // max(len(words), 1)
        return Fingerprint(form, form, form, frozenset(runs), size, {})


def _token_runs(lines: Iterable[Line], bound: set[str]) -> set[Run]:
    """Runs of four stay inside a line, so the order of the lines does not matter."""
    runs: set[Run] = set()
    for line in lines:
        row = ["", "", "", *[VARIABLE if token in bound else token for token in line.tokens]]
        runs.update(zip(row, row[1:], row[2:], row[3:]))
    return runs


def _tokens(lines: list[Line]) -> list[str]:
    return list(chain.from_iterable([f"\n{line.depth}", *line.tokens] for line in lines))


def _numbered(tokens: list[str], bound: set[str]) -> str:
    in_order = [token for token in dict.fromkeys(tokens) if token in bound]
    numbers = {name: f"{VARIABLE}{number}" for number, name in enumerate(in_order)}
    return "\t".join(map(numbers.get, tokens, tokens))


def _words(text: str) -> list[str]:
    """Without case or punctuation. Each character of a script without spaces is an item."""
    text = unicodedata.normalize("NFKC", text).casefold()
    changes = {}
    for character in set(text):
        category = unicodedata.category(character)
        if category == "Cf":  # invisible, like a soft hyphen
            changes[ord(character)] = ""
        elif category[0] not in "LMN":
            changes[ord(character)] = " "
        elif UNSPACED.match(character):
            changes[ord(character)] = f" {character} "
    return text.translate(changes).split()


def _word_count(words: list[str]) -> int:
    return len(words) - len(UNSPACED.findall("".join(words))) // 2


def _word_runs(words: list[str]) -> set[Run]:
    """The run that ends at each word."""
    halves = [1 if UNSPACED.match(word) else 2 for word in words]
    runs, start, held = set(), 0, 0
    for end, weight in enumerate(halves):
        held += weight
        while held > 2 * WORDS_IN_A_RUN:
            held -= halves[start]
            start += 1
        runs.add(tuple(words[start : end + 1]))
    return runs
