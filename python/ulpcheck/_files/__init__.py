"""Opens files and folders as tensors. Binary data stays on disk until a check reads it."""

from ulpcheck._files.contents import (
    Contents,
    Hint,
    Loose,
    Options,
    Unread,
    may_hold_weights,
    notes_on_unread,
    settled,
)
from ulpcheck._files.folder import open_only, open_path
from ulpcheck._files.recognise import FORMATS
from ulpcheck._files.source import FileError

__all__ = [
    "FORMATS",
    "Contents",
    "FileError",
    "Hint",
    "Loose",
    "Options",
    "Unread",
    "may_hold_weights",
    "notes_on_unread",
    "open_only",
    "open_path",
    "settled",
]
