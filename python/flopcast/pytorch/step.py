"""A module's forward pass or training step as a program: its parameters, results and weights."""

import dataclasses
import functools
import inspect
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

import torch
from torch.nn.functional import mse_loss
from torch.nn.utils.stateless import _reparametrize_module

from flopcast import hlo
from flopcast.errors import UserError
from flopcast.hlo import Origin, Shape, Value
from flopcast.hlo_text import annotations, module_text, reachable
from flopcast.program import Program
from flopcast.pytorch.exported import Replay, exported
from flopcast.pytorch.optimizers import OPTIMIZERS
from flopcast.pytorch.recorder import Recorder, mapped, tensors_in
from flopcast.pytorch.rules import NeedsValues, shape_of

# A larger tensor that no checkpoint holds becomes a parameter rather than text.
_CONSTANT_ELEMENTS = 1 << 16

# A recording changes how meta tensors dispatch in the whole process.
_one_at_a_time = threading.Lock()


@dataclasses.dataclass(frozen=True)
class Step:
    module: Any
    args: tuple[Any, ...]
    kwargs: Mapping[str, Any]
    train: bool
    loss: Callable[[Any], Any] | None
    optimizer: str | None
    name: str
    batch: int | None


def as_module(source: Any) -> Any:
    if isinstance(source, torch.export.ExportedProgram):
        return source.module()
    if isinstance(source, torch.nn.Module):
        # What torch.compile wraps; `profile` takes the stack.
        return getattr(source, "_orig_mod", source)
    if not callable(source):
        raise UserError(f"a {type(source).__name__} is neither a module nor a function")
    module = torch.nn.Module()
    module.forward = source if inspect.isfunction(source) else lambda *a, **k: source(*a, **k)
    return module


def _named_tensors(name: str, tree: Any) -> Iterator[tuple[str, Any]]:
    if dataclasses.is_dataclass(tree) and not isinstance(tree, Mapping):
        tree = vars(tree)
    if isinstance(tree, torch.Tensor):
        yield name, tree
    elif isinstance(tree, Mapping | list | tuple):
        for key, item in tree.items() if isinstance(tree, Mapping) else enumerate(tree):
            yield from _named_tensors(f"{name}.{key}".lstrip("."), item)


def _twin(tensor: Any) -> Any:
    return torch.empty_like(tensor, device="meta", requires_grad=False)


def _is_channels_last(tensor: Any) -> bool:
    return not tensor.is_contiguous() and tensor.is_contiguous(memory_format=torch.channels_last)


def _as_numpy(tensor: Any) -> Any:
    lacking = (
        tensor.is_floating_point() and tensor.element_size() < 4 and tensor.dtype != torch.half
    )
    return (tensor.float() if lacking else tensor).numpy(force=True)


def _default_loss(outputs: Any) -> Any:
    """The module's own loss; without one, anything whose gradient reaches the first result."""
    trained = {name: x for name, x in _named_tensors("", outputs) if x.requires_grad}
    if not trained:
        raise UserError("nothing that the module returns depends on a trainable weight")
    first = trained.get("loss", next(iter(trained.values())))
    return first if first.dim() == 0 else mse_loss(first, first.new_zeros(()).expand_as(first))


@contextmanager
def _in_mode(module: Any, train: bool) -> Iterator[None]:
    """A module that is already training keeps the parts that its user has frozen."""
    before = {part: part.training for part in module.modules()}
    try:
        if not (train and module.training):
            for part in before:
                part.training = train
        yield
    finally:
        for part, training in before.items():
            part.training = training


class _Recording:
    def __init__(self, step: Step) -> None:
        self.step = step
        self.recorder = Recorder(self._adopt)
        self.parameters: list[Value] = []
        self.sources: dict[Value, Any] = {}  # The tensor of each weight and buffer.
        self.updates: dict[Value, Value] = {}
        self._attributes = {
            x.untyped_storage()._cdata: name
            for path, part in step.module.named_modules()
            for name, x in _named_tensors(
                path, {k: v for k, v in vars(part).items() if k[0] != "_"}
            )
        }

    def _parameter(self, name: str, role: str, shape: Shape) -> Value:
        value = Value("parameter", *shape, (), annotations(role=role), origin=Origin(name=name))
        self.parameters.append(value)
        return value

    def _adopt(self, tensor: Any, name: str = "") -> Value:
        if not tensor.is_meta and tensor.numel() <= _CONSTANT_ELEMENTS:
            with torch._C._DisableTorchDispatch(), torch._C.DisableTorchFunction():
                return hlo.constant(tensor.tolist(), *shape_of(tensor))
        name = name or self._attributes.get(tensor.untyped_storage()._cdata, "")
        value = self._parameter(name or f"tensor.{len(self.parameters)}", "state", shape_of(tensor))
        self.sources[value] = tensor
        return value

    def inputs(self) -> tuple[tuple[Any, ...], dict[str, Any]]:
        args, kwargs = mapped(_twin, (self.step.args, dict(self.step.kwargs)))
        declared = inspect.signature(self.step.module.forward).parameters.values()
        names = [p.name for p in declared if p.kind <= p.POSITIONAL_OR_KEYWORD]
        names += [f"input_{number}" for number in range(len(names), len(args))]
        for name, tensor in _named_tensors("", dict(zip(names, args)) | kwargs):
            self.recorder.memory.bind(tensor, self._parameter(name, "input", shape_of(tensor)))
        return args, kwargs

    def state(self) -> dict[str, Any]:
        """A meta twin of each weight and buffer, by its first name."""
        module, twins = self.step.module, {}
        saved = module.state_dict(keep_vars=True)
        for name, tensor in [*module.named_parameters(), *module.named_buffers()]:
            trainable = isinstance(tensor, torch.nn.Parameter)
            twins[name] = _twin(tensor).requires_grad_(self.step.train and tensor.requires_grad)
            if name in saved:
                value = self._parameter(name, "weight" if trainable else "state", shape_of(tensor))
                self.sources[value] = tensor
            else:
                value = self._adopt(tensor, name)
            self.recorder.memory.bind(twins[name], value)
            if value.opcode == "constant":
                self.recorder.memory.remember(twins[name], tensor.detach().cpu().clone())
        return twins

    def optimize(self, name: str, gradients: Mapping[Value, Value]) -> None:
        optimizer = OPTIMIZERS[name]
        with hlo.coming_from(Origin(f"optimizer.{name}", f"optimizer/{name}")):
            taken = self._parameter("optimizer.step", "state", Shape("f32", ()))
            self.updates[taken] = taken + 1
            for weight, gradient in gradients.items():
                label, shape = weight.origin and weight.origin.name, Shape(weight.type, weight.dims)
                state = [
                    self._parameter(f"optimizer.{label}.{s}", "state", shape)
                    for s in optimizer.state
                ]
                new = optimizer.update(weight, gradient, state, self.updates[taken])
                self.updates |= {
                    old: hlo.convert(x, old.type) for old, x in zip([weight, *state], new)
                }

    def backward(
        self, loss: Any, state: Mapping[str, Any], before: Mapping[str, Value]
    ) -> list[Value]:
        """The gradients, unless an optimizer takes them."""
        read = self.recorder.memory.read
        trained = {name: x for name, x in state.items() if x.requires_grad}
        found = torch.autograd.grad(loss, list(trained.values()), allow_unused=True)
        gradients = {before[name]: read(x) for name, x in zip(trained, found) if x is not None}
        if self.step.optimizer is None:
            return list(gradients.values())
        self.optimize(self.step.optimizer, gradients)
        return []

    def program(self, results: list[Value]) -> Program:
        root = hlo.pack([*results, *self.updates.values()])
        live = reachable(hlo.Computation((), root))
        inputs = [p for p in self.parameters if p.attributes == annotations(role="input")]
        wanted = {*live, *inputs, *self.updates}
        parameters = tuple(p for p in self.parameters if p in wanted)
        numbers = {parameter: number for number, parameter in enumerate(parameters)}
        aliases = [
            f"{{{place}}}: ({numbers[old]}, {{}}, may-alias)"
            for place, old in enumerate(self.updates, len(results))
        ]
        batch = self.step.batch or next((p.dims[0] for p in inputs if p.dims), 1)
        marks = {
            "batch": batch,
            "mode": "train" if self.step.train else "infer",
            "stack": "torch-eager",
        }
        if any(map(_is_channels_last, tensors_in([self.step.args, *self.sources.values()]))):
            marks["layout"] = "nhwc"
        header = annotations(**marks)
        if aliases:
            header = {"input_output_alias": "{ " + ", ".join(aliases) + " }"} | header
        calls = {
            x.attributes["custom_call_target"].strip('"') for x in live if x.opcode == "custom-call"
        }
        weights = {
            p.origin.name: _as_numpy(self.sources[p])
            for p in parameters
            if p.origin and p in self.sources and not self.sources[p].is_meta
        }
        text = module_text(self.step.name, hlo.Computation(parameters, root), header)
        return Program(text, tuple(sorted(calls)), weights)


def _forward(step: Step, run: Any, args: Any, kwargs: Any, state: Any) -> list[Any]:
    """The loss of a training step, or else every tensor that the module returns."""
    with _reparametrize_module(step.module, state, tie_weights=True):
        outputs = run(*args, **kwargs)
    if step.train:
        return [(step.loss or _default_loss)(outputs)]
    return [tensor for _, tensor in _named_tensors("", outputs)]


def _record(step: Step, exporting: bool) -> Program:
    recording = _Recording(step)
    recorder, run = recording.recorder, step.module
    given = (*recording.inputs(), recording.state())
    state = given[-1]
    before = {name: recorder.memory.read(tensor) for name, tensor in state.items()}
    if isinstance(run, torch.fx.GraphModule):
        run = Replay(run, recorder).call
    forward = functools.partial(_forward, step, run)
    if exporting:
        forward = exported(forward, given, step.module, recorder)
    with (
        recorder.recording(),
        recorder.names.following(step.module),
        _reparametrize_module(step.module, state, tie_weights=True),  # Backward may recompute.
    ):
        outputs = forward(*given)
        results = list(map(recorder.memory.read, outputs))
        if step.train:
            results += recording.backward(outputs[0], state, before)
    if not results:
        raise UserError("the module returns no tensor, so it has no work to forecast")
    for name, tensor in state.items():
        after = recorder.memory.read(tensor)
        if after is not before[name] and before[name].opcode == "parameter":
            recording.updates.setdefault(before[name], after)
    return recording.program(results)


def record(step: Step) -> Program:
    """Eager PyTorch is what a forecast should see, so the module first runs as it is. Where it
    looks into a tensor, torch.export runs it, for which libraries keep paths that do not."""
    with (
        _one_at_a_time,
        _in_mode(step.module, step.train),
        torch.inference_mode(False),
        torch.set_grad_enabled(step.train),
    ):
        with suppress(NeedsValues):
            return _record(step, exporting=False)
        return _record(step, exporting=True)
