"""Small changes to a worked answer, of the kind a hurried learner makes by accident."""

import ast
import copy
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

_OPERATORS: dict[type, list[type]] = {
    ast.Add: [ast.Sub], ast.Sub: [ast.Add], ast.Mult: [ast.Add, ast.Div],
    ast.Div: [ast.FloorDiv, ast.Mult], ast.FloorDiv: [ast.Mult], ast.Mod: [ast.FloorDiv],
    ast.Lt: [ast.LtE, ast.Gt, ast.NotEq], ast.LtE: [ast.Lt], ast.Gt: [ast.GtE, ast.Lt],
    ast.GtE: [ast.Gt], ast.Eq: [ast.NotEq], ast.NotEq: [ast.Eq], ast.In: [ast.NotIn],
    ast.NotIn: [ast.In], ast.And: [ast.Or], ast.Or: [ast.And], ast.BitAnd: [ast.BitOr],
    ast.Is: [ast.IsNot], ast.IsNot: [ast.Is],
}  # fmt: skip
_LOOKALIKES = {
    "max": "min", "min": "max", "sum": "mean", "mean": "sum", "stack": "cat", "cat": "stack",
    "zeros": "ones", "ones": "zeros", "any": "all", "all": "any", "tensor": "Tensor",
    "float32": "float64", "int64": "int32", "masked_fill": "masked_fill_", "std": "var",
}  # fmt: skip


def _changed(node: ast.AST, **fields: Any) -> ast.AST:
    node = copy.copy(node)
    vars(node).update(fields)
    return node


def _variations(node: ast.AST) -> Iterator[ast.AST]:
    match node:
        case ast.Constant(value=bool(value)):
            yield ast.Constant(not value)
        case ast.Constant(value=int(value) | float(value)):
            yield from (ast.Constant(value + 1), ast.Constant(value - 1))
        case ast.BinOp(op=op) | ast.AugAssign(op=op) | ast.BoolOp(op=op):
            yield from (_changed(node, op=other()) for other in _OPERATORS.get(type(op), []))
            yield from getattr(node, "values", [node.left] if hasattr(node, "left") else [])
        case ast.Compare(ops=[op]):
            yield from (_changed(node, ops=[other()]) for other in _OPERATORS.get(type(op), []))
        case ast.UnaryOp(operand=operand):
            yield operand
        case ast.Attribute(attr=name) if name in _LOOKALIKES:
            yield _changed(node, attr=_LOOKALIKES[name])
        case ast.Name(id="max" | "min" | "any" | "all" as name):
            yield _changed(node, id=_LOOKALIKES[name])
        case ast.Name(id="pad_id", ctx=ast.Load()):
            yield ast.Constant(0)
        case ast.Subscript(value=value, ctx=ast.Load()):
            yield value
        case ast.If() | ast.IfExp():
            yield from (_changed(node, test=ast.Constant(flag)) for flag in (True, False))
        case ast.Expr(value=ast.Call()) | ast.Assign(targets=[ast.Subscript()]):
            yield ast.Pass()
        case ast.Call(func=func, args=args, keywords=keywords):
            for keyword in keywords:
                yield _changed(node, keywords=[k for k in keywords if k is not keyword])
            if isinstance(func, ast.Attribute):
                yield func.value
            if len(args) == 1:
                yield args[0]
            if len(args) == 2:
                yield _changed(node, args=args[::-1])


class _Swap(ast.NodeTransformer):
    def __init__(self, old: ast.AST, new: ast.AST) -> None:
        self.old, self.new = old, new

    def visit(self, node: ast.AST) -> ast.AST:
        return self.new if node is self.old else self.generic_visit(node)


@dataclass(frozen=True)
class Mutant:
    description: str  # the changed line
    source: str
    line: int  # where the change is, in the source as it was


def mutants(source: str) -> Iterator[Mutant]:
    original = ast.unparse(ast.parse(source)).splitlines()
    for position, node in enumerate(ast.walk(ast.parse(source))):
        for number, _ in enumerate(_variations(node)):
            tree = ast.parse(source)
            target = list(ast.walk(tree))[position]
            changed = ast.unparse(_Swap(target, list(_variations(target))[number]).visit(tree))
            for old, new in zip(original, changed.splitlines()):
                if old != new:
                    description = new.strip()
                    if description in ("pass", "if True:", "if False:"):
                        description += f"  # was: {old.strip()}"
                    yield Mutant(description, changed, getattr(node, "lineno", 0))
                    break
