"""Operators that slide a window: convolutions, pooling and upsampling, and their gradients."""

import functools
import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from flopcast import hlo
from flopcast.hlo import Dims, Shape, Value
from flopcast.pytorch.rules import opaque, rule

Ints = Sequence[int]


class Window(NamedTuple):
    """One axis of a window. The dilations are those of the input and of the window itself."""

    size: int = 1
    stride: int = 1
    low: int = 0
    high: int = 0
    lhs_dilate: int = 1
    rhs_dilate: int = 1
    rhs_reversal: int = 0

    @property
    def span(self) -> int:
        return (self.size - 1) * self.rhs_dilate + 1

    def positions(self, size: int) -> int:
        padded = (size - 1) * self.lhs_dilate + 1 + self.low + self.high
        return (padded - self.span) // self.stride + 1

    def fitted(self, size: int, positions: int) -> "Window":
        """With the high padding at which the last position ends exactly."""
        covered = (positions - 1) * self.stride + self.span
        return self._replace(high=covered - self.low - (size - 1) * self.lhs_dilate - 1)

    def transposed(self, size: int, positions: int) -> "Window":
        """The window that takes `positions` results back to `size` inputs."""
        back = self._replace(stride=1, low=self.span - 1 - self.low, lhs_dilate=self.stride)
        return back.fitted(positions, size)


def _text(window: Sequence[Window]) -> str:
    fields = ["pad=" + "x".join(f"{w.low}_{w.high}" for w in window)]
    for name in ("size", "stride", "lhs_dilate", "rhs_dilate", "rhs_reversal"):
        values = [getattr(w, name) for w in window]
        if name == "size" or set(values) != {Window._field_defaults[name]}:
            fields.append(f"{name}={'x'.join(map(str, values))}")
    return "{" + " ".join(fields) + "}"


def reduce_window(opcode: str, x: Value, window: Sequence[Window]) -> Value:
    dims = tuple(w.positions(size) for w, size in zip(window, x.dims))
    attributes = {"window": _text(window), "to_apply": hlo.combiner(opcode, x.type)}
    return Value("reduce-window", x.type, dims, [x, hlo.identity(opcode, x.type)], attributes)


def _window(rank: int, *settings: int | Ints) -> list[Window]:
    """From PyTorch's sizes, strides, paddings and dilations, where one number serves all axes."""
    lists = [[s] if isinstance(s, int) else list(s) for s in settings]
    each = zip(*(values * (rank // len(values)) for values in lists))
    return [Window(size, stride, pad, pad, 1, dilation) for size, stride, pad, dilation in each]


def _convolve(
    dims: Dims, x: Value, kernel: Value, window: Sequence[Window], labels: str, **groups: int
) -> Value:
    """`labels` has the two leading axes of the input, kernel and output, as in "bf_oi->bf"."""
    spatial = "".join(map(str, range(len(window))))
    labels = labels.replace("_", spatial + "_").replace("-", spatial + "-") + spatial
    attributes: dict[str, Any] = {"window": _text(window), "dim_labels": labels}
    attributes |= {key: count for key, count in groups.items() if count > 1}
    return Value("convolution", x.type, dims, [x, kernel], attributes)


class _Convolution(NamedTuple):
    window: list[Window]
    groups: int

    def output(self, dims: Dims, x: Value, kernel: Value) -> Value:
        return _convolve(dims, x, kernel, self.window, "bf_oi->bf", feature_group_count=self.groups)

    def input_gradient(self, dims: Dims, grad: Value, kernel: Value) -> Value:
        outputs, inputs, *taps = kernel.dims
        if self.groups > 1:
            split = hlo.reshape(kernel, (self.groups, outputs // self.groups, inputs, *taps))
            swapped = hlo.transpose(split, [1, 0, *range(2, split.rank)])
            kernel = hlo.reshape(swapped, (outputs // self.groups, self.groups * inputs, *taps))
        window = [
            w.transposed(size, positions)._replace(rhs_reversal=int(w.size > 1))
            for w, size, positions in zip(self.window, dims[2:], grad.dims[2:])
        ]
        return _convolve(dims, grad, kernel, window, "bf_io->bf", feature_group_count=self.groups)

    def kernel_gradient(self, dims: Dims, x: Value, grad: Value) -> Value:
        window = [
            Window(positions, w.rhs_dilate, w.low, rhs_dilate=w.stride).fitted(size, w.size)
            for w, size, positions in zip(self.window, x.dims[2:], grad.dims[2:])
        ]
        return _convolve(dims, x, grad, window, "fb_io->fb", batch_group_count=self.groups)


def _geometry(
    kernel: Value,
    stride: Ints,
    padding: Ints,
    dilation: Ints,
    transposed: bool,
    _: Ints,
    groups: int,
) -> tuple[_Convolution, bool]:
    window = _window(kernel.rank - 2, kernel.dims[2:], stride, padding, dilation)
    return _Convolution(window, groups), transposed


@rule("convolution")
def _convolution(out: Shape, x: Value, kernel: Value, bias: Value | None, *settings: Any) -> Value:
    convolution, transposed = _geometry(kernel, *settings)
    run = convolution.input_gradient if transposed else convolution.output
    result = run(out.dims, x, hlo.convert(kernel, x.type))
    return result if bias is None else result + hlo.broadcast(bias, out.dims, [1])


@rule("convolution_backward")
def _convolution_backward(
    out: list[Shape | None], grad: Value, x: Value, kernel: Value, _: Any, *settings: Any
) -> list[Value]:
    convolution, transposed = _geometry(kernel, *settings[:-1])
    back = convolution.output if transposed else convolution.input_gradient
    return [
        back(x.dims, grad, kernel),
        convolution.kernel_gradient(kernel.dims, *((grad, x) if transposed else (x, grad))),
        hlo.reduce("add", hlo.widened(grad), [0, *range(2, grad.rank)]),
    ]


def _pool_window(
    rank: int, x: Dims, pooled: Dims, size: Ints, stride: Ints = (), pad: Any = 0, dilation: Any = 1
) -> list[Window]:
    window = [Window()] * (len(x) - rank) + _window(rank, size, stride or size, pad, dilation)
    # With ceil_mode the last window may hang over the padding.
    return [w._replace(high=max(w.fitted(n, m).high, 0)) for w, n, m in zip(window, x, pooled)]


def _max_pool(rank: int, out: list[Shape], x: Value, *settings: Any) -> list[Value]:
    window = _pool_window(rank, x.dims, out[0].dims, *settings[:4])
    return [reduce_window("maximum", x, window), *opaque("aten.max_pool_indices", out[1:], [x])]


def _max_pool_backward(rank: int, out: Shape, grad: Value, x: Value, *settings: Any) -> Any:
    window = _pool_window(rank, x.dims, grad.dims, *settings[:4])
    if any(w.rhs_dilate > 1 for w in window):
        return NotImplemented
    attributes = {
        "window": _text(window),
        "select": hlo.combiner("GE", x.type),
        "scatter": hlo.combiner("add", x.type),
    }
    return Value("select-and-scatter", *out, [x, grad, hlo.constant(0, x.type)], attributes)


def _averaged(
    sums: Value,
    x: Dims,
    window: Sequence[Window],
    with_padding: bool = True,
    divisor: int | None = None,
) -> Value:
    if divisor:
        return sums / divisor
    whole = 1
    for axis, (w, size) in enumerate(zip(window, x)):
        first, end = (-w.low, size + w.low) if with_padding else (0, size)
        starts = range(-w.low, sums.dims[axis] * w.stride - w.low, w.stride)
        counts = [min(start + w.size, end) - max(start, first) for start in starts]
        if len(set(counts)) == 1:
            whole *= counts[0]
        else:
            sums /= hlo.broadcast(
                hlo.constant(counts, sums.type, (len(counts),)), sums.dims, [axis]
            )
    return sums / whole


def _avg_pool(rank: int, out: Shape, x: Value, *settings: Any) -> Value:
    window = _pool_window(rank, x.dims, out.dims, *settings[:3])
    return _averaged(reduce_window("add", x, window), x.dims, window, *settings[4:])


def _avg_pool_backward(rank: int, out: Shape, grad: Value, x: Value, *settings: Any) -> Value:
    window = _pool_window(rank, x.dims, grad.dims, *settings[:3])
    back = [w.transposed(n, m) for w, n, m in zip(window, x.dims, grad.dims)]
    shares = _averaged(grad, x.dims, window, *settings[4:])
    spread = hlo.pad(shares, 0, [(w.low, w.high, w.lhs_dilate - 1) for w in back])
    return reduce_window("add", spread, [Window(w.size) for w in window])


for _rank in (2, 3):
    rule(f"max_pool{_rank}d_with_indices")(functools.partial(_max_pool, _rank))
    rule(f"max_pool{_rank}d_with_indices_backward")(functools.partial(_max_pool_backward, _rank))
    rule(f"avg_pool{_rank}d")(functools.partial(_avg_pool, _rank))
    rule(f"avg_pool{_rank}d_backward")(functools.partial(_avg_pool_backward, _rank))


def _with_copies(small: Dims, large: Dims) -> Dims | None:
    """Each axis followed by its factor. Whole factors need no gather."""
    dims = tuple(itertools.chain(*((n, m // n) for n, m in zip(small, large))))
    return dims if math.prod(dims) == math.prod(large) else None


def _upsample_nearest(out: Shape, x: Value, *_: Any) -> Any:
    if (dims := _with_copies(x.dims, out.dims)) is None:
        return NotImplemented
    repeated = hlo.reshape(hlo.broadcast(x, dims, range(0, len(dims), 2)), out.dims)
    return Value("copy", *out, [repeated])


def _upsample_nearest_backward(out: Shape, grad: Value, *_: Any) -> Any:
    if (dims := _with_copies(out.dims, grad.dims)) is None:
        return NotImplemented
    return hlo.reduce("add", hlo.reshape(grad, dims), range(1, len(dims), 2))


for _kind, _rank in itertools.product(("upsample_nearest", "_upsample_nearest_exact"), (1, 2, 3)):
    rule(f"{_kind}{_rank}d")(_upsample_nearest)
    rule(f"{_kind}{_rank}d_backward")(_upsample_nearest_backward)
