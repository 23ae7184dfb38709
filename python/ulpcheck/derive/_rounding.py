"""The model of rounding behind ``derive.function``. docs/tolerances.md describes it.

A reference runs once exactly, in float64, and then several times with noise in place of each
rounding. ``_torch_run`` and ``_numpy_run`` sort a library's operations into the methods here.
"""

import enum
import math
import random
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ulpcheck import _core
from ulpcheck._base.formats import TYPES
from ulpcheck.derive._plain_loop import FEWEST_TERMS, Reduction

Array = NDArray[Any]
Format = _core.Format

FLOAT32, FLOAT64 = TYPES["float32"].format, TYPES["float64"].format

RUNS = 10  # With noise.

_FUNCTION_ERROR = 3  # In half ULPs of the working format, besides the rounding itself.
_FLOOR = 8  # The same, at the size of the values around it.
_PUSH = 3  # A choice is in doubt within this many times the largest noise seen in its input.
_ALIKE = 1 / 32  # The relative deviation within which the terms of a sum count as equal.
_LARGEST_LOGIT = 128  # Anything larger stands for a mask.
_MOST_KEPT_BYTES = 2**27  # Of the error scales of sums, which are the same in each run.


class Accuracy(enum.Enum):
    """How a function of single elements errs, besides the rounding of its result."""

    ROUNDED = enum.auto()  # In no other way, as a product.
    APPROXIMATE = enum.auto()  # By a few ULPs, as a division or a root.
    EXPONENTIAL = enum.auto()  # Also as if its argument were rounded, as in exp2(x * log2(e)).
    CANCELLING = enum.auto()  # Also as if 1 were added and taken away, as in 1 + erf(x).


class Precisions(NamedTuple):
    compute: Format | None
    accumulate: Format | None
    truncating: bool | None


class Origin(NamedTuple):
    """The narrowest formats behind a value. Both are None for a constant."""

    inputs: Format | None = None
    cast: Format | None = None  # Of the reference's own casts to 16 bits, until it casts back.

    def after_cast(self, format: Format) -> "Origin":
        return Origin(self.inputs, format if format.bits == 16 else None)


def narrowest(formats: Iterable[Format | None]) -> Format | None:
    """Nothing is computed in 8 bits or fewer, so such a format counts only if all are."""
    given = (x for x in formats if x is not None)
    return min(given, key=lambda x: (x.bits <= 8, x.fraction_bits), default=None)


def merged(origins: Iterable[Origin]) -> Origin:
    distinct = set(origins)
    if len(distinct) == 1:
        return distinct.pop()
    return Origin(narrowest(x.inputs for x in distinct), narrowest(x.cast for x in distinct))


def accuracy_with_constant(name: str, usual: Accuracy, second: object = None) -> Accuracy | None:
    """That of a function, given its second argument. None if it rounds nothing."""
    if not isinstance(second, int | float):
        return usual
    if name.startswith("pow"):
        return Accuracy.ROUNDED if second == 2 else usual
    if not name.startswith(("mul", "div")):
        return usual
    if abs(math.frexp(second)[0]) == 0.5:
        return None
    return usual if float(np.float32(second)) == second else Accuracy.APPROXIMATE


def unmodelled(operation: str, advice: str = "write it with simpler operations") -> Exception:
    return NotModelledError(f"derive.function has no model of the error of {operation}; {advice}")


class NotModelledError(NotImplementedError, ValueError):
    """The reference uses an operation whose rounding errors are not known."""


class FormatFacts:
    """Stands for ``finfo(float64)``, which a reference gets if it asks about its own inputs."""

    def __init__(self, facts: Any) -> None:
        self._facts = facts

    def __getattr__(self, name: str) -> Any:
        if name in ("min", "max", "bits", "dtype"):  # As a mask, the largest of any format will do.
            return getattr(self._facts, name)
        raise unmodelled(
            f"finfo(x.dtype).{name}, as x is float64 here", "name the format, or write the number"
        )


def _half_epsilon(format: Format) -> float:
    return 2.0 ** -(format.fraction_bits + 1)


class Rounding:
    """Adds the noise of one run after another. Run 0 is exact."""

    def __init__(self, precisions: Precisions, inputs: Format | None, on_gpu: bool, seed: int):
        self.precisions, self._on_gpu, self._seed = precisions, on_gpu, seed
        self.working = FLOAT64 if (precisions.compute or inputs) == FLOAT64 else FLOAT32
        self.widens_inputs = inputs != FLOAT64
        self.allows_16_bits = any(x and x.bits <= 16 for x in (precisions.compute, inputs))
        self.computed_in: set[Format] = set()
        self.has_sums = self.has_products = self.has_truncated = False
        self.seeks_overflow = False
        self.takes_formulas = True
        self.rewritten: dict[str, None] = {}  # The operations that a formula has stood for.
        self.overflow: tuple[float, Format] | None = None  # The first, if it is sought.
        self._threads = _core.thread_limit(0)
        self._scales: dict[tuple[int, tuple[int, ...]], tuple[Array, int]] = {}
        self._room = _MOST_KEPT_BYTES
        self._choices: list[tuple[Array, Array]] = []  # Exact values, and their largest noise.
        self.begin(0)

    def begin(self, run: int) -> None:
        self.run = run
        self._key = random.Random(self._seed << 8 | run).getrandbits(64)
        self._sums_done = self._choices_done = 0
        if not run:
            self._choices.clear()

    def takes_formula_for(self, operation: str) -> bool:
        """False in the exact run that confirms the formulas, by the library's own operations."""
        if self.takes_formulas:
            self.rewritten[operation] = None
        return self.takes_formulas

    def _compute(self, origin: Origin) -> Format:
        if origin.inputs is None:  # Tables of positions and frequencies are made at full width.
            return origin.cast or self.working
        own = narrowest(origin) or FLOAT32
        found = self.precisions.compute or (own if own.bits > 8 else FLOAT32)
        self.computed_in.add(found)
        return found

    def _unit(self, compute: Format) -> float:
        """Half the epsilon of the format in which a function or a sum works."""
        return _half_epsilon(FLOAT64 if compute == FLOAT64 else FLOAT32)

    def _perturb(
        self,
        values: Array,
        format: Format,
        relative: float = 0,
        per_binade: float = 0,
        absolute: float = 0,
        scales: Array | None = None,
        spares_whole_numbers: bool = False,
        salt: int = 0,
    ) -> None:
        if values.dtype.kind == "c":  # The parts of a complex product err by its modulus.
            moduli = np.abs(values)
            for part in values.real, values.imag:
                self._perturb(part, format, absolute=4 * self._unit(format), scales=moduli)
            return
        if self.seeks_overflow and not self.overflow:
            # A huge negative value is usually a mask, which is meant to overflow.
            largest = float(values.max(where=values < math.inf, initial=0))
            self.overflow = (largest, format) if largest > format.max else None
        if format == FLOAT64:  # Half a ULP would be lost, and the exact run is rounded as well.
            relative += 2.0**-51
            lost_below = 2.0**-1022
        else:  # GPUs may flush float32's subnormals.
            lost_below = max(format.ulp(0.0) / 2, 2.0**-126)
        if scales is not None and scales.shape != values.shape:
            scales = np.broadcast_to(scales, values.shape)
        if not values.flags.c_contiguous:
            order = np.argsort(values.strides)[::-1]
            values, scales = (
                values.transpose(order),
                scales if scales is None else scales.transpose(order),
            )
        dense = values if values.flags.c_contiguous else values.copy()
        _core.perturb(
            dense, self._key ^ salt, format, lost_below, relative, per_binade, absolute, scales,
            spares_whole_numbers, self._threads,
        )  # fmt: skip
        if dense is not values:
            values[...] = dense

    def cast(self, values: Array, format: Format) -> None:
        if self.run and format != FLOAT64:
            self._perturb(values, format)

    def narrows_input(self, format: Format) -> Format | None:
        """The format to which a kernel must round an input of this format, if any."""
        compute = self.precisions.compute
        return compute if self.run and compute and not compute.holds(format) else None

    def function(
        self, values: Array, origin: Origin, accuracy: Accuracy, constant: object = None
    ) -> None:
        """Each constant is rounded its own way, so 0.9 * x and 0.1 * y err apart even if equal."""
        compute = self._compute(origin)
        if not self.run:
            return
        unit, floor = self._unit(compute), 0.0
        if accuracy is Accuracy.CANCELLING and values.size:
            sample = np.abs(values.flat[:: values.size // 1021 + 1])
            floor = _FLOOR * unit * float(np.fmin(sample, 1).mean())
        relative = 0 if accuracy is Accuracy.ROUNDED else _FUNCTION_ERROR * unit
        per_binade = unit * (accuracy is Accuracy.EXPONENTIAL)
        size = abs(constant) if isinstance(constant, float) else 0.0
        salt = hash(size) if abs(float(np.float32(size)) - size) > 0 else 0
        self._perturb(values, compute, relative, per_binade, floor, salt=salt)

    def gated(self, values: Array, origin: Origin, operand: Array) -> None:
        """For the operand times a gate such as 1 + erf, which errs by ULPs of 1 however small."""
        compute = self._compute(origin)
        if self.run:
            unit = self._unit(compute)
            self._perturb(values, compute, _FUNCTION_ERROR * unit, 0, _FLOOR / 2 * unit, operand)

    def addition(self, values: Array, origin: Origin, operand: Array, factor: Any = 1) -> None:
        """A kernel may add in another order, and then errs by the size of an operand."""
        compute = self._compute(origin)
        if self.run:
            scales = np.abs(operand) if np.iscomplexobj(operand) else operand
            self._perturb(values, compute, 0, 0, self._unit(compute), scales, abs(factor) % 1 == 0)

    def remainder(
        self, function: Callable[..., Any], dividend: Any, divisor: Any, origin: Origin
    ) -> Array:
        """It is exact, so it wraps round another way only if an operand has an error."""
        compute, dividend = self._compute(origin), np.array(dividend, np.float64)
        is_exact = (
            isinstance(divisor, int | float) and compute.round(np.float64(divisor)) == divisor
        )
        if self.run and not is_exact:  # The divisor's rounding counts once for each multiple.
            self._perturb(dividend, FLOAT64, 2 * _half_epsilon(compute))
        if (pushed := self.choice(dividend)) is None:
            pushed = dividend
        result = np.asarray(function(pushed, divisor) + np.nan_to_num(dividend - pushed))
        self.addition(result, origin, dividend)
        return result

    def softmax(self, values: Array, origin: Origin, logits: Array, axis: int) -> None:
        """Eager code rounds only its result, and so does any kernel that has it as one step."""
        compute = self._compute(origin)
        if not self.run:
            return
        unit, terms = self._unit(compute), values.shape[axis] if values.ndim else 1
        of_sum = math.sqrt(terms) * self._accumulator_unit(compute)
        if values.size:  # The sum's error is common to a row, so draw it from one number of each.
            factors = 1 + values.max(axis if values.ndim else None, keepdims=True) / math.pi
            noisy = np.array(factors)
            self._perturb(noisy, FLOAT64, of_sum)
            values *= noisy / factors
        # A tiled pass takes exp(logit - logsumexp), which errs by a ULP of each of those.
        scales = values * np.clip(logits, -_LARGEST_LOGIT, _LARGEST_LOGIT)
        self._perturb(values, compute, _FUNCTION_ERROR * unit, 2 * unit, unit, scales)

    def operand_format(self, operand: Origin, product: Origin, *, in_matrix: bool) -> Format | None:
        """The format to which a factor may yet be rounded before it is used, in a noisy run."""
        self.has_products |= in_matrix
        if not self.run:
            return None
        if not in_matrix:  # A table of constants is cast to the format of what it meets.
            return self._compute(product) if product.inputs and not operand.inputs else None
        found = narrowest([*product, self.precisions.compute if product.inputs else None])
        if product.inputs and product.inputs.bits <= 8:
            found = product.cast or product.inputs
        is_rounded = operand.inputs and found in (operand.cast, self._compute(operand))
        return None if is_rounded else found

    def _remembered(self, shape: tuple[int, ...], find: Callable[[], tuple[Array, int]]) -> Any:
        self._sums_done += 1
        found = self._scales.get((self._sums_done, shape)) or find()
        if found[0].nbytes <= self._room and (self._sums_done, shape) not in self._scales:
            self._scales[self._sums_done, shape] = found
            self._room -= found[0].nbytes
        return found

    def _accumulator_unit(self, compute: Format) -> float:
        self.has_sums, accumulate = True, self.precisions.accumulate
        return _half_epsilon(accumulate) if accumulate else self._unit(compute)

    def sum(
        self,
        values: Array,
        origin: Origin,
        measure: Callable[[], tuple[Array, int]],
        *,
        of_products: bool = False,
        reduction: Reduction | None = None,
    ) -> None:
        """``measure`` gives each sum of the squares of the terms, and the most terms in a sum."""
        compute = self._compute(origin)
        if not self.run:
            return
        truncating = self.precisions.truncating
        if truncating is None:  # Tensor cores run only products of narrow types.
            truncating = (
                self._on_gpu and (narrowest([*origin, compute]) or FLOAT32).fraction_bits <= 10
            )
        truncating = truncating and of_products
        self.has_truncated |= truncating
        unit = self._accumulator_unit(compute)

        def find_scales() -> tuple[Array, int]:
            squares, terms = measure()
            own = np.square(values)
            rounded = (squares + own) / 2  # The mean square of the partial sums, at a guess.
            spread = _ALIKE
            if reduction and unit == _half_epsilon(FLOAT32) and terms >= FEWEST_TERMS and own.size:
                in_order = reduction.loop_squares().reshape(own.shape)
                in_any_order = np.maximum(squares / 2, own / 6)
                rounded = np.where(in_order < math.inf, np.maximum(in_order, in_any_order), rounded)
                spread = min(
                    spread, 2 * terms * unit
                )  # The loop shows any drift of terms further apart.
            scales = np.asarray(np.sqrt(terms * rounded))
            are_alike = own * (1 + spread**2) > terms * squares
            if are_alike.any():  # Equal terms all round one way.
                scales += are_alike * np.abs(values) * (terms / 2)
            if truncating:
                scales += terms * np.sqrt(squares)
            return np.where(scales < math.inf, scales, 0), terms

        scales, terms = self._remembered(values.shape, find_scales)
        if truncating:  # Every sum shrinks, so this error does not average out later.
            values *= 1 + (-1) ** self.run * terms * unit / 2
        self._perturb(values, compute, absolute=unit, scales=scales)

    def running_sum(self, terms: Array, axis: int, origin: Origin) -> None:
        """Perturb the terms, so that each error of a scan lasts to the end of its line."""

        def find_scales() -> tuple[Array, int]:
            squares = np.square(terms.cumsum(axis)) + 2 * np.square(terms).cumsum(axis)
            return np.where(squares < math.inf, np.sqrt(squares), 0), 0

        if self.run:
            unit = self._accumulator_unit(self._compute(origin))
            self._perturb(terms, FLOAT64, 0, 0, unit, self._remembered(terms.shape, find_scales)[0])

    def factors(self, factors: Array, origin: Origin) -> None:
        """Perturb the factors of a long product, each by the rounding of one multiplication."""
        if self.run:
            self._perturb(factors, FLOAT64, 2 * self._accumulator_unit(self._compute(origin)))

    def running_logarithm(self, values: Array, terms: int, origin: Origin) -> None:
        """For a scan that takes the logarithm of a sum of exponentials at each step."""
        compute = self._compute(origin)
        if self.run:
            reach = _FUNCTION_ERROR * math.sqrt(terms) * self._accumulator_unit(compute)
            self._perturb(values, compute, relative=reach, absolute=reach)

    def choice(self, values: Array) -> Array | None:
        """What to decide a comparison, a rounding or a sort on, or None for ``values`` themselves.

        A kernel may decide a close call the other way, which a few runs would seldom show. So the
        noise is widened here, and each second run has the opposite of the one before.
        """
        number, self._choices_done = self._choices_done, self._choices_done + 1
        if not self.run:
            self._choices.append((values.copy(), np.zeros(())))
            return None
        if number >= len(self._choices) or self._choices[number][0].shape != values.shape:
            self._choices_done = len(self._choices)  # An earlier choice led the run another way.
            return None
        exact, largest = self._choices[number]
        if not largest.any() and np.array_equal(values, exact):
            return None
        largest = np.fmax(largest, np.abs(values - exact))
        self._choices[number] = exact, largest
        generator = np.random.default_rng([self._seed, number, (self.run + 1) // 2])
        shares = 2 * generator.random(values.shape, np.float32) - 1
        if self.run >= RUNS - 1:  # By the last pair the largest noise is known, so go all the way.
            shares = np.sign(shares)
        shares = shares * (_PUSH * (-1) ** self.run)
        # Whole numbers come from an earlier choice, such as a floor, and must stay as it made them.
        is_decided = (values == np.rint(values)) & (exact == np.rint(exact))
        return np.where((largest < math.inf) & ~is_decided, exact + shares * largest, values)
