"""Operators that read or write at computed positions."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from flopcast import hlo
from flopcast.hlo import Dims, Operand, Shape, Value, compare, select
from flopcast.pytorch.rules import rule
from flopcast.pytorch.windows import Window, reduce_window

Indices = Sequence[Value | None]


def gather(x: Value, indices: Mapping[int, Value], place: int = 0) -> Value:
    """x at `indices`, which are by axis. Their common dimensions start at axis `place`."""
    batch = hlo.common_dims(indices.values())
    columns = [hlo.reshape(hlo.full(i, "s32", batch), (*batch, 1)) for i in indices.values()]
    positions = hlo.concatenate(columns, len(batch)) if len(columns) > 1 else columns[0]
    rest = [size for axis, size in enumerate(x.dims) if axis not in indices]
    dims = (*rest[:place], *batch, *rest[place:])
    attributes = {
        "offset_dims": [*range(place), *range(place + len(batch), len(dims))],
        "collapsed_slice_dims": list(indices),
        "start_index_map": list(indices),
        "index_vector_dim": len(batch),
        "slice_sizes": [1 if axis in indices else size for axis, size in enumerate(x.dims)],
    }
    return Value("gather", x.type, dims, [x, positions], attributes)


def scatter_like(read: Value, new: Operand, combine: str) -> Value:
    """Combines `new` into the places that the gather `read` takes from."""
    x, positions = read.operands
    attributes = {
        "update_window_dims": read.attributes["offset_dims"],
        "inserted_window_dims": read.attributes["collapsed_slice_dims"],
        "scatter_dims_to_operand_dims": read.attributes["start_index_map"],
        "index_vector_dim": read.attributes["index_vector_dim"],
        "to_apply": hlo.combiner(combine, x.type),
    }
    operands = [x, positions, hlo.full(new, x.type, read.dims)]
    return Value("scatter", x.type, x.dims, operands, attributes)


def strided(flat: Value, dims: Dims, strides: Dims, offset: int) -> Value:
    """Any view of a vector, as PyTorch describes one."""
    positions = hlo.full(offset, "s32", dims)
    for axis, stride in enumerate(strides):
        positions += hlo.iota(dims, axis) * stride
    return gather(flat, {0: positions})


def _is_mask(index: Value | None) -> bool:
    return index is not None and index.type in ("pred", "u8")


@rule("index _unsafe_index")
def _index(out: Shape, x: Value, indices: Indices) -> Value:
    given = {
        axis: select(compare(index, "LT", 0), index + x.dims[axis], index)
        for axis, index in enumerate(indices)
        if index is not None
    }
    adjacent = max(given) - min(given) == len(given) - 1
    return gather(x, given, min(given) if adjacent else 0)


@rule("index_put _unsafe_index_put _index_put_impl")
def _index_put(
    out: Shape, x: Value, indices: Indices, new: Value, accumulate: bool = False, *_: Any
) -> Any:
    if not any(map(_is_mask, indices)):
        read = _index(out, x, indices)
        new = hlo.reshape(new, new.dims[max(new.rank - read.rank, 0) :])
        return scatter_like(read, new, "add" if accumulate else "second")
    mask, start = indices[-1], len(indices) - 1
    if mask is None or any(indices[:-1]) or math.prod(new.dims) != 1:
        return NotImplemented
    mask = hlo.broadcast(mask, x.dims, range(start, start + mask.rank))
    new = hlo.reshape(new, ())
    return select(mask, x + new if accumulate else new, x, x.type)


@rule("embedding")
def _embedding(out: Shape, table: Value, index: Value, *_: Any) -> Value:
    return gather(table, {0: index})


@rule("index_select")
def _index_select(out: Shape, x: Value, axis: int, index: Value) -> Value:
    return hlo.reshape(gather(x, {axis % x.rank: index}, axis % x.rank), out.dims)


def _along(x: Value, axis: int, index: Value) -> Value:
    axes = range(x.rank)
    return gather(x, {a: index if a == axis % x.rank else hlo.iota(index.dims, a) for a in axes})


rule("gather")(lambda out, x, axis, index, **_: _along(x, axis, index))

_COMBINERS = {
    None: "second",
    "sum": "add",
    "prod": "multiply",
    "amax": "maximum",
    "amin": "minimum",
}


@rule("scatter scatter_reduce")
def _scatter(
    out: Shape,
    x: Value,
    axis: int,
    index: Value,
    new: Operand,
    reduce: str | None = None,
    include_self: bool = True,
) -> Any:
    combine = _COMBINERS.get(reduce, reduce)
    if combine is None or combine == "mean":
        return NotImplemented
    if isinstance(new, Value):
        new = hlo.sliced(new, dict(enumerate(map(range, index.dims))))
    if not include_self:
        x = scatter_like(_along(x, axis, index), hlo.identity(combine, x.type), "second")
    return scatter_like(_along(x, axis, index), new, combine)


rule("scatter_add")(lambda out, x, axis, index, new: _scatter(out, x, axis, index, new, "add"))


@rule("histc")
def _histc(out: Shape, x: Value, bins: int = 100, low: float = 0, high: float = 0) -> Any:
    if low == high:
        return NotImplemented
    x = hlo.convert(x, "f32")
    inside = compare(x, "GE", low) & compare(x, "LE", high)
    position = hlo.apply("minimum", (x - low) * bins / (high - low), bins - 1)
    return scatter_like(gather(hlo.full(0, *out), {0: position}), inside, "add")


@rule("masked_scatter")
def _masked_scatter(out: Shape, x: Value, mask: Value, source: Value) -> Value:
    size = math.prod(x.dims)
    flat = hlo.reshape(hlo.broadcast(mask, x.dims), [size])
    position = reduce_window("add", hlo.convert(flat, "s32"), [Window(size, low=size - 1)]) - 1
    taken = gather(hlo.reshape(source, [math.prod(source.dims)]), {0: position})
    return select(mask, hlo.reshape(taken, x.dims), x)
