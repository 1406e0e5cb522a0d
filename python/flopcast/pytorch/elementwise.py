"""Operators that work an element at a time."""

import functools
import math
from typing import Any

import torch

from flopcast import hlo
from flopcast.hlo import Operand, Shape, Value, apply, compare, select
from flopcast.pytorch.rules import DTYPES, TYPES, rule

_SAME_MEANING = {
    "acos acosh asin asinh atanh atan2 ceil cosh erf floor log maximum minimum": "",
    "rsqrt sign sinh sqrt tan tanh": "",
    "sgn": "sign",
    "cos": "cosine",
    "sin": "sine",
    "exp": "exponential",
    "expm1": "exponential-minus-one",
    "log1p": "log-plus-one",
    "sigmoid": "logistic",
    "neg": "negate",
    "fmod": "remainder",
    "bitwise_and": "and",
    "bitwise_or": "or",
    "bitwise_xor": "xor",
    "bitwise_not": "not",
    "bitwise_left_shift __lshift__": "shift-left",
}


def _direct(opcode: str, out: Shape, *operands: Operand) -> Value:
    return apply(opcode, *operands, type=out.type)


def _logical(opcode: str, out: Shape, *operands: Operand) -> Value:
    return hlo.convert(apply(opcode, *operands, type="pred"), out.type)


def _stand_in(x: Operand) -> Any:
    if not isinstance(x, Value):
        return x
    return torch.empty((0,) * bool(x.rank), dtype=DTYPES[x.type])


def _compare(direction: str, out: Shape, a: Value, b: Operand) -> Value:
    common = TYPES[torch.result_type(_stand_in(a), _stand_in(b))]
    return hlo.convert(compare(hlo.convert(a, common), direction, b), out.type)


for _names, _opcode in _SAME_MEANING.items():
    for _name in _names.split():
        rule(_name)(functools.partial(_direct, _opcode or _name))
for _name in ("and", "or", "xor", "not"):
    rule(f"logical_{_name}")(functools.partial(_logical, _name))
for _name in ("eq", "ne", "lt", "le", "gt", "ge"):
    rule(_name)(functools.partial(_compare, _name.upper()))

rule("abs")(lambda out, x: Value("abs", out.type, out.dims, [x]))
rule("complex")(lambda out, real, imag: Value("complex", out.type, out.dims, [real, imag]))
rule("_conj_physical")(lambda out, x: hlo.conjugate(x))
rule("reciprocal")(lambda out, x: _direct("divide", out, 1, x))
rule("relu")(lambda out, x: apply("maximum", x, 0))
rule("threshold_backward")(lambda out, grad, x, least: select(compare(x, "LE", least), 0, grad))
rule("where")(lambda out, condition, yes, no: select(condition, yes, no, out.type))
rule("masked_fill")(lambda out, x, mask, fill: select(mask, fill, x, out.type))
rule("isnan")(lambda out, x: compare(x, "NE", x))
rule("atan")(lambda out, x: _direct("atan2", out, x, 1))
rule("log2")(lambda out, x: _direct("log", out, x) / math.log(2))
rule("log10")(lambda out, x: _direct("log", out, x) / math.log(10))
rule("exp2")(lambda out, x: _direct("power", out, 2, x))
rule("erfc")(lambda out, x: 1 - _direct("erf", out, x))


def _scaled(out: Shape, x: Operand, factor: Any) -> Operand:
    if factor == 1:
        return x
    return _direct("multiply", out, x, factor) if isinstance(x, Value) else x * factor


@rule("add")
def _add(out: Shape, a: Operand, b: Operand, alpha: Any = 1) -> Value:
    return _direct("or" if out.type == "pred" else "add", out, a, _scaled(out, b, alpha))


@rule("sub")
def _sub(out: Shape, a: Operand, b: Operand, alpha: Any = 1) -> Value:
    return _direct("subtract", out, a, _scaled(out, b, alpha))


@rule("rsub")
def _rsub(out: Shape, a: Operand, b: Operand, alpha: Any = 1) -> Value:
    return _sub(out, b, a, alpha)


@rule("mul")
def _mul(out: Shape, a: Operand, b: Operand) -> Value:
    return _direct("and" if out.type == "pred" else "multiply", out, a, b)


@rule("bitwise_right_shift __rshift__")
def _shift_right(out: Shape, a: Operand, b: Operand) -> Value:
    return _direct(f"shift-right-{'logical' if out.type[0] == 'u' else 'arithmetic'}", out, a, b)


@rule("trunc")
def _trunc(out: Shape, x: Value) -> Value:
    if not hlo.is_float(x.type):
        return x
    return select(compare(x, "LT", 0), apply("ceil", x), apply("floor", x))


@rule("round")
def _round(out: Shape, x: Value, decimals: int = 0) -> Value:
    if not hlo.is_float(x.type):
        return x
    scale = 10.0**decimals
    return (
        apply("round-nearest-even", x * scale) / scale
        if decimals
        else apply("round-nearest-even", x)
    )


@rule("remainder")
def _remainder(out: Shape, a: Operand, b: Operand) -> Value:
    """Takes the divisor's sign, where HLO's takes the dividend's."""
    rest, divisor = _direct("remainder", out, a, b), hlo.full(b, *out)
    opposed = compare(compare(rest, "LT", 0), "NE", compare(divisor, "LT", 0))
    return select(opposed & compare(rest, "NE", 0), rest + divisor, rest)


@rule("floor_divide")
def _floor_divide(out: Shape, a: Operand, b: Operand) -> Value:
    return _round(out, _direct("subtract", out, a, _remainder(out, a, b)) / b)


@rule("div")
def _div(out: Shape, a: Operand, b: Operand, rounding_mode: str | None = None) -> Value:
    if rounding_mode == "floor":
        return _floor_divide(out, a, b)
    quotient = _direct("divide", out, a, b)
    return _trunc(out, quotient) if rounding_mode else quotient


@rule("pow")
def _pow(out: Shape, base: Operand, exponent: Operand) -> Value:
    if isinstance(base, Value) and isinstance(exponent, int | float) and exponent in (1, 2, 3):
        return functools.reduce(Value.__mul__, [hlo.convert(base, out.type)] * round(exponent))
    return _direct("power", out, base, exponent)


@rule("clamp clamp_min")
def _clamp(out: Shape, x: Value, low: Operand | None = None, high: Operand | None = None) -> Value:
    x = x if low is None else _direct("maximum", out, x, low)
    return x if high is None else _direct("minimum", out, x, high)


rule("clamp_max")(lambda out, x, high: _clamp(out, x, None, high))
rule("hardtanh")(lambda out, x, low=-1, high=1: _clamp(out, x, low, high))


@rule("polar")
def _polar(out: Shape, size: Value, angle: Value) -> Value:
    return Value("complex", *out, [size * apply("cosine", angle), size * apply("sine", angle)])
