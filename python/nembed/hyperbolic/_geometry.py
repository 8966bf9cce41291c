"""The Poincaré ball, and the loss in a form that does not overflow."""

from typing import Any

import numpy as np

from nembed._utils.types import Array
from nembed._utils.validation import as_numbers, real_number, require_finite

# Below this length the squares of an output's entries lose their digits.
_SHORTEST = 1e-15
_UNIT_TOLERANCE = 1e-3


def exponential_map(x: Any) -> Array:
    """z = tanh(‖x‖ / 2) x / ‖x‖ for each row, held just inside the ball where tanh rounds to 1."""
    x = _vectors(x, "x")
    r = np.linalg.norm(x, axis=-1, keepdims=True)
    radius = np.minimum(np.tanh(r / 2), 1 - 8 * np.finfo(x.dtype).eps)
    z: Array = x * np.where(r > _SHORTEST, radius / np.maximum(r, _SHORTEST), 0.5)
    return z


def busemann_function(z: Any, p: Any) -> Array:
    """log(‖p − z‖² / (1 − ‖z‖²)) for points z in the ball and ideal points p on its boundary."""
    z = _vectors(z, "z")
    room = 1 - np.square(z, dtype=np.float64).sum(axis=-1)
    if np.any(room <= 0):
        raise ValueError(f"Row {np.argmax(room <= 0)} of z is not inside the unit ball.")
    values: Array = np.log(np.square(_matching(p, z) - z).sum(axis=-1) / room).astype(z.dtype)
    return values


def busemann_loss(x: Any, p: Any, penalty: float) -> tuple[Array, Array]:
    """ℓ = log(‖p − z‖² / (1 − ‖z‖²)) − φ log(1 − ‖z‖²), where z is the exponential map of x.

    Parameters
    ----------
    x : array of shape (n, dimension) or (dimension,)
        A network's outputs.
    p : array of x's shape, or one row for all
        Their prototypes, of length 1.
    penalty : float
        φ, usually a slope times the dimension.

    Returns
    -------
    The loss of each row, and its gradient with respect to x.

    Examples
    --------
    >>> loss, gradient = busemann_loss([[0.3, -1.2, 0.5]], [[0.6, 0, 0.8]], 0.75)
    >>> loss.round(4), gradient.round(4)
    (array([0.5443]), array([[-0.2711, -1.4337, -0.242 ]]))
    """
    x = _vectors(x, "x")
    with np.errstate(divide="ignore", under="ignore"):
        return loss_and_gradient(np, x, _matching(p, x), real_number(penalty, "penalty"))


def loss_and_gradient(xp: Any, x: Any, p: Any, penalty: float) -> tuple[Any, Any]:
    """`xp` is NumPy or PyTorch. docs/hyperbolic.md gives the formulas."""
    r = xp.sqrt((x * x).sum(axis=-1, keepdims=True))
    safe_r = xp.clip(r, _SHORTEST, None)
    u = xp.where(r > _SHORTEST, x / safe_r, p)
    a, b = ((side * side).sum(axis=-1, keepdims=True) / 4 for side in (u - p, u + p))
    loss = xp.logaddexp(xp.log(a) + (penalty + 1) * r, xp.log(b) + (penalty - 1) * r)
    loss = loss + 2 * penalty * xp.log1p(xp.expm1(-r) / 2)

    outwards = xp.tanh(r + (xp.log(a) - xp.log(b)) / 2) + penalty * xp.tanh(r / 2)
    # p − (u·p) u, in a form that is exactly 0 where u is p.
    across = p - u + 2 * a * u
    nearness = xp.clip(a + b * xp.exp(-2 * r), xp.finfo(x.dtype).tiny, None)
    return loss[..., 0], outwards * u + xp.expm1(-2 * r) / (2 * safe_r) * across / nearness


def ideal_points(p: Any, name: str) -> Array:
    p = _vectors(p, name)
    lengths = np.linalg.norm(p, axis=-1, keepdims=True)
    if len(off := np.flatnonzero(np.abs(lengths - 1) > _UNIT_TOLERANCE)):
        raise ValueError(f"Row {off[0]} of {name} has the length {lengths.flat[off[0]]:g}, not 1.")
    unit: Array = p / lengths
    return unit


def _vectors(values: Any, name: str) -> Array:
    array = as_numbers(values, name)
    if array.ndim not in (1, 2) or array.shape[-1] == 0:
        raise ValueError(f"{name} must be a vector or rows of vectors, not of shape {array.shape}.")
    require_finite(array, name)
    return array.astype(np.float32 if array.dtype in (np.float16, np.float32) else np.float64)


def _matching(p: Any, x: Array) -> Array:
    points = ideal_points(p, "p")
    if points.shape not in (x.shape, x.shape[-1:], (1, *x.shape[1:])):
        raise ValueError(f"p needs the shape {x.shape}, or one row of it, not {points.shape}.")
    return points.astype(x.dtype)
