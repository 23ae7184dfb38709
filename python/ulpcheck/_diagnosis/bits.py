"""Hypotheses about the stored bits: their order, their format, and wrapping."""

import itertools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ulpcheck._base.formats import TYPES, ElementType, ulps_at
from ulpcheck._base.tensors import InMemory
from ulpcheck._diagnosis.evidence import LEAST_SHARE, Evidence, Flags, Points
from ulpcheck._diagnosis.gather import numbers, take, tensor_of, unravel
from ulpcheck._results.records import Finding

_INTEGERS = "int8 uint8 int16 uint16 int32 uint32 int4 uint4".split()
_FLOATS = (
    "float16 bfloat16 float32 float64 float8_e4m3fn float8_e5m2 float8_e4m3fnuz float8_e5m2fnuz"
)
_USUAL_TYPES = [TYPES[name] for name in (*_FLOATS.split(), *_INTEGERS, "int64", "float4_e2m1fn")]
_WRONG_TYPE = "a buffer that is written as one type and read as another"


def _share_apart_from_zeros(points: Points, explained: Flags) -> float:
    """Misread bits are often tiny, and so would match a zero reference by chance."""
    telling = explained[points.expected != 0]
    return float(min(telling.mean(), explained.mean())) if telling.size else 0.0


def byte_swapped(evidence: Evidence) -> Iterator[Finding]:
    width = evidence.job.actual.type.format.bytes
    if width == 1 or evidence.mismatches < 2:
        return

    def fits(points: Points) -> Flags:
        stored = points.stored.array
        swapped = np.ascontiguousarray(stored).view(f"u{width}").byteswap().view(stored.dtype)
        reference = tensor_of(points.expected)
        if evidence.job.expected.type == points.stored.type and points.stored.values() is stored:
            reference = InMemory(points.expected.astype(stored.dtype), points.stored.type)
        tensor = InMemory(swapped, points.stored.type)
        error = np.abs(tensor.values().astype(points.actual.dtype) - points.expected)
        is_near = error < 1e-3 * np.abs(points.expected)
        return np.asarray(evidence.passes(tensor, reference, points.bounds) | is_near)

    explained = fits(evidence.wrong)
    share = _share_apart_from_zeros(evidence.wrong, explained)
    if share >= LEAST_SHARE and evidence.spares_the_rest(fits(evidence.anywhere)):
        claim = f"The {width} bytes of each number are in reverse order."
        yield evidence.finding("byte_swapped", claim, explained, "big-endian against little-endian")


def displaced_by_bytes(evidence: Evidence) -> Iterator[Finding]:
    """Each number is put together again from the bytes of two neighbours."""
    shape, own = evidence.job.actual.shape, evidence.job.actual.type
    if own.itemsize == 1 or evidence.is_complex or evidence.failing < 0.5:
        return
    wrong = evidence.some(evidence.wrong, 128)
    flat = np.ravel_multi_index(tuple(wrong.indices), shape)
    if len(np.unique(wrong.expected)) < 8:
        return
    around = (flat[:, None] + np.arange(-1, 2)).clip(0, math.prod(shape) - 1)
    stored = take(evidence.job.actual, unravel(around.ravel(), shape)).array
    octets = np.ascontiguousarray(stored).view("u1").reshape(wrong.size, -1)
    for by in (sign * n for n in range(1, own.itemsize) for sign in (1, -1)):
        codes = octets[:, own.itemsize + by :][:, : own.itemsize].copy().view(stored.dtype)
        error = np.abs(numbers(InMemory(codes.ravel(), own)) - wrong.expected)
        most = evidence.rounding(np.maximum(np.abs(wrong.expected), evidence.typical))
        explained = (error <= 16 * most * own.format.is_float) & ~(error > np.abs(wrong.errors) / 4)
        if _share_apart_from_zeros(wrong, explained) >= 0.9:
            claim = f"The bytes are displaced by {by:+}, which is part of an element."
            cause = "an offset, a header or a size in bytes that is no multiple of an element's"
            yield evidence.finding("shifted", claim, explained, cause)
            return


def reinterpreted(evidence: Evidence) -> Iterator[Finding]:
    if evidence.is_complex:
        return
    trial, own = evidence.trial, evidence.job.actual.type
    stored = evidence.wrong.stored.array.view(f"u{own.itemsize}")
    if min(len(np.unique(x)) for x in (evidence.wrong.expected, stored)) < 4:
        yield from _bits_of_one(evidence)  # A few codes are near some references by chance.
        return
    # The values may have been widened since they were misread.
    for read in own, *(x for x in _USUAL_TYPES if x.itemsize <= own.itemsize and x != own):
        if (codes := _codes(trial, read)) is None:
            continue
        for written in _USUAL_TYPES:
            # A narrow float may also lie in the low bits of each element.
            is_padded = (
                written.format.is_float
                and codes.max() < 2**written.format.bits < 2**read.format.bits
                and read == own
                and written.itemsize > 1
            )
            if not (written.format.bits == read.format.bits or is_padded) or written == read:
                continue
            if _is_reference(evidence, trial, codes, written).mean() < LEAST_SHARE:
                continue
            both = [(x, _codes(x, read)) for x in (evidence.wrong, evidence.anywhere)]
            fits = [_is_reference(evidence, x, y, written) for x, y in both if y is not None]
            share = _share_apart_from_zeros(evidence.wrong, fits[0]) if len(fits) == 2 else 0
            if share >= 0.9 and evidence.spares_the_rest(fits[1]):
                claim = (
                    f"The bits are those of the reference in {written.name}, read as {read.name}."
                )
                cause = _WRONG_TYPE
                if not (written.format.is_float or read.format.is_float) and read != own:
                    cause = f"an overflow in {read.name}, or {cause}"
                yield evidence.finding("reinterpreted", claim, fits[0], cause)
                return
    yield from [*_of_another_width(evidence)] or _top_bit_flipped(evidence)


def _bits_of_one(evidence: Evidence) -> Iterator[Finding]:
    """A mask of floats that is read as integers."""
    wrong, own = evidence.wrong, evidence.job.actual.type
    if own.format.is_float or own.itemsize == 1 or not (wrong.expected == 1).all():
        return
    for written in (x for x in _USUAL_TYPES if x.format.is_float and x.itemsize == own.itemsize):
        if (explained := _decoded(wrong.stored.array, written) == 1).all():
            claim = f"The bits are those of the reference in {written.name}, read as {own.name}."
            yield evidence.finding("reinterpreted", claim, explained, _WRONG_TYPE)


def _codes(points: Points, type: ElementType) -> NDArray[Any] | None:
    """The bits of the actual values in a type, or None if it does not hold them all."""
    if type == points.stored.type:
        stored = points.stored.array
        return stored.astype(stored.dtype.newbyteorder("=")).view(f"u{type.itemsize}")
    if type.name == "bfloat16":
        codes = (points.actual.astype(np.float32).view(np.uint32) >> 16).astype(np.uint16)
    elif type.storage.name == type.name:
        codes = points.actual.astype(type.storage).view(f"u{type.itemsize}")
    else:
        values = type.format.values_of_codes()[: 2**type.format.bits]
        order = np.argsort(values)
        codes = order.take(np.searchsorted(values[order], points.actual), mode="clip").astype("u1")
    return codes if np.array_equal(_decoded(codes, type), points.actual, equal_nan=True) else None


def _decoded(codes: NDArray[Any], type: ElementType) -> NDArray[Any]:
    return numbers(InMemory(codes.astype(f"u{type.itemsize}").view(type.storage), type))


def _is_reference(
    evidence: Evidence, points: Points, codes: NDArray[Any], type: ElementType
) -> Flags:
    decoded = _decoded(codes, type)
    left = np.abs(decoded - points.expected)
    is_closer = ~points.failed | (left <= np.abs(points.errors) / 4) | np.isnan(points.actual)
    if is_closer.mean() < 0.5:
        return np.zeros(points.size, bool)
    is_near = left <= 0.5
    if type.format.is_float:
        noise = np.minimum(4 * ulps_at(type.format, evidence.typical), evidence.typical / 64)
        is_near = left <= np.maximum(ulps_at(type.format, points.expected), noise)
    passes = evidence.passes(tensor_of(decoded), tensor_of(points.expected), points.bounds)
    return np.asarray(is_closer & (is_near | passes))


def _of_another_width(evidence: Evidence) -> Iterator[Finding]:
    """Reads the first bytes of actual as the first elements of the reference."""
    shape, own = evidence.job.actual.shape, evidence.job.actual.type
    count = min(math.prod(shape), 2048) // 8 * 8
    if evidence.failing < 0.3 or count < 32 or evidence.extents != shape or own.format.bits < 8:
        return
    head = evidence.at(unravel(np.arange(count), shape))
    # The values may have been widened since, which the narrowest type that holds them all shows.
    narrower = [x for x in _USUAL_TYPES if x.format.is_float and 1 < x.itemsize < own.itemsize]
    reads = [(x, _codes(head, x)) for x in (*sorted(narrower, key=lambda x: x.itemsize), own)]
    for (read, stored), written in itertools.product(reads, _USUAL_TYPES):
        if stored is None or written.itemsize == read.itemsize or written.format.bits < 8:
            continue
        codes = np.ascontiguousarray(stored).view(f"u{written.itemsize}")[:count]
        points = head.first(len(codes))
        explained = _is_reference(evidence, points, codes, written)[points.failed]
        wrong = points.where(points.failed)
        is_varied = wrong.size >= 16 and len(np.unique(wrong.expected)) >= 4
        if is_varied and _share_apart_from_zeros(wrong, explained) >= 0.9:
            claim = f"The bytes are those of the reference in {written.name}, read as {read.name}."
            yield evidence.finding("reinterpreted", claim, explained, _WRONG_TYPE)
            return


def _top_bit_flipped(evidence: Evidence) -> Iterator[Finding]:
    """Two's complement against offset binary, at any scale."""
    wrong = evidence.wrong.finite()
    if evidence.failing < 0.99 or len(np.unique(wrong.expected)) < 16:
        return
    half, rises = np.median(np.abs(wrong.errors)), wrong.errors > 0
    explained = np.abs(np.abs(wrong.errors) - half) <= half / 50
    low, high = wrong.expected[explained & rises], wrong.expected[explained & ~rises]
    if explained.mean() < 0.98 or min(len(low), len(high)) < 0.05 * wrong.size:
        return
    if low.max() > high.min() + half / 50 or max(np.ptp(low), np.ptp(high)) > 1.02 * half:
        return
    up, down = (np.median(wrong.errors[explained & x]) for x in (rises, ~rises))
    if not evidence.format.is_float and abs(up + down) > 2:
        claim = f"Actual is the reference plus {down:.0f}, and wraps round modulo {up - down:.0f}."
        yield evidence.finding("wrapped", claim, explained, "a wrong zero point or offset")
    else:
        claim = f"The low references are raised by {half:.4g}, and the high ones lowered as much."
        cause = "a flipped top bit, as between signed codes and unsigned ones with an offset"
        yield evidence.finding("reinterpreted", claim, explained, cause)


def wrapped(evidence: Evidence) -> Iterator[Finding]:
    wrong = evidence.wrong
    if evidence.is_complex or not wrong.actual.any() or (wrong.actual % 1).any():
        return
    seen = np.append(wrong.actual, evidence.anywhere.actual)
    for name in _INTEGERS:
        span = 2 ** TYPES[name].format.bits
        least = 0 if name[0] == "u" else -span // 2
        if not least <= seen.min() <= seen.max() < least + span:
            continue
        turns = [
            np.abs((x.errors + span // 2) % span - span // 2) for x in (wrong, evidence.anywhere)
        ]
        slack = 1 if span > 16 and (wrong.expected % 1).any() else 0
        explained = (turns[0] <= slack) & (np.abs(wrong.errors) > 1)
        if explained.mean() >= LEAST_SHARE and evidence.spares_the_rest(turns[1] <= 1):
            is_narrower = name != evidence.job.actual.type.name and not evidence.format.is_float
            claim = f"Actual went through {name}, and wrapped round."
            kind = "low_precision" if is_narrower else "wrapped"
            yield evidence.finding(kind, claim, explained, "an accumulator or a cast of that type")
            return
        at_a_limit = np.isin(wrong.expected, [least, least + (least < 0), least + span - 1])
        # Wrapped values lie near the other end, or else all over a range that the data fills too.
        distance, filled = (
            np.median(np.abs(wrong.errors)),
            np.ptp(np.append(wrong.expected, evidence.anywhere.expected)),
        )
        is_far = distance > 0.7 * span or min(distance, np.ptp(seen), filled) > span / 4
        is_rare = np.isin(evidence.anywhere.expected, wrong.expected[at_a_limit]).mean() < 0.9
        if (
            at_a_limit.mean() >= 0.9
            and is_far
            and is_rare
            and (wrong.size >= 2 or distance == span - 1)
        ):
            limits = " and ".join(f"{x:.0f}" for x in np.unique(wrong.expected[at_a_limit]))
            within = f" in {name}" * (span > 16)  # So few codes may stand for a wider sum.
            claim = f"Actual wraps round{within}, where the reference saturates at {limits}."
            cause = "a cast with no clamp before it, or an earlier sum that overflows"
            if span > 2**16 and (wrong.errors == span - 1).all():
                claim = f"Actual is the largest {name} where the reference is the least."
                cause = "a conversion that saturates, where that of x86 gives the least on overflow"
            yield evidence.finding("wrapped", claim, at_a_limit, cause)
            return


def wrapped_at_any_width(evidence: Evidence) -> Iterator[Finding]:
    """Whole numbers that fill the range of a few bits, or of any other modulus."""
    wrong = evidence.wrong.finite()
    if evidence.is_complex or len(np.unique(wrong.expected)) < 8:
        return
    modulus = np.ptp(np.append(wrong.actual, evidence.anywhere.actual)) + 1
    # The samples' numbers are float64, in which the error of a huge integer may be lost.
    explained = (wrong.errors % modulus == 0) & (wrong.errors != 0) & (wrong.actual % 1 == 0)
    if 2 <= modulus < 2**32 and explained.all() and wrong.size * math.log(modulus) > 12:
        claim = f"Actual wraps round, modulo {modulus:.0f}."
        cause = "a sum or a cast with too few bits"
        yield evidence.finding_among_numbers("wrapped", claim, explained, cause)


def wrapped_on_the_way(evidence: Evidence) -> Iterator[Finding]:
    wrong = evidence.wrong
    if not (evidence.has_integers and wrong.size >= 3 and np.abs(wrong.errors).max() < 2**52):
        return
    for bits in 32, 16:
        explained = (wrong.errors % 2**bits == 0) & (wrong.errors != 0)
        if explained.all() and np.mean(wrong.expected % 2**bits != 0) > 0.5:
            claim = f"Each error is a multiple of 2^{bits}, so the low {bits} bits are right."
            cause = "a product or a partial sum that overflows"
            yield evidence.finding("wrapped", claim, explained, cause)
            return


def wrapped_at_any_scale(evidence: Evidence) -> Iterator[Finding]:
    """For integers that were dequantized, fixed-point numbers and angles."""
    wrong, anywhere = evidence.wrong.finite(), evidence.anywhere.finite()
    if evidence.is_complex or wrong.size < 4 or len(np.unique(anywhere.expected)) < 32:
        return
    seen = np.append(wrong.actual, anywhere.actual)
    references = np.append(wrong.expected, anywhere.expected)
    sizes = np.abs(wrong.errors)
    period = np.median(sizes[sizes <= 1.5 * np.quantile(sizes, 0.1)])
    turns = sizes / period
    are_whole_turns = (np.abs(turns - np.rint(turns)) < 0.02) & (turns > 0.5)
    is_exact = period % 1 == 0 and not (sizes[are_whole_turns] % period).any()
    about = "about " * bool(period > 1e5)
    modulo = f"modulo {period:.19g}" if is_exact else f"modulo {about}{period:.5g}"
    source = "an overflow in fixed point, or an angle in another range"
    if (wrong.expected < 0).all() and seen.min() >= 0:
        source = "signed codes that are read or shifted as unsigned, or an angle in another range"
    for within, other, claim, cause in (
        (
            seen,
            wrong.expected,
            f"Actual wraps round, {modulo}.",
            source,
        ),
        (
            references,
            wrong.actual,
            f"The reference wraps round, {modulo}. Actual is the same but for that.",
            "a remainder with another rule for its sign, or a reduction that is missing",
        ),
    ):
        explained = are_whole_turns & ((other < within.min()) | (other > within.max()))
        # A constant that is added to some elements also leaves a range, but fills no period.
        is_filled = within is seen or np.ptp(np.quantile(within, [0.1, 0.9])) > 0.7 * period
        # One end of a range that is replaced by the other also differs by just that range.
        is_filled &= len(np.unique(wrong.actual)) > 1 or within.min() < 0 < within.max()
        if explained.mean() >= LEAST_SHARE and is_filled and 0.8 < np.ptp(within) / period <= 1.01:
            yield evidence.finding("wrapped", claim, are_whole_turns, cause)
            return
    low, high, span = references.min(), references.max(), np.ptp(references)
    ends = wrong.expected == low, wrong.expected == high
    is_rare = np.isin(anywhere.expected, [low, high]).mean() < 0.7
    is_far = np.median(sizes) > span / 2 and np.ptp(seen) <= 1.02 * span
    if min(map(np.mean, ends)) > 0.05 and np.mean(ends[0] | ends[1]) >= 0.9 and is_rare and is_far:
        claim = f"Actual wraps round, where the reference saturates at {low:.5g} and {high:.5g}."
        yield evidence.finding(
            "wrapped", claim, ends[0] | ends[1], "a cast with no clamp before it"
        )
