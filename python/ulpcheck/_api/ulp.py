"""``ulp``: the unit that the rules use."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ulpcheck._base.formats import type_if_named, ulps_at
from ulpcheck._inputs.arrays import as_unmasked_tensor


def ulp(values: Any, dtype: DTypeLike | None = None) -> NDArray[np.float64]:
    """The unit in the last place at each value, as float64. It is NaN where that is not finite.

    Args:
        values: Real numbers, in an array of any library, a list or a scalar.
        dtype: The format whose unit it is. By default that of ``values``.
    """
    named = type_if_named(dtype)
    tensor = as_unmasked_tensor("values", values)
    if tensor.type.is_complex:
        raise TypeError("values is complex, and each part has its own ULP; pass .real or .imag")
    with np.errstate(invalid="ignore"):  # Signalling NaNs.
        wide = tensor.in_memory().values().astype(np.float64)
    return ulps_at((named or tensor.type).format, wide)[()]
