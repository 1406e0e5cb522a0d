"""Small JAX functions that between them use every operation, each with its arguments."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

random = np.random.default_rng(0)


def normal(*shape, dtype=np.float32):
    return random.standard_normal(shape).astype(dtype)


def whole(high, *shape, low=0, dtype=np.int32):
    return random.integers(low, high, shape, dtype=dtype)


def each(functions):
    return lambda *args: [function(*args) for function in functions]


def named(names):
    return each([getattr(lax, name) for name in names.split()])


SPECIAL = np.array([0, -0.0, 0.5, -0.5, 1, -1, 1.5, 2.5, 1e-6, 30, -30, np.inf, -np.inf, np.nan])
REALS = np.concatenate([SPECIAL, 3 * normal(50)]).astype(np.float32)
PAIRS = [grid.ravel() for grid in np.meshgrid(REALS[:24], REALS[:24])]
COMPARISONS = "eq ne lt le gt ge"
UNARY = (
    "abs ceil floor is_finite neg sign round acos acosh asin asinh atan atanh cbrt cosh cos erf "
    "exp expm1 log log1p logistic rsqrt sin sinh sqrt tan tanh"
)
INTEGER = f"add sub mul div rem max min bitwise_and bitwise_or bitwise_xor {COMPARISONS}"
SHIFTS = "shift_left shift_right_arithmetic shift_right_logical"


def integer_pairs(dtype):
    info = np.iinfo(dtype)
    values = [0, 1, 2, 7, info.bits, 100, info.max, info.min, *([-1, -7] if info.min else [])]
    return [grid.ravel() for grid in np.meshgrid(*[np.array(values, dtype)] * 2)]


def on_integers(x, y):
    unary = named("neg sign bitwise_not clz population_count")(x)
    return named(f"{INTEGER} {SHIFTS}")(x, y), unary, x.astype(np.float32), x.astype(np.int16)


def with_gradients(function):
    def both(*args):
        value, back = jax.vjp(function, *args)
        return value, back(jax.tree.map(jnp.sin, value))

    return both


def convolutions(x, w):
    conv = partial(lax.conv_general_dilated, window_strides=(1, 1), padding="SAME")
    last = ("NHWC", "HWIO", "NHWC")
    return [
        conv(x, w),
        conv(x, w, window_strides=(2, 3), padding=((2, 0), (-1, 3)), rhs_dilation=(2, 1)),
        conv(x, w, padding=((1, 2), (0, 1)), lhs_dilation=(2, 3)),
        conv(x, w[:, :2], feature_group_count=2),
        conv(x, w[:4, :1], feature_group_count=4),
        conv(x, w, batch_group_count=2),
        conv(x.transpose(0, 2, 3, 1), w.transpose(2, 3, 1, 0), dimension_numbers=last),
        conv(x.transpose(0, 2, 3, 1), w[:, :2].T, dimension_numbers=last, feature_group_count=2),
        lax.conv(x[:, :, 0], w[:, :, 0], (2,), "VALID"),
        lax.conv(x[:, :, None], w[:, :, None], (1, 1, 1), "SAME"),
    ]


def dots(a, b):
    specs = ["bij,bjk->bik", "bij,cjk->bick", "bij,bjk->ki", "bij,bjk->bijk"]
    return [jnp.einsum(spec, a, b) for spec in specs], a[0, 0] @ b[0], a[0, 0] @ b[0, :, 0]


def pools(x):
    window = partial(lax.reduce_window, x)
    return [
        window(-np.inf, lax.max, (1, 3, 3), (1, 2, 2), "SAME"),
        window(np.inf, lax.min, (2, 2, 1), (1, 1, 1), "VALID"),
        window(0.0, lax.add, (1, 2, 3), (1, 2, 1), ((0, 0), (1, 2), (0, 1)), (1, 2, 1), (1, 1, 2)),
    ]


def indexed(x, i, u):
    rows = jnp.arange(3)[:, None]
    return [
        x[i],
        x[:, i],
        x[i, i[::-1]],
        jnp.take_along_axis(x, i[None, None].repeat(6, 0).repeat(7, 1), axis=2),
        x.at[i + 3].get(mode="fill", fill_value=9.0),
        jax.vmap(lambda row, k: lax.dynamic_slice(row, (k, k // 2), (3, 2)))(x[:4], i),
        x.at[i + 2].add(u),
        x.at[i].max(u),
        x.at[rows, jnp.array([1, 4])].set(2.0),
        jax.vmap(lambda row, k: row.at[k].multiply(3.0))(x[:4], i),
    ]


def control(x, k):
    def step(carry, row):
        return jnp.tanh(carry + row), carry * row

    return [
        lax.scan(step, x[0], x),
        lax.scan(step, x[0], x, reverse=True),
        lax.while_loop(lambda s: s[0].sum() < 500, lambda s: (s[0] * 2, s[1] + 1), (x * x, 0)),
        lax.fori_loop(0, k, lambda i, y: y.at[i].set(x[i] + y[i - 1]), x),
        lax.cond(k > 1, jnp.sin, jnp.cos, x),
        lax.cond(k > 9, jnp.sin, jnp.cos, x),
        lax.switch(k, [jnp.sin, jnp.cos, jnp.exp, jnp.abs, jnp.tanh], x),
        lax.optimization_barrier((x, k)),
    ]


def solvers(a, b):
    square = a @ a.conj().swapaxes(1, 2) + 5 * jnp.eye(5, dtype=a.dtype)
    solve = partial(lax.linalg.triangular_solve, square)
    return [
        jnp.linalg.cholesky(square),
        solve(b, left_side=True, lower=True),
        solve(b, left_side=True, transpose_a=True, conjugate_a=True),
        solve(b.swapaxes(1, 2), lower=True, transpose_a=True, unit_diagonal=True),
        solve(b.swapaxes(1, 2)),
    ]


def generators(key, state):
    shapes = [((5, 3), np.uint32), ((3, 4, 2), np.uint32), ((), np.uint32), ((7,), np.uint64)]
    return [
        jax.random.normal(key, (40,), np.float32),
        jax.random.bernoulli(key, 0.3, (9, 5)),
        [
            lax.rng_bit_generator(state, shape, dtype, algorithm)
            for shape, dtype in shapes
            for algorithm in lax.RandomAlgorithm
        ],
    ]


def attention(q, k, v):
    return jax.nn.standardize(jax.nn.dot_product_attention(q, k, v, is_causal=True))


CASES = {
    "unary": (named(UNARY), REALS),
    "unary fp64": (named(UNARY), REALS.astype(np.float64)),
    "special": (named("erfc erf_inv lgamma digamma"), np.linspace(-0.99, 0.99, 40, dtype="f")),
    "binary": (named(f"add sub mul div max min pow rem atan2 {COMPARISONS}"), *PAIRS),
    **{
        dtype.__name__: (on_integers, *integer_pairs(dtype))
        for dtype in (np.int8, np.uint8, np.int32, np.uint32, np.int64, np.uint64)
    },
    "predicates": (
        lambda p, q: (p & q, p | q, p ^ q, ~p, p == q, p.any(), p.all(), p.sum()),
        *(whole(2, 2, 9) == 1),
    ),
    "choices": (
        lambda x: (jnp.where(x > 0, x, -1), lax.clamp(*np.float32([-1]), x, x * x), jnp.rint(x)),
        REALS,
    ),
    "conversions": (
        lambda x: [
            *(x.astype(t) for t in (bool, np.int8, np.uint8, np.int32, np.float16, np.float64)),
            *(lax.reduce_precision(x * 1e3, *bits) for bits in ((5, 10), (8, 7), (4, 1))),
            *(lax.bitcast_convert_type(x, t) for t in (np.int32, np.uint8)),
            lax.bitcast_convert_type(x[14:].reshape(-1, 2), np.uint64),
        ],
        REALS,
    ),
    "complex": (
        lambda x, y: [
            named("abs neg real imag exp expm1 log log1p sqrt rsqrt sin cos tanh conj sign")(
                z := lax.complex(x, y)
            ),
            named("add sub mul div pow eq ne")(z, z.T),
            z @ z,
            z.sum(0),
        ],
        *normal(2, 4, 4),
    ),
    "views": (
        lambda x, i: [
            x.transpose(2, 0, 1).reshape(10, 12),
            x[1:, ::2, ::-1],
            lax.slice(x, (0, 1, 1), (4, 5, 6), (3, 2, 2)),
            jnp.broadcast_to(x[:, :1], (2, 4, 3, 6)),
            jnp.concatenate([x, x[:, :2] * 2, x[:, :0]], axis=1),
            lax.pad(x, np.float32(7), ((1, 2, 0), (-1, 0, 2), (-2, -3, 1))),
            lax.dynamic_slice(x, (i, i, i - 2), (2, 3, 4)),
            lax.dynamic_update_slice(x, -x[:2, :2], (i, i - 2, i)),
            lax.broadcasted_iota(np.float32, (3, 4), 1),
            x,
        ],
        normal(4, 5, 6),
        np.int32(3),
    ),
    "reductions": (
        lambda x: [
            [f(x, axis) for f in (jnp.sum, jnp.max, jnp.min) for axis in (0, 2, (0, 2), None)],
            [f(x, axis) for f in (jnp.argmax, jnp.argmin, jnp.cumsum) for axis in (0, 1, 2)],
            x[:, :3].prod(1),
            x[:0].sum(0),
            lax.cummax(x, 2, reverse=True),
        ],
        normal(3, 40, 301) + 1,
    ),
    "pools": (with_gradients(pools), normal(2, 9, 8)),
    "dots": (with_gradients(dots), normal(3, 17, 33), normal(3, 33, 9)),
    "large dot": (lambda a, b: (a @ b, b.T @ a.T), normal(530, 300), normal(300, 700)),
    "integer dots": (
        lambda a, b: (lax.dot(a, a.T, preferred_element_type=np.int32), b @ b.T),
        whole(128, 5, 300, low=-128, dtype=np.int8),
        whole(2**30, 4, 6),
    ),
    "ragged dot": (
        with_gradients(lambda a, b: lax.ragged_dot(a, b, jnp.array([3, 0, 5], np.int32))),
        normal(8, 6),
        normal(3, 6, 4),
    ),
    "convolutions": (with_gradients(convolutions), normal(2, 4, 9, 8), normal(6, 4, 3, 2)),
    "indexing": (indexed, normal(6, 7, 8), np.array([5, 0, 2, 2], np.int32), normal(4, 7, 8)),
    "sorting": (
        lambda x, k, reals: [
            jnp.sort(reals),
            jnp.argsort(k, axis=0),
            lax.sort((k, x), num_keys=2),
            lax.top_k(x, 3),
            lax.top_k(k, 4),
        ],
        normal(5, 40),
        whole(4, 5, 40),
        REALS,
    ),
    "control": (control, normal(5, 4), np.int32(3)),
    "fourier": (
        lambda x: (jnp.fft.fft2(x), jnp.fft.ifft(x), r := jnp.fft.rfftn(x), jnp.fft.irfftn(r)),
        normal(3, 7, 10),
    ),
    "solvers": (solvers, normal(2, 5, 5) / 3, normal(2, 5, 3)),
    "complex solvers": (
        solvers,
        (normal(2, 5, 5) + 1j * normal(2, 5, 5)) / 3,
        normal(2, 5, 3) * 1j,
    ),
    "generators": (generators, np.array([1, 2], np.uint32), np.array([9, 2**40], np.uint64)),
    "attention": (with_gradients(attention), normal(2, 40, 4, 8), *normal(2, 2, 40, 2, 8)),
}
