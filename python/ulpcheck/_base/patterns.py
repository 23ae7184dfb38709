"""Matches tensor names against glob patterns."""

import fnmatch
import re
from collections.abc import Iterable

_WILD = re.compile(r"[*?\[\]]")


class Patterns:
    """Globs indexed by literal prefix and suffix, so one pattern per tensor is not quadratic."""

    def __init__(self, patterns: Iterable[str]) -> None:
        self._order = {pattern: place for place, pattern in enumerate(dict.fromkeys(patterns))}
        self._by_ends: dict[tuple[int, int], dict[tuple[str, str], list[str]]] = {}
        self._used: set[str] = set()
        for pattern in self._order:
            if len(parts := _WILD.split(pattern)) > 1:
                start, end = parts[0], parts[-1]
                group = self._by_ends.setdefault((len(start), len(end)), {})
                group.setdefault((start, end), []).append(pattern)

    def __bool__(self) -> bool:
        return bool(self._order)

    def _matching(self, name: str) -> list[str]:
        found = [name] if name in self._order else []
        for (start, end), group in self._by_ends.items():
            candidates = group.get((name[:start], name[len(name) - end :]), ())
            found += (pattern for pattern in candidates if fnmatch.fnmatchcase(name, pattern))
        return found

    def match(self, name: str) -> bool:
        """True if any pattern matches. Marks all that match as used."""
        self._used.update(found := self._matching(name))
        return bool(found)

    def first(self, name: str) -> str | None:
        """The first pattern that matches. Marks only that one as used."""
        found = min(self._matching(name), key=self._order.__getitem__, default=None)
        self._used.update([] if found is None else [found])
        return found

    def notes_on_unused(self, names: Iterable[str] = ()) -> list[str]:
        """A note per unused pattern: a likely typo, or shadowed if it matches one of ``names``."""
        unused = [pattern for pattern in self._order if pattern not in self._used]
        late = {pattern for name in names for pattern in self._matching(name)} if unused else ()
        return [
            f"The pattern {pattern!r} is never used, as earlier ones match the same tensors."
            if pattern in late
            else f"The pattern {pattern!r} matches no tensor."
            for pattern in unused
        ]
