"""Gives public classes their public names."""

from typing import Any


def publish(namespace: dict[str, Any]) -> None:
    """Tracebacks and pickles then name the package, and not the private module of the day."""
    for name in namespace["__all__"]:
        if isinstance(namespace.get(name), type):
            namespace[name].__module__ = namespace["__name__"]
