"""``sweep``: validates its arguments, and runs it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Literal

from ulpcheck import _core
from ulpcheck._base.arguments import flag, shown, thread_count, whole_number
from ulpcheck._base.formats import TYPES, ElementType, type_named
from ulpcheck._rules import AbsError, Close, Exact, Rule, Ulp, Within, uses_bits
from ulpcheck._sweep.domain import Domain
from ulpcheck._sweep.function import function_under_test
from ulpcheck._sweep.inputs import EveryInput, Inputs, Sample
from ulpcheck._sweep.reference import reference_for
from ulpcheck._sweep.reporting import result_of
from ulpcheck._sweep.result import SweepResult
from ulpcheck._sweep.run import Run

_MOST_TRIED_IN_FULL = 2**32
_SAMPLES, _SAMPLES_WITH_MPFR = 2**24, 2**20
_ONE_ULP = Ulp(1)


def sweep(
    function: Callable[..., Any],
    reference: Callable[..., Any] | str,
    dtype: Any,
    rule: Rule = _ONE_ULP,
    *,
    domain: Sequence[float] | Sequence[Sequence[float]] | None = None,
    arity: int = 1,
    samples: int | None = None,
    seed: int = 0,
    library: Literal["numpy", "torch"] = "numpy",
    threads: int | None = None,
    output: Any = None,
    progress: bool = True,
) -> SweepResult:
    """Measure the error of ``function`` on every input, or on a sample if there are over 2**32.

    Args:
        function: Maps arrays of ``dtype`` to an array of any float type, element by element. Or a
            ``ctypes`` function of scalars, with ``argtypes`` and ``restype`` set.
        reference: A function of float64 arrays, or a name such as ``"log"`` for exact results.
        dtype: The format of the inputs.
        rule: What each result must meet: any rule on elements, with no tensor of bounds.
        domain: ``(low, high)``, with both ends included, or one such pair for each argument.
            The default is every code, NaNs and infinities too.
        arity: The number of arguments, 1 or 2.
        samples: If the domain has more inputs than this, about so many are tried.
        seed: Chooses the samples.
        library: Whose arrays ``function`` takes.
        threads: The most threads to use. Pass 1 if ``function`` is not thread-safe.
        output: The format of the results, if they are held in a wider float or as raw bits.
        progress: Whether a long run shows its progress on standard error.
    """
    tested = float_type("dtype", dtype)
    named = None if output is None else float_type("output", output)
    if (arity := whole_number("arity", arity)) not in (1, 2):
        raise ValueError(f"arity must be 1 or 2, but got {arity}")
    if library not in ("numpy", "torch"):
        raise ValueError(f"library must be 'numpy' or 'torch', but got {shown(library)}")
    if samples is not None:
        samples = whole_number("samples", samples, least=1)
    seed = whole_number("seed", seed, least=0)
    _check_rule(rule)
    limit = _core.thread_limit(thread_count(threads))

    # With flush-to-zero set, Python would take a subnormal for zero. Only `function` runs so.
    bounded = _core.in_default_fp_mode(Domain, tested, domain, arity)
    truth = reference_for(reference, bounded, library)
    subject = function_under_test(function, bounded, library, named)
    inputs: Inputs
    if bounded.size > (samples or _MOST_TRIED_IN_FULL):
        default = _SAMPLES_WITH_MPFR if truth.needs_mpfr and tested.itemsize == 8 else _SAMPLES
        inputs = _core.in_default_fp_mode(Sample, bounded, samples or default, seed)
    else:
        inputs = EveryInput(bounded)
    run = Run(subject, truth, inputs, rule, limit, flag("progress", progress))
    return _core.in_default_fp_mode(result_of, run)


def float_type(name: str, dtype: Any) -> ElementType:
    if isinstance(dtype, str) and dtype not in TYPES:
        floats = (x.name for x in TYPES.values() if x.format.is_float and not x.is_complex)
        raise ValueError(f"{name} must be one of {', '.join(floats)}, but got {dtype!r}")
    try:
        found = type_named(dtype) if dtype is not None else None
    except (TypeError, ValueError) as error:
        raise type(error)(str(error).replace("dtype", name, 1)) from None
    if found is None or found.is_complex or not found.format.is_float:
        given = found.name if found else None
        raise TypeError(f"{name} must be a real float format, such as 'float32', but got {given}")
    return found


def _check_rule(rule: object) -> None:
    if not isinstance(rule, Rule):
        raise TypeError(f"rule must be a rule, such as Ulp(1), but got {shown(rule)}")
    for member in rule._members():
        if not isinstance(member, Ulp | AbsError | Close | Within | Exact):
            raise ValueError(
                f"a sweep judges each input by itself, which {type(member).__name__} does not; "
                "use Ulp, AbsError, Close, Within or Exact"
            )
        if any(tensor.shape for tensor in member._tensors) or not member._is_ready:
            raise ValueError(f"a sweep has no tensor to give bounds for; pass a number in {member}")
    _check_bitwise(rule)


def _check_bitwise(rule: Rule) -> None:
    """A correctly rounded result is judged as having no error, so that alone must suffice."""
    members: tuple[Rule, ...] = getattr(rule, "rules", ())
    if members and uses_bits(rule) and vars(rule)["operator"] != "|":
        raise ValueError(
            "in a sweep Exact(bitwise=True) asks for the correctly rounded result, "
            f"and can be joined only with |, but got {rule}"
        )
    for member in members:
        _check_bitwise(member)
