"""Which methods exist for each kernel, dimension and device."""

import math
from dataclasses import dataclass

from nembed._validation import one_of


@dataclass(frozen=True)
class _Entry:
    kernel: str
    method: str
    most_dimensions: float
    devices: tuple[str, ...] = ("cpu", "cuda")


_TABLE = (
    _Entry("gaussian", "exact", math.inf),
    _Entry("gaussian", "barnes_hut", 3),
    _Entry("gaussian", "fgt", 3),
    _Entry("gaussian", "grid", 3),
    _Entry("cauchy", "exact", math.inf),
    _Entry("cauchy", "barnes_hut", 3),
    _Entry("cauchy", "grid", 3),
)
KERNELS = tuple(dict.fromkeys(entry.kernel for entry in _TABLE))
METHODS = ("auto", *dict.fromkeys(entry.method for entry in _TABLE))


def usable_methods(method: str, kernel: str, dimension: int, device: str = "cpu") -> list[str]:
    """Every method that applies if `method` is "auto"; otherwise that one, if it applies."""
    one_of(kernel, "kernel", KERNELS)
    one_of(method, "method", METHODS)
    usable = [
        entry.method
        for entry in _TABLE
        if entry.kernel == kernel and dimension <= entry.most_dimensions and device in entry.devices
    ]
    if method != "auto" and method not in usable:
        raise ValueError(
            f"method={method!r} does not exist for the {kernel} kernel in {dimension} dimensions "
            f"on the {device}. Use {' or '.join(map(repr, ['auto', *usable]))}."
        )
    return usable if method == "auto" else [method]
