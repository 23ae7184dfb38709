"""The classes of csrc/bindings/sweep.cpp, which the core adds here. native.pyi has their types."""

import sys

from ulpcheck import _core

_core.bind_sweep(sys.modules[__name__])
