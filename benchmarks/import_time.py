"""The time of `import ulpcheck` after NumPy's, in new processes. Exits 1 on a missed target."""

import subprocess
import sys

from timing import conclude

IMPORTS = """
import time
start = time.perf_counter()
import numpy
between = time.perf_counter()
import ulpcheck
print(between - start, time.perf_counter() - between)
"""

if __name__ == "__main__":
    runs = [subprocess.check_output([sys.executable, "-c", IMPORTS]).split() for _ in range(30)]
    numpy, ours = (min(map(float, times)) for times in zip(*runs, strict=True))
    print(f"numpy {numpy * 1e3:.1f} ms, ulpcheck {ours * 1e3:.1f} ms: {ours / numpy:.0%}")
    sys.exit(conclude([("NumPy's import time over ours", numpy / ours, 1 / 0.4)]))
