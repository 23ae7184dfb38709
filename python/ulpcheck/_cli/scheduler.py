"""Connects to the Dask cluster that ``--scheduler`` names."""

import contextlib
from collections.abc import Iterator
from typing import Any

from ulpcheck._engine import cluster

_SECONDS_TO_CONNECT = 10


@contextlib.contextmanager
def using_scheduler(address: str | None) -> Iterator[None]:
    if address is None:
        yield
        return
    try:
        import distributed
    except ImportError:
        raise OSError("--scheduler needs Dask; install the extra ulpcheck[dask]") from None
    connect: Any = distributed.Client
    try:
        client = connect(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError, RuntimeError) as error:
        raise OSError(f"--scheduler {address} cannot be reached: {error}") from error
    with client:
        token = cluster.client.set(client)
        try:
            yield
        finally:
            cluster.client.reset(token)
