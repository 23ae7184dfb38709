"""The rules of docs/rules.md, one element at a time, in Python floats and exact fractions.

It shares no code with the core. It reads a rule's public fields, and lets NumPy and ml_dtypes
decode the formats.
"""

import cmath
import math
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

import numpy as np

import ulpcheck as uc

INF = math.inf


class Format(NamedTuple):
    fraction_bits: int
    min_normal: float
    max: float
    has_inf: bool
    has_nan: bool
    may_flush: bool


FORMATS = {
    "float64": Format(52, 2.0**-1022, (2 - 2.0**-52) * 2.0**1023, True, True, True),
    "float32": Format(23, 2.0**-126, (2 - 2.0**-23) * 2.0**127, True, True, True),
    "tfloat32": Format(10, 2.0**-126, (2 - 2.0**-10) * 2.0**127, True, True, True),
    "bfloat16": Format(7, 2.0**-126, (2 - 2.0**-7) * 2.0**127, True, True, True),
    "float16": Format(10, 2.0**-14, 65504.0, True, True, True),
    "float8_e5m2": Format(2, 2.0**-14, 57344.0, True, True, False),
    "float8_e4m3fn": Format(3, 2.0**-6, 448.0, False, True, False),
    "float8_e5m2fnuz": Format(2, 2.0**-15, 57344.0, False, True, False),
    "float8_e4m3fnuz": Format(3, 2.0**-7, 240.0, False, True, False),
    "float8_e4m3": Format(3, 2.0**-6, 240.0, True, True, False),
    "float8_e3m4": Format(4, 0.25, 15.5, True, True, False),
    "float8_e4m3b11fnuz": Format(3, 2.0**-10, 30.0, False, True, False),
    "float6_e3m2fn": Format(2, 0.25, 28.0, False, False, False),
    "float6_e2m3fn": Format(3, 1.0, 7.5, False, False, False),
    "float4_e2m1fn": Format(1, 1.0, 6.0, False, False, False),
}
PARTS = {"complex64": "float32", "complex128": "float64"}


class Verdict(NamedTuple):
    passed: bool
    error: float
    allowed: float

    @property
    def severity(self):
        ratio = self.error / self.allowed if self.allowed else INF
        return INF if math.isnan(ratio) else ratio, self.error


def ulp(e, format):
    """A format of None is that of an integer."""
    if format is None:
        return 1.0
    power = math.ldexp(0.5, math.frexp(e)[1]) if e else 0.0
    return math.ldexp(max(power, format.min_normal), -format.fraction_bits)


def times(x, y):
    return 0.0 if x == 0 or y == 0 else x * y


def minus(a, e):
    """Exact for two integers, and otherwise rounded once."""
    if type(a) is type(e) or not (math.isfinite(a) and math.isfinite(e)):
        return a - e
    difference = Fraction(a) - Fraction(e)
    return int(difference) if isinstance(a, int) and isinstance(e, int) else float(difference)


def modulus(x, y):
    # math.hypot is more accurate than the documented formula, so tests allow for the last bits.
    return math.hypot(x, y)


def interval_bounds(rule, e, bound, format):
    """Toward zero, and away from it."""
    if math.isinf(e) or (e == 0 and (isinstance(rule, uc.Ulp) or rule.underflow == "band")):
        return 0.0, 0.0
    if isinstance(rule, uc.Ulp):
        return rule.lower * ulp(e, format), rule.n * ulp(e, format)
    m = abs(e) if rule.underflow == "band" else max(abs(e), format.min_normal)
    scale = 2.0 ** (-format.fraction_bits / rule.normal_divisor)
    return (times(scale, max(rule.lower_bound, times(m, bound))),) * 2


def judge_interval(rule, a, e, bound, format):
    error = float(abs(minus(a, e)))
    if math.isnan(e):
        passed = rule.equal_nan and (math.isnan(a) or (format is not None and not format.has_nan))
        return Verdict(passed, error, 0.0)
    toward, away = interval_bounds(rule, float(e), bound, format)
    if math.copysign(1, e) < 0:
        a, e = -a, -e
    excess = minus(a, e)
    allowed = toward if excess < 0 else away
    if format is None:
        return Verdict(-toward <= excess <= away, error, allowed)

    lo, hi = e - toward, e + away
    new_lo = new_hi = None  # Limits that overflow or underflow replace.
    beyond = INF if format.has_inf or format.has_nan else format.max
    if hi > format.max:
        new_hi = beyond
    if lo > format.max:
        new_lo = beyond
    if lo < -format.max:
        new_lo = -beyond
    if math.isnan(a):
        return Verdict(format.has_nan and not format.has_inf and new_hi == INF, error, allowed)
    if rule.underflow == "flush" and format.may_flush and a == 0 and lo < format.min_normal:
        return Verdict(True, error, allowed)
    if rule.underflow == "band" and e != 0:
        if hi < format.min_normal:
            new_hi = format.min_normal
        if lo < format.min_normal:
            new_lo = 0.0

    by_difference = format.fraction_bits == 52 or (isinstance(e, int) and e >= 2**53)
    above, below = (-toward <= excess, excess <= away) if by_difference else (lo <= a, a <= hi)
    above = above if new_lo is None else new_lo <= a
    below = below if new_hi is None else a <= new_hi
    return Verdict(above and below, error, allowed)


def difference_allowance(rule, magnitude, bound):
    if isinstance(rule, uc.Close):
        return rule.atol + times(rule.rtol, magnitude)
    return bound if isinstance(rule, uc.Within) else 0.0


def judge_difference(rule, a, e, bound):
    distance = abs(minus(a, e))
    allowed = difference_allowance(rule, abs(float(e)), bound) if math.isfinite(e) else 0.0
    if math.isnan(a) or math.isnan(e):
        return Verdict(rule.equal_nan and math.isnan(a) and math.isnan(e), distance, allowed)
    if math.isinf(a) or math.isinf(e):
        return Verdict(a == e, distance, allowed)
    if period := getattr(rule, "wrap", None):
        distance = min(distance % period, period - distance % period)
    return Verdict(distance <= allowed, float(distance), allowed)


def all_of(verdicts):
    failed = [verdict for verdict in verdicts if not verdict.passed]
    return max(failed, key=lambda v: (v.severity, -v.allowed)) if failed else verdicts[0]


def any_of(verdicts):
    passed = [verdict for verdict in verdicts if verdict.passed]
    return passed[0] if passed else min(verdicts, key=lambda v: (v.severity, -v.allowed))


def judge(rule, a, e, bound, format):
    """One element under one rule that is not joined."""
    is_interval = isinstance(rule, uc.Ulp | uc.AbsError)
    if isinstance(a, complex) or isinstance(e, complex):
        if is_interval or not (cmath.isfinite(a) and cmath.isfinite(e)):
            parts = (a.real, e.real), (a.imag, e.imag)
            return all_of([judge(rule, x, y, bound, format) for x, y in parts])
        error = modulus(minus(a.real, e.real), minus(a.imag, e.imag))
        magnitude = min(modulus(e.real, e.imag), FORMATS["float64"].max)
        allowed = difference_allowance(rule, magnitude, bound)
        return Verdict(error <= allowed, error, allowed)
    if is_interval:
        return judge_interval(rule, a, e, bound, format)
    return judge_difference(rule, a, e, bound)


def numbers(array):
    """The elements in C order, as Python's own ints, floats or complex numbers."""
    array = np.asarray(array)
    name = array.dtype.name
    if name in FORMATS:
        with np.errstate(invalid="ignore"):  # Signalling NaNs.
            array = array.astype(np.float64)
    elif name in ("bool", "int4", "uint4", "int2", "uint2"):
        array = array.astype(np.int8)
    return array.ravel().tolist()


def verdicts(rule, actual, expected, format):
    if hasattr(rule, "rules"):
        each = [verdicts(member, actual, expected, format) for member in rule.rules]
        return [(any_of if rule.operator == "|" else all_of)(v) for v in zip(*each, strict=True)]

    bounds = np.broadcast_to(getattr(rule, "bounds", getattr(rule, "bound", 0.0)), actual.shape)
    elements = zip(numbers(actual), numbers(expected), map(float, numbers(bounds)), strict=True)
    found = [judge(rule, a, e, bound, format) for a, e, bound in elements]
    if getattr(rule, "bitwise", False):
        comparable = actual.dtype.name == expected.dtype.name
        same = [comparable and x == y for x, y in zip(codes(actual), codes(expected), strict=True)]
        found = [v._replace(passed=v.passed and s) for v, s in zip(found, same, strict=True)]
    return found


def codes(array):
    native = array if array.dtype.isnative else array.byteswap()
    data = native.tobytes()
    return [data[at : at + array.itemsize] for at in range(0, len(data), array.itemsize)]


@dataclass
class Outcome:
    verdicts: list  # Of every element, selected or not.
    checked: int
    failed: list  # Flat indices, rising.
    worst: list
    nan_mismatches: int
    inf_mismatches: int
    figures: tuple
    peaks: tuple  # The lowest flat index of each figure, or None if it is zero.


def errors(a, e, format):
    """Absolute, relative and in ULPs."""
    if not (cmath.isfinite(a) and cmath.isfinite(e)):
        return 0.0, 0.0, 0.0
    real, imaginary = abs(float(minus(a.real, e.real))), abs(float(minus(a.imag, e.imag)))
    error = modulus(real, imaginary)
    relative = error / min(modulus(e.real, e.imag), FORMATS["float64"].max) if e != 0 else 0.0
    return error, relative, max(real / ulp(e.real, format), imaginary / ulp(e.imag, format))


def peaks(pairs, selected, format):
    largest, indices = [0.0] * 3, [None] * 3
    for index in selected:
        for kind, error in enumerate(errors(*pairs[index], format)):
            if error > largest[kind]:
                largest[kind], indices[kind] = error, index
    return {"figures": tuple(largest), "peaks": tuple(indices)}


def compare(actual, expected, rule, dtype=None, where=True):
    name = dtype or actual.dtype.name
    format = FORMATS.get(PARTS.get(name, name))
    expected = np.broadcast_to(expected, actual.shape)
    found = verdicts(rule, actual, expected, format)
    pairs = list(zip(numbers(actual), numbers(expected), strict=True))
    selected = np.flatnonzero(np.broadcast_to(where, actual.shape)).tolist()

    failed = [i for i in selected if not found[i].passed]
    finite = [i for i in failed if all(map(cmath.isfinite, pairs[i]))]
    special = [i for i in failed if not all(map(cmath.isfinite, pairs[i]))]
    nans = sum(any(map(cmath.isnan, pairs[i])) for i in special)
    finite.sort(key=lambda i: (found[i].severity, -i), reverse=True)
    return Outcome(
        verdicts=found,
        checked=len(selected),
        failed=failed,
        worst=(special + finite)[:5],
        nan_mismatches=nans,
        inf_mismatches=len(special) - nans,
        **peaks(pairs, selected, format),
    )
