"""The rules, as immutable values. The core validates their numbers and applies them."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import numpy as np

from ulpcheck import _core
from ulpcheck._arguments import flag, real_number, shown, whole_number
from ulpcheck._arrays import as_tensor, as_unmasked_tensor
from ulpcheck._tensors import CoreArray, InMemory, Piecewise, Tensor

if TYPE_CHECKING:
    from _typeshed import DataclassInstance
    from numpy.typing import ArrayLike

UnderflowMode = Literal["strict", "flush", "band"]

# Integers differ by less than 2**65, so no longer period wraps any difference.
_LONGEST_PERIOD = 2**66


@dataclass(frozen=True, eq=False, repr=False)
class Rule:
    """What an element must satisfy. ``a | b`` accepts either rule, and ``a & b`` needs both.

    Use this class for annotations and ``isinstance``, not as a base class.
    """

    # These are set on each instance. ClassVar keeps them out of the fields.
    _native: ClassVar[_core.Rule]
    _tensors: ClassVar[tuple[Tensor, ...]] = ()
    _is_ready: ClassVar[bool] = True  # Whether _native is all that a check needs.

    def __post_init__(self) -> None:
        self._set("_native", _core.in_default_fp_mode(self._build))

    def _build(self) -> _core.Rule:
        """Normalise the fields, and make the core's rule of them."""
        raise TypeError("Rule is only a base; use Ulp, AbsError, Close, Within or Exact")

    def _set(self, name: str, value: object) -> None:
        object.__setattr__(self, name, value)

    def _field(self, name: str, convert: Callable[[str, Any], Any]) -> Any:
        value = convert(f"{type(self).__name__}: {name}", getattr(self, name))
        self._set(name, value)
        return value

    def _bounds_field(self, name: str = "bounds") -> CoreArray:
        """Bounds that come piece by piece stay where they are, and a stand-in goes to the core."""
        tensor = self._field(name, as_unmasked_tensor)
        if isinstance(tensor, InMemory) and tensor.cut_from is None:
            view = tensor.values().view()
            view.flags.writeable = False
            self._set(name, view)
            tensor = as_tensor(name, view)
        self._set("_tensors", (tensor,))
        self._set("_bounds_name", name)
        if isinstance(tensor, Piecewise):
            self._set("_is_ready", False)
            tensor = InMemory(np.zeros((), f"V{tensor.type.itemsize}"), tensor.type)
        core_array: CoreArray = tensor.for_core()
        return core_array

    def _map_tensors(self, change: Callable[[Tensor], Tensor]) -> Rule:
        if not self._tensors:
            return self
        return dataclasses.replace(self, **{vars(self)["_bounds_name"]: change(self._tensors[0])})

    def _map_members(self, change: Callable[[Rule], Rule]) -> Rule:
        return change(self)

    def _underflow_field(self) -> _core.Underflow:
        modes, mode = _core.Underflow.__members__, vars(self)["underflow"]
        if not isinstance(mode, str) or mode not in modes:
            raise ValueError(
                f"{type(self).__name__}: underflow must be 'strict', 'flush' or 'band', "
                f"but got {shown(mode)}"
            )
        return modes[mode]

    def _shows(self, field: dataclasses.Field[Any]) -> bool:
        """Whether repr() gives this field."""
        return not _same(getattr(self, field.name), field.default)

    def _members(self) -> tuple[Rule, ...]:
        """The single rules that this one is made of."""
        return (self,)

    def __or__(self, other: Rule) -> Rule:
        return _join("|", self, other) if isinstance(other, Rule) else NotImplemented

    def __and__(self, other: Rule) -> Rule:
        return _join("&", self, other) if isinstance(other, Rule) else NotImplemented

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Rule) or type(other) is not type(self):
            return NotImplemented
        return all(map(_same, _arguments(self).values(), _arguments(other).values()))

    def __hash__(self) -> int:
        values = _arguments(self).values()
        return hash((type(self), *(getattr(x, "shape", x) for x in values)))

    def __reduce__(self) -> tuple[Any, ...]:
        return _rebuild, (type(self), _arguments(self))

    def __repr__(self) -> str:
        shown_arguments = [
            ("" if field.default is dataclasses.MISSING else f"{field.name}=")
            + _literal(getattr(self, field.name))
            for field in dataclasses.fields(self)
            if self._shows(field)
        ]
        return f"{type(self).__name__}({', '.join(shown_arguments)})"


@dataclass(frozen=True, eq=False, repr=False)
class Ulp(Rule):
    """At most ``n`` units in the last place from the reference, and ``lower`` toward zero.

    The unit is that of the format under test, at the reference. A zero reference allows no error.
    """

    n: float
    lower: float | None = None
    _: KW_ONLY
    underflow: UnderflowMode = "strict"
    equal_nan: bool = True

    def _build(self) -> _core.Rule:
        if self.lower is None:
            self._set("lower", self.n)
        return _core.ulp_rule(
            self._field("n", real_number),
            self._field("lower", real_number),
            self._underflow_field(),
            self._field("equal_nan", flag),
        )

    def _shows(self, field: dataclasses.Field[Any]) -> bool:
        return self.lower != self.n if field.name == "lower" else super()._shows(field)


@dataclass(frozen=True, eq=False, repr=False)
class AbsError(Rule):
    """A bound for each element, scaled by the reference and the format's precision.

    The error may be ``2**(-fraction_bits / normal_divisor) * max(lower_bound, |e| * bounds[i])``.
    ``bounds`` is a scalar or has the tensor's shape. The rule holds a view of it, not a copy.
    """

    bounds: ArrayLike
    lower_bound: float = 0
    normal_divisor: float = 1
    _: KW_ONLY
    underflow: UnderflowMode = "strict"
    equal_nan: bool = True

    def _build(self) -> _core.Rule:
        bounds, given = self._bounds_field(), vars(self)["bounds"]
        if type(given) is np.ndarray and not given.ndim and np.isrealobj(given) and not given >= 0:
            raise ValueError(f"AbsError: bounds must be zero or positive, but got {given}")
        return _core.abs_error_rule(
            bounds,
            self._field("lower_bound", real_number),
            self._field("normal_divisor", real_number),
            self._underflow_field(),
            self._field("equal_nan", flag),
        )


@dataclass(frozen=True, eq=False, repr=False)
class Close(Rule):
    """``|actual - expected| <= atol + rtol * |expected|``, computed in float64."""

    rtol: float = 1e-5
    atol: float = 1e-8
    _: KW_ONLY
    equal_nan: bool = True

    def _build(self) -> _core.Rule:
        return _core.close_rule(
            self._field("rtol", real_number),
            self._field("atol", real_number),
            self._field("equal_nan", flag),
        )

    def _shows(self, field: dataclasses.Field[Any]) -> bool:
        return not field.kw_only or super()._shows(field)


@dataclass(frozen=True, eq=False, repr=False)
class Within(Rule):
    """``|actual - expected| <= bound``, a scalar or a tensor of the same shape.

    With ``wrap``, integers lie on a circle of that period: 255 is 1 from 0 if ``wrap=256``.
    The rule holds a view of a tensor ``bound``, not a copy.
    """

    bound: ArrayLike
    wrap: int | None = None
    _: KW_ONLY
    equal_nan: bool = True

    def _build(self) -> _core.Rule:
        equal_nan = self._field("equal_nan", flag)
        wrap = None
        if self.wrap is not None:
            wrap = max(-_LONGEST_PERIOD, min(self._field("wrap", whole_number), _LONGEST_PERIOD))
        shape = getattr(self.bound, "shape", ())
        if shape or isinstance(self.bound, list | tuple | os.PathLike | InMemory | Piecewise):
            return _core.within_each_rule(self._bounds_field("bound"), wrap, equal_nan)
        return _core.within_rule(self._field("bound", real_number), wrap, equal_nan)


@dataclass(frozen=True, eq=False, repr=False)
class Exact(Rule):
    """The same number, or with ``bitwise`` the same type and the same bits."""

    bitwise: bool = False
    _: KW_ONLY
    equal_nan: bool = True

    def _build(self) -> _core.Rule:
        return _core.exact_rule(self._field("bitwise", flag), self._field("equal_nan", flag))


@dataclass(frozen=True, eq=False, repr=False)
class _Joined(Rule):
    operator: Literal["|", "&"]
    rules: tuple[Rule, ...]

    def _build(self) -> _core.Rule:
        self._set("_tensors", tuple(tensor for rule in self.rules for tensor in rule._tensors))
        self._set("_is_ready", all(rule._is_ready for rule in self.rules))
        return _core.joined_rule(self.operator == "&", [rule._native for rule in self.rules])

    def _map_tensors(self, change: Callable[[Tensor], Tensor]) -> Rule:
        if not self._tensors:
            return self
        return dataclasses.replace(self, rules=tuple(x._map_tensors(change) for x in self.rules))

    def _map_members(self, change: Callable[[Rule], Rule]) -> Rule:
        return dataclasses.replace(self, rules=tuple(x._map_members(change) for x in self.rules))

    def _members(self) -> tuple[Rule, ...]:
        return tuple(member for rule in self.rules for member in rule._members())

    def __repr__(self) -> str:
        texts = (f"({rule})" if type(rule) is _Joined else repr(rule) for rule in self.rules)
        return f" {self.operator} ".join(texts)


@dataclass(frozen=True, eq=False, repr=False)
class _Named(_Joined):
    name: str

    def __repr__(self) -> str:
        return self.name


def named(name: str, *rules: Rule) -> Rule:
    """All of these rules, shown by where they came from."""
    return _Named("&", rules, name)


def _join(operator: Literal["|", "&"], *sides: Rule) -> Rule:
    rules: list[Rule] = []
    for side in sides:
        rules += side.rules if type(side) is _Joined and side.operator == operator else [side]
    return _Joined(operator, tuple(rules))


def _arguments(rule: DataclassInstance) -> dict[str, Any]:
    return {field.name: getattr(rule, field.name) for field in dataclasses.fields(rule)}


def _rebuild(kind: type[Rule], arguments: dict[str, Any]) -> Rule:
    return kind(**arguments)


def _same(x: Any, y: Any) -> bool:
    if isinstance(x, InMemory) and isinstance(y, InMemory):
        return x.type == y.type and _same(x.values(), y.values())
    if isinstance(x, Tensor) or isinstance(y, Tensor):
        return x is y
    if isinstance(x, np.ndarray) and isinstance(y, np.ndarray):
        return x is y or np.array_equal(x, y, equal_nan=True)
    return not isinstance(x, np.ndarray) and not isinstance(y, np.ndarray) and bool(x == y)


def _literal(value: object) -> str:
    if isinstance(value, InMemory | Piecewise):
        return f"<{value.type.name} tensor of shape {value.shape}>"
    if isinstance(value, np.ndarray):
        if value.ndim > 0:
            return f"<{value.dtype.name} tensor of shape {value.shape}>"
        value = value.item()
    return repr(value).removesuffix(".0")


def uses_bits(rule: Rule) -> bool:
    """Whether any part of the rule compares bits."""
    return any(isinstance(member, Exact) and member.bitwise for member in rule._members())


def judges_whole_tensor(rule: Rule) -> bool:
    return rule._native.judges_whole_tensor


ANY_FINITE_ERROR = Within(np.inf)  # For a pass that only measures.

_DEFAULTS_FOR_WIDE_FLOATS = {
    "float64": Close(rtol=1e-7, atol=1e-7),
    "float32": Close(rtol=1.3e-6, atol=1e-5),
    "float16": Close(rtol=1e-3, atol=1e-5),
    "bfloat16": Close(rtol=1.6e-2, atol=1e-5),
}
_ONE_ULP, _EXACT = Ulp(1), Exact()


def default_rule(format: _core.Format) -> Rule:
    """The rule for a tensor of this format when none is given."""
    return _DEFAULTS_FOR_WIDE_FLOATS.get(format.name, _ONE_ULP if format.is_float else _EXACT)
