"""Runs a NumPy function in float64 on copies of its arrays, and tells a Rounding of each step."""

import functools
import inspect
import types
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from ulpcheck._base.formats import type_of
from ulpcheck.derive import _numpy_operations as known
from ulpcheck.derive._plain_loop import Reduction
from ulpcheck.derive._rounding import (
    Accuracy,
    Array,
    Format,
    FormatFacts,
    Origin,
    Rounding,
    accuracy_with_constant,
    merged,
    unmodelled,
)
from ulpcheck.derive._trees import leaves_of, map_leaves

Options = dict[str, Any]


def run_with_numpy(reference: Callable[..., Any], inputs: Any, rounding: Rounding) -> Any:
    """The outputs of one run, as plain arrays."""

    def track(leaf: Any) -> Any:
        if not isinstance(leaf, np.ndarray | np.generic):
            return leaf
        format = _float_format(leaf.dtype)
        tracked = Tracked(_widened(leaf).copy(), rounding, [Origin(format)])
        if format and (narrower := rounding.narrows_input(format)):
            rounding.cast(tracked.array, narrower)
        return tracked

    def output(leaf: Any) -> Any:
        if isinstance(leaf, Tracked):  # The rule allows for the last rounding by itself.
            return leaf.array if leaf.uncast is None else leaf.uncast
        return leaf

    outputs = _rebound(reference, _tracking_numpy(rounding))(*map_leaves(track, inputs))
    return map_leaves(output, outputs, plain=True)


def _float_format(dtype: Any) -> Format | None:
    found = type_of(np.dtype(dtype))
    return found.format if found and found.format.is_float else None


def _widened(values: Any) -> Array:
    array = np.asarray(values)
    if array.dtype.kind == "c":
        raise unmodelled("NumPy's complex numbers", "write it with real ones")
    return array.astype(np.float64, copy=False) if _float_format(array.dtype) else array


def _tracking_numpy(rounding: Rounding) -> types.ModuleType:
    """NumPy, but for the functions that make arrays, which no argument can override."""
    module = types.ModuleType("numpy")
    vars(module).update(vars(np))

    def tracking(make: Callable[..., Any]) -> Callable[..., Any]:
        def made(*arguments: Any, **options: Any) -> Any:
            return _apply(rounding, make, make.__name__, arguments, options)

        return made

    vars(module).update({name: tracking(getattr(np, name)) for name in known.CONSTRUCTORS})

    def finfo(dtype: Any) -> Any:
        facts = np.finfo(dtype)
        return FormatFacts(facts) if rounding.widens_inputs and facts.bits == 64 else facts

    vars(module).update(finfo=finfo)
    return module


def _rebound(function: Any, numpy: types.ModuleType) -> Any:
    """A copy of a function, and of the others in its module, that sees this in place of NumPy."""
    if isinstance(function, functools.partial):
        return functools.partial(
            _rebound(function.func, numpy), *function.args, **function.keywords
        )
    if not isinstance(function, types.FunctionType):
        return function
    scope = dict(function.__globals__)

    def copy(x: types.FunctionType) -> types.FunctionType:
        copied = types.FunctionType(x.__code__, scope, x.__name__, x.__defaults__, x.__closure__)
        copied.__kwdefaults__ = x.__kwdefaults__
        return copied

    for name, value in function.__globals__.items():
        if value is np:
            scope[name] = numpy
        elif isinstance(value, types.FunctionType) and value.__globals__ is function.__globals__:
            scope[name] = copy(value)
    return copy(function)


class Tracked(NDArrayOperatorsMixin):
    """It is no subclass of ndarray, which could be computed on unseen."""

    def __init__(self, array: Array, rounding: Rounding, origin: list[Origin]) -> None:
        self.array, self.rounding = array, rounding
        self.origin = origin  # One entry, which is shared with the views of the array.
        self.uncast: Array | None = None

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *arguments: Any, **options: Any) -> Any:
        name = ufunc.__name__ if method == "__call__" else f"{ufunc.__name__}.{method}"
        return _apply(self.rounding, getattr(ufunc, method), name, arguments, options)

    def __array_function__(
        self, function: Any, kinds: Any, arguments: Any, options: Options
    ) -> Any:
        return _apply(self.rounding, function, function.__name__, arguments, dict(options))

    def __array__(self, dtype: Any = None, copy: Any = None) -> Array:
        if self.array.dtype.kind != "f":
            return np.array(self.array, dtype)
        raise unmodelled(
            "a conversion to a plain NumPy array, which another library, a type such as "
            "numpy.float32(x), or an assignment into a plain array makes",
            "use NumPy's functions and astype, and make arrays with numpy.zeros_like",
        )

    def __getattr__(self, name: str) -> Any:
        if name in ("shape", "ndim", "size", "dtype", "strides", "itemsize", "item", "tolist"):
            return getattr(self.array, name)
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(f"'ndarray' object has no attribute {name!r}")
        if name in ("T", "mT", "real"):
            return _apply(self.rounding, lambda x: getattr(x, name), "transpose", (self,), {})
        return lambda *x, **options: _apply(
            self.rounding, getattr(np.ndarray, name), name, (self, *x), options
        )

    def __getitem__(self, index: Any) -> Any:
        return _apply(self.rounding, np.ndarray.__getitem__, "take", (self, index), {})

    def __setitem__(self, index: Any, values: Any) -> None:
        _apply(self.rounding, np.ndarray.__setitem__, "put", (self, index, values), {})

    def __iter__(self) -> Iterator[Any]:
        return (self[i] for i in range(len(self)))

    def __len__(self) -> int:
        return len(self.array)

    def __bool__(self) -> bool:
        return bool(self.array)

    def __float__(self) -> float:
        return float(self.array)

    def __int__(self) -> int:
        return int(self.array)

    def __index__(self) -> int:
        return self.array.__index__()

    def __repr__(self) -> str:
        return repr(self.array)


def _plain(leaf: Any) -> Any:
    if isinstance(leaf, Tracked):
        return leaf.array
    return _widened(leaf) if isinstance(leaf, np.ndarray | np.floating) else leaf


def _is_float(leaf: Any) -> bool:
    return isinstance(leaf, np.ndarray) and leaf.dtype.kind == "f"


def _apply(rounding: Rounding, function: Any, name: str, given: Any, options: Options) -> Any:
    if name in known.DECOMPOSITIONS and rounding.takes_formula_for(f"numpy.{name}"):
        formula = known.DECOMPOSITIONS[name]
        try:
            inspect.signature(formula).bind(*given, **options)
        except TypeError:
            raise unmodelled(f"numpy.{name} with these arguments") from None
        return formula(*given, **options)
    if (target := options.pop("out", None)) is not None:
        (target,) = leaves_of(target)
        where = options.pop("where", True)
        result = _apply(rounding, function, name, given, options)
        if not isinstance(target, Tracked):  # The user's own array must stay as it is.
            target = Tracked(_widened(target).copy(), rounding, [Origin()])
        _apply(rounding, np.copyto, "copyto", (target, result), {"where": where})
        return target

    tracked = [x for x in leaves_of((given, options)) if isinstance(x, Tracked)]
    origin = merged(x.origin[0] for x in tracked)
    arguments, options = map_leaves(_plain, (given, options))
    if name in known.CASTS and (found := _cast(rounding, name, given, options, origin)) is not None:
        return found
    if options.get("dtype") is not None and _float_format(options["dtype"]):
        options["dtype"] = np.float64
    if name in known.PRODUCTS or name in known.ADDITIONS or name == "multiply":
        arguments = [_operand(rounding, x, origin, name in known.PRODUCTS) for x in given]
    if name in known.WRITES:
        if not isinstance(given[0], Tracked):
            raise unmodelled(f"numpy.{name} into a plain array", "make it with numpy.zeros_like")
        given[0].origin[0], given[0].uncast = origin, None

    def track(leaf: Any) -> Any:
        if not isinstance(leaf, np.ndarray | np.generic):
            return leaf
        array = _widened(leaf)
        base = next((x for x in tracked if np.may_share_memory(array, x.array)), None)
        return Tracked(array, rounding, [origin] if base is None else base.origin)

    result = _compute(
        rounding, functools.partial(function, **options), name, arguments, options, origin
    )
    return map_leaves(track, tuple(result) if isinstance(result, tuple) else result)


def _cast(
    rounding: Rounding, name: str, given: Any, options: Options, origin: Origin
) -> Tracked | None:
    """None if the call converts no tracked array to a stated type."""
    asked = options.get("dtype", given[1] if len(given) > 1 else None)
    if asked is None or not isinstance(given[0], Tracked):
        return None
    source = given[0].array
    if format := _float_format(asked):
        result = Tracked(source.astype(np.float64), rounding, [origin.after_cast(format)])
        result.uncast = result.array.copy() if format.bits < 32 else None
        rounding.cast(result.array, format)
        return result
    decided = source if np.dtype(asked) == bool else _choice(rounding, source)
    return Tracked(decided.astype(asked), rounding, [origin])


def _operand(rounding: Rounding, given: Any, product: Origin, in_matrix: bool) -> Any:
    operand = _plain(given)
    origin = given.origin[0] if isinstance(given, Tracked) else Origin()
    if _is_float(operand) and (
        format := rounding.operand_format(origin, product, in_matrix=in_matrix)
    ):
        rounding.cast(operand := operand.copy(), format)
    return operand


def _choice(rounding: Rounding, values: Array) -> Array:
    pushed = rounding.choice(values) if _is_float(values) else None
    return values if pushed is None else pushed


def _compute(
    rounding: Rounding, run: Any, name: str, arguments: Any, options: Options, origin: Origin
) -> Any:
    """The result of an operation on plain arrays, with its noise."""
    floats = [x for x in leaves_of(arguments) if _is_float(x)]
    if name in known.EXACT or name in known.DECOMPOSITIONS:
        return run(*arguments)
    if name in known.STEPS:
        return run(_choice(rounding, arguments[0]), *arguments[1:])
    if name == "searchsorted":
        return run(arguments[0], _choice(rounding, arguments[1]), *arguments[2:])
    if name in known.COMPARISONS:
        result = run(*arguments)
        if not floats:
            return result
        difference = np.asarray(arguments[0] - arguments[1])
        return np.where(np.isnan(difference), result, run(_choice(rounding, difference), 0))
    if name in known.REMAINDERS and floats:
        return rounding.remainder(run, arguments[0], arguments[1], origin)
    if name in known.RUNNING and floats:
        terms = arguments[0].copy()
        axis = options.get(
            "axis", arguments[1] if len(arguments) > 1 else 0 if "." in name else None
        )
        if name not in ("cumsum", "add.accumulate"):
            rounding.factors(terms, origin)
        else:
            rounding.running_sum(terms.reshape(-1) if axis is None else terms, axis or 0, origin)
        rounding.function(
            result := np.asarray(run(terms, *arguments[1:])), origin, Accuracy.APPROXIMATE
        )
        return result
    if name in known.SUMS or name in known.PRODUCTS:
        return _sum(rounding, run, name, arguments, options, origin)

    if not (is_known := name in known.FUNCTIONS or name in known.ADDITIONS) and floats:
        raise unmodelled(f"numpy.{name}")
    result = run(*arguments)
    if not any(
        isinstance(x, np.ndarray | np.generic) and x.dtype.kind not in "biu"
        for x in leaves_of(result)
    ):
        return result
    if not is_known or isinstance(result, tuple):
        raise unmodelled(f"numpy.{name}")
    result = _widened(result)
    second = arguments[:1] if name == "multiply" and np.isscalar(arguments[0]) else arguments[1:2]
    if name in known.ADDITIONS:
        rounding.addition(result, origin, max(floats, key=np.size, default=result))
    elif accuracy := accuracy_with_constant(name, known.FUNCTIONS[name], *second):
        rounding.function(result, origin, accuracy, *second)
    return result


def _sum(
    rounding: Rounding, run: Any, name: str, arguments: Any, options: Options, origin: Origin
) -> Any:
    def of_each(change: Callable[[Array], Array]) -> Any:
        return [change(x) if _is_float(x) else x for x in arguments]

    if name == "add.at":  # It works in place, so add to a copy until the noise is in.
        target, add = arguments[0], run

        def run(x: Array, *rest: Any) -> Array:
            add(total := x.copy(), *rest)
            return total

    result = np.array(run(*arguments))

    def measure() -> tuple[Array, int]:
        squares = np.asarray(run(*of_each(np.square)))
        if name in ("matmul", "dot"):
            return squares, np.shape(arguments[0])[-1] if np.ndim(arguments[0]) else 1
        if name == "mean":
            terms = max(np.size(arguments[0]) // max(result.size, 1), 1)
            return squares / terms, terms
        return squares, int(np.abs(run(*of_each(np.ones_like))).max(initial=1))

    reduction = None
    if name in ("sum", "mean") and options.keys() <= {"axis", "dtype", "keepdims"}:
        axes = options.get("axis", arguments[1] if len(arguments) > 1 else None)
        reduction = Reduction(np.asarray(arguments[0]), axes, name == "mean")
    if _is_float(result):
        is_product = name in known.PRODUCTS
        rounding.sum(result, origin, measure, of_products=is_product, reduction=reduction)
    if name != "add.at":
        return result
    target[...] = result
    return None
