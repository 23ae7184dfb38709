"""CSV, plain text and hex dumps, as they are really saved."""

from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

import ulpcheck as uc
from ulpcheck._files import readmemh, table

TABLE = np.array([[1.5, -2, 3e-5], [np.nan, np.inf, 0.25]])
CLEAN = "1.5,-2,3e-5\nnan,inf,0.25\n"

pytestmark = pytest.mark.usefixtures("in_tmp_path")


def saved(text, name="x.csv", encoding="utf-8"):
    Path(name).write_bytes(text.encode(encoding))
    return name


def same(path, expected, **options):
    report = uc.compare(path, expected, uc.Exact(), **options)
    return report.passed and report.checked == np.size(expected)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r").rstrip(),
        CLEAN.replace(",", ";").replace(".", ","),
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "\t").replace(".", ","),
        CLEAN.replace(",", "   ").replace(".", ","),
        CLEAN.replace(",", ", "),
        CLEAN.replace("\n", ",\n\n,,\n"),
        CLEAN.replace("-", "\u2212").replace(",", "\u00a0,"),
        "a,b,c\n" + CLEAN,
        "Run 3\n\nx 1,x 2,größe\n" + CLEAN,
        "Results of run 3,,\n# a comment\n" + CLEAN,
        ",0,1,2\n0,1.5,-2,3e-5\n1,nan,inf,0.25\n",
        '"1,5","-2","3E-05"\n"NaN","Infinity","0,25"\n',
        "0x1.8p0 -2. +.3e-4\n-nan(ind) 1.#INF00 .25",
        *(CLEAN.replace("nan", nan) for nan in ["NaN", "NAN", "-nan", "NA", "#N/A", "1.#QNAN"]),
    ],
)
def test_dialects_give_the_clean_table(text):
    assert same(saved(text), TABLE)
    assert same(saved(text, "DONNÉES.TXT", "utf-16"), TABLE)
    assert uc.open_tensor("x.csv").shape == (2, 3)


@pytest.mark.parametrize(
    "array",
    [TABLE, TABLE[0] * (1 + 2j), np.array([2**63 - 1, -(2**53) - 1]), np.uint64([2**64 - 1, 0])],
)
def test_what_numpy_writes(array):
    np.savetxt("x.dat", array, "%d" if array.dtype.kind in "iu" else "%.18e", header="title")
    assert same("x.dat", array)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "is empty"),
        ("a,b\n\n", "has no numbers"),
        ("1,2,3\n4,5", "has 2 numbers in line 2, but 3 in its first row"),
        ("1,,3\n4,5,6", "in line 1, an empty cell"),
        ("1.0,abc,3\n4,5,6", "in line 1, 'abc'"),
        ("abc,2.5,3\n4,5,6", "in line 1, 'abc'"),
        ("#DIV/0!,2\n3,4", "in line 1, '#DIV/0!'"),
        ("1\n#VALUE!\n3", "in line 2, '#VALUE!'"),
        ("1.5,2\n3,4 kg\n5,6", "in line 2, '4 kg'"),
        ("1,2,3\nend", "in line 2, 'end'"),
        ("1,234;5.5", "decimal mark is unclear"),
        ("1.234,5;2", "decimal mark is unclear"),
        ("1 1e999", "'1e999', which is not a float64"),
        ("1 1_000", "'1_000'"),
        ("0.5 9007199254740993", "would be rounded"),
    ],
)
def test_what_is_unclear_is_refused(text, words):
    with pytest.raises(ValueError, match=r"x\.csv ") as caught:
        uc.open_tensor(saved(text))
    assert words in str(caught.value)


def test_one_column_with_decimal_commas_is_told_from_two():
    assert same(saved("1,5\n2,25\n"), [1.5, 2.25])
    assert same("x.csv", [[1, 5], [2, 25]])
    assert same(saved("1,5\n2\n"), [1.5, 2])
    assert uc.open_tensor(saved("1,05\n2,5\n")).shape == (2,)


def test_the_shape_comes_from_the_other_side_only_where_it_cannot_mislead():
    numbers = np.arange(12)
    assert same(saved("\n".join(map(str, numbers))), numbers.reshape(2, 3, 2))
    assert same(saved("0 1 2 3 4\n5 6 7 8 9\n10 11"), numbers.reshape(3, 4))
    np.savetxt("x.csv", numbers.reshape(4, 3))
    assert same("x.csv", numbers.reshape(2, 2, 3))
    assert (
        uc.compare_all("x.csv", numbers.reshape(3, 4))
        .reports[""]
        .reason.startswith("actual has shape (4, 3)")
    )


@pytest.mark.parametrize("dtype", [np.float32, np.float16, ml_dtypes.bfloat16])
def test_a_named_type_undoes_printing_but_no_error(dtype):
    values = np.linspace(0.1, 9, 20).astype(dtype)
    saved("\n".join(f"{float(x):.9g}" for x in values))
    assert same("x.csv", values, dtype=dtype)
    assert uc.compare("x.csv", "x.csv", uc.Exact(), dtype=dtype)
    assert not same(saved("1.00000001"), [1.0], dtype=dtype)


def test_short_decimals_are_pointed_out():
    values = np.linspace(0.1, 9, 20, dtype=np.float32)
    np.savetxt("x.csv", values, "%g")
    assert "6 significant digits" in str(uc.compare_all("x.csv", values, uc.Ulp(1)))


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("// 0x00000000\n3f80_0000 C0000000 /* a\nb */\r\n0 # c", {"dtype": "float32"}, [1, -2, 0]),
        ("3f80 c000", {"dtype": "bfloat16"}, [1, -2]),
        ("@1 0b @0 ff", {}, [255, 11]),
        ("@100 ff 01", {"dtype": "int8", "offset": 256}, [-1, 1]),
        ("04030201 080706ff", {"dtype": "int8"}, [1, 2, 3, 4, -1, 6, 7, 8]),
        ("fff 7ff", {"dtype": "int16"}, [4095, 2047]),
        ("fff 7ff", {"dtype": "int16", "word_bits": 12}, [-1, 2047]),
        ("f1", {"dtype": "int4"}, [1, -1]),
        ("1 0", {"dtype": "bool"}, [1, 0]),
        ("ffffffffffffffff", {"dtype": "int64"}, [-1]),
    ],
)
def test_hex_dumps(text, options, expected):
    assert same(uc.open_tensor(saved(text, "x.HEX"), **options), expected)


@pytest.mark.parametrize("text", ["00 xx 00", "00 0Z 00", "00 @2 00", "00xz00"])
@pytest.mark.parametrize("rule", [uc.Exact(), uc.Within(np.inf), uc.Cosine(-1)])
def test_an_unknown_digit_never_passes(text, rule):
    saved(text, "x.mem")
    for sides in ("x.mem", np.uint8([0, 0, 0])), (np.uint8([0, 0, 0]), "x.mem"), ("x.mem", "x.mem"):
        report = uc.compare(*sides, rule, dtype="uint8")
        assert (report.passed, report.checked, report.mismatches, report.first.index) == (
            False,
            3,
            1,
            (1,),
        )
        with pytest.raises(uc.MismatchError, match="x or z digit"):
            uc.check(*sides, rule, dtype="uint8")
    assert uc.compare("x.mem", np.uint8([0, 0, 0]), dtype="uint8", where=[1, 0, 1])


@pytest.mark.parametrize(
    ("text", "dtype", "words"),
    [
        ("00 0g", "uint8", "in line 1, '0g'"),
        ("00 /* 01", "uint8", "inside a comment"),
        ("// none", "uint8", "has no words"),
        ("0x00 0x01", "uint8", "remove the 0x"),
        ("@ffffffffff 00", "uint8", "addresses far beyond"),
        ("123 456", "uint8", "words of 12 bits"),
        ("00", "uint8", "it is cut off"),
        ("3f800000 0", None, "name it with --dtype"),
    ],
)
def test_bad_hex_dumps(text, dtype, words):
    with pytest.raises(ValueError, match=words):
        uc.compare(saved(text, "x.hex"), [1.0, 2.0], dtype=dtype)


@pytest.mark.parametrize("delimiter", [",", ";", " "])
@pytest.mark.parametrize("shape", [(1, 300), (300, 1), (20, 15)])
def test_blocks_of_any_size_give_the_same(delimiter, shape, monkeypatch):
    monkeypatch.setattr(table, "TEXT_BLOCK", 40)
    monkeypatch.setattr(readmemh, "TEXT_BLOCK", 40)
    values = np.arange(300.0).reshape(shape) ** 4
    values.flat[[150, 200, 299]] = 0.1, np.nan, -0.0
    np.savetxt("x.csv", values, "%.17g", delimiter)
    assert same(saved(Path("x.csv").read_text().replace("nan", "NA")), values)
    words = (f"{x:x} /* a comment{' that goes on' * (x % 7)} */" for x in range(300))
    assert same(saved(" ".join(words), "x.hex"), np.arange(300), dtype="uint16")
