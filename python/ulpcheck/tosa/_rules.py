"""TOSA compliance modes that also work as ordinary rules. docs/tosa.md has the formulas."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING

from ulpcheck import _core
from ulpcheck._base.arguments import real_number, whole_number
from ulpcheck._rules.base import Rule, bounds_in

if TYPE_CHECKING:
    from numpy.typing import ArrayLike


@bounds_in("bounds")
@dataclass(frozen=True, eq=False, repr=False)
class DotProduct(Rule):
    """A limit on each error of a dot product, and on the variance and bias of all of them.

    Args:
        bounds: The same product, taken over the magnitudes of the inputs.
        ksb: The length of the sum, plus 1 if there is a bias.
        s: The number of TOSA's test set. The bias is tested for 3, 4 and 5.
        abs_bound: The limit for each error, in roundings. By default ``2 * ksb``.
        variance_error_bound: The limit for their mean square. By default ``1.6 * ksb``.
    """

    bounds: ArrayLike
    ksb: int
    s: int = -1
    _: KW_ONLY
    abs_bound: float = 0
    variance_error_bound: float = 0

    def _build(self) -> _core.Rule:
        self._read_bounds()
        return _core.dot_product_rule(
            real_number("DotProduct: ksb", self._field("ksb", whole_number)),
            max(-1, min(self._field("s", whole_number), 6)),
            self._field("abs_bound", real_number),
            self._field("variance_error_bound", real_number),
        )


@bounds_in("bounds")
@dataclass(frozen=True, eq=False, repr=False)
class ReduceProduct(Rule):
    """The error of ``n`` multiplications, each rounded.

    ``bounds`` is the product of ``max(|input|, 1)``. With it, as in TOSA 1.1, a partial product
    may also have overflowed or underflowed.
    """

    n: int
    bounds: ArrayLike | None = None

    def _build(self) -> _core.Rule:
        if self.bounds is not None:
            self._read_bounds()
        return _core.reduce_product_rule(
            real_number("ReduceProduct: n", self._field("n", whole_number)),
            bool(self._tensors),
        )


@dataclass(frozen=True, eq=False, repr=False)
class MaxRelative(Rule):
    """One bound for all elements, from the largest input magnitude ``max``.

    It is ``max * scale``, or ``ulp_bound * max`` times the format's epsilon if that is more.
    """

    max: float
    scale: float
    ulp_bound: float = 0

    def _build(self) -> _core.Rule:
        return _core.max_relative_rule(
            self._field("max", real_number),
            self._field("scale", real_number),
            self._field("ulp_bound", real_number),
        )
