"""Says how a module of a port differs from the reference's, in its weights and its settings."""

from collections.abc import Iterator

import torch
from torch import Tensor, nn

from ulpcheck._api.prepare import prepare
from ulpcheck._base.words import counted
from ulpcheck._diagnosis import diagnosed
from ulpcheck._engine.reporting import report_on
from ulpcheck._engine.run import run
from ulpcheck._rules import Close
from ulpcheck.models._replay import state_of


def differences_between(module: nn.Module, twin: nn.Module) -> Iterator[str]:
    ours, theirs = state_of(module), state_of(twin)
    differences = [_difference(key, ours.get(key), x) for key, x in theirs.items()]
    if told := list(filter(None, differences)):
        more = f" So do {counted(len(told) - 3, 'other')}." if len(told) > 3 else ""
        yield f"Its weights differ: {'; '.join(told[:3])}.{more}"
    elif theirs:
        yield "Its weights are those of the reference, so the fault is in its code or settings."
    ignored = {"inplace"} if theirs else {"inplace", "training"}
    own, right = (_settings(x, ignored) for x in (module, twin))
    settings = [
        f"{k} is {x!r} and not {right[k]!r}" for k, x in own.items() if right.get(k, x) != x
    ]
    if type(module).__name__ != type(twin).__name__:
        settings.append(f"it is a {type(module).__name__} and not a {type(twin).__name__}")
    if settings:
        yield f"In the port, {'; '.join(settings[:3])}."


def differing_constants(module: nn.Module, twin: nn.Module) -> Iterator[str]:
    """The real numbers among the settings, such as an epsilon, but for those of training alone."""
    if "Dropout" not in type(twin).__name__:
        right = _settings(twin, {"momentum"})
        for key, x in _settings(module, set()).items():
            y = right.get(key)
            if not (isinstance(x, float) and isinstance(y, float)) or "drop" in key:
                continue
            if abs(x - y) > 1e-6 * min(abs(x), abs(y)):  # One may have been through float32.
                yield f"{key} is {x!r} and not {y!r}"


def _settings(module: nn.Module, ignored: set[str]) -> dict[str, object]:
    public = {k: x for k, x in vars(module).items() if not k.startswith("_") and k not in ignored}
    return {k: x for k, x in public.items() if isinstance(x, int | float | str)}


def _difference(name: str, ours: Tensor | None, theirs: Tensor) -> str | None:
    if ours is None or ours.shape != theirs.shape:
        return f"{name} is {'absent' if ours is None else f'of shape {tuple(ours.shape)}'}"
    facts = [torch.finfo(x.dtype) for x in (ours, theirs) if x.is_floating_point()]
    rule = Close(
        max((x.eps for x in facts), default=0), max((x.tiny * x.eps for x in facts), default=0)
    )
    job = prepare(ours, theirs, rule)
    if not (tally := run(job)).mismatches:
        return None
    causes = diagnosed(report_on(job, tally, job.verdict(tally)), job).findings[:1]
    why = "".join(f" ({x.text.partition('. Usual cause')[0]})" for x in causes)
    return f"{name} in {tally.mismatches:,} of {counted(tally.checked, 'element')}{why}"
