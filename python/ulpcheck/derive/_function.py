"""A reference and a rule for any function, from noisy runs of it."""

from __future__ import annotations

import functools
import math
import sys
import warnings
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from ulpcheck import _core
from ulpcheck._api.prepare import prepare
from ulpcheck._base.arguments import flag, is_instance, shown, whole_number
from ulpcheck._base.formats import TYPES, ulps_at
from ulpcheck._base.nested import flatten
from ulpcheck._base.words import counted
from ulpcheck._engine.run import passes
from ulpcheck._inputs.arrays import as_unmasked_tensor
from ulpcheck._results.errors import WeakCheckWarning
from ulpcheck._rules import Close, Exact, Rule, Ulp, Within, named
from ulpcheck._rules.whole import Hints, Scatter
from ulpcheck.derive._bounds import float_format
from ulpcheck.derive._rounding import (
    FLOAT32,
    RUNS,
    Array,
    Format,
    Precisions,
    Rounding,
    narrowest,
    unmodelled,
)
from ulpcheck.derive._trees import leaves_of, map_leaves

# The mean square error may be this many times the model's, as kernels differ in their steps.
_MARGIN = 1.2


@np.errstate(all="ignore")
def function(
    reference: Callable[..., Any],
    *inputs: Any,
    compute: DTypeLike | None = None,
    accumulate: DTypeLike | None = None,
    output: DTypeLike | None = None,
    truncating: bool | None = None,
    seed: int = 0,
) -> tuple[Any, Any]:
    """The float64 value of ``reference(*inputs)``, and a rule that an honest kernel meets.

    Args:
        reference: A plain torch or NumPy function, or an ``nn.Module``. It may call autograd.
        inputs: As the kernel gets them. Anything but a float tensor is passed on as it is.
        compute: The format of the intermediates. By default that of the inputs, as in eager code,
            or float32 for inputs of up to 8 bits. Name "float32" for a fused kernel.
        accumulate: The format of the sums. By default float32, or float64 for such inputs.
        output: The format of the result. By default that of the tensor that is checked.
        truncating: Whether matrix products round their sums toward zero, as on tensor cores. By
            default true for inputs of up to 16 bits on an accelerator.
        seed: The same seed gives the same rule.

    Returns:
        A NumPy array and a rule. For several outputs, a tuple or dict of arrays and a rule for
        each name, which :func:`ulpcheck.check_all` takes.

    Raises:
        NotImplementedError: The reference uses an operation that has no model. It is a
            ``ValueError`` too.

    Warns:
        WeakCheckWarning: The problem is so ill-conditioned that the rule proves little.
    """
    if not callable(reference):
        raise TypeError(f"reference must be a function or a module, but got {shown(reference)}")
    precisions = Precisions(
        float_format("compute", compute),
        float_format("accumulate", accumulate),
        None if truncating is None else flag("truncating", truncating),
    )
    result_format = float_format("output", output)
    problem = _Problem(reference, inputs, whole_number("seed", seed, least=0))
    expected, derivation = problem.derive(precisions)
    rules = {}
    for name, errors in derivation.errors.items():
        if errors.weakness:
            subject = f"The rule for the output {name!r}" if name else "This rule"
            warnings.warn(
                f"{subject} proves little: {errors.weakness}", WeakCheckWarning, stacklevel=3
            )
        looser = functools.partial(problem.looser_rules, derivation, name, result_format)
        hints = Hints(looser, functools.partial(problem.note_on_overflow, derivation))
        rules[name] = derivation.rule_for(name, result_format, hints)
    return expected, rules[""] if isinstance(expected, np.ndarray) else rules


class _Errors(NamedTuple):
    """What the noisy runs showed of one output."""

    exact: Array
    sizes: Array  # The RMS error of a float, and the largest of an integer.
    correlations: Array | None  # None for integers.
    weakness: str | None


class _Derivation(NamedTuple):
    errors: dict[str, _Errors]
    precisions: Precisions
    compute: Format  # The narrowest that was used.
    may_truncate: bool  # Whether it has products that were taken not to truncate.
    has_sums: bool
    words: str
    overflow: tuple[float, Format] | None

    def rule_for(self, name: str, output: Format | None, hints: Hints | None = None) -> Rule:
        exact, sizes, correlations, weakness = self.errors[name]
        words = [self.words, output and f"{output.name} output", weakness and "ill-conditioned"]
        text = f"derive.function[{', '.join(x for x in words if isinstance(x, str))}]"
        if correlations is None:
            return named(text, Within(sizes) if sizes.any() else Exact())
        bounds = np.asarray(sizes * _largest_deviation(exact.size))
        elements = in_any_format = Ulp(0.5) + Within(bounds)
        if output:
            top = np.fmin(np.abs(exact) + bounds, sys.float_info.max)
            elements = Within(np.asarray(bounds + ulps_at(output, top) / 2))
            if (top > output.max).any():  # Only Ulp passes an overflow.
                elements |= in_any_format
        # Dividing by an estimate of the variance raises the mean square by runs / (runs - 2).
        limit = _MARGIN * RUNS / (RUNS - 2)
        scatter = Scatter(sizes, output.name if output else None, limit, correlations)
        return named(text, elements, scatter.with_hints(hints))


def _largest_deviation(count: int) -> float:
    """Student's t exceeds this in one of so many elements with a chance well below 1%."""
    return max(8, math.sqrt(RUNS * ((100 * max(count, 1)) ** (2 / RUNS) - 1)))


class _Problem:
    """A reference with its inputs. A rule keeps it, to try looser precisions on a failure."""

    def __init__(self, reference: Callable[..., Any], inputs: tuple[Any, ...], seed: int) -> None:
        self._reference, self._inputs, self._seed = reference, inputs, seed
        given = [x for x in leaves_of(inputs) if hasattr(x, "shape") and hasattr(x, "dtype")]
        is_module = is_instance(reference, "torch.nn", "Module")
        self._is_torch = is_module or any(is_instance(x, "torch", "Tensor") for x in given)
        for x in given:
            if not is_instance(x, "torch", "Tensor") and not isinstance(x, np.ndarray | np.generic):
                raise TypeError(f"the inputs must be torch's or NumPy's, but one is {shown(x)}")
        if not given and not is_module:
            raise TypeError("no input is a tensor; pass the reference's arguments after it")
        tensors = [as_unmasked_tensor("an input", x) for x in given]
        self._format = narrowest(x.type.format for x in tensors if x.type.format.is_float)
        self._on_gpu = any(getattr(x, "on_device", None) for x in tensors)
        self._tried: dict[Precisions, _Derivation | None] = {}

    def derive(
        self, precisions: Precisions, *, seeks_overflow: bool = False
    ) -> tuple[Any, _Derivation]:
        rounding = Rounding(precisions, self._format, self._on_gpu, self._seed)
        rounding.seeks_overflow = seeks_overflow
        run: Callable[[], Any]
        if self._is_torch:
            from ulpcheck.derive._torch_run import TorchRun

            run = TorchRun(self._reference, self._inputs, rounding)
        else:
            from ulpcheck.derive._numpy_run import run_with_numpy

            run = functools.partial(run_with_numpy, self._reference, self._inputs, rounding)

        expected = map_leaves(_kept_output, run(), plain=True)
        exact = flatten("the reference's result", expected)
        if not exact:
            raise TypeError("the reference returned no tensor")
        largest = {k: np.zeros(x.shape) for k, x in exact.items() if x.dtype != np.float64}
        spreads = {k: _core.Spread(x.shape) for k, x in exact.items() if k not in largest}

        def outputs_of(number: int) -> dict[str, Any]:
            rounding.begin(number)
            try:
                found = flatten("the reference's result", run(), expected)
            except (IndexError, RuntimeError, AssertionError) as error:
                raise ValueError(
                    f"the reference ran once, but not again with noise for its rounding: {error}"
                ) from error
            if {k: np.shape(x) for k, x in found.items()} != {k: x.shape for k, x in exact.items()}:
                raise ValueError(
                    "the shape of the reference's result changes from run to run, or with its "
                    "rounding errors; return a mask, and not the elements that it selects"
                )
            return found

        _require_the_same(outputs_of(0), exact)
        for number in range(1, RUNS + 1):
            for name, found in outputs_of(number).items():
                if name in spreads:
                    spreads[name].add(found, exact[name])
                else:
                    error = np.abs(np.subtract(found, exact[name], dtype=np.float64))
                    np.maximum(largest[name], error, out=largest[name])
        errors = {
            name: _errors_of(x, spreads.pop(name))
            if name in spreads
            else _integer_errors(x, largest[name])
            for name, x in exact.items()
        }
        if rounding.rewritten:
            rounding.takes_formulas = False
            _confirm_formulas(outputs_of(0), errors, list(rounding.rewritten))
        compute = narrowest(rounding.computed_in) or rounding.working
        words = f"{compute.name} intermediates"
        words += f", {precisions.accumulate.name} sums" if precisions.accumulate else ""
        words += ", truncating" if rounding.has_truncated else ""
        may_truncate = rounding.has_products and not rounding.has_truncated
        return expected, _Derivation(
            errors, precisions, compute, may_truncate, rounding.has_sums, words, rounding.overflow
        )

    def looser_rules(
        self, own: _Derivation, name: str, output: Format | None
    ) -> Iterator[tuple[str, Rule]]:
        """Each with the note for a result that passes it. The tightest come first."""
        inputs = self._format
        if inputs and not output and not inputs.holds(FLOAT32):
            note = f"It would pass with output={inputs.name!r}, as if it had been rounded to that."
            yield note, own.rule_for(name, inputs)
        changes: list[tuple[dict[str, Any], str]] = []
        if own.may_truncate:
            changes.append(
                ({"truncating": True}, "truncating=True, which is right for tensor cores.")
            )
        halves = inputs if inputs and inputs.bits == 16 else TYPES["tfloat32"].format
        narrower = [
            ("compute", FLOAT32),
            ("compute", halves),
            ("accumulate", halves),
            ("compute", TYPES["bfloat16"].format),
        ]
        for argument, format in dict.fromkeys(narrower):
            if argument == "accumulate":
                is_narrower = format.bits == 16 and own.has_sums and not own.precisions.accumulate
            else:
                is_narrower = format.fraction_bits < own.compute.fraction_bits
            words = (
                f"narrower intermediates, {argument}={format.name!r}. If the kernel is not meant "
                "to round so coarsely, it has a stray cast or a fault of that size."
            )
            changes += [({argument: format}, words)] * is_narrower
        for change, words in changes:
            found = self._tried_with(own.precisions._replace(**change), own)
            if found and not found.errors[name].weakness:
                yield f"It would pass with {words}", found.rule_for(name, output)

    def note_on_overflow(self, own: _Derivation) -> str | None:
        found = self._tried_with(own.precisions, own)
        if not found or not found.overflow:
            return None
        value, format = found.overflow
        return (
            f"A value within the reference reaches {value:.3g}, and {format.name} ends at "
            f"{format.max:.5g}. A kernel that keeps it in {format.name} overflows, which the rule "
            "does not allow for."
        )

    def _tried_with(self, precisions: Precisions, own: _Derivation) -> _Derivation | None:
        if precisions not in self._tried:
            try:
                with np.errstate(all="ignore"):
                    found = self.derive(precisions, seeks_overflow=precisions == own.precisions)[1]
                exact = [{k: x.exact for k, x in y.errors.items()} for y in (found, own)]
                _require_the_same(*exact)  # The inputs may have changed since.
                self._tried[precisions] = found
            except Exception:  # The user's function must not turn a mismatch into another error.
                self._tried[precisions] = None
        return self._tried[precisions]


def _kept_output(leaf: Any) -> Array | None:
    if leaf is None:
        return None
    array = (
        np.array(leaf, order="C")
        if isinstance(leaf, np.ndarray | np.generic | int | float)
        else None
    )
    if array is None or array.dtype.kind not in "biuf":
        raise TypeError(
            f"the reference must return real tensors, but it returned {shown(leaf)}"
            + ("; return the two parts of a complex result" if array is not None else "")
        )
    return array


def _require_the_same(found: dict[str, Any], exact: dict[str, Array]) -> None:
    """Otherwise the difference between the runs would count as rounding, and loosen the rule."""
    for name, array in exact.items():
        if passes(prepare(np.asarray(found[name]), array, Exact())):
            continue
        rounding = Close(0, 1e-13 * _largest_finite(array))
        if not passes(prepare(np.asarray(found[name]), array, rounding)):
            raise ValueError(
                "the reference gives different results for the same inputs; pass its random "
                "numbers and its state as inputs"
            )


def _confirm_formulas(found: dict[str, Any], errors: dict[str, _Errors], names: list[str]) -> None:
    """A formula that differs from its operation in a corner would give a wrong reference."""
    for name, (exact, sizes, *_) in errors.items():
        native = np.asarray(found[name])
        if passes(prepare(native, exact, Within(sizes))):
            continue
        # In float64, the two may differ by their own rounding.
        largest = _largest_finite(exact)
        floor = np.asarray(sizes + np.minimum(30 * sizes, 1e-9 * largest) + 1e-13 * largest)
        if not passes(prepare(native, exact, Within(floor))):
            advice = "its formula gives another result here, so write it with simpler operations"
            raise unmodelled(" or ".join(names), advice)


def _largest_finite(array: Array) -> float:
    return float(np.abs(array, where=np.isfinite(array), out=np.zeros(array.shape)).max(initial=0))


def _errors_of(exact: Array, spread: _core.Spread) -> _Errors:
    deviations = spread.squares.reshape(exact.shape)
    np.sqrt(np.multiply(deviations, 1 / RUNS, out=deviations), out=deviations)
    weakness = None
    if unbounded := np.count_nonzero(deviations == math.inf):
        weakness = (
            f"rounding errors can turn {unbounded:,} of the {exact.size:,} elements into NaN or "
            "infinity, so any number passes there."
        )
    elif exact.size:
        step = exact.size // 65521 + 1
        sizes = np.nan_to_num(np.abs(exact.reshape(-1)[::step]), posinf=0)
        share = np.mean(deviations.reshape(-1)[::step] > 0.1 * np.maximum(sizes, sizes.mean()))
        if share > 0.02:
            weakness = (
                f"the problem is ill-conditioned, and rounding alone changes {share:.0%} of the "
                "elements by over a tenth of their size."
            )
        elif lines := _loose_lines(exact, deviations, float(sizes.mean())):
            weakness = (
                f"the problem is ill-conditioned in {lines}, where rounding alone "
                "changes most elements by over a tenth of their size."
            )
    advice = " Use other inputs, a stabler formula, or a wider compute=."
    return _Errors(exact, deviations, spread.correlations(), weakness and weakness + advice)


def _loose_lines(exact: Array, deviations: Array, usual_size: float) -> str | None:
    """A few whole rows or columns may be too small a share of the elements to show among them."""
    if exact.ndim < 2 or not deviations.max() > 0.1 * usual_size:
        return None
    is_loose = (deviations > 0.1 * np.fmax(np.abs(exact), usual_size)).reshape(-1, exact.shape[-1])
    for axis, noun in (1, "row"), (0, "column"):
        if is_loose.shape[axis] >= 8 and (count := np.count_nonzero(is_loose.mean(axis) > 0.5)):
            return counted(int(count), noun)
    return None


def _integer_errors(exact: Array, largest: Array) -> _Errors:
    """A close call moves a quantised value by a step or two, but an index by any amount."""
    span = np.ptp(exact.astype(np.float64)) if exact.size else 0
    jumps = np.count_nonzero(largest > max(2, span / 20))
    weakness = None
    if jumps or np.count_nonzero(largest > span / 10) > exact.size / 4:
        weakness = (
            f"{jumps or np.count_nonzero(largest):,} of the {exact.size:,} elements are close "
            "calls, and any number as near as the other choice passes there. To test an index, "
            "check the value that it selects."
        )
    return _Errors(exact, largest, None, weakness)
