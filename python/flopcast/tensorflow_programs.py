"""TensorFlow functions as XLA receives them, with their variables' names and values."""

import re
from collections.abc import Mapping
from typing import Any

import tensorflow as tf

from flopcast.errors import UserError
from flopcast.hlo_text import quoted
from flopcast.program import Program

# TensorFlow gives every parameter this one name, in HLO and in StableHLO.
_PARAMETER = re.compile(r'(parameter\((\d+)\)[^\n]*?|%arg(\d+): [^%\n]*?)"XLA_Args"')


def _spec(x: Any) -> Any:
    if not hasattr(x, "shape") or isinstance(x, tf.Variable):
        return x
    spec = tf.TensorSpec(x.shape, x.dtype)
    if not spec.shape.is_fully_defined():
        raise UserError(f"every dimension needs a size, and {spec.shape} lacks one")
    return spec


def _captured(concrete: Any) -> dict[str, Any]:
    variables = {id(variable.handle): variable for variable in concrete.variables}
    found: dict[str, Any] = {}
    for number, tensor in enumerate(concrete.captured_inputs):
        variable = variables.get(id(tensor))
        name = "captured" if variable is None else variable.name.removesuffix(":0")
        found[f"{name}.{number}" if name in found else name] = (
            tensor if variable is None else variable
        )
    return found


def program_of(function: Any, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> Program:
    args, kwargs = tf.nest.map_structure(_spec, (args, kwargs))
    compiled = tf.function(getattr(function, "python_function", function), jit_compile=True)
    concrete = compiled.get_concrete_function(*args, **kwargs)
    try:
        stages = compiled.experimental_get_compiler_ir(*args, **kwargs)
        text = stages(stage="hlo")
        if "constant({...})" in text:  # Only its StableHLO spells out large constants.
            text = stages(stage="stablehlo")
    except (ValueError, tf.errors.OpError) as error:
        raise UserError(f"TensorFlow cannot compile this for XLA: {error}") from error
    captured = _captured(concrete)
    given = concrete.inputs[: len(concrete.inputs) - len(captured)]
    names = [*(tensor.op.name for tensor in given), *captured]
    text = _PARAMETER.sub(lambda found: found[1] + quoted(names[int(found[2] or found[3])]), text)
    return Program(text, weights={name: tensor.numpy() for name, tensor in captured.items()})
