"""Rules that judge a tensor as a whole. docs/tolerances.md says when to use them.

With ``axis``, each row along that axis is judged by itself. A row's reference counts as having an
RMS of at least ``floor``, which is by default a hundredth of the median row's.
"""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import KW_ONLY, Field, dataclass
from pathlib import Path
from typing import Any, NamedTuple

from numpy.typing import ArrayLike

from ulpcheck import _core
from ulpcheck._base.arguments import flag, real_number, whole_number
from ulpcheck._base.formats import TYPES, ElementType
from ulpcheck._base.nested import flatten
from ulpcheck._inputs.arrays import as_kept_tensor
from ulpcheck._rules.base import Rule, bounds_in


def _axis(name: str, axis: Any) -> int | None:
    if axis is not None and abs(whole_number(name, axis)) > 64:
        raise ValueError(f"{name} must be an axis of the tensor, but got {axis}")
    return axis if axis is None else whole_number(name, axis)


def _moment_rule(rule: Rule, whole: _core.WholeTensor, limit: str) -> _core.Rule:
    floor = None if vars(rule).get("floor") is None else rule._field("floor", real_number)
    equal_nan, axis = rule._field("equal_nan", flag), rule._field("axis", _axis)
    return _core.moment_rule(whole, rule._field(limit, real_number), equal_nan, axis, floor)


@dataclass(frozen=True, eq=False, repr=False)
class Correlation(Rule):
    """Pearson's correlation is at least ``min``. It cannot detect a wrong scale or offset."""

    min: float
    _: KW_ONLY
    equal_nan: bool = True
    axis: int | None = None
    floor: float | None = None

    def _build(self) -> _core.Rule:
        return _moment_rule(self, _core.WholeTensor.correlation, "min")


@dataclass(frozen=True, eq=False, repr=False)
class Cosine(Rule):
    """Cosine similarity is at least ``min``. It cannot detect a wrong scale."""

    min: float
    _: KW_ONLY
    equal_nan: bool = True
    axis: int | None = None
    floor: float | None = None

    def _build(self) -> _core.Rule:
        return _moment_rule(self, _core.WholeTensor.cosine, "min")


@dataclass(frozen=True, eq=False, repr=False)
class RelativeNorm(Rule):
    """``norm(actual - expected) / norm(expected)`` is at most ``max``, in the Euclidean norm."""

    max: float
    _: KW_ONLY
    equal_nan: bool = True
    axis: int | None = None
    floor: float | None = None

    def _build(self) -> _core.Rule:
        return _moment_rule(self, _core.WholeTensor.relative_norm, "max")


@dataclass(frozen=True, eq=False, repr=False)
class KLDivergence(Rule):
    """For logits: in each row, ``sum(p * log(p / q))`` is at most ``max``.

    ``p`` is the softmax of the reference along ``axis``, and ``q`` that of the tensor under test.
    """

    max: float
    _: KW_ONLY
    axis: int = -1
    equal_nan: bool = True

    def _build(self) -> _core.Rule:
        self._field("axis", whole_number)
        return _moment_rule(self, _core.WholeTensor.kl_divergence, "max")


class Hints(NamedTuple):
    """What may explain the failure of a derived rule. Each is worked out only when called."""

    looser_rules: Callable[[], Iterable[tuple[str, Rule]]] = tuple  # With a note for a pass.
    overflow: Callable[[], str | None] = lambda: None


@bounds_in("bounds")
@dataclass(frozen=True, eq=False, repr=False)
class Scatter(Rule):
    """Chi-squared test of the errors beyond half a ULP. ``bounds`` are standard deviations."""

    bounds: ArrayLike
    output: str | None  # The format that sets the ULP. None for the format under test.
    limit: float = 1  # A factor on each limit.
    # As in csrc/model/rule.hpp. The default leaves room for a few equal errors in each group.
    correlations: Any = (0, 1 / 32)

    def _build(self) -> _core.Rule:
        self._read_bounds()
        output = None if self.output is None else TYPES[self.output].row
        return _core.scatter_rule(output, self.limit, self.correlations)

    def _cautions_for(self, under_test: ElementType) -> tuple[str, ...]:
        output = TYPES[self.output or under_test.name].format
        if under_test.format.fraction_bits <= output.fraction_bits:
            return ()
        return (
            f"actual is {under_test.name}, but the rule allows for rounding to {output.name}. "
            f"Derive it with output={under_test.name!r}, or if the values were rounded, check "
            f"them with dtype={output.name!r}."
            + " If it is the reference, pass it second."
            * (under_test.name == "float64"),
        )

    def with_hints(self, hints: Hints | None) -> Scatter:
        """They are no part of the value or its pickle."""
        self._set("_given_hints", hints)
        return self

    def _hints(self) -> Hints:
        return vars(self).get("_given_hints") or Hints()


class Baselines(dict[str, Any]):
    """A tensor for each dotted name."""

    def __repr__(self) -> str:
        return f"<{len(self):,} tensors>"

    __eq__, __ne__, __hash__ = object.__eq__, object.__ne__, object.__hash__  # type: ignore[assignment]


def _one_or_many(name: str, baseline: Any) -> Any:
    if isinstance(baseline, Baselines):
        return baseline
    if isinstance(baseline, Mapping):
        return Baselines(flatten(name, baseline))
    if isinstance(baseline, os.PathLike):
        from ulpcheck._files.folder import open_many

        if many := open_many(name, Path(baseline)):
            return Baselines(many)
    return as_kept_tensor(name, baseline)


@dataclass(frozen=True, eq=False, repr=False)
class NoWorseThan(Rule):
    """No error exceeds ``factor`` times the largest error of ``baseline``, a trusted result.

    An exact baseline counts as having the error of one rounding at the largest reference. With
    ``axis``, the errors are the relative norms of the rows. For ``compare_all``, the baseline
    may be a mapping, a file or a folder that has a tensor for each name.
    """

    baseline: Any
    factor: float = 2
    _: KW_ONLY
    equal_nan: bool = True
    axis: int | None = None

    def _build(self) -> _core.Rule:
        self._field("baseline", _one_or_many)
        self._field("axis", _axis)
        if not 0 < self._field("factor", real_number) < math.inf:
            raise ValueError(
                f"NoWorseThan: factor must be positive and finite, but got {self.factor}"
            )
        # A placeholder that allows no error. Each check replaces it with a measured Within.
        self._set("_is_ready", False)
        return _core.within_rule(0, None, self._field("equal_nan", flag))

    def _shows(self, field: Field[Any]) -> bool:
        return not field.kw_only or super()._shows(field)


for _rule in Correlation, Cosine, KLDivergence, NoWorseThan, RelativeNorm:
    _rule.__module__ = "ulpcheck"  # Tracebacks and pickles then use the public name.
