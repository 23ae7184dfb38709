"""ulpcheck-tosa-verify."""

import subprocess
import sys
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

import arm_verifier
import samples
from cases import WEAK_PASSES, entry, pack, pair_of, scale_codes, write_test

ONES, FLOAT_ONES = np.ones(2), np.ones(2, np.float32)
PLAIN = {"out": entry()}


def verify(*arguments, program=None):
    command = [program or Path(sys.executable).with_name("ulpcheck-tosa-verify"), *arguments]
    result = subprocess.run(command, capture_output=True, encoding="ascii")
    return result.returncode, result.stdout, result.stderr


def test_a_failure_gives_the_count_the_places_and_the_true_signs(tmp_path):
    tensors = {"out": entry(shape=(2, 2), ulp_info={"ulp": 1})}
    actual, reference = np.float32([[1, -2.5], [3, 8]]), np.array([[1.0, -2], [3, 4]])
    assert verify(*write_test(tmp_path, tensors, actual, reference)) == (
        2,
        "Test results: Failure - non-compliant\n",
        "out (FP32, ULP): 2 of 4 elements fail\n"
        "  largest finite error: 4 absolute, 1 relative, 8.38861e+06 ULP\n"
        "  first at (0, 1): -2.5, expected -2; error 0.5, allowed 2.38419e-07\n"
        "  worst at (1, 1): 8, expected 4; error 4, allowed 4.76837e-07\n"
        "        at (0, 1): -2.5, expected -2; error 0.5, allowed 2.38419e-07\n",
    )


def test_flags_as_arm_takes_them(tmp_path):
    flags = write_test(tmp_path, PLAIN, FLOAT_ONES, ONES)
    joined = [f"{flag}={value}" for flag, value in zip(flags[::2], flags[1::2], strict=True)]
    assert verify("stray", *joined, "--ofm_name=out") == (0, "Test results: Pass - compliant\n", "")
    assert verify("-h")[0] == verify("--version")[0] == verify()[0] == 1
    assert "no flag --bogus" in verify(*flags, "--bogus")[2]
    assert "--ofm_name needs a value" in verify(*flags, "--ofm_name")[2]
    assert "tensors.\\xc3\\xa9\\x1b is missing" in verify(*flags, "--ofm_name=é\x1b")[2]
    assert "must name one file for out, but names 2" in verify(*flags, *flags[2:])[2]


@pytest.mark.parametrize("words", WEAK_PASSES)
def test_a_pass_that_proves_nothing_warns(tmp_path, words):
    strict_fails, *test = WEAK_PASSES[words]
    flags = write_test(tmp_path, *test)
    code, _, err = verify(*flags)
    assert (code, err.startswith("warning: "), words in err) == (0, True, True)
    code, _, err = verify(*flags, "--strict")
    assert (code, words in err) == (2 if strict_fails else 0, True)


def test_a_type_of_absurd_width_is_refused(tmp_path):
    flags = write_test(tmp_path, PLAIN, FLOAT_ONES, np.empty(0, "V419069729"))
    code, _, err = verify(*flags)
    assert (code, "which is not a number" in err) == (1, True)


def changed(tensors, name, **fields):
    return tensors | {name: tensors[name] | fields}


PAIR = pair_of("FP8E4M3", (1, 64))
PAIR_FILES = (np.zeros((1, 64), "V1"), scale_codes(0, 0)), (np.zeros((1, 64)), np.ones((1, 2)))
WRONG_CALLS = {
    "out.ulp_info.ulp is missing": ({"out": entry(ulp_info={})}, FLOAT_ONES, ONES),
    'ulp must be a number, but is "1"': ({"out": entry(ulp_info={"ulp": "1"})}, FLOAT_ONES, ONES),
    "ulp must be zero or positive": ({"out": entry(ulp_info={"ulp": -1})}, FLOAT_ONES, ONES),
    "out.mode is missing": ({"out": {"data_type": "FP32"}}, FLOAT_ONES, ONES),
    "shape of out is missing": ({"out": {"mode": "ULP", "data_type": "FP32"}}, FLOAT_ONES, ONES),
    "mode is 'RELATIVE'": ({"out": entry("RELATIVE")}, FLOAT_ONES, ONES),
    "data_type is 'FP64'": ({"out": entry(data_type="FP64")}, FLOAT_ONES, ONES),
    "mode ULP is not for INT8": ({"out": entry(data_type="INT8")}, np.int8(ONES), np.int8(ONES)),
    "mode ULP is not for MXINT8": ({"out": entry(data_type="MXINT8")}, np.uint8(ONES), ONES),
    "needs the bounds": ({"out": entry("ABS_ERROR")}, FLOAT_ONES, ONES),
    "ref-out.npy has the type '<f4'": (PLAIN, FLOAT_ONES, FLOAT_ONES),
    "ref-out.npy has shape (3,)": (PLAIN, FLOAT_ONES, np.ones(3)),
    "bounds_ref-out.npy has shape (1,)": (
        {"out": entry("PRECOMPUTED")},
        FLOAT_ONES,
        ONES,
        ONES[:1],
    ),
    "must fill whole bytes": ({"out": entry(data_type="FP4E2M1", shape=())}, np.uint8(0), ONES[0]),
    "ULP for out and EXACT for out_scale": (changed(PAIR, "out_scale", mode="EXACT"), *PAIR_FILES),
    "block_size is 0": (changed(PAIR, "out", block_size=0), *PAIR_FILES),
    "--bnd_result_file must name two": (PAIR, *PAIR_FILES, np.ones((1, 64))),
    "--imp_result_file must name two": (PAIR, PAIR_FILES[0][0], PAIR_FILES[1]),
    "shape of out_scale is (1, 1), but blocks of 32 need (1, 2)": (
        changed(PAIR, "out_scale", shape=[1, 1]),
        *[(data, scales[:, :1]) for data, scales in PAIR_FILES],
    ),
}


@pytest.mark.parametrize("words", WRONG_CALLS)
def test_a_wrong_call_is_exit_1_and_names_the_cause(tmp_path, words):
    code, out, err = verify(*write_test(tmp_path, *WRONG_CALLS[words]))
    assert (code, out) == (1, "")
    assert words in err


@pytest.mark.parametrize(
    ("names", "words"), [(None, "ofm_name is missing"), (["out", "b"], "out b")]
)
def test_the_output_must_be_named_unless_there_is_one(tmp_path, names, words):
    flags = write_test(tmp_path, PLAIN, FLOAT_ONES, ONES, ofm_name=names)
    assert (verify(*flags)[0], verify(*flags, "--ofm_name", "out")[0]) == (1, 0)
    assert words in verify(*flags)[2]


@pytest.mark.parametrize("actual", [np.float16(ONES), np.int32(ONES), FLOAT_ONES[None], ONES])
def test_a_result_of_the_wrong_type_or_shape_is_non_compliant(tmp_path, actual):
    code, _, err = verify(*write_test(tmp_path, PLAIN, actual, ONES))
    assert (code, "ref-out.npu.npy has" in err) == (2, True)


@pytest.mark.parametrize("name", arm_verifier.FLOATS)
@pytest.mark.parametrize("form", ["plain", "fortran", "big-endian", (2, 0), (3, 0)])
def test_ordinary_files_that_arm_refuses(tmp_path, name, form):
    reference = np.array([[1, 2, 3, 4], [-1, 0.5, 6, 0.0]])
    tensors = {"out": arm_verifier.settings_for(name, "EXACT") | {"shape": [2, 4]}}
    for wrong in False, True:
        sides = [samples.cast(reference[::-1] if wrong else reference, name), reference]
        flags = write_test(tmp_path, tensors, *sides)
        for path, array in zip(flags[3::2], sides, strict=True):
            if form == "big-endian" and array.dtype.type.__module__ == "numpy":
                array = array.astype(array.dtype.newbyteorder())
            with open(path, "wb") as file:
                array = np.asfortranarray(array) if form == "fortran" else array
                np.lib.format.write_array(file, array, form if isinstance(form, tuple) else None)
        assert verify(*flags)[0] == 2 * wrong


def test_a_damaged_or_cut_off_file_is_exit_1(tmp_path):
    flags = write_test(tmp_path, PLAIN, FLOAT_ONES, ONES)
    result, descriptor = Path(flags[3]), Path(flags[1])
    whole = result.read_bytes()
    damaged = [whole[:length] for length in range(len(whole))]
    damaged += [whole.replace(b"(2,), }" + b" " * 22, b"(4611686018427387904, 8), }  ")]
    changes = [(b"descr", b"dtype"), (b"<f4", b"<fx"), (b"(2,)", b"(-2)"), (b"False", b"Maybe")]
    for contents in damaged + [whole.replace(*change) for change in changes]:
        result.write_bytes(contents)
        code, _, err = verify(*flags)
        assert (code, str(result) in err) == (1, True)

    result.write_bytes(whole)
    for text in "", "[1]", descriptor.read_text()[:-1], "[" * 100_000 + "]" * 100_000:
        descriptor.write_text(text)
        code, _, err = verify(*flags)
        assert (code, str(descriptor) in err) == (1, True)


def save_as_arm_does(flags):
    """Arm's verifier wants `<V1` to the letter."""
    for path in map(Path, flags[3].split(",")):
        path.write_bytes(path.read_bytes().replace(b"'|V1'", b"'<V1'"))


@pytest.mark.skipif(not arm_verifier.is_installed(), reason="needs tosa-tools")
@pytest.mark.parametrize(
    "data_type", ["FP8E4M3", "FP8E5M2", "FP6E2M3", "FP6E3M2", "FP4E2M1", "MXINT8"]
)
def test_block_scaled_edges_against_arm(tmp_path, data_type):
    rng, name = np.random.default_rng(0), arm_verifier.TYPES[data_type][0]
    bits = 8 if data_type == "MXINT8" else ml_dtypes.finfo(samples.dtype_of(name)).bits
    codes = np.arange(2**bits, dtype=np.uint8)
    values = samples.cast(codes.view(samples.dtype_of(name)), "float64") / (
        64 if data_type == "MXINT8" else 1
    )
    finite = np.flatnonzero(np.isfinite(values))
    ends = finite[np.argsort(values[finite])][[0, 1, 2, -3, -2, -1]]
    verdicts = []
    for _ in range(250):
        code = rng.choice([rng.choice(codes), rng.choice(ends), 0, 1])
        shift = rng.choice([0, 0, 0, 1, 2, -1, -60])
        near = values[code] * 2.0**shift + rng.choice([-2, -1, 0, 0, 1, 2]) / 64
        value = rng.choice([near, near, near * 1.1, near * 1.3, 0, np.nan, np.inf, -1e9])
        exponent = rng.choice([0, 0, 127 - max(shift, 0), -60])
        scales = scale_codes(128 if rng.random() < 0.05 else exponent + shift)
        reference_scale = np.full((1, 1), np.nan if rng.random() < 0.08 else 2.0**exponent)
        data = pack([[code] * 4], bits).view("V1" if data_type == "FP8E4M3" else "u1")
        tensors = pair_of(
            data_type, (1, 4), 4, rng.choice(["ULP"] * 5 + ["EXACT"]), int(rng.choice([1, 2]))
        )
        flags = write_test(
            tmp_path, tensors, (data, scales), (np.full((1, 4), value), reference_scale)
        )
        save_as_arm_does(flags)
        verdicts.append(verify(*flags, program=arm_verifier.packaged("tosa_verify"))[0])
        assert verify(*flags)[0] == verdicts[-1], (
            tensors,
            values[code],
            scales,
            value,
            reference_scale,
        )
    assert set(verdicts) == {0, 2}
