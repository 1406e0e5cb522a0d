"""Where PyTorch would run something else on a meta tensor than on an accelerator.

These stand in above autograd for the length of a recording, so their gradients come with them.
"""

import functools
import math
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import torch
from torch._decomp import decomposition_table
from torch.library import _scoped_library

from flopcast.pytorch.rules import NeedsValues

aten = torch.ops.aten

_SETTINGS = "Tensor? mask, bool causal, float scale"
_library = torch.library.Library("flopcast", "DEF")
_library.define(
    f"scaled_dot_product_attention(Tensor q, Tensor k, Tensor v, {_SETTINGS}) -> (Tensor, Tensor)"
)
_library.define(
    "scaled_dot_product_attention_backward(Tensor grad, Tensor q, Tensor k, Tensor v, "
    f"Tensor result, Tensor log_sums, {_SETTINGS}) -> (Tensor, Tensor, Tensor, Tensor)"
)


def _heads_last(x: Any, width: int) -> Any:
    """Fused attention writes its heads side by side, so that joining them copies nothing."""
    batch, heads, length, _ = x.shape
    return x.new_empty(batch, length, heads, width).transpose(1, 2)


def _attention_shapes(q: Any, k: Any, v: Any, *_: Any) -> tuple[Any, Any]:
    wide = torch.promote_types(q.dtype, torch.float32)
    return _heads_last(q, v.shape[3]), q.new_empty(*q.shape[:3], 1, dtype=wide)


def _gradient_shapes(grad: Any, q: Any, k: Any, v: Any, *_: Any) -> tuple[Any, ...]:
    return (*(_heads_last(x, x.shape[3]) for x in (q, k, v)), q.new_empty(*q.shape[:3], k.shape[2]))


_library.impl("scaled_dot_product_attention", _attention_shapes, "Meta")
_library.impl("scaled_dot_product_attention_backward", _gradient_shapes, "Meta")


class _FusedAttention(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, q: Any, k: Any, v: Any, mask: Any, *settings: Any) -> Any:
        result, sums = torch.ops.flopcast.scaled_dot_product_attention(q, k, v, mask, *settings)
        context.save_for_backward(q, k, v, result, sums, mask)
        context.settings = settings
        return result

    @staticmethod
    def backward(context: Any, grad: Any) -> tuple[Any, ...]:
        *inputs, mask = torch.ops.flopcast.scaled_dot_product_attention_backward(
            grad, *context.saved_tensors, *context.settings
        )
        return (*inputs, mask if context.needs_input_grad[3] else None, None, None)


def _attention(
    q: Any,
    k: Any,
    v: Any,
    mask: Any = None,
    dropout: float = 0,
    causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Any:
    leading = torch.broadcast_shapes(q.shape[:-3], k.shape[:-3])

    def batched(x: Any) -> Any:
        if x.dim() == 4 and x.shape[:1] == leading:
            return x
        own = (1, 1, *x.shape)[-3:]
        return x.expand(*leading, *own).reshape(math.prod(leading), *own)

    mask = batched(mask) if mask is not None and len(leading) > 1 else mask
    scale = q.shape[-1] ** -0.5 if scale is None else scale
    result = _FusedAttention.apply(*map(batched, (q, k, v)), mask, causal, scale)
    return result.reshape(*leading, *q.shape[-3:-1], v.shape[-1])


def _dropout(x: Any, chance: float, train: bool) -> Any:
    return aten.native_dropout(x, chance, train)[0] if train and chance else x


def _are_even(offsets: Any, bags: int, lookups: int) -> bool:
    """Whether every bag is known to be as long as the others, as those of a 2-D input are."""
    try:
        steps = torch.arange(len(offsets), dtype=offsets.dtype) * (lookups // bags)
        return lookups % bags == 0 and bool(torch.equal(offsets, steps))
    except NeedsValues:
        return False


def _embedding_bag(
    table: Any,
    index: Any,
    offsets: Any,
    scaled: bool = False,
    mode: int = 0,
    sparse: bool = False,
    weights: Any = None,
    closed: bool = False,
    padding: int | None = None,
) -> tuple[Any, ...]:
    bags = len(offsets) - closed
    rows = aten.embedding(table, index)
    rows = rows if weights is None else rows * weights[:, None]
    if padding is None and bags and len(index) and _are_even(offsets, bags, len(index)):
        pool = (torch.sum, torch.mean, torch.amax)[mode]
        return pool(rows.view(bags, -1, rows.shape[1]), 1), index, index, index
    present = torch.ones_like(index) if padding is None else index != padding
    starts = index.new_zeros(len(index) + 1).index_add(0, offsets, torch.ones_like(offsets))
    bag = starts.cumsum(0)[:-1] - 1
    result = rows.new_zeros(bags, rows.shape[1])
    if mode == 2:
        rows = rows.masked_fill(present[:, None] == 0, -math.inf)
        result = result.scatter_reduce(
            0, bag[:, None].expand_as(rows), rows, "amax", include_self=False
        )
        return result.nan_to_num(neginf=0), bag, bag, bag
    result = result.index_add(0, bag, rows if padding is None else rows * present[:, None])
    if mode == 1:
        result = result / index.new_zeros(bags).index_add(0, bag, present.long()).clamp(1)[:, None]
    return result, bag, bag, bag


def _rms_norm(x: Any, dims: list[int], weight: Any = None, eps: float | None = None) -> Any:
    wide = x.to(torch.promote_types(x.dtype, torch.float32))
    square = wide.square().mean(list(range(-len(dims), 0)), keepdim=True)
    scaled = wide * torch.rsqrt(square + (torch.finfo(wide.dtype).eps if eps is None else eps))
    return (scaled if weight is None else scaled * weight).to(x.dtype)


# PyTorch can spell these out, but not their gradients.
_DIFFERENTIATED_IN_PARTS = [
    aten._adaptive_avg_pool2d.default,
    aten.grid_sampler_2d.default,
    aten.upsample_bicubic2d.default,
    aten.upsample_bilinear2d.default,
    aten.upsample_linear1d.default,
    aten.upsample_trilinear3d.default,
]
_STAND_INS = {
    aten.scaled_dot_product_attention.default: _attention,
    aten.dropout.default: _dropout,
    aten.embedding_bag.default: _embedding_bag,
    aten.embedding_bag.padding_idx: _embedding_bag,
    aten.rms_norm.default: _rms_norm,
    **{op: decomposition_table[op] for op in _DIFFERENTIATED_IN_PARTS},
}


@contextmanager
def standing_in(as_one: Callable[[str], AbstractContextManager[None]]) -> Iterator[None]:
    """`as_one(name)` makes what runs inside it a single operator."""

    def run(op: Any, *args: Any, **kwargs: Any) -> Any:
        with as_one(str(op.overloadpacket)):
            return _STAND_INS[op](*args, **kwargs)

    with _scoped_library("aten", "IMPL") as library:
        for op in _STAND_INS:
            library.impl(op, functools.partial(run, op), "AutogradMeta")
        yield
