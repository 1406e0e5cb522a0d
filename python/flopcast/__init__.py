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
    "inspect",
    "predict",
    "profile",
    "serve",
    "train",
]
