"""Opens a Zarr array or group through the zarr package."""

import importlib
import os
from pathlib import Path
from typing import Any

from ulpcheck._base.nested import flatten
from ulpcheck._files.source import FileError, note_input


def is_zarr(path: Path) -> bool:
    markers = ("zarr.json", ".zgroup", ".zarray")
    return os.path.isdir(path) and any(os.path.isfile(path / marker) for marker in markers)


def read_zarr(label: str, path: Path) -> dict[str, Any]:
    note_input(path)
    try:
        return flatten(label, importlib.import_module("zarr").open(str(path), mode="r"))
    except ImportError:
        raise FileError(f"{label} {path} is a Zarr store; install the zarr package") from None
    except Exception as error:  # zarr raises errors of many types.
        raise FileError(f"{label} {path} is a Zarr store that cannot be read: {error}") from error
