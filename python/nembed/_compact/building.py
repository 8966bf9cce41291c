"""Cuts a fitted map into cells."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from nembed._backends.cpu import CPU
from nembed._compact.cells import NEAREST, Basis, Cells, packed_means, unpacked_means
from nembed._compact.votes import Votes
from nembed._neighbors import kernels
from nembed._neighbors.centroids import LEAST_FEATURES_TO_QUANTIZE
from nembed._neighbors.magnitudes import factor_for
from nembed._neighbors.pca import Pca, fit_pca
from nembed._neighbors.rows import Encoding
from nembed._new_points.annotations import Annotation
from nembed._new_points.usual import Strangeness
from nembed._runtime.native import kernels as native
from nembed._runtime.tables import group_means
from nembed._runtime.threads import serial_blas
from nembed._utils.blocks import row_blocks
from nembed._utils.types import Array, Floats, Ids, on_host

# No number in the model is a mean of fewer rows.
LEAST_ROWS = 10
_LEAST_TRAINING_ROWS = 100
_MOST_ROWS_PER_CELL, _CELLS_PER_MEGABYTE = 48, 2048
# The fewest of these that keep this share of the variance. Few cells can afford more.
_AXES, _VARIANCE, _AFFORDED_PER_MEGABYTE = (48, 64, 96, 128, 192), 0.8, 100_000
_HELD_OUT, _HELD_OUT_SHARE, _SPARED_SHARE, _TUNING_ROWS = 3000, 0.1, 0.06, 1000
# Clusters in many dimensions need a sharp choice of cells, and a surface a smooth blend.
_SOFTNESSES = (0.12, 0.25, 0.5, 1.0, 2.0)
_LABELS_PER_CELL = 3
# A row is left out if it makes up so much of the axes, or of the spread of its cell.
_MOST_LEVERAGE, _MOST_OF_A_CELL, _MOST_REFITS = 0.6, 0.45, 8
_SPARE_BYTES = 8000


class Built(NamedTuple):
    basis: Basis
    cells: Cells
    usual: Strangeness
    votes: list[Votes]


def built(
    X: Any,
    metric: str,
    distinct: Ids,
    Z: Floats,
    annotations: dict[str, Annotation],
    megabytes: float,
    taken: int,
) -> Built:
    """From the `distinct` rows, as a mean of copies is the row itself. `taken` bytes are gone."""
    if len(distinct) < _LEAST_TRAINING_ROWS:
        raise ValueError(
            f"A compact model hides rows in groups of {LEAST_ROWS}, so it needs at least "
            f"{_LEAST_TRAINING_ROWS} different training rows, not {len(distinct)}."
        )
    rng, most_cells = (
        np.random.default_rng(0),
        max(int(_CELLS_PER_MEGABYTE * megabytes), 2 * NEAREST),
    )
    room = int(1e6 * megabytes) - taken - _SPARE_BYTES - 8 * X.shape[1]
    rows = rng.permutation(distinct)[: _MOST_ROWS_PER_CELL * most_cells + _HELD_OUT]
    held = min(_HELD_OUT, int(_HELD_OUT_SHARE * len(rows)))
    afforded = int(_AFFORDED_PER_MEGABYTE * megabytes) * LEAST_ROWS // len(rows)
    basis = _basis(on_host(X[np.sort(rows[held:][:3072])]), metric, room, afforded, megabytes, rng)
    scores, rest = _scores(basis, X, rows)
    each = (
        2 * len(basis.axes)
        + 4 * (Z.shape[1] + 2)
        + 6 * _LABELS_PER_CELL * len(annotations)
        + 8 * len(annotations)
    )
    count = min(most_cells, (room - 2 * basis.axes.size) // each)
    if count < 2 * NEAREST:
        raise ValueError(
            f"This model leaves no room for cells in {megabytes:g} MB. Raise megabytes."
        )
    points = np.ascontiguousarray(Z[rows], np.float32)
    is_ordinary = _are_ordinary(scores, points, count)
    kept = held + np.flatnonzero(is_ordinary[held:])
    faintness = _faintness(basis, scores)
    cells, groups = _cells(scores[kept], rest[kept], points[kept], count, faintness)
    tests = scores[:held], rest[:held]
    cells = _tuned(cells, tests, points[:held])
    usual = Strangeness.of(cells.found(*tests).strangeness)
    # Few rows cannot spare any. Their final cells are finer, so the scale errs towards usual.
    if held > _SPARED_SHARE * len(rows):
        kept = np.flatnonzero(is_ordinary)
        whole, groups = _cells(scores[kept], rest[kept], points[kept], count, faintness)
        cells = replace(whole, softness=cells.softness, is_rough=cells.is_rough)
    votes = [
        _votes(name, each, rows[kept], groups, len(cells.means))
        for name, each in annotations.items()
    ]
    return Built(basis, cells, usual, votes)


def _basis(
    some: Any, metric: str, room: int, afforded: int, megabytes: float, rng: np.random.Generator
) -> Basis:
    features = some.shape[1]
    factor = factor_for(kernels.largest_magnitude(some), 0) if metric == "euclidean" else 1.0
    origin = None
    if metric == "euclidean" and not sparse.issparse(some):
        origin = (factor * some.astype(np.float64)).mean(axis=0)
    most = min(_AXES[-1], features, max(some.shape[0] // LEAST_ROWS, 1), room // (3 * features))
    if most < min(_AXES[0] // 2, features, some.shape[0] // LEAST_ROWS):
        kind = "sparse " * sparse.issparse(some)
        raise ValueError(
            f"The principal axes of {features:,} {kind}features do not fit in {megabytes:g} MB. "
            f"Pass megabytes={np.ceil(3e-6 * _AXES[1] * features + 1):g}, "
            "or reduce the features first."
        )
    first = max([_AXES[0], *(each for each in _AXES if each <= afforded)])
    for count in sorted({min(each, most) for each in _AXES if each >= first}):
        pca, variance = _shared_axes(Encoding(metric, factor, origin), some, count, rng)
        if variance >= _VARIANCE:
            break
    centre = pca.centre.astype(np.float64) + (0 if origin is None else origin)
    return Basis(metric, factor, centre, pca.axes.astype(np.float16).astype(np.float32))


def _shared_axes(
    encoding: Encoding, some: Any, count: int, rng: np.random.Generator
) -> tuple[Pca, float]:
    """Also their share of the variance. A row that stands out would get an axis that is itself."""
    for _ in range(_MOST_REFITS):
        pca = fit_pca(read := encoding.rows(some), count, rng)
        scores, whole = pca(read)
        with serial_blas():
            variances, turn = np.linalg.eigh((wide := scores.astype(np.float64)).T @ wide)
            is_spread = variances > 1e-8 * variances[-1]
            leverages = np.square(wide @ turn[:, is_spread]) @ (1 / variances[is_spread])
        if leverages.max(initial=0) <= _MOST_LEVERAGE:
            if count == some.shape[1]:
                return Pca(pca.centre, np.eye(count, dtype=np.float32)), 1
            variance = np.square(scores, dtype=np.float64).sum()
            return pca, float(variance / (whole.sum(dtype=np.float64) or 1))
        some = some[np.flatnonzero(leverages <= _MOST_LEVERAGE / 2)]
    raise ValueError(
        "These rows have so little in common that a compact model's axes would give single ones "
        "away. Use the full model."
    )


def _are_ordinary(scores: Floats, points: Floats, most: int) -> Array:
    """The mean of a cell with one very far row would be little else than that row."""
    groups = native.cut_into_patches(points, LEAST_ROWS, most)
    offsets = scores - group_means(scores, groups, int(groups.max()) + 1)[groups]
    squared = np.einsum("nd,nd->n", offsets, offsets)
    is_ordinary: Array = squared <= _MOST_OF_A_CELL * np.bincount(groups, squared)[groups]
    return is_ordinary


def _scores(basis: Basis, X: Any, rows: Ids) -> tuple[Floats, Floats]:
    """A few rows of many are read in their order, so that a file on the disk is read once."""
    if 2 * len(rows) > X.shape[0] and (sparse.issparse(X) or isinstance(X, np.ndarray)):
        scores, rest = basis.scores(X)
        return scores[rows], rest[rows]
    rising, places = np.sort(rows), np.argsort(np.argsort(rows))
    parts = [
        basis.scores(on_host(X[rising[block]])) for block in row_blocks(len(rows), X.shape[1] // 8)
    ]
    scores, rest = (np.concatenate(each)[places] for each in zip(*parts, strict=True))
    return scores, rest


def _faintness(basis: Basis, scores: Floats) -> Floats:
    """A linear function: 0 at the faintest rows, along the mean row, and -1 at faint ones."""
    towards_zero = -(basis.axes @ basis.centre)
    towards_zero /= np.linalg.norm(towards_zero) or 1
    falling = -np.sort(-(scores @ towards_zero.astype(np.float32)))
    count = max(LEAST_ROWS, len(scores) // 200)
    faintest, faint = falling[:count].mean(), falling[: 4 * count + len(scores) // 4].mean()
    unit = max(faintest - faint, 1e-3 * np.abs(scores).max()) or 1
    return (np.append(towards_zero, -faintest) / unit).astype(np.float32)


def _tuned(cells: Cells, tests: tuple[Floats, Floats], places: Floats) -> Cells:
    """With the fastest search that finds the same cells, and the best softness for the tests."""
    some = tests[0][:_TUNING_ROWS]
    exact = cells.nearest(some)
    errors = [
        np.median(
            np.square(replace(cells, softness=each).among(*exact)[0] - places[: len(some)]).sum(
                axis=1
            )
        )
        for each in _SOFTNESSES
    ]
    cells = replace(cells, softness=_SOFTNESSES[np.argmin(errors)])
    if some.shape[1] < LEAST_FEATURES_TO_QUANTIZE:
        return cells
    rough = replace(cells, is_rough=True)
    return rough if (rough.nearest(some)[0] == exact[0]).all(axis=1).mean() > 0.995 else cells


def _cells(
    scores: Floats, rest: Floats, points: Floats, most: int, faintness: Floats
) -> tuple[Cells, Ids]:
    """Also returns each row's cell."""
    groups = native.cut_into_patches(points, LEAST_ROWS, most)
    sizes = np.bincount(groups)
    means = unpacked_means(*packed_means(group_means(scores, groups, len(sizes))))
    offsets = scores - means[groups]
    squared = np.bincount(groups, np.einsum("nd,nd->n", offsets, offsets) + rest)
    radii = np.sqrt(squared / (sizes - 1))
    places = group_means(points, groups, len(sizes))
    spreads = np.bincount(groups, np.linalg.norm(points - places[groups], axis=1)) / sizes
    radii, extents = (
        np.maximum(each, 1e-4 * each.mean() or 1e-12).astype(np.float32)
        for each in (radii, spreads)
    )
    return Cells(means, radii, places, extents, faintness), groups


def _votes(name: str, annotation: Annotation, rows: Ids, groups: Ids, count: int) -> Votes:
    """A cell in which too few rows have an entry says nothing, and a rare label is left out."""
    known, entries, sizes = annotation.known[rows], annotation.entries[rows], np.bincount(groups)
    known &= (np.bincount(groups, known) >= LEAST_ROWS)[groups]
    if annotation.classes is None:
        counts = np.bincount(groups, known)
        means = np.bincount(groups, known * entries) / np.maximum(counts, 1)
        variances = np.bincount(groups, known * (entries - means[groups]) ** 2) / np.maximum(
            counts, 1
        )
        shares = np.column_stack(2 * [counts / sizes]).astype(np.float16)
        return Votes(name, None, np.column_stack([means, variances]), shares)
    is_common = np.bincount(entries[known], minlength=len(annotation.classes)) >= LEAST_ROWS
    classes = [each for each, stays in zip(annotation.classes, is_common, strict=True) if stays]
    known[known] = is_common[entries[known]]
    ends = groups[known], (np.cumsum(is_common) - 1)[entries[known]]
    tallies = sparse.csr_array(
        (1 / sizes[ends[0]], ends), (count, max(len(classes), 1)), np.float32
    )
    labels, strongest = CPU.graph(tallies).strongest_edges(_LABELS_PER_CELL)
    return Votes(name, classes, np.maximum(labels, 0), strongest.astype(np.float16))
