"""Permutations that a short formula gives: flips, XOR, swizzles, reversed bits and pixels."""

import functools
import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ulpcheck._diagnosis.evidence import Evidence
from ulpcheck._diagnosis.gather import Indices
from ulpcheck._diagnosis.index_maps import IndexMap, along, best_of
from ulpcheck._diagnosis.wording import many_of
from ulpcheck._results.records import Finding

_PACKING = "values packed in one order and unpacked in another, or endianness"


def permuted_by_formula(evidence: Evidence) -> Iterator[Finding]:
    shape = evidence.job.expected.shape
    long = [axis for axis, extent in enumerate(shape) if extent > 1][-5:]
    maps = [*_flips(shape, long)]
    for axis in long:
        maps += _along_one_axis(axis, shape[axis], many_of(axis, len(shape)))
    if len(long) > 1:
        maps += _swizzles(shape, *long[-2:])
    if len(shape) >= 3:
        maps += _depth_to_space_orders(shape)
    yield from best_of(evidence, maps)


def _flips(shape: tuple[int, ...], long: list[int]) -> Iterator[IndexMap]:
    def sources(axes: tuple[int, ...], indices: Indices) -> Indices:
        moved = indices.copy()
        for axis in axes:
            moved[axis] = shape[axis] - 1 - indices[axis]
        return moved

    cause = "a flipped origin or kernel, or channels in the other order, as in RGB and BGR"
    for count in range(1, len(long) + 1):
        for axes in itertools.combinations(long, count):
            what = " and the ".join(many_of(axis, len(shape)) for axis in axes)
            claim = f"The {what} are in reverse order."
            yield IndexMap("permuted", claim, cause, functools.partial(sources, axes))


def _along_one_axis(axis: int, extent: int, many: str) -> Iterator[IndexMap]:
    def map(claim: str, cause: str, move: Any, *arguments: int) -> IndexMap:
        return IndexMap("permuted", claim, cause, along(axis, functools.partial(move, *arguments)))

    for run in 1, 2, 4, 8, 16, 32, 64, 128:
        if extent >= 2 * run:
            what = many if run == 1 else f"runs of {run} {many}"
            claim = f"Neighbouring {what} are exchanged: i holds what belongs at i XOR {run}."
            yield map(claim, _PACKING, np.bitwise_xor, run)
    for run in 3, 4, 5, 6, 8, 16, 32, 64:
        if extent > run and extent % run == 0:
            claim = f"Each run of {run} {many} is in reverse order."
            yield map(claim, _PACKING, lambda n, i: i - i % n + n - 1 - i % n, run)
    for times in 2, 3, 4, 8:
        if extent >= 16 * times:
            claim = f"The {many} are each repeated: i holds what belongs at i // {times}."
            yield map(claim, "a wrong count of channels or heads", lambda n, i: i // n, times)
    if extent in (3, 4):
        claim = f"The {many} are in the order {', '.join(str(-i % extent) for i in range(extent))}."
        yield map(claim, "channels in another order", lambda n, i: -i % n, extent)
    elif extent > 2:
        claim = f"The {many} are negated: i holds what belongs at -i, modulo {extent:,}."
        yield map(claim, "a wrong sign in the exponent of an FFT", lambda n, i: -i % n, extent)
    if extent > 4 and extent.bit_count() == 1:
        claim = f"The {many} are in bit-reversed order."
        cause = "an FFT without its reordering"
        if extent <= 32:
            cause += ", or heads tiled and not repeated"
        yield map(claim, cause, _reversed_bits, extent.bit_length() - 1)


def _reversed_bits(bits: int, indices: NDArray[Any]) -> Any:
    places = np.arange(bits)[:, None]
    return ((indices >> places & 1) << places[::-1]).sum(axis=0)


def _swizzles(shape: tuple[int, ...], row: int, column: int) -> Iterator[IndexMap]:
    def sources(rows: int, phases: int, chunk: int, indices: Indices) -> Indices:
        moved = indices.copy()
        moved[column] ^= indices[row] // rows % phases * chunk
        return moved

    where = f"index j of axis {column}" if len(shape) > 2 else "column j"
    line = f"index i of axis {row}" if len(shape) > 2 else "row i"
    for rows, phases, chunk in itertools.product(
        (1, 2, 4, 8), (2, 4, 8, 16, 32), (1, 2, 4, 8, 16, 32)
    ):
        if shape[column] % (phases * chunk) == 0 and rows * phases < 2 * shape[row]:
            term = f"i // {rows}" if rows > 1 else "i"
            term += f" % {phases} * {chunk}" if chunk > 1 else f" % {phases}"
            claim = (
                f"The values are swizzled: at {line}, {where} holds what belongs at j XOR ({term})."
            )
            cause = "a shared-memory swizzle that is applied on one side only"
            yield IndexMap(
                "permuted", claim, cause, functools.partial(sources, rows, phases, chunk)
            )


def _depth_to_space_orders(shape: tuple[int, ...]) -> Iterator[IndexMap]:
    """ONNX's two modes take the channel and the place in a block from the depth in either order."""

    def sources(axes: tuple[int, ...], block: int, is_dcr: bool, indices: Indices) -> Indices:
        moved, channels = indices.copy(), shape[axes[0]]
        channel, row, column = indices[list(axes)]
        place = row % block * block + column % block
        if is_dcr:
            channel, place = np.divmod(place * channels + channel, block**2)
        else:
            place, channel = np.divmod(channel * block**2 + place, channels)
        down, across = np.divmod(place, block)
        moved[list(axes)] = channel, row - row % block + down, column - column % block + across
        return moved

    for axes, block in itertools.product([(-3, -2, -1), (-1, -3, -2)], (2, 3, 4)):
        if shape[axes[0]] > 1 and shape[axes[1]] % block == shape[axes[2]] % block == 0:
            for own, other in itertools.permutations(("DCR", "CRD")):
                claim = (
                    f"The channels and the pixels of each {block} by {block} block are mixed, as "
                    f"by a depth-to-space in {own} order where the reference has {other}."
                )
                move = functools.partial(sources, axes, block, own == "DCR")
                yield IndexMap("permuted", claim, "a pixel shuffle in the other mode", move)
