"""A JAX training step sharded over 8 chips, with weights split both ways. It needs no device."""

from typing import Any

import jax
import jax.numpy as jnp
from jax.sharding import AbstractMesh, AxisType, NamedSharding, PartitionSpec

import flopcast

TOKENS, WIDTH, LAYERS = 32768, 4096, 4
mesh = AbstractMesh((4, 2), ("data", "model"), axis_types=(AxisType.Auto,) * 2)


def array(rows: int, columns: int, *axes: str | None) -> Any:
    sharding = NamedSharding(mesh, PartitionSpec(*axes))
    return jax.ShapeDtypeStruct((rows, columns), jnp.bfloat16, sharding=sharding)


def loss(weights: Any, x: Any) -> Any:
    for up, down in weights:
        x = jax.lax.with_sharding_constraint(x + jax.nn.gelu(x @ up) @ down, batch.sharding)
    return jnp.mean(jnp.square(x.astype(jnp.float32)))


def step(weights: Any, x: Any) -> Any:
    return jax.tree.map(lambda w, g: w - 1e-3 * g, weights, jax.grad(loss)(weights, x))


batch = array(TOKENS, WIDTH, "data", None)
layer = array(WIDTH, 4 * WIDTH, "data", "model"), array(4 * WIDTH, WIDTH, "model", "data")
program = flopcast.from_jax(jax.jit(step, donate_argnums=0), [layer] * LAYERS, batch)
print(flopcast.profile(program, ["tpu-v5p", "h100-sxm"]))
