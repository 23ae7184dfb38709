"""The host back end: fetches tensors a piece at a time, and checks them in this process."""

from collections.abc import Callable
from contextvars import ContextVar

from ulpcheck import _core
from ulpcheck._base.tensors import Box, Piecewise, size_of
from ulpcheck._engine.job import Job
from ulpcheck._engine.pieces import pieces
from ulpcheck._engine.threads import map_in_threads

# Each reader thread holds a piece of every tensor, so this bounds the memory used.
_MOST_READERS = 4

# Called after each piece with its number of elements.
progress: ContextVar[Callable[[int], None] | None] = ContextVar("progress", default=None)


def run_in_pieces(job: Job) -> _core.Tally:
    tensors, tell = job.tensors(), progress.get() or (lambda count: None)
    boxes = pieces(job.box(), tensors)
    first = next(boxes)
    tally = run_piece(job, first)
    unseen = size_of(job.box()) - size_of(first)
    tell(size_of(first))

    are_shareable = all(x.is_shareable for x in tensors if type(x) is Piecewise)
    readers = min(_core.thread_limit(job.threads), _MOST_READERS) if unseen and are_shareable else 1
    if readers > 1:
        job = job._replace(threads=1)

    def compare_piece(box: Box) -> tuple[int, _core.Tally]:
        return size_of(box), run_piece(job, box, tally)

    # Pieces merge in a fixed order, so the result is independent of the number of threads.
    for count, found in map_in_threads(compare_piece, boxes, readers):
        tally.merge(found)
        tell(count)
        unseen -= count
    if unseen:
        raise RuntimeError(f"a thread ended, and left {unseen:,} elements unchecked")
    return tally


def run_piece(job: Job, box: Box, earlier: _core.Tally | None = None) -> _core.Tally:
    """The maxima of ``earlier`` pieces let the core's prefilters pass more of this one."""
    piece = job.within(box).map_tensors(lambda tensor: tensor.part(box))
    return _core.compare(piece, job.threads, earlier)
