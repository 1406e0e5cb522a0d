"""TPU or GPU? Forecasts the time, cost and energy of a workload on each."""

from flopcast.commands import (
    array,
    chips,
    command,
    decide,
    inspect,
    predict,
    profile,
    serve,
    train,
)
from flopcast.errors import Error, ForecastWarning, InternalError, NoAnswer, UserError
from flopcast.frameworks import from_jax, from_tensorflow, from_torch
from flopcast.libraries import import_model
from flopcast.program import Program
from flopcast.results import Record, Result

__all__ = [
    "Error",
    "ForecastWarning",
    "InternalError",
    "NoAnswer",
    "Program",
    "Record",
    "Result",
    "UserError",
    "array",
    "chips",
    "command",
    "decide",
    "from_jax",
    "from_tensorflow",
    "from_torch",
    "import_model",
    "inspect",
    "predict",
    "profile",
    "serve",
    "train",
]
