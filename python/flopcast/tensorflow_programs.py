"""TensorFlow functions as XLA receives them, with their variables' names and values."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.compiler.xla.service import hlo_pb2

from flopcast.errors import UserError
from flopcast.hlo import constant
from flopcast.hlo_text import quoted
from flopcast.program import Program

_PARAMETER = re.compile(r'(parameter\((\d+)\).*)"XLA_Args"')
_LEFT_OUT = re.compile(r"(%([\w.-]+) = (\w+)\S* constant\()\{\.\.\.\}")
_PACKED = {
    "bf16": tf.bfloat16,
    "f16": tf.half,
    "s8": tf.int8,
    "u8": tf.uint8,
    "s16": tf.int16,
    "u16": tf.uint16,
}


def _with_constants(text: str, serialised: bytes) -> str:
    """TensorFlow prints no constant of over ten elements, but the module's proto holds them."""
    computations = hlo_pb2.HloModuleProto.FromString(serialised).computations
    literals = {i.name: i.literal for c in computations for i in c.instructions}

    def spelled(found: re.Match[str]) -> str:
        literal, kind = literals[found[2]], found[3]
        stored = getattr(literal, f"{kind}s")
        if kind in _PACKED:
            values = np.frombuffer(stored, _PACKED[kind].as_numpy_dtype).astype(float)
        else:
            values = np.array(stored).view(complex) if kind[0] == "c" else np.array(stored)
        return found[1] + constant(values.reshape(literal.shape.dimensions).tolist(), kind).literal

    return _LEFT_OUT.sub(spelled, text)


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
        text = _with_constants(stages(stage="hlo"), stages(stage="hlo_serialized"))
    except (ValueError, tf.errors.OpError) as error:
        raise UserError(f"TensorFlow cannot compile this for XLA: {error}") from error
    captured = _captured(concrete)
    given = concrete.inputs[: len(concrete.inputs) - len(captured)]
    names = [*(tensor.op.name for tensor in given), *captured]
    text = _PARAMETER.sub(lambda found: found[1] + quoted(names[int(found[2])]), text)
    return Program(text, weights={name: tensor.numpy() for name, tensor in captured.items()})
