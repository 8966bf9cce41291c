"""Keeps sparse regions of the data wide on the map, and dense ones small.

A row whose neighbours are far gets a higher charge, and so repels more and takes more room.
"""

from typing import Any

import numpy as np

from nembed._affinities.source import Source
from nembed._utils.types import Doubles, Floats
from nembed._utils.validation import real_number

# In standard deviations. Beyond this lie outliers and copies, whose charges would swamp the rest.
_FARTHEST = 2.5


def density_weight(densmap: Any, dens_lambda: Any) -> float:
    if not isinstance(densmap, bool | np.bool_):
        raise ValueError(f"densmap must be True or False, not {densmap!r}.")
    return real_number(dens_lambda, "dens_lambda") if densmap else 0.0


def log_radii(spacings: Doubles) -> Floats:
    """The log of the squared spacing, as in densMAP. A spacing of 0 counts as the least other."""
    least = spacings[spacings > 0].min(initial=np.inf)
    return (2 * np.log(np.maximum(spacings, least if least < np.inf else 1))).astype(np.float32)


def density_charges(source: Source, weight: float, slope: float) -> Floats:
    """exp(slope z) for the standardised log radius z, at a `weight` of 2; scaled to a mean of 1."""
    if source.spacings is None:
        raise ValueError("densmap needs distances, which Affinities.from_graph does not have.")
    radii = log_radii(source.spacings)
    scores = np.clip((radii - radii.mean()) / (radii.std() or 1), -_FARTHEST, _FARTHEST)
    # Twice the slope is as far as a map stays readable, so a greater weight only approaches it.
    charges: Floats = np.exp(np.float32(2 * slope * weight / (weight + 2)) * scores)
    charges /= charges.mean()
    return charges
