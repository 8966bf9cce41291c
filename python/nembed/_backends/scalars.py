"""Single numbers that stay where they were computed.

Reading a GPU's number makes the host wait until the GPU is idle. So objectives and optimisers pass
sums on unread: they use operators and NumPy's functions on them, and never `if` or `float`.
`Backend.read` fetches all that a step needs at once.
"""

from typing import Any, TypeAlias

import numpy as np

# A float, or a float64 array without axes on a GPU.
Scalar: TypeAlias = Any


def quotient(above: Scalar, below: Scalar, otherwise: Scalar = 0.0) -> Scalar:
    """above / below where `below` is positive."""
    if isinstance(below, float):
        return above / below if below > 0 else otherwise
    return np.where(below > 0, above / below, otherwise)
