"""Makes a sweep's result of what the core found."""

from __future__ import annotations

import math
from collections.abc import Iterator

from ulpcheck._base.words import counted
from ulpcheck._rules import Exact, Ulp
from ulpcheck._sweep import native
from ulpcheck._sweep.domain import Domain
from ulpcheck._sweep.records import Bin, Case, ErrorClass, FailingRange, Profile, SpecialInputs
from ulpcheck._sweep.result import SweepResult
from ulpcheck._sweep.run import Run
from ulpcheck._sweep.text import in_hex

# The kinds of csrc/sweep/bins.hpp that are reported apart, by their numbers.
_KINDS = {"zero": [2], "subnormal": [1], "infinite": [3], "nan": [4, 5]}


def result_of(run: Run) -> SweepResult:
    domain, findings, by_kind = run.inputs.domain, run.survey.findings(), run.survey.by_kind()
    total = _merged(by_kind)
    *classes, wrong_non_finite = findings.distribution
    special = (
        _special(domain, name, _merged([by_kind[n] for n in x])) for name, x in _KINDS.items()
    )
    return SweepResult(
        passed=total.mismatches == 0,
        exhaustive=run.inputs.seed is None,
        exact=run.reference.named is not None,
        function=run.function.name,
        reference=run.reference.name,
        rule=repr(run.rule),
        dtype=domain.type.name,
        output=run.output.name,
        arity=domain.arity,
        domain=domain.limits,
        domain_size=domain.size,
        seed=run.inputs.seed,
        checked=total.checked,
        mismatches=total.mismatches,
        misrounded=total.misrounded,
        wrong_zero_signs=total.wrong_zero_signs,
        max_ulp_error=_max_ulp_error(total),
        max_abs_error=findings.max_abs_error,
        worst_few=tuple(_case(domain, x.where, x.error, x.allowed) for x in findings.worst),
        largest_few=tuple(_case(domain, x) for x in findings.largest),
        failing_ranges=tuple(_range(domain, x) for x in findings.ranges),
        distribution=tuple(map(ErrorClass, [*native.ULP_STEPS, math.inf], classes)),
        wrong_non_finite=wrong_non_finite,
        special=tuple(x for x in special if x.checked),
        notes=tuple(_notes(run, findings, total)),
        profiles=tuple(_profile(run, argument) for argument in range(domain.arity)),
    )


def _merged(parts: list[native.Counts]) -> native.Counts:
    total = native.Counts()
    for counts in parts:
        total.merge(counts)
    return total


def _max_ulp_error(counts: native.Counts) -> float:
    return counts.largest.ulps if counts.largest else 0.0


def _case(
    domain: Domain, found: native.Case, error: float | None = None, allowed: float | None = None
) -> Case:
    inputs = domain.values(found.point)
    spelt = tuple(map(in_hex, inputs))
    return Case(inputs, spelt, found.actual, found.expected, found.ulps, error, allowed)


def _range(domain: Domain, found: native.Range) -> FailingRange:
    inputs = math.prod(high - low + 1 for low, high in zip(found.low, found.high, strict=True))
    return FailingRange(
        domain.values(found.low), domain.values(found.high), found.mismatches, inputs
    )


def _special(domain: Domain, kind: str, counts: native.Counts) -> SpecialInputs:
    example = counts.first_mismatch or counts.first_wrong_zero
    return SpecialInputs(
        kind,
        counts.checked,
        counts.mismatches,
        counts.misrounded,
        counts.wrong_zero_signs,
        _max_ulp_error(counts),
        _case(domain, example) if example else None,
    )


def _profile(run: Run, argument: int) -> Profile:
    domain = run.inputs.domain
    value, span = domain.line.value, domain.spans[argument]
    bins = (
        Bin(value(first), value(min(last, span.last)), x.checked, x.mismatches, _max_ulp_error(x))
        for first, last, x in run.survey.profile(argument)
    )
    return Profile(domain.window(argument), tuple(x for x in bins if math.isfinite(x.low)))


def _notes(run: Run, findings: native.Findings, total: native.Counts) -> Iterator[str]:
    rule, domain = run.rule, run.inputs.domain
    if not total.mismatches and not findings.largest:
        yield "This pass proves little: no input has a finite result and a finite reference."
    elif not total.mismatches and run.zeros_would_pass and run.has_nonzero_reference:
        yield "This pass proves little: a function that always returns zero would pass too."
    if (
        run.function.is_in_c
        and 2 * min(total.mismatches, sum(findings.distribution[-2:])) > total.checked
    ):
        yield (
            "Most results are far from the reference. A library does not record types, so check "
            "the function's name and its signature: log takes a double, and logf a float."
        )
    is_a_cast = run.reference.name == "identity" and not total.misrounded
    if is_a_cast and run.output.format.holds(domain.type.format):
        yield (
            f"The results are taken as {run.output.name}, and equal the inputs, so nothing was "
            "rounded. A cast must return its narrower type, and one in C needs its own signature."
        )
    if run.output.name == "float64" and not run.reference.named:
        yield (
            "The reference is no more exact than the function, so the errors are whole ULPs and "
            "may be its own. A named reference measures fractions of a ULP."
        )
    is_wider = run.output.format.fraction_bits > domain.type.format.fraction_bits
    if total.mismatches and is_wider and run.function.output is None:
        yield (
            f"The function returns {run.output.name}, so the ULPs are those of that format. For "
            f"those of its inputs, pass output={domain.type.name!r}."
        )
    held = (x.actual for x in findings.largest if math.isfinite(x.actual))
    if stray := next((x for x in held if run.output.format.round(x) != x), None):
        yield (
            f"The function returns values that {run.output.name} does not have, such as {stray!r}, "
            "so its last rounding is not measured."
        )
    if not total.mismatches and (wrong := findings.distribution[-1]):
        yield (
            f"For {counted(wrong, 'input')} near the end of the range, the rule allows a NaN or an "
            "infinity that is not the nearest value. Exact(bitwise=True) finds those inputs."
        )
    if total.first_wrong_zero:
        where = domain.in_words(total.first_wrong_zero.point)
        yield (
            f"The sign of zero is wrong for {counted(total.wrong_zero_signs, 'input')}, first at "
            f"{where}. Only Exact(bitwise=True) tells the two zeros apart."
        )
    if flushed := findings.flushed_mismatches:
        yield (
            f"For {counted(flushed, 'failing input')} the result is zero where the reference is "
            "subnormal, or within its bound of that. If subnormals may be flushed to zero, pass "
            "underflow='flush' to the rule."
        )
    overflow = run.output.format.max + run.output.format.ulp(run.output.format.max) / 2
    at_infinities = (x.where for x in findings.worst if math.isinf(x.where.actual))
    if any(overflow <= x.expected * math.copysign(1, x.actual) < math.inf for x in at_infinities):
        yield (
            f"Some failing results are correct overflows of {run.output.name}. To allow an "
            "infinity where it is the rounded reference, join Ulp(0.5) to the rule with |."
        )
    misses_zero = any(
        x.where.expected == x.allowed == 0 and x.where.ulps > 0 for x in findings.worst
    )
    if isinstance(rule, Ulp) and rule.n and misses_zero:
        yield (
            "Ulp allows no error where the reference is zero. "
            f"For a floor near zero, join a second rule: {rule} | Within(...)."
        )
    if rule == Exact() and total.mismatches > total.misrounded:
        yield "Exact() fails a result that is merely rounded. Ulp(0.5) asks for the nearest value."
