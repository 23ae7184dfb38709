"""A data-only unpickler: it never imports or calls anything that the pickle names."""

from __future__ import annotations

import io
import pickletools
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

_CONSTANTS = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False, "EMPTY_TUPLE": ()}
_LITERALS = (
    *("BININT", "BININT1", "BININT2", "LONG1", "BINFLOAT", "BINBYTES", "SHORT_BINBYTES"),
    *("BINUNICODE", "SHORT_BINUNICODE", "BINSTRING", "SHORT_BINSTRING"),
    *("LONG4", "BINBYTES8", "BINUNICODE8", "BYTEARRAY8"),
)


@dataclass(frozen=True)
class Global:
    """A qualified name from the pickle. It is never imported."""

    name: str


@dataclass(eq=False)
class Opaque:
    """An object that cannot be built without running code, kept as its maker's name and data."""

    name: str
    parts: list[Any]  # The arguments, and then any state and items.


def unpickle(
    stream: io.BytesIO, call: Callable[[str, tuple[Any, ...]], Any], load: Callable[[Any], Any]
) -> Any:
    """``call`` gives the value of a named function, and ``load`` that of a persistent id."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # A damaged pickle can have invalid string escapes.
            return _run(stream, call, load)
    except (IndexError, KeyError, TypeError) as error:
        raise ValueError("its steps do not fit together") from error


def _run(
    stream: io.BytesIO, call: Callable[[str, tuple[Any, ...]], Any], load: Callable[[Any], Any]
) -> Any:
    stack: list[Any] = []
    marks: list[int] = []
    memo: dict[Any, Any] = {}

    def take(count: int | None) -> list[Any]:
        start = marks.pop() if count is None else len(stack) - count
        if start < 0:
            raise IndexError(start)
        taken, stack[start:] = stack[start:], []
        return taken

    for opcode, argument, _ in pickletools.genops(stream):
        match step := opcode.name:
            case "PROTO" | "FRAME" | "STOP":
                pass
            case _ if step in _LITERALS:
                stack.append(argument)
            case _ if step in _CONSTANTS:
                stack.append(_CONSTANTS[step])
            case "EMPTY_LIST" | "EMPTY_DICT":
                stack.append([] if step == "EMPTY_LIST" else {})
            case "MARK":
                marks.append(len(stack))
            case "BINPUT" | "LONG_BINPUT" | "MEMOIZE":
                memo[len(memo) if argument is None else argument] = stack[-1]
            case "BINGET" | "LONG_BINGET":
                stack.append(memo[argument])
            case "TUPLE" | "TUPLE1" | "TUPLE2" | "TUPLE3":
                stack.append(tuple(take(None if step == "TUPLE" else int(step[-1]))))
            case "APPEND" | "APPENDS" | "ADDITEMS":
                items = take(1 if step == "APPEND" else None)
                list.extend(stack[-1].parts if isinstance(stack[-1], Opaque) else stack[-1], items)
            case "EMPTY_SET" | "FROZENSET":
                stack.append(Opaque("builtins.set", take(None) if step == "FROZENSET" else []))
            case "SETITEM" | "SETITEMS":
                items = take(2 if step == "SETITEM" else None)
                if isinstance(stack[-1], Opaque):
                    stack[-1].parts += items
                else:
                    pairs = list(zip(items[::2], items[1::2], strict=True))
                    dict.update(stack[-1], as_dict(pairs))
            case "GLOBAL":
                stack.append(Global(str(argument).replace(" ", ".")))
            case "STACK_GLOBAL":
                stack.append(Global(".".join(take(2))))
            case "REDUCE" | "NEWOBJ" | "NEWOBJ_EX":
                function, arguments, *keywords = take(3 if step == "NEWOBJ_EX" else 2)
                if not isinstance(function, Global | Opaque) or not isinstance(arguments, tuple):
                    raise TypeError(step)
                if isinstance(function, Opaque):
                    stack.append(Opaque(function.name, [function, *arguments, *keywords]))
                else:
                    stack.append(call(function.name, (*arguments, *keywords)))
            case "BUILD":
                (state,) = take(1)
                if isinstance(stack[-1], Opaque):
                    stack[-1].parts.append(state)
                # A dict's state is dropped: a state_dict keeps only module versions there.
                elif not isinstance(state, dict) or not isinstance(stack[-1], dict):
                    raise TypeError(step)
            case "BINPERSID":
                stack.append(load(stack.pop()))
            case _:
                raise ValueError(f"it has the step {step}, which torch.save does not use for data")
    return stack.pop()


def as_dict(pairs: Any) -> dict[Any, Any]:
    found = {_as_key(key): value for key, value in pairs}
    if len(found) < len(pairs):
        raise ValueError("a key appears twice")
    return found


def _as_key(key: Any, depth: int = 0) -> Any:
    if isinstance(key, str | bytes | int | float | None):
        return key
    # Hashing a very deeply nested tuple would overflow the C stack.
    if depth > 4 or not isinstance(key, tuple | Global | Opaque):
        raise ValueError("a key is neither a string nor a number")
    if isinstance(key, Global):
        return key.name
    parts = key if isinstance(key, tuple) else key.parts
    if len(parts) > 16:
        raise ValueError("a key has too many parts")
    keys = tuple(_as_key(part, depth + 1) for part in parts)
    return keys if isinstance(key, tuple) else f"{key.name}{keys}"
