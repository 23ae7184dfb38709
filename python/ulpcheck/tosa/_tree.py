"""Finds the outputs of every test in a folder tree, and verifies them."""

import glob
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, NamedTuple

from ulpcheck._results.report import Report
from ulpcheck.tosa._verify import verify_files

# Arm's runner puts each system under test's name in its file names. This one is the reference.
_REFERENCE_RUNNER = "tosa_tools.runner.tosa_refmodel_compliance_sut_run"


class Patterns(NamedTuple):
    """File names within a test's folder. None stands for the layout of Arm's tools."""

    actual: str | None = None
    reference: str | None = None
    bounds: str | None = None


class Outcome(NamedTuple):
    test: str
    output: str  # With the system under test, where that is in the file's name.
    operator: str
    data_type: str
    status: Literal["passed", "failed", "error", "skipped"]
    message: str = ""
    report: Report | None = None


class _Part(NamedTuple):
    """The data or the scales of an output."""

    name: str
    stem: str  # Its ofm_file in desc.json, without .npy.

    def fill(self, pattern: str) -> str:
        return pattern.replace("{name}", self.name).replace("{stem}", self.stem)


def find_tests(root: Path) -> list[Path]:
    def refuse(error: OSError) -> None:  # An unreadable folder must not look like a pass.
        raise error

    found, seen = [], set()
    for folder, subfolders, files in os.walk(root, onerror=refuse, followlinks=True):
        if (real := os.path.realpath(folder)) in seen:
            subfolders.clear()
        elif "desc.json" in files:
            found.append(Path(folder))
        seen.add(real)
        subfolders.sort()
    return found


def verify_test(folder: Path, label: str, patterns: Patterns, strict: bool) -> Iterator[Outcome]:
    try:
        descriptor = json.loads((folder / "desc.json").read_bytes())
        operator = str(descriptor.get("test_details", {}).get("operator", "unknown"))
        if _flag(descriptor, "expected_failure") or "compliance" not in descriptor.get("meta", {}):
            why = "it is meant to fail, or has no compliance configuration"
            yield Outcome(label, "", operator, "", "skipped", why)
            return
        outputs = list(_outputs(descriptor))
        if not outputs:
            raise ValueError("it has no outputs")
    except KeyError as error:
        yield Outcome(label, "", "unknown", "", "error", f"desc.json lacks the field {error}")
        return
    except (AttributeError, OSError, RecursionError, TypeError, ValueError) as error:
        yield Outcome(label, "", "unknown", "", "error", f"desc.json cannot be read: {error}")
        return

    for parts, data_type, needs_bounds in outputs:
        known = Outcome(label, parts[0].name, operator, data_type, "error")
        yield from _verify_output(folder, parts, needs_bounds, patterns, strict, known)


def _flag(fields: Any, key: str) -> bool:
    """Accept only a JSON boolean or null, since the string "false" is truthy."""
    if (value := fields.get(key)) not in (None, True, False):
        raise ValueError(f"{key} must be true or false, without quotes, but is {value!r}")
    return bool(value)


def _outputs(descriptor: Any) -> Iterator[tuple[list[_Part], str, bool]]:
    tensors = descriptor["meta"]["compliance"]["tensors"]
    files = zip(descriptor["ofm_name"], descriptor["ofm_file"], strict=True)
    stems = {name: file.removesuffix(".npy") for name, file in files}
    scales = {name: tensors[name].get("scale_tensor_name") for name in stems}
    needs_bounds = _flag(descriptor.get("test_requirements", {}), "bounds_file_required")
    for name, scale in scales.items():
        if name not in scales.values():
            parts = [_Part(name, stems[name])]
            if scale:
                parts.append(_Part(str(scale), stems.get(scale, f"{stems[name]}_scale")))
            yield parts, str(tensors[name]["data_type"]), needs_bounds


def _verify_output(
    folder: Path,
    parts: list[_Part],
    needs_bounds: bool,
    patterns: Patterns,
    strict: bool,
    known: Outcome,
) -> Iterator[Outcome]:
    data = parts[0]
    by_runner = (folder / f"{data.stem}.{_REFERENCE_RUNNER}.npy").exists()
    suffix = f".{_REFERENCE_RUNNER}.npy" if by_runner else ".npy"
    references = [folder / part.fill(patterns.reference or "{stem}" + suffix) for part in parts]
    bounds = folder / data.fill(patterns.bounds or "bounds_{stem}" + suffix)

    systems = {"": patterns.actual} if patterns.actual else _systems(folder, data, references[0])
    if not (folder / data.fill(next(iter(systems.values()), ""))).is_file():
        wanted = data.fill(patterns.actual or "{stem}.*.npy")
        yield known._replace(status="failed", message=f"there is no result {wanted}")
        return
    for system, pattern in systems.items():
        outcome = known._replace(output=f"{data.name} [{system}]") if system else known
        results = [folder / part.fill(pattern) for part in parts]
        try:
            if results[0].samefile(references[0]):
                raise ValueError(f"the result and the reference are one file, {results[0]}")
            given = [bounds] * len(parts) if needs_bounds else []
            report = verify_files(
                folder / "desc.json", data.name, results, references, given, strict
            )
        except (OSError, TypeError, ValueError) as error:
            yield outcome._replace(message=str(error))
        else:
            yield outcome._replace(status="passed" if report else "failed", report=report)


def _systems(folder: Path, data: _Part, reference: Path) -> dict[str, str]:
    """The pattern of the result files of each system under test."""
    found = sorted(folder.glob(f"{glob.escape(data.stem)}.*npy"))
    endings = [
        path.name[len(Path(data.stem).name) :]
        for path in found
        if path != reference and path.suffix == ".npy" and _REFERENCE_RUNNER not in path.name
    ]
    return {ending[1:-4]: "{stem}" + ending for ending in endings}
