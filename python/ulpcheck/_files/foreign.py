"""Recognises formats that ulpcheck does not read, so that they are not taken for raw dumps."""

import re

_LFS_POINTER, _COMPRESSED = "a Git LFS pointer", "a compressed file"
_FOREIGN_MAGICS = {
    "a GGUF or GGML file": rb"GGUF|lmgg|fmgg|tjgg",
    "an HDF5 file": rb"\x89HDF\r\n",
    "a NetCDF file": rb"CDF[\x01\x02\x05]",
    "a MATLAB file": rb"MATLAB \d",
    "a Parquet or Arrow file": rb"PAR1|ARROW1|FEA1",
    "a TFLite or ExecuTorch model": rb".{4}(TFL3|ET1\d)",
    "an image": rb"\x89PNG\r\n|\xff\xd8\xff[\xe0\xe1]|II\*\0\x08|MM\0\*|GIF8[79]a|v/1\x01",
    "a sound or video file": rb"RIFF.{4}(WAVE|AVI |WEBP)|fLaC|OggS",
    "a pickle": rb"\x80[\x04\x05]\x95.{4}\0{4}|\x80[\x02\x03](cnumpy|}q\0|]q\0)",
    _COMPRESSED: rb"\x1f\x8b\x08[\0\x08]|BZh\d1AY|\xfd7zXZ\0|\x28\xb5\x2f\xfd|\x04\x22\x4d\x18",
    _LFS_POINTER: rb"version https://git-lfs",
}
_FOREIGN_EXTENSIONS = {
    f".{extension}": f"a .{extension} file"
    for extension in (
        "gguf ggml h5 hdf5 keras onnx onnx_data ort tflite pte msgpack ot pkl pickle joblib mat "
        "engine plan mlmodel pdparams caffemodel params distcp parquet tar data-00000-of-00001"
    ).split()
}
_ADVICE = {_LFS_POINTER: "run git lfs pull", _COMPRESSED: "unpack it first"}


def foreign_format(head: bytes, suffix: str) -> str | None:
    """A description such as "an HDF5 file", from a file's first bytes or else its extension."""
    kinds = (kind for kind, magic in _FOREIGN_MAGICS.items() if re.match(magic, head, re.DOTALL))
    return next(kinds, None) or _FOREIGN_EXTENSIONS.get(suffix.lower())


def not_read(kind: str) -> str:
    advice = _ADVICE.get(kind, "load it with its own library, or save it as safetensors or .npz")
    return f"is {kind}, which ulpcheck does not read; {advice}. For a raw dump, give --format raw"
