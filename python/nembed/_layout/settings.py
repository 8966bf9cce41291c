"""What stays the same through all stages of a fit."""

from collections.abc import Callable
from dataclasses import dataclass

from nembed._backends.interface import Backend, Kernel
from nembed._optimize.schedule import Accuracy
from nembed._utils.types import Array
from nembed.nbody._method import Method


@dataclass(frozen=True)
class Settings:
    backend: Backend
    method_at: Callable[[float, Kernel, int], Method]  # at an accuracy, for a kernel and a draw
    accuracy: Accuracy
    step: float | None  # None for a line search
    optimizer: str | None  # None leaves it to each stage
    tol: float
    least_gradient: float
    rows: int
    total_weight: float
    repulsive_weights: Array | None = None
    is_sampled: bool = False
    length: float = 1.0  # the kernel's width, which is the unit of every distance in a layout
