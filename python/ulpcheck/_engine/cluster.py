"""Runs a job with Dask: the engine goes to each chunk, and only the outcomes travel."""

from __future__ import annotations

import copy
import importlib
import itertools
from collections.abc import Iterator, Sequence
from contextvars import ContextVar
from typing import Any, NoReturn

from ulpcheck import _core
from ulpcheck._base.tensors import Box, InMemory, Piecewise, Tensor, extents_of, size_of
from ulpcheck._engine.job import Job
from ulpcheck._engine.local import outcome_of, progress
from ulpcheck._engine.pieces import pieces
from ulpcheck._inputs.frameworks import checked_chunk

_TASK_ELEMENTS = 2**25
_MERGED_AT_ONCE = 16

# A distributed.Client, over which files are compared too.
client: ContextVar[Any] = ContextVar("client", default=None)


def is_for_dask(job: Job) -> bool:
    lazy = [tensor for tensor in job.tensors() if type(tensor) is Piecewise]
    if any(tensor.chunked is not None for tensor in lazy):
        return True
    return bool(lazy) and client.get() is not None and all(x.is_shareable for x in lazy)


def outcome_with_dask(job: Job) -> _core.Outcome:
    delayed = importlib.import_module("dask").delayed
    whole, tensors = job.box(), job.tensors()
    chunked = [x.chunked for x in tensors if type(x) is Piecewise and x.chunked is not None]
    if 0 in extents_of(whole) or not whole:
        return outcome_of(job)
    if chunked:
        # The side with the most bytes stays where it is.
        chunks = max(chunked, key=lambda array: array.itemsize).chunks
        places = list(_chunks_within(whole, chunks))
    else:
        chunks, places = None, [((), box) for box in pieces(whole, tensors, _TASK_ELEMENTS)]

    def parts_of(tensor: Tensor) -> list[Any]:
        if type(tensor) is Piecewise and tensor.chunked is not None:
            blocks = tensor.chunked.rechunk(chunks).to_delayed()
            common = tensor.type, tensor.chunked.dtype, tensor.shape, chunks
            return [delayed(_cut)(blocks[at], _Opaque((*common, at, box))) for at, box in places]
        if type(tensor) is Piecewise and tensor.is_shareable:
            return [_Opaque(tensor)] * len(places)
        return [_Opaque(tensor.part(box)) for _, box in places]

    bare = job.map_tensors(lambda x: Piecewise(x.shape, x.type, _absent))._replace(threads=1)
    tasks = [
        delayed(_compare_parts)(_Opaque(bare.within(box)), *parts)
        for (_, box), *parts in zip(places, *map(parts_of, tensors), strict=True)
    ]
    while len(tasks) > 1:
        starts = range(0, len(tasks), _MERGED_AT_ONCE)
        tasks = [delayed(_merged)(*tasks[start : start + _MERGED_AT_ONCE]) for start in starts]
    outcome: _core.Outcome = tasks[0].compute(scheduler=client.get())
    if tell := progress.get():
        tell(size_of(whole))
    return outcome


def _absent(box: Box) -> NoReturn:
    raise AssertionError("each task is given its own parts")


class _Opaque:
    """Keeps Dask from taking a tuple apart."""

    def __init__(self, value: Any) -> None:
        self.value = value


def _chunks_within(
    whole: Box, chunks: Sequence[Sequence[int]]
) -> Iterator[tuple[tuple[int, ...], Box]]:
    """The place of each chunk that the box touches, and what they have in common."""

    def along(cut: slice, sizes: Sequence[int]) -> Iterator[tuple[int, slice]]:
        for place, (start, stop) in enumerate(
            itertools.pairwise([0, *itertools.accumulate(sizes)])
        ):
            if max(start, cut.start) < min(stop, cut.stop):
                yield place, slice(max(start, cut.start), min(stop, cut.stop))

    for found in itertools.product(*map(along, whole, chunks)):
        yield tuple(place for place, _ in found), tuple(cut for _, cut in found)


def _cut(block: Any, details: _Opaque) -> _Opaque:
    element_type, dtype, shape, chunks, place, box = details.value
    declared = tuple(sizes[at] for sizes, at in zip(chunks, place, strict=True))
    array = checked_chunk(block, declared, dtype)
    starts = (sum(sizes[:at]) for sizes, at in zip(chunks, place, strict=True))
    local = (slice(cut.start - at, cut.stop - at) for cut, at in zip(box, starts, strict=True))
    return _Opaque(InMemory(array[tuple(local)], element_type, shape))


def _compare_parts(bare: _Opaque, *parts: _Opaque) -> _core.Outcome:
    given = (part.value for part in parts)
    return outcome_of(bare.value.map_tensors(lambda _: next(given)))


def _merged(first: _core.Outcome, *rest: _core.Outcome) -> _core.Outcome:
    merged = copy.copy(first)  # A task may run twice, so it must leave its inputs alone.
    for outcome in rest:
        merged.merge(outcome)
    return merged
