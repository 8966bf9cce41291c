"""Labels or values that guide a map: edges between rows whose targets differ are weakened."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from nembed._utils.blocks import row_blocks
from nembed._utils.types import Array, Floats, on_host
from nembed._utils.validation import as_numbers, one_of, plain_tensor

_NORMS = {"euclidean": 2, "l2": 2, "manhattan": 1, "l1": 1, "ordinal": 1}
# An edge keeps at least exp(−this), so that a row among strangers is still tied to them.
_FARTHEST = 30.0
_SAMPLED_PAIRS = 4096


@dataclass(frozen=True)
class Targets:
    values: Array  # a class number for each row, or a row of numbers
    is_known: Array
    norm: int | None = None  # None for classes

    @classmethod
    def of(cls, y: Any, size: int, metric: Any = "categorical") -> "Targets":
        """Under "categorical", numbers with fractions and several columns count as values."""
        one_of(metric, "target_metric", ["categorical", *_NORMS])
        given = _with_gaps_kept(on_host(plain_tensor(y)) if not np.ma.isMA(y) else y)
        if given.ndim not in (1, 2) or len(given) != size or given.size == 0:
            raise ValueError(f"y needs one entry for each of {size} rows, not shape {given.shape}.")
        columns = given.reshape(size, -1)
        known = columns[columns == columns] if columns.dtype.kind == "f" else np.zeros(0)
        if metric == "categorical" and columns.shape[1] == 1 and np.all(known == np.round(known)):
            return cls._of_classes(columns[:, 0])
        values = as_numbers(columns, "y").astype(np.float64)
        if len(infinite := np.flatnonzero(np.isinf(values).any(axis=1))):
            raise ValueError(f"y[{infinite[0]}] is infinite. Use NaN for a row without a value.")
        is_known, norm = np.isnan(values).sum(axis=1) == 0, _NORMS.get(metric, 2)
        return cls(_in_usual_distances(np.nan_to_num(values), is_known, norm), is_known, norm)

    @classmethod
    def _of_classes(cls, labels: Array) -> "Targets":
        import pandas as pd

        numbers, classes = pd.factorize(labels)  # None and NaN get −1
        unlabelled = [number for number, name in enumerate(classes) if str(name) in ("-1", "-1.0")]
        return cls(numbers, (numbers >= 0) & ~np.isin(numbers, unlabelled))

    def weakened(
        self, matrix: sparse.csr_array, far: float, unknown: float
    ) -> tuple[Floats, Array]:
        """Each entry times exp(−far × its ends' distance), and each entry's row.

        Different classes are 1 apart. An edge with an unlabelled end gets exp(−unknown).
        """
        rows = np.repeat(np.arange(matrix.shape[0], dtype=np.int32), np.diff(matrix.indptr))
        weights = np.empty_like(matrix.data)
        for block in row_blocks(len(rows), self.values[0].size):
            ends = rows[block], matrix.indices[block]
            own, other = (np.take(self.values, end, axis=0) for end in ends)
            apart = own != other if self.norm is None else np.linalg.norm(own - other, self.norm, 1)
            exponents = np.minimum(np.float32(min(far, 1e6)) * apart, _FARTHEST, dtype=np.float32)
            if not self.is_known.all():
                exponents[~(self.is_known[ends[0]] & self.is_known[ends[1]])] = unknown
            weights[block] = matrix.data[block] * np.exp(-exponents)
        return weights, rows


def _with_gaps_kept(y: Any) -> Array:
    """NumPy alone would drop a mask, and turn a NaN among texts into the text "nan"."""
    given = np.asarray(y)
    given = np.array(y, object) if given.dtype.kind in "SU" else given
    return np.where(y.mask, np.nan, given) if np.ma.is_masked(y) else given


def _in_usual_distances(values: Array, is_known: Array, norm: int) -> Array:
    """Scaled so that two random rows are on average 1 apart, as two classes are."""
    values = values / (np.abs(values).max() or 1)
    known = values[is_known] if is_known.any() else values
    first, second = known[np.random.default_rng(0).integers(len(known), size=(2, _SAMPLED_PAIRS))]
    scaled: Array = values / (np.linalg.norm(first - second, norm, axis=1).mean() or 1)
    return scaled


def guided_fuzzy_graph(
    matrix: sparse.csr_array, targets: Targets, target_weight: float
) -> sparse.csr_array:
    """UMAP's rule: each row's strongest edge is raised to 1 again, and the union is taken anew."""
    weights, rows = targets.weakened(matrix, 2.5 / max(1 - target_weight, 1e-9), 1)
    strongest = _of_each_row(np.maximum, weights, matrix)
    forth, back = weights / strongest[rows], weights / strongest[matrix.indices]
    return _like(matrix, forth + back - forth * back)


def guided_graph(
    matrix: sparse.csr_array, targets: Targets, target_weight: float, is_conditional: bool
) -> sparse.csr_array:
    """Each row regains its sum, or the sum 1, before the two directions are averaged.

    It starts from no change at a weight of 0, and weakens as UMAP does at ½.
    """
    far = 5 * target_weight / max(1 - target_weight, 1e-9)
    weights, rows = targets.weakened(matrix, far, min(far / 5, 1))
    left = _of_each_row(np.add, weights, matrix)
    sums = np.ones_like(left) if is_conditional else _of_each_row(np.add, matrix.data, matrix)
    forth, back = (weights / left[end] * sums[end] for end in (rows, matrix.indices))
    return _like(matrix, (forth + back) / 2)


def _of_each_row(operation: np.ufunc, values: Floats, matrix: sparse.csr_array) -> Floats:
    """Above 0, so that it can divide. An empty row gets a number that nothing reads."""
    reduced = operation.reduceat(np.append(values, np.float32(0)), matrix.indptr[:-1])
    positive: Floats = np.maximum(reduced, np.finfo(np.float32).tiny)
    return positive


def _like(matrix: sparse.csr_array, values: Array) -> sparse.csr_array:
    return sparse.csr_array((values, matrix.indices, matrix.indptr), matrix.shape)
