"""One fit on many machines, under MPI."""

from nembed.distributed._fit import fit

__all__ = ["fit"]
