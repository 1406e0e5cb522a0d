"""The ways a request fails. Each matches one exit status of the command."""

import importlib
from types import ModuleType


class Error(Exception):
    """The base of every Flopcast error."""


class UserError(Error, ValueError):
    """Bad input. The message names the value and the remedy."""


class NoAnswer(Error):
    """Good input that nothing can meet, such as an impossible deadline."""


class InternalError(Error):
    """A bug in Flopcast."""


class MissingFramework(UserError, ImportError):
    """An optional dependency is not installed."""


class ForecastWarning(UserWarning):
    """What the command would print to standard error."""


def require(module: str, extra: str) -> ModuleType:
    """Imports an optional dependency, or says how to install it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise MissingFramework(
            f"this needs {error.name}, which is not installed: pip install 'flopcast[{extra}]'"
        ) from error
