"""A comparison whose arguments have been validated."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from ulpcheck import _core
from ulpcheck._base.formats import ElementType
from ulpcheck._base.region import Region
from ulpcheck._base.tensors import Box, Piecewise, Tensor, extents_of, whole_box
from ulpcheck._rules import Rule


class Selector(NamedTuple):
    mask: Tensor
    selects_zeros: bool = False


class Job(NamedTuple):
    actual: Tensor
    expected: Tensor
    rule: Rule
    under_test: ElementType
    cap: Rule | None = None
    selectors: Sequence[Selector] = ()
    region: Region | None = None
    threads: int = 0  # Zero leaves the choice to the core.
    notes: Sequence[str] = ()  # On what was guessed or left unread in the tensors' files.

    # What to find out. csrc/core/request.hpp explains these.
    goal: _core.Goal = _core.Goal.report
    measures_tolerance_used: bool = False
    budget_for_zeros: int | None = None
    survey_steps: Sequence[int] | None = None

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
        """All that the job reads, in the order in which :meth:`map_tensors` meets them."""
        masks = [selector.mask for selector in self.selectors]
        bounds = self.rule._tensors + (self.cap._tensors if self.cap else ())
        return [self.actual, self.expected, *masks, *bounds]

    def single_rules(self) -> tuple[Rule, ...]:
        """Those that the rule and the cap are made of."""
        return self.rule._members() + (self.cap._members() if self.cap else ())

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
            selectors=[Selector(change(mask), inverted) for mask, inverted in self.selectors],
            rule=self.rule._map_tensors(change),
            cap=self.cap and self.cap._map_tensors(change),
        )
