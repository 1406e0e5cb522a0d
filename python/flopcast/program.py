"""A tensor program, held as the HLO text that every command reads."""

import os
import re
import tempfile
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flopcast.errors import UserError

FilePath = str | os.PathLike[str]


@contextmanager
def _draft_of(path: FilePath) -> Iterator[Path]:
    """The file appears whole or not at all."""
    target = Path(path)
    try:
        with tempfile.TemporaryDirectory(dir=target.parent) as folder:
            draft = Path(folder, "draft")
            yield draft
            draft.replace(target)
    except OSError as error:
        raise UserError(f"cannot write {target}: {error.strerror}") from error


def write_whole(path: FilePath, text: str) -> None:
    with _draft_of(path) as draft:
        draft.write_text(text, encoding="utf-8")


def save_arrays(path: FilePath, arrays: Mapping[str, Any]) -> None:
    # np.savez would take an array named "file" for its own argument.
    with _draft_of(path) as draft, zipfile.ZipFile(draft, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, np.asarray(array, order="C"), allow_pickle=False)


@dataclass(frozen=True)
class Program:
    """What `from_jax`, `from_torch`, `from_tensorflow` and `import_model` give.

    Its text holds shapes, constants and the names of the weights, but not the weights.
    """

    text: str = field(repr=False)
    not_modelled: tuple[str, ...] = ()
    """Operators of the source that became opaque calls."""
    weights: Mapping[str, NDArray[Any]] = field(default_factory=dict, repr=False, compare=False)
    """By name, where the source had real ones. `flopcast.run` uses them."""

    @property
    def name(self) -> str:
        found = re.search(r"^(?:HloModule |module @)([\w.-]+)", self.text, re.MULTILINE)
        return found[1] if found else "program"

    def save(self, path: FilePath) -> None:
        """Writes HLO text, for `flopcast profile` and `flopcast run`."""
        write_whole(path, self.text)

    def save_weights(self, path: FilePath) -> None:
        """Writes an .npz file, for `flopcast run --inputs`."""
        if not self.weights:
            raise UserError(f"{self.name} was imported without weights")
        save_arrays(path, self.weights)

    def __repr__(self) -> str:
        missing = f", not modelled: {', '.join(self.not_modelled)}" if self.not_modelled else ""
        return f"<flopcast.Program {self.name}: {self.text.count(' = '):,} instructions{missing}>"
