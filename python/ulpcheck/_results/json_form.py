"""Converts dataclasses to and from strict JSON, which has no NaN, infinity or complex number."""

import contextlib
import dataclasses
import math
import typing
from collections.abc import Iterator, Mapping
from typing import Any


def to_json(value: Any) -> Any:
    if dataclasses.is_dataclass(value):
        return {name: to_json(field) for name, field in vars(value).items()}
    if isinstance(value, tuple):
        return [to_json(entry) for entry in value]
    if isinstance(value, complex):
        return {"real": to_json(value.real), "imag": to_json(value.imag)}
    return repr(value) if isinstance(value, float) and not math.isfinite(value) else value


def from_json(kind: Any, data: Any, name: str = "data") -> Any:
    """``kind`` is an annotation. In a record, ``Any`` stands for a number of any type."""
    if isinstance(kind, type) and dataclasses.is_dataclass(kind):
        fields = [
            x
            for x in dataclasses.fields(kind)
            if x.name in data or x.default is dataclasses.MISSING or "required" in x.metadata
        ]
        return kind(**{x.name: from_json(x.type, data[x.name], x.name) for x in fields})
    if typing.get_origin(kind) is tuple:
        if isinstance(data, str):
            raise TypeError(f"{name} is {data!r}, not a list")
        return tuple(from_json(typing.get_args(kind)[0], entry, name) for entry in data)
    if type(None) in typing.get_args(kind):
        return None if data is None else from_json(typing.get_args(kind)[0], data, name)
    if kind in (float, Any):
        return _number(data)
    if not isinstance(data, kind):
        raise TypeError(f"{name} is {data!r}, not a {kind.__name__}")
    return data


def check_version(data: object, noun: str, known: int) -> None:
    version = data.get("version") if isinstance(data, Mapping) else None
    if version != known:
        raise ValueError(
            f"data must be a {noun} of format version {known}, but its version is {version!r}; "
            "a later version needs a later ulpcheck"
        )


@contextlib.contextmanager
def reading(data: object, noun: str, version: int) -> Iterator[None]:
    """Checks the version, and turns the errors of :func:`from_json` into clear ones."""
    check_version(data, noun, version)
    try:
        yield
    except KeyError as error:
        raise ValueError(f"data is not a whole {noun}: it lacks the key {error}") from None
    except (TypeError, ValueError) as error:
        raise ValueError(f"data is not a valid {noun}: {error}") from None


def _number(data: Any) -> Any:
    if isinstance(data, dict):
        return complex(_number(data["real"]), _number(data["imag"]))
    if data in ("nan", "inf", "-inf"):
        return float(data)
    if not isinstance(data, int | float):
        raise TypeError(f"{data!r} is not a number")
    return data
