"""Finds rows that repeat an earlier one."""

from collections.abc import Callable

import numpy as np

from nembed._team import Team
from nembed._types import Array, Floats, Ids


def first_copies(team: Team, fingerprints: Floats, are_equal: Callable[[Ids, Ids], Array]) -> Ids:
    """For each of the team's rows, the first row equal to it.

    Equal rows have equal `fingerprints`. `are_equal` compares some of this member's rows with the
    team's rows of the given numbers.
    """
    keys = np.zeros(len(fingerprints), np.uint64)
    for column in fingerprints.T:
        keys = (keys + column.view(np.uint32)) * np.uint64(0x9E3779B97F4A7C15)
    span, keys = team.span(len(keys)), team.joined(keys)
    rising = np.sort(keys)
    if np.all(rising[1:] != rising[:-1]):
        return np.arange(len(keys), dtype=np.int32)
    _, firsts, groups = np.unique(keys, return_index=True, return_inverse=True)
    guesses = firsts[groups[span]].astype(np.int32)
    originals = np.arange(span.start, span.stop, dtype=np.int32)
    suspects = np.flatnonzero(guesses != originals).astype(np.int32)
    confirmed = suspects[are_equal(suspects, guesses[suspects])]
    originals[confirmed] = guesses[confirmed]
    return team.joined(originals)
