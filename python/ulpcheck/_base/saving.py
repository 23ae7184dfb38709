"""Atomic file writes."""

import contextlib
import errno
import os
import secrets
import shutil
from pathlib import Path


def save_text(path: Path, text: str) -> None:
    if _is_a_stream(path):  # Append: a stream must be neither replaced nor truncated.
        with path.open("a", encoding="utf-8") as stream:
            stream.write(text)
        return
    target = Path(os.path.realpath(path))
    if target.is_symlink():
        raise OSError(errno.ELOOP, os.strerror(errno.ELOOP), str(path))
    if target.exists() and not os.access(target, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(path))
    draft = target.with_name(f".ulpcheck-{secrets.token_hex(8)}")
    try:
        draft.touch()
        if target.exists():
            shutil.copymode(target, draft)
        draft.write_text(text, encoding="utf-8")
        os.replace(draft, target)
    finally:
        draft.unlink(missing_ok=True)


def _is_a_stream(path: Path) -> bool:
    """True for a pipe, a device, a descriptor, or the file that stdout or stderr goes to."""
    if not os.path.exists(path):
        return False
    if not path.is_file() or os.path.abspath(path).startswith(("/dev/fd/", "/proc/self/fd/")):
        return True
    for descriptor in 1, 2:
        with contextlib.suppress(OSError):
            if os.path.samestat(os.fstat(descriptor), path.stat()):
                return True
    return False
