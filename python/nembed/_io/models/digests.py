"""Tells whether two fits have the same data and keywords."""

import re
import zlib
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from nembed._affinities.affinities import Affinities
from nembed._utils.blocks import row_blocks
from nembed._utils.types import is_on_gpu, on_host


def digest(value: Any) -> Any:
    """A little JSON that differs where data or a keyword does."""
    if isinstance(value, Affinities):
        value = value.matrix
    if sparse.issparse(value):
        return [digest(part) for part in (value.indptr, value.indices, value.data)]
    if isinstance(value, dict):
        return {name: digest(part) for name, part in value.items()}
    if np.ndim(value) > 0:
        array, check = value if is_on_gpu(value) else np.asarray(value), 0
        for block in row_blocks(len(array), array.size // max(len(array), 1)):
            check = zlib.crc32(np.ascontiguousarray(on_host(array[block])).data, check)
        return f"{array.shape} {array.dtype} {check}"
    if isinstance(value, partial):
        return [digest(value.func), list(map(digest, value.args)), digest(value.keywords)]
    if code := getattr(value, "__code__", None):
        numbers = [each for each in code.co_consts if isinstance(each, int | float)]
        return f"{code.co_name} {code.co_names} {numbers} {zlib.crc32(code.co_code)}"
    return re.sub(r" at 0x[0-9a-fA-F]+", "", str(value))
