"""Finds the reference's module for each of a port's."""

import re
from collections.abc import Container, Mapping
from typing import Any

import torch
from torch import nn

from ulpcheck._base.words import listed
from ulpcheck.models._calls import Call


def parent_of(name: str, among: Container[str]) -> str:
    while (name := name.rpartition(".")[0]) and name not in among:
        pass
    return name


def matched_names(
    port: nn.Module | None,
    reference: nn.Module,
    ours: list[Call],
    theirs: list[Call],
    rename: Mapping[str, str],
) -> tuple[dict[str, str], set[str]]:
    """The reference's name for each of the port's that has one, and those that were guessed."""
    ours_run, theirs_run = (
        list(dict.fromkeys(x.name for x in calls if x.name)) for calls in (ours, theirs)
    )
    known = set(theirs_run)
    names = {"": ""} | {x: found for x in ours_run if (found := _renamed(x, rename)) in known}
    if len(names) == 1 and ours_run and theirs_run:
        raise ValueError(
            f"the models have no module in common: the port has {listed(ours_run, 3)}, and the "
            f"reference has {listed(theirs_run, 3)}; map the names with rename="
        )
    guessed: set[str] = set()
    if port is None:
        return names, guessed

    # A module that only one side has is taken to be renamed if it has one twin beside it.
    for name in sorted((x for x in ours_run if x not in names), key=len):
        parent, taken = parent_of(name, names), set(names.values())
        inherited = f"{names[parent]}{name.removeprefix(parent)}"
        twins = [x for x in theirs_run if x not in taken and parent_of(x, taken) == names[parent]]
        twins = (
            [inherited]
            if inherited in twins
            else _twins_of(port.get_submodule(name), twins, reference)
        )
        if len(twins) == 1:
            names[name] = twins[0]
            guessed.add(name)
    return names, guessed


def _renamed(name: str, rename: Mapping[str, str]) -> str:
    name = name.replace("_orig_mod.", "").removesuffix("._orig_mod")  # From torch.compile.
    for pattern, replacement in rename.items():
        try:
            name = re.sub(pattern, replacement, name)
        except (re.error, IndexError) as error:
            raise ValueError(f"rename {pattern!r} to {replacement!r} is invalid: {error}") from None
    return name


def _twins_of(module: nn.Module, candidates: list[str], reference: nn.Module) -> list[str]:
    def outline(x: nn.Module) -> Any:
        return [y.shape for y in x.parameters()] or type(x).__name__

    def start(x: nn.Module) -> torch.Tensor:
        return next(x.parameters()).flatten()[:4096].cpu().float()

    def distance(name: str) -> float:
        return float(torch.dist(start(module), start(reference.get_submodule(name))))

    alike = [x for x in candidates if outline(reference.get_submodule(x)) == outline(module)]
    return (
        [min(alike, key=distance)]
        if len(alike) > 1 and any(True for _ in module.parameters())
        else alike
    )
