"""The table of PyTorch operators that have an HLO form of their own.

A rule takes the shape of the operator's result (a list, if it has several) and then its arguments,
with values in place of tensors. One rule serves all overloads and the in-place form. An operator
without a rule, or whose rule returns NotImplemented, goes through PyTorch's own decomposition.
"""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import torch

from flopcast import hlo
from flopcast.errors import UserError
from flopcast.hlo import Shape, Value
from flopcast.hlo_text import quoted

Rule = Callable[..., Any]
SomeRule = TypeVar("SomeRule", bound=Rule)
RULES: dict[str, Rule] = {}

TYPES = {
    torch.bool: "pred",
    **{getattr(torch, f"int{bits}"): f"s{bits}" for bits in (8, 16, 32, 64)},
    **{getattr(torch, f"uint{bits}"): f"u{bits}" for bits in (8, 16, 32, 64)},
    **{getattr(torch, f"float{bits}"): f"f{bits}" for bits in (16, 32, 64)},
    **{
        getattr(torch, f"float8_{kind}"): f"f8{kind}"
        for kind in ("e4m3fn", "e4m3fnuz", "e5m2", "e5m2fnuz")
    },
    torch.bfloat16: "bf16",
    torch.complex64: "c64",
    torch.complex128: "c128",
}
DTYPES = {name: dtype for dtype, name in TYPES.items()}


class NeedsValues(UserError):
    """The code asks for something that a tensor's shape does not tell."""


def shape_of(tensor: Any) -> Shape:
    if tensor.dtype not in TYPES:
        raise UserError(f"tensors of {tensor.dtype} have no counterpart in HLO")
    return Shape(TYPES[tensor.dtype], tuple(tensor.shape))


def rule(names: str) -> Callable[[SomeRule], SomeRule]:
    def register(function: SomeRule) -> SomeRule:
        RULES.update((name if "." in name else f"aten.{name}", function) for name in names.split())
        return function

    return register


def opaque(name: str, results: Sequence[Shape], operands: Sequence[Value]) -> list[Value]:
    """A call that forecasts list as not modelled."""
    return hlo.several("custom-call", results, operands, custom_call_target=quoted(name))
