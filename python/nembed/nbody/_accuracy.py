"""What a fit's `accuracy` means to each method."""

from nembed._backends.interface import Kernel
from nembed._utils.validation import real_number
from nembed.nbody._fgt import MOST_TERMS, Fgt
from nembed.nbody._grid import Grid
from nembed.nbody._lattice import Lattice
from nembed.nbody._method import Method, gaussian_reach
from nembed.nbody._pairwise import BarnesHut, Exact
from nembed.nbody._sampled import MOST_PARTNERS, Sampled
from nembed.nbody._splines import order_for

# For a map too wide for a lattice. The tree slows down quickly below this.
_LEAST_FALLBACK_THETA = 0.2


def checked_accuracy(name: str, accuracy: float) -> float:
    if name == "barnes_hut":
        return real_number(accuracy, "accuracy (θ for barnes_hut)")
    if name == "fgt":
        return round(real_number(accuracy, "accuracy (terms for fgt)", 1, most=MOST_TERMS))
    if name == "grid":
        return real_number(accuracy, "accuracy (the tolerance for grid)", above=True, most=1)
    if name == "sampled":
        return 2 * round(
            real_number(accuracy, "accuracy (partners for sampled)", 2, most=MOST_PARTNERS) / 2
        )
    return 0.0


def accuracy_for(name: str, error: float) -> float:
    """The method's own measure of about this relative error."""
    if name == "barnes_hut":
        return min(BarnesHut.theta_for(error), 0.5)
    if name == "fgt":
        return Fgt.within(error, 0, 1).terms
    return error if name == "grid" else 0.0


def method_at(
    name: str, accuracy: float, dimension: int, kernel: Kernel = "gaussian", draw: int = 0
) -> Method:
    if name == "sampled":
        return Sampled(kernel, int(accuracy), draw)
    if name == "barnes_hut":
        return BarnesHut.with_theta(accuracy, str(kernel))
    if name == "fgt":
        return Fgt.with_terms(int(accuracy))
    if name != "grid":
        return Exact(kernel)
    error = max(accuracy, 1e-6)  # fits run in single precision
    if kernel == "gaussian":
        return Grid.within(error, gaussian_reach(error / 8), dimension, order_for(error))
    theta = max(accuracy_for("barnes_hut", error), _LEAST_FALLBACK_THETA)
    return Lattice.within(error, dimension, BarnesHut.with_theta(theta, str(kernel)))
