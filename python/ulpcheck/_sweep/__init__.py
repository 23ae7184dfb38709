"""Measures a function's error on every input. docs/sweeps.md describes it."""

from ulpcheck._sweep.api import sweep
from ulpcheck._sweep.result import SweepResult

__all__ = ["SweepResult", "sweep"]
