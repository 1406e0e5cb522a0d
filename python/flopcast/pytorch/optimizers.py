"""One update of a weight, at PyTorch's default settings. The settings do not change its cost."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from flopcast.hlo import Value, apply, widened

_RATE = 1e-3


class Optimizer(NamedTuple):
    state: tuple[str, ...]
    # From the weight, its gradient, its state and the step's number, to the weight and its state.
    update: Callable[[Value, Value, Sequence[Value], Value], list[Value]]


def _sgd(weight: Value, grad: Value, state: Sequence[Value], step: Value) -> list[Value]:
    momentum = state[0] * 0.9 + grad
    return [weight - momentum * _RATE, momentum]


def _adamw(weight: Value, grad: Value, state: Sequence[Value], step: Value) -> list[Value]:
    grad = widened(grad)
    mean = widened(state[0]) * 0.9 + grad * 0.1
    square = widened(state[1]) * 0.999 + grad * grad * 0.001
    size = apply("sqrt", square / (1 - apply("power", 0.999, step))) + 1e-8
    rate = _RATE / (1 - apply("power", 0.9, step))
    return [widened(weight) * (1 - _RATE * 0.01) - mean * rate / size, mean, square]


OPTIMIZERS = {
    "adamw": Optimizer(("exp_avg", "exp_avg_sq"), _adamw),
    "sgd": Optimizer(("momentum_buffer",), _sgd),
}
