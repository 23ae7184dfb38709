"""Maps a .npy file into memory, after making sure that it is whole."""

import math
import os
import stat
import warnings
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

_MAGIC = b"\x93NUMPY"


def read_npy(path: Path) -> NDArray[Any]:
    """Raises OSError, or ValueError with a reason that reads on from the file's name."""
    if not stat.S_ISREG(path.stat().st_mode):
        raise ValueError("is not a regular file; name a .npy file")
    with path.open("rb") as file:
        shape, fortran_order, dtype = _read_header(file)
        if dtype.hasobject:
            raise ValueError("holds pickled Python objects; save an array of numbers")
        start = file.tell()
        found, needed = os.fstat(file.fileno()).st_size - start, math.prod(shape) * dtype.itemsize
        sizes = (
            f"shape {shape} of {dtype.name} needs {needed:,} bytes of data, and it has {found:,}"
        )
        if found < needed:
            raise ValueError(f"is cut off: {sizes}; write or copy it again")
        if found > needed:  # The rest may be a second array, which would go unchecked.
            raise ValueError(f"has bytes after its array: {sizes}; save one array in each file")
        if needed == 0:
            return np.empty(shape, dtype)
        data = np.memmap(file, np.uint8, "r", start, needed)
        return np.ndarray(shape, dtype, data, order="F" if fortran_order else "C")


def _read_header(file: BinaryIO) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    start = file.read(len(_MAGIC))
    if not start:
        raise ValueError("is empty; write or copy it again")
    if not _MAGIC.startswith(start):
        raise ValueError("is not a .npy file; save the array with numpy.save")
    file.seek(0)
    npy_format: Any = np.lib.format  # Older releases of NumPy have no annotations for it.
    try:
        major, minor = npy_format.read_magic(file)
        if (major, minor) not in [(1, 0), (2, 0), (3, 0)]:
            raise ValueError(f"version {major}.{minor} is unknown")
        # Version 3 differs from 2 only in how it spells the field names of records.
        read = npy_format.read_array_header_1_0 if major == 1 else npy_format.read_array_header_2_0
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # NumPy remarks on headers that Python 2 wrote.
            shape, fortran_order, dtype = read(file)
    except Exception as error:  # NumPy lets through whatever parsing the header's text raises.
        raise ValueError(f"has a damaged or unreadable header ({error}); save it again") from error
    if any(extent < 0 for extent in shape):
        raise ValueError(f"has the impossible shape {shape}; save it again")
    return shape, fortran_order, dtype
