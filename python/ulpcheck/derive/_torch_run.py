"""Runs a torch function in float64, and takes each of its operations apart into basic steps."""

import contextlib
import functools
import threading
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

from ulpcheck._base.formats import type_named
from ulpcheck.derive import _torch_formulas as formulas
from ulpcheck.derive import _torch_operations as known
from ulpcheck.derive._rounding import Accuracy, FormatFacts, Origin, Rounding, unmodelled
from ulpcheck.derive._torch_modules import modules_restored
from ulpcheck.derive._torch_resampling import torchs_formula
from ulpcheck.derive._torch_steps import FOR_COMPLEX_TOO, MODELS, Step, choice_of
from ulpcheck.derive._torch_twins import Twins, array_of, floats_in, is_inexact, widened
from ulpcheck.derive._trees import leaves_of, map_leaves

Tensor = torch.Tensor
Options = dict[str, Any]

_SETTINGS = threading.RLock()
_LEAVING_TORCH = (Tensor.numpy, Tensor.__array__, Tensor.__dlpack__)
_COMPOSITE = torch._C.DispatchKey.CompositeImplicitAutograd


class TorchRun(TorchDispatchMode):
    """Sees each operation below autograd, and so those of a backward pass too."""

    def __init__(self, reference: Callable[..., Any], inputs: Any, rounding: Rounding) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._reference, self._inputs, self._rounding = reference, inputs, rounding
        self._twins = Twins(rounding)
        self._decomposing: list[Any] = []

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # The guard against torch.compile takes seconds to import.

    def __call__(self) -> Any:
        """The outputs of one run, as NumPy arrays."""
        self._twins.begin_run()
        inputs, calls = self._twins.replace_in(self._inputs), _Calls(self._twins, self._rounding)
        restored = modules_restored(self._reference)
        with _in_float64(self._rounding), restored, sdpa_kernel(SDPBackend.MATH), self, calls:
            outputs = self._reference(*inputs)
        return map_leaves(self._output, self._twins.replace_in(outputs), plain=True)

    def _output(self, leaf: Any) -> Any:
        if not isinstance(leaf, Tensor):
            return leaf
        # The rule allows for the last rounding by itself.
        return array_of(leaf if self._twins.is_written(leaf) else getattr(leaf, "_uncast", leaf))

    def __torch_dispatch__(
        self, operation: Any, types: Any, arguments: Any = (), options: Options | None = None
    ) -> Any:
        if self._twins.is_copying:
            return operation(*arguments, **options or {})
        with torch._C.DisableTorchFunction():
            name = _name_of(operation)
            if name == "lift_fresh":  # Its memory may be that of a user's NumPy array.
                copy = arguments[0].to("cpu", widened(arguments[0].dtype), copy=True)
                return self._twins.note(copy, Origin())
            arguments, options = self._twins.replace_in((arguments, dict(options or {})))
            if not operation.is_view:
                return self._apply(operation, name, arguments, options)
            if operation is torch.ops.aten.view.dtype and (
                floats_in(arguments) or is_inexact(arguments[1])
            ):
                raise unmodelled("a view of the bits of floats", "use arithmetic")
            if _is_composite(operation):  # Such as reshape, which may copy.
                return self._decomposed(operation, arguments, options)
            return operation(*arguments, **options)

    def _apply(self, operation: Any, name: str, arguments: Any, options: Options) -> Any:
        floats, asked = floats_in((arguments, options)), options.get("dtype")
        if asked is not None:
            options["dtype"] = widened(asked)
        if options.get("device") is not None:
            options["device"] = torch.device("cpu")
        name = known.kind_of_reduction(name, arguments, options)
        origin = self._twins.origin_of(*floats)
        step = Step(name, operation, arguments, options, origin, self._rounding, self._twins)
        if name.startswith("_foreach_"):
            return self._decomposed(operation, arguments, options)
        if name == "_to_copy":
            return self._cast(step, asked)
        if torch.Tag.nondeterministic_seeded in operation.tags and not _is_composite(operation):
            advice = "call .eval() on a module, or pass the random numbers as an input"
            raise unmodelled(f"{operation}, which is random", advice)

        if name in known.EXACT:
            result = step.run()
        elif not floats and not _is_composite(operation):
            for made in floats_in(result := step.run()):
                self._rounding.function(
                    array_of(made), origin, known.FUNCTIONS.get(name, Accuracy.ROUNDED)
                )
        elif "out" in options or operation.overloadpacket.__name__ == f"{_name_of(operation)}_":
            result = self._in_place(operation, arguments, options)
        elif name not in MODELS or operation in formulas.DECOMPOSITIONS:
            if _is_composite(operation) or self._rounding.takes_formula_for(str(operation)):
                return self._decomposed(operation, arguments, options)
            result = step.run()
        elif name not in FOR_COMPLEX_TOO and any(x.is_complex() for x in floats):
            raise unmodelled(f"{operation} on complex numbers", "write it with real ones")
        else:
            result = MODELS[name](step)
        for made in leaves_of(result):
            if isinstance(made, Tensor):
                self._twins.note(made, origin, is_written=operation._schema.is_mutable)
        return result

    def _in_place(self, operation: Any, arguments: Any, options: Options) -> Tensor:
        target = options.pop("out") if "out" in options else arguments[0]
        functional = getattr(torch.ops.aten, _name_of(operation), None)
        if functional is None or not isinstance(target, Tensor):
            raise unmodelled(str(operation))
        with self:
            result = functional(*arguments, **options)
        return (target if target.numel() else target.resize_(result.shape)).copy_(result)

    def _cast(self, step: Step, asked: torch.dtype | None) -> Tensor:
        (source,) = step.arguments
        if asked is None or not is_inexact(asked):
            is_a_choice = source.is_floating_point() and asked not in (None, torch.bool)
            result = step.run(choice_of(source, self._rounding) if is_a_choice else source)
            return self._twins.note(result, step.origin)
        keeps_layout = step.options.get("memory_format") in (None, torch.preserve_format)
        memory, format = self._twins.memory, type_named(asked).format
        result = memory.copy(source, widened(asked)) if keeps_layout else step.run()
        if format.bits < 32:
            vars(result)["_uncast"] = memory.copy(result)
        self._rounding.cast(array_of(result), format)
        return self._twins.note(result, step.origin.after_cast(format))

    def _decomposed(self, operation: Any, arguments: Any, options: Options) -> Any:
        formula = _formula_for(operation)
        if formula is None or self._decomposing.count(operation) > 2:  # The formulas can loop.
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
def _formula_for(operation: Any) -> Any:
    """A function that computes the operation by others, or None."""
    if operation in formulas.DECOMPOSITIONS:
        return formulas.DECOMPOSITIONS[operation]
    if (name := operation.overloadpacket.__name__).startswith("_foreach_"):
        return formulas.one_by_one(name.removeprefix("_foreach_"))
    if operation.namespace == "prims":
        return getattr(operation, "impl_aten", None)
    if _is_composite(operation):
        return functools.partial(operation._op_dk, _COMPOSITE)
    return torchs_formula(operation)


@functools.cache
def _name_of(operation: Any) -> str:
    """Without the mark of an in-place operation. Other libraries' operations keep their prefix."""
    name: str = operation.overloadpacket.__name__
    if operation.namespace != "aten":
        return f"{operation.namespace}.{name}"
    return name if name.endswith("__") else name.removesuffix("_")


@functools.cache
def _is_composite(operation: Any) -> bool:
    return torch._C._dispatch_has_kernel_for_dispatch_key(operation.name(), _COMPOSITE)


@contextlib.contextmanager
def _in_float64(rounding: Rounding) -> Iterator[None]:
    """These two settings belong to the whole process, so one thread at a time changes them."""

    def guarded_finfo(*arguments: Any) -> Any:
        facts = finfo(*arguments)
        is_the_reference = torch._C._is_torch_function_mode_enabled()
        is_widened = facts.bits == 64 and rounding.widens_inputs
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


class _Calls(TorchFunctionMode):
    """Sees each call above autograd, which must differentiate the twins and not the originals."""

    def __init__(self, twins: Twins, rounding: Rounding) -> None:
        self._twins, self._rounding = twins, rounding

    def __torch_function__(
        self, function: Any, types: Any, arguments: Any = (), options: Options | None = None
    ) -> Any:
        arguments, options = self._twins.replace_in((arguments, options or {}))
        if torch._C._is_any_autocast_enabled() and not self._rounding.allows_16_bits:
            advice = "pass its type as compute=, or write the casts into the reference"
            raise unmodelled("torch.autocast, which leaves float64 alone", advice)
        if function in formulas.CALLS and self._rounding.takes_formula_for(function.__name__):
            function = formulas.CALLS[function]
        elif function in (torch.rms_norm, torch.nn.functional.rms_norm):
            if len(arguments) > 3:
                arguments, options["eps"] = arguments[:3], arguments[3]
            if options.get("eps") is None:  # It would be that of float64.
                options["eps"] = 2.0**-self._rounding.working.fraction_bits
        elif function in _LEAVING_TORCH and floats_in(arguments):
            raise unmodelled(f"what follows Tensor.{function.__name__}", "keep to torch")
        return function(*arguments, **options)
