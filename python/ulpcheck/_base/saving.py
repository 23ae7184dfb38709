"""Writes a file so that it is either the old one or the whole new one."""

import os
import secrets
from pathlib import Path


def save_text(path: Path, text: str) -> None:
    if path.exists() and not path.is_file():  # A pipe or a device must not be replaced.
        path.write_text(text, encoding="utf-8")
        return
    target = path.resolve()
    draft = target.with_name(f".ulpcheck-{secrets.token_hex(8)}")
    try:
        draft.write_text(text, encoding="utf-8")
        os.replace(draft, target)
    finally:
        draft.unlink(missing_ok=True)
