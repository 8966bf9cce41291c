"""Fast sums of a kernel over all pairs of points."""

from nembed.nbody._sums import sums

__all__ = ["sums"]
