"""Holds the engine to the oracle, on every instruction set that this machine has."""

import contextlib

import numpy as np
import pytest

import oracle
import ulpcheck as uc
from ulpcheck import _core
from ulpcheck._api.prepare import prepare
from ulpcheck._engine.reporting import report_of
from ulpcheck._engine.run import passes, run

BLOCK = 1024  # Elements that the engine screens together.
ISAS = ["baseline", "avx2", "avx512"]
ISAS = ISAS[: ISAS.index(uc.isa()) + 1]


@contextlib.contextmanager
def using(isa):
    """mock.patch.dict would rewrite the whole environment, which takes longer than a check."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ULPCHECK_ISA", isa)
        yield


def reports(*arguments, **options):
    return on_every_isa(lambda: uc.compare(*arguments, **options))


def judged(actual, expected, rule, where=None):
    """With a histogram, no fast path settles a lane."""
    return report_of(prepare(actual, expected, rule, where)._replace(histogram_steps=actual.shape))


def on_every_isa(make_report):
    """One report, after checking that every instruction set gives it."""
    found = []
    for isa in ISAS:
        with using(isa):
            found.append(make_report())
    for isa, report in zip(ISAS, found, strict=True):
        assert report.to_dict() == found[0].to_dict(), f"{isa} differs from baseline"
    return found[0]


def assert_short_cuts_agree(failed, actual, expected, rule, **options):
    """check, the drop-ins and diagnosis ask the engine for less, and it has faster ways to that."""
    job = prepare(actual, expected, rule, **options)
    for isa in ISAS:
        with using(isa):
            marks = np.zeros(actual.shape, bool)
            run(job._replace(goal=_core.Goal.mismatches, marks=marks))
            assert np.array_equal(np.flatnonzero(marks), failed), isa
            assert passes(job._replace(goal=_core.Goal.verdict)) == (not len(failed))


def assert_report_agrees(actual, expected, rule, dtype=None, where=None, **options):
    outcome = oracle.compare(actual, expected, rule, dtype, True if where is None else where)
    report = reports(actual, expected, rule, dtype=dtype, where=where, **options)
    assert_matches(report, outcome, actual, expected)
    assert_short_cuts_agree(outcome.failed, actual, expected, rule, dtype=dtype, where=where)
    return outcome


def assert_matches(report, outcome, actual, expected):
    is_complex = np.iscomplexobj(actual) or np.iscomplexobj(expected)

    def same(value):
        return pytest.approx(value, rel=1e-15 if is_complex else 0, abs=0, nan_ok=True)

    assert report.checked == outcome.checked
    assert report.mismatches == len(outcome.failed)
    assert report.passed == (not outcome.failed)
    assert report.nan_mismatches == outcome.nan_mismatches
    assert report.inf_mismatches == outcome.inf_mismatches
    assert (report.max_abs_error, report.max_rel_error, report.max_ulp_error) == same(
        outcome.figures
    )
    if not is_complex:  # The oracle's moduli may differ in their last bit, which breaks ties.
        indices = report.max_abs_error_index, report.max_rel_error_index, report.max_ulp_error_index
        assert indices == tuple(
            None if flat is None else np.unravel_index(flat, actual.shape) for flat in outcome.peaks
        )

    described = [report.first, *report.worst_few] if report.first else []
    for found, flat in zip(described, outcome.failed[:1] + outcome.worst, strict=True):
        assert found.index == np.unravel_index(flat, actual.shape)
        for value, side in (found.actual, actual), (found.expected, expected):
            stored = oracle.numbers(np.broadcast_to(side, actual.shape)[found.index])[0]
            assert repr(value + 0) == repr(stored + 0)
        if np.isfinite(found.ulp_error):
            assert (found.error, found.allowed) == same(outcome.verdicts[flat][1:])


def assert_each_verdict_agrees(actual, expected, make_rule, bounds=None, dtype=None):
    """For flat tensors. make_rule is a rule, or makes one from the bounds of the elements used."""

    def rule_for(picked):
        return make_rule if bounds is None else make_rule(bounds[picked])

    def mismatches(picked):
        arguments = actual[picked], expected[picked], rule_for(picked)
        return reports(*arguments, dtype=dtype, threads=1).mismatches

    everything = np.arange(actual.size)
    outcome = assert_report_agrees(actual, expected, rule_for(everything), dtype)

    # With the total right, no false pass can hide behind a false failure.
    failed = np.array(outcome.failed, int)
    assert mismatches(failed) == failed.size

    # The screen clears whole blocks, and is loosest once the largest errors have been seen. So
    # the narrowest misses, and a sample of the rest, each get a block to themselves at the end.
    narrowest = sorted(outcome.failed, key=lambda i: outcome.verdicts[i].severity)[:300]
    alone = np.array(narrowest + outcome.failed[:: failed.size // 200 + 1], int)
    filler = np.zeros(-actual.size % BLOCK, int)
    picked = np.concatenate([everything, filler, np.repeat(alone, BLOCK)])
    assert mismatches(picked) == np.isin(picked, failed).sum()

    # The skims are tried only after blocks that pass.
    picked = after_easy_blocks(alone[:: len(alone) // 150 + 1], outcome, actual.size)
    arguments = actual[picked], expected[picked], rule_for(picked)
    assert_short_cuts_agree(np.flatnonzero(np.isin(picked, failed)), *arguments, dtype=dtype)
    return outcome


def after_easy_blocks(hard, outcome, size):
    """Indices that give each of these elements a block, after two blocks of the easiest pass."""
    passed = np.setdiff1d(range(size), outcome.failed).tolist() or [0]
    easy = min(passed, key=lambda i: outcome.verdicts[i].error != 0)
    return np.array([[easy, easy, index] for index in hard], int).repeat(BLOCK)
