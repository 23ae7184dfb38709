"""Exits 1 if a file under csrc includes one from a folder that is not below its own."""

import re
import sys
from pathlib import Path

# From the bottom up. Folders in one layer may not include each other.
LAYERS = [
    {"include", "model"},
    {"kernels"},
    {"platform"},
    {"result"},
    {"engine", "noise"},
    {"cuda", "sweep", "tosa"},
    {"bindings", "capi"},
]
HEIGHTS = {folder: height for height, layer in enumerate(LAYERS) for folder in layer}


def violations(source):
    for path in sorted(x for x in source.rglob("*") if x.is_file()):
        name = path.relative_to(source)
        if (folder := name.parts[0]) not in HEIGHTS:
            yield f"{name} lies in no layer"
            continue
        for header in re.findall(r'(?m)^\s*#\s*include\s*"(.+?)"', path.read_text()):
            other = header.split("/")[0]
            is_allowed = other == folder or HEIGHTS.get(other, len(LAYERS)) < HEIGHTS[folder]
            if not is_allowed or ".." in header:
                yield f"{name} may not include {header}"


if __name__ == "__main__":
    sys.exit("\n".join(violations(Path(__file__).parents[2] / "csrc")) or 0)
