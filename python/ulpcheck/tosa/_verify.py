"""Verifies arrays or files by a TOSA configuration."""

from __future__ import annotations

import json
import os
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ulpcheck import _core
from ulpcheck._base.arguments import flag, shown, thread_count
from ulpcheck._base.formats import TYPES
from ulpcheck._base.tensors import InMemory
from ulpcheck._engine.reporting import report_from
from ulpcheck._inputs.arrays import as_unmasked_tensor
from ulpcheck._results.errors import WeakCheckWarning
from ulpcheck._results.report import Report

# In these modes, error divided by tolerance does not show how near a pass came to failing.
_MODES_WITHOUT_MARGIN = ("EXACT", "FP_SPECIAL", "RESCALE_INEXACT")


def verify(
    actual: Any,
    expected: Any,
    config: Mapping[str, Any] | str | os.PathLike[str],
    bounds: Any = None,
    *,
    name: str | None = None,
    strict: bool = False,
    threads: int | None = None,
) -> Report:
    """Verify one output of a TOSA test.

    Args:
        actual: The implementation's result, as values or as raw bits. FP4 and FP6 may be packed.
            For a block-scaled output, the tuple ``(data, scales)``.
        expected: The reference model's result; for a block-scaled output, ``(data, scales)``.
        config: The test descriptor, its ``compliance`` object, or one tensor's entry in that; as a
            mapping, as JSON text, or as the path of a file.
        bounds: The reference model's bounds, for the modes that need them.
        name: The output to check, if there are several.
        strict: Fail wiped-out blocks and vacuous products, which otherwise pass with a
            :class:`~ulpcheck.WeakCheckWarning`.
        threads: The most threads to use.

    Raises:
        TypeError, ValueError: The configuration is wrong, or the arrays do not fit it.
    """
    parsed = _core.TosaConfig(_as_json(config), name)
    formats = parsed.formats
    result = _core.tosa_verify(
        parsed,
        [_read("actual", *part, is_result=True) for part in _parts("actual", actual, formats)],
        [_read("expected", *part) for part in _parts("expected", expected, formats)],
        None if bounds is None else _read("bounds", bounds, formats[0]),
        flag("strict", strict),
        thread_count(threads),
    )
    report = _to_report(result)
    if report.weakness:
        warnings.warn(report.weakness, WeakCheckWarning, stacklevel=2)
    return report


def verify_files(
    descriptor: Path,
    name: str,
    results: Sequence[Path],
    references: Sequence[Path],
    bounds: Sequence[Path],
    strict: bool,
) -> Report:
    """Verify files with the code of the ulpcheck-tosa-verify executable, in this process."""
    actual, expected, limits = (list(map(os.fsencode, x)) for x in (results, references, bounds))
    config = os.fsencode(descriptor)
    return _to_report(_core.tosa_verify_files(config, name, actual, expected, limits, strict))


def _as_json(config: object) -> bytes:
    if isinstance(config, str) and config.lstrip("\ufeff \t\r\n").startswith("{"):
        return config.encode()
    if isinstance(config, str | os.PathLike):
        return Path(config).read_bytes()
    if not isinstance(config, Mapping):
        raise TypeError(f"config must be a mapping, JSON text or a path, but got {shown(config)}")
    return json.dumps(config, default=_plain_data).encode()


def _plain_data(value: object) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"config must hold only JSON data, but has {shown(value)}")


def _parts(argument: str, value: Any, formats: Sequence[str]) -> list[tuple[Any, str]]:
    if len(formats) == 1:
        return [(value, formats[0])]
    if not isinstance(value, tuple | list) or len(value) != 2:
        raise TypeError(f"{argument} must be (data, scales), as the output is block-scaled")
    return list(zip(value, formats, strict=True))


def _read(argument: str, value: Any, format: str, is_result: bool = False) -> InMemory:
    stored = TYPES[format]
    wide = stored.format.is_float and not is_result
    tensor = as_unmasked_tensor(argument, value, None if wide else stored).in_memory()
    if format == "mxint8" and tensor.type.name == "int8" and is_result:
        tensor = InMemory(tensor.array, stored)
    elif format == "int8" and tensor.type.name == "int4":  # TOSA extends the sign to 8 bits.
        tensor = InMemory(tensor.values().astype(np.int8), stored)
    if not (tensor.type.format.is_float if wide else tensor.type == stored):
        needed = "float64" if wide else f"{format}, or its raw bits"
        raise TypeError(f"{argument} is {tensor.type.name}, but config needs {needed}")
    return tensor


def _to_report(result: _core.TosaResult) -> Report:
    tally, weakness = result.tally, f"{result.warning}." if result.warning else None
    has_margin = result.mode not in _MODES_WITHOUT_MARGIN and tally.checked > 0
    fields = {
        "reason": result.reason or None,
        "rule": f"TOSA {result.mode} for {result.name!r}",
        # The result's own shape may be that of packed FP4 or FP6 bytes.
        "shape": tuple(result.expected_shape if tally.checked else result.shape),
        "expected_shape": tuple(result.expected_shape),
        "dtype": result.dtype,
        "actual_dtype": result.dtype,
        "expected_dtype": result.expected_dtype,
        "tolerance_used": tally.tolerance_used if has_margin else None,
        "weakness": weakness,
        "notes": (weakness,) if weakness else (),
    }
    return report_from(tally, result.verdict, fields)
