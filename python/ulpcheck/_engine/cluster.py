"""The Dask back end. Each chunk is checked on its worker, and only tallies come back."""

from __future__ import annotations

import copy
import importlib
import itertools
import secrets
from collections.abc import Iterator, Sequence
from contextvars import ContextVar
from typing import Any, NamedTuple, NoReturn

import numpy as np

from ulpcheck import _core
from ulpcheck._base.tensors import Box, InMemory, Piecewise, Tensor, extents_of, size_of
from ulpcheck._engine.host import progress, run_in_pieces, run_piece
from ulpcheck._engine.job import Job
from ulpcheck._engine.pieces import pieces
from ulpcheck._inputs.frameworks import checked_chunk

_TASK_ELEMENTS = 2**25
_MERGED_AT_ONCE = 16

# A distributed.Client. If set, tensors in files are also compared on its workers.
client: ContextVar[Any] = ContextVar("client", default=None)


def is_for_dask(job: Job) -> bool:
    lazy = [tensor for tensor in job.tensors() if type(tensor) is Piecewise]
    if any(tensor.chunked is not None for tensor in lazy):
        return True
    return bool(lazy) and client.get() is not None and all(x.is_shareable for x in lazy)


def run_with_dask(job: Job) -> _core.Tally:
    whole, tensors = job.box(), job.tensors()
    chunked = [x.chunked for x in tensors if type(x) is Piecewise and x.chunked is not None]
    if 0 in extents_of(whole) or not whole:
        return run_in_pieces(job)
    # Keep the largest array's chunks, to move the least data. A scalar has no chunks to match.
    chunks = max(chunked, key=lambda array: (array.ndim, array.itemsize)).chunks if chunked else ()
    if chunks:
        places = list(_chunks_within(whole, chunks))
    else:
        places = [_Place((), box, box) for box in pieces(whole, tensors, _TASK_ELEMENTS)]

    # Build the graph directly: each dask.delayed call would copy it, in quadratic time.
    dask = importlib.import_module("dask")
    name, graph = f"ulpcheck-{secrets.token_hex(16)}", dict[Any, Any]()
    arrays = {
        number: dask.optimize(x.chunked.rechunk(chunks))[0]
        for number, x in enumerate(tensors)
        if type(x) is Piecewise and x.chunked is not None and x.shape
    }
    bare = _without_data(job)._replace(threads=1)
    for count, place in enumerate(places):
        parts = [
            arrays[number].dtype if number in arrays else _sent(x, place.box)
            for number, x in enumerate(tensors)
        ]
        blocks = [(array.name, *place.numbers) for array in arrays.values()]
        graph[name, 0, count] = (_Task(bare, place, parts), *blocks)
    keys = list(graph)
    while len(keys) > 1:
        groups = [keys[at : at + _MERGED_AT_ONCE] for at in range(0, len(keys), _MERGED_AT_ONCE)]
        keys = [(name, groups[0][0][1] + 1, count) for count in range(len(groups))]
        graph.update((key, (_merged, *group)) for key, group in zip(keys, groups, strict=True))
    graph[name] = (_merged, keys[0])

    layers = importlib.import_module("dask.highlevelgraph").HighLevelGraph
    root = importlib.import_module("dask.delayed").Delayed(
        name, layers.from_collections(name, graph, list(arrays.values()))
    )
    tally: _core.Tally = root.compute(scheduler=client.get())
    if tell := progress.get():
        tell(size_of(whole))
    return tally


def _without_data(job: Job) -> Job:
    """The job sent with every task: placeholders replace its tensors and its rules' bounds."""

    def placeholder(tensor: Tensor) -> Tensor:
        return Piecewise(tensor.shape, tensor.type, _absent, is_shareable=True)

    rule, cap = job.rule._map_bounds(placeholder), job.cap and job.cap._map_bounds(placeholder)
    return job.map_tensors(placeholder)._replace(rule=rule, cap=cap)


def _absent(box: Box) -> NoReturn:
    raise AssertionError("each task is given its own parts")


def _sent(tensor: Tensor, box: Box) -> Tensor:
    """A worker reads a file for itself, and is sent its part of any other tensor."""
    return tensor if type(tensor) is Piecewise and tensor.is_shareable else tensor.part(box)


class _Place(NamedTuple):
    numbers: tuple[int, ...]  # The chunk's index along each axis.
    chunk: Box
    box: Box  # The part of the chunk to check.


def _chunks_within(whole: Box, chunks: Sequence[Sequence[int]]) -> Iterator[_Place]:
    def along(cut: slice, sizes: Sequence[int]) -> Iterator[tuple[int, slice, slice]]:
        edges = itertools.pairwise([0, *itertools.accumulate(sizes)])
        for index, (start, stop) in enumerate(edges):
            if max(start, cut.start) < min(stop, cut.stop):
                yield index, slice(start, stop), slice(max(start, cut.start), min(stop, cut.stop))

    for found in itertools.product(*map(along, whole, chunks)):
        yield _Place(*zip(*found, strict=True))


class _Task:
    """Checks one chunk. A dtype in ``parts`` is a placeholder for the next chunk argument."""

    def __init__(self, bare: Job, place: _Place, parts: Sequence[Any]) -> None:
        self._bare, self._place, self._parts = bare, place, parts

    def __call__(self, *chunks: Any) -> _core.Tally:
        place, parts, given = self._place, iter(self._parts), iter(chunks)

        def filled(tensor: Tensor) -> Any:
            if not isinstance(part := next(parts), np.dtype):
                return part
            array = checked_chunk(next(given), extents_of(place.chunk), part)
            return InMemory(array, tensor.type, tensor.shape, place.chunk).part(place.box)

        job = self._bare.within(place.box).map_tensors(filled)
        return run_piece(job, place.box) if job.is_in_memory() else run_in_pieces(job)


def _merged(first: _core.Tally, *rest: _core.Tally) -> _core.Tally:
    merged = copy.copy(first)  # A task may run twice, so it must leave its inputs alone.
    for tally in rest:
        merged.merge(tally)
    return merged
