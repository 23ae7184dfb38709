"""Gives public classes their public names."""

from typing import Any


def publish(namespace: dict[str, Any]) -> None:
    """Set ``__module__``, so that tracebacks and pickles name no private module, which may move."""
    for name in namespace["__all__"]:
        if isinstance(namespace.get(name), type):
            namespace[name].__module__ = namespace["__name__"]
