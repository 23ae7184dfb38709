"""Reads the TOML file that gives each tensor its rule."""

import difflib
import re
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from ulpcheck._api.pairs import Settings
from ulpcheck._base.formats import type_named
from ulpcheck._cli.rule_flags import KEYS, TEXT_KEYS, settings_from
from ulpcheck._cli.rule_text import OpenTensor
from ulpcheck._files.source import File, note_input

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

FORMAT_VERSION = 1

_MOST_BYTES = 2**24


def read_rule_file(
    path: Path, open_tensor: OpenTensor, base: Settings, flags: Mapping[str, Any]
) -> dict[str, Settings]:
    """The settings for each name pattern, in the order of the file."""
    file = File("--rules", path)
    note_input(path)
    text = file.text(_MOST_BYTES)
    try:
        document = tomllib.loads(text)
    except RecursionError:
        raise file.error("is nested too deeply") from None
    except ValueError as error:
        raise file.error(
            f"is not valid TOML: {error}; write numbers with a point, and patterns in plain quotes"
        ) from None

    version, tables = document.get("version", FORMAT_VERSION), document.get("rules")
    if version != FORMAT_VERSION:
        raise file.error(f"has version {version!r}, but this ulpcheck reads {FORMAT_VERSION}")
    if unknown := _unknown(document, ["version", "rules"]):
        raise file.error(f'{unknown}; each rule goes in a table such as [rules."*.bias"]')
    if not tables or not isinstance(tables, dict):
        raise file.error('has no rules; each goes in a table such as [rules."*.bias"]')

    settings = {}
    for pattern, table in tables.items():
        try:
            # A non-UTF-8 byte is one letter of an unknown Windows code page: match any letter.
            settings[re.sub("[\udc80-\udcff]", "?", pattern)] = _settings(
                table, lambda name, **how: open_tensor(str(path.parent / name), **how), base, flags
            )
        except (TypeError, ValueError) as error:
            raise file.error(f"has a fault in the rule for {pattern!r}: {error}") from None
    return settings


def _settings(
    table: Any, open_tensor: OpenTensor, base: Settings, flags: Mapping[str, Any]
) -> Settings:
    keys = {"rule": table} if isinstance(table, str) else table
    if not isinstance(keys, dict) or not keys:
        raise ValueError("it must be a rule in quotes, or a table with keys such as ulp")
    if any(isinstance(value, dict) for value in keys.values()):
        raise ValueError("a pattern that has a dot needs quotes")
    spelled = {key.replace("-", "_"): value for key, value in keys.items()}
    if len(spelled) < len(keys):
        raise ValueError("it has one key in two spellings")
    if unknown := _unknown(spelled, [*KEYS, "dtype"]):
        raise ValueError(f"it {unknown}")
    for key in *TEXT_KEYS, "dtype":
        if not isinstance(spelled.get(key, ""), str):
            raise ValueError(f"{key} must be in quotes")
    if "dtype" in spelled:
        base = base._replace(dtype=type_named(spelled["dtype"]))
    return settings_from(spelled, open_tensor, base, flags)


def _unknown(keys: Iterable[str], known: list[str]) -> str | None:
    for key in keys:
        if key not in known:
            close = difflib.get_close_matches(key.lower()[:100], known, 1)
            return f"has the unknown key {key!r}" + (f" (is it {close[0]}?)" if close else "")
    return None
