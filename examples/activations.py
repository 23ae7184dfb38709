"""How accurate are NumPy's exp and tanh, and a GELU built from them?

Each function runs in float32 and float16 over four million inputs, and is checked against the same
function in float64.
"""

import numpy as np

import ulpcheck as uc


def gelu(x):
    """The tanh form, as most models write it."""
    return 0.5 * x * (1 + np.tanh((2 / np.pi) ** 0.5 * (x + 0.044715 * x * x * x)))


inputs = np.random.default_rng(0).uniform(-6, 6, 4_000_000)
rule = uc.Ulp(4)

print(f"{inputs.size:,} inputs from -6 to 6, against float64, with {uc.isa()} kernels\n")
print(f"function  type     largest error (ULP)  {rule}")
for function in np.exp, np.tanh, gelu:
    for dtype in np.float32, np.float16:
        x = inputs.astype(dtype)
        report = uc.compare(function(x), function(x.astype(np.float64)), rule)
        verdict = "pass" if report else f"{report.mismatches:,} fail"
        print(f"{function.__name__:9} {x.dtype.name:8} {report.max_ulp_error:19,.2f}  {verdict}")

x = inputs.astype(np.float32)
actual, expected = gelu(x), gelu(x.astype(np.float64))

print("\nFor negative x, GELU's 1 + tanh(...) cancels. uc.check catches that:\n")
try:
    uc.check(actual, expected, rule)
except uc.MismatchError as error:
    print(error)

print("\nThose errors are small in absolute terms, so a floor near zero lets them pass:\n")
print(uc.compare(actual, expected, rule | uc.Within(1e-6)))
