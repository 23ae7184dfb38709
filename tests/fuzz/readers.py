"""Fuzzes one of the Python parsers with atheris: readers.py TARGET [LIBFUZZER FLAGS].

An input may be read or refused, but only with the error that the command line expects.
"""

import contextlib
import io
import json
import math
import pickle
import sys
import tempfile
import warnings
import zipfile
from pathlib import Path

import atheris
import numpy as np

with atheris.instrument_imports(include=["ulpcheck"], enable_loader_override=False):
    import ulpcheck as uc
    from ulpcheck._api.pairs import Settings
    from ulpcheck._cli.rule_file import read_rule_file
    from ulpcheck._cli.rule_text import parse_rule
    from ulpcheck._files.source import FileError

ARRAY = np.arange(6, dtype=np.float32).reshape(2, 3)


def written(write, *arguments, **options):
    write(buffer := io.BytesIO(), *arguments, **options)
    return buffer.getvalue()


def torch_seeds(is_zip):
    import torch

    x = torch.from_numpy(ARRAY)
    trees = x, {"a": [x.T[1:], 3, "s"], "p": torch.nn.Parameter(x)}, x.to(torch.float8_e5m2)
    for tree in trees[: 2 + is_zip]:
        data = written(
            lambda file, y=tree: torch.save(y, file, _use_new_zipfile_serialization=is_zip)
        )
        yield zipfile.ZipFile(io.BytesIO(data)).read("archive/data.pkl") if is_zip else data
    yield pickle.dumps({"x": [1.5, None, (2**70, b"b")]}, 4)
    yield pickle.dumps({(1, 2): ARRAY, "s": np.float32(1), "o": Path("x"), "set": {1}}, 2 + is_zip)


def onnx_seeds():
    import onnx

    yield onnx.numpy_helper.from_array(ARRAY).SerializeToString()
    for code in 1, 7, 10, 22:
        yield onnx.helper.make_tensor("x", code, [3], [1, 2, 3]).SerializeToString()


def in_torch_zip(data):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("x/data.pkl", data)
        archive.writestr("x/data/0", ARRAY.tobytes())
    return buffer.getvalue()


def in_safetensors(data):
    return len(data).to_bytes(8, "little") + data + bytes(12)


HEADER = {
    "a": {"dtype": "F32", "shape": [1, 2], "data_offsets": [0, 8]},
    "b": {"dtype": "F4", "shape": [8], "data_offsets": [8, 12]},
}
# The format, the seeds, and the wrapper that lets a mutated input get as far as the parser.
FILES = {
    "npy": ("npy", lambda: [written(np.save, x) for x in (ARRAY, ARRAY.T.astype(">i2"))], bytes),
    "zip": (
        "npz",
        lambda: [written(f, a=ARRAY, b=1) for f in (np.savez, np.savez_compressed)],
        bytes,
    ),
    "safetensors": ("safetensors", lambda: [json.dumps(HEADER).encode()], in_safetensors),
    "torch": ("torch", lambda: torch_seeds(True), in_torch_zip),
    "old-torch": ("torch", lambda: torch_seeds(False), bytes),
    "onnx": ("onnx", onnx_seeds, bytes),
    "text": (
        "text",
        lambda: [b',0,1\n0,1.5,"2,5"\n', b"a;b\r\n1,5;nan\n-inf;2e3", b"(1+2j) 0x1p3"],
        bytes,
    ),
    "hex": ("hex", lambda: [b"// a\n@2 3f80_0000 xz01 /* b */ ff"], bytes),
}
RULES = [b"Ulp(2, underflow='flush') | Within(2**-9) & Close(rtol=1e-3)", b"AbsError('b', 1)"]


def save(path, data):
    path.unlink(missing_ok=True)  # ext4 sends a file that is overwritten to the disk at once.
    path.write_bytes(data)


def read_tensors(format, wrap, path, data):
    save(path, wrap(data))
    for dtype in [None, "bfloat16", "int4"] if format in ("text", "hex") else [None]:
        with contextlib.suppress(FileError):
            for tensor in uc.open_tensors(path, format=format, dtype=dtype).values():
                if hasattr(tensor, "shape") and math.prod(tensor.shape) < 10**5:
                    try:
                        uc.compare(tensor, tensor, uc.Exact(bitwise=True), threads=1)
                    except ValueError as error:
                        if not isinstance(error, FileError) and "bits" not in str(error):
                            raise


def read_rules(path, data):
    with contextlib.suppress(TypeError, ValueError):
        parse_rule(data.decode(), lambda name: ARRAY)
    save(path, data)
    with contextlib.suppress(FileError):
        read_rule_file(path, lambda name, **_: ARRAY, Settings(), {})


def main(target, *flags):
    corpus = Path(tempfile.mkdtemp())  # libFuzzer ends the process, so the caller cleans up.
    path = corpus.with_suffix(".input")
    if target == "rules":
        seeds = [*RULES, (Path(__file__).parents[1] / "data/rules_v1.toml").read_bytes()]
    else:
        seeds = FILES[target][1]()
    for number, seed in enumerate(seeds):
        (corpus / str(number)).write_bytes(seed)

    def try_one(data):
        if target == "rules":
            read_rules(path, data)
        else:
            read_tensors(*FILES[target][::2], path, data)

    warnings.simplefilter("error")
    atheris.Setup([target, str(corpus), *flags], try_one)
    atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
