"""Spells the numbers that strict JSON lacks: NaN, the infinities and complex numbers."""

import math
from typing import Any


def encode(number: complex) -> Any:
    if isinstance(number, complex):
        return {"real": encode(number.real), "imag": encode(number.imag)}
    return number if math.isfinite(number) else repr(number)


def decode(data: Any) -> Any:
    if isinstance(data, dict):
        return complex(decode(data["real"]), decode(data["imag"]))
    if data in ("nan", "inf", "-inf"):
        return float(data)
    if not isinstance(data, int | float):
        raise TypeError(f"{data!r} is not a number")
    return data
