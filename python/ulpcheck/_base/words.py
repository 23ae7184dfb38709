"""Names, counts and tables as text."""

from collections.abc import Sequence

_LONGEST_NAME = 200


def plain(text: str) -> str:
    """One line, with control characters escaped, so that a name cannot drive a terminal."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def percentage(part: int, whole: int) -> str:
    text = f"{100 * part / whole:.3g}%"
    return "over 99.9%" if text == "100%" and part < whole else text


def listed(names: Sequence[str], most: int) -> str:
    text = ", ".join(plain(name[:_LONGEST_NAME]) for name in names[:most])
    return f"{text} and {len(names) - most:,} more" if len(names) > most else text


def aligned(rows: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def hint_on_axes(actual: Sequence[int], expected: Sequence[int]) -> str:
    """A suffix for an error message, if one shape is a permutation of the other."""
    if sorted(actual) != sorted(expected):
        return ""
    left: list[int | None] = list(actual)
    axes = []
    for extent in expected:
        axes.append(left.index(extent))
        left[axes[-1]] = None
    flag = f"--permute {','.join(map(str, axes))}"
    return (
        f"; it may be transposed, which permute={tuple(axes)} in check_all, or {flag}, would undo"
    )
