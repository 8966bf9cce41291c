"""The optimisers by name."""

from collections.abc import Callable

from nembed._backends.graph import Graph
from nembed._optimize.directions import ConjugateGradient, Direction, Steepest
from nembed._optimize.lbfgs import Lbfgs, diagonal_lbfgs
from nembed._optimize.preconditioners import Diagonal, Identity
from nembed._optimize.spectral import spectral_preconditioner

OPTIMIZERS: dict[str, Callable[[Graph], Direction]] = {
    "gd": lambda graph: Steepest(graph.backend, Identity()),
    "cg": lambda graph: ConjugateGradient(graph.backend, Diagonal(graph.backend)),
    "lbfgs": lambda graph: diagonal_lbfgs(graph.backend),
    "spectral": lambda graph: Steepest(graph.backend, spectral_preconditioner(graph)),
    "spectral_lbfgs": lambda graph: Lbfgs(graph.backend, spectral_preconditioner(graph)),
}
