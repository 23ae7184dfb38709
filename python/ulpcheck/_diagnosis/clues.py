"""Clues that predict no value, such as something that the fault leaves the same."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ulpcheck._diagnosis.evidence import Evidence, Flags
from ulpcheck._diagnosis.gather import divisors
from ulpcheck._diagnosis.special_values import is_garbage
from ulpcheck._diagnosis.value_sets import at_one_value
from ulpcheck._diagnosis.wording import many_of

_ANCHORS, _LEAST_TELLING = 128, 24
_LONGEST_VECTOR, _MINOR = 512, 48


class Clue(NamedTuple):
    claim: str
    cause: str
    is_vague: bool = False  # Whether a place with a period says more of the cause.


def clue_in(evidence: Evidence) -> Clue | None:
    clues = (x for test in (_repeated, _rotated, _of_low_rank) for x in test(evidence))
    return next(clues, None)


def clue_in_a_place(evidence: Evidence) -> Clue | None:
    if is_garbage(evidence):
        claim = "Many values there are over 10^12 times as large as the references."
        return Clue(claim, "memory that was never set, or bits of another type")
    if evidence.is_complex and (part := _only_wrong_part(evidence.wrong.finite().errors)):
        cause = "a part that is stale, or that a symmetry should make zero, as at a Nyquist bin"
        return Clue(f"Only the {part} part is wrong.", cause)
    are_large = np.mean(np.abs(evidence.wrong.errors) > evidence.typical / 100) > 0.5
    if are_large and (shared := at_one_value(evidence, evidence.wrong.failed)):
        cause = "a mask, a fill or padding that only the reference has, as in a fully masked row"
        return Clue(f"They lie{shared}.", cause)
    return None


def _only_wrong_part(errors: NDArray[Any]) -> str:
    real, imaginary = np.abs(errors.real), np.abs(errors.imag)
    for name, own, other in ("real", real, imaginary), ("imaginary", imaginary, real):
        if len(errors) >= 4 and (other < own / 100).all():
            return name
    return ""


def _clue(evidence: Evidence, claim: str, holds: Flags, cause: str) -> Clue:
    return Clue(f"{claim}, at {evidence.how_many(int(holds.sum()), len(holds))}.", cause)


def _rotated(evidence: Evidence) -> Iterator[Clue]:
    """Pairs or short vectors along the last axis keep their norms, as in a rotary embedding."""
    if evidence.is_complex or not evidence.format.is_float or not evidence.long_axes:
        return
    anchors, axis = evidence.some(evidence.wrong.finite(), _ANCHORS), evidence.long_axes[-1]
    length = evidence.job.actual.shape[axis]
    if anchors.size < _LEAST_TELLING or length < 4:
        return
    own, places = anchors.indices[axis][:, None], many_of(axis, len(evidence.extents))

    def keep_norms(members: NDArray[Any]) -> NDArray[Any]:
        """``members`` has the axes (anchor, candidate, member). Gives each candidate's anchors."""
        indices = np.tile(
            anchors.indices[:, : len(members), None, None], (1, 1, *members.shape[1:])
        )
        indices[axis] = members
        return _keep_norms(evidence, *evidence.values_at(indices))

    def pairs(count: int, apart: NDArray[Any]) -> NDArray[Any]:
        partners = own[:count] + np.where(own[:count] % (2 * apart) < apart, apart, -apart)
        return np.stack(np.broadcast_arrays(own[:count], partners), axis=-1)

    distances = np.arange(1, min(length, _LONGEST_VECTOR) // 2 + 1)
    apart = distances[[np.nansum(keep_norms(pairs(16, distances)), axis=0).argmax()]]
    if (explained := _if_kept(keep_norms(pairs(_ANCHORS, apart)))) is not None:
        words = f"neighbouring {places}" if apart == 1 else f"{places} that are {apart[0]} apart"
        claim = f"Each pair of {words} has the right norm, but is rotated"
        cause = "a rotary embedding with wrong positions, frequencies or signs, or coarse angles"
        yield _clue(evidence, claim, explained, cause)
        return
    widths = [x for x in divisors(length) if 4 <= x <= _LONGEST_VECTOR]
    for width in sorted({*widths, length} if length <= _LONGEST_VECTOR else widths):
        members = (own - own % width + np.arange(width))[:, None]
        if np.nansum(keep_norms(members[:6])) < 2:
            continue
        if (explained := _if_kept(keep_norms(members[: 2 * _LEAST_TELLING]))) is not None:
            claim = f"Each vector of {width} {places} has the right norm, but is rotated"
            cause = "a rotary embedding that pairs other elements, or rotates another part"
            yield _clue(evidence, claim, explained, cause)
            return


def _keep_norms(evidence: Evidence, actual: NDArray[Any], expected: NDArray[Any]) -> NDArray[Any]:
    """1 where the changes of the squares cancel, 0 where not, and NaN where rounding hides it."""
    changes = actual**2 - expected**2
    chance = np.linalg.norm(changes, axis=-1)
    sizes = np.maximum(np.abs(actual), np.abs(expected))
    noise = np.linalg.norm(2 * sizes * evidence.rounding(sizes), axis=-1)
    # After a normalisation, all the norms are equal whatever the fault.
    squares = np.sum(expected**2, axis=-1)
    tolerance = np.maximum(chance / 16, noise)
    varies = np.abs(squares - np.roll(squares, 1, axis=0)) > 2 * tolerance
    is_kept = np.abs(changes.sum(axis=-1)) <= tolerance
    return np.where((chance > 4 * noise) & varies, is_kept, np.nan)


def _if_kept(kept: NDArray[Any]) -> Flags | None:
    telling = kept[~np.isnan(kept)] == 1
    return telling if len(telling) >= _LEAST_TELLING and telling.mean() >= 0.9 else None


def _repeated(evidence: Evidence) -> Iterator[Clue]:
    """Actual is the same along one axis, where the reference is not."""
    anchors = evidence.some(evidence.wrong.finite(), _ANCHORS)
    if anchors.size < _LEAST_TELLING or np.mean(anchors.actual == np.roll(anchors.actual, 1)) > 0.4:
        return
    steady: dict[int, Flags] = {}
    for axis in evidence.long_axes:
        moved = anchors.indices.copy()
        moved[axis] = np.roll(moved[axis], 1)
        actual, expected = evidence.values_at(moved)
        is_telling = (expected != anchors.expected) & ~np.isnan(expected)
        explained = (actual == anchors.actual)[is_telling]
        if len(explained) >= _LEAST_TELLING and explained.mean() >= 0.95:
            steady[axis] = explained
    if not steady:
        return
    rank, axes = len(evidence.extents), [*steady]
    axis = axes[0]
    claim = f"The wrong {many_of(axis, rank)} all hold the same values"
    cause = "a stride of zero, or weights or a factor that are lost and leave only the bias"
    if len(axes) > 1:
        claim = f"Actual does not change along axes {', '.join(map(str, axes[:-1]))} and {axes[-1]}"
    elif axis == evidence.long_axes[-1]:
        claim = f"Each wrong {'row' if rank == 2 else f'line along axis {axis}'} holds one value"
        cause = f"a clamp or a range of quantization that collapses it, {cause}"
    yield _clue(evidence, claim, steady[axis], cause)


def _of_low_rank(evidence: Evidence) -> Iterator[Clue]:
    """Each term of a product's sums is a matrix of rank 1. This reads one square of the errors."""
    axes = evidence.long_axes[-2:]
    side = min(_MINOR, *(evidence.extents[axis] for axis in axes)) if len(axes) == 2 else 0
    if side < 12 or evidence.failing < 0.6:
        return
    indices = np.tile(evidence.wrong.indices[:, evidence.wrong.size // 2, None, None], (side, side))
    for axis, shape in zip(axes, [(side, 1), (1, side)], strict=True):
        drawn = evidence.random.choice(evidence.extents[axis], side, replace=False)
        indices[axis] = evidence.box[axis].start + drawn.reshape(shape)
    actual, expected = evidence.values_at(indices)
    if not np.isfinite(errors := actual - expected).all():
        return
    sizes, of_reference = (np.linalg.svd(x, compute_uv=False) for x in (errors, expected))
    rank = 1 + int(np.nan_to_num(sizes[:-1] / sizes[1:])[: side // 2].argmax())
    is_dense = np.mean(np.abs(errors) > sizes[rank]) > 0.5  # One huge error also has rank 1.
    if (
        is_dense
        and sizes[rank] < sizes[rank - 1] / 10
        and of_reference[rank] > of_reference[0] / 100
    ):
        claim = f"In a sample of {side} by {side}, the errors are a matrix of rank {rank}."
        yield Clue(claim, "that many terms of a product that are lost or wrong, or a LoRA", True)
