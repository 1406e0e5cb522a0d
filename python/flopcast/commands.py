"""Every command as a function.

A keyword is the command's option with `_` for `-`, and takes what the option takes: `tokens="1T"`
or `1e12`, `deadline="30d"` or a `timedelta`, a list for an option that repeats, `True` for a flag.
`flopcast COMMAND --help` lists them all.
"""

import json
import os
import tempfile
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from datetime import timedelta
from pathlib import Path
from typing import Any, Protocol, TypeVar, runtime_checkable

from flopcast.errors import ForecastWarning, UserError
from flopcast.program import FilePath, Program
from flopcast.results import (
    ArrayReport,
    Decision,
    Inspection,
    Profile,
    Result,
    Serving,
    Training,
)


@runtime_checkable
class Config(Protocol):
    """A configuration object of transformers."""

    def to_dict(self) -> dict[str, Any]: ...


Model = FilePath | Program | Mapping[str, Any] | Config
Quantity = str | float
Duration = str | timedelta
Names = str | Iterable[str]
Option = Model | Quantity | Duration | Iterable[Model | Quantity] | None
SomeResult = TypeVar("SomeResult", bound=Result)


def _spelled(value: Option, files: ExitStack) -> Iterator[str]:
    """What one would type for `value`. Objects become files that last as long as `files`."""

    def stored(name: str, text: str) -> str:
        path = Path(files.enter_context(tempfile.TemporaryDirectory(prefix="flopcast-")), name)
        path.write_text(text, encoding="utf-8")
        return str(path)

    if value is None or value is False:
        return
    if value is True:
        yield "yes"
    elif isinstance(value, str | os.PathLike):
        yield os.fspath(value)
    elif isinstance(value, timedelta):
        yield f"{value.total_seconds():f}s"
    elif isinstance(value, Program):
        yield stored(f"{value.name[:100]}.hlo", value.text)
    elif isinstance(value, Mapping | Config):
        config = dict(value) if isinstance(value, Mapping) else value.to_dict()
        yield stored("config.json", json.dumps(config, default=str))
    elif isinstance(value, Iterable):
        for item in value:
            yield from _spelled(item, files)
    else:
        yield str(value)


def call(
    kind: type[SomeResult], name: str, operands: Iterable[Option], /, **options: Option
) -> SomeResult:
    # Imported here, because importing and measuring work without the compiled part.
    from flopcast import _native

    with ExitStack() as files:
        words = [word for operand in operands for word in _spelled(operand, files)]
        places = [option for option, positional in _native.commands().get(name, ()) if positional]
        if words and not places and name in _native.commands():
            raise UserError(f"{name} takes keywords only, but was given '{words[0]}'")
        given = [(places[min(i, len(places) - 1)], word) for i, word in enumerate(words) if places]
        for option, value in options.items():
            given += [(option.strip("_").replace("_", "-"), w) for w in _spelled(value, files)]
        forms = _native.run(name, given)
    for warning in forms["warnings"]:
        warnings.warn(warning, ForecastWarning, stacklevel=3)
    return kind(forms)


def command(name: str, /, *operands: Option, **options: Option) -> Result:
    """Runs any command by its name."""
    return call(Result, name, operands, **options)


def chips(name: str | None = None, **options: Option) -> Result:
    """The catalogue, or one chip or slice of it."""
    return call(Result, "chips", [name], **options)


def prices(*chips: str, **options: Option) -> Result:
    """The offers, with their providers and dates."""
    return call(Result, "prices", chips, **options)


def models(**options: Option) -> Result:
    """The built-in models."""
    return call(Result, "models", [], **options)


def kernel(*description: Quantity, **options: Option) -> Result:
    """One kernel's time on each chip."""
    return call(Result, "kernel", description, **options)


def inspect(model: Model, **options: Option) -> Inspection:
    """A model's parameters, cache and work."""
    return call(Inspection, "inspect", [model], **options)


def train(
    model: Model,
    *,
    tokens: Quantity | None = None,
    deadline: Duration | None = None,
    chip: Names | None = None,
    chips: int | None = None,
    **options: Option,
) -> Training:
    """Which chip, how many and what layout train `model` most cheaply."""
    named = {"tokens": tokens, "deadline": deadline, "chip": chip, "chips": chips}
    return call(Training, "train", [model], **named, **options)


def serve(
    model: Model,
    *,
    input: Quantity | None = None,
    output: Quantity | None = None,
    rate: Quantity | None = None,
    ttft: Duration | None = None,
    tpot: Duration | None = None,
    chip: Names | None = None,
    chips: int | None = None,
    **options: Option,
) -> Serving:
    """Which deployment serves `rate` requests a second most cheaply within the latency limits."""
    traffic = {"input": input, "output": output, "rate": rate, "ttft": ttft, "tpot": tpot}
    return call(Serving, "serve", [model], chip=chip, chips=chips, **traffic, **options)


def profile(
    program: Program | FilePath,
    chip: Names | None = None,
    *,
    stack: str | None = None,
    precision: str | None = None,
    **options: Option,
) -> Profile:
    """A program's time, memory and kernels on one chip, or on several side by side."""
    return call(
        Profile, "profile", [program], chip=chip, stack=stack, precision=precision, **options
    )


def predict(table: FilePath, **options: Option) -> Result:
    """A forecast for every row of a table in one of the measurement layouts."""
    return call(Result, "predict", [table], **options)


def calibrate(*files: FilePath, **options: Option) -> Result:
    """Fits the forecasts to measurements, and writes the file that `calibration=` takes."""
    return call(Result, "calibrate", files, **options)


def validate(*files: FilePath, **options: Option) -> Result:
    """The forecasts' errors on measurements that the fit has not seen."""
    return call(Result, "validate", files, **options)


def array(topology: FilePath | None = None, **options: Option) -> ArrayReport:
    """Layers on a systolic array, cycle by cycle."""
    return call(ArrayReport, "array", [topology], **options)


def decide(scenario: FilePath, **options: Option) -> Decision:
    """A whole scenario of training and serving, costed on every option."""
    return call(Decision, "decide", [scenario], **options)
