"""A tensor program, held as the HLO text that every command reads."""

import os
import re
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from flopcast.errors import UserError

FilePath = str | os.PathLike[str]


def write_whole(path: FilePath, text: str) -> None:
    """The file appears whole or not at all."""
    target = Path(path)
    try:
        with tempfile.TemporaryDirectory(dir=target.parent) as folder:
            draft = Path(folder, "draft")
            draft.write_text(text, encoding="utf-8")
            draft.replace(target)
    except OSError as error:
        raise UserError(f"cannot write {target}: {error.strerror}") from error


@dataclass(frozen=True)
class Program:
    """What `from_jax`, `from_torch`, `from_tensorflow` and `import_model` give.

    It holds shapes, constants and the names of the weights, but not the weights.
    """

    text: str = field(repr=False)
    not_modelled: tuple[str, ...] = ()
    """Operators of the source that became opaque calls."""

    @property
    def name(self) -> str:
        found = re.match(r"\s*HloModule\s+([\w.-]+)", self.text)
        return found[1] if found else "program"

    def save(self, path: FilePath) -> None:
        """Writes HLO text, for `flopcast profile` and `flopcast run`."""
        write_whole(path, self.text)

    def __repr__(self) -> str:
        missing = f", not modelled: {', '.join(self.not_modelled)}" if self.not_modelled else ""
        return f"<flopcast.Program {self.name}: {self.text.count(' = '):,} instructions{missing}>"
