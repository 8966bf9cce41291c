"""Matches the rows of a second file to the data's by their ids."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path


def order_by_id(theirs: Iterable[object], ours: Iterable[object]) -> list[int] | None:
    """For each of our rows the place of theirs, if both have the same ids and each of them once."""
    places = {str(name): place for place, name in enumerate(theirs)}
    wanted = list(map(str, ours))
    if len(places) == len(wanted) and places.keys() == set(wanted):
        return [places[name] for name in wanted]
    return None


def require_no_near_match(path: Path, theirs: Iterable[object], ours: Iterable[object]) -> None:
    """Where a few ids do not match, the rest may still show that going by position is wrong."""
    theirs, ours = list(map(str, theirs)), list(map(str, ours))
    counts, known = Counter(theirs), Counter(ours)
    shared = {name for name, count in counts.items() if count == known[name] == 1}
    if 2 * len(shared) <= len(ours) or len(shared) == len(ours):
        return
    if any(own != other for own, other in zip(ours, theirs, strict=True) if own in shared):
        odd = next(name for name in theirs if name not in shared)
        fault = "is not among the data's" if odd not in known else "occurs more than once"
        raise ValueError(f"{path} has its rows in another order, and its id {odd!r} {fault}.")
