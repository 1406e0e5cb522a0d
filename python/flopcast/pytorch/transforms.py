"""Fourier transforms and triangular solves."""

import math
from collections.abc import Sequence
from typing import Any

from flopcast import hlo
from flopcast.hlo import Shape, Value
from flopcast.pytorch.rules import rule


def _fft(kind: str, out: Shape, x: Value, axes: Sequence[int], normalisation: int) -> Value:
    """PyTorch divides by the length to the power of normalisation / 2; HLO's inverses, by all."""
    order = [*(axis for axis in range(x.rank) if axis not in axes), *axes]
    lengths = [
        max(x.dims[axis], out.dims[axis]) if kind != "IRFFT" else out.dims[axis] for axis in axes
    ]
    dims = tuple(out.dims[axis] for axis in order)
    result = Value(
        "fft", out.type, dims, [hlo.transpose(x, order)], {"fft_type": kind, "fft_length": lengths}
    )
    scale = math.prod(lengths) ** (kind.startswith("I") - normalisation / 2)
    return hlo.transpose(result if scale == 1 else result * scale, map(order.index, range(x.rank)))


@rule("_fft_r2c")
def _real_to_complex(
    out: Shape, x: Value, axes: Sequence[int], normalisation: int, half: bool
) -> Value:
    return _fft(
        "RFFT" if half else "FFT", out, x if half else hlo.convert(x, out.type), axes, normalisation
    )


@rule("_fft_c2c")
def _complex_to_complex(
    out: Shape, x: Value, axes: Sequence[int], normalisation: int, forward: bool
) -> Value:
    return _fft("FFT" if forward else "IFFT", out, x, axes, normalisation)


rule("_fft_c2r")(lambda out, x, axes, normalisation, _: _fft("IRFFT", out, x, axes, normalisation))


@rule("linalg_solve_triangular")
def _solve(
    out: Shape, a: Value, b: Value, upper: bool, left: bool = True, unitriangular: bool = False
) -> Value:
    flags = {"left_side": left, "lower": not upper, "unit_diagonal": unitriangular}
    attributes: dict[str, Any] = {key: "true" for key, on in flags.items() if on}
    operands = [hlo.broadcast(a, out.dims[:-2] + a.dims[-2:]), hlo.broadcast(b, out.dims)]
    return Value("triangular-solve", *out, operands, attributes | {"transpose_a": "NO_TRANSPOSE"})
