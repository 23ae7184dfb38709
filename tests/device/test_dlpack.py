"""Arrays on a device come to the host whatever the release of NumPy, or of their library."""

import ctypes
import types

import ml_dtypes
import numpy as np
import pytest

import ulpcheck as uc

VALUES = np.arange(24, dtype=np.float32).reshape(2, 3, 4)


class Whole:
    """Says that it is on a GPU, and gives its memory only when asked for a copy on the CPU."""

    type_code = None

    def __init__(self, array):
        self._array, self.shape = array, array.shape

    def __dlpack_device__(self):
        return 10, 0  # ROCm, for which there is no kernel.

    def __dlpack__(self, *, stream=None, max_version=None, dl_device=None, copy=None):
        if dl_device != (1, 0):
            raise BufferError("the memory is on a GPU")
        capsule = np.array(self._array).__dlpack__()
        if self.type_code:
            pointer_in = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
                ("PyCapsule_GetPointer", ctypes.pythonapi)
            )
            ctypes.c_uint8.from_address(
                pointer_in(capsule, b"dltensor") + 20
            ).value = self.type_code
        return capsule


class Sliced(Whole):
    def __getitem__(self, box):
        return type(self)(self._array[box])

    def __array__(self, dtype=None, copy=None):
        raise TypeError("Implicit conversion to a NumPy array is not allowed")


class OldCupy(Sliced):
    def __dlpack__(self, stream=None):
        raise BufferError("the memory is on a GPU")

    def get(self):
        return self._array


@pytest.mark.parametrize("kind", [Whole, Sliced, OldCupy])
@pytest.mark.parametrize("name", ["float32", "float16", "int64", "uint8", "bool", "complex64"])
def test_values_arrive(kind, name):
    expected = VALUES.astype(name).T
    actual = expected.copy()
    actual[3, 1, 0] = 0
    assert uc.compare(kind(actual), kind(expected)) == uc.compare(actual, expected)
    uc.check(kind(expected), kind(expected))
    uc.check(kind(expected[1, 1, 1, ...]), expected[1, 1, 1])
    with pytest.raises(uc.MismatchError):
        uc.check(kind(actual), kind(expected))


@pytest.mark.parametrize(("code", "name"), [(4, "bfloat16"), (10, "float8_e4m3fn")])
def test_types_that_numpy_lacks(code, name):
    values = VALUES.astype(getattr(ml_dtypes, name))
    kind = type("Narrow", (Sliced,), {"type_code": code})
    uc.check(kind(values.view(f"u{values.itemsize}")), values, uc.Exact(bitwise=True))


@pytest.mark.parametrize("kind", [Whole, Sliced, OldCupy])
def test_the_chunks_of_a_dask_array_may_be_on_a_device(kind):
    dask = pytest.importorskip("dask.array")
    actual = VALUES.copy()
    actual[1, 2, 3] = 0
    chunks = {("on a device", n, 0, 0): (kind, actual[n : n + 1]) for n in range(2)}

    def declared(dtype):
        return dask.Array(chunks, "on a device", ((1, 1), (3,), (4,)), dtype)

    assert uc.compare(declared("float32"), VALUES) == uc.compare(actual, VALUES)
    with pytest.raises(ValueError, match="a chunk is float32"):
        uc.compare(declared("int32"), VALUES)


def test_an_array_that_cannot_be_read_says_why():
    opaque = type("Opaque", (Whole,), {"type_code": 3})
    with pytest.raises(TypeError, match=r"actual is a Opaque .* type code 3"):
        uc.check(opaque(VALUES), VALUES)


def test_a_slice_that_is_not_the_one_asked_for_is_refused():
    class Careless(Sliced):
        def __getitem__(self, box):
            return Whole(self._array[:1, :1, :1])

    with pytest.raises(ValueError, match="came to the host as"):
        uc.check(Careless(VALUES * 0), 0)


def test_narrow_types_on_the_host():
    torch, jnp = pytest.importorskip("torch"), pytest.importorskip("jax.numpy")

    def only_dlpack(array):
        methods = {name: getattr(array, name) for name in ("__dlpack__", "__dlpack_device__")}
        return types.SimpleNamespace(**methods)

    for name in "bfloat16", "float8_e5m2", "float8_e4m3fn", "float8_e3m4", "float8_e4m3b11fnuz":
        values = (VALUES / 2).astype(getattr(ml_dtypes, name))
        uc.check(only_dlpack(jnp.asarray(values)), values, uc.Exact(bitwise=True))
    pairs = torch.tensor([[0x21, 0xF7]], dtype=torch.uint8).view(torch.float4_e2m1fn_x2)
    uc.check(only_dlpack(pairs), [[0.5, 1, 6, -6]], uc.Exact())
