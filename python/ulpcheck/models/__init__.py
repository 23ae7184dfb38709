"""Finds the module at fault in a port of a model. See docs/porting.md."""

from ulpcheck.models._capture import capture
from ulpcheck.models._compare import check, compare, html_report
from ulpcheck.models._onnx import weights

__all__ = ["capture", "check", "compare", "html_report", "weights"]
