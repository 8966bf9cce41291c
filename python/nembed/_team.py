"""The processes that share a fit. This team is one process; `distributed` has one of many."""

from typing import TypeVar

from nembed._types import Array

_Summable = TypeVar("_Summable", int, float, Array)


class Team:
    """Every member must make the same calls in the same order, `share` aside."""

    rank = 0
    size = 1

    def joined(self, own: Array) -> Array:
        """Every member's rows, in the order of their ranks."""
        return own

    def total(self, own: _Summable) -> _Summable:
        """The sum over the members, with the same bits for each."""
        return own

    def span(self, count: int) -> slice:
        """Where this member's `count` rows lie among the joined ones."""
        return slice(0, count)

    def share(self, count: int) -> slice:
        """This member's even share of `count` things."""
        return slice(count * self.rank // self.size, count * (self.rank + 1) // self.size)
