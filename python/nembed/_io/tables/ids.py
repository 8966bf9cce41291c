"""Matches the rows of a second file to the data's by their ids."""

from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np

from nembed._io.columns import find_column
from nembed._io.tables.writing import as_text
from nembed._utils.types import Array


def counterparts(name: str, theirs: Array, ours: Mapping[str, Array]) -> list[str]:
    """Our columns that may hold the same ids. Numbers might be ranks, so there the name counts."""
    names = list(ours)
    if not is_number(theirs[0]):
        return [each for each in names if isinstance(ours[each][0], str)]
    place = find_column(name, names)
    return [] if place is None else [names[place]]


def is_number(cell: object) -> bool:
    return not isinstance(cell, str) or cell.isdecimal()


def shared_ids(theirs: Array, ours: Array) -> Array | None:
    """For each of our rows the place of theirs, or -1. None unless both mostly hold ids."""
    own, other = _single(ours), _single(theirs)
    if 2 * len(own) <= len(ours) or 2 * len(other) <= len(theirs):
        return None
    places = np.full(len(ours), -1)
    places[list(own.values())] = [other.get(name, -1) for name in own]
    return places


def _single(cells: Array) -> dict[str, int]:
    """The place of each cell that occurs once."""
    counts = Counter(names := _spelled(cells))
    return {name: place for place, name in enumerate(names) if counts[name] == 1}


def _spelled(ids: Iterable[object]) -> list[str]:
    """As in a table that we wrote, where an id such as @name got an apostrophe."""
    return list(map(as_text, ids))


def order_by_id(theirs: Iterable[object], ours: Iterable[object]) -> list[int] | None:
    """For each of our rows the place of theirs, if both have the same ids and each of them once."""
    places = {name: place for place, name in enumerate(_spelled(theirs))}
    wanted = _spelled(ours)
    if len(places) == len(wanted) and places.keys() == set(wanted):
        return [places[name] for name in wanted]
    return None


def require_no_near_match(path: Path, theirs: Iterable[object], ours: Iterable[object]) -> None:
    """Where a few ids do not match, the rest may still show that going by position is wrong."""
    theirs, ours = _spelled(theirs), _spelled(ours)
    counts, known = Counter(theirs), Counter(ours)
    shared = {name for name, count in counts.items() if count == known[name] == 1}
    if 2 * len(shared) <= len(ours) or len(shared) == len(ours):
        return
    if any(own != other for own, other in zip(ours, theirs, strict=True) if own in shared):
        odd = next(name for name in theirs if name not in shared)
        fault = "is not among the data's" if odd not in known else "occurs more than once"
        raise ValueError(f"{path} has its rows in another order, and its id {odd!r} {fault}.")
