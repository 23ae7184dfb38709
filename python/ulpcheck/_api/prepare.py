"""Validates the arguments of a comparison and builds its job."""

import os
from typing import Any

import numpy as np

from ulpcheck import _core
from ulpcheck._base.arguments import shown, thread_count
from ulpcheck._base.formats import TYPES, ElementType, type_if_named
from ulpcheck._base.region import Region
from ulpcheck._base.tensors import InMemory, Piecewise, Tensor, notes_of
from ulpcheck._base.words import hint_on_axes
from ulpcheck._engine.budget import NO_BUDGET, Budget
from ulpcheck._engine.job import Job, Selector, bounds_of
from ulpcheck._engine.run import run
from ulpcheck._inputs.arrays import as_tensor, as_unmasked_tensor, mask_of
from ulpcheck._rules import Exact, Rule, default_rule, uses_bits

_PATHS = (str, os.PathLike)
_ADDITIVE_MASK = (
    "where looks like an additive attention mask, so just the masked elements were checked; "
    "pass mask == 0 to check the others."
)


def prepare(
    actual: Any,
    expected: Any,
    rule: Rule | None,
    where: Any = None,
    region: Region | None = None,
    cap: Rule | None = None,
    dtype: Any = None,
    threads: int | None = None,
    budget: Budget = NO_BUDGET,
    *,
    probes_zero_output: bool = False,
) -> Job:
    if isinstance(rule, dict):
        raise TypeError("rule must be a rule, but got a dict; check_all takes a rule for each name")
    named = type_if_named(dtype)
    sides, are_plain = (actual, expected), type(actual) is type(expected) is np.ndarray
    if not are_plain and (isinstance(actual, _PATHS) or isinstance(expected, _PATHS)):
        from ulpcheck._inputs.pairing import only_pair

        sides = only_pair(actual, expected, named)
    tensor, reference = as_tensor("actual", sides[0], named), as_tensor("expected", sides[1], named)
    shape = tensor.shape
    notes: tuple[str, ...] = ()
    if type(tensor) is Piecewise or type(reference) is Piecewise:
        notes = notes_of(tensor, reference)
        if getattr(tensor, "skipped", ()) or getattr(reference, "skipped", ()):
            from ulpcheck._inputs.left_out import confirm_skipped_lines

            confirm_skipped_lines(tensor, reference)
    if reference.shape not in (shape, ()):
        raise _different_shapes(tensor, reference, rule)

    if not reference.shape and shape:
        reference = reference.in_memory()

    under_test = tensor.type if named is None else _type_under_test(tensor, named)
    rule = default_rule(under_test.format) if rule is None else _checked_rule("rule", rule)
    if cap is not None:
        _checked_rule("cap", cap)
    if type(expected) in (int, float, complex) and uses_bits(rule):
        reference = _in_type(tensor.type, reference.in_memory())
    if region is not None and not isinstance(region, Region):
        raise TypeError(f"region must be a Region(anchor, shape), but got {shown(region)}")

    selectors = () if are_plain else _common_mask(actual, expected)
    if where is not None:
        selectors += (Selector(mask := _broadcast_mask(where, shape)),)
        if type(mask) is InMemory and mask.type.format.is_float and _seems_additive(mask):
            notes += (_ADDITIVE_MASK,)
    bounds = bounds_of(shape, rule, cap)
    if bounds and named and named.format.is_float:
        _refuse_raw_bits(bounds, named)
    if selectors or bounds:
        notes += notes_of(*(selector.mask for selector in selectors), *bounds)
        notes += tuple(x for member in rule._members() for x in member._cautions_for(under_test))
    job = Job(
        tensor,
        reference,
        rule,
        under_test,
        cap,
        bounds,
        selectors,
        region,
        budget,
        thread_count(threads),
        notes,
        probes_zero_output,
    )
    if not (rule._is_ready and (cap is None or cap._is_ready)):
        from ulpcheck._engine.baseline import with_baselines_measured

        job = with_baselines_measured(job, named)
    return job


def _different_shapes(actual: Tensor, expected: Tensor, rule: Rule | None) -> ValueError:
    from ulpcheck._diagnosis import diagnosed_shapes

    findings = diagnosed_shapes(actual, expected, rule)
    error = ValueError(
        f"actual has shape {actual.shape} but expected has shape {expected.shape}; shapes must "
        "be equal, and only a scalar is broadcast, so reshape one or use numpy.broadcast_to"
        + hint_on_axes(actual.shape, expected.shape)
        + "".join(f"\n{finding.kind}: {finding.text}" for finding in findings)
    )
    vars(error)["_findings"] = findings  # For diagnose, which returns them.
    return error


def _refuse_raw_bits(bounds: tuple[Tensor, ...], named: ElementType) -> None:
    codes = f"uint{8 * named.itemsize}"
    if any(tensor.type.name == codes for tensor in bounds):
        raise TypeError(
            f"the rule's bounds are {codes}, which may be numbers or the bits of {named.name}; "
            "pass them as floats"
        )


def _checked_rule(name: str, rule: object) -> Rule:
    if not isinstance(rule, Rule):
        raise TypeError(
            f"{name} must be a rule, such as Ulp(1) or Close(rtol=1e-3), but got {shown(rule)}"
        )
    return rule


def _type_under_test(tensor: Tensor, named: ElementType) -> ElementType:
    if tensor.type != named and not (tensor.type.format.is_float and named.format.is_float):
        raise TypeError(
            f"dtype is {named.name}, but actual is {tensor.type.name}; pass values in a wider "
            f"float, or raw bits in an unsigned or void type of {8 * named.itemsize} bits"
        )
    return named


def _in_type(element_type: ElementType, constant: InMemory) -> InMemory:
    """Cast a Python number to the tensor's type, if exact, so that its bits can be compared."""
    if constant.type.is_complex and not element_type.is_complex:
        return constant
    if element_type.format.is_float and element_type.itemsize <= 2:  # NumPy may lack the type.
        values, number = element_type.format.values_of_codes(), float(constant.array)
        same = np.isnan(values) if np.isnan(number) else values == number
        codes = np.flatnonzero(same & (np.signbit(values) == np.signbit(number)))
        array = np.asarray(codes[0] if codes.size else 0, f"u{element_type.itemsize}")
    elif element_type.format.bits < 8:
        array = np.asarray(int(np.nan_to_num(constant.array)) % 2**element_type.format.bits, "u1")
    else:
        with np.errstate(all="ignore"):
            array = constant.array.astype(element_type.name.replace("tfloat", "float"))
    converted = InMemory(array, element_type)
    is_inexact = run(Job(converted, constant, Exact(), element_type)).mismatches
    return constant if is_inexact else converted


def _broadcast_mask(where: Any, shape: tuple[int, ...]) -> Tensor:
    mask = as_unmasked_tensor("where", where)
    try:
        return mask.broadcast_to(shape)
    except ValueError:
        raise ValueError(
            f"where has shape {mask.shape}, which does not broadcast to the shape {shape} "
            "of actual; reshape it"
        ) from None


def _seems_additive(mask: InMemory) -> bool:
    """Its first entry that is not zero tells. A verdict stops there."""
    distinct = mask.array[tuple(slice(None if x else 1) for x in mask.array.strides)]
    zero = InMemory(np.zeros(()), TYPES["float64"])
    job = Job(InMemory(np.asarray(distinct), mask.type), zero, Exact(), mask.type, threads=1)
    first = run(job._replace(goal=_core.Goal.verdict)).first
    return first is not None and first.actual.real <= -9000


def _common_mask(actual: object, expected: object) -> tuple[Selector, ...]:
    """A selector that skips the masked elements of NumPy masked arrays. The masks must agree."""
    masks = [mask_of(actual), mask_of(expected)]
    if masks[0] is None and masks[1] is None:
        return ()
    boolean = TYPES["bool"]
    first, second = (InMemory(np.asarray(False) if x is None else x, boolean) for x in masks)
    if first.array.ndim < second.array.ndim:
        first, second = second, first
    if difference := run(Job(first, second, Exact(), boolean)).first:
        raise ValueError(
            f"actual and expected have different masks, first at index {difference.index}; "
            "pass their .data, and select the elements to check with where="
        )
    return (Selector(first, selects_zeros=True),)
