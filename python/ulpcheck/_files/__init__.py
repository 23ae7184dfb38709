"""Opens files and folders as tensors. Binary data stays on disk until a check reads it."""

from ulpcheck._files.contents import (
    NO_WEIGHTS,
    Contents,
    Hint,
    Loose,
    Options,
    Unread,
    notes_on_unread,
    settled,
)
from ulpcheck._files.folder import open_only, open_path
from ulpcheck._files.recognise import FORMATS
from ulpcheck._files.source import FileError

__all__ = [
    "FORMATS",
    "NO_WEIGHTS",
    "Contents",
    "FileError",
    "Hint",
    "Loose",
    "Options",
    "Unread",
    "notes_on_unread",
    "open_only",
    "open_path",
    "settled",
]
