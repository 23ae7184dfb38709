"""Replaces the assertions of numpy.testing and torch.testing with ulpcheck's drop-ins."""

import importlib.machinery
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

import pytest


def swap_in_drop_ins(patch: pytest.MonkeyPatch) -> None:
    """Patch each library on its import: a conftest.py may need to configure it before that."""

    def swap_numpy(module: ModuleType) -> None:
        # The drop-ins use this attribute, which Python binds only once the import has finished.
        vars(sys.modules["numpy"])["testing"] = module
        for_numpy = importlib.import_module("ulpcheck.compat.numpy")

        # numpy.allclose stays, as the code under test may depend on it too.
        for name in for_numpy.__all__:
            if name.startswith("assert_"):
                patch.setattr(module, name, getattr(for_numpy, name))

    def swap_torch(module: ModuleType) -> None:
        from ulpcheck.compat import torch as for_torch

        patch.setattr(module, "assert_close", for_torch.assert_close)

    for name, swap in ("numpy.testing", swap_numpy), ("torch.testing", swap_torch):
        if name in sys.modules:
            swap(sys.modules[name])
        else:
            patch.setattr(sys, "meta_path", [_OnImport(name, swap), *sys.meta_path])


class _OnImport:
    def __init__(self, name: str, then: Callable[[ModuleType], None]) -> None:
        self._name, self._then = name, then

    def find_spec(self, name: str, path: Any, target: Any = None) -> Any:
        spec = importlib.machinery.PathFinder.find_spec(name, path) if name == self._name else None
        if spec is not None:
            loader: Any = spec.loader
            execute = loader.exec_module

            def execute_and_tell(module: ModuleType) -> None:
                execute(module)
                self._then(module)

            loader.exec_module = execute_and_tell
        return spec
