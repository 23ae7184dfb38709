"""Recovers any map that a reshape and a transposition give, such as a tiling or an interleaving.

In such a map, each digit of an element's flat index, in a mixed radix, has its own stride in the
reference. The digits are found from the fastest up, and those known so far test the next.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ulpcheck._diagnosis.evidence import Evidence
from ulpcheck._diagnosis.gather import divisors, unravel
from ulpcheck._diagnosis.index_maps import IndexMap, confirmed, flat_map, holds_value_of
from ulpcheck._diagnosis.wording import many_of
from ulpcheck._results.records import Finding

_PROBES = 8
_MOST_STEPS = 40


class _Digit(NamedTuple):
    radix: int
    stride: int


_Digits = tuple[_Digit, ...]  # The fastest first.


def permuted_by_layout(evidence: Evidence) -> Iterator[Finding]:
    shape = evidence.job.expected.shape
    if (
        evidence.failing < 0.2
        or evidence.extents != shape
        or not evidence.wrong.indices[:, 0].any()
    ):
        return
    size = math.prod(shape)
    strides = divisors(size)[:-1]
    waiting: list[_Digits] = [()]
    for _ in range(_MOST_STEPS):
        if not waiting:
            return
        digits = waiting.pop()
        if _span(digits) < size:
            waiting += [(*digits, x) for x in _next_digits(evidence, digits, strides)][::-1]
        elif len(digits) > 1 and (finding := confirmed(evidence, _map_for(shape, digits))):
            yield finding
            return


def _span(digits: _Digits) -> int:
    return math.prod(digit.radix for digit in digits)


def _source(digits: _Digits, flat: NDArray[Any]) -> NDArray[Any]:
    source = np.zeros_like(flat)
    for radix, stride in digits:
        flat, digit = np.divmod(flat, radix)
        source += digit * stride
    return source


def _next_digits(evidence: Evidence, known: _Digits, strides: list[int]) -> list[_Digit]:
    """The digits that fit the data, the longest first."""
    size = math.prod(evidence.extents)

    def is_free(new: _Digit) -> bool:
        return size % math.prod(new) == 0 and all(
            new.stride % math.prod(old) == 0 or old.stride % math.prod(new) == 0 for old in known
        )

    radices = divisors(size // _span(known))[1:]
    continued = math.prod(known[-1]) if known else 0
    free = {
        stride: found
        for stride in strides
        if stride != continued
        and (
            found := [x for x in radices if size // stride % x == 0 and is_free(_Digit(x, stride))]
        )
    }
    pairs = _fitting(evidence, known, [_Digit(2, stride) for stride in free])
    fitting = _fitting(evidence, known, [_Digit(x, y) for _, y in pairs[:16] for x in free[y]])
    by_stride = {stride: [x for x in fitting if x.stride == stride][-2:] for _, stride in fitting}
    return sorted((x for found in by_stride.values() for x in found), key=lambda x: -x.radix)


def _fitting(evidence: Evidence, known: _Digits, candidates: list[_Digit]) -> list[_Digit]:
    if not candidates:
        return []
    shape, span = evidence.extents, _span(known)
    radices, strides = np.array(candidates).T[:, :, None]
    low = evidence.random.integers(0, span, (len(candidates), _PROBES))
    high = evidence.random.integers(1, radices, low.shape)
    high[:, : _PROBES // 2] = radices - 1
    # The map is the same from the far end, which helps where the data begins with a blank.
    flat, source = (
        unravel(np.hstack([x, math.prod(shape) - 1 - x]).ravel(), shape)
        for x in (low + high * span, _source(known, low) + high * strides)
    )
    fits, _ = holds_value_of(evidence, evidence.at(flat), source)
    scores = fits.reshape(len(candidates), -1).mean(axis=1)
    return [x for x, score in zip(candidates, scores, strict=True) if score >= 0.9]


def _map_for(shape: tuple[int, ...], digits: _Digits) -> IndexMap:
    stored = sorted(digits, key=lambda digit: -digit.stride)
    split, order = tuple(x.radix for x in stored), tuple(stored.index(x) for x in digits[::-1])
    recipe = f"expected.reshape{split}.transpose{order}.reshape{shape}"
    words = _interleaving(shape, stored, order)
    cause = "a reshape in place of a transpose, or a tiled or packed layout"
    if words:
        cause = "pairs against halves, as in RoPE, gated units and complex numbers"
    claim = f"{words or 'The values are in another layout'}: actual matches {recipe}."
    return IndexMap("permuted", claim, cause, flat_map(shape, lambda flat: _source(digits, flat)))


def _interleaving(shape: tuple[int, ...], stored: list[_Digit], order: tuple[int, ...]) -> str:
    moved = [place for place, source in enumerate(order) if place != source]
    if len(moved) != 2 or moved[1] != moved[0] + 1:
        return ""
    slow, fast = (stored[place] for place in moved)
    run = slow.radix * fast.radix
    for axis, extent in enumerate(shape):
        if math.prod(shape[axis + 1 :]) == fast.stride and extent % run == 0:
            within = f"In each run of {run:,} {many_of(axis, len(shape))}"
            if slow.radix == 2:
                return f"{within}, the two halves are interleaved"
            if fast.radix == 2:
                return f"{within}, the even ones fill the first half and the odd ones the second"
    return ""
