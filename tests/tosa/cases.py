"""Writes small TOSA tests to disk."""

import json

import numpy as np


def pack(codes, bits):
    stream = np.unpackbits(np.uint8(codes)[..., None], axis=-1, count=bits, bitorder="little")
    return np.packbits(stream.reshape(*stream.shape[:-2], -1), axis=-1, bitorder="little")


def entry(mode="ULP", data_type="FP32", shape=(2,), **fields):
    return {"mode": mode, "data_type": data_type, "shape": list(shape), **fields}


def pair_of(data_type, shape=(1, 32), block_size=32, mode="ULP", ulp=1):
    common = {"block_size": block_size, "ulp_info": {"ulp": ulp}}
    scale_shape = (*shape[:-1], shape[-1] // block_size)
    return {
        "out": entry(mode, data_type, shape, scale_tensor_name="out_scale", **common),
        "out_scale": entry(mode, "FP8UE8M0", scale_shape, **common | {"ulp_info": {"ulp": 1}}),
    }


def write_test(folder, tensors, actual, reference, bounds=None, **descriptor):
    """Returns the verifier's arguments. A tuple holds data and scales."""
    folder.mkdir(parents=True, exist_ok=True)
    descriptor = {
        "ofm_name": ["out"],
        "ofm_file": ["ref-out.npy"],
        "meta": {"compliance": {"tensors": tensors}},
        "test_requirements": {"bounds_file_required": bounds is not None},
    } | descriptor
    (folder / "desc.json").write_text(
        json.dumps({k: v for k, v in descriptor.items() if v is not None})
    )
    arguments = ["--test_desc", str(folder / "desc.json")]
    sides = {
        "imp": ("ref-out{}.npu", actual),
        "ref": ("ref-out{}", reference),
        "bnd": ("bounds_ref-out{}", bounds),
    }
    for flag, (stem, value) in sides.items():
        if value is None:
            continue
        parts = value if isinstance(value, tuple) else (value,)
        paths = [folder / f"{stem.format(ending)}.npy" for ending in ("", "_scale")[: len(parts)]]
        for path, part in zip(paths, parts, strict=True):
            np.save(path, part)
        arguments += [f"--{flag}_result_file", ",".join(map(str, paths))]
    return arguments


def scale_codes(*exponents):
    return np.uint8([[127 + exponent for exponent in exponents]]).view("V1")


# Passes that prove nothing, and whether --strict fails them.
WEAK_PASSES = {
    "wiped out": (
        True,
        pair_of("FP4E2M1"),
        (pack([[7] * 32], 4), scale_codes(-100)),
        (np.full((1, 32), 4.0), np.ones((1, 1))),
        None,
    ),
    "allow nearly any value": (
        True,
        {"out": entry("REDUCE_PRODUCT", "FP16", reduce_product_info={"n": 4})},
        np.float16([5, 1]),
        np.ones(2),
        np.full(2, 1e9),
    ),
    "1 of 2 elements are far": (
        True,
        {"out": entry("REDUCE_PRODUCT", reduce_product_info={"n": 4})},
        np.float32([7, 1]),
        np.array([np.nan, 1]),
        np.ones(2),
    ),
    "ignores magnitudes": (
        False,
        {"out": entry("FP_SPECIAL")},
        np.float32([1e30, 1]),
        np.ones(2),
        np.ones(2),
    ),
}
