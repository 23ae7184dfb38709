"""Drop-in replacements for the assertions of other libraries."""

# The pytest plugin loads compat.numpy when this is imported, so that must not come first.
import numpy.testing as _  # noqa: F401
