"""Rules that judge a tensor as a whole. docs/tolerances.md says when to use them."""

from __future__ import annotations

import math
from dataclasses import KW_ONLY, Field, dataclass
from typing import Any

from numpy.typing import ArrayLike

from ulpcheck import _core
from ulpcheck._base.arguments import flag, real_number
from ulpcheck._base.formats import TYPES
from ulpcheck._inputs.arrays import as_kept_tensor
from ulpcheck._rules.base import Rule, bounds_in


def _moment_rule(rule: Rule, whole: _core.WholeTensor, limit: str) -> _core.Rule:
    return _core.moment_rule(whole, rule._field(limit, real_number), rule._field("equal_nan", flag))


@dataclass(frozen=True, eq=False, repr=False)
class Correlation(Rule):
    """Pearson's correlation is at least ``min``. It cannot detect a wrong scale or offset."""

    min: float
    _: KW_ONLY
    equal_nan: bool = True

    def _build(self) -> _core.Rule:
        return _moment_rule(self, _core.WholeTensor.correlation, "min")


@dataclass(frozen=True, eq=False, repr=False)
class Cosine(Rule):
    """Cosine similarity is at least ``min``. It cannot detect a wrong scale."""

    min: float
    _: KW_ONLY
    equal_nan: bool = True

    def _build(self) -> _core.Rule:
        return _moment_rule(self, _core.WholeTensor.cosine, "min")


@dataclass(frozen=True, eq=False, repr=False)
class RelativeNorm(Rule):
    """``norm(actual - expected) / norm(expected)`` is at most ``max``, in the Euclidean norm."""

    max: float
    _: KW_ONLY
    equal_nan: bool = True

    def _build(self) -> _core.Rule:
        return _moment_rule(self, _core.WholeTensor.relative_norm, "max")


@bounds_in("bounds")
@dataclass(frozen=True, eq=False, repr=False)
class Scatter(Rule):
    """Chi-squared test of the errors beyond half a ULP. ``bounds`` are standard deviations."""

    bounds: ArrayLike
    output: str  # The name of the output format, which sets the ULP.

    def _build(self) -> _core.Rule:
        self._read_bounds()
        return _core.scatter_rule(TYPES[self.output].row)


@dataclass(frozen=True, eq=False, repr=False)
class NoWorseThan(Rule):
    """No error exceeds ``factor`` times the largest error of ``baseline``, a trusted result.

    An exact baseline counts as having the error of one rounding at the largest reference.
    """

    baseline: Any
    factor: float = 2
    _: KW_ONLY
    equal_nan: bool = True

    def _build(self) -> _core.Rule:
        self._field("baseline", as_kept_tensor)
        if not 0 < self._field("factor", real_number) < math.inf:
            raise ValueError(
                f"NoWorseThan: factor must be positive and finite, but got {self.factor}"
            )
        # A placeholder that allows no error. Each check replaces it with a measured Within.
        self._set("_is_ready", False)
        return _core.within_rule(0, None, self._field("equal_nan", flag))

    def _shows(self, field: Field[Any]) -> bool:
        return not field.kw_only or super()._shows(field)


for _rule in Correlation, Cosine, NoWorseThan, RelativeNorm:
    _rule.__module__ = "ulpcheck"  # Tracebacks and pickles then use the public name.
