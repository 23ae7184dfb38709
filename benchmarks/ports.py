"""models.compare on ports of three pretrained models, which it downloads (460 MB).

Exits 1 if a healthy port fails, too few planted faults are laid at their module, or it is too slow.
"""

import argparse
import contextlib
import itertools
import random
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

import torch
import transformers
from torch import nn

from timing import conclude
from ulpcheck import models

TEXTS = [
    "A port of a model is right if each of its layers adds no more error than rounding explains, "
    "whatever the layers before it have done to its input.",
    "Short rows get padding.",
]
KINDS = {
    "HuggingFaceTB/SmolLM2-135M-Instruct": "AutoModelForCausalLM",
    "sentence-transformers/all-MiniLM-L6-v2": "AutoModel",
    "microsoft/resnet-50": "AutoModelForImageClassification",
}
Fault = Callable[[Any], Any]


def inputs_for(name: str) -> dict[str, torch.Tensor]:
    if "resnet" in name:
        coarse = torch.randn(1, 3, 28, 28, generator=torch.Generator().manual_seed(0))
        return {"pixel_values": nn.functional.interpolate(coarse, 128, mode="bicubic")}
    return dict(
        transformers.AutoTokenizer.from_pretrained(name)(TEXTS, padding=True, return_tensors="pt")
    )


@contextlib.contextmanager
def replaced(owner: Any, name: str, value: Any) -> Iterator[None]:
    before = getattr(owner, name)
    setattr(owner, name, value)
    yield
    setattr(owner, name, before)


def with_weight(change: Callable[[torch.Tensor], torch.Tensor]) -> Fault:
    return lambda x: replaced(x.weight, "data", change(x.weight.data.clone()))


def with_setting(names: list[str], change: Callable[[Any], Any]) -> Fault:
    def plant(module: nn.Module) -> Any:
        name = next(x for x in names if hasattr(module, x))
        return replaced(module, name, change(getattr(module, name)))

    return plant


def tail_zeroed(weight: torch.Tensor) -> torch.Tensor:
    weight[-max(len(weight) // 32, 1) :] = 0
    return weight


def another_activation(module: nn.Module) -> Any:
    is_gelu = "gelu" in type(module).__name__.lower()
    return replaced(module, "forward", nn.functional.silu if is_gelu else nn.functional.gelu)


def mask_lost(module: nn.Module) -> Any:
    def drop(_: nn.Module, args: Any, kwargs: dict[str, Any]) -> Any:
        mask = kwargs["attention_mask"]
        return args, kwargs | {"attention_mask": torch.full_like(mask, mask.dtype == torch.bool)}

    return module.register_forward_pre_hook(drop, with_kwargs=True)


def is_a(word: str) -> Callable[[Any], bool]:
    return lambda module: word in type(module).__name__.lower()


def is_square(module: Any) -> bool:
    return (
        isinstance(module, nn.Linear | nn.Conv2d)
        and module.weight.shape[0] == module.weight.shape[1]
    )


FAULTS: dict[str, tuple[Callable[[Any], bool], Fault]] = {
    "an epsilon of 0.01": (is_a("norm"), with_setting(["eps", "variance_epsilon"], lambda _: 0.01)),
    "another activation": (
        lambda x: any(is_a(y)(x) for y in ("silu", "gelu", "relu")),
        another_activation,
    ),
    "another RoPE base": (
        is_a("rotary"),
        with_setting(["inv_freq"], lambda x: x.float().pow(0.8).to(x.dtype)),
    ),
    "a transposed weight": (is_square, with_weight(lambda x: x.transpose(0, 1).contiguous())),
    "a weight's last 3% zeroed": (
        lambda x: isinstance(x, nn.Linear | nn.Conv2d),
        with_weight(tail_zeroed),
    ),
    "a norm's weight 5% too large": (is_a("norm"), with_weight(lambda x: x * 1.05)),
    "attention scaled by 1.25": (
        lambda x: hasattr(x, "scaling"),
        with_setting(["scaling"], lambda x: x * 1.25),
    ),
    "a mask lost": (lambda x: hasattr(x, "scaling"), mask_lost),
}


def ports_of(name: str) -> Iterator[tuple[nn.Module, nn.Module]]:
    load = getattr(transformers, KINDS[name]).from_pretrained
    reference = load(name, dtype=torch.float32)
    ways = [{}] if "resnet" in name else [{"attn_implementation": x} for x in ("eager", "sdpa")]
    for dtype, way in itertools.product([torch.bfloat16, torch.float16], ways):
        yield load(name, dtype=dtype, **way), reference


def seconds(function: Callable[..., Any], *arguments: Any, **options: Any) -> tuple[float, Any]:
    start, result = time.perf_counter(), function(*arguments, **options)
    return time.perf_counter() - start, result


@torch.no_grad()
def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--seed", type=int, default=0, help="chooses the modules that get the faults"
    )
    chance = random.Random(parser.parse_args().seed)
    transformers.logging.disable_progress_bar()
    print("| model | healthy ports passed | faults placed | misplaced | passed | cost |")
    print("|---|---|---|---|---|---|")
    healthy, placed, costs, remarks = [], [], [], []
    for name in KINDS:
        inputs, passes, outcomes, cost = inputs_for(name), [], [], []
        for port, reference in ports_of(name):
            own = {k: x.to(port.dtype) if x.is_floating_point() else x for k, x in inputs.items()}
            plain = min(seconds(port, **own)[0] + seconds(reference, **inputs)[0] for _ in range(3))
            taken, summary = min(
                (seconds(models.compare, port, reference, kwargs=inputs) for _ in range(2)),
                key=lambda x: x[0],
            )
            passes.append(summary.passed)
            cost.append(taken / plain)
            remarks += [f"{name}, {port.dtype}: {summary!r}"] * (not summary.passed)
            for words, (suits, plant) in FAULTS.items():
                if modules := [x for x in port.named_modules() if suits(x[1])]:
                    place, module = chance.choice(modules)
                    with plant(module):
                        blamed = models.compare(port, reference, kwargs=inputs).first_failure
                    outcomes.append(
                        "right" if blamed == place else "passed" if blamed is None else "other"
                    )
                    remarks += [f"{name}, {port.dtype}: {words} in {place} gave {blamed!r}"] * (
                        blamed != place
                    )
        counts = [outcomes.count(x) for x in ("right", "other", "passed")]
        cells = f"{sum(passes)} of {len(passes)}", f"{counts[0]} of {len(outcomes)}", *counts[1:]
        print(f"| {name}", *cells, f"{min(cost):.1f} to {max(cost):.1f} |", sep=" | ", flush=True)
        healthy, placed, costs = (
            healthy + passes,
            placed + [x == "right" for x in outcomes],
            costs + cost,
        )
    print("", *remarks, sep="\n")
    return conclude(
        [
            ("share of healthy ports passed", sum(healthy) / len(healthy), 1),
            ("share of faults laid at their module", sum(placed) / len(placed), 0.9),
            ("ten runs of both models over the highest cost", 10 / max(costs), 1),
        ]
    )


if __name__ == "__main__":
    sys.exit(main())
