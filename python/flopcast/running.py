"""`flopcast run` on NumPy arrays."""

import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from flopcast.commands import Names, Option, call
from flopcast.program import FilePath, Program, save_arrays
from flopcast.results import Run


def run(
    program: Program | FilePath,
    *arrays: Any,
    chip: str,
    inputs: Mapping[str, Any] | FilePath | None = None,
    precision: Names | None = None,
    **options: Option,
) -> Run:
    """Executes a program in a chip's arithmetic. `.outputs` are those of the first precision.

    `inputs` gives parameters by name, as a mapping or an .npz or .safetensors file, and `arrays`
    fill the others in order; a single list stands for its items, and a single mapping for `inputs`.
    A program that was imported with real weights brings them.
    """
    only = arrays[0] if len(arrays) == 1 else None
    if isinstance(only, list | tuple):
        arrays = tuple(only)
    elif isinstance(only, Mapping) and inputs is None:
        arrays, inputs = (), only
    given = dict(program.weights) if isinstance(program, Program) else {}
    given |= inputs if isinstance(inputs, Mapping) else {}
    given |= {f"arr_{number}": array for number, array in enumerate(arrays)}
    with tempfile.TemporaryDirectory(prefix="flopcast-") as folder:
        sent, received = Path(folder, "inputs.npz"), Path(folder, "outputs.npz")
        save_arrays(sent, given)
        files = [sent] if inputs is None or isinstance(inputs, Mapping) else [sent, inputs]
        options |= {"chip": chip, "precision": precision, "inputs": files, "outputs": received}
        result = call(Run, "run", [program], **options)
        with np.load(received) as outputs:
            result.outputs = [outputs[f"arr_{number}"] for number in range(len(outputs))]
    return result
