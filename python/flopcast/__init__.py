"""TPU or GPU? Forecasts the time, cost and energy of a workload on each."""

from flopcast.commands import (
    array,
    calibrate,
    chips,
    command,
    decide,
    inspect,
    kernel,
    models,
    predict,
    prices,
    profile,
    serve,
    train,
    validate,
)
from flopcast.errors import Error, ForecastWarning, InternalError, NoAnswer, UserError
from flopcast.frameworks import from_jax, from_tensorflow, from_torch
from flopcast.libraries import import_model
from flopcast.measuring import measure
from flopcast.program import Program
from flopcast.results import Record, Result
from flopcast.running import run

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
    "calibrate",
    "chips",
    "command",
    "decide",
    "from_jax",
    "from_tensorflow",
    "from_torch",
    "import_model",
    "inspect",
    "kernel",
    "measure",
    "models",
    "predict",
    "prices",
    "profile",
    "run",
    "serve",
    "train",
    "validate",
]
