"""JAX functions and StableHLO text as the HLO of one device."""

import re
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jaxlib import xla_client

from flopcast.errors import UserError


def _partitions(stablehlo: str) -> int:
    found = re.search(r"mhlo\.num_partitions = (\d+)", stablehlo)
    return int(found[1]) if found else 1


def partitioned(stablehlo: str) -> str:
    """A lowered program has global shapes and no collectives, and one compiled for a CPU has lost
    bf16. What XLA dumps straight after its partitioner is right in both ways."""
    count = _partitions(stablehlo)
    client = xla_client.make_cpu_client(num_devices=count)
    options = xla_client.CompileOptions()
    options.num_partitions = count
    options.device_assignment = xla_client.DeviceAssignment.create(np.arange(count)[None])
    build = options.executable_build_options
    build.use_spmd_partitioning = True
    build.use_shardy_partitioner = "sdy." in stablehlo
    # As under jit, results keep whatever sharding they come to have.
    build.allow_spmd_sharding_propagation_to_output = [True]
    with tempfile.TemporaryDirectory(prefix="flopcast-") as folder:
        options.env_option_overrides = [
            ("xla_dump_to", folder),
            ("xla_dump_hlo_pass_re", "spmd-partitioning"),
            ("xla_dump_large_constants", True),
            ("xla_backend_optimization_level", 0),
        ]
        failure = None
        try:
            client.compile_and_load(stablehlo, client.devices(), options)
        except jax.errors.JaxRuntimeError as error:
            failure = error  # A CPU cannot finish a TPU's kernels, but by then the dump is written.
        dumps = sorted(Path(folder).glob("*after_spmd-partitioning*.txt"))
        if not dumps:
            raise UserError(f"XLA cannot partition this program: {failure}") from failure
        return dumps[-1].read_text(encoding="utf-8")


def hlo_of(function: Any, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> str:
    if isinstance(function, str):
        return partitioned(function)
    if isinstance(function, jax.stages.Compiled):
        return str(function.as_text())
    stage = function
    if not isinstance(stage, jax.stages.Traced | jax.stages.Lowered):
        stage = (
            function if hasattr(function, "trace") else jax.jit(function, keep_unused=True)
        ).trace(*args, **kwargs)
    if isinstance(stage, jax.stages.Traced):
        # For a CPU, JAX would unroll some operations and refuse Pallas kernels.
        stage = stage.lower(
            lowering_platforms=("cuda" if jax.default_backend() == "gpu" else "tpu",)
        )
    stablehlo = stage.as_text(debug_info=True)
    if _partitions(stablehlo) > 1:
        return partitioned(stablehlo)
    return str(stage.as_text("hlo", debug_info=True))
