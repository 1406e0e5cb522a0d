"""Runs a program in XLA itself: a judge of imported HLO that shares no code with Flopcast."""

import re

import jax
import numpy as np
from jax.extend.backend import get_backend
from jax.extend.mlir import hlo_to_stablehlo
from jaxlib import xla_client


def run_in_xla(program, *inputs):
    names = re.findall(r'parameter\(\d+\).*role="(\w+)".*op_name="([^"]*)"', program.text)
    module = xla_client.hlo.hlo_module_from_text(program.text)
    proto = module.as_serialized_hlo_module_proto()
    shapes = xla_client.XlaComputation(proto).program_shape().parameter_shapes()
    given = iter(inputs)
    arrays = [
        np.zeros(shape.dimensions(), shape.numpy_dtype())
        if name.startswith("optimizer.")
        else np.asarray(
            next(given) if role == "input" else program.weights[name], shape.numpy_dtype()
        )
        for (role, name), shape in zip(names, shapes)
    ]
    backend = get_backend("cpu")
    options = xla_client.CompileOptions()
    options.executable_build_options.debug_options.xla_backend_optimization_level = 0
    with jax.enable_x64(True):
        code = hlo_to_stablehlo(proto)
        executable = backend.compile_and_load(code, backend.devices()[:1], options)
        return [np.asarray(x) for x in executable.execute(list(map(jax.numpy.array, arrays)))]
