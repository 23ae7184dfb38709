"""``torch.testing.assert_close``, as a drop-in. docs/test-suites.md lists where it differs."""

from collections.abc import Callable
from typing import Any

__all__ = ["assert_close"]


def assert_close(
    actual: Any,
    expected: Any,
    *,
    allow_subclasses: bool = True,
    rtol: float | None = None,
    atol: float | None = None,
    equal_nan: bool = False,
    check_device: bool = True,
    check_dtype: bool = True,
    check_layout: bool = True,
    check_stride: bool = False,
    msg: str | Callable[[str], str] | None = None,
) -> None:
    """``torch.testing.assert_close``."""
    __tracebackhide__ = True
    # The pytest plugin installs this function while torch is still being imported.
    from ulpcheck.compat._torch_pairs import first_error

    error = first_error(
        actual,
        expected,
        msg,
        allow_subclasses=allow_subclasses,
        rtol=rtol,
        atol=atol,
        equal_nan=equal_nan,
        check_device=check_device,
        check_dtype=check_dtype,
        check_layout=check_layout,
        check_stride=check_stride,
    )
    if error is not None:
        raise error
