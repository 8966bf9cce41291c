"""Any number of digits in the manner of infiniteMNIST (Loosli, Canu and Bottou, 2007)."""

from pathlib import Path

import numpy as np

from nembed._io.idx import read_idx
from nembed._utils.files import PathLike
from nembed._utils.types import Array
from nembed._utils.validation import whole_number
from nembed.datasets._deformation import deformed
from nembed.datasets._mnist import load_mnist

_TEST, _TRAINING = 10_000, 60_000
# Small enough that a chunk's intermediate arrays stay in the cache.
_CHUNK = 128


def infinite_mnist(
    n: int, start: int = 10_000, path: PathLike | None = None
) -> tuple[Array, Array]:
    """infiniteMNIST-style digits with the indices `start` to `start` + `n` − 1.

    Indices 0 to 9,999 are MNIST's test digits and 10,000 to 69,999 its training digits. A higher
    index i is training digit (i − 10,000) mod 60,000, smoothly deformed and shifted by at most one
    pixel, as decided by i alone. The deformations are not those of the original program.

    Parameters
    ----------
    n, start : int
    path : folder or file, optional
        A folder is as for `load_mnist`. A file holds patterns that the original program wrote from
        index 10,000 on, such as ``mnist8m-patterns-idx3-ubyte``, with its labels beside it.

    Returns
    -------
    X : uint8 array of shape (n, 784)
    y : int64 array of shape (n,)
    """
    n, start = whole_number(n, "n"), whole_number(start, "start", most=2**62)
    if path is not None and Path(path).is_file():
        return _from_original(Path(path), n, start)
    X = np.empty((n, 784), np.uint8)
    digits, labels = load_mnist(path)
    indices = np.arange(start, start + n)
    sources = np.where(indices < _TEST, _TRAINING + indices, (indices - _TEST) % _TRAINING)
    plain = min(max(_TEST + _TRAINING - start, 0), n)
    X[:plain] = digits[sources[:plain]]
    for first in range(plain, n, _CHUNK):
        chunk = slice(first, first + _CHUNK)
        X[chunk] = deformed(digits[sources[chunk]], indices[chunk])
    return X, labels[sources]


def _from_original(patterns: Path, n: int, start: int) -> tuple[Array, Array]:
    name = (
        patterns.name.replace("patterns", "labels")
        .replace("images", "labels")
        .replace("idx3", "idx1")
    )
    images, labels = read_idx(patterns), read_idx(patterns.with_name(name))
    if images.ndim != 3 or labels.shape != (len(images),):
        raise ValueError(
            f"{patterns} and {name} are not images and their labels: "
            f"their shapes are {images.shape} and {labels.shape}."
        )
    if start < _TEST or start + n > _TEST + len(images):
        raise ValueError(
            f"{patterns} holds the indices {_TEST:,} to {_TEST + len(images) - 1:,} only."
        )
    rows = slice(start - _TEST, start - _TEST + n)
    return np.array(images[rows]).reshape(n, images[0].size), labels[rows].astype(np.int64)
