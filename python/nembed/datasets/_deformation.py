"""Smooth random deformations of digits. Integers throughout give every machine the same pixels."""

import functools

import numpy as np

from nembed._utils.types import Array

_SIDE = 28
_MARGIN = 8
_PADDED = _SIDE + 2 * _MARGIN
# Positions are in sixteenths of a pixel.
_BITS = 4
# A deformation adds two of these fields along each axis, so hardly two digits share one.
_FIELDS = 4096
_WAVES = 5
_PIXELS_PER_FIELD = 0.6  # root mean square


def deformed(images: Array, indices: Array) -> Array:
    """Each image of 784 pixels under the deformation of its index."""
    count = len(images)
    choices = _hashed(
        indices[:, None].astype(np.uint64) * np.uint64(8) + np.arange(6, dtype=np.uint64)
    )
    places = []
    for axis, grid in enumerate(np.indices((_SIDE, _SIDE), np.int16).reshape(2, -1)):
        first, second, shift = choices[:, 3 * axis : 3 * axis + 3].T
        place = _fields()[first % _FIELDS] + _fields()[second % _FIELDS]
        place += (grid + (_MARGIN - 1 + shift % 3).astype(np.int16)[:, None]) << _BITS
        places.append(place)
    (row, down), (column, right) = (
        (place >> _BITS, (place & (1 << _BITS) - 1).view(np.uint16)) for place in places
    )

    padded = np.zeros((count, _PADDED, _PADDED), np.uint16)
    padded[:, _MARGIN:-_MARGIN, _MARGIN:-_MARGIN] = images.reshape(count, _SIDE, _SIDE)
    pixels = padded.ravel()
    corner = row * _PADDED + column + _PADDED**2 * np.arange(count)[:, None]
    whole = 1 << _BITS
    upper, lower = (
        pixels[offset:].take(corner) * (whole - right) + pixels[offset + 1 :].take(corner) * right
        for offset in (0, _PADDED)
    )
    blend: Array = (upper * (whole - down) + lower * down + whole**2 // 2) >> 2 * _BITS
    return blend.astype(np.uint8)


@functools.cache
def _fields() -> Array:
    """Sums of long cosine waves, each well within the margin."""
    amplitudes = _hashed(~np.arange(_FIELDS * _WAVES**2, dtype=np.uint64)) % 201 - 100
    amplitudes = amplitudes.reshape(_FIELDS, _WAVES, _WAVES)
    amplitudes[:, 0, 0] = 0
    waves = np.rint(
        1000 * np.cos(np.outer(np.arange(_WAVES), np.arange(_SIDE) + 0.5) * np.pi / _SIDE)
    ).astype(np.int64)
    fields = (waves.T @ amplitudes @ waves).reshape(_FIELDS, -1)
    unit = round(float(fields.std()) / _PIXELS_PER_FIELD / (1 << _BITS))
    limit = 3 << _BITS
    bounded: Array = np.clip((fields + unit // 2) // unit, -limit, limit - 1).astype(np.int16)
    return bounded


def _hashed(numbers: Array) -> Array:
    """The mixing step of SplitMix64, as integers that are not negative."""
    numbers = (numbers + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    numbers = (numbers ^ numbers >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    numbers = (numbers ^ numbers >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return np.asarray((numbers ^ numbers >> np.uint64(31)) >> np.uint64(1), np.int64)
