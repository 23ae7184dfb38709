"""Many short reads of one file."""

import numpy as np
import pytest

from ulpcheck import _core
from ulpcheck._files.source import File, FileError, Pieces


def pieces(positions, ends):
    return Pieces(np.int64(positions), np.int64(ends), np.zeros(max(ends), np.uint8))


@pytest.fixture
def file(tmp_path):
    (tmp_path / "x").write_bytes(bytes(range(200)))
    return File("actual", tmp_path / "x")


@pytest.mark.parametrize("as_given", [lambda x: x, list])
def test_the_core_reads_what_a_loop_does(file, as_given):
    wanted = pieces([5, 100, 0, 197], [2, 3, 3, 6])
    file.read_into(as_given(wanted))
    assert wanted.buffer.tolist() == [5, 6, 100, 197, 198, 199]


def test_a_piece_beyond_the_end_is_an_error(file):
    with pytest.raises(FileError, match="cut off"):
        file.read_into(pieces([0, 198], [1, 4]))


def test_bad_arguments_write_nothing_beyond_the_buffer(file):
    wanted = pieces([0], [4])
    with pytest.raises(ValueError, match="leaves its buffer"):
        file.read_into(Pieces(wanted.positions, wanted.ends + 1, wanted.buffer))
    with pytest.raises(OSError, match="descriptor"):
        _core.read_pieces(-1, wanted.positions, wanted.ends, wanted.buffer)
