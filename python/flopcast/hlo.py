"""HLO as immutable values: each one is an instruction that points at its operands.

The functions here work out result shapes, and broadcast as NumPy does. `hlo_text` prints them.
"""

import functools
import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

Dims = tuple[int, ...]
Scalar = bool | int | float | complex


class Shape(NamedTuple):
    type: str
    dims: Dims

    def __str__(self) -> str:
        return f"{self.type}[{','.join(map(str, self.dims))}]"


class Origin(NamedTuple):
    """Where an instruction came from. Those of one `name` are one operator of the framework."""

    operator: str = ""
    name: str = ""
    file: str = ""
    line: int = 0


_origin: ContextVar[Origin | None] = ContextVar("origin", default=None)
_serials = itertools.count()


@contextmanager
def coming_from(origin: Origin | None) -> Iterator[None]:
    token = _origin.set(origin)
    try:
        yield
    finally:
        _origin.reset(token)


def _arithmetic(opcode: str, flipped: bool = False) -> Callable[["Value", "Operand"], "Value"]:
    return lambda a, b: apply(opcode, b, a) if flipped else apply(opcode, a, b)


@dataclass(eq=False, slots=True)
class Value:
    opcode: str
    type: str  # Of a tuple, its whole shape as text.
    dims: Dims
    operands: Sequence["Value"] = ()
    attributes: Mapping[str, Any] = field(default_factory=dict)
    literal: str = ""
    origin: Origin | None = field(default_factory=_origin.get)
    serial: int = field(default_factory=_serials.__next__)

    @property
    def rank(self) -> int:
        return len(self.dims)

    @property
    def shape(self) -> str:
        return self.type if self.type[0] == "(" else str(Shape(self.type, self.dims))

    __add__, __radd__ = _arithmetic("add"), _arithmetic("add", True)
    __sub__, __rsub__ = _arithmetic("subtract"), _arithmetic("subtract", True)
    __mul__, __rmul__ = _arithmetic("multiply"), _arithmetic("multiply", True)
    __truediv__, __rtruediv__ = _arithmetic("divide"), _arithmetic("divide", True)
    __and__, __or__ = _arithmetic("and"), _arithmetic("or")


Operand = Value | Scalar


class Computation(NamedTuple):
    parameters: tuple[Value, ...]
    root: Value


def is_float(type: str) -> bool:
    return type[0] in "fb"


def limits(type: str) -> tuple[Scalar, Scalar]:
    if type == "pred":
        return False, True
    if is_float(type):
        return -math.inf, math.inf
    bits = int(type[1:])
    return (0, 2**bits - 1) if type[0] == "u" else (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1)


def _literal(value: Any, type: str) -> str:
    if isinstance(value, list):
        return "{" + ",".join(_literal(item, type) for item in value) + "}"
    if type == "pred":
        return "true" if value else "false"
    if type[0] == "c":
        return f"({value.real!r}, {value.imag!r})"
    if not is_float(type):
        return str(int(value))
    overflows_at = {"f16": 65520.0, "bf16": 3.3961775e38, "f32": 3.4028235677973366e38}
    number = float(value)
    return repr(number * math.inf if abs(number) >= overflows_at.get(type, math.inf) else number)


def constant(value: Scalar | list[Any], type: str, dims: Dims = ()) -> Value:
    return Value("constant", type, dims, literal=_literal(value, type))


def parameter(shape: Shape) -> Value:
    return Value("parameter", *shape)


def broadcast(x: Value, dims: Dims, axes: Iterable[int] | None = None) -> Value:
    """`axes` are those of `dims` that x's become: by default the last ones."""
    if x.dims == dims:
        return x
    placed = range(len(dims) - x.rank, len(dims)) if axes is None else axes
    kept = [axis for axis, size in zip(placed, x.dims) if size == dims[axis]]
    squeezed = reshape(x, tuple(dims[axis] for axis in kept))
    return Value("broadcast", x.type, dims, [squeezed], {"dimensions": kept})


def full(value: Operand, type: str, dims: Dims) -> Value:
    """A value or a number, as an array of this type and these dimensions."""
    array = convert(value, type) if isinstance(value, Value) else constant(value, type)
    return broadcast(array, dims)


def iota(dims: Dims, axis: int, type: str = "s32") -> Value:
    return Value("iota", type, dims, (), {"iota_dimension": axis})


def convert(x: Value, type: str) -> Value:
    return x if x.type == type else Value("convert", type, x.dims, [x])


def widened(x: Value) -> Value:
    """Frameworks keep sums and statistics of narrow floats in f32."""
    return convert(x, "f32") if is_float(x.type) and x.type != "f64" else x


def reshape(x: Value, dims: Iterable[int]) -> Value:
    dims = tuple(dims)
    return x if x.dims == dims else Value("reshape", x.type, dims, [x])


def transpose(x: Value, order: Iterable[int]) -> Value:
    axes = [axis % x.rank for axis in order]
    if axes == list(range(x.rank)):
        return x
    return Value("transpose", x.type, tuple(x.dims[a] for a in axes), [x], {"dimensions": axes})


def sliced(x: Value, ranges: Mapping[int, range]) -> Value:
    whole = [ranges.get(axis, range(size)) or range(0) for axis, size in enumerate(x.dims)]
    dims = tuple(map(len, whole))
    return x if dims == x.dims else Value("slice", x.type, dims, [x], {"slice": whole})


def pad(x: Value, fill: Scalar, edges: Sequence[tuple[int, int, int]]) -> Value:
    """`edges` has the low, high and interior padding of each axis."""
    dims = tuple(lo + hi + n + max(n - 1, 0) * gap for n, (lo, hi, gap) in zip(x.dims, edges))
    padding = "x".join("_".join(map(str, edge)) for edge in edges)
    return Value("pad", x.type, dims, [x, constant(fill, x.type)], {"padding": padding})


def concatenate(parts: Sequence[Value], axis: int) -> Value:
    dims = list(parts[0].dims)
    dims[axis] = sum(part.dims[axis] for part in parts)
    return Value("concatenate", parts[0].type, tuple(dims), parts, {"dimensions": [axis]})


def common_dims(operands: Iterable[Operand]) -> Dims:
    distinct = {x.dims for x in operands if isinstance(x, Value) and x.dims}
    return distinct.pop() if len(distinct) == 1 else np.broadcast_shapes(*distinct)


def apply(opcode: str, *operands: Operand, type: str = "") -> Value:
    """An elementwise operation, in `type` or else in that of its first array."""
    type = type or next(x.type for x in operands if isinstance(x, Value))
    dims = common_dims(operands)
    return Value(opcode, type, dims, [full(x, type, dims) for x in operands])


def conjugate(x: Value) -> Value:
    real, imag = (Value(part, f"f{int(x.type[1:]) // 2}", x.dims, [x]) for part in ("real", "imag"))
    return Value("complex", x.type, x.dims, [real, apply("negate", imag)])


def compare(a: Operand, direction: str, b: Operand) -> Value:
    both = apply("compare", a, b)
    return Value("compare", "pred", both.dims, both.operands, {"direction": direction})


def select(condition: Value, yes: Operand, no: Operand, type: str = "") -> Value:
    type = type or next(x.type for x in (yes, no) if isinstance(x, Value))
    dims = common_dims([condition, yes, no])
    operands = [full(condition, "pred", dims), full(yes, type, dims), full(no, type, dims)]
    return Value("select", type, dims, operands)


@functools.cache
def combiner(kind: str, type: str) -> Computation:
    """A computation on two scalars: an opcode, a comparison's direction, or "second"."""
    with coming_from(None):
        a, b = parameter(Shape(type, ())), parameter(Shape(type, ()))
        root = (
            b if kind == "second" else compare(a, kind, b) if kind.isupper() else apply(kind, a, b)
        )
    return Computation((a, b), root)


def identity(opcode: str, type: str) -> Value:
    if opcode in ("maximum", "minimum"):
        return constant(limits(type)[opcode == "minimum"], type)
    return constant(opcode in ("multiply", "and"), type)


def reduce(opcode: str, x: Value, axes: Iterable[int], keep: bool = False) -> Value:
    gone = sorted(axis % x.rank for axis in axes) if x.rank else []
    if not gone:
        return x
    dims = tuple(size for axis, size in enumerate(x.dims) if axis not in gone)
    attributes = {"dimensions": gone, "to_apply": combiner(opcode, x.type)}
    result = Value("reduce", x.type, dims, [x, identity(opcode, x.type)], attributes)
    return (
        reshape(result, (1 if a in gone else n for a, n in enumerate(x.dims))) if keep else result
    )


def dot(a: Value, b: Value, over: tuple[int, int], batch: int = 0, **attributes: Any) -> Value:
    """Contracts axis over[0] of a with over[1] of b. The first `batch` axes of both are shared."""
    left, right = over[0] % a.rank, over[1] % b.rank
    dims = [size for axis, size in enumerate(a.dims) if axis != left]
    dims += [size for axis, size in enumerate(b.dims) if axis != right and axis >= batch]
    axes = {"lhs_contracting_dims": [left], "rhs_contracting_dims": [right]}
    if batch:
        axes |= {"lhs_batch_dims": list(range(batch)), "rhs_batch_dims": list(range(batch))}
    return Value("dot", a.type, tuple(dims), [a, b], axes | attributes)


def tuple_type(parts: Iterable[Value | Shape]) -> str:
    return "(" + ", ".join(p.shape if isinstance(p, Value) else str(p) for p in parts) + ")"


def pack(parts: Sequence[Value]) -> Value:
    return Value("tuple", tuple_type(parts), (), parts)


def unpack(packed: Value, parts: Iterable[Value | Shape]) -> list[Value]:
    return [
        Value("get-tuple-element", part.type, part.dims, [packed], {"index": index})
        for index, part in enumerate(parts)
    ]


def several(
    opcode: str, parts: Sequence[Shape], operands: Sequence[Value], **attributes: Any
) -> list[Value]:
    """The results of an instruction that gives a tuple."""
    return unpack(Value(opcode, tuple_type(parts), (), operands, attributes), parts)
