"""JAX functions in every form that users have them."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.experimental import pallas
from jax.sharding import AbstractMesh, AxisType, Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

import flopcast

FLOPS = 2 * 64 * 128 * 256


def layer(x, w):
    return jnp.tanh(x @ w)


def operands(*shardings):
    shapes = zip([(64, 128), (128, 256)], shardings or (None, None))
    return [jax.ShapeDtypeStruct(dims, jnp.bfloat16, sharding=s) for dims, s in shapes]


def flops(program):
    return flopcast.profile(program, "tpu-v5e").matmul_flops


def test_every_stage_gives_the_same_work():
    traced = jax.jit(layer).trace(*operands())
    lowered = traced.lower()
    assert flops(flopcast.from_jax(layer, *operands())) == FLOPS
    for stage in (traced, lowered, lowered.compile(), lowered.as_text(), lowered.as_text("hlo")):
        assert flops(flopcast.from_jax(stage)) == FLOPS


def test_constants_and_argument_names_are_kept():
    table = np.random.default_rng(0).normal(size=(40, 50)).astype(np.float32)
    weights = {"scale": np.float32(2), "unused": np.zeros(3, np.float32)}
    program = flopcast.from_jax(lambda weights, x: x @ table * weights["scale"], weights, table.T)
    result = flopcast.run(program, *jax.tree.leaves(weights), table.T, chip="epyc-9654")
    np.testing.assert_allclose(result.outputs[0], 2 * table.T @ table, atol=1e-4)
    assert "scale" in program.text


@pytest.mark.parametrize(
    "mesh",
    [
        Mesh(np.array(jax.devices()[:4]), ("model",)),
        AbstractMesh((16,), ("model",), axis_types=(AxisType.Auto,)),
    ],
    ids=["devices", "abstract"],
)
def test_a_sharded_function_is_one_devices_share_with_its_collectives(mesh):
    given = operands(NamedSharding(mesh, P(None, "model")), NamedSharding(mesh, P("model")))
    text = jax.jit(layer).trace(*given).lower(lowering_platforms=("tpu",)).as_text()
    for program in (flopcast.from_jax(layer, *given), flopcast.from_jax(text)):
        assert flops(program) == FLOPS // mesh.size
        assert "bf16[64,256]{1,0} all-reduce(" in program.text


def test_pmap_and_shard_map():
    x = jnp.ones((4, 64, 64))
    summed = lambda x: jax.lax.psum(x @ x, "i")  # noqa: E731
    mesh = Mesh(np.array(jax.devices()[:4]), ("i",))
    mapped = jax.shard_map(summed, mesh=mesh, in_specs=P("i"), out_specs=P())
    for function in (jax.pmap(summed, "i", devices=jax.devices()[:4]), mapped):
        program = flopcast.from_jax(function, x)
        assert flops(program) == 2 * 64**3 and "all-reduce(" in program.text


def test_a_pallas_kernel_needs_no_tpu():
    def double(x, out):
        out[...] = 2 * x[...]

    x = jax.ShapeDtypeStruct((8, 128), jnp.float32)
    assert "tpu_custom_call" in flopcast.from_jax(pallas.pallas_call(double, out_shape=x), x).text
