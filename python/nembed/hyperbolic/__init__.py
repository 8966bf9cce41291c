"""Hyperbolic Busemann learning (Ghadimi Atigh, Keller-Ressel and Mettes, 2021)."""

from typing import Any

from nembed.hyperbolic._disc import plot_disc
from nembed.hyperbolic._geometry import busemann_function, busemann_loss, exponential_map
from nembed.hyperbolic._prototypes import prototypes
from nembed.hyperbolic._retrieval import retrieval_scores

# BusemannLoss is public too, but naming it here would make `import *` need PyTorch.
__all__ = [
    "busemann_function",
    "busemann_loss",
    "exponential_map",
    "plot_disc",
    "prototypes",
    "retrieval_scores",
]


def __getattr__(name: str) -> Any:
    if name != "BusemannLoss":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from nembed.hyperbolic._torch_loss import BusemannLoss

    return BusemannLoss
