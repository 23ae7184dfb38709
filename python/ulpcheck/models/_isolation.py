"""Judges each module of a port on the port's own inputs."""

import dataclasses
from collections.abc import Iterator, Mapping
from typing import Any

import torch
from torch import nn

from ulpcheck._base.words import listed
from ulpcheck.models._arguments import Arguments
from ulpcheck.models._calls import Call, without_fused_layers
from ulpcheck.models._differences import differences_between, differing_constants
from ulpcheck.models._judge import Judge, Judged, paired_outputs
from ulpcheck.models._matching import matched_names, parent_of
from ulpcheck.models._padding import attention_mask, given_mask
from ulpcheck.models._replay import FLOATS, are_the_same, with_inputs_of
from ulpcheck.models._runs import run_both
from ulpcheck.models._values import as_tensors, tensors_in

_GROSS = 10  # Times its limit. Rounding never gets there.
_CLEAR_PASS = 0.5  # Of its limit.
_MOST_LISTED = 10
_REJECTIONS = RuntimeError, IndexError, ValueError, TypeError


class Isolation:
    """``judged`` has the worst call of each module, by the port's name. Inner ones come first."""

    def __init__(
        self,
        port: Any,
        reference: nn.Module,
        arguments: Arguments,
        where: Any,
        rename: Mapping[str, str],
        factor: float,
    ) -> None:
        self._port = port if isinstance(port, nn.Module) else None
        self._modules = dict(reference.named_modules())
        self.judged: dict[str, Judged] = {}
        self.missing: list[str] = []
        self.cautions: list[str] = []
        self._absorbed: set[str] = set()  # The reference's, which the port has fused into others.
        self._containers: set[str] = set()  # The port's, which need no judging.
        with torch.inference_mode(False), torch.no_grad(), without_fused_layers():
            runs = self._runs = run_both(port, reference, arguments)
            self.notes = runs.notes
            self._names, self._guessed = matched_names(
                self._port, reference, runs.ours, runs.theirs, rename
            )
            mask = (
                attention_mask(runs.theirs) if where is None else given_mask(where, runs.theirs[-1])
            )
            has_channels = any(isinstance(x, nn.Conv2d | nn.Conv3d) for x in reference.modules())
            self._judge = Judge(
                factor, runs.precision, runs.least_error, mask, where is not None, has_channels
            )
            self._next_steps = self._find_steps_that_the_port_lacks()
            self._judge_calls()
        self._excuse_what_was_restructured()
        self._find_missing_outputs()
        self._find_constants_that_did_not_show()

    def _find_steps_that_the_port_lacks(self) -> dict[int, Call]:
        """The reference's calls with one input, by the id of that input."""
        modules = {} if self._port is None else dict(self._port.named_modules())
        kept = {
            self._names.get(x.name)
            for x in self._runs.ours
            if type(modules.get(x.name)) is not nn.Identity
        }
        steps: dict[int, Call] = {}
        for call in self._runs.theirs:
            if call.name not in kept and len(inputs := list(tensors_in(call.inputs).values())) == 1:
                steps.setdefault(id(inputs[0]), call)
        return steps

    def _judge_calls(self) -> None:
        ours, theirs = self._runs.ours, self._runs.theirs
        by_key = {(x.name, x.number): x for x in theirs}
        our_counts, their_counts = ({x.name: x.number for x in calls} for calls in (ours, theirs))
        for call in ours:
            name, count = self._names.get(call.name), our_counts[call.name]
            # With another number of calls, there is no telling which belong together.
            if name is None or name in self._absorbed or count != their_counts[name]:
                continue
            if name and self._only_passes_on(call, by_key[name, call.number]):
                self._containers.add(call.name)
            elif found := self._judge_call(call, by_key[name, call.number]):
                places = [f"call {call.number} of {count}"] * (count > 1) + [found.place]
                self._keep_if_worse(
                    call.name, found._replace(place=", ".join(filter(None, places)))
                )
        if "" not in self.judged:
            shapes = (
                [tuple(x.shape) for x in tensors_in(calls[-1].output).values()][:4]
                for calls in (ours, theirs)
            )
            raise ValueError(
                "the results have no elements to compare: the port returns tensors of the shapes "
                "{}, and the reference {}".format(*shapes)
            )
        settled = {*self.judged, *self._containers}
        left = [
            x for x in our_counts if x not in settled and self._names.get(x) not in self._absorbed
        ]
        if left := [x for x in left if self._port is not None or x in self._names]:
            self.notes.append(
                f"Judged only as a part of the modules around them: {listed(left, _MOST_LISTED)}."
            )

    def _keep_if_worse(self, name: str, found: Judged) -> None:
        kept = self.judged.get(name)
        if kept is None or found.share > kept.share:
            if kept and kept.report.passed:  # Its place in the order is that of its first failure.
                del self.judged[name]
            self.judged[name] = found

    def _only_passes_on(self, port: Call, reference: Call) -> bool:
        """Such a module adds no error of its own, and running it again would only take time."""
        if port.wiring is None or port.wiring != reference.wiring:
            return False
        children = (name for name, _ in port.wiring[:-1] if name not in self._containers)
        return all(x in self.judged and self.judged[x].report.passed for x in children)

    def _judge_call(self, port: Call, reference: Call) -> Judged | None:
        name, wide, narrow = reference.name, self._runs.exact, self._runs.baseline
        if not name:
            return self._judge_results(port, reference)
        if (given := with_inputs_of(port, reference, self._modules[name])) is None:
            return None
        try:
            if are_the_same(given, reference.arguments):
                exact = wide.converted(reference.output)
            else:
                exact = wide.run(name, wide.converted(given, *FLOATS))
        except _REJECTIONS:
            return None
        if next(self._modules[name].children(), None) is None:
            # The baseline can only raise a limit, and most single steps are far below the least.
            found = self._judge.worst_output(port.output, exact, None, reference.output)
            if found and found.share <= _CLEAR_PASS:
                return found
        try:
            baseline = narrow.run(name, narrow.converted(given, wide.dtype))
        except _REJECTIONS:
            return None
        best = self._judge.worst_output(port.output, exact, baseline, reference.output)

        # The port may have folded the next steps into this one, as a batch norm into a convolution.
        steps: list[str] = []
        while best and not best.report.passed:
            step = self._next_steps.get(id(reference.output))
            if step is None or step.name in steps:
                break
            steps.append((reference := step).name)
            exact = wide.run(step.name, ((exact,), {}))
            baseline = narrow.run(step.name, ((baseline,), {}))
            found = self._judge.worst_output(port.output, exact, baseline, step.output)
            if found and found.share < best.share:
                notes = *found.report.notes, f"The port has fused it with {' and '.join(steps)}."
                best = found._replace(report=dataclasses.replace(found.report, notes=notes))
                self._absorbed.update(steps)
        return best

    def _judge_results(self, port: Call, reference: Call) -> Judged | None:
        narrow = self._runs.baseline
        try:
            baseline = as_tensors(
                narrow.run("", narrow.converted(reference.arguments, self._runs.exact.dtype))
            )
        except Exception as error:
            raise ValueError(
                f"the reference cannot run in {self._runs.precision}, to set the limits: {error}"
            ) from error
        return self._judge.worst_output(
            port.output, reference.output, baseline, reference.output, is_final=True
        )

    def _excuse_what_was_restructured(self) -> None:
        """Modules can trade work, as a scale that moves from a norm to the next weight."""
        suspects: dict[str, list[str]] = {}
        for name, found in self.judged.items():
            if name and not found.report.passed and (found.share > _GROSS or name in self._guessed):
                suspects.setdefault(parent_of(name, self.judged), []).append(name)
        for parent, names in suspects.items():
            if self.judged[parent].report.passed and (len(names) > 1 or names[0] in self._guessed):
                for name in names:
                    del self.judged[name]
                self.cautions.append(
                    f"{listed(names, _MOST_LISTED)} differ from the reference's, but "
                    f"{parent or 'the model'} as a whole matches, so they count as restructured."
                )

    def _find_missing_outputs(self) -> None:
        """A port may well keep no cache, and an export may leave out a head."""
        ours, theirs = self._runs.ours[-1].output, self._runs.theirs[-1].output
        paired = paired_outputs(ours, theirs)
        lacking = {".".join(map(str, x)): len(x) for x in tensors_in(theirs) if x not in paired}
        if self._port is not None:
            self.missing = [name for name, depth in lacking.items() if depth == 1]
        if others := [name for name in lacking if name not in self.missing]:
            remarks = self.notes if self._port is None else self.cautions
            remarks.append(f"Only the reference returns {listed(others, _MOST_LISTED)}.")

    def _find_constants_that_did_not_show(self) -> None:
        """A wrong epsilon can change too little on these inputs, and much on others."""
        if self._port is None:
            return
        modules = dict(self._port.named_modules())
        found = [
            f"{name}{'.' * bool(name)}{difference}"
            for name, (_, report, _) in self.judged.items()
            if report.passed
            for difference in differing_constants(modules[name], self._modules[self._names[name]])
        ]
        if found:
            self.cautions.append(
                f"In the port, {listed(found, 3)}. That passes here, but may not on other inputs."
            )

    def differences_in(self, name: str) -> Iterator[str]:
        if self._port is not None:
            module = self._port.get_submodule(name)
            yield from differences_between(module, self._modules[self._names[name]])
