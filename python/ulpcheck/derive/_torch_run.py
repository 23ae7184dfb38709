"""Runs a torch function in float64 on copies of its tensors, and tells a Rounding of each step."""

import contextlib
import functools
import importlib
import threading
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

from ulpcheck._base.formats import type_named
from ulpcheck._inputs.arrays import as_tensor
from ulpcheck.derive import _torch_operations as known
from ulpcheck.derive._rounding import (
    FLOAT32,
    Accuracy,
    Array,
    FormatFacts,
    Origin,
    Rounding,
    accuracy_with_constant,
    merged,
    unmodelled,
)
from ulpcheck.derive._trees import leaves_of, map_leaves

Tensor = torch.Tensor
Options = dict[str, Any]

_SETTINGS = threading.RLock()
_LEAVING_TORCH = (Tensor.numpy, Tensor.__array__, Tensor.__dlpack__)


def _is_inexact(dtype: torch.dtype) -> bool:
    return dtype.is_floating_point or dtype.is_complex


def _widened(dtype: torch.dtype) -> torch.dtype:
    return torch.complex128 if dtype.is_complex else torch.float64 if _is_inexact(dtype) else dtype


def _floats_in(tree: Any) -> list[Tensor]:
    return [x for x in leaves_of(tree) if isinstance(x, Tensor) and _is_inexact(x.dtype)]


def _storage(tensor: Tensor) -> int:
    return int(tensor.untyped_storage()._cdata)


def _array(tensor: Tensor) -> Array:
    return tensor.numpy(force=True)


class TorchRun(TorchDispatchMode):
    """Sees each operation below autograd, so those of a backward pass too."""

    def __init__(self, reference: Callable[..., Any], inputs: Any, rounding: Rounding) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._reference, self._inputs, self.rounding = reference, inputs, rounding
        self._copies: dict[int, tuple[Tensor, Tensor]] = {}  # By id: a user's tensor, and its copy.
        self._twins: dict[int, Tensor] = {}  # By id: what stands for a user's tensor in this run.
        self._origins: dict[int, Origin] = {}  # For each storage of this run.
        self._written: set[int] = set()
        self._decomposing: list[Any] = []
        self._is_paused = False

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # The guard against torch.compile takes seconds to import.

    def __call__(self) -> Any:
        """The outputs of one run, as NumPy arrays."""
        self._copies = {
            k: x for k, x in self._copies.items() if _storage(x[1]) not in self._written
        }
        self._twins, self._origins, self._written = {}, {}, set()
        inputs = self.with_twins(self._inputs)
        with self._in_float64(), sdpa_kernel(SDPBackend.MATH), self, _Calls(self):
            outputs = self._reference(*inputs)
        return map_leaves(self._output, self.with_twins(outputs), plain=True)

    @contextlib.contextmanager
    def _in_float64(self) -> Iterator[None]:
        """These two settings belong to the whole process, so one thread at a time changes them."""

        def guarded_finfo(*arguments: Any) -> Any:
            facts = finfo(*arguments)
            is_the_reference = torch._C._is_torch_function_mode_enabled()
            is_widened = facts.bits == 64 and self.rounding.widens_inputs
            return FormatFacts(facts) if is_the_reference and is_widened else facts

        with _SETTINGS:
            default, finfo = torch.get_default_dtype(), torch.finfo
            torch.set_default_dtype(torch.float64)
            vars(torch).update(finfo=guarded_finfo)
            try:
                yield
            finally:
                torch.set_default_dtype(default)
                vars(torch).update(finfo=finfo)

    def _output(self, leaf: Any) -> Any:
        if not isinstance(leaf, Tensor):
            return leaf
        # The rule allows for the last rounding by itself.
        return _array(leaf if _storage(leaf) in self._written else getattr(leaf, "_uncast", leaf))

    def with_twins(self, tree: Any) -> Any:
        return map_leaves(self._twin, tree)

    def _twin(self, leaf: Any) -> Any:
        """Inputs, weights and buffers are replaced, so that the run cannot change them."""
        if not isinstance(leaf, Tensor):
            return leaf
        if id(leaf) in self._twins:
            return self._twins[id(leaf)]
        if leaf.is_cpu and leaf.layout == torch.strided and _storage(leaf) in self._origins:
            return leaf
        with self._paused(), torch._C.DisableTorchFunction():
            if id(leaf) not in self._copies:
                as_tensor("a tensor of the reference", leaf)  # It names what cannot be read.
                copy = leaf.detach().cpu().to(_widened(leaf.dtype), copy=True)
                self._copies[id(leaf)] = leaf, copy
            twin = self._copies[id(leaf)][1].detach()
            format = type_named(leaf.dtype).format if _is_inexact(leaf.dtype) else None
            if format and (narrower := self.rounding.narrows_input(format)):
                self.rounding.cast(_array(twin := twin.clone()), narrower)
            self._origins[_storage(twin)] = Origin(format)
            self._twins[id(leaf)] = twin.requires_grad_(leaf.requires_grad)
        return twin

    @contextlib.contextmanager
    def _paused(self) -> Iterator[None]:
        was_paused, self._is_paused = self._is_paused, True
        try:
            yield
        finally:
            self._is_paused = was_paused

    def __torch_dispatch__(
        self, operation: Any, types: Any, arguments: Any = (), options: Options | None = None
    ) -> Any:
        options = dict(options or {})
        if self._is_paused:
            return operation(*arguments, **options)
        with torch._C.DisableTorchFunction():
            name = _name_of(operation)
            if name == "lift_fresh":  # Its memory may be that of a user's NumPy array.
                result = arguments[0].to("cpu", _widened(arguments[0].dtype), copy=True)
                self._origins[_storage(result)] = Origin()
                return result
            arguments, options = self.with_twins((arguments, options))
            if operation.is_view and name != "view" and not _is_composite(operation):
                return operation(*arguments, **options)
            return self._apply(operation, name, arguments, options)

    def _apply(self, operation: Any, name: str, arguments: Any, options: Options) -> Any:
        floats = _floats_in((arguments, options))
        origin = merged(self._origins[_storage(x)] for x in floats)
        asked = options.get("dtype")
        if asked is not None:
            options["dtype"] = _widened(asked)
        if options.get("device") is not None:
            options["device"] = torch.device("cpu")
        if name == "_to_copy":
            return self._cast(arguments[0], asked, origin, options)
        if operation is torch.ops.aten.view.dtype and (floats or _is_inexact(arguments[1])):
            raise unmodelled("a view of the bits of floats", "use arithmetic")

        name = known.kind_of_reduction(name, arguments, options)
        result = self._compute(operation, name, arguments, options, origin, bool(floats))
        if result is NotImplemented:
            return self._decomposed(operation, arguments, options)
        for found in leaves_of(result):
            if isinstance(found, Tensor):
                storage = _storage(found)
                if operation._schema.is_mutable:
                    self._written.add(storage)
                if not operation.is_view:
                    self._origins[storage] = origin
        return result

    def _compute(
        self,
        operation: Any,
        name: str,
        arguments: Any,
        options: Options,
        origin: Origin,
        has_floats: bool,
    ) -> Any:
        if torch.Tag.nondeterministic_seeded in operation.tags and not _is_composite(operation):
            raise unmodelled(
                f"{operation}, which is random",
                "call .eval() on a module, or pass the random numbers as an input",
            )
        if name in known.EXACT or name == "view":
            return operation(*arguments, **options)
        if not has_floats and not _is_composite(operation):
            result = operation(*arguments, **options)
            for found in _floats_in(result):
                accuracy = known.FUNCTIONS.get(name, Accuracy.ROUNDED)
                self.rounding.function(_array(found), origin, accuracy)
            return result
        if "out" in options or operation.overloadpacket.__name__ == f"{_name_of(operation)}_":
            target = options.pop("out") if "out" in options else arguments[0]
            functional = getattr(torch.ops.aten, _name_of(operation), None)
            if functional is None or not isinstance(target, Tensor):
                raise unmodelled(str(operation))
            with self:
                result = functional(*arguments, **options)
            return (target if target.numel() else target.resize_(result.shape)).copy_(result)
        if operation in known.DECOMPOSITIONS or operation.is_view:
            return NotImplemented
        return self._basic(operation, name, arguments, options, origin)

    def _basic(
        self, operation: Any, name: str, arguments: Any, options: Options, origin: Origin
    ) -> Any:
        """The result of an operation that has a model of its own, with its noise."""
        run, rounding = functools.partial(operation, **options), self.rounding
        result: Any
        if name in known.FUSED:
            result = self._fused(operation, arguments, options, origin)
        elif name in known.FUNCTIONS:
            result = run(*arguments)
            if accuracy := accuracy_with_constant(name, known.FUNCTIONS[name], *arguments[1:2]):
                rounding.function(_array(result), origin, accuracy)
        elif name in known.ADDITIONS:
            result = run(*arguments)
            operand = max(_floats_in(arguments[:2]), key=Tensor.numel)
            rounding.addition(_array(result), origin, _array(operand))
        elif any(x.is_complex() for x in _floats_in(arguments)):
            raise unmodelled(f"{operation} on complex numbers", "write it with real ones")
        elif name in known.COMPARISONS:
            result = run(*arguments)
            difference = arguments[0] - arguments[1]
            if (pushed := self._choice(difference)) is not difference:
                result = torch.where(difference.isnan(), result, getattr(torch, name)(pushed, 0))
        elif name in known.STEPS:
            result = run(self._choice(arguments[0]), *arguments[1:])
        elif name in known.SELECTIONS:
            result = run(*arguments)
            if isinstance(result, tuple):
                result = result[0], run(self._choice(arguments[0]), *arguments[1:])[1]
        elif name == "relu":  # Its gradient reads only the result, which must show the choice.
            pushed = self._choice(x := arguments[0]) if arguments[0].requires_grad else arguments[0]
            result = run(*arguments) if pushed is arguments[0] else run(x.copysign(pushed))
        elif name in known.SUMS:
            result = self._sum(operation, name, arguments, options, origin)
        elif name in known.PRODUCTS:
            result = self._product(run, name, arguments, origin)
        elif name in ("cumsum", "cumprod", "prod"):
            terms = arguments[0].clone()
            if name != "cumsum":
                rounding.factors(_array(terms), origin)
            elif terms.ndim:
                rounding.running_sum(_array(terms), arguments[1], origin)
            rounding.function(
                _array(result := run(terms, *arguments[1:])), origin, Accuracy.APPROXIMATE
            )
        elif name == "_logcumsumexp" or name == "logcumsumexp":
            result = run(*arguments)
            rounding.running_logarithm(
                _array(result), result.shape[arguments[1]] if result.ndim else 1, origin
            )
        else:
            return NotImplemented
        return result

    def _fused(self, operation: Any, arguments: Any, options: Options, origin: Origin) -> Tensor:
        storages = {x: self._origins[x] for x in map(_storage, _floats_in(arguments))}
        self._origins.update(dict.fromkeys(storages, self.rounding.fused(origin)))
        result: Tensor = self._decomposed(operation, arguments, options)
        self._origins.update(storages)
        if operation is torch.ops.aten._softmax.default:
            self.rounding.softmax(_array(result), origin, _array(arguments[0]))
            return result
        self.rounding.function(_array(result), origin, Accuracy.ROUNDED)
        return result

    def _choice(self, values: Tensor) -> Tensor:
        pushed = self.rounding.choice(_array(values))
        return values if pushed is None else torch.from_numpy(pushed)

    def _cast(
        self, source: Tensor, asked: torch.dtype | None, origin: Origin, options: Options
    ) -> Tensor:
        copy = functools.partial(torch.ops.aten._to_copy.default, **options)
        if asked is None or asked == torch.bool:
            result = copy(source)
        elif not _is_inexact(asked):
            result = copy(self._choice(source) if source.is_floating_point() else source)
        else:
            result, format = copy(source), type_named(asked).format
            self.rounding.cast(_array(result), format)
            if source.dtype == result.dtype and not FLOAT32.fraction_bits <= format.fraction_bits:
                result._uncast = source.clone()
            origin = origin.after_cast(format)
        self._origins[_storage(result)] = origin
        return result  # type: ignore[no-any-return]

    def _sum(
        self, operation: Any, name: str, arguments: Any, options: Options, origin: Origin
    ) -> Tensor:
        result: Tensor = operation(*arguments, **options)

        def of_each(change: Callable[[Tensor], Tensor]) -> Any:
            changed = (
                change(x) if isinstance(x, Tensor) and _is_inexact(x.dtype) else x
                for x in arguments
            )
            alpha = {"alpha": options["alpha"] ** 2} if "alpha" in options else {}
            return operation(*changed, **options | alpha)

        def measure() -> tuple[Array, int]:
            squares = _array(of_each(torch.square))
            terms = arguments[0].numel() // max(result.numel(), 1)
            if name == "mean":
                return squares / max(terms, 1), terms
            if name == "avg_pool2d" or name == "avg_pool3d":
                terms = max(arguments[1]) ** int(name[-2])
            elif name in known.INTERPOLATIONS:  # Their weights err by a ULP of a coordinate.
                terms = 4 * max(*result.shape[2:], *arguments[0].shape[2:]) ** 2
            elif name not in ("sum", "nansum") and result.numel():
                terms = max(terms, int(of_each(torch.ones_like).max()))
            return squares, max(terms, 2)

        self.rounding.sum(_array(result), origin, measure)
        return result

    def _product(self, run: Callable[..., Any], name: str, arguments: Any, origin: Origin) -> Any:
        if name == "convolution" and (bias := arguments[2]) is not None:
            result = self._product(run, name, (*arguments[:2], None, *arguments[3:]), origin)
            bias = bias.reshape(-1, *[1] * (result.ndim - 2))
            self.rounding.addition(_array(result.add_(bias)), origin, _array(bias))
            return result
        count = 3 if name == "convolution_backward" else 2
        operands, rest = list(arguments[:count]), arguments[count:]
        for number, operand in enumerate(operands):
            if format := self.rounding.operand_format(self._origins[_storage(operand)], origin):
                operands[number] = operand.clone()
                self.rounding.cast(_array(operands[number]), format)
        result = run(*operands, *rest)
        squares = functools.cache(lambda: list(leaves_of(run(*map(torch.square, operands), *rest))))
        for number, (found, terms) in enumerate(
            zip(leaves_of(result), known.PRODUCTS[name](*arguments), strict=True)
        ):
            if found is not None:
                self.rounding.sum(
                    _array(found),
                    origin,
                    lambda number=number, terms=terms: (_array(squares()[number]), terms),  # type: ignore[misc]
                    of_products=True,
                )
        return result

    def _decomposed(self, operation: Any, arguments: Any, options: Options) -> Any:
        formula = known.DECOMPOSITIONS.get(operation)
        if formula is None and operation.namespace == "prims":
            formula = getattr(operation, "impl_aten", None)
        if formula is None and _is_composite(operation):
            formula = functools.partial(
                operation._op_dk, torch._C.DispatchKey.CompositeImplicitAutograd
            )
        if formula is None:
            formula = importlib.import_module("torch._decomp").decomposition_table.get(operation)
        is_circular = self._decomposing.count(operation) > 2
        if formula is None or is_circular or _name_of(operation) in known.NOT_DECOMPOSED:
            raise unmodelled(str((self._decomposing or [operation])[0]))
        self._decomposing.append(operation)
        try:
            with self:
                result = formula(*arguments, **options)
        finally:
            self._decomposing.pop()
        if result is NotImplemented:
            raise unmodelled(str(operation))
        return result


@functools.cache
def _name_of(operation: Any) -> str:
    """Without the mark of an in-place operation. Other libraries' operations keep their prefix."""
    name: str = operation.overloadpacket.__name__
    if operation.namespace != "aten":
        return f"{operation.namespace}.{name}"
    return name if name.endswith("__") else name.removesuffix("_")


@functools.cache
def _is_composite(operation: Any) -> bool:
    key = torch._C.DispatchKey.CompositeImplicitAutograd
    return torch._C._dispatch_has_kernel_for_dispatch_key(operation.name(), key)


class _Calls(TorchFunctionMode):
    """Sees each call above autograd, which must differentiate the twins and not the originals."""

    def __init__(self, run: TorchRun) -> None:
        self._run = run

    def __torch_function__(
        self, function: Any, types: Any, arguments: Any = (), options: Options | None = None
    ) -> Any:
        arguments, options = self._run.with_twins((arguments, options or {}))
        if function is torch.nn.functional.scaled_dot_product_attention:
            function = known.attention
        elif function in (torch.rms_norm, torch.nn.functional.rms_norm):
            if len(arguments) > 3:
                arguments, options["eps"] = arguments[:3], arguments[3]
            if options.get("eps") is None:  # It would be that of float64.
                options["eps"] = 2.0**-self._run.rounding.working.fraction_bits
        elif function in _LEAVING_TORCH and _floats_in(arguments):
            raise unmodelled(f"what follows Tensor.{function.__name__}", "keep to torch")
        return function(*arguments, **options)
