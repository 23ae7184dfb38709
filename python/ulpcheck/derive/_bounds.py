"""Error bounds for any sum of products. docs/tolerances.md has the derivation."""

import math
import warnings
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ulpcheck import _core
from ulpcheck._base.arguments import flag
from ulpcheck._base.formats import TYPES, type_named, ulps_at
from ulpcheck._base.tensors import notes_of
from ulpcheck._inputs.arrays import as_unmasked_tensor
from ulpcheck._results.errors import WeakCheckWarning
from ulpcheck._rules import Rule, Within, named
from ulpcheck._rules.whole import Scatter

Array = NDArray[np.float64]

_MOST_SAMPLED, _MOST_SAMPLED_TERMS = 512, 2**21
_BINADES = 8
# Worst-case ULPs lost per term of a truncating sum. Volta truncates each term and each sum of four.
_CUT_PER_TERM = 1.25
_FLOAT32, _FLOAT64 = TYPES["float32"].format, TYPES["float64"].format


class Formats(NamedTuple):
    inputs: _core.Format
    accumulate: _core.Format
    output: _core.Format
    is_truncating: bool


class Sums(NamedTuple):
    reference: Array
    magnitudes: Array  # The sums of the terms' absolute values.
    length: int
    terms_of: Callable[[NDArray[Any]], Array]  # A row of terms for each flat index.
    divisor: int = 1


def read_inputs(
    given: Mapping[str, Any],
    accumulate: Any,
    output: Any,
    truncating: object,
    *,
    multiplies: bool = False,
) -> tuple[list[Array], Formats]:
    tensors = {name: as_unmasked_tensor(name, value) for name, value in given.items()}
    for name, tensor in tensors.items():
        if tensor.type.is_complex or not tensor.type.format.is_float:
            raise TypeError(
                f"{name} is {tensor.type.name}, but bounds are derived for real floats; "
                "convert it, or check sums of integers with Exact()"
            )
    formats = [tensor.type.format for name, tensor in tensors.items() if name != "bias"]
    inputs = next(x for x in [*formats, _FLOAT32, _FLOAT64] if all(map(x.holds, formats)))
    if truncating is None:  # Tensor cores truncate, and they run only products of narrow types.
        is_on_device = any(getattr(tensor, "on_device", None) for tensor in tensors.values())
        truncating = is_on_device and multiplies and inputs.bits <= 16
    for note in notes_of(*tensors.values()):
        warnings.warn(note, WeakCheckWarning, stacklevel=4)
    arrays = [tensor.in_memory().values().astype(np.float64) for tensor in tensors.values()]
    return arrays, Formats(
        inputs,
        _format("accumulate", accumulate, _FLOAT32 if _FLOAT32.holds(inputs) else _FLOAT64),
        _format("output", output, inputs),
        flag("truncating", truncating),
    )


def _format(name: str, given: Any, default: _core.Format) -> _core.Format:
    if given is None:
        return default
    try:
        found = type_named(given)
    except (TypeError, ValueError) as error:
        raise type(error)(str(error).replace("dtype", name, 1)) from None
    if found.is_complex or not found.format.is_float:
        raise ValueError(f"{name} must be a real floating-point format, but got {found.name}")
    return found.format


def derived(operation: str, sums: Sums, formats: Formats) -> tuple[Array, Rule]:
    # Each term is rounded as a product and in each addition, and a mean in its division.
    inputs_are_wider = not formats.accumulate.holds(formats.inputs)
    roundings = sums.length + 2 * (sums.divisor > 1) + 2 * inputs_are_wider
    is_finite = np.isfinite(sums.magnitudes)
    sizes = np.where(is_finite, np.abs(sums.reference), 0)
    magnitudes = np.where(is_finite, sums.magnitudes, 0)
    peaks = (magnitudes + sizes) / 2  # No partial sum is larger, in any order.

    # The reference is rounded too, which matters if float64 is under test.
    units = [2.0 ** -(format.fraction_bits + 1) for format in (formats.accumulate, _FLOAT64)]
    largest = [units[0] * (2 * _CUT_PER_TERM if formats.is_truncating else 1), units[1]]
    growth = sum(math.expm1(min(roundings * math.log1p(unit), 700)) for unit in largest)
    underflow = np.where(magnitudes > 0, formats.accumulate.ulp(0.0), 0)
    worst = (growth * magnitudes + roundings * underflow) / sums.divisor
    spread = np.hypot(math.sqrt(max(roundings - 1, 0)) * peaks, magnitudes)
    deviations = math.hypot(*units) / math.sqrt(3) * spread + math.sqrt(roundings) * underflow
    if formats.is_truncating:  # Truncation errors share a sign, so they grow linearly.
        usual_partial_sums = (sizes + magnitudes / math.sqrt(max(roundings, 1))) / 2
        deviations = np.hypot(deviations, roundings * units[0] * usual_partial_sums)
    deviations = deviations * _allowance_for_correlation(sums, formats, peaks, deviations)

    top = np.minimum(sizes / sums.divisor + worst, np.finfo(np.float64).max)
    bound = worst + np.where(magnitudes > 0, ulps_at(formats.output, top) / 2, 0)
    kind = "truncated " if formats.is_truncating else ""
    name = (
        f"derive.{operation}[{sums.length:,} terms, "
        f"{kind}{formats.accumulate.name} sums, {formats.output.name} output]"
    )
    scatter = Scatter(np.asarray(deviations / sums.divisor), formats.output.name)
    rule = named(name, Within(np.asarray(bound)), scatter)
    return np.asarray(sums.reference / sums.divisor), rule


def _allowance_for_correlation(
    sums: Sums, formats: Formats, peaks: Array, deviations: Array
) -> float:
    """The factor by which to inflate the standard deviations for correlated rounding errors."""
    format, usable = formats.accumulate, np.flatnonzero(deviations)
    if not len(usable):
        return 1
    count = min(len(usable), _MOST_SAMPLED, max(1, _MOST_SAMPLED_TERMS // sums.length))
    chosen = np.random.default_rng(0).choice(usable, count, replace=False)
    terms = sums.terms_of(chosen)

    # While a partial sum stays in one binade, each addition rounds its term to that binade's grid.
    # Equal or tiny terms all err one way. A growing sum adds at most half its terms in each binade.
    grid, drift = ulps_at(format, peaks.ravel()[chosen])[:, None], np.zeros(count)
    for _ in range(_BINADES):
        drift += np.abs((np.rint(terms / grid) * grid - terms).sum(axis=1)) / 2
        grid = np.maximum(grid / 2, format.ulp(0.0))
    if formats.is_truncating:  # In the given order, partial sums may far exceed the estimate.
        drift += ulps_at(format, terms.cumsum(axis=1)).sum(axis=1) * _CUT_PER_TERM / 2
    z_scores, factor = np.nan_to_num(drift / deviations.ravel()[chosen]), 1.0
    while np.mean(np.minimum(z_scores / factor, _core.LARGEST_SCATTER) ** 2) > 0.8:
        factor *= 1.1

    # Equal outputs have equal errors, so they count as one degree of freedom.
    _, repeats = np.unique(sums.magnitudes.ravel()[chosen], return_counts=True)
    if count == 1:
        distinct = 1.0 if len(usable) > 1 else math.inf
    else:
        distinct = count * (count - 1) / max(float((repeats * (repeats - 1)).sum()), 1e-9)
    return factor * math.sqrt(_core.chi_squared_limit(distinct))
