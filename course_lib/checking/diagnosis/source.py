"""The functions that an answer is made of, as syntax trees that can be run in their place."""

import ast
import contextlib
import copy
import functools
import inspect
import linecache
from collections.abc import Iterator
from dataclasses import dataclass
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
import torch

from course_lib.checking.guard import is_learners

Definition = ast.FunctionDef | ast.Lambda
MAX_FUNCTIONS, MAX_NODES = 20, 3000
_DATA = (list, dict, set, torch.Tensor, np.ndarray)


@dataclass(frozen=True)
class Place:
    """A line of the learner's, and the columns of the part that is meant."""

    filename: str
    line: int
    columns: tuple[int, int] | None = None  # in bytes, as Python counts them

    @property
    def text(self) -> str:
        return linecache.getline(self.filename, self.line).rstrip()

    def is_line_of(self, other: "Place") -> bool:
        return (self.filename, self.line) == (other.filename, other.line)


@dataclass(frozen=True, eq=False)
class Function:
    live: FunctionType
    tree: Definition

    @property
    def body(self) -> list[Any]:
        return self.tree.body if isinstance(self.tree, ast.FunctionDef) else [self.tree.body]

    def nodes(self) -> list[Any]:
        return [node for statement in self.body for node in ast.walk(statement)]

    def place_of(self, node: Any) -> Place:
        is_one_line = node.lineno == node.end_lineno
        columns = (node.col_offset, node.end_col_offset) if is_one_line else None
        return Place(self.live.__code__.co_filename, node.lineno, columns)

    def compiled(self, tree: Definition) -> CodeType:
        """Inside a function that has the same free variables, so that the closure still fits."""
        code = self.live.__code__
        module: Any = ast.parse(f"def outer({', '.join(code.co_freevars)}): pass")
        inner = tree if isinstance(tree, ast.FunctionDef) else ast.Expr(tree)
        module.body[0].body = [ast.copy_location(inner, tree)]
        if isinstance(tree, ast.FunctionDef) and tree.name not in code.co_freevars:
            # Or a recursive call would find this definition, and not the learner's.
            module.body[0].body.insert(0, ast.copy_location(ast.Global([tree.name]), tree))
        (outer,) = _inner_codes(compile(module, code.co_filename, "exec", dont_inherit=True))
        return _inner_codes(outer)[-1].replace(co_qualname=code.co_qualname)

    @contextlib.contextmanager
    def running(self, code: CodeType) -> Iterator[None]:
        original, self.live.__code__ = self.live.__code__, code
        try:
            yield
        finally:
            self.live.__code__ = original

    def notebook_data(self) -> dict[str, Any]:
        """The lists, dicts and tensors that it reads from outside itself."""
        outside = self.live.__globals__
        names = {node.id for node in self.nodes() if isinstance(node, ast.Name)} - self.own_names()
        return {name: outside[name] for name in names if isinstance(outside.get(name), _DATA)}

    def own_names(self) -> set[str]:
        codes = _all_codes(self.live.__code__)
        return {name for c in codes for name in c.co_varnames + c.co_cellvars + c.co_freevars}


def _inner_codes(code: CodeType) -> list[CodeType]:
    return [constant for constant in code.co_consts if isinstance(constant, CodeType)]


def _all_codes(code: CodeType) -> list[CodeType]:
    return [code, *(each for inner in _inner_codes(code) for each in _all_codes(inner))]


def _names_in(code: CodeType) -> set[str]:
    return {name for each in _all_codes(code) for name in each.co_names}


def functions_of(answer: Any) -> list[Function]:
    """The answer's own first, then the helpers that it names. None whose source is lost."""
    found: list[Function] = []
    pending, seen = [answer], set()
    for item in pending:
        if id(item) in seen or len(found) == MAX_FUNCTIONS:
            continue
        seen.add(id(item))
        pending += _parts_of(item)
        is_own = isinstance(item, FunctionType) and is_learners(item.__code__.co_filename)
        if is_own and (function := _with_tree(item)):
            found.append(function)
    return found


def _parts_of(item: Any) -> list[Any]:
    if isinstance(item, FunctionType):
        parts = [getattr(item, "__wrapped__", None)]
        if is_learners(item.__code__.co_filename):
            parts += [item.__globals__.get(name) for name in sorted(_names_in(item.__code__))]
            with contextlib.suppress(ValueError):  # A cell of the closure may be empty.
                parts += [cell.cell_contents for cell in item.__closure__ or ()]
        return parts
    if isinstance(item, type):
        members = [member for base in item.__mro__ for member in vars(base).values()]
        return [m for m in members if isinstance(m, FunctionType | classmethod | staticmethod)]
    if isinstance(item, functools.partial):
        return [item.func]
    if inspect.ismethod(item) or isinstance(item, classmethod | staticmethod):
        return [item.__func__]
    return [type(item)] if callable(item) and not isinstance(item, ModuleType) else []


@functools.lru_cache(maxsize=8)
def _definitions(source: str) -> list[Definition]:
    return [node for node in ast.walk(ast.parse(source)) if isinstance(node, Definition)]


def _with_tree(live: FunctionType) -> Function | None:
    code = live.__code__
    try:
        definitions = _definitions("".join(linecache.getlines(code.co_filename)))
    except (SyntaxError, ValueError):
        return None
    for tree in definitions:
        first = min(node.lineno for node in [tree, *getattr(tree, "decorator_list", [])])
        if first != code.co_firstlineno or len(list(ast.walk(tree))) > MAX_NODES:
            continue
        function = Function(live, copy.deepcopy(tree))
        with contextlib.suppress(SyntaxError):
            # One line may hold two lambdas, and a file may have changed since it was imported.
            if _outline(function.compiled(function.tree)) == _outline(code):
                return function
    return None


def _outline(code: CodeType) -> tuple[Any, ...]:
    constants = {repr(c) for c in code.co_consts if not isinstance(c, CodeType)}
    return code.co_varnames, code.co_freevars, _names_in(code), constants
