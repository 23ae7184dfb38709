"""What all rules share, and how they are joined."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Literal, TypeVar

import numpy as np

from ulpcheck import _core
from ulpcheck._base.arguments import shown
from ulpcheck._base.formats import ElementType
from ulpcheck._base.tensors import InMemory, Piecewise, Tensor
from ulpcheck._inputs.arrays import as_kept_tensor, as_tensor

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

Operator = Literal["|", "&", "+"]

_UNDERFLOW_MODES = _core.Underflow.__members__


@dataclass(frozen=True, eq=False, repr=False)
class Rule:
    """What an element must satisfy. ``a | b`` accepts either rule, and ``a & b`` needs both.

    ``a + b`` allows the sum of what each allows.

    Use this class for annotations and ``isinstance``, not as a base class.
    """

    # Per-instance attributes. ClassVar only keeps them out of the dataclass fields.
    _native: ClassVar[_core.Rule]  # Has a slot for each of _tensors, and no tensor data.
    _tensors: ClassVar[tuple[Tensor, ...]] = ()  # The bounds tensors, in slot order.
    _bounds_name: ClassVar[str]  # The field that holds a single rule's tensor of bounds.
    _is_ready: ClassVar[bool] = True  # False if a baseline must be measured, or bounds fetched.

    def __post_init__(self) -> None:
        vars(self)["_native"] = _core.in_default_fp_mode(self._build)
        for bounds in self._tensors:
            self._native.require_real_bounds(bounds.type.is_complex)

    def _build(self) -> _core.Rule:
        """Normalise the fields, and make the core's rule of them."""
        raise TypeError("Rule is only a base; use Ulp, AbsError, Close, Within or Exact")

    def _set(self, name: str, value: object) -> None:
        object.__setattr__(self, name, value)

    def _field(self, name: str, convert: Callable[[str, Any], Any]) -> Any:
        fields = vars(self)
        value = fields[name] = convert(f"{type(self).__name__}: {name}", fields[name])
        return value

    def _read_bounds(self) -> None:
        tensor = self._field(self._bounds_name, as_kept_tensor)
        if isinstance(tensor, InMemory):
            view = tensor.values().view()
            view.flags.writeable = False
            self._set(self._bounds_name, view)
            tensor = as_tensor(self._bounds_name, view)
        self._set("_tensors", (tensor,))
        self._set("_is_ready", isinstance(tensor, InMemory))

    def _map_members(self, change: Callable[[Rule], Rule]) -> Rule:
        return change(self)

    def _map_bounds(self, change: Callable[[Tensor], Any]) -> Rule:
        def changed(rule: Rule) -> Rule:
            if not rule._tensors:
                return rule
            return dataclasses.replace(rule, **{rule._bounds_name: change(*rule._tensors)})

        return self._map_members(changed)

    def _underflow_field(self) -> _core.Underflow:
        mode = vars(self)["underflow"]
        if not isinstance(mode, str) or mode not in _UNDERFLOW_MODES:
            raise ValueError(
                f"{type(self).__name__}: underflow must be 'strict', 'flush' or 'band', "
                f"but got {shown(mode)}"
            )
        return _UNDERFLOW_MODES[mode]

    def _shows(self, field: dataclasses.Field[Any]) -> bool:
        """Whether repr() gives this field."""
        return not _same(vars(self)[field.name], field.default)

    def _members(self) -> tuple[Rule, ...]:
        """The leaves of the tree of joined rules."""
        return (self,)

    def __or__(self, other: Rule) -> Rule:
        return _join("|", self, other) if isinstance(other, Rule) else NotImplemented

    def __and__(self, other: Rule) -> Rule:
        return _join("&", self, other) if isinstance(other, Rule) else NotImplemented

    def __add__(self, other: Rule) -> Rule:
        if not isinstance(other, Rule):
            return NotImplemented
        total = _join("+", self, other)
        if any(hasattr(member, "baseline") for member in total._members()):
            raise ValueError("NoWorseThan cannot be added to another rule; join them with | or &")
        fails_nan = not all(vars(member)["equal_nan"] for member in total._members())
        return failing_nan(total) if fails_nan else total

    def _cautions_for(self, under_test: ElementType) -> tuple[str, ...]:
        """What makes a single rule with bounds too loose for a tensor of this type."""
        return ()

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Rule) or type(other) is not type(self):
            return NotImplemented
        return all(map(_same, _arguments(self).values(), _arguments(other).values()))

    def __hash__(self) -> int:
        values = _arguments(self).values()
        return hash((type(self), *(getattr(x, "shape", x) for x in values)))

    def __reduce__(self) -> tuple[Any, ...]:
        def portable(value: Any) -> Any:
            is_local = type(value) is Piecewise and not value.is_shareable  # As on a GPU.
            return value.in_memory().values() if is_local else value

        return _rebuild, (type(self), {k: portable(x) for k, x in _arguments(self).items()})

    @functools.cached_property
    def _fixed_text(self) -> str | None:
        """The repr, unless it shows a tensor, which may change. Each report needs it."""
        return None if self._tensors or not self._is_ready else repr(self)

    def __repr__(self) -> str:
        shown_arguments = [
            ("" if field.default is dataclasses.MISSING else f"{field.name}=")
            + _literal(vars(self)[field.name])
            for field in dataclasses.fields(self)
            if self._shows(field)
        ]
        return f"{type(self).__name__}({', '.join(shown_arguments)})"


_RuleType = TypeVar("_RuleType", bound=type[Rule])


def bounds_in(name: str) -> Callable[[_RuleType], _RuleType]:
    """Name the field that holds a rule's tensor of bounds.

    The field becomes a property. For a torch tensor it returns a copy, because a resize frees the
    memory under any view.
    """

    def read(rule: Rule) -> Any:
        value = vars(rule)[name]
        return np.asarray(value) if getattr(value, "is_view", False) else value

    def decorate(kind: _RuleType) -> _RuleType:
        kind._bounds_name = name
        setattr(kind, name, property(read, lambda rule, value: vars(rule).update({name: value})))
        return kind

    return decorate


@dataclass(frozen=True, eq=False, repr=False)
class _Joined(Rule):
    operator: Operator
    rules: tuple[Rule, ...]

    def _build(self) -> _core.Rule:
        self._set("_tensors", tuple(tensor for rule in self.rules for tensor in rule._tensors))
        self._set("_is_ready", all(rule._is_ready for rule in self.rules))
        return _core.joined_rule(self.operator, [rule._native for rule in self.rules])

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
    """The conjunction of ``rules``, with ``name`` as its repr."""
    return _Named("&", rules, name)


def _join(operator: Operator, *sides: Rule) -> Rule:
    rules: list[Rule] = []
    for side in sides:
        rules += side.rules if type(side) is _Joined and side.operator == operator else [side]
    return _Joined(operator, tuple(rules))


def _arguments(rule: DataclassInstance) -> dict[str, Any]:
    def argument(value: Any) -> Any:
        return value.in_memory().values() if getattr(value, "is_view", False) else value

    return {field.name: argument(getattr(rule, field.name)) for field in dataclasses.fields(rule)}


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


def failing_nan(rule: Rule) -> Rule:
    """The rule, with ``equal_nan`` false throughout."""

    def change(member: Any) -> Rule:
        has_it = hasattr(member, "equal_nan")
        changed: Rule = dataclasses.replace(member, equal_nan=False) if has_it else member
        return changed

    return rule._map_members(change)


def conditions_of(rule: Rule | None) -> tuple[Rule, ...]:
    """The operands of a top-level ``&``, or else the rule itself."""
    if type(rule) is _Joined and rule.operator == "&":
        return rule.rules
    return () if rule is None else (rule,)
