"""The IDX format, in which MNIST comes."""

import gzip
import math
import zlib
from pathlib import Path

import numpy as np

from nembed._utils.types import Array

_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}


def read_bytes(path: Path) -> bytes:
    """Decompressed, if the name ends in .gz."""
    content = path.read_bytes()
    try:
        return gzip.decompress(content) if path.suffix.lower() == ".gz" else content
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise ValueError(f"{path} is not a whole gzip file: {error}") from None


def read_idx(path: Path) -> Array:
    """A file that is not compressed is mapped, not read."""
    if path.suffix.lower() == ".gz" or path.stat().st_size == 0:
        return parse_idx(read_bytes(path), path)
    return parse_idx(np.memmap(path, mode="r").data, path)


def parse_idx(content: bytes | memoryview, name: object) -> Array:
    if len(content) < 4 or content[:2] != b"\0\0" or content[2] not in _TYPES or not content[3]:
        raise ValueError(f"{name} is not an IDX file.")
    dtype, start = np.dtype(_TYPES[content[2]]), 4 + 4 * content[3]
    shape = [int.from_bytes(content[at : at + 4], "big") for at in range(4, start, 4)]
    expected = start + math.prod(shape) * dtype.itemsize
    if len(content) != expected:
        raise ValueError(
            f"{name} holds {len(content):,} bytes, but its IDX header promises {expected:,}."
        )
    return np.frombuffer(content, dtype, offset=start).reshape(shape)
