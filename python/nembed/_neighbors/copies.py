"""Finds rows that repeat an earlier one."""

import numpy as np

from nembed._native import kernels
from nembed._types import Array, Floats, Ids


def first_copies(rows: Array, scale: float, fingerprints: Floats) -> Ids:
    """For each row, the first row equal to it. Equal rows have equal `fingerprints`."""
    keys = np.zeros(len(rows), np.uint64)
    for column in fingerprints.T:
        keys = (keys + column.view(np.uint32)) * np.uint64(0x9E3779B97F4A7C15)
    originals = np.arange(len(rows), dtype=np.int32)
    rising = np.sort(keys)
    if np.all(rising[1:] != rising[:-1]):
        return originals
    _, firsts, groups = np.unique(keys, return_index=True, return_inverse=True)
    guesses = firsts[groups].astype(np.int32)
    suspects = originals[guesses != originals]
    squared = kernels.rerank(rows, rows, scale, guesses[suspects, None], suspects, 1)[1]
    confirmed = suspects[squared[:, 0] == 0]
    originals[confirmed] = guesses[confirmed]
    return originals
