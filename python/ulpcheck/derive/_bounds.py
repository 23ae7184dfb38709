"""Error bounds for any sum of products. docs/tolerances.md has the derivation."""

import math
import warnings
from collections.abc import Callable, Iterator, Mapping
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
from ulpcheck._rules.whole import Hints, Scatter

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
    rounds_before_bias: bool = False


class Sums(NamedTuple):
    reference: Array
    magnitudes: Array  # The sums of the terms' absolute values.
    length: int
    terms_of: Callable[[NDArray[Any]], Array]  # A row of terms for each flat index.
    divisor: int = 1
    bias: Array | None = None


class _Sample(NamedTuple):
    indices: NDArray[Any]
    terms: Array  # A row for each index.
    drawn_from: int  # The number of outputs that can err.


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
        float_format("accumulate", accumulate)
        or (_FLOAT32 if _FLOAT32.holds(inputs) else _FLOAT64),
        float_format("output", output) or inputs,
        flag("truncating", truncating),
    )


def float_format(name: str, given: Any) -> _core.Format | None:
    if given is None:
        return None
    if isinstance(given, str) and given not in TYPES:
        floats = (k for k, x in TYPES.items() if x.format.is_float and not x.is_complex)
        raise ValueError(f"{name} must be one of {', '.join(floats)}, but got {given!r}")
    try:
        found = type_named(given)
    except (TypeError, ValueError) as error:
        raise type(error)(str(error).replace("dtype", name, 1)) from None
    if found.is_complex or not found.format.is_float:
        raise ValueError(f"{name} must be a real floating-point format, but got {found.name}")
    return found.format


def derived(operation: str, sums: Sums, formats: Formats) -> tuple[Array, Rule]:
    usable = np.flatnonzero(np.isfinite(sums.magnitudes) & (sums.magnitudes > 0))
    count = min(len(usable), _MOST_SAMPLED, max(1, _MOST_SAMPLED_TERMS // max(sums.length, 1)))
    chosen = np.random.default_rng(0).choice(usable, count, replace=False)
    sample = _Sample(chosen, sums.terms_of(chosen) if count else np.zeros(0), len(usable))
    sums = sums._replace(terms_of=np.asarray)  # The rule keeps these sums, but not the inputs.

    def looser_rules() -> Iterator[tuple[str, Rule]]:
        bias = "bias_after_rounding=True, for a bias that is added to the rounded product"
        cut = "truncating=True, for sums that round toward zero, as on tensor cores"
        for rounds, cuts in (True, False), (False, True), (True, True):
            is_new = not (rounds and formats.rounds_before_bias) and not (
                cuts and formats.is_truncating
            )
            if is_new and (sums.bias is not None or not rounds):
                looser = formats._replace(
                    rounds_before_bias=rounds or formats.rounds_before_bias,
                    is_truncating=cuts or formats.is_truncating,
                )
                note = f"It would pass with {', and '.join([bias] * rounds + [cut] * cuts)}."
                yield note, _rule(operation, sums, looser, sample, None)

    rule = _rule(operation, sums, formats, sample, Hints(looser_rules))
    return np.asarray(sums.reference / sums.divisor), rule


@np.errstate(all="ignore")
def _rule(
    operation: str,
    sums: Sums,
    formats: Formats,
    sample: _Sample,
    hints: Hints | None,
) -> Rule:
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
    deviations = deviations * _allowance_for_correlation(sums, formats, sample, peaks, deviations)
    order = ""
    if formats.rounds_before_bias and sums.bias is not None:
        order = ", bias after rounding"
        products = np.where(is_finite, np.abs(sums.reference - sums.bias), 0)
        first_rounding = np.where(magnitudes > 0, ulps_at(formats.output, products + worst) / 2, 0)
        worst, deviations = worst + first_rounding, np.hypot(deviations, first_rounding)

    top = np.minimum(sizes / sums.divisor + worst, np.finfo(np.float64).max)
    bound = worst + np.where(magnitudes > 0, ulps_at(formats.output, top) / 2, 0)
    kind = "truncated " if formats.is_truncating else ""
    name = (
        f"derive.{operation}[{sums.length:,} terms, "
        f"{kind}{formats.accumulate.name} sums, {formats.output.name} output{order}]"
    )
    scatter = Scatter(np.asarray(deviations / sums.divisor), formats.output.name)
    return named(name, Within(np.asarray(bound)), scatter.with_hints(hints))


def _allowance_for_correlation(
    sums: Sums, formats: Formats, sample: _Sample, peaks: Array, deviations: Array
) -> float:
    """The factor by which to inflate the standard deviations for correlated rounding errors."""
    format, chosen, terms = formats.accumulate, sample.indices, sample.terms
    if not (count := len(chosen)):
        return 1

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
        distinct = 1.0 if sample.drawn_from > 1 else math.inf
    else:
        distinct = count * (count - 1) / max(float((repeats * (repeats - 1)).sum()), 1e-9)
    return factor * math.sqrt(_core.chi_squared_limit(distinct))
