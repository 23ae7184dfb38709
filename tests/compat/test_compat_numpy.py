"""The drop-ins for NumPy, against NumPy."""

import inspect
import subprocess
import sys
import warnings
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ulpcheck as uc
from ulpcheck.compat import numpy as ours

CLASSES = ["TestArrayEqual", "TestAssertAllclose", "TestArrayAlmostEqualNulp", "TestULP"]

NUMPY = np.lib.NumpyVersion(np.__version__)


def theirs(name):
    return getattr(np if name == "allclose" else np.testing, name)


def outcome(function, *arguments, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            return function(*arguments, **options), ""
        except Exception as error:
            return type(error), str(error)


def test_numpys_own_tests_pass(tmp_path):
    file = Path(np.__file__).parent / "testing/tests/test_utils.py"
    (tmp_path / "is_patched.py").write_text(
        "def pytest_runtest_call(item):\n"
        "    assert item.module.assert_allclose.__module__ == 'ulpcheck.compat.numpy'\n"
    )
    flags = ["--ulpcheck-patch", "-p", "is_patched", "-p", "no:cacheprovider", "-q"]
    command = [sys.executable, "-m", "pytest", *flags, *(f"{file}::{name}" for name in CLASSES)]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout[-5000:]
    assert int(run.stdout.split(" passed")[0].split()[-1]) >= 40


@pytest.mark.skipif(NUMPY < "2.0.0", reason="the signatures are those of NumPy 2")
@pytest.mark.parametrize("name", ours.__all__)
def test_the_signatures(name):
    mine = inspect.signature(getattr(ours, name)).parameters
    for number, (key, parameter) in enumerate(inspect.signature(theirs(name)).parameters.items()):
        assert (list(mine)[number], mine[key].kind) == (key, parameter.kind)
        assert parameter.default in (parameter.empty, mine[key].default)


VALUES = [0, 1, 2, 1 + 2**-10, 1 + 2**-23, 1 + 2**-52, 1.1, 100, np.inf, -np.inf, np.nan]


@st.composite
def operands(draw):
    shape = draw(st.sampled_from([(), (0,), (1,), (2,), (2,), (2,), (2, 2)]))
    dtype = draw(
        st.sampled_from(["f8", "f8", "f4", "f2", ">f4", "i4", "i8", "?", "c16", "O", "U8", "g"])
    )
    pool = VALUES[:3] if dtype[0] in "i?" else VALUES
    if dtype == "c16" and NUMPY < "2.0.0":  # Its allclose makes a NaN of a complex infinity.
        pool = VALUES[:-3]
    values = [draw(st.sampled_from(pool)) for _ in range(np.prod(shape, dtype=int))]
    array = np.array(values).reshape(shape).astype(dtype)
    forms = [array, array, array.tolist(), np.ma.masked_array(array, array == array.dtype.type(1))]
    return forms[draw(st.integers(0, 3))]


@pytest.mark.parametrize("name", ours.__all__)
@given(operands(), operands(), st.booleans(), st.data())
@settings(max_examples=300)
def test_the_same_verdicts_exceptions_and_lines(name, a, b, alike, data):
    b = a if alike else b
    options = {}
    if "allclose" in name:
        options = {
            "rtol": data.draw(st.sampled_from([0, 2**-20, 0.25, -1])),
            "equal_nan": data.draw(st.booleans()),
        }
    found, text = outcome(getattr(ours, name), a, b, **options)
    wanted, their_text = outcome(theirs(name), a, b, **options)
    if isinstance(wanted, np.ndarray):
        assert (found.dtype, found.shape) == (wanted.dtype, wanted.shape)
        assert np.array_equal(found, wanted)
    else:
        assert found is wanted
    if wanted is AssertionError and "ulp" not in name:
        assert text.startswith(their_text)


@pytest.mark.skipif(not "2.1.0" <= NUMPY < "2.3.0", reason="other releases have other lines")
@pytest.mark.parametrize("name", ["assert_allclose", "assert_array_equal"])
@pytest.mark.parametrize("special", [0.5, np.nan, np.inf, -np.inf])
def test_the_lines_for_a_large_array(name, special):
    expected = np.linspace(0, 1000, 100_000)
    actual = expected.copy()
    actual[[0, 7, 500]] = 0.25, special, 3
    _, text = outcome(getattr(ours, name), actual, expected, err_msg="why")
    assert text.startswith(
        outcome(theirs(name), actual, expected, err_msg="why")[1] + "\n\nulpcheck: FAIL: 3 of"
    )


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("assert_allclose", (np.float16([1.001]), np.float16([1]), 0.0009765, 0)),
        ("assert_allclose", (np.int64([2**53 + 1]), np.int64([2**53]), 0, 0)),
        ("assert_array_equal", (np.int64([2**53 + 1]), np.float64([2**53]))),
        ("assert_array_max_ulp", (np.float16([65504]), np.float16([-65504]), 3000)),
        ("assert_array_almost_equal_nulp", (np.int8([-128]), np.int8([127]), 20)),
    ],
)
def test_where_numpy_passes_wrongly(name, arguments):
    assert outcome(theirs(name), *arguments)[1] == ""
    assert outcome(getattr(ours, name), *arguments)[0] is AssertionError


@pytest.mark.parametrize(
    "dtype", [ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2fnuz]
)
def test_narrow_formats(dtype):
    x = np.array([1, -2], dtype)
    y = (x.view(f"u{x.itemsize}") + np.array([2, 1], f"u{x.itemsize}")).view(dtype)
    assert ours.assert_array_max_ulp(x, y, 2).tolist() == [[2, 1]]
    ours.assert_array_almost_equal_nulp(x, y, 2)
    ours.assert_allclose(x, y, rtol=0.5)
    for name in ours.__all__[1:]:
        with pytest.raises(AssertionError, match="ulpcheck: FAIL"):
            getattr(ours, name)(x, y)


def test_findings_appear_and_weak_checks_only_when_asked(monkeypatch):
    x = np.random.default_rng(0).random((9, 9))
    with pytest.raises(AssertionError, match=r"(?s)Mismatched elements: 72 / 81.*transposed: "):
        ours.assert_allclose(x.T, x)
    ours.assert_allclose(x, x, atol=5)
    monkeypatch.setenv("ULPCHECK_WARN_WEAK", "1")
    with pytest.warns(uc.WeakCheckWarning) as caught:
        ours.assert_allclose(x, x, atol=5)
    assert caught[0].filename == __file__
