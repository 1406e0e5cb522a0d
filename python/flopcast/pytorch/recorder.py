"""Runs PyTorch on meta tensors and writes down, as HLO, each operator that it dispatches."""

import functools
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch._decomp import decomposition_table
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

from flopcast import hlo
from flopcast.hlo import Value
from flopcast.pytorch import elementwise, matmuls, transforms  # noqa: F401 (They fill RULES.)
from flopcast.pytorch.composites import standing_in
from flopcast.pytorch.memory import Memory, Place, place_of
from flopcast.pytorch.naming import Names
from flopcast.pytorch.rules import RULES, NeedsValues, opaque, shape_of

aten = torch.ops.aten
Arguments = tuple[Any, ...]
Options = dict[str, Any]

# Tensors of constants up to this size are worked out too, so that Python may branch on them.
_WORKED_OUT_ELEMENTS = 1 << 20
_STRIDED_VIEWS = {"aten.as_strided", "aten.diagonal", "aten.unfold"}


def mapped(function: Callable[[Any], Any], tree: Any, kind: Any = torch.Tensor) -> Any:
    if isinstance(tree, kind):
        return function(tree)
    if isinstance(tree, list):
        return [mapped(function, item, kind) for item in tree]
    if isinstance(tree, tuple):
        return tuple(mapped(function, item, kind) for item in tree)
    if isinstance(tree, dict):
        return {key: mapped(function, item, kind) for key, item in tree.items()}
    return tree


def tensors_in(tree: Any) -> list[Any]:
    found: list[Any] = []
    mapped(found.append, tree)
    return found


def _listed(results: Any) -> list[Any]:
    return list(results) if isinstance(results, list | tuple) else [results]


def _empty(place: Place) -> Any:
    return torch.empty_strided(place.dims, place.strides, dtype=place.dtype, device="meta")


def _on(device: str, op: Any, kwargs: Options) -> Options:
    takes_device = any(a.name == "device" and a.kwarg_only for a in op._schema.arguments)
    return kwargs | {"device": torch.device(device), "pin_memory": None} if takes_device else kwargs


@functools.cache
def _functional_name(op: Any) -> str:
    name = str(op.overloadpacket)
    return name if name.endswith("__") else name.removesuffix("_")


@functools.cache
def _is_composite(op: Any) -> bool:
    """In eager PyTorch. Its compiler registers more such operators from Python."""
    return bool(
        torch._C._dispatch_has_kernel_for_dispatch_key(op.name(), "CompositeImplicitAutograd")
    )


class Recorder(TorchDispatchMode):
    supports_higher_order_operators = True

    def __init__(self, adopt: Callable[[Any], Value]) -> None:
        super().__init__()
        self.memory, self.names = Memory(adopt), Names()
        self._results: dict[str, Any] = {}
        self._decomposing: list[Any] = []
        self._last_forward = 0

    @contextmanager
    def recording(self) -> Iterator[None]:
        with ExitStack() as modes:
            for mode in (standing_in(self.names.operator), PythonData(self), self):
                modes.enter_context(mode)
            yield

    def numbers(self, tensor: Any) -> Any:
        """The real tensor that Python asks to look into."""
        numbers = self.memory.numbers(tensor)
        if numbers is None and tensor.is_meta:
            raise NeedsValues(f"{self.names.modules[-1] or 'the module'} reads a tensor's values")
        return tensor if numbers is None else numbers

    def __torch_dispatch__(
        self, op: Any, types: Any, args: Arguments = (), kwargs: Options | None = None
    ) -> Any:
        kwargs = kwargs or {}
        if isinstance(op, torch._ops.HigherOrderOperator):
            raise NeedsValues(f"the module uses {op.name()}")
        if op.namespace == "prims" or _is_composite(op):
            with self:
                return (op.impl_aten if op.namespace == "prims" else op.decompose)(*args, **kwargs)
        if torch.Tag.data_dependent_output in op.tags:
            return op(*mapped(self.numbers, args), **kwargs)
        with self.names.operator(str(op.overloadpacket)):
            return self._record(op, args, kwargs)

    def _record(self, op: Any, args: Arguments, kwargs: Options) -> Any:
        if op is aten.lift_fresh.default and not args[0].is_meta:
            return self._constant(args[0])
        if torch.Tag.dynamic_output_shape in op.tags and not _has_static_shape(op, args):
            return mapped(self._constant, op(*mapped(self.numbers, args), **kwargs))
        args, kwargs = mapped(lambda x: x if x.is_meta else self._constant(x), (args, kwargs))
        kwargs = _on("meta", op, kwargs)
        if not op._schema.returns and not op._schema.is_mutable:
            return None  # An assertion.
        known = self._known_arguments(op, args, kwargs)
        if op.is_view or torch.Tag.inplace_view in op.tags:
            results = self._view(op, args, kwargs)
        elif op._schema.is_mutable:
            results = self._in_place(op, args, kwargs)
        else:
            results = self._results_of(op, args, kwargs)
            values = self._lowered(op, args, kwargs, results)
            for tensor, value in zip(_listed(results), values):
                if isinstance(tensor, torch.Tensor):
                    self.memory.bind(tensor, hlo.convert(value, shape_of(tensor).type))
        tensors = tensors_in(results)
        if known and all(tensor.numel() <= _WORKED_OUT_ELEMENTS for tensor in tensors):
            for tensor, numbers in zip(tensors, tensors_in(op(*known[0], **known[1]))):
                self.memory.remember(tensor, numbers)
        elif op._schema.is_mutable and not self._decomposing:
            mapped(self.memory.forget, results)
        return results

    def _constant(self, real: Any) -> Any:
        twin = torch.empty_like(real, device="meta")
        self.memory.bind(twin, self.memory.read(real))
        if real.numel() <= _WORKED_OUT_ELEMENTS and self.memory.read(real).opcode == "constant":
            self.memory.remember(twin, real.detach().cpu().clone())
        return twin

    def _known_arguments(self, op: Any, args: Arguments, kwargs: Options) -> Any:
        if (
            self._decomposing
            or op.namespace != "aten"
            or torch.Tag.nondeterministic_seeded in op.tags
        ):
            return None
        if any(self.memory.numbers(tensor) is None for tensor in tensors_in((args, kwargs))):
            return None
        return mapped(self.memory.numbers, (args, _on("cpu", op, kwargs)))

    def _results_of(self, op: Any, args: Arguments, kwargs: Options) -> Any:
        """Many meta kernels are slow Python, and layers repeat, so each case is asked once."""
        case = repr((op, mapped(place_of, (args, kwargs))))
        if case not in self._results:
            self._results[case] = mapped(place_of, op(*args, **kwargs))
        return mapped(_empty, self._results[case], Place)

    def _operand(self, tensor: Any) -> Value:
        """Checkpointing repeats work on purpose, and a barrier keeps a compiler from undoing it."""
        value = self.memory.read(tensor)
        if torch._C._current_autograd_node() is None:
            self._last_forward = max(self._last_forward, value.serial)
        elif torch.is_grad_enabled() and value.serial <= self._last_forward:
            return Value("opt-barrier", value.type, value.dims, [value])
        return value

    def _by_rule(self, op: Any, args: Arguments, kwargs: Options, results: Any) -> Any:
        shapes = [x if x is None else shape_of(x) for x in _listed(results)]
        empty = [hlo.full(0, *shape) for shape in shapes if shape is not None and 0 in shape.dims]
        if len(empty) == len(shapes):
            return empty
        if _functional_name(op) not in RULES:
            return NotImplemented
        values, options = mapped(self._operand, (args, kwargs))
        out = shapes if isinstance(results, list | tuple) else shapes[0]
        return RULES[_functional_name(op)](out, *values, **options)

    def _lowered(self, op: Any, args: Arguments, kwargs: Options, results: Any) -> list[Any]:
        if not tensors_in(results):
            return []
        values = self._by_rule(op, args, kwargs, results)
        if values is not NotImplemented:
            return _listed(values)
        if op in decomposition_table and op not in self._decomposing:
            parts = self._decomposed(op, decomposition_table[op], args, kwargs)
            if parts is not NotImplemented:
                unwanted = hlo.constant(0, "f32")
                return [unwanted if x is None else self.memory.read(x) for x in _listed(parts)]
        operands = [self.memory.read(tensor) for tensor in tensors_in((args, kwargs))]
        calls = iter(
            opaque(_functional_name(op), list(map(shape_of, tensors_in(results))), operands)
        )
        return [next(calls) if isinstance(x, torch.Tensor) else None for x in _listed(results)]

    def _decomposed(self, op: Any, function: Any, args: Arguments, kwargs: Options) -> Any:
        self._decomposing.append(op)
        try:
            with self:
                return function(*args, **kwargs)
        finally:
            self._decomposing.pop()

    def _view(self, op: Any, args: Arguments, kwargs: Options) -> Any:
        parent, name = self.memory.cell(args[0]), _functional_name(op)
        rest = mapped(self.memory.read, args[1:])
        results = op(*args, **kwargs)
        if name in _STRIDED_VIEWS:
            return results
        several = isinstance(results, list | tuple)
        shapes = list(map(shape_of, _listed(results)))

        @functools.cache
        def views(whole: Value) -> list[Value]:
            if name not in RULES:
                return opaque(name, shapes, [whole])
            return _listed(RULES[name](shapes if several else shapes[0], whole, *rest, **kwargs))

        def view(index: int, whole: Value) -> Value:
            return views(whole)[index]

        for index, tensor in enumerate(_listed(results)):
            self.memory.bind_view(tensor, parent, functools.partial(view, index))
        return results

    def _in_place(self, op: Any, args: Arguments, kwargs: Options) -> Any:
        outs = [a.name for a in op._schema.arguments if a.is_out]
        name = _functional_name(op)
        if outs:
            targets = [kwargs[out] for out in outs]
            options = {key: value for key, value in kwargs.items() if key not in outs}
            parts = _listed(self._decomposed(op, op.overloadpacket, args, options))
            for target, part in zip(targets, parts):
                if target.shape == part.shape:
                    self.memory.write(target, self.memory.read(part))
                else:
                    self.memory.bind(target.resize_(part.shape), self.memory.read(part))
            return targets[0] if len(targets) == 1 else tuple(targets)
        if name != str(op.overloadpacket):
            values = self._by_rule(op, args, kwargs, args[0])
            functional = getattr(aten, name.partition(".")[2], None)
            if values is NotImplemented and functional is not None and op.namespace == "aten":
                values = mapped(self.memory.read, self._decomposed(op, functional, args, kwargs))
            if values is not NotImplemented:
                for target, value in zip(_listed(args[0]), _listed(values)):
                    self.memory.write(target, value)
                return args[0] if op._schema.returns else None
        return self._opaque_write(op, args, kwargs)

    def _opaque_write(self, op: Any, args: Arguments, kwargs: Options) -> Any:
        if op in decomposition_table:
            return self._decomposed(op, decomposition_table[op], args, kwargs)
        given = dict(zip((a.name for a in op._schema.arguments), args)) | kwargs
        changed = tensors_in([given.get(a.name) for a in op._schema.arguments if a.is_write])
        operands = [self.memory.read(tensor) for tensor in tensors_in(given)]
        results = op(*args, **kwargs)
        fresh = [x for x in tensors_in(results) if not any(x is old for old in changed)]
        values = opaque(str(op.overloadpacket), list(map(shape_of, changed + fresh)), operands)
        for tensor, value in zip(changed, values):
            self.memory.write(tensor, value)
            self.memory.forget(tensor)
        for tensor, value in zip(fresh, values[len(changed) :]):
            self.memory.bind(tensor, value)
        return results


def _has_static_shape(op: Any, args: Arguments) -> bool:
    """PyTorch tags all indexing as data-dependent, but only indexing by a mask is."""
    if op is aten.index.Tensor:
        return not any(x.dtype in (torch.bool, torch.uint8) for x in tensors_in(args[1]))
    return False


class PythonData(TorchFunctionMode):
    """Keeps the numbers that cross between Python and tensors, which the meta device would drop."""

    def __init__(self, recorder: Recorder | None = None) -> None:
        super().__init__()
        self._recorder = recorder

    def __torch_function__(
        self, function: Any, types: Any, args: Arguments = (), kwargs: Options | None = None
    ) -> Any:
        kwargs = kwargs or {}
        if function is torch.Tensor.new_tensor:
            function, args, kwargs = torch.tensor, args[1:], {"dtype": args[0].dtype} | kwargs
        if function in (torch.tensor, torch.as_tensor, torch.asarray):
            if not tensors_in((args, kwargs)):
                return function(*args, **kwargs | {"device": "cpu"}).to("meta")
        elif function in (torch.Tensor.__getitem__, torch.Tensor.__setitem__):
            args = (args[0], _with_tensors_for_lists(args[1]), *args[2:])
        elif function in (torch.Tensor.tolist, torch.Tensor.numpy) and self._recorder is not None:
            with torch._C._DisableTorchDispatch():
                return function(self._recorder.numbers(args[0]))
        return function(*args, **kwargs)


def _with_tensors_for_lists(index: Any) -> Any:
    if isinstance(index, tuple):
        return tuple(map(_with_tensors_for_lists, index))
    if isinstance(index, list | range) and index and all(isinstance(i, int) for i in index):
        return torch.tensor(index, device="cpu")
    return index
