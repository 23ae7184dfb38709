"""Axes and numbers as the findings name them."""

import math
from typing import Any

CANCELLING_FORMULA = "a formula that cancels, as exp(x) - 1, log(1 + x) and 1 + tanh(x) do"
LOST_CARRY = "a running sum whose carry from one block to the next is lost or wrong"


def noun_for(axis: int, rank: int) -> tuple[str, str]:
    """What one index of an axis is called, and the words that follow that noun."""
    if rank > 2:
        return "index", f" of axis {axis}"
    return ("element" if rank == 1 else ("row", "column")[axis]), ""


def plural_of(noun: str) -> str:
    return "indices" if noun == "index" else f"{noun}s"


def many_of(axis: int, rank: int) -> str:
    noun, of = noun_for(axis, rank)
    return plural_of(noun) + of


def in_one_part(claim: str) -> str:
    return f"In part of the tensor, {claim[0].lower()}{claim[1:]}"


def count_in_words(count: Any) -> str:
    """To two digits, and with no fraction."""
    return f"{float(f'{count:.2g}'):,.0f}"


def factor_in_words(factor: Any, digits: int = 6, of_difference: int = 4) -> str:
    """With enough digits to show how the factor differs from 1."""
    if 0 < abs(factor - 1) < 1:
        digits = min(17, max(digits, of_difference - 1 - math.floor(math.log10(abs(factor - 1)))))
    return f"{factor:.{digits}g}"
