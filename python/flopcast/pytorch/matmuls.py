"""Matrix products, and attention as the one operator that a GPU's library makes of it."""

import math
from typing import Any

from flopcast import hlo
from flopcast.hlo import Shape, Value, apply, compare, select
from flopcast.hlo_text import annotations
from flopcast.pytorch.reductions import softmax_parts
from flopcast.pytorch.rules import rule


def _as(product: Value, type: str) -> Value:
    """The same product, accumulated into another type."""
    return Value(product.opcode, type, product.dims, product.operands, product.attributes)


@rule("mm bmm mv dot _int_mm")
def _matmul(out: Shape, a: Value, b: Value, *_: Any) -> Value:
    batch = int(a.rank == 3)
    return _as(hlo.dot(a, b, (-1, batch), batch), out.type)


@rule("addmm baddbmm addmv")
def _add_matmul(
    out: Shape, bias: Value, a: Value, b: Value, beta: float = 1, alpha: float = 1
) -> Value:
    product = _matmul(out, a, b)
    product = product if alpha == 1 else product * alpha
    return product if beta == 0 else product + (bias if beta == 1 else bias * beta)


@rule("_grouped_mm")
def _grouped_matmul(out: Shape, a: Value, b: Value, ends: Value | None = None, *rest: Any) -> Any:
    if any(isinstance(extra, Value) for extra in rest) or (ends is not None and a.rank == 3):
        return NotImplemented
    if ends is None:
        return _matmul(out, a, b)
    sizes = ends - hlo.pad(ends, 0, [(1, -1, 0)])
    # Experts' rows are ragged; in the gradient of their weights, the contraction is.
    axes = {"lhs_contracting_dims": [1], "rhs_contracting_dims": [b.rank - 2]}
    axes |= (
        {"lhs_ragged_dims": [0], "rhs_group_dims": [0]} if b.rank == 3 else {"lhs_ragged_dims": [1]}
    )
    return Value("ragged-dot", *out, [a, b, sizes], axes)


def _for_each_query_head(x: Value, heads: int) -> Value:
    batch, shared, *rest = x.dims
    if shared == heads:
        return x
    repeated = hlo.broadcast(x, (batch, shared, heads // shared, *rest), [0, 1, 3, 4])
    return hlo.reshape(repeated, (batch, heads, *rest))


def _summed_over_query_heads(x: Value, out: Shape) -> Value:
    batch, shared, *rest = out.dims
    if x.dims == out.dims:
        return x
    return hlo.reduce("add", hlo.reshape(x, (batch, shared, x.dims[1] // shared, *rest)), [2])


def _attention_dot(a: Value, b: Value, over: tuple[int, int], causal: bool) -> Value:
    marks = annotations(causal="true") if causal else {}
    return hlo.dot(hlo.convert(a, b.type), b, over, 2, **marks)


def _scores(q: Value, k: Value, mask: Value | None, causal: bool, scale: float) -> Value:
    scores = _as(_attention_dot(q, k, (3, 3), causal), hlo.widened(q).type) * scale
    if causal:
        mask = compare(hlo.iota(scores.dims[2:], 0), "GE", hlo.iota(scores.dims[2:], 1))
    if mask is None:
        return scores
    # Finite, so that a row with nothing to attend to does not poison the others with NaN.
    hidden = -math.inf if causal else -1e30
    return select(mask, scores, hidden) if mask.type == "pred" else scores + mask


@rule("flopcast.scaled_dot_product_attention")
def _attention(out: list[Shape], q: Value, k: Value, v: Value, *settings: Any) -> list[Value]:
    k, v = (_for_each_query_head(x, q.dims[1]) for x in (k, v))
    greatest, powers, total = softmax_parts(_scores(q, k, *settings), 3)
    result = _attention_dot(powers / total, v, (3, 2), settings[1])
    return [result, greatest + apply("log", total)]


@rule("flopcast.scaled_dot_product_attention_backward")
def _attention_backward(
    out: list[Shape], grad: Value, q: Value, k: Value, v: Value, *saved: Any
) -> list[Value]:
    """As FlashAttention does it: the weights are computed again from each row's log-sum."""
    result, log_sums, mask, causal, scale = saved
    k, v = (_for_each_query_head(x, q.dims[1]) for x in (k, v))
    weights = apply("exponential", _scores(q, k, mask, causal, scale) - log_sums)
    row_sums = hlo.reduce("add", hlo.widened(grad) * result, [3], keep=True)
    weights_grad = _as(_attention_dot(grad, v, (3, 3), causal), weights.type)
    scores_grad = weights * (weights_grad - row_sums)
    scaled = hlo.convert(scores_grad * scale, q.type)
    return [
        _attention_dot(scaled, k, (3, 2), causal),
        _summed_over_query_heads(_attention_dot(scaled, q, (2, 2), causal), out[1]),
        _summed_over_query_heads(_attention_dot(weights, grad, (2, 2), causal), out[2]),
        scores_grad,
    ]
