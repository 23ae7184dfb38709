"""Float64 references with error bounds derived from the inputs. See docs/tolerances.md."""

from ulpcheck.derive._convolution import conv2d
from ulpcheck.derive._function import function
from ulpcheck.derive._sums import matmul, mean, sum

__all__ = ["conv2d", "function", "matmul", "mean", "sum"]
