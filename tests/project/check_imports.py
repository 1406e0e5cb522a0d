"""A module includes only its own headers and those of the modules that its CMakeLists.txt uses."""

import re
import sys
from functools import cache
from pathlib import Path

SOURCE = Path("src/flopcast")


@cache
def reachable(module):
    rule = (SOURCE / module / "CMakeLists.txt").read_text()
    uses = re.search(r"USES\s+([a-z_\s]+)", rule)
    return {module}.union(*(reachable(name) for name in (uses[1].split() if uses else [])))


faults = [
    f"{path} includes {used}/"
    for path in SOURCE.rglob("*.[ch]pp")
    for used in re.findall(r'#include "flopcast/(\w+)/', path.read_text())
    if used not in reachable(path.relative_to(SOURCE).parts[0])
]
sys.exit("\n".join(faults) or None)
