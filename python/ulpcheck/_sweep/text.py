"""Formats a sweep's result as text. The page shows the same sentences and tables."""

import math
import re
from collections.abc import Sequence

import numpy as np

from ulpcheck._base.formats import TYPES
from ulpcheck._base.words import aligned, counted, percentage, plain
from ulpcheck._sweep.records import Case, SweepFields

Table = tuple[str, list[list[str]]]  # A title, and rows of which the first names the columns.


def number(value: float, dtype: str) -> str:
    """Enough digits to tell the value from the others of its format."""
    if dtype == "float64" or not math.isfinite(value):
        return repr(value)
    digits = max(6, math.ceil((TYPES[dtype].format.fraction_bits + 1) * math.log10(2)) + 1)
    text = f"{value:.{digits}g}"
    return next(x for x in (f"{value:.{digits - 1}g}", text) if np.float32(x) == value or x == text)


def in_hex(value: float) -> str:
    return re.sub(r"\.?0*p", "p", value.hex()) if value else value.hex().replace(".0", "")


def _together(texts: Sequence[str]) -> str:
    return texts[0] if len(texts) == 1 else f"({', '.join(texts)})"


def _decimal(inputs: Sequence[float], dtype: str) -> str:
    return _together([number(x, dtype) for x in inputs])


def inputs_in_words(inputs: Sequence[float], dtype: str) -> str:
    decimal = _decimal(inputs, dtype)
    is_plain = all(x == 0 or not math.isfinite(x) for x in inputs)
    return decimal if is_plain else f"{decimal} = {_together(list(map(in_hex, inputs)))}"


def _ulps(ulps: float) -> str:
    """A rounded figure must not seem to meet a limit that the error exceeds."""
    text = f"{ulps:.6g}"
    if ulps < 1e6 and float(text) < ulps and float(text) * 4 % 1 == 0:
        return f"just over {text}"
    return "-" if math.isnan(ulps) else text


def headline(result: SweepFields) -> str:
    inputs = counted(result.checked, "input" if result.exhaustive else "sampled input")
    if result.passed:
        subject = f"{inputs} meets" if result.checked == 1 else f"all {inputs} meet"
        return f"PASS: {subject} {plain(result.rule)}"
    verb = "fails" if result.mismatches == 1 else "fail"
    share = percentage(result.mismatches, result.checked)
    return f"FAIL: {result.mismatches:,} of {inputs} ({share}) {verb} {plain(result.rule)}"


def title(result: SweepFields) -> str:
    kind = "the exact" if result.exact else "the float64"
    inputs = result.dtype if result.arity == 1 else f"pairs of {result.dtype}"
    if result.domain:
        inputs += " in " + " by ".join(f"[{low!r}, {high!r}]" for low, high in result.domain)
    return plain(
        f"{result.function} against {kind} {result.reference}, on {inputs}, "
        f"with results in {result.output}"
    )


def facts(result: SweepFields) -> list[str]:
    if not result.exhaustive:
        coverage = (
            f"This is a lower bound and no proof: of {result.domain_size:.3g} inputs, a sample was "
            f"tried, with the seed {result.seed}."
        )
    elif result.exact:
        coverage = "This is a proof: every input was tried."
    else:
        coverage = "This is a proof, as far as the reference is right: every input was tried."
    lines = [coverage]
    if result.largest_few:
        among = " among finite values" if result.wrong_non_finite else ""
        where = inputs_in_words(result.largest_few[0].inputs, result.dtype)
        lines.append(f"largest error{among}: {_ulps(result.max_ulp_error)} ULP, at {where}")
        lines.append(f"largest absolute error: {result.max_abs_error:.4g}")
    share = f" ({percentage(result.misrounded, result.checked)})" if result.misrounded else ""
    return [*lines, f"misrounded: {result.misrounded:,}{share}"]


def tables(result: SweepFields) -> list[Table]:
    found = [
        ("worst mismatches", _case_rows(result, result.worst_few)),
        ("largest errors", _case_rows(result, _largest_not_yet_shown(result))),
        ("failing ranges", _range_rows(result)),
        ("distribution", _distribution_rows(result)),
        ("special inputs", _special_rows(result)),
    ]
    return [(name, rows) for name, rows in found if len(rows) > 1]


def describe(result: SweepFields) -> str:
    lines = [title(result), *facts(result)]
    for name, rows in tables(result):
        lines += ["", f"{name}:", *(f"  {line}" for line in aligned(rows))]
    if result.notes:
        lines += ["", *map(plain, result.notes)]
    return "\n".join([headline(result), *(line and f"  {line}" for line in lines)])


def _largest_not_yet_shown(result: SweepFields) -> Sequence[Case]:
    shown = [case.inputs_hex for case in result.worst_few]
    is_news = result.max_ulp_error > 0 and result.largest_few[0].inputs_hex not in shown
    return result.largest_few if is_news else ()


def _results_of(result: SweepFields, case: Case) -> tuple[str, str]:
    digits = math.ceil((TYPES[result.output].format.fraction_bits + 1) * math.log10(2)) + 4
    if digits > 17:
        return repr(case.actual), repr(case.expected)
    return f"{case.actual:.{digits}g}", f"{case.expected:.{digits}g}"


def _case_rows(result: SweepFields, cases: Sequence[Case]) -> list[list[str]]:
    is_in_ulps = re.fullmatch(r"Ulp\([^()]*\)", result.rule)
    judged = [] if is_in_ulps or not cases or cases[0].error is None else ["error", "allowed"]
    return [["input", "in hex", "result", "reference", "ULPs", *judged]] + [
        [
            _decimal(case.inputs, result.dtype),
            plain(_together(case.inputs_hex)),
            *_results_of(result, case),
            _ulps(case.ulp_error),
            *(f"{getattr(case, name):.4g}" for name in judged),
        ]
        for case in cases
    ]


def _range_rows(result: SweepFields) -> list[list[str]]:
    last = "of its inputs" if result.exhaustive else "inputs in it"
    return [["from", "to", "failures", last]] + [
        [
            _decimal(found.low, result.dtype),
            _decimal(found.high, result.dtype),
            f"{found.mismatches:,}",
            percentage(found.mismatches, found.inputs)
            if result.exhaustive
            else f"{found.inputs:.3g}",
        ]
        for found in result.failing_ranges
    ]


def _distribution_rows(result: SweepFields) -> list[list[str]]:
    ends = [x.up_to for x in result.distribution[:-1]]
    names = [f"{low:g} to {high:g}" for low, high in zip([0, *ends], ends, strict=False)]
    names += [f"over {ends[-1]:g}", "a wrong NaN or infinity"]
    counts = [*(x.count for x in result.distribution), result.wrong_non_finite]
    return [["ULPs", "inputs", "share"]] + [
        [name, f"{count:,}", percentage(count, result.checked)]
        for name, count in zip(names, counts, strict=True)
        if count
    ]


def _special_rows(result: SweepFields) -> list[list[str]]:
    def in_words(case: Case) -> str:
        actual, expected = _results_of(result, case)
        return f"{_decimal(case.inputs, result.dtype)} gives {actual}, not {expected}"

    has_example = any(x.example for x in result.special)
    columns = ["kind", "tried", "fail", "misrounded", "wrong sign of zero", "largest ULPs"]
    return [[*columns, "for example" * has_example]] + [
        [
            plain(x.kind),
            *(f"{n:,}" for n in (x.checked, x.mismatches, x.misrounded, x.wrong_zero_signs)),
            _ulps(x.max_ulp_error),
            in_words(x.example) if x.example else "",
        ]
        for x in result.special
    ]
