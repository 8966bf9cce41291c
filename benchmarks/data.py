"""The data sets, as float32 rows with labels."""

from pathlib import Path

import numpy as np
from scipy.io import loadmat
from sklearn.datasets import load_digits

from benchmarks.bench import Skipped
from nembed._types import Array
from nembed.datasets import load_mnist


def load(name: str, folder: Path | None) -> tuple[Array, Array | None]:
    """`name` is "digits", "coil20", "mammoth" or "mnist", with "-N" for the first N rows."""
    name, _, count = name.partition("-")
    X, labels = _load(name, folder)
    rows = slice(int(count) if count else None)
    return np.ascontiguousarray(X[rows], np.float32), None if labels is None else labels[rows]


def _load(name: str, folder: Path | None) -> tuple[Array, Array | None]:
    if name == "digits":
        X, labels = load_digits(return_X_y=True)
        return X, labels
    if name == "mnist":
        try:
            return load_mnist(None if folder is None else folder / "mnist")
        except OSError as error:
            raise Skipped(str(error)) from None
    file = {"coil20": "COIL20.mat", "mammoth": "mammoth_50k.npy"}[name]
    if folder is None or not (folder / file).exists():
        raise Skipped(f"{file} is not in the --data folder.")
    if name == "mammoth":
        return np.load(folder / file), None
    contents = loadmat(folder / file)
    return contents["X"], contents["Y"].ravel()
