"""Tells whether two fits have the same data and keywords."""

import re
import zlib
from contextlib import suppress
from functools import partial
from types import CodeType, ModuleType
from typing import Any

import numpy as np
from scipy import sparse

from nembed._affinities.affinities import Affinities
from nembed._utils.blocks import row_blocks
from nembed._utils.types import is_on_gpu, on_host

# A function's weights lie near the surface; deeper down an object may reach a whole library.
_DEEPEST = 12


def digest(value: Any) -> Any:
    """A little JSON that differs where data or a keyword does."""
    return _digest(value, ())


def _digest(value: Any, within: tuple[int, ...]) -> Any:
    if id(value) in within or len(within) > _DEEPEST:
        return type(value).__name__
    inner = partial(_digest, within=(*within, id(value)))
    if isinstance(value, Affinities):
        return [inner(value.matrix), inner(value._source.scores)]
    if sparse.issparse(value):
        rows = value.tocsr()
        return [str(rows.shape), *map(inner, (rows.indptr, rows.indices, rows.data))]
    if isinstance(value, np.random.RandomState):
        return inner(value.get_state(legacy=False))
    if isinstance(value, np.random.Generator):
        return inner(value.bit_generator.state)
    if isinstance(value, dict):
        return {str(name): inner(part) for name, part in value.items()}
    if isinstance(value, set | frozenset):
        return _checksum(sorted(str(inner(part)) for part in value))
    if isinstance(value, list | tuple):
        return _checksum([inner(part) for part in value])
    if isinstance(value, ModuleType | type):
        return value.__name__
    if len(getattr(value, "shape", None) or ()) > 0:
        return _of_array(value if is_on_gpu(value) else np.asarray(value), inner)
    if isinstance(value, partial):
        return inner([value.func, value.args, value.keywords])
    if isinstance(value, CodeType):
        return inner([value.co_code, value.co_names, value.co_consts])
    if hasattr(value, "__func__"):  # a bound method
        return inner([value.__func__, value.__self__])
    if hasattr(value, "__code__"):
        return inner(_inputs_of(getattr(value, "py_func", value)))  # Numba wraps a function
    text = re.sub(r" at 0x[0-9a-fA-F]+", "", str(value))
    slots = [name for name in getattr(type(value), "__slots__", ()) if hasattr(value, name)]
    state = getattr(value, "__dict__", {}) | {name: getattr(value, name) for name in slots}
    if callable(value) and hasattr(type(value).__call__, "__code__"):
        state["__call__"] = type(value).__call__
    return [text, inner(state)] if state else text


def _of_array(array: Any, inner: Any) -> str:
    if array.dtype == object:
        return f"{array.shape} {inner(array.ravel().tolist())}"
    check = 0
    for block in row_blocks(len(array), array.size // max(len(array), 1)):
        check = zlib.crc32(np.ascontiguousarray(on_host(array[block])).view(np.uint8).data, check)
    return f"{array.shape} {array.dtype} {check}"


def _inputs_of(function: Any) -> list[Any]:
    """Its code, and all that it reads beside its arguments."""
    known = getattr(function, "__globals__", {})
    used = {name: known[name] for name in _names_in(function.__code__) if name in known}
    for name, each in used.items():
        # Another module's function is a library's, whose own globals may be caches.
        if hasattr(each, "__code__") and getattr(each, "__module__", None) != function.__module__:
            used[name] = getattr(each, "__qualname__", name)
    cells = []
    for cell in getattr(function, "__closure__", None) or ():
        with suppress(ValueError):  # the variable has no value yet
            cells.append(cell.cell_contents)
    defaults = [getattr(function, name, None) for name in ("__defaults__", "__kwdefaults__")]
    return [function.__code__, *defaults, *cells, *used.values()]


def _names_in(code: CodeType) -> list[str]:
    nested = [each for each in code.co_consts if isinstance(each, CodeType)]
    return [*code.co_names, *(name for each in nested for name in _names_in(each))]


def _checksum(parts: list[Any]) -> str:
    return f"{len(parts)} {zlib.crc32(ascii(parts).encode())}"
