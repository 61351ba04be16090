"""Splits a cell into statements, so that one that fails does not take the others with it."""

import ast
import re
import symtable
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

from IPython.core.inputtransformer2 import TransformerManager

_WRAPPING_MAGIC = re.compile(r"\A\s*%%(time|timeit|capture|prun)\b.*\n")
_TIMED_LINE = re.compile(r"^([ \t]*(?:\w[\w, ]*= *)?)%time +", re.MULTILINE)
_CONTINUES = re.compile(r"[\s#)\]}]|$|(else|elif|except|finally)\b")
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_FOR_THE_READER = {"check", "hint", "solution", "quiz", "predict", "explore", "progress", "hunt"}
# These bring in names from the student's own machine.
LOADING_MAGICS = ("store", "pylab", "aimport")
ANY_NAME = "*"  # what they bind, as do `from x import *`, `exec` and `%run`


@dataclass(frozen=True)
class Statement:
    source: str
    binds: frozenset[str] = frozenset()
    uses: frozenset[str] = frozenset()
    touches: frozenset[str] = frozenset()  # objects that it may change in place
    is_import: bool = False
    is_for_reader: bool = False
    checks: tuple[tuple[str, str], ...] = ()  # the id and the name in each call of `check`
    syntax_error: str = ""


@lru_cache(maxsize=2048)
def statements(cell: str) -> tuple[Statement, ...]:
    with warnings.catch_warnings(action="ignore"):
        return tuple(_split(_TIMED_LINE.sub(r"\1", _WRAPPING_MAGIC.sub("", cell))))


def needed_for(
    found: Sequence[Statement], own: Iterable[Statement], names: set[str]
) -> set[Statement]:
    """`own`, and whatever of `found` goes into that or into `names`."""
    modules = {name for s in found if s.is_import for name in s.binds}
    needed = set(own)
    while True:
        names = names.union(*(statement.uses for statement in needed))
        more = {
            s for s in found if (s.binds | (s.touches - modules)) & names and not s.is_for_reader
        }
        if more <= needed:
            return needed
        needed |= more


def _parse(source: str) -> tuple[str, ast.Module]:
    try:
        return source, ast.parse(source)
    except SyntaxError:  # It may be IPython's syntax, or merely indented.
        source = TransformerManager().transform_cell(source)
        return source, ast.parse(source)


def _split(cell: str, may_recover: bool = True) -> Iterator[Statement]:
    try:
        source, tree = _parse(cell)
    except (SyntaxError, ValueError, RecursionError, MemoryError, RuntimeError) as error:
        blocks = _blocks(cell) if may_recover else []
        if len(blocks) > 1:
            yield from (statement for block in blocks for statement in _split(block, False))
        else:
            names = re.findall(r"^\s*(?:def|class)\s+(\w+)|^(\w+)\s*=", cell, re.MULTILINE)
            line = (
                f": {error.text.strip()}" if isinstance(error, SyntaxError) and error.text else ""
            )
            message = f"{type(error).__name__}, {getattr(error, 'msg', error)}{line}"
            yield Statement(cell, frozenset(map("".join, names[:1])), syntax_error=message[:300])
        return
    lines = source.split("\n")
    for node in tree.body:
        if isinstance(node, _DEFINITIONS):
            start = min(item.lineno for item in [node, *node.decorator_list])
            yield _described(node, "\n".join(lines[start - 1 : node.end_lineno]))
        elif isinstance(node, ast.Import | ast.ImportFrom):
            for alias in list(node.names):
                node.names = [alias]
                yield _described(node, ast.unparse(node))
        else:
            yield _described(node, ast.get_source_segment(source, node) or "")


def _blocks(cell: str) -> list[str]:
    """Cuts before each line that starts at the margin, unless it follows a decorator."""
    blocks: list[list[str]] = [[]]
    for line in cell.split("\n"):
        if not _CONTINUES.match(line) and blocks[-1] and not blocks[-1][-1].startswith("@"):
            blocks.append([])
        blocks[-1].append(line)
    return ["\n".join(block) for block in blocks[:500]]


def _bound(node: ast.AST) -> Iterator[str]:
    pending = [node]
    while pending:
        item = pending.pop()
        if isinstance(item, _DEFINITIONS):
            yield item.name
        elif isinstance(item, ast.alias):
            yield (item.asname or item.name).split(".")[0]
        elif isinstance(item, ast.Name) and not isinstance(item.ctx, ast.Load):
            yield item.id
        elif not isinstance(item, ast.comprehension | ast.Lambda):
            pending += ast.iter_child_nodes(item)


def _root(node: ast.AST) -> str:
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    return node.id if isinstance(node, ast.Name) else ""


def _called(node: ast.AST) -> str:
    function = node.func if isinstance(node, ast.Call) else None
    return getattr(function, "id", None) or getattr(function, "attr", "")


def _globals_read(source: str, inside: list[ast.AST]) -> frozenset[str]:
    """A parameter named `samples` must not pull in the lesson's own `samples`."""
    try:
        scopes = [symtable.symtable(source, "<cell>", "exec")]
    except SyntaxError:  # It parses but will not compile, as with a stray `return`.
        return frozenset(n.id for n in inside if isinstance(n, ast.Name))
    for scope in scopes:
        scopes += scope.get_children()
    symbols = [symbol for scope in scopes for symbol in scope.get_symbols()]
    names = {s.get_name() for s in symbols if s.is_global() and s.is_referenced()}
    # `n += 1` reads n, and so may a line of text for a magic or for eval.
    names |= {_root(n.target) for n in inside if isinstance(n, ast.AugAssign) and n is inside[0]}
    if names & {"get_ipython", "eval", "exec", "globals"}:
        names |= set(re.findall(r"\w+", source))
    return frozenset(names)


def _described(node: ast.stmt, source: str) -> Statement:
    inside = list(ast.walk(node))
    at_once = [] if isinstance(node, _DEFINITIONS) else inside
    changed = [
        n
        for n in at_once
        if isinstance(n, ast.Attribute | ast.Subscript) and not isinstance(n.ctx, ast.Load)
    ]
    methods = [
        n.value.func
        for n in at_once
        if isinstance(n, ast.Expr)
        and isinstance(n.value, ast.Call)
        and isinstance(n.value.func, ast.Attribute)
    ]
    checks = [
        (str(n.args[0].value), n.args[1].id)
        for n in at_once
        if isinstance(n, ast.Call) and _called(n) == "check" and len(n.args) == 2
        if isinstance(n.args[0], ast.Constant) and isinstance(n.args[1], ast.Name)
    ]
    call = node.value if isinstance(node, ast.Expr) else node
    is_by_id = isinstance(call, ast.Call) and call.args and isinstance(call.args[0], ast.Constant)
    magics = set(re.findall(r"run_line_magic\('(\w+)'", source))
    runs_other_code = _called(call) == "exec" or magics & {"run", *LOADING_MAGICS}
    return Statement(
        source,
        binds=frozenset(_bound(node)) | ({ANY_NAME} if runs_other_code else set()),
        uses=_globals_read(source, inside),
        touches=frozenset(map(_root, [*changed, *methods])),
        is_import=isinstance(node, ast.Import | ast.ImportFrom),
        is_for_reader=bool(is_by_id) and _called(call) in _FOR_THE_READER,
        checks=tuple(checks),
    )
