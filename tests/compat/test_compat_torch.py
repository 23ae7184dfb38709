"""The drop-in for torch, against torch."""

import inspect

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from test_compat_numpy import outcome

import ulpcheck as uc
from ulpcheck.compat.torch import assert_close

torch = pytest.importorskip("torch")

TYPES = [
    "float64",
    "float32",
    "float32",
    "float16",
    "bfloat16",
    "int64",
    "uint8",
    "bool",
    "complex64",
]
VALUES = [0, 1, 2, 1 + 2**-7, 1 + 2**-21, 1.5, 100, np.inf, -np.inf, np.nan]
FORMS = [
    *[lambda x: x] * 4,
    lambda x: x.t() if x.ndim == 2 else x.conj(),
    lambda x: x.to_sparse() if x.ndim else x.item(),
    lambda x: x.to("meta"),
    lambda x: torch.nn.Parameter(x, x.is_floating_point()),
    lambda x: x.numpy() if x.dtype != torch.bfloat16 else None,
    lambda x: {"a": [x, 1]},
    lambda x: (x, "text"),
]


def test_the_signature():
    def shape_of(function):
        return [
            (x.name, x.kind, x.default) for x in inspect.signature(function).parameters.values()
        ]

    assert shape_of(assert_close) == shape_of(torch.testing.assert_close)


@given(st.data())
@settings(max_examples=1500)
def test_the_same_verdicts_exceptions_and_lines(data):
    def pick(options):
        return options[data.draw(st.integers(0, len(options) - 1))]

    shapes = [(), (0,), (2,), (2, 2)]
    shape, name, form, values = (
        pick(shapes),
        pick(TYPES),
        pick(FORMS),
        [pick(VALUES) for _ in range(4)],
    )

    def side():
        tensor = torch.tensor(values, dtype=torch.float64)[: np.prod(shape, dtype=int)]
        if "float" not in name and "complex" not in name:
            tensor = tensor.nan_to_num(0, 0, 0)
        return form(tensor.reshape(shape).to(getattr(torch, name)))

    actual = side()
    match pick(range(8)):
        case 0:
            shape = pick(shapes)
        case 1:
            name = pick(TYPES[:3])
        case 2:
            form = pick(FORMS)
        case 3 | 4 | 5:
            values[0] = pick(VALUES)
    expected = side()
    options = pick(
        [
            {},
            {},
            {"rtol": 0, "atol": 0},
            {"rtol": 0.25, "atol": 0.125},
            {"rtol": 0.1},
            {"rtol": -1, "atol": 0},
        ]
    )
    for flag in "equal_nan", "check_dtype", "check_stride", "check_layout", "allow_subclasses":
        options[flag] = data.draw(st.booleans())
    found, text = outcome(assert_close, actual, expected, **options)
    wanted, their_text = outcome(torch.testing.assert_close, actual, expected, **options)
    assert found is wanted
    assert wanted is not AssertionError or text.startswith(their_text)


@pytest.mark.parametrize("options", [{}, {"rtol": 0, "atol": 0}])
@pytest.mark.parametrize("special", [0.5, np.nan, np.inf])
def test_the_lines_for_a_large_tensor(special, options):
    expected = torch.linspace(1, 1000, 120_000, dtype=torch.float64).reshape(300, 400)
    actual = expected.clone()
    actual[0, 3], actual[200, 5] = special, 3
    sides = {"out": [actual]}, {"out": [expected]}
    their_text = outcome(torch.testing.assert_close, *sides, **options)[1]
    assert outcome(assert_close, *sides, **options)[1].startswith(
        f"{their_text}\n\nulpcheck: FAIL: 2 of"
    )


def test_msg_replaces_the_text_or_receives_it():
    x = torch.ones(3)
    assert outcome(assert_close, x, -x, msg="mine") == (AssertionError, "mine")
    assert outcome(assert_close, x, -x, msg=str.upper)[1].startswith("TENSOR-LIKES ARE NOT CLOSE")


@pytest.mark.parametrize(
    ("actual", "expected", "options"),
    [
        (torch.tensor([1.001]).half(), torch.ones(1).half(), {"rtol": 0.0009765, "atol": 0}),
        (torch.tensor([2**24 + 1]), torch.tensor([2**24]), {"rtol": 0, "atol": 0.5}),
    ],
)
def test_where_torch_passes_wrongly(actual, expected, options):
    torch.testing.assert_close(actual, expected, **options)
    with pytest.raises(AssertionError, match="Mismatched elements: 1 / 1"):
        assert_close(actual, expected, **options)


def test_float8_takes_a_tolerance():
    x, y = (torch.tensor([value]).to(torch.float8_e4m3fn) for value in (1.0, 1.125))
    assert_close(x, y, rtol=0.125, atol=0)
    assert_close(x, x.float(), check_dtype=False)
    for options in {}, {"rtol": 0.1, "atol": 0}:
        with pytest.raises(AssertionError, match="Mismatched elements: 1 / 1"):
            assert_close(x, y, **options)


def test_a_weak_check_is_reported_at_the_callers_line(monkeypatch):
    monkeypatch.setenv("ULPCHECK_WARN_WEAK", "1")
    with pytest.warns(uc.WeakCheckWarning) as caught:
        assert_close(torch.ones(2), torch.ones(2), rtol=0, atol=5)
    assert caught[0].filename == __file__
