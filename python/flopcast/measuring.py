"""`flopcast measure` from Python."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from flopcast import measure_device
from flopcast.commands import Option, call
from flopcast.errors import UserError
from flopcast.frameworks import from_jax, from_torch
from flopcast.program import FilePath
from flopcast.results import Result

Functions = Mapping[str, tuple[Any, Sequence[Any]]]


def time_into(
    folder: FilePath,
    functions: Functions,
    framework: str | None = None,
    chip: str | None = None,
    dtype: str | None = None,
    only: Iterable[str] = (),
    seconds: float = 0.1,
) -> None:
    """Writes the tables, and beside them the program of each function."""
    for name in functions:
        if not name.isidentifier():
            raise UserError(
                f"a function's name becomes a file's, so '{name}' must be an identifier"
            )
    try:
        device = measure_device.open_device(framework, dtype)
        measure_device.measure(Path(folder), device, chip, list(only), seconds, dict(functions))
    except (OSError, measure_device.Refusal) as error:
        raise UserError(str(error)) from error
    for name, (function, args) in functions.items():
        in_jax = isinstance(device, measure_device.Jax)
        program = from_jax(function, *args) if in_jax else from_torch(function, args)
        program.save(Path(folder, f"{name}.hlo"))


def measure(
    folder: FilePath,
    functions: Functions | None = None,
    *,
    framework: str | None = None,
    chip: str | None = None,
    dtype: str | None = None,
    only: str | Iterable[str] = (),
    seconds: float = 0.1,
    **options: Option,
) -> Result:
    """Times kernels on this machine's device, fits to them, and sets forecasts against them.

    `functions` maps a name to a function or module and its arguments. They are timed and forecast,
    but never fitted to.
    """
    tables = [only] if isinstance(only, str) else only
    time_into(folder, functions or {}, framework, chip, dtype, tables, seconds)
    return call(Result, "measure", [folder], report_only=True, **options)
