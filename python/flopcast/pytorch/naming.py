"""Names each operator after the module that ran it, and each gradient after its operator."""

import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from types import FrameType
from typing import Any

import torch
from torch.nn.modules.module import register_module_forward_hook, register_module_forward_pre_hook

from flopcast import hlo
from flopcast.hlo import Origin

_NOT_THE_USERS = tuple(str(Path(f).parent) for f in (torch.__file__, hlo.__file__))


def _users_line() -> tuple[str, int]:
    frame: FrameType | None = sys._getframe()
    while frame is not None:
        file = frame.f_code.co_filename
        if not file.startswith((*_NOT_THE_USERS, "<")) and not file.endswith("contextlib.py"):
            return file.rpartition("site-packages/")[2], frame.f_lineno
        frame = frame.f_back
    return "", 0


class Names:
    def __init__(self) -> None:
        self.modules = [""]
        self.depth = 0
        self._uses: Counter[str] = Counter()
        self._forward: dict[int, tuple[str, str, int]] = {}

    @contextmanager
    def following(self, root: Any) -> Iterator[None]:
        paths = {module: path for path, module in root.named_modules()}

        def enter(module: Any, *_: Any) -> None:
            self.modules.append(paths.get(module, self.modules[-1]))

        def leave(*_: Any) -> None:
            self.modules.pop()

        with ExitStack() as hooks:
            hooks.enter_context(register_module_forward_pre_hook(enter))
            hooks.enter_context(register_module_forward_hook(leave, always_call=True))
            yield

    def _origin(self, operator: str) -> Origin:
        node = torch._C._current_autograd_node()
        if node is None:
            module, (file, line) = self.modules[-1], _users_line()
            # Autograd has just numbered this operator's node.
            latest = torch.autograd._get_sequence_nr()
            self._forward.setdefault(latest - 1, (module, file, line))
        else:
            known = (n for n in range(node._sequence_nr(), -1, -1) if n in self._forward)
            module, file, line = self._forward.get(next(known, -1), ("", "", 0))
            module = f"backward/{module}".rstrip("/")
        name = f"{module}/{operator.partition('.')[2]}".lstrip("/")
        self._uses[name] += 1
        return Origin(operator, name + f"#{self._uses[name]}" * (self._uses[name] > 1), file, line)

    @contextmanager
    def operator(self, name: str) -> Iterator[None]:
        """Whatever runs inside, other operators too, belongs to this one."""
        with ExitStack() as naming:
            if not self.depth:
                naming.enter_context(
                    hlo.coming_from(self._origin(name.replace("flopcast.", "aten.")))
                )
            self.depth += 1
            try:
                yield
            finally:
                self.depth -= 1
