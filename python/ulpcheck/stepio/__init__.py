"""The sizes and shapes of the host buffers for one step of a model, and checks on them."""

from ulpcheck._base.exports import publish as _publish
from ulpcheck.stepio._problems import Problem, StepIOError, UnusedInputWarning
from ulpcheck.stepio._step import StepIO
from ulpcheck.stepio._tensors import Input, Output

__all__ = ["Input", "Output", "Problem", "StepIO", "StepIOError", "UnusedInputWarning"]
_publish(globals())
