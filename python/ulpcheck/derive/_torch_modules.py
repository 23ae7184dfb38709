"""Undoes what a run leaves in a user's modules, such as a table that is cached in float64."""

import contextlib
import copy
import threading
from collections import OrderedDict
from collections.abc import Iterator
from typing import Any

from torch import nn


@contextlib.contextmanager
def modules_restored(reference: Any) -> Iterator[None]:
    """The reference, or the module whose method it is, and each module that this thread calls."""
    saved: dict[int, tuple[Any, Any]] = {}  # By id: a dict or a list, and what it held.
    thread = threading.get_ident()

    def save(module: Any, *_: Any) -> None:
        is_new = isinstance(module, nn.Module) and id(vars(module)) not in saved
        if is_new and threading.get_ident() == thread:
            for held in vars(module), *vars(module).values():
                if type(held) in (dict, OrderedDict, list):
                    saved.setdefault(id(held), (held, copy.copy(held)))
            for child in module.children():
                save(child)

    save(getattr(reference, "__self__", reference))
    with nn.modules.module.register_module_forward_pre_hook(save):
        try:
            yield
        finally:
            for held, before in saved.values():
                if isinstance(held, list):
                    held[:] = before
                    continue
                held.update(before)  # Another thread must never find the module empty.
                for key in held.keys() - before.keys():
                    del held[key]
