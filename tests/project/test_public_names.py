"""What programs may rely on. A line of public_names.txt may be extended, but not removed."""

import argparse
import dataclasses
import importlib
import inspect

from places import DATA
from ulpcheck._cli import compare, config, suggest, sweep, tosa

MODULES = (
    "",
    ".derive",
    ".models",
    ".tosa",
    ".vision",
    ".stepio",
    ".compat.candle",
    ".compat.numpy",
    ".compat.torch",
)


def signature(function):
    def short(parameter):
        is_plain = isinstance(parameter.default, bool | int | float | str | tuple | None)
        default = parameter.default if is_plain or parameter.default is parameter.empty else ...
        return parameter.replace(annotation=parameter.empty, default=default)

    return str(
        inspect.Signature([short(x) for x in inspect.signature(function).parameters.values()])
    )


def members(kind):
    """Those of the class and of its private bases. A rule's bounds are among its arguments."""
    bases = [x for x in kind.__mro__ if x is kind or x.__module__.startswith("ulpcheck._")]
    found = {key: member for base in reversed(bases) for key, member in vars(base).items()}
    return {key: member for key, member in found.items() if key not in ("bound", "bounds")}


def public_names():
    for module in (importlib.import_module(f"ulpcheck{name}") for name in MODULES):
        for name in module.__all__:
            value, full = getattr(module, name), f"{module.__name__}.{name}"
            has_arguments = inspect.isfunction(value) or dataclasses.is_dataclass(value)
            yield full + (signature(value) if has_arguments else "")
            for key, member in members(value).items() if isinstance(value, type) else ():
                is_method = inspect.isfunction(member) or isinstance(member, classmethod)
                if key == "__init__" and is_method and not has_arguments:
                    yield f"{full}.__init__{signature(member)}"
                elif not key.startswith("_") and (is_method or isinstance(member, property)):
                    yield f"{full}.{key}{signature(getattr(value, key)) if is_method else ''}"
    commands = argparse.ArgumentParser().add_subparsers()
    for command in compare, suggest, sweep, tosa, config:
        command.add_command(commands)
    for name, parser in commands.choices.items():
        yield from (f"ulpcheck {name} {flag}" for flag in parser._option_string_actions)


def test_the_public_names_are_those_listed():
    listed = (DATA / "public_names.txt").read_text().splitlines()
    assert sorted(public_names()) == listed
