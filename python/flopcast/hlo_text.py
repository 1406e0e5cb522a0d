"""Prints a computation of `hlo` values as a module that Flopcast and XLA both read."""

import functools
import re
from collections.abc import Mapping
from typing import Any

from flopcast.hlo import Computation, Origin, Value


def quoted(text: str) -> str:
    return '"' + re.sub(r'["\\\x00-\x1f]', "_", text) + '"'


def annotations(**values: object) -> dict[str, str]:
    """The attribute in which HLO carries what only Flopcast reads."""
    pairs = ",".join(f"flopcast.{key}={quoted(str(value))}" for key, value in values.items())
    return {"frontend_attributes": "{" + pairs + "}"}


def reachable(computation: Computation) -> list[Value]:
    """The parameters and all that the root needs, in the order in which they were made."""
    found = {*computation.parameters, computation.root}
    pending = [computation.root]
    while pending:
        fresh = set(pending.pop().operands) - found
        found |= fresh
        pending += fresh
    return sorted(found, key=lambda value: (value.opcode != "parameter", value.serial))


@functools.lru_cache(maxsize=16)
def _metadata(origin: Origin | None) -> str:
    if origin is None:
        return ""
    operator = f"op_type={quoted(origin.operator)} " if origin.operator else ""
    place = f" source_file={quoted(origin.file)} source_line={origin.line}" if origin.file else ""
    return f", metadata={{{operator}op_name={quoted(origin.name)}{place}}}"


class _Printer:
    def __init__(self) -> None:
        self.blocks: list[str] = []
        self.names: dict[Computation, str] = {}
        self.printed = 0

    def attribute(self, value: Any) -> str:
        if isinstance(value, Computation):
            if value not in self.names:
                self.names[value] = name = f"region.{len(self.names)}"
                self.computation(name, value)
            return self.names[value]
        if isinstance(value, range):
            return f"[{value.start}:{value.stop}:{value.step}]"
        if isinstance(value, list):
            return "{" + ",".join(map(self.attribute, value)) + "}"
        return str(value)

    def attributes(self, attributes: Mapping[str, Any]) -> str:
        return "".join(f", {key}={self.attribute(value)}" for key, value in attributes.items())

    def computation(self, heading: str, computation: Computation) -> None:
        numbers = {value: str(number) for number, value in enumerate(computation.parameters)}
        names: dict[Value, str] = {}
        lines = []
        for value in reachable(computation):
            self.printed += 1
            names[value] = f"{value.opcode}.{self.printed}"
            inside = numbers.get(value) or value.literal
            inside += ", ".join(names[operand] for operand in value.operands)
            lines.append(
                f"  {'ROOT ' * (value is computation.root)}{names[value]} = {value.shape} "
                f"{value.opcode}({inside}){self.attributes(value.attributes)}"
                f"{_metadata(value.origin)}\n"
            )
        self.blocks.append(f"{heading} {{\n{''.join(lines)}}}\n")


def module_text(name: str, entry: Computation, attributes: Mapping[str, Any]) -> str:
    printer = _Printer()
    printer.computation("ENTRY main", entry)
    identifier = re.sub(r"^(?![A-Za-z_])", "_", re.sub(r"[^\w.-]", "_", name, flags=re.ASCII))
    return "\n".join([f"HloModule {identifier}{printer.attributes(attributes)}\n", *printer.blocks])
