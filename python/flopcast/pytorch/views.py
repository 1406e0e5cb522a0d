"""Operators that rearrange or create elements, and writing through a view."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

from flopcast import hlo
from flopcast.errors import UserError
from flopcast.hlo import Operand, Scalar, Shape, Value
from flopcast.pytorch.indexing import scatter_like
from flopcast.pytorch.rules import rule


def _with_slice(whole: Value, ranges: Sequence[range], part: Value) -> Value:
    if all(r.step == 1 for r in ranges):
        starts = [hlo.constant(r.start, "s32") for r in ranges]
        return Value("dynamic-update-slice", whole.type, whole.dims, [whole, part, *starts])
    edges = [(r[0], size - 1 - r[-1], r.step - 1) for r, size in zip(ranges, whole.dims)]
    covered = hlo.pad(hlo.full(True, "pred", part.dims), False, edges)
    return hlo.select(covered, hlo.pad(part, 0, edges), whole)


def written(whole: Value, view: Value, new: Value) -> Value:
    """`whole` after `new` is stored in `view`, which a chain of instructions derives from it."""
    while view is not whole:
        source = view.operands[0]
        if view.opcode == "reshape" or (
            view.opcode == "broadcast" and math.prod(view.dims) == math.prod(source.dims)
        ):
            new = hlo.reshape(new, source.dims)
        elif view.opcode == "transpose":
            new = hlo.transpose(new, map(view.attributes["dimensions"].index, range(view.rank)))
        elif view.opcode == "slice":
            new = _with_slice(source, view.attributes["slice"], new)
        elif view.opcode == "gather":
            new = scatter_like(view, new, "second")
        else:
            raise UserError(f"writing through a view made by {view.opcode} is not supported")
        view = source
    return new


@rule("_unsafe_view _reshape_alias squeeze unsqueeze alias detach lift_fresh")
def _reshape(out: Shape, x: Value, *_: Any) -> Value:
    return hlo.reshape(x, out.dims)


@rule("view")
def _view(out: Shape, x: Value, *_: Any) -> Value:
    if out.type == x.type:
        return hlo.reshape(x, out.dims)
    # HLO keeps the narrower type's pieces in an axis of their own.
    before, after = math.prod(x.dims), math.prod(out.dims)
    if before > after:
        x = hlo.reshape(x, (*out.dims, before // after))
    dims = (*x.dims, after // before) if before < after else out.dims
    return hlo.reshape(Value("bitcast-convert", out.type, dims, [x]), out.dims)


@rule("permute")
def _permute(out: Shape, x: Value, order: Sequence[int]) -> Value:
    return hlo.transpose(x, order)


@rule("t transpose")
def _transpose(out: Shape, x: Value, first: int = 0, second: int = -1) -> Value:
    order = list(range(x.rank))
    if order:
        order[first], order[second] = order[second], order[first]
    return hlo.transpose(x, order)


@rule("expand")
def _expand(out: Shape, x: Value, *_: Any, **__: Any) -> Value:
    return hlo.broadcast(x, out.dims)


@rule("slice")
def _slice(
    out: Shape | None, x: Value, axis: int = 0, start: Any = None, end: Any = None, step: int = 1
) -> Value:
    return hlo.sliced(x, {axis % x.rank: range(x.dims[axis])[start:end:step]})


@rule("select")
def _select(out: Shape, x: Value, axis: int, index: int) -> Value:
    return hlo.reshape(_slice(None, x, axis, index, index + 1 or None), out.dims)


@rule("split split_with_sizes unsafe_split unsafe_split_with_sizes")
def _split(out: list[Shape], x: Value, _: Any, axis: int = 0) -> list[Value]:
    edges = itertools.accumulate((part.dims[axis] for part in out), initial=0)
    return [_slice(None, x, axis, start, end) for start, end in itertools.pairwise(edges)]


@rule("unbind")
def _unbind(out: list[Shape], x: Value, axis: int = 0) -> list[Value]:
    return [_select(part, x, axis, index) for index, part in enumerate(out)]


@rule("slice_scatter")
def _slice_scatter(out: Shape, x: Value, part: Value, *where: Any) -> Value:
    return written(x, _slice(None, x, *where), part)


@rule("select_scatter")
def _select_scatter(out: Shape, x: Value, part: Value, axis: int, index: int) -> Value:
    return written(x, _select(Shape(part.type, part.dims), x, axis, index), part)


@rule("clone _to_copy lift_fresh_copy")
def _clone(out: Shape, x: Value, *_: Any, **__: Any) -> Value:
    return Value("copy" if x.type == out.type else "convert", *out, [x])


@rule("copy")
def _copy(out: Shape, _: Value, source: Value, *__: Any) -> Value:
    return _clone(out, hlo.broadcast(source, out.dims))


@rule("cat")
def _cat(out: Shape, parts: Sequence[Value], axis: int = 0) -> Value:
    kept = [hlo.convert(part, out.type) for part in parts if 0 not in part.dims]
    return hlo.concatenate(kept, axis % len(out.dims))


@rule("flip")
def _flip(out: Shape, x: Value, axes: Sequence[int]) -> Value:
    return Value("reverse", *out, [x], {"dimensions": sorted(axis % x.rank for axis in axes)})


@rule("roll")
def _roll(out: Shape, x: Value, shifts: Sequence[int], axes: Sequence[int] = ()) -> Value:
    x = x if axes else hlo.reshape(x, [math.prod(x.dims)])
    for shift, axis in zip(shifts, axes or [0]):
        if cut := -shift % x.dims[axis]:
            parts = [_slice(None, x, axis, cut), _slice(None, x, axis, 0, cut)]
            x = hlo.concatenate(parts, axis % x.rank)
    return hlo.reshape(x, out.dims)


@rule("constant_pad_nd")
def _pad(out: Shape, x: Value, widths: Sequence[int], fill: Scalar = 0) -> Value:
    edges = [(low, high, 0) for low, high in zip(widths[::2], widths[1::2])]
    return hlo.pad(x, fill, [(0, 0, 0)] * (x.rank - len(edges)) + edges[::-1])


@rule("repeat")
def _repeat(out: Shape, x: Value, times: Sequence[int]) -> Value:
    x = hlo.reshape(x, (1,) * (len(times) - x.rank) + x.dims)
    dims = tuple(itertools.chain(*zip(times, x.dims)))
    return _clone(out, hlo.reshape(hlo.broadcast(x, dims, range(1, len(dims), 2)), out.dims))


@rule("view_as_complex")
def _view_as_complex(out: Shape, x: Value) -> Value:
    return Value("complex", *out, [_select(out, x, -1, part) for part in (0, 1)])


@rule("view_as_real")
def _view_as_real(out: Shape, x: Value) -> Value:
    parts = [Value(part, out.type, x.dims, [x]) for part in ("real", "imag")]
    return hlo.concatenate([hlo.reshape(part, (*x.dims, 1)) for part in parts], x.rank)


@rule("zeros zeros_like new_zeros zero _efficientzerotensor")
@rule("empty empty_like empty_strided empty_permuted new_empty new_empty_strided")
def _zeros(out: Shape, *_: Any, **__: Any) -> Value:
    return hlo.full(0, *out)


@rule("ones ones_like new_ones")
def _ones(out: Shape, *_: Any, **__: Any) -> Value:
    return hlo.full(1, *out)


@rule("full full_like new_full fill scalar_tensor")
def _full(out: Shape, *arguments: Operand, **_: Any) -> Value:
    return hlo.full(arguments[-1], *out)


@rule("arange")
def _arange(out: Shape, start: Scalar, end: Any = None, step: Scalar = 1, **_: Any) -> Value:
    steps = hlo.iota(out.dims, 0, "f32" if out.type in ("f16", "bf16") else out.type)
    steps = steps if step == 1 else steps * step
    return hlo.convert(steps if end is None or start == 0 else steps + start, out.type)


def random(distribution: str, out: Shape, first: Scalar = 0, second: Scalar = 1) -> Value:
    bounds = [hlo.constant(first, out.type), hlo.constant(second, out.type)]
    return Value("rng", *out, bounds, {"distribution": f"rng_{distribution}"})


rule("rand rand_like")(lambda out, *_, **__: random("uniform", out))
rule("randn randn_like")(lambda out, *_, **__: random("normal", out))
rule("uniform")(lambda out, _, *bounds, **__: random("uniform", out, *bounds))


@rule("randint")
def _randint(out: Shape, *arguments: Any, **_: Any) -> Value:
    return random("uniform", out, *[0, *arguments[:-1]][-2:])


@rule("bernoulli")
def _bernoulli(out: Shape, x: Value, chance: Operand | None = None, **_: Any) -> Value:
    below = hlo.compare(
        random("uniform", Shape("f32", out.dims)), "LT", x if chance is None else chance
    )
    return hlo.convert(below, out.type)
