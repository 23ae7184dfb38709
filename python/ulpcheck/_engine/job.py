"""The job: a comparison with validated arguments, which the core reads as its request."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ulpcheck import _core
from ulpcheck._base.formats import ElementType
from ulpcheck._base.region import Region
from ulpcheck._base.tensors import Box, Piecewise, Tensor, extents_of, viewed, whole_box
from ulpcheck._engine.budget import NO_BUDGET, Budget
from ulpcheck._rules import Rule


class Selector(NamedTuple):
    mask: Tensor
    selects_zeros: bool = False


class Job(NamedTuple):
    """csrc/bindings/request.cpp reads these fields by name, and model/request.hpp explains them."""

    actual: Tensor
    expected: Tensor
    rule: Rule
    under_test: ElementType
    cap: Rule | None = None
    bounds: tuple[Tensor, ...] = ()  # Fills the rule's slots, then the cap's.
    selectors: tuple[Selector, ...] = ()
    region: Region | None = None
    budget: Budget = NO_BUDGET
    threads: int = 0  # Zero leaves the choice to the core.
    cautions: tuple[str, ...] = ()  # What was skipped, clipped or guessed in the inputs.

    # What the run must compute.
    probes_zero_output: bool = False
    goal: _core.Goal = _core.Goal.report
    measures_tolerance_used: bool = False
    allows_raw_sums: bool = True
    histogram_steps: Sequence[int] | None = None
    marks: NDArray[np.bool_] | None = None  # Of the region's shape. Set to true at each mismatch.

    def box(self) -> Box:
        """The region, or the whole tensor."""
        if self.region is None:
            return whole_box(self.actual.shape)
        _core.check_region(self.actual.shape, self.region.anchor, self.region.shape)
        corners = zip(self.region.anchor, self.region.shape, strict=True)
        return tuple(slice(start, start + extent) for start, extent in corners)

    def within(self, box: Box) -> Job:
        return self._replace(region=Region([cut.start for cut in box], extents_of(box)))

    def tensors(self) -> list[Tensor]:
        """Every tensor of the job, in the order in which :meth:`map_tensors` visits them."""
        return [self.actual, self.expected, *[x.mask for x in self.selectors], *self.bounds]

    def with_rule(self, rule: Rule) -> Job:
        """The same tensors under another rule, with that rule's own bounds and no cap."""
        return self._replace(rule=rule, cap=None, bounds=bounds_of(self.actual.shape, rule))

    def single_rules(self) -> tuple[Rule, ...]:
        """The leaves of the rule and of the cap."""
        return self.rule._members() + (self.cap._members() if self.cap else ())

    def is_in_memory(self) -> bool:
        if self.selectors or self.bounds:
            return Piecewise not in map(type, self.tensors())
        return type(self.actual) is not Piecewise and type(self.expected) is not Piecewise

    def is_on_device(self) -> bool:
        """Whether both sides are on an accelerator. A scalar reference counts as being there."""
        return (
            type(self.actual) is Piecewise
            and self.actual.on_device is not None
            and (not self.expected.shape or bool(getattr(self.expected, "on_device", None)))
        )

    def map_tensors(self, change: Callable[[Tensor], Tensor]) -> Job:
        return self._replace(
            actual=change(self.actual),
            expected=change(self.expected),
            selectors=tuple(Selector(change(mask), zeros) for mask, zeros in self.selectors),
            bounds=tuple(map(change, self.bounds)),
        )

    def verdict(self, tally: _core.Tally) -> _core.Verdict:
        return _core.verdict_of(self.rule._native, self.budget, tally)


def bounds_of(shape: tuple[int, ...], rule: Rule, cap: Rule | None = None) -> tuple[Tensor, ...]:
    if not (rule._tensors or (cap and cap._tensors)):
        return ()
    members = rule._members() + (cap._members() if cap else ())
    return tuple(_bounds_over(shape, member, members) for member in members if member._tensors)


def _bounds_over(shape: tuple[int, ...], rule: Rule, members: tuple[Rule, ...]) -> Tensor:
    """Only bounds of full rank broadcast. A vector could be meant for either axis of a square."""
    bounds = viewed(*rule._tensors)
    if bounds.shape in (shape, ()):
        return bounds
    if len(bounds.shape) == len(shape) and all(
        x in (1, y) for x, y in zip(bounds.shape, shape, strict=True)
    ):
        return bounds.broadcast_to(shape)
    from ulpcheck._rules.whole import Scatter

    if any(isinstance(x, Scatter) and viewed(*x._tensors).shape == bounds.shape for x in members):
        raise ValueError(
            f"the rule was derived for the shape {bounds.shape}, but actual has shape {shape}; "
            "to check a part, pass the whole tensors with region= or where="
        )
    raise ValueError(
        f"{type(rule).__name__}: {rule._bounds_name} has shape {bounds.shape}, but actual has "
        f"shape {shape}; pass a scalar, or a tensor with that extent or 1 on each axis"
    )
