"""References and rules that follow from the inputs. docs/tolerances.md has the derivation."""

from ulpcheck.derive._convolution import conv2d
from ulpcheck.derive._sums import matmul, mean, sum

__all__ = ["conv2d", "matmul", "mean", "sum"]
