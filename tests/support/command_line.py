"""Runs the command, and writes the small files that tests give it."""

import contextlib
import io
import os
import struct
import subprocess
import sys
from pathlib import Path

import numpy as np

from ulpcheck._cli.main import main

X = np.float32([1, 2, 3, 4])


def written(name, text):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return name


def saved(name, array):
    Path(name).parent.mkdir(exist_ok=True)
    np.save(name, array)
    return name


def gguf(name, weights):
    """One float16 matrix, with no metadata."""
    head = b"GGUF" + struct.pack("<IQQQcIQQIQ", 3, 1, 0, 1, b"w", 2, *weights.shape[::-1], 1, 0)
    return written(name, head + bytes(-len(head) % 32) + weights.astype("<f2").tobytes())


def ulpcheck(*arguments):
    """The exit code, and both outputs."""
    stream = io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True)
    with contextlib.redirect_stdout(stream), contextlib.redirect_stderr(stream):
        code = main([str(argument) for argument in arguments])
    return code, stream.buffer.getvalue().decode()


def in_a_shell(line):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = {**os.environ, "PATH": path, "PYTHONUNBUFFERED": ""}
    done = subprocess.run(["bash", "-c", line], capture_output=True, text=True, env=environment)
    return done.returncode, done.stdout + done.stderr
