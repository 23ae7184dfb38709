"""The sharing of a file's pieces among threads."""

import threading
import time

import pytest

from ulpcheck._engine.threads import map_in_threads


@pytest.mark.parametrize("threads", [1, 2, 4])
def test_results_keep_their_order_and_every_thread_works(threads):
    together = threading.Barrier(threads, timeout=60)

    def work(number):
        if number < threads:
            together.wait()
        time.sleep(number % 3 / 1000)
        return -number

    assert list(map_in_threads(work, range(50), threads)) == [-n for n in range(50)]


@pytest.mark.parametrize("threads", [1, 4])
def test_the_first_error_in_order_is_raised_and_no_thread_is_left(threads):
    def work(number):
        if number == 5:
            time.sleep(0.05)
        if number >= 5:
            raise ValueError(f"item {number}")

    before = threading.active_count()
    with pytest.raises(ValueError, match="item 5"):
        list(map_in_threads(work, range(10**9), threads))
    assert threading.active_count() == before
