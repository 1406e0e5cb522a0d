"""`flopcast run` against JAX: every operation that the reader knows, and seeded random programs."""

import os
import re
from functools import partial
from pathlib import Path

os.environ["XLA_FLAGS"] = (
    "--xla_force_host_platform_device_count=4 --xla_backend_optimization_level=0"
)

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.extend.backend import get_backend
from jax.extend.mlir import hlo_to_stablehlo
from jaxlib import xla_client
from runner import run

random = np.random.default_rng(0)


def normal(*shape, dtype=np.float32):
    return random.standard_normal(shape).astype(dtype)


def whole(high, *shape, low=0, dtype=np.int32):
    return random.integers(low, high, shape, dtype=dtype)


def each(functions):
    return lambda *args: [function(*args) for function in functions]


def named(names):
    return each([getattr(lax, name) for name in names.split()])


def assert_close(got, wanted, tolerance=2e-5):
    wanted = [np.asarray(array) for array in jax.tree.leaves(wanted)]
    assert len(got) == len(wanted)
    for i, (mine, theirs) in enumerate(zip(got, wanted)):
        assert mine.shape == theirs.shape, f"result {i}"
        if mine.dtype.kind in "biu":
            np.testing.assert_array_equal(mine, theirs.astype(mine.dtype), f"result {i}")
            continue
        theirs = theirs.astype(mine.dtype)
        usual = max(np.median(np.abs(np.append(theirs[np.isfinite(theirs)], 1))), 0.01)
        np.testing.assert_allclose(
            mine, theirs, tolerance, tolerance * usual, err_msg=f"result {i}"
        )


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


def text_of(function, arguments, dialect="hlo"):
    """Lowered for a TPU, where linear algebra is not a call to LAPACK."""
    traced = jax.jit(function, keep_unused=True).trace(*arguments)
    return traced.lower(lowering_platforms=("tpu",)).as_text(dialect=dialect)


@pytest.fixture(autouse=True)
def wide_types():
    with jax.enable_x64(True):
        yield


@pytest.mark.parametrize("name", CASES)
def test_operations(name):
    function, *arguments = CASES[name]
    wanted = jax.jit(function)(*arguments)
    for dialect in ("hlo", "stablehlo"):
        assert_close(run(text_of(function, arguments, dialect), *arguments), wanted)


@pytest.mark.parametrize("name", ["attention", "convolutions", "indexing", "control", "sorting"])
def test_programs_that_xla_has_compiled(name):
    function, *arguments = CASES[name]
    compiled = jax.jit(function, keep_unused=True).lower(*arguments).compile()
    assert_close(run(compiled.as_text(), *arguments), compiled(*arguments))


@pytest.mark.parametrize("dtype", [jnp.bfloat16, jnp.float16])
def test_narrow_types_round_after_each_operation(dtype):
    def function(x, w):
        return jnp.tanh(x @ w) * x + 3, x.sum(1), x / w

    arguments = normal(2, 32, 32, dtype=dtype)
    wanted = function(*map(jnp.asarray, arguments))
    assert_close(run(text_of(function, arguments), *arguments), wanted, jnp.finfo(dtype).eps)


def collectives(x):
    pairs = [[0, 2], [1, 3]]
    return [
        lax.psum(x, "d"),
        lax.pmax(x, "d", axis_index_groups=pairs),
        lax.all_gather(x, "d", tiled=True),
        lax.psum_scatter(x, "d", tiled=True),
        lax.all_to_all(x, "d", 0, 1, tiled=True),
        lax.ppermute(x, "d", [(0, 1), (1, 3), (3, 0)]),
        lax.fori_loop(0, lax.axis_index("d"), lambda _, y: y * 2, x),
    ]


def test_every_device_of_a_partitioned_program():
    mesh, split = jax.sharding.Mesh(jax.devices(), "d"), jax.P("d")
    function = jax.jit(jax.shard_map(collectives, mesh=mesh, in_specs=split, out_specs=split))
    x = normal(32, 3)
    compiled = function.lower(x).compile()
    got = run(compiled.as_text(), x.reshape(4, 8, 3))
    assert_close([np.concatenate(shares) for shares in got], function(x))


ADD = "add { a = f32[] parameter(0)\n b = f32[] parameter(1)\n ROOT c = f32[] add(a, b) }"
NORM = "epsilon=0.01, feature_index=1"
WRITTEN_BY_HAND = f"""HloModule m
{ADD}
ENTRY e {{
  x = f32[4,3,5] parameter(0)
  v = f32[3] parameter(1)
  g = f32[4,3,5] parameter(2)
  square = f32[3] logistic(v)
  applied = f32[4,3,5] batch-norm-inference(x, v, v, v, square), {NORM}
  trained = (f32[4,3,5], f32[3], f32[3]) batch-norm-training(x, v, square), {NORM}
  normed = f32[4,3,5] get-tuple-element(trained), index=0
  mean = f32[3] get-tuple-element(trained), index=1
  variance = f32[3] get-tuple-element(trained), index=2
  back = (f32[4,3,5], f32[3], f32[3]) batch-norm-grad(x, v, mean, variance, g), {NORM}
  mapped = f32[4,3,5] map(x, g), dimensions={{0,1,2}}, to_apply=add
  size = s32[] get-dimension-size(x), dimensions={{2}}
  ROOT all = (f32[4,3,5], f32[4,3,5], (f32[4,3,5], f32[3], f32[3]), f32[4,3,5], s32[])
    tuple(applied, normed, back, mapped, size)
}}"""


def test_operations_that_jax_never_writes_against_xla():
    arguments = normal(4, 3, 5), normal(3), normal(4, 3, 5)
    proto = xla_client.hlo.hlo_module_from_text(WRITTEN_BY_HAND).as_serialized_hlo_module_proto()
    backend = get_backend("cpu")
    executable = backend.compile_and_load(hlo_to_stablehlo(proto), backend.devices()[:1])
    wanted = executable.execute([jnp.asarray(argument) for argument in arguments])
    assert_close(run(WRITTEN_BY_HAND, *arguments), wanted)


def test_no_operation_is_left_untested():
    root = Path(__file__).resolve().parents[2]
    known = set(
        re.findall(r'\{"([a-z0-9-]+)",', (root / "src/flopcast/graph/opcode.cpp").read_text())
    )
    texts = [text_of(case[0], case[1:]) for case in CASES.values()]
    texts += [WRITTEN_BY_HAND, (root / "tests/execute/operations_test.cpp").read_text()]
    seen = set(re.findall(r" ([a-z0-9-]+)\(", "".join(texts)))
    seen |= set(re.findall(r"chlo\.(\w+)", text_of(named(UNARY), [REALS], "stablehlo")))
    assert known - seen == {"unknown", "fusion"}  # Compiled programs hold fusions.


def random_step(choices, x, others):
    """One more operation on x, which may join it to an earlier value. Sizes stay near 1."""
    axis = int(choices.integers(x.ndim))
    alike = [y for y in others if y.shape == x.shape]
    y = alike[choices.integers(len(alike))]
    weights = choices.standard_normal((x.shape[axis], choices.integers(2, 9))).astype(np.float32)
    picks = choices.integers(x.shape[axis], size=5)
    edges = [(1, -1, 1) if i == axis and x.size < 500 else (0, 0, 0) for i in range(x.ndim)]
    steps = [
        lambda: jnp.tanh(x) + y,
        lambda: jnp.sin(x * y),
        lambda: jnp.maximum(x, y) - jax.nn.gelu(y),
        lambda: x / (1 + y * y),
        lambda: x - x.mean(axis, keepdims=True) + y.max(),
        lambda: jax.nn.softmax(x, axis),
        lambda: jax.nn.standardize(x, axis, epsilon=0.1),
        lambda: jnp.tensordot(x, weights / 3, (axis, 0)),
        lambda: jnp.tanh(x @ y.swapaxes(1, 2) / 4),
        lambda: jax.nn.softmax(x @ y.swapaxes(1, 2)) @ y,
        lambda: x.transpose(choices.permutation(3)),
        lambda: x.reshape(x.shape[1], -1, x.shape[0]),
        lambda: jnp.flip(x, axis),
        lambda: jnp.take(jnp.concatenate([x, y], axis), picks, axis),
        lambda: lax.pad(x, np.float32(0.5), edges),
        lambda: lax.slice_in_dim(x, 0, x.shape[axis], 2, axis),
        lambda: x.at[picks % x.shape[0]].add(y[0]),
        lambda: jnp.cumsum(x, axis) / 3,
        lambda: lax.conv(x, jnp.tanh(y[:, :, :2]) / 3, (1,), "SAME"),
        lambda: lax.scan(lambda c, row: (jnp.tanh(c + row), c), y[0], x)[1],
    ]
    return steps[choices.integers(len(steps))]()


@pytest.mark.parametrize("seed", range(int(os.environ.get("FLOPCAST_RANDOM_PROGRAMS", "30"))))
def test_random_programs(seed):
    def program(*values):
        choices, values = np.random.default_rng(seed), list(values)
        for _ in range(16):
            values.append(random_step(choices, values[-1 - choices.integers(2)], values))
        return values[-3:]

    function = with_gradients(program) if seed % 3 == 0 else program
    shape = np.random.default_rng(seed).integers(2, 9, 3)
    arguments = np.random.default_rng(seed).standard_normal((2, *shape)).astype(np.float32)
    text = text_of(function, arguments, "hlo" if seed % 2 else "stablehlo")
    # Each chip's compiler fuses differently; a TPU's fp32 is six bf16 passes.
    chip = ("cpu", "h100", "v5e", "v6e")[seed // 2 % 4]
    got = run(text, *arguments, chip=chip, precision="fp32")
    assert_close(got, jax.jit(function)(*arguments), 5e-4)
