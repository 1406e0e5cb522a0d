"""The half of `flopcast import` and `flopcast measure` that needs Python.

The command runs this with a file of its options, and reads the reply from the same file.
"""

import json
import sys
import warnings
from pathlib import Path
from typing import Any

from flopcast import measure_device
from flopcast.errors import ForecastWarning, UserError
from flopcast.libraries import import_model
from flopcast.measuring import time_into


def _import(output: str | None, weights: str | None, **options: Any) -> dict[str, Any]:
    warnings.simplefilter("ignore", ForecastWarning)  # The report says it.
    program = import_model(weights=weights is not None, **options)
    output = output or f"{program.name}.hlo"
    if weights is not None:
        program.save_weights(weights)
    program.save(output)
    return {"file": output, "not_modelled": program.not_modelled}


def _measure(function: list[str], **options: Any) -> dict[str, Any]:
    functions = {name.rpartition(":")[2]: measure_device.load_function(name) for name in function}
    try:
        time_into(functions=functions, **options)
    except KeyboardInterrupt:
        print(f"\n{measure_device.STOPPED}", file=sys.stderr)
        raise
    return {}


def main(command: str, file: Path) -> None:
    options = json.loads(file.read_bytes())
    try:
        reply = _import(**options) if command == "import" else _measure(**options)
    except (UserError, measure_device.Refusal) as error:
        reply = {"error": str(error)}
    except KeyboardInterrupt:
        sys.exit(130)
    finally:
        file.unlink()  # Ctrl-C ends the command too, which then cannot.
    file.write_text(json.dumps(reply), encoding="utf-8")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
