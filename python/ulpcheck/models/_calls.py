"""Records the calls of a torch model's modules."""

import contextlib
import functools
import inspect
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import torch
from torch import nn

from ulpcheck.models._arguments import Arguments
from ulpcheck.models._values import Snapshots, as_tensors, tensors_in


class Call(NamedTuple):
    name: str  # As named_modules() has it.
    number: int  # Of the calls of that module, from 1.
    inputs: Any  # The arguments by name. For an ONNX model, all that enter the module's nodes.
    output: Any
    arguments: Arguments = ((), {})
    wiring: Any = None  # Set if it only hands tensors to and from other modules. It says which.


@contextlib.contextmanager
def hooked(
    model: nn.Module,
    after: Callable[[str, Any], None],
    before: Callable[[nn.Module, Arguments], None] | None = None,
) -> Iterator[None]:
    """The user's own hooks count as part of their modules."""
    with contextlib.ExitStack() as hooks:
        for name, module in model.named_modules():
            hooks.enter_context(
                module.register_forward_hook(lambda _, __, x, name=name: after(name, x))
            )
            if before:
                hooks.enter_context(
                    module.register_forward_pre_hook(
                        lambda x, *given: before(x, given), prepend=True, with_kwargs=True
                    )
                )
        # Compiled code would not call hooks that were added after it.
        is_compiled = any(hasattr(x, "_orig_mod") or x._compiled_call_impl for x in model.modules())
        with torch.compiler.set_stance("force_eager") if is_compiled else contextlib.nullcontext():
            yield


@contextlib.contextmanager
def without_fused_layers() -> Iterator[None]:
    """torch's fast path for transformers packs padded rows into nested tensors."""
    was_enabled = torch.backends.mha.get_fastpath_enabled()
    torch.backends.mha.set_fastpath_enabled(False)
    try:
        yield
    finally:
        torch.backends.mha.set_fastpath_enabled(was_enabled)


def record_calls(model: nn.Module, arguments: Arguments) -> list[Call]:
    """In the order in which they end, so each comes after all that it contains."""
    calls: list[Call] = []
    begun: dict[nn.Module, list[tuple[Arguments, int]]] = {}  # With the calls that came before.
    starts: list[int] = []  # For each call, the first of those within it.
    counts: Counter[str] = Counter()
    snapshots, modules = Snapshots(), dict(model.named_modules())

    def before(module: nn.Module, given: Arguments) -> None:
        begun.setdefault(module, []).append((snapshots.of(given), len(calls)))

    def after(name: str, output: Any) -> None:
        counts[name] += 1
        given, start = begun[modules[name]].pop()
        output = output if name else as_tensors(output)
        call = Call(name, counts[name], by_name(modules[name], given), snapshots.of(output), given)
        children: list[Call] = []
        at = len(calls) - 1
        while at >= start:
            children.insert(0, calls[at])
            at = starts[at] - 1
        calls.append(call._replace(wiring=_wiring(call, children)))
        starts.append(start)

    with hooked(model, after, before):
        model(*arguments[0], **arguments[1])
    return calls


def _wiring(call: Call, children: list[Call]) -> Any:
    sources = {id(x): (None, path) for path, x in tensors_in(call.inputs).items()}
    wiring = []
    for step in *children, call:
        read = tensors_in(call.output if step is call else step.inputs)
        if not all(id(x) in sources for x in read.values()):
            return None
        wiring.append((step.name, {path: sources[id(x)] for path, x in read.items()}))
        sources |= {id(x): (len(wiring), path) for path, x in tensors_in(step.output).items()}  # type: ignore[misc]
    return wiring


def by_name(module: nn.Module, arguments: Arguments) -> dict[Any, Any]:
    """So that an argument is the same whether it is passed by position or by keyword."""
    names = _positional_names(type(module).forward)
    args, kwargs = arguments
    return {names[at] if at < len(names) else at: x for at, x in enumerate(args)} | kwargs


@functools.lru_cache(1024)
def _positional_names(forward: Callable[..., Any]) -> list[str]:
    parameters = list(inspect.signature(forward).parameters.values())[1:]
    return [x.name for x in parameters if x.kind == x.POSITIONAL_OR_KEYWORD]
