"""Code as lines of tokens, without its layout. Unlike `normal_form`, this is for likeness only."""

import ast
import re
from dataclasses import dataclass, field
from typing import Any

from course_lib.grading.similar.code import UNREADABLE, parse

VARIABLE = "$"  # starts a token that is a name
OUTPUT = {"$print", "$display", "$pprint", "$breakpoint"}
BLOCKS = ("body", "handlers", "cases", "orelse", "finalbody")
IGNORED_FIELDS = {"ctx", "annotation", "returns", "type_comment", "type_params", "simple", *BLOCKS}
DOCSTRING = re.compile("('''|\"\"\")(.*?)\\1", re.DOTALL)
STRING_OR_COMMENT = re.compile(
    r"""'''.*?'''|\"\"\".*?\"\"\"|'(?:\\.|[^'\\\n])*+'|"(?:\\.|[^"\\\n])*+"|#([^\n]*)""", re.DOTALL
)


@dataclass(slots=True)
class Line:
    """A simple statement, or the head of a block."""

    depth: int
    tokens: list[str]
    assigns: list[str] = field(default_factory=list)  # if it only sets variables of a function
    is_aside: bool = False  # a print, an import or the like


class Code:
    def __init__(self, source: str, by_line: bool = False) -> None:
        self.lines: list[Line] = []
        self.bound: set[str] = set()
        self.comments: list[str] = []
        if by_line or not self._read(source, 0):
            self._read_by_line(source)
        if "#" in source:
            self.comments += filter(None, STRING_OR_COMMENT.findall(source))

    def working_lines(self) -> list[Line]:
        """Without prints, and without assignments that no working line reads."""
        needed = [line for line in self.lines if not line.is_aside and not line.assigns]
        setters: dict[str, list[Line]] = {}
        for line in self.lines:
            for name in line.assigns:
                setters.setdefault(name, []).append(line)
        for line in needed:  # The list grows as it is read.
            for name in setters.keys() & line.tokens:
                needed += setters.pop(name)
        kept = set(map(id, needed))
        return [line for line in self.lines if id(line) in kept]

    def _read(self, source: str, depth: int) -> bool:
        """Whether it could be read. If not, it adds no lines."""
        before = len(self.lines)
        try:
            self._block(parse(source).body, depth, is_local=False)
        except UNREADABLE:
            del self.lines[before:]
            return False
        return True

    def _read_by_line(self, source: str) -> None:
        """So that one slip does not hide the rest."""
        self.comments += "\n".join(text for _, text in DOCSTRING.findall(source)).splitlines()
        for text in DOCSTRING.sub("''", source).splitlines():
            bare, depth = text.strip(), (len(text) - len(text.lstrip()) + 3) // 4
            if not (self._read(bare, depth) or self._read(f"{bare}\n ...", depth)):
                words = re.findall(r"\w+|\S", bare.partition("#")[0])
                tokens = [VARIABLE + word if word.isidentifier() else word for word in words]
                self.lines.append(Line(depth, tokens))

    def _block(self, statements: list[Any], depth: int, is_local: bool) -> None:
        for node in statements:
            if isinstance(node, ast.AnnAssign) and node.value:
                node = ast.Assign([node.target], node.value)
            if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
                if isinstance(node.value.value, str):
                    self.comments += node.value.value.splitlines()
                continue
            line = Line(depth, [])
            self._add(node, line.tokens)
            if isinstance(node, ast.Assign) and is_local:
                if all(isinstance(target, ast.Name) for target in node.targets):
                    line.assigns = line.tokens[: len(node.targets)]
            elif isinstance(node, ast.Expr):
                line.is_aside = line.tokens[0] in OUTPUT
            else:
                line.is_aside = isinstance(node, ast.Pass | ast.Import | ast.ImportFrom)
            self.lines.append(line)
            if hasattr(node, "body") or hasattr(node, "cases"):
                self._inner_blocks(node, depth, is_local)

    def _inner_blocks(self, node: ast.AST, depth: int, is_local: bool) -> None:
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            is_local = not isinstance(node, ast.ClassDef)
        for name in BLOCKS:
            block = getattr(node, name, [])
            if block and name in ("orelse", "finalbody"):
                self.lines.append(Line(depth, [name]))
            self._block(block, depth + 1, is_local)

    def _bind(self, name: str, tokens: list[str]) -> None:
        tokens.append(VARIABLE + name)
        self.bound.add(VARIABLE + name)

    def _add(self, node: Any, tokens: list[str]) -> None:
        """Operands come first, and then what is done with them, as in a chain of methods."""
        kind = type(node)
        if kind is ast.Name:
            tokens.append(VARIABLE + node.id)
            if type(node.ctx) is ast.Store:
                self.bound.add(tokens[-1])
        elif kind is ast.Constant:
            tokens.append(repr(node.value))
        elif kind is ast.Attribute:
            self._add(node.value, tokens)
            if tokens[-1] != "$self":
                tokens.append("." + node.attr)
            elif type(node.ctx) is ast.Store:
                self._bind("." + node.attr, tokens)
            else:
                tokens.append(f"{VARIABLE}.{node.attr}")
        elif kind is ast.Call:
            self._add(node.func, tokens)
            for argument in node.args:
                self._add(argument, tokens)
            for keyword in node.keywords:
                self._add(keyword.value, tokens)
                tokens.append(f"{keyword.arg}=")
            tokens.append(f"Call {len(node.args)} {len(node.keywords)}")
        elif kind is ast.BinOp:
            self._add(node.left, tokens)
            self._add(node.right, tokens)
            tokens.append(type(node.op).__name__)
        elif kind is ast.arg:
            self._bind(node.arg, tokens)
        else:
            self._add_any(node, tokens)

    def _add_any(self, node: Any, tokens: list[str]) -> None:
        """Its own token says which parts it has, so that `x[1:]` is not `x[:1]`."""
        label = type(node).__name__
        for name in node._fields:
            if name in IGNORED_FIELDS and not (isinstance(node, ast.expr) and name != "ctx"):
                continue
            value = getattr(node, name, None)
            if name == "name" and value and not isinstance(node, ast.alias):
                self._bind(value, tokens)
                continue
            for part in value if type(value) is list else (value,):
                if not isinstance(part, ast.AST):
                    label += f" {part}"
                elif part._fields:
                    self._add(part, tokens)
                    label += f" {name}"
                else:  # an operator
                    label += f" {type(part).__name__}"
        tokens.append(label)
