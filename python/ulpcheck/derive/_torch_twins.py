"""The float64 twins that stand for a user's tensors, so that a run cannot change those."""

import warnings
from typing import Any

import torch

from ulpcheck._base.formats import type_named
from ulpcheck._inputs.arrays import as_tensor
from ulpcheck.derive._rounding import Array, Origin, Rounding, merged, unmodelled
from ulpcheck.derive._torch_memory import Memory
from ulpcheck.derive._trees import leaves_of, map_leaves

Tensor = torch.Tensor

_CACHED = (
    "The reference has cached a tensor while it ran in float64, so the rule allows nothing for "
    "that tensor's rounding. Clear the cache, and call the reference once before deriving."
)


def is_inexact(dtype: torch.dtype) -> bool:
    return dtype.is_floating_point or dtype.is_complex


def widened(dtype: torch.dtype) -> torch.dtype:
    return torch.complex128 if dtype.is_complex else torch.float64 if is_inexact(dtype) else dtype


def floats_in(tree: Any) -> list[Tensor]:
    return [x for x in leaves_of(tree) if isinstance(x, Tensor) and is_inexact(x.dtype)]


def array_of(tensor: Tensor) -> Array:
    return tensor.numpy(force=True)


def _storage(tensor: Tensor) -> int:
    return int(tensor.untyped_storage()._cdata)


class Twins:
    """Knows each storage that a run made. A tensor in any other is the user's."""

    def __init__(self, rounding: Rounding) -> None:
        self._rounding = rounding
        self._copies: dict[int, tuple[Tensor, Tensor]] = {}  # By id: a user's tensor, and its copy.
        self._twins: dict[int, Tensor] = {}  # By id, for this run.
        self._origins: dict[int, Origin] = {}  # By storage.
        self._written: set[int] = set()
        self._made_before: set[int] = set()  # The storages of the last run.
        self.is_copying = False
        self.memory = Memory()

    def begin_run(self) -> None:
        self._made_before = set(self._origins)
        self._copies = {k: x for k, x in self._copies.items() if not self.is_written(x[1])}
        self._twins, self._origins, self._written = {}, {}, set()

    def origin_of(self, *tensors: Tensor) -> Origin:
        return merged(self._origins[_storage(x)] for x in tensors)

    def note(self, tensor: Tensor, origin: Origin, *, is_written: bool = False) -> Tensor:
        self._origins[_storage(tensor)] = origin
        if is_written:
            self._written.add(_storage(tensor))
        return tensor

    def is_written(self, tensor: Tensor) -> bool:
        return _storage(tensor) in self._written

    def replace_in(self, tree: Any) -> Any:
        return map_leaves(self._twin, tree)

    def _twin(self, leaf: Any) -> Any:
        if not isinstance(leaf, Tensor):
            return leaf
        if id(leaf) not in self._twins:
            if torch._C._functorch.is_functorch_wrapped_tensor(leaf):
                advice = "use torch.autograd.grad, or an axis for the batch"
                raise unmodelled("the transforms of torch.func, such as grad and vmap", advice)
            if leaf.is_cpu and leaf.layout == torch.strided and _storage(leaf) in self._origins:
                return leaf
            self.is_copying = True
            try:
                with torch._C.DisableTorchFunction():
                    self._twins[id(leaf)] = self._make_twin(leaf)
            finally:
                self.is_copying = False
        return self._twins[id(leaf)]

    def _make_twin(self, tensor: Tensor) -> Tensor:
        if id(tensor) not in self._copies:
            as_tensor("a tensor of the reference", tensor)  # It names what cannot be read.
            if tensor.dtype == torch.float64 and _storage(tensor) in self._made_before:
                warnings.warn(_CACHED, RuntimeWarning, stacklevel=2)
            copy = self.memory.copy(tensor.detach().cpu(), widened(tensor.dtype))
            self._copies[id(tensor)] = tensor, copy
        twin = self._copies[id(tensor)][1].detach()
        format = type_named(tensor.dtype).format if is_inexact(tensor.dtype) else None
        if format and (narrower := self._rounding.narrows_input(format)):
            self._rounding.cast(array_of(twin := self.memory.copy(twin)), narrower)
        return self.note(twin, Origin(format)).requires_grad_(tensor.requires_grad)
