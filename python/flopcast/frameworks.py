"""Programs from JAX, PyTorch and TensorFlow. Each is imported only when it is asked for."""

import re
import warnings
from collections.abc import Callable, Mapping
from typing import Any, Literal

from flopcast.errors import ForecastWarning, UserError, require
from flopcast.program import Program


def from_jax(function: Any, /, *args: Any, **kwargs: Any) -> Program:
    """The program of `function(*args, **kwargs)`. Nothing is run or allocated.

    `function` is a plain, jitted or pmapped function, what `.trace()` or `.lower()` gave, or
    StableHLO or HLO text. Arguments may be `jax.ShapeDtypeStruct`s. A sharded function gives the
    program of one device, with its collectives.
    """
    if isinstance(function, str) and not re.search(r"num_partitions = (?!1\b)", function):
        return Program(function)
    require("jax", "jax")
    from flopcast import jax_programs

    return Program(jax_programs.hlo_of(function, args, kwargs))


def from_torch(
    module: Any,
    args: Any = (),
    train: bool = False,
    *,
    kwargs: Mapping[str, Any] | None = None,
    loss: Callable[[Any], Any] | None = None,
    optimizer: Literal["adamw", "sgd"] | None = "adamw",
    name: str | None = None,
    batch: int | None = None,
) -> Program:
    """The program of `module(*args, **kwargs)`. Nothing is run, and the module is left as it was.

    `module` is a `torch.nn.Module`, a function or an `ExportedProgram`, on any device, "meta"
    included. `args` is a tensor, a tuple, or a mapping of keywords such as a tokenizer gives.
    With `train` the program is a whole step: `loss(outputs)` (by default the module's own, or the
    mean square of its first result), its gradients, and the optimizer's update; with
    `optimizer=None` it returns the gradients. `batch` is the samples a run, where that is not the
    first input's first dimension.
    """
    torch = require("torch", "torch")
    from flopcast.pytorch.optimizers import OPTIMIZERS
    from flopcast.pytorch.step import Step, as_module, record

    if optimizer is not None and optimizer not in OPTIMIZERS:
        raise UserError(
            f"optimizer is {optimizer!r}; use {', '.join(map(repr, OPTIMIZERS))} or None"
        )
    if isinstance(module, torch.export.ExportedProgram) and args == () and not kwargs:
        args, kwargs = module.example_inputs
    if isinstance(args, Mapping):
        args, kwargs = (), {**args, **(kwargs or {})}
    given = tuple(args) if isinstance(args, tuple | list) else (args,)
    name = name or getattr(module, "__name__", type(module).__name__)
    program = record(
        Step(as_module(module), given, kwargs or {}, train, loss, optimizer, name, batch)
    )
    if program.not_modelled:
        missing = ", ".join(program.not_modelled)
        warnings.warn(f"not modelled, so left out of forecasts: {missing}", ForecastWarning, 2)
    return program


def from_tensorflow(function: Any, /, *args: Any, **kwargs: Any) -> Program:
    """The program of a function, `tf.function` or Keras model, as XLA receives it.

    Arguments may be `tf.TensorSpec`s. The variables that it reads are the last parameters.
    """
    require("tensorflow", "tensorflow")
    from flopcast import tensorflow_programs

    return tensorflow_programs.program_of(function, args, kwargs)
