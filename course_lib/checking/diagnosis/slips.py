"""Notices what is legal and nearly always a slip, as the failing case runs.

Each rule looks at one expression or statement that has just run, and speaks only if the slip has
changed what it did.
"""

import ast
import inspect
from collections.abc import Callable, Iterator, Sized
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from course_lib.checking.diagnosis.recording import Run
from course_lib.checking.diagnosis.source import Function, Place
from course_lib.checking.render import brief, cut

_MUTABLE = (list, dict, set, Tensor)
_IN_PLACE_METHODS = {"append", "extend", "insert", "sort", "reverse", "shuffle", "update", "add"}
_CONSUMERS = {"list", "tuple", "sum", "max", "min", "sorted", "set", "dict"}
_ONE_PASS = (zip, map, filter, enumerate)


@dataclass(frozen=True)
class Clue:
    """Something that was seen to happen at a place, in words for the learner."""

    place: Place
    words: str


def quoted(node: ast.AST) -> str:
    return f"`{cut(ast.unparse(node), 40)}`"


def _called(node: ast.AST) -> str:
    function = node.func if isinstance(node, ast.Call) else None
    return getattr(function, "attr", None) or getattr(function, "id", "")


def _arguments(run: Run, call: Any) -> tuple[list[Any], dict[str, Any]]:
    """With the receiver first, so that `x.roll(1)` and `torch.roll(x, 1)` look alike."""
    given = [run.value(argument) for argument in call.args]
    if isinstance(call.func, ast.Attribute):
        receiver = run.value(call.func.value)
        given = given if inspect.ismodule(receiver) else [receiver, *given]
    return given, {keyword.arg: run.value(keyword.value) for keyword in call.keywords}


def _is_int_mask(value: Any) -> bool:
    if not isinstance(value, Tensor | np.ndarray) or not value.ndim:
        return False
    return "int" in str(value.dtype) and bool(((value == 0) | (value == 1)).all())


def inverted_ints(run: Run, node: Any) -> str | None:
    if not (isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Invert)):
        return None
    operand = run.value(node.operand)
    if isinstance(operand, bool):
        return f"{quoted(node.operand)} is a Python bool, and `~` makes -1 or -2 of it."
    if _is_int_mask(operand):
        return (
            f"{quoted(node.operand)} holds ints, and `~` flips their bits: 1 becomes -2, and 0 "
            "becomes -1. It gives the opposite only of a bool mask."
        )
    return None


def int_mask_as_index(run: Run, node: Any) -> str | None:
    targets = node.targets if isinstance(node, ast.Assign) else [node]
    for subscript in (target for target in targets if isinstance(target, ast.Subscript)):
        indexed, index = run.value(subscript.value), run.value(subscript.slice)
        if not _is_int_mask(index) or index.shape != indexed.shape[: index.ndim]:
            continue
        # A short order, such as [1, 0], holds only ones and zeros too.
        if index.ndim > 1 or len(index) > 2 or "mask" in ast.unparse(subscript.slice):
            return (
                f"{quoted(subscript.slice)} holds ints, so as an index it picks the items 0 and 1 "
                "again and again. Only a bool mask keeps the cells where it is true."
            )
    return None


def result_thrown_away(run: Run, node: Any) -> str | None:
    if not isinstance(node, ast.Expr) or any(isinstance(n, ast.Try) for n in run.above(node)):
        return None
    value, expression = run.value(node.value), node.value
    if isinstance(value, torch.no_grad | torch.inference_mode):
        return f"{quoted(expression)} does nothing by itself. It works only in a `with` statement."
    if isinstance(expression, ast.Attribute) and callable(value):
        return f"{quoted(expression)} is named but not called, so nothing happens. It needs `()`."
    if isinstance(expression, ast.Call):
        (receiver, *_), options = _arguments(run, expression)
        name = _called(expression)
        is_pure = isinstance(receiver, Tensor | str) or name in ("sorted", "reversed")
        is_pure |= isinstance(value, Tensor) and ast.unparse(expression).startswith(
            ("torch.", "F.")
        )
        if value is None or not is_pure or name.endswith("_") or "out" in options:
            return None
    elif not isinstance(expression, ast.BinOp | ast.Compare | ast.Subscript):
        return None
    return (
        f"{quoted(expression)} makes a new value and changes nothing, and the line throws that "
        "value away. Assign it, or return it."
    )


def none_kept(run: Run, node: Any) -> str | None:
    is_used = isinstance(run.parents[node], ast.Assign | ast.Return | ast.Call | ast.Yield)
    if _called(node) in _IN_PLACE_METHODS and run.value(node) is None and is_used:
        return f"`{_called(node)}` works in place and gives None, and the line keeps that None."
    return None


def no_axis(run: Run, node: Any) -> str | None:
    if (name := _called(node)) not in ("roll", "squeeze"):
        return None
    (source, *rest), options = _arguments(run, node)
    if options.keys() - {"shifts", "shift"} or len(rest) > (name == "roll"):
        return None
    result = run.value(node)
    if name == "roll" and source.squeeze().ndim > 1:
        return (
            "With no axis, `roll` flattens the tensor first, so values cross from one row into the "
            "next."
        )
    if name == "squeeze" and (source.ndim - result.ndim > 1 or result.ndim == 0 < source.ndim):
        return (
            f"A bare `squeeze()` removes every axis of size 1, so here {list(source.shape)} "
            f"becomes {list(result.shape)}. Say which axis you mean."
        )
    return None


def column_against_vector(run: Run, node: Any) -> str | None:
    """A comparison is left alone: that is how a mask is made."""
    if not isinstance(node, ast.BinOp) or isinstance(node.op, ast.BitAnd | ast.BitOr | ast.MatMult):
        return None
    if "arange" in ast.unparse(node):
        return None
    vector, column = sorted((run.value(node.left), run.value(node.right)), key=lambda x: x.ndim)
    size = len(vector)
    is_square = size > 1 and vector.shape == (size,) and column.shape == (size, 1)
    if is_square and run.value(node).is_floating_point():
        return (
            f"Shapes [{size}] and [{size}, 1] broadcast to [{size}, {size}], so each value meets "
            "every other, and not only its own partner."
        )
    return None


def unstable_sort(run: Run, node: Any) -> str | None:
    if _called(node) not in ("sort", "argsort"):
        return None
    (keys, *rest), options = _arguments(run, node)
    result = run.value(node)
    if isinstance(keys, Tensor) and not rest:
        stable = keys.argsort(**{**options, "stable": True})
        is_reordered = not stable.equal(result if isinstance(result, Tensor) else result.indices)
    else:
        is_reordered = _called(node) == "argsort" and not np.array_equal(
            np.argsort(keys, *rest, **{**options, "kind": "stable"}), result
        )
    if is_reordered:
        return "This sort is not stable, and here it has changed the order of equal values."
    return None


def one_object_twice(run: Run, node: Any) -> str | None:
    value = run.value(node)
    if _called(node) == "append":
        items = run.value(node.func.value)
        is_twice = isinstance(items[-1], _MUTABLE) and any(i is items[-1] for i in items[:-1])
        if is_twice and isinstance(node.args[0], ast.Name) and _is_changed(run, node.args[0]):
            return (
                f"{quoted(node.args[0])} is appended twice, and it is the same object both times. "
                "A list holds the object and not a copy, so every change to it shows in both."
            )
    elif isinstance(node, ast.BinOp) or _called(node) == "fromkeys":
        items = list(value.values()) if isinstance(value, dict) else value
        is_twice = isinstance(items, list) and len(items) > 1 and items[0] is items[1]
        parent = run.parents[node]
        is_kept = is_twice and isinstance(items[0], _MUTABLE) and isinstance(parent, ast.Assign)
        if is_kept and _is_changed(run, parent.targets[0], depth=1):
            return (
                f"{quoted(node)} repeats one object, and makes no copies. A change to one "
                "item is a change to all."
            )
    return None


def emptied_after_keeping(run: Run, node: Any) -> str | None:
    if _called(node) != "clear":
        return None
    emptied = run.value(node.func.value)
    holders = (value for value in run.values.values() if isinstance(value, list))
    if any(item is emptied for holder in holders for item in holder):
        return (
            f"{quoted(node.func.value)} has been put into another list, which holds this very "
            "object and not a copy. So `clear` empties it there too."
        )
    return None


def _is_changed(run: Run, variable: ast.expr, depth: int = 0) -> bool:
    """Whether some line writes into the variable, or into an item of it if `depth` is 1."""
    for node in run.owners[variable].nodes():
        is_write = isinstance(node, ast.Subscript) and not isinstance(node.ctx, ast.Load)
        if is_write or getattr(node, "attr", "") in (*_IN_PLACE_METHODS, "clear", "pop"):
            inner = getattr(node.value, "value", None) if depth else node.value
            if isinstance(inner, ast.AST) and ast.unparse(inner) == ast.unparse(variable):
                return True
    return False


def write_through_alias(run: Run, node: Any) -> str | None:
    if not (isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Subscript)):
        return None
    written = ast.unparse(node.targets[0].value)
    for other in run.owners[node].nodes():
        match other:
            case ast.Assign(targets=[ast.Name(id=name)], value=ast.Name() as source):
                if name == written and run.value(source) is run.value(node.targets[0].value):
                    return (
                        f"`{name} = {source.id}` makes no copy: both names mean one object. So "
                        f"writing into `{name}` changes `{source.id}` too."
                    )
    return None


def return_in_generator(run: Run, node: Any) -> str | None:
    if not isinstance(run.parents[node], ast.Return) or run.value(node) is None:
        return None
    function = next(n for n in run.above(node) if isinstance(n, ast.FunctionDef))
    yields = (n for n in ast.walk(function) if isinstance(n, ast.Yield | ast.YieldFrom))
    owners = (next(n for n in run.above(y) if isinstance(n, ast.FunctionDef)) for y in yields)
    if function in owners:
        return (
            "This function has a `yield`, so it is a generator, and a `return` only ends it. "
            "Nobody gets the value."
        )
    return None


def iterator_yielded(run: Run, node: Any) -> str | None:
    if isinstance(run.parents[node], ast.Yield) and isinstance(run.value(node), Iterator):
        return (
            "`yield` hands out this whole iterator as one item. `yield from` hands out its items."
        )
    return None


def return_inside_loop(run: Run, node: Any) -> str | None:
    if not (isinstance(node, ast.For) and isinstance(node.body[-1], ast.Return)):
        return None
    items = run.value(node.iter)
    may_go_on = any(isinstance(inner, ast.Continue) for inner in ast.walk(node))
    if not may_go_on and (not isinstance(items, Sized) or len(items) > 1):
        return (
            f"The `return` on line {node.body[-1].lineno} is inside this loop, so the loop ends "
            "after its first turn."
        )
    return None


def repeated_index(run: Run, node: Any) -> str | None:
    if not (isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Subscript)):
        return None
    index = run.value(node.target.slice)
    if index.dtype == torch.int64 and len(index.unique()) < index.numel():
        return (
            f"{quoted(node.target.slice)} names a place more than once, and `+=` through an index "
            "keeps only one of those additions."
        )
    return None


def greatest_list(run: Run, node: Any) -> str | None:
    if _called(node) != "max" or node.keywords or len(node.args) != 1:
        return None
    rows, chosen = run.value(node.args[0]), run.value(node)
    is_measured = _called(run.parents[node]) == "len"
    if is_measured and isinstance(rows, list | tuple) and len(chosen) < max(map(len, rows)):
        return (
            f"`max` compares lists by their values, so it picks {brief(chosen)}, not the longest."
        )
    return None


def first_of_equals(run: Run, node: Any) -> str | None:
    if _called(node) != "index":
        return None
    (items, wanted), _ = _arguments(run, node)
    if items.count(wanted) > 1:
        return (
            f"{brief(wanted)} is in {quoted(node.func.value)} more than once, and `index` always "
            "gives the first place."
        )
    return None


def stripped_characters(run: Run, node: Any) -> str | None:
    if _called(node) not in ("strip", "lstrip", "rstrip"):
        return None
    (text, characters), _ = _arguments(run, node)
    lost = text.replace(run.value(node), "", 1)
    if len(set(lost)) < len(lost) or (len(lost) >= len(characters) > 1 and lost != characters):
        return (
            f"`{_called(node)}` removes any of those characters, for as long as it meets them. So "
            f"{text!r} becomes {run.value(node)!r}."
        )
    return None


def length_of_a_mask(run: Run, node: Any) -> str | None:
    if _called(node) == "len" and isinstance(node.args[0], ast.Compare):
        return (
            "`len` gives the number of rows in this mask, and not how many of its cells are True."
        )
    return None


def minus_zero(run: Run, node: Any) -> str | None:
    is_minus = isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub)
    if is_minus and isinstance(run.parents[node], ast.Slice) and run.value(node) == 0:
        return (
            f"{quoted(node)} is 0 here, and in a slice 0 is the start, not the end. So `[-0:]` is "
            "everything, and `[:-0]` is nothing."
        )
    return None


def index_below_zero(run: Run, node: Any) -> str | None:
    if not (isinstance(node, ast.Subscript) and isinstance(node.slice, ast.BinOp)):
        return None
    index = run.value(node.slice)
    is_below = isinstance(node.slice.op, ast.Sub) and bool((torch.as_tensor(index) < 0).any())
    # With a mask or a test beside it, what is fetched from the far end may well be dropped.
    if is_below and isinstance(run.parents[node], ast.Return | ast.Compare):
        return (
            f"{quoted(node.slice)} goes below 0 here. That raises no error: a negative index "
            "counts from the end."
        )
    return None


def ties_reversed(run: Run, node: Any) -> str | None:
    if isinstance(node, ast.Subscript) and ast.unparse(node.slice) == "::-1":
        ordered = node.value
    elif _called(node) in ("reversed", "flip"):
        ordered = node.args[0] if _called(node) == "reversed" else node.func.value
    else:
        return None
    (items, *_), options = _arguments(run, ordered)
    if _called(ordered) == "argsort":
        keys = np.asarray(items).tolist()
    elif _called(ordered) == "sorted":
        keys = [options["key"](item) for item in run.value(ordered)]
    else:
        return None
    if len(set(keys)) < len(keys):
        return "Reversing a sorted order also reverses the order of its equal values."
    return None


def narrow_gather(run: Run, node: Any) -> str | None:
    if _called(node) != "gather":
        return None
    (source, axis, index), _ = _arguments(run, node)
    others = (other for other in range(source.ndim) if other != axis % source.ndim)
    if any(index.shape[other] == 1 < source.shape[other] for other in others):
        return (
            f"`gather` does not broadcast. Its result has the shape of the index, "
            f"{list(index.shape)}, so most of {list(source.shape)} is never read."
        )
    return None


def zero_taken_for_missing(run: Run, node: Any) -> str | None:
    if not (isinstance(node, ast.BoolOp) and _called(node.values[0]) == "get"):
        return None
    found = run.value(node.values[0])
    if isinstance(node.op, ast.Or) and found == 0 != run.value(node):
        return f"{quoted(node.values[0])} is 0 here, and `or` passes over a 0 just as it does None."
    return None


def reshape_for_transpose(run: Run, node: Any) -> str | None:
    if _called(node) not in ("view", "reshape"):
        return None
    shapes = _arguments(run, node)[0][0].shape, run.value(node).shape
    before, after = ([size for size in shape if size != 1] for shape in shapes)
    if before != after and sorted(before) == sorted(after):
        return (
            f"`{_called(node)}` keeps the values in their order and only cuts them anew, from "
            f"{list(shapes[0])} to {list(shapes[1])}. It does not swap axes, as a transpose does."
        )
    return None


def changed_while_looped_over(run: Run, node: Any) -> str | None:
    if _called(node) not in ("remove", "pop", "insert"):
        return None
    items = run.value(node.func.value)
    if any(isinstance(loop, ast.For) and run.value(loop.iter) is items for loop in run.above(node)):
        return (
            f"This changes {quoted(node.func.value)} while the loop is going through it, so the "
            "loop misses items."
        )
    return None


def used_up_iterator(run: Run, node: Any) -> str | None:
    def reads_to_the_end(name: ast.AST) -> bool:
        parent = run.parents[name]
        is_whole = isinstance(parent, ast.comprehension | ast.Starred)
        return is_whole or _called(parent) in _CONSUMERS

    value = run.value(node)
    is_one_pass = isinstance(value, _ONE_PASS) or inspect.isgenerator(value)
    if not (isinstance(node, ast.Name) and is_one_pass):
        return None
    earlier = (n for n, seen in run.values.items() if seen is value and isinstance(n, ast.Name))
    if any(other is not node and reads_to_the_end(other) for other in earlier):
        return (
            f"`{node.id}` is an iterator, which runs only once, and it has been read to its end "
            "already. Here it is empty."
        )
    return None


RULES: list[Callable[[Run, Any], str | None]] = [
    inverted_ints,
    int_mask_as_index,
    result_thrown_away,
    none_kept,
    no_axis,
    column_against_vector,
    unstable_sort,
    one_object_twice,
    emptied_after_keeping,
    write_through_alias,
    return_in_generator,
    iterator_yielded,
    return_inside_loop,
    repeated_index,
    greatest_list,
    first_of_equals,
    stripped_characters,
    length_of_a_mask,
    minus_zero,
    index_below_zero,
    ties_reversed,
    narrow_gather,
    zero_taken_for_missing,
    reshape_for_transpose,
    changed_while_looped_over,
    used_up_iterator,
]


class Slips:
    """A watcher. `found` is in the order in which they happened."""

    def __init__(self) -> None:
        self.found: list[Clue] = []

    def __call__(self, run: Run, node: Any) -> None:
        for rule in RULES:
            try:
                words = rule(run, node)
            except Exception:  # A rule takes for granted the types that it is about.
                continue
            if words:
                self.found.append(Clue(run.place_of(node), words))


def slips_in_parameters(function: Function) -> Iterator[Clue]:
    """What shows without a run: a default that is shared, or the notebook's data for an input."""
    tree = function.tree
    named = [node for node in function.nodes() if isinstance(node, ast.Name)]
    used = {node.id for node in named}
    unused = [a.arg for a in tree.args.args if a.arg not in {*used, "self", "cls"}]
    outside = next((node for node in named if node.id in function.notebook_data()), None)
    if unused and outside and not outside.id.isupper():
        yield Clue(
            function.place_of(outside),
            f"`{outside.id}` is a variable of the notebook, and not what the check passes in. "
            f"Your parameter `{unused[0]}` is never used.",
        )
    for default, value in zip(tree.args.defaults, function.live.__defaults__ or ()):
        if (
            isinstance(default, ast.List | ast.Dict)
            and value
            and ast.unparse(default) in ("[]", "{}")
        ):
            yield Clue(
                function.place_of(default),
                "A default value is made once, when the function is defined. This one still holds "
                "what earlier calls put into it.",
            )
