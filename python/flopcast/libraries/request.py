"""What a library's builder is asked for."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from flopcast.errors import UserError
from flopcast.libraries.sources import Source

Chosen = TypeVar("Chosen")


def choice(option: str, given: str, choices: Mapping[str, Chosen]) -> Chosen:
    if given.lower() not in choices:
        raise UserError(f"{option} is '{given}'; use one of {', '.join(choices)}")
    return choices[given.lower()]


def sizes_in(given: str | int | Sequence[int] | None) -> tuple[int, ...]:
    if given is None:
        return ()
    text = str(given) if isinstance(given, str | int) else "x".join(map(str, given))
    if not re.fullmatch(r"[1-9]\d{0,8}( ?[xX,] ?[1-9]\d{0,8}){0,3}", text.strip()):
        raise UserError(f"input is '{text}'; give tokens (512) or pixels (3x224x224)")
    return tuple(map(int, re.findall(r"\d+", text)))


@dataclass(frozen=True)
class Request:
    source: Source
    batch: int
    sizes: tuple[int, ...]
    text_tokens: int | None
    dtype: Any
    fused_attention: bool
    model_class: str | None
    weights: bool

    def pixels(self, *usual: int) -> tuple[int, ...]:
        """One sample's sizes. Leading ones may be left out, and one number is a square."""
        given = self.sizes * 2 if len(self.sizes) == 1 else self.sizes
        if len(given) > len(usual):
            raise UserError(
                f"{self.source.name} takes an input such as {'x'.join(map(str, usual))}"
            )
        return (*usual[: len(usual) - len(given)], *given)

    def length(self, usual: int) -> int:
        if len(self.sizes) > 1:
            raise UserError(f"{self.source.name} takes one length as its input, such as {usual}")
        return self.sizes[0] if self.sizes else usual

    def floats(self, *dims: int) -> Any:
        import torch

        return torch.empty(self.batch, *dims, dtype=self.dtype, device="meta")

    def integers(self, *dims: int) -> Any:
        import torch

        return torch.empty(self.batch, *dims, dtype=torch.int64, device="meta")
