"""Operators that combine or order the elements along axes."""

import functools
import math
from collections.abc import Sequence
from typing import Any

from flopcast import hlo
from flopcast.hlo import Shape, Value, apply, compare, select
from flopcast.pytorch.rules import rule
from flopcast.pytorch.windows import Window, reduce_window

Axes = int | Sequence[int] | None


def _listed(x: Value, axes: Axes) -> Sequence[int]:
    if not x.rank:
        return []
    return [axes] if isinstance(axes, int) else axes or range(x.rank)


def _finished(x: Value, out: Shape) -> Value:
    return hlo.convert(hlo.reshape(x, out.dims), out.type)


def _reduce(opcode: str, out: Shape, x: Value, axes: Axes = None, *_: Any, **__: Any) -> Value:
    if opcode in ("and", "or"):
        x = hlo.convert(x, "pred")
    elif opcode in ("add", "multiply"):
        x = hlo.widened(hlo.convert(x, out.type))
    return _finished(hlo.reduce(opcode, x, _listed(x, axes)), out)


for _name, _opcode in {
    "sum": "add",
    "prod": "multiply",
    "amax": "maximum",
    "amin": "minimum",
    "all": "and",
    "any": "or",
}.items():
    rule(_name)(functools.partial(_reduce, _opcode))


def _average(x: Value, axes: Sequence[int], correction: float = 0) -> Value:
    count = math.prod(x.dims[axis] for axis in axes) - correction
    return hlo.reduce("add", x, axes, keep=True) / max(count, 0)


@rule("mean")
def _mean(out: Shape, x: Value, axes: Axes = None, *_: Any, **__: Any) -> Value:
    return _finished(_average(hlo.widened(hlo.convert(x, out.type)), _listed(x, axes)), out)


@rule("var_mean")
def _var_mean(
    out: list[Shape], x: Value, axes: Axes = None, correction: float | None = None, **_: Any
) -> list[Value]:
    x, listed = hlo.widened(x), _listed(x, axes)
    mean = _average(x, listed)
    centred = x - mean
    variance = _average(centred * centred, listed, 1 if correction is None else correction)
    return [_finished(variance, out[0]), _finished(mean, out[1])]


rule("var")(lambda out, *arguments, **options: _var_mean([out, out], *arguments, **options)[0])


def _position(opcode: str, out: Shape, x: Value, axis: int | None = None, *_: Any) -> Value:
    """The first position of the extreme value."""
    if axis is None or not x.rank:
        x, axis = hlo.reshape(x, [math.prod(x.dims)]), 0
    found = compare(x, "EQ", hlo.reduce(opcode, x, [axis], keep=True)) | compare(x, "NE", x)
    positions = select(found, hlo.iota(x.dims, axis % x.rank), x.dims[axis])
    return _finished(hlo.reduce("minimum", positions, [axis]), out)


def _extreme(opcode: str, out: Any, x: Value, axis: int | None = None, *_: Any) -> Any:
    if axis is None:
        return _reduce(opcode, out, x)
    return [_reduce(opcode, out[0], x, axis), _position(opcode, out[1], x, axis)]


for _name in ("max", "min"):
    rule(_name)(functools.partial(_extreme, f"{_name}imum"))
    rule(f"arg{_name}")(functools.partial(_position, f"{_name}imum"))


def softmax_parts(x: Value, axis: int) -> tuple[Value, Value, Value]:
    """The greatest of each row, the exponentials less that, and their sum."""
    greatest = hlo.reduce("maximum", x, [axis], keep=True)
    powers = apply("exponential", x - greatest)
    return greatest, powers, hlo.reduce("add", powers, [axis], keep=True)


@rule("_softmax")
def _softmax(out: Shape, x: Value, axis: int, *_: Any) -> Value:
    _greatest, powers, total = softmax_parts(hlo.widened(x), axis)
    return hlo.convert(powers / total, out.type)


def _cumulative(opcode: str, out: Shape, x: Value, axis: int, **_: Any) -> Value:
    x = hlo.widened(hlo.convert(x, out.type))
    window = [Window()] * x.rank
    if window:
        window[axis] = Window(size=x.dims[axis], low=x.dims[axis] - 1)
    return hlo.convert(reduce_window(opcode, x, window) if window else x, out.type)


rule("cumsum")(functools.partial(_cumulative, "add"))
rule("cumprod")(functools.partial(_cumulative, "multiply"))


def _running_extreme(opcode: str, out: list[Shape], x: Value, axis: int) -> list[Value]:
    extremes = _cumulative(opcode, out[0], x, axis)
    reached = select(compare(x, "EQ", extremes), hlo.iota(x.dims, axis % x.rank), 0)
    return [extremes, _cumulative("maximum", out[1], reached, axis)]


rule("cummax")(functools.partial(_running_extreme, "maximum"))
rule("cummin")(functools.partial(_running_extreme, "minimum"))


@functools.cache
def _by_key(direction: str, type: str) -> hlo.Computation:
    with hlo.coming_from(None):
        scalars = tuple(hlo.parameter(Shape(kind, ())) for kind in (type, type, "s32", "s32"))
        return hlo.Computation(scalars, compare(scalars[0], direction, scalars[1]))


def _sorted(x: Value, axis: int, descending: bool) -> list[Value]:
    return hlo.several(
        "sort",
        [Shape(x.type, x.dims), Shape("s32", x.dims)],
        [x, hlo.iota(x.dims, axis)],
        dimensions=[axis],
        is_stable="true",
        to_apply=_by_key("GT" if descending else "LT", x.type),
    )


@rule("sort")
def _sort(
    out: list[Shape], x: Value, dim: int = -1, descending: bool = False, **_: Any
) -> list[Value]:
    return list(map(_finished, _sorted(x, dim % x.rank, descending), out))


@rule("topk")
def _topk(
    out: list[Shape], x: Value, k: int, axis: int = -1, largest: bool = True, *_: Any
) -> list[Value]:
    axis %= x.rank
    if axis == x.rank - 1 and largest:
        shapes = [out[0], Shape("s32", out[1].dims)]
        best = hlo.several("topk", shapes, [x], k=k, largest="true")
    else:
        best = [hlo.sliced(part, {axis: range(k)}) for part in _sorted(x, axis, largest)]
    return list(map(_finished, best, out))


@rule("searchsorted")
def _searchsorted(out: Shape, edges: Value, x: Any, **options: Any) -> Any:
    if options.get("sorter") is not None or not isinstance(x, Value):
        return NotImplemented
    right = options.get("right") or options.get("side") == "right"
    edges = hlo.reshape(edges, (*edges.dims[:-1], 1, edges.dims[-1]))
    passed = compare(hlo.reshape(x, (*x.dims, 1)), "GE" if right else "GT", edges)
    return _reduce("add", out, passed, -1)
