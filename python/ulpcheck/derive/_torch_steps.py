"""Runs one basic operation of torch, and has a Rounding add its noise."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch

from ulpcheck.derive import _torch_operations as known
from ulpcheck.derive._plain_loop import Reduction
from ulpcheck.derive._rounding import (
    Accuracy,
    Array,
    Origin,
    Rounding,
    accuracy_with_constant,
)
from ulpcheck.derive._torch_twins import Twins, array_of, floats_in, is_inexact
from ulpcheck.derive._trees import leaves_of

Tensor = torch.Tensor


class Step(NamedTuple):
    name: str
    operation: Any
    arguments: tuple[Any, ...]
    options: dict[str, Any]
    origin: Origin
    rounding: Rounding
    twins: Twins

    def run(self, *first: Any) -> Any:
        """With these in place of its first arguments."""
        arguments = *first, *self.arguments[len(first) :]
        return self.twins.memory.result_of(self.name, self.operation, *arguments, **self.options)

    def rounded(self, operand: Any, *, in_matrix: bool) -> Any:
        if not isinstance(operand, Tensor) or not operand.is_floating_point():
            return operand
        own = self.twins.origin_of(operand)
        if format := self.rounding.operand_format(own, self.origin, in_matrix=in_matrix):
            self.rounding.cast(array_of(operand := self.twins.memory.copy(operand)), format)
        return operand


def choice_of(values: Tensor, rounding: Rounding) -> Tensor:
    pushed = rounding.choice(array_of(values))
    return values if pushed is None else torch.from_numpy(pushed)


def _function(step: Step) -> Any:
    factors = step.arguments[: 2 if step.name == "mul" else 0]
    result = step.run(*(step.rounded(x, in_matrix=False) for x in factors))
    if accuracy := accuracy_with_constant(
        step.name, known.FUNCTIONS[step.name], *step.arguments[1:2]
    ):
        step.rounding.function(array_of(result), step.origin, accuracy, *step.arguments[1:2])
    return result


def _gated(step: Step) -> Any:
    step.rounding.gated(array_of(result := step.run()), step.origin, array_of(step.arguments[0]))
    return result


def _addition(step: Step) -> Any:
    operand = max(floats_in(step.arguments[:2]), key=Tensor.numel)
    terms = [step.rounded(x, in_matrix=False) for x in step.arguments[:2]]
    result, factor = step.run(*terms), step.options.get("alpha", 1)
    step.rounding.addition(array_of(result), step.origin, array_of(operand), factor)
    return result


def _comparison(step: Step) -> Any:
    difference = step.arguments[0] - step.arguments[1]
    if (pushed := choice_of(difference, step.rounding)) is difference:
        return step.run()
    return torch.where(difference.isnan(), step.run(), getattr(torch, step.name)(pushed, 0))


def _jump(step: Step) -> Any:
    return step.run(choice_of(step.arguments[0], step.rounding))


def _remainder(step: Step) -> Any:
    dividend, divisor = (array_of(x) if isinstance(x, Tensor) else x for x in step.arguments[:2])
    function = np.fmod if step.name == "fmod" else np.remainder
    return torch.from_numpy(step.rounding.remainder(function, dividend, divisor, step.origin))


def _selection(step: Step) -> Any:
    result = step.run()
    return (result[0], _jump(step)[1]) if isinstance(result, tuple) else result


def _relu(step: Step) -> Any:
    """Its gradient reads only the result, which must therefore show the choice."""
    (x,) = step.arguments
    pushed = choice_of(x, step.rounding) if x.requires_grad else x
    return step.run(x if pushed is x else x.copysign(pushed))


def _sum(step: Step) -> Any:
    name, (first, *_), result = step.name, step.arguments, step.run()

    def of_each(change: Callable[[Tensor], Tensor]) -> Any:
        changed = (
            change(x) if isinstance(x, Tensor) and is_inexact(x.dtype) else x
            for x in step.arguments
        )
        alpha = {"alpha": step.options["alpha"] ** 2} if "alpha" in step.options else {}
        return step.operation(*changed, **step.options | alpha)

    def measure() -> tuple[Array, int]:
        squares = array_of(of_each(step.twins.memory.square))
        terms = first.numel() // max(result.numel(), 1)
        if name in known.INTERPOLATIONS:  # A weight errs too where it is zero or negative.
            squares = np.abs(squares)
            squares += squares.mean(tuple(range(2, squares.ndim)), keepdims=True)
        if name == "mean":
            return squares / max(terms, 1), terms
        if name in ("avg_pool2d", "avg_pool3d"):
            terms = max(step.arguments[1]) ** int(name[-2])
        elif name in known.INTERPOLATIONS:  # Their weights err by a ULP of a coordinate.
            terms = 4 * max(*result.shape[2:], *first.shape[2:]) ** 2
        elif name not in ("sum", "nansum") and result.numel():
            terms = max(terms, int(of_each(torch.ones_like).max()))
        return squares, max(terms, 2)

    reduction = None
    if name in ("sum", "mean"):
        axes = step.arguments[1] if len(step.arguments) > 1 else None
        reduction = Reduction(array_of(first), axes or None, name == "mean")
    step.rounding.sum(array_of(result), step.origin, measure, reduction=reduction)
    return result


def _product(step: Step) -> Any:
    arguments = step.arguments
    if step.name == "convolution" and (bias := arguments[2]) is not None:
        result = _product(step._replace(arguments=(*arguments[:2], None, *arguments[3:])))
        bias = bias.reshape(-1, *[1] * (result.ndim - 2))
        step.rounding.addition(array_of(result.add_(bias)), step.origin, array_of(bias))
        return result
    count = 3 if step.name == "convolution_backward" else 2
    operands = [step.rounded(x, in_matrix=True) for x in arguments[:count]]
    result = step.run(*operands)
    square = step.twins.memory.square
    squares = functools.cache(lambda: list(leaves_of(step.run(*map(square, operands)))))

    def measure(number: int) -> tuple[Array, int]:
        return array_of(squares()[number]), known.PRODUCTS[step.name](*arguments)[number]

    for number, found in enumerate(leaves_of(result)):
        if found is not None:
            step.rounding.sum(
                array_of(found), step.origin, functools.partial(measure, number), of_products=True
            )
    return result


def _scan(step: Step) -> Any:
    terms = step.twins.memory.copy(step.arguments[0])
    if step.name != "cumsum":
        step.rounding.factors(array_of(terms), step.origin)
    elif terms.ndim:
        step.rounding.running_sum(array_of(terms), step.arguments[1], step.origin)
    step.rounding.function(array_of(result := step.run(terms)), step.origin, Accuracy.APPROXIMATE)
    return result


def _scan_of_exponentials(step: Step) -> Any:
    result = step.run()
    terms = result.shape[step.arguments[1]] if result.ndim else 1
    step.rounding.running_logarithm(array_of(result), terms, step.origin)
    return result


def _softmax(step: Step) -> Any:
    step.rounding.softmax(
        array_of(result := step.run()), step.origin, array_of(step.arguments[0]), step.arguments[1]
    )
    return result


def _softmax_gradient(step: Step) -> Any:
    """Tiled attention gets the row's term from another sum, so that it does not cancel exactly."""
    upstream, weights, axis = step.arguments[:3]
    row_term = upstream.square().mean(axis, keepdim=True).sqrt().nan_to_num(0, 0)
    scales = weights * (upstream.abs() + row_term) * 8
    step.rounding.addition(array_of(result := step.run()), step.origin, array_of(scales))
    return result


FOR_COMPLEX_TOO: dict[str, Callable[[Step], Any]] = {
    **dict.fromkeys(known.FUNCTIONS, _function),
    **dict.fromkeys(known.ADDITIONS, _addition),
}
MODELS = FOR_COMPLEX_TOO | {
    **dict.fromkeys(known.GATED, _gated),
    **dict.fromkeys(known.COMPARISONS, _comparison),
    **dict.fromkeys(known.STEPS, _jump),
    **dict.fromkeys(known.SELECTIONS, _selection),
    **dict.fromkeys(known.SUMS, _sum),
    **dict.fromkeys(known.PRODUCTS, _product),
    **dict.fromkeys(["cumsum", "cumprod", "prod"], _scan),
    **dict.fromkeys(["logcumsumexp", "_logcumsumexp"], _scan_of_exponentials),
    **dict.fromkeys(["_softmax", "_safe_softmax"], _softmax),
    "_softmax_backward_data": _softmax_gradient,
    **dict.fromkeys(["remainder", "fmod"], _remainder),
    "relu": _relu,
}
