"""`flopcast run` against JAX: every operation that the reader knows, and seeded random programs."""

import os
import re
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.extend.backend import get_backend
from jax.extend.mlir import hlo_to_stablehlo
from jax_cases import CASES, REALS, UNARY, named, normal, with_gradients
from jaxlib import xla_client
from runner import run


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
    mesh, split = jax.sharding.Mesh(jax.devices()[:4], "d"), jax.P("d")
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
