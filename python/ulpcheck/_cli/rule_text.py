"""Reads a rule written as in Python, such as ``Ulp(2) | Within(1e-6)``. Nothing is evaluated."""

import ast
import functools
import math
import operator
import warnings
from collections.abc import Callable
from typing import Any

import ulpcheck
from ulpcheck._rules import Rule

_NAMES = """Ulp Close Within Exact AbsError NoWorseThan Correlation Cosine RelativeNorm
KLDivergence DotProduct ReduceProduct MaxRelative"""
_RULES: dict[str, type[Rule]] = {name: getattr(ulpcheck, name) for name in _NAMES.split()}
_ARITHMETIC = {ast.Mult: operator.mul, ast.Div: operator.truediv, ast.Pow: math.pow}
_LONGEST = 1000

OpenTensor = Callable[..., Any]


def parse_rule(text: str, open_tensor: OpenTensor) -> Rule:
    """A string argument is a file name, which ``open_tensor`` opens (``underflow=`` aside)."""
    if len(text) > _LONGEST:
        raise ValueError(f"the rule has {len(text):,} characters, and the limit is {_LONGEST:,}")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            tree = ast.parse(
                " ".join(text.replace("\u2212", "-").replace("\xa0", " ").split("\n")).strip(),
                mode="eval",
            )
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise ValueError(f"{text!r} is not a rule; write one like Ulp(2) | Within(1e-6)") from None
    try:
        return _rule(tree.body, open_tensor)
    except RecursionError:
        raise ValueError("the rule is nested too deeply") from None
    except ArithmeticError as error:
        raise ValueError(f"a number in {text!r} cannot be computed: {error}") from None


def _rule(node: ast.expr, open_tensor: OpenTensor) -> Rule:
    match node:
        case ast.BinOp(left, ast.BitOr(), right):
            return _rule(left, open_tensor) | _rule(right, open_tensor)
        case ast.BinOp(left, ast.BitAnd(), right):
            return _rule(left, open_tensor) & _rule(right, open_tensor)
        case ast.BinOp(left, ast.Add(), right):
            return _rule(left, open_tensor) + _rule(right, open_tensor)
        case ast.Call(
            ast.Name(name) | ast.Attribute(ast.Name("uc"), name), arguments, keywords
        ) if name in _RULES:
            if name == "NoWorseThan":
                open_tensor = functools.partial(open_tensor, may_be_many=True)
            values = [_value(argument, open_tensor) for argument in arguments]
            options = {
                str(x.arg): _value(x.value, str if x.arg == "underflow" else open_tensor)
                for x in keywords
            }
            return _RULES[name](*values, **options)
    raise ValueError(f"{ast.unparse(node)} is not a rule; use {', '.join(_RULES)}, +, | and &")


def _value(node: ast.expr, from_string: OpenTensor) -> Any:
    match node:
        case ast.Constant(str(text)):
            return from_string(text)
        case ast.Constant(None):
            return None
        case _:
            return _number(node)


def _number(node: ast.expr) -> Any:
    match node:
        case ast.Constant(int() | float() as number):
            return number
        case ast.Name("inf"):
            return math.inf
        case ast.UnaryOp(ast.USub(), operand):
            return -_number(operand)
        case ast.BinOp(left, sign, right) if type(sign) in _ARITHMETIC:
            compute: Any = _ARITHMETIC[type(sign)]
            return compute(_number(left), _number(right))
    raise ValueError(f"{ast.unparse(node)} is not a number, or a file's name in quotes")
