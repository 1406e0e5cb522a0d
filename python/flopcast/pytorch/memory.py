"""Which HLO value each tensor holds, as PyTorch's views and in-place writes change it.

A tensor is known by its storage and its place there, so every alias of it finds the same value.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from flopcast import hlo
from flopcast.hlo import Dims, Value
from flopcast.pytorch.indexing import strided
from flopcast.pytorch.rules import shape_of
from flopcast.pytorch.views import written


class Place(NamedTuple):
    dims: Dims
    strides: Dims
    offset: int
    dtype: Any


def place_of(tensor: Any) -> Place:
    return Place(tuple(tensor.shape), tensor.stride(), tensor.storage_offset(), tensor.dtype)


@dataclass(eq=False, slots=True)
class Cell:
    """A whole tensor, or a view that `derive` makes from its parent's value."""

    held: Value
    parent: "Cell | None" = None
    derive: Callable[[Value], Value] = lambda whole: whole
    derived_from: Value | None = None

    def read(self) -> Value:
        if self.parent is not None and (whole := self.parent.read()) is not self.derived_from:
            self.held, self.derived_from = self.derive(whole), whole
        return self.held

    def write(self, new: Value) -> None:
        if self.parent is not None:
            whole = self.parent.read()
            self.parent.write(written(whole, self.derive(whole), new))
            self.derived_from = self.parent.read()
        self.held = new


@dataclass(eq=False, slots=True)
class _Storage:
    owner: Any  # Kept alive, so that no other storage takes its address.
    cells: dict[Place, Cell]
    numbers: dict[Place, Any] = field(default_factory=dict)


class Memory:
    def __init__(self, adopt: Callable[[Any], Value]) -> None:
        """`adopt` gives the value of a tensor that was made before the recording."""
        self._adopt = adopt
        self._storages: dict[int, _Storage] = {}

    def _storage(self, tensor: Any) -> _Storage:
        if tensor.untyped_storage()._cdata not in self._storages:
            self.bind(tensor, self._adopt(tensor))
        return self._storages[tensor.untyped_storage()._cdata]

    def bind(self, tensor: Any, value: Value) -> None:
        """Gives a new tensor its value."""
        owner = tensor.untyped_storage()
        storage = self._storages.setdefault(owner._cdata, _Storage(owner, {}))
        storage.cells[place_of(tensor)] = Cell(value)

    def bind_view(self, tensor: Any, parent: Cell, derive: Callable[[Value], Value]) -> None:
        cells, place = self._storage(tensor).cells, place_of(tensor)
        if place not in cells:
            cells[place] = Cell(derive(parent.read()), parent, derive, parent.read())

    def cell(self, tensor: Any) -> Cell:
        cells, place = self._storage(tensor).cells, place_of(tensor)
        if place not in cells and not tensor.is_meta:
            self.bind(tensor, self._adopt(tensor))
        elif place not in cells:
            (first, whole), *_ = cells.items()
            self.bind_view(tensor, whole, lambda value: _from_strides(value, first, place))
        return cells[place]

    def read(self, tensor: Any) -> Value:
        value = self.cell(tensor).read()
        # PyTorch notes these two in the tensor rather than working them out.
        value = hlo.conjugate(value) if tensor.is_conj() else value
        return hlo.apply("negate", value) if tensor.is_neg() else value

    def write(self, tensor: Any, new: Value) -> None:
        self.cell(tensor).write(hlo.full(new, *shape_of(tensor)))

    def numbers(self, tensor: Any) -> Any:
        """The real tensor, if its elements are the same in every run and were worked out."""
        return self._storage(tensor).numbers.get(place_of(tensor))

    def remember(self, tensor: Any, numbers: Any) -> None:
        self._storage(tensor).numbers[place_of(tensor)] = numbers

    def forget(self, tensor: Any) -> None:
        self._storage(tensor).numbers.clear()


def _from_strides(whole: Value, held_at: Place, view: Place) -> Value:
    """A view that no rule describes, such as those of as_strided, diagonal and unfold."""
    stored = hlo.transpose(whole, sorted(range(whole.rank), key=lambda a: -held_at.strides[a]))
    offset = view.offset - held_at.offset
    moving = sorted((a for a, n in enumerate(view.dims) if n > 1), key=lambda a: -view.strides[a])
    sizes = [view.dims[axis] for axis in moving]
    dense = all(view.strides[a] == math.prod(sizes[i + 1 :]) for i, a in enumerate(moving))
    flat = hlo.reshape(stored, [math.prod(whole.dims)])
    if not dense:
        return strided(flat, view.dims, view.strides, offset)
    part = hlo.reshape(hlo.sliced(flat, {0: range(offset, offset + math.prod(sizes))}), sizes)
    return hlo.reshape(hlo.transpose(part, map(moving.index, sorted(moving))), view.dims)
