"""Replays a graph of torch.export under the recorder, with its branches and loops kept as such."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.fx.experimental.symbolic_shapes import GuardOnDataDependentSymNode
from torch.utils._pytree import tree_leaves

from flopcast import hlo
from flopcast.errors import UserError
from flopcast.hlo import Computation, Shape, Value
from flopcast.pytorch.recorder import PythonData, Recorder, mapped, tensors_in
from flopcast.pytorch.rules import NeedsValues

_WRAPPED = "users_module"


class Replay(torch.fx.Interpreter):
    def __init__(self, graph: Any, recorder: Recorder) -> None:
        super().__init__(graph)
        self.extra_traceback = False
        self._recorder = recorder

    def call(self, *args: Any, **kwargs: Any) -> Any:
        return self.run(*tree_leaves((args, kwargs)), enable_io_processing=False)

    def run_node(self, node: Any) -> Any:
        modules = self._recorder.names.modules
        path = [modules[-1], *(path for path, _ in node.meta.get("nn_module_stack", {}).values())][
            -1
        ]
        modules.append(path.removeprefix(_WRAPPED).lstrip("."))
        try:
            return super().run_node(node)
        finally:
            modules.pop()

    def call_module(self, target: str, args: Any, kwargs: Any) -> Any:
        return None if target == "_guards_fn" else super().call_module(target, args, kwargs)

    def call_function(self, target: Any, args: Any, kwargs: Any) -> Any:
        operators = torch.ops.higher_order
        if target is operators.cond:
            return self._branch(*args)
        if target is operators.while_loop:
            return self._loop(*args)
        if target is operators.wrap_with_set_grad_enabled:
            with torch.set_grad_enabled(args[0] and torch.is_grad_enabled()):
                return Replay(args[1], self._recorder).run(*args[2:])
        if target is operators.wrap_with_autocast:
            return Replay(args[4], self._recorder).run(*args[5:])
        if isinstance(target, torch._ops.HigherOrderOperator):
            raise UserError(f"{target.name()} cannot be imported; torch.cond and while_loop can")
        return target(*args, **kwargs)

    def _packed(self, tensors: Sequence[Any]) -> Value:
        if torch.is_grad_enabled() and any(x.requires_grad for x in tensors_in(tensors)):
            raise UserError("training through torch.cond or torch.while_loop is not supported")
        return hlo.pack([self._recorder.memory.read(x) for x in tensors_in(tensors)])

    def _unpacked(self, packed: Value, like: Sequence[Any]) -> list[Any]:
        parts = iter(hlo.unpack(packed, map(self._recorder.memory.read, tensors_in(like))))
        fresh = [torch.empty_like(x) if isinstance(x, torch.Tensor) else x for x in like]
        for tensor, value in zip(tensors_in(fresh), parts):
            self._recorder.memory.bind(tensor, value)
            self._recorder.memory.forget(tensor)
        return fresh

    def _inside(self, graph: Any, operands: Sequence[Any]) -> tuple[Value, list[Any], Any]:
        """Runs a graph on a tuple of its own: that parameter, its parts, and the results."""
        parameter = hlo.parameter(Shape(self._packed(operands).type, ()))
        inputs = self._unpacked(parameter, operands)
        return parameter, inputs, Replay(graph, self._recorder).run(*inputs)

    def _branch(self, condition: Any, yes: Any, no: Any, operands: Sequence[Any]) -> list[Any]:
        branches = {}
        for key, graph in (("true_computation", yes), ("false_computation", no)):
            parameter, _, results = self._inside(graph, operands)
            root = self._packed(results)
            branches[key] = Computation((parameter,), root)
        chosen = hlo.convert(hlo.reshape(self._recorder.memory.read(condition), ()), "pred")
        given = self._packed(operands)
        return self._unpacked(
            Value("conditional", root.type, (), [chosen, given, given], branches), results
        )

    def _loop(
        self, test: Any, body: Any, carried: Sequence[Any], fixed: Sequence[Any]
    ) -> list[Any]:
        state = [*carried, *fixed]
        parameter, _, again = self._inside(test, state)
        goes_on = hlo.reshape(self._recorder.memory.read(tensors_in(again)[0]), ())
        parts = {"condition": Computation((parameter,), goes_on)}
        parameter, inputs, results = self._inside(body, state)
        parts["body"] = Computation((parameter,), self._packed([*results, *inputs[len(carried) :]]))
        start = self._packed(state)
        return self._unpacked(Value("while", start.type, (), [start], parts), state)[: len(carried)]


def exported(forward: Callable[..., Any], given: Any, module: Any, recorder: Recorder) -> Any:
    """`forward` as torch.export captures it. All of `module`'s tensors are among `given`."""

    class Flat(torch.nn.Module):
        def forward(self, *tensors: Any) -> Any:
            remaining = iter(tensors)
            with PythonData():
                return forward(*mapped(lambda _: next(remaining), given))

    def replay(*arguments: Any) -> Any:
        try:
            return Replay(graph, recorder).call(*tensors_in(arguments))
        except NeedsValues as error:
            raise UserError(f"{error}. {remedy}") from error

    remedy = (
        "A program has fixed shapes and steps: use torch.cond, torch.while_loop or torch.where, "
        "and pad in place of selecting by a mask"
    )
    flat = Flat()
    flat.add_module(_WRAPPED, module)
    try:
        graph = torch.export.export(flat, tuple(tensors_in(given)), strict=False).module()
    except GuardOnDataDependentSymNode as error:
        raise UserError(
            f"the module's Python code branches on a tensor's values. {remedy}"
        ) from error
    return replay
