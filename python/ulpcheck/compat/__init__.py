"""Drop-in replacements for the assertions of other libraries."""

# Importing numpy.testing makes the pytest plugin load compat.numpy, so do it before compat.numpy
# starts to load; otherwise the plugin would find that module half initialised.
import numpy.testing as _  # noqa: F401
