"""The page's small pictures of the rows, many to a sheet."""

import io
import os
from typing import Any

import numpy as np

from nembed._utils.types import Array
from nembed._utils.validation import as_numbers, require_finite

ACROSS = 16  # a sheet is this many thumbnails wide and high
_LONGEST_SIDE = 64
_LEAST_SIDE = 12
_PIXELS_IN_ALL = 60_000_000


def sheets_of(images: Any, count: int) -> tuple[list[bytes], tuple[int, int]]:
    """The files, and a thumbnail's width and height."""
    from PIL import Image, ImageOps

    is_table = hasattr(images, "shape") and len(images.shape) > 1
    images = _as_bytes(as_numbers(images, "images"), "images", 1) if is_table else list(images)
    if len(images) != count:
        raise ValueError(f"images needs one for each of {count} points, but has {len(images)}.")
    side = min(_LONGEST_SIDE, int((_PIXELS_IN_ALL / max(count, 1)) ** 0.5))
    if side < _LEAST_SIDE:
        most = _PIXELS_IN_ALL // _LEAST_SIDE**2
        raise ValueError(f"A page has room for {most:,} thumbnails, not {count:,}. Plot a sample.")
    width = height = side
    if is_table:
        shrunk = min(1, side / max(images.shape[1:3]))
        height, width = (max(1, round(length * shrunk)) for length in images.shape[1:3])
    is_grey = is_table and images.ndim == 3
    sheets = []
    for first in range(0, count, ACROSS**2):
        sheet = Image.new("L" if is_grey else "RGB", (ACROSS * width, ACROSS * height), "white")
        for place, row in enumerate(range(first, min(first + ACROSS**2, count))):
            small = Image.fromarray(images[row]) if is_table else _opened(images[row], row, side)
            small = small if is_grey else small.convert("RGBA")
            if small.size != (width, height):
                small = ImageOps.pad(small, (width, height))
            corner = place % ACROSS * width, place // ACROSS * height
            sheet.paste(small, corner, None if is_grey else small)
        # Photographs are five times smaller as JPEG, which would smear a tiny image.
        is_sharp = max(width, height) <= (32 if is_grey else 16)
        sheet.save(file := io.BytesIO(), "PNG" if is_sharp else "JPEG", quality=80, subsampling=0)
        sheets.append(file.getvalue())
    return sheets, (width, height)


def _opened(image: Any, row: int, side: int) -> Any:
    from PIL import Image, ImageOps

    if isinstance(image, str | os.PathLike):
        try:
            with Image.open(image) as file:
                file.draft("RGB", (side, side))
                return _opened(ImageOps.exif_transpose(file), row, side)
        except (OSError, Image.DecompressionBombError) as error:
            raise ValueError(f"images[{row}] cannot be read as a picture: {error}") from None
    # Pillow would clip the deeper modes to a byte.
    if isinstance(image, Image.Image) and not image.mode.startswith(("I", "F")):
        return image
    return Image.fromarray(_as_bytes(as_numbers(image, f"images[{row}]"), f"images[{row}]", 0))


def _as_bytes(pixels: Array, name: str, leading: int) -> Array:
    """Other types than bytes span black to white."""
    shape = pixels.shape[leading:]
    if len(shape) == 3 and shape[0] in (1, 3, 4) and shape[2] not in (1, 3, 4):  # as in PyTorch
        pixels = np.moveaxis(pixels, leading, -1)
    if len(shape) == 3 and pixels.shape[-1] == 1:
        pixels = pixels[..., 0]
    if len(shape) < 2 or 0 in shape or pixels.shape[leading + 2 :] not in ((), (3,), (4,)):
        raise ValueError(
            f"An image needs the shape (height, width) or (height, width, 3), but {name} has "
            f"{pixels.shape}. Reshape flat rows, e.g. with X.reshape(-1, 28, 28)."
        )
    if pixels.dtype == np.uint8 or pixels.size == 0:
        return pixels.astype(np.uint8, copy=False)
    require_finite(pixels, name)
    low, high = min(0.0, float(pixels.min())), float(pixels.max())
    scaled = np.empty(pixels.shape, np.uint8)
    for place, part in enumerate(pixels):
        scaled[place] = np.round((part - low) * (255 / (high - low or 1)))
    return scaled
