"""One form for answers that must behave alike, so that they can be marked together."""

import ast
import builtins
import warnings
from collections import Counter
from collections.abc import Iterator

Function = ast.FunctionDef | ast.AsyncFunctionDef
Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp
Names = dict[str, str]  # from a name to what replaces it

# What Python raises on source that is broken, holds a null or a surrogate, or is nested too deeply.
UNREADABLE = (SyntaxError, ValueError, RecursionError, MemoryError)
MAX_CHARACTERS = 50_000
# Code that mentions one of these can see its own names, docstrings or annotations.
INTROSPECTION = {
    *("locals", "globals", "vars", "dir", "eval", "exec", "get_ipython", "inspect"),
    *("__doc__", "__name__", "__qualname__", "__annotations__", "__code__", "__globals__"),
    *("_getframe", "f_locals", "modules", "__main__", "get_type_hints", "signature"),
    ".query",  # pandas reads the caller's variables
}


def parse(source: str) -> ast.Module:
    with warnings.catch_warnings(action="ignore"):  # such as an invalid escape in a string
        return ast.parse(source)


def normal_form(source: str) -> str:
    """Equal for code that differs only in its own names, comments, annotations and layout.

    Whatever a caller can see stays: the answer's name and parameters, and a class's members.
    A top-level name is renamed only if a later statement uses it, as the answer does a helper.
    Code that cannot be parsed, or is huge, equals only the same text.
    """
    if len(source) > MAX_CHARACTERS:
        return f"text: {source}"
    try:
        tree = parse(source)
        if not INTROSPECTION & _mentioned(tree):
            _Normaliser(tree).visit(tree)
        return ast.dump(tree, annotate_fields=False)
    except UNREADABLE:
        return f"text: {source}"


def _mentioned(tree: ast.AST) -> set[str]:
    fields = ("id", "attr", "name", "module")
    nodes = list(ast.walk(tree))
    attributes = {f".{node.attr}" for node in nodes if isinstance(node, ast.Attribute)}
    return attributes | {getattr(node, field, "") for node in nodes for field in fields}


def _reads(tree: ast.AST) -> list[str]:
    names = (node for node in ast.walk(tree) if isinstance(node, ast.Name))
    return [name.id for name in names if isinstance(name.ctx, ast.Load)]


def _bindings(node: ast.AST) -> Iterator[str]:
    """The names that it binds in the scope that holds it. One that is missed is not renamed."""
    if isinstance(node, Function):
        yield node.name
    elif isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
        yield node.id
    elif not isinstance(node, ast.Lambda | ast.ClassDef | Comprehension):
        for child in ast.iter_child_nodes(node):
            yield from _bindings(child)


def _fixed_names(tree: ast.Module) -> set[str]:
    """Names that are left alone in every scope, since their spelling or their scope may matter."""
    fixed: set[str | None] = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Global | ast.Nonlocal):
            fixed.update(node.names)
        elif isinstance(node, ast.alias):
            fixed.add(node.asname or node.name.partition(".")[0])
        elif isinstance(node, ast.NamedExpr):
            fixed.add(node.target.id)
        elif isinstance(node, ast.MatchMapping):
            fixed.add(node.rest)
        elif isinstance(node, ast.ClassDef):
            fixed.add(node.name)
            fixed.update(name for member in node.body for name in _bindings(member))
        elif not isinstance(node, Function):  # `except ... as`, a pattern, a type parameter
            fixed.add(getattr(node, "name", None))
    return {name for name in fixed if name}


def _helpers(tree: ast.Module) -> list[str]:
    """Top-level names that only serve a later statement. The answer is not one of those."""
    helpers, seen = [], set(dir(builtins))
    last_read = {name: at for at, node in enumerate(tree.body) for name in _reads(node)}
    for at, node in enumerate(tree.body):
        if not isinstance(node, Function):
            seen.update(_reads(node))
        if isinstance(node, Function | ast.Assign):
            names = [name for name in _bindings(node) if name not in seen]
            helpers += [name for name in names if last_read.get(name, at) > at]
        seen.update(_reads(node), _bindings(node))
    last = set(_bindings(tree.body[-1])) if tree.body else set()
    # If the last statement defines nothing, any of the names may be the answer.
    ends_in_answer = last or (tree.body and isinstance(tree.body[-1], ast.ClassDef))
    return [name for name in helpers if name not in last] if ends_in_answer else []


def _parameters(arguments: ast.arguments) -> list[ast.arg]:
    starred = [each for each in (arguments.vararg, arguments.kwarg) if each]
    return [*arguments.posonlyargs, *arguments.args, *arguments.kwonlyargs, *starred]


def _without_docstrings(body: list[ast.stmt]) -> list[ast.stmt]:
    return [
        node
        for node in body
        if not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant))
    ]


class _Normaliser(ast.NodeTransformer):
    """Numbers the names that each scope binds, in the order in which it binds them."""

    def __init__(self, tree: ast.Module) -> None:
        self.fixed = _fixed_names(tree)
        self.names: Names = {}
        self.count = 0
        self.keeps_annotations = False
        calls = [node for node in ast.walk(tree) if isinstance(node, ast.Call)]
        by_position = Counter(
            call.func.id for call in calls if isinstance(call.func, ast.Name) and not call.keywords
        )
        self.called_by_position = {
            name for name, count in Counter(_reads(tree)).items() if by_position[name] == count
        }
        self.callbacks: set[ast.expr] = set()
        for call in calls:
            name = getattr(call.func, "id", None) or getattr(call.func, "attr", None)
            if name in ("sorted", "sort", "min", "max"):
                self.callbacks.update(each.value for each in call.keywords if each.arg == "key")
            elif name in ("map", "filter") and isinstance(call.func, ast.Name):
                self.callbacks.update(call.args[:1])

    def scope(self, bound: list[str], kept: list[str]) -> Names:
        names = {**self.names, **{name: name for name in kept}}
        for name in dict.fromkeys(bound):
            # Python gives meanings of its own to names that start with two underscores.
            if name not in self.fixed and name not in kept and not name.startswith("__"):
                self.count += 1
                names[name] = f"#{self.count}"
        return names

    def visit_Module(self, node: ast.Module) -> ast.AST:
        node.body = _without_docstrings(node.body)
        self.names = self.scope(_helpers(node), [])
        return self.generic_visit(node)

    def visit_Name(self, node: ast.Name) -> ast.AST:
        node.id = self.names.get(node.id, node.id)
        return node

    def visit_Constant(self, node: ast.Constant) -> ast.AST:
        return ast.Constant(node.value)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST:
        if self.keeps_annotations or node.value is None:
            return self.generic_visit(node)
        return self.generic_visit(ast.Assign([node.target], node.value))

    def visit_ClassDef(self, node: ast.ClassDef) -> ast.AST:
        node.body = _without_docstrings(node.body)
        outer, self.keeps_annotations = self.keeps_annotations, True  # a dataclass's fields
        self.generic_visit(node)
        self.keeps_annotations = outer
        return node

    def visit_FunctionDef(self, node: Function) -> ast.AST:
        name = self.names.get(node.name, node.name)
        is_private = name != node.name and node.name in self.called_by_position
        node.name = name
        if not node.decorator_list:  # A decorator, such as singledispatch, can read annotations.
            node.returns = None
            for parameter in _parameters(node.args):
                parameter.annotation = None
        node.decorator_list = [self.visit(each) for each in node.decorator_list]
        node.returns = node.returns and self.visit(node.returns)
        body = _without_docstrings(node.body)
        outer = self.names, self.keeps_annotations
        self.enter(node.args, body, is_private and not node.decorator_list)
        self.keeps_annotations = False
        node.body = [self.visit(each) for each in body]
        self.names, self.keeps_annotations = outer
        return node

    visit_AsyncFunctionDef = visit_FunctionDef

    def visit_Lambda(self, node: ast.Lambda) -> ast.AST:
        outer = self.names
        self.enter(node.args, [], node in self.callbacks)
        node.body = self.visit(node.body)
        self.names = outer
        return node

    def enter(self, arguments: ast.arguments, body: list[ast.stmt], is_private: bool) -> None:
        """A parameter keeps its name unless no caller can pass it by keyword."""
        self.generic_visit(arguments)  # Defaults belong to the scope outside.
        by_keyword = arguments.kwonlyargs if is_private else arguments.kwonlyargs + arguments.args
        bound = [each.arg for each in _parameters(arguments)]
        bound += [name for statement in body for name in _bindings(statement)]
        self.names = self.scope(bound, [each.arg for each in by_keyword])
        for parameter in _parameters(arguments):
            parameter.arg = self.names.get(parameter.arg, parameter.arg)

    def visit_ListComp(self, node: Comprehension) -> ast.AST:
        first = node.generators[0]
        # The first iterable belongs to the scope outside.
        iterable, first.iter = self.visit(first.iter), ast.Constant(None)
        outer = self.names
        bound = [name for loop in node.generators for name in _bindings(loop.target)]
        self.names = self.scope(bound, [])
        self.generic_visit(node)
        self.names, first.iter = outer, iterable
        return node

    visit_SetComp = visit_DictComp = visit_GeneratorExp = visit_ListComp
