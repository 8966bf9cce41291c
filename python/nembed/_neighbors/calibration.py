"""Finds, on a sample of the data, the least effort that keeps the recall of a search."""

from dataclasses import dataclass

import numpy as np

from nembed._neighbors.index import Effort, Index
from nembed._types import Floats

# The neighbours that are missed are the farthest, which weigh least, so more recall barely moves a
# map's quality. The more rows there are, the fewer of their neighbours any map can keep.
_RECALL = 0.95
_RECALL_BY_SIZE = ([100_000, 1_000_000], [_RECALL, 0.88])

_SAMPLE_SIZE = 256
# A search of every list for this many times k candidates stands in for the truth.
_THOROUGH = 12
# Scanned coordinates for each query. Data without structure would need every pair compared.
_MOST_WORK = 12e6
# Measuring one feature of a candidate waits for memory; scanning one coordinate does not.
_MEASURING_COST = 8


@dataclass(frozen=True)
class Calibration:
    effort: Effort
    recall: float
    projection_suffices: bool


def calibrate(index: Index, coordinates: Floats, k: int, rng: np.random.Generator) -> Calibration:
    size, lists = len(index.rows), len(index.centres)
    findable = len(index.findable)
    chosen = rng.choice(index.findable, min(findable, _SAMPLE_SIZE), replace=False)
    k, most = min(findable, k), min(findable, _THOROUGH * k)
    probes = index.centres.nearest(coordinates[chosen], lists)
    candidates = index.candidates(coordinates[chosen], probes, most)
    truth = index.measure(index.rows, chosen, candidates, k)[0]

    # How many candidates, and how many probes, each true neighbour needs before it is found.
    offsets = np.arange(len(chosen))[:, None] * size
    order = np.argsort(candidates + offsets, axis=None)
    candidate_rank = (
        order[np.searchsorted((candidates + offsets).ravel(), truth + offsets, sorter=order)] % most
    )
    probe_rank = np.take_along_axis(np.argsort(probes, axis=1), index.homes[truth], axis=1)
    found = np.bincount((probe_rank * most + candidate_rank).ravel(), minlength=lists * most)
    recall = found.reshape(lists, most).cumsum(axis=0).cumsum(axis=1) / truth.size

    populations = np.bincount(index.homes, minlength=lists)
    scanned = populations[probes].mean(axis=0).cumsum() * coordinates.shape[1]
    affordable = max(1, int(np.searchsorted(scanned, _MOST_WORK)))
    recall = recall[:affordable]
    cost = scanned[:affordable, None] + _MEASURING_COST * index.rows.shape[1] * np.arange(most)
    cost[recall < min(float(np.interp(size, *_RECALL_BY_SIZE)), 0.97 * recall[-1, -1])] = np.inf
    cost[:, : k - 1] = np.inf
    probe, candidate = np.unravel_index(np.argmin(cost), cost.shape)
    return Calibration(
        Effort(int(probe) + 1, int(candidate) + 1),
        float(recall[probe, candidate]),
        # True neighbours late among the candidates hint at more beyond them.
        projection_suffices=bool(np.mean(candidate_rank < most / 2) >= _RECALL),
    )
