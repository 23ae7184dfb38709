"""An ordered parallel map in which the calling thread is one of the workers."""

import threading
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from typing import TypeVar

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


def map_in_threads(
    work: Callable[[_Item], _Result],
    items: Iterable[_Item],
    threads: int,
    helper_context: Callable[[], AbstractContextManager[object]] = nullcontext,
) -> Generator[_Result, None, None]:
    """Results and errors come in the order of the items.

    With a pool, the caller would be an extra thread that contends for the GIL at every item.
    """
    if threads == 1:
        for item in items:  # map() would take a StopIteration from the work for the end.
            yield work(item)
        return
    numbered, lock, stop = enumerate(items), threading.Lock(), threading.Event()
    finished: dict[int, _Result | Exception] = {}
    wanted = 0

    def take_one() -> bool:
        with lock:
            entry = None if stop.is_set() else next(numbered, None)
        if entry is not None:
            try:
                finished[entry[0]] = work(entry[1])
            except Exception as error:
                finished[entry[0]] = error
                stop.set()
        return entry is not None

    def take_all() -> None:
        with helper_context():
            while take_one():
                pass

    def ready() -> Iterator[_Result]:
        nonlocal wanted
        while wanted in finished:
            if isinstance(result := finished.pop(wanted), Exception):
                raise result
            wanted += 1
            yield result

    helpers = [threading.Thread(target=take_all) for _ in range(threads - 1)]
    try:
        for helper in helpers:
            helper.start()
        while take_one():
            yield from ready()
    finally:
        stop.set()
        for helper in filter(threading.Thread.is_alive, helpers):
            helper.join()
    yield from ready()
