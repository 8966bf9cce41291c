"""Users' text in a picture: never a formula, and in a font that has its letters."""

import functools
from collections.abc import Iterable
from contextlib import suppress
from typing import Any
from unicodedata import category

_LONGEST_NAME = 48


def text_style(texts: Iterable[str]) -> dict[str, Any]:
    """Keywords for Matplotlib's texts: the usual font, then installed ones for what it lacks."""
    from matplotlib import font_manager, rcParams

    usual = _letters(str(font_manager.findfont(font_manager.FontProperties())))
    lacking = {ord(letter) for text in texts for letter in text if letter.isprintable()} - usual
    families = list(rcParams["font.family"])
    if lacking:
        fonts = _installed_fonts()
        while lacking:
            best = max(fonts, key=lambda family: len(lacking & _letters(fonts[family])))
            if lacking.isdisjoint(_letters(fonts[best])):
                break
            families.append(best)
            lacking -= _letters(fonts[best])
    return {"fontfamily": families, "parse_math": False, "usetex": False}


def shortened(text: str) -> str:
    line = printable(" ".join(text.split()))
    return line if len(line) <= _LONGEST_NAME else f"{line[: _LONGEST_NAME - 1]}…"


def printable(text: str) -> str:
    """Control characters would spoil an SVG file."""
    return "".join("�" if category(c) in ("Cc", "Cs") and c != "\n" else c for c in text)


def _installed_fonts() -> dict[str, str]:
    """A file of each family, with sans-serif ones first."""
    from matplotlib import font_manager

    manager = font_manager.fontManager
    # Matplotlib lists the fonts once, and misses those installed since.
    for file in sorted(set(font_manager.findSystemFonts()) - {f.fname for f in manager.ttflist}):
        with suppress(OSError, RuntimeError, ValueError):  # such as fonts of bitmaps
            manager.addfont(file)
    plain = [f for f in manager.ttflist if f.style == "normal" and "Last Resort" not in f.name]
    fonts: dict[str, str] = {}
    for font in sorted(plain, key=lambda f: ("Sans" not in f.name, f.weight != 400, f.name)):
        fonts.setdefault(font.name, font.fname)
    return fonts


@functools.cache
def _letters(file: str) -> frozenset[int]:
    from matplotlib.ft2font import FT2Font

    try:
        return frozenset(FT2Font(file).get_charmap())
    except (OSError, RuntimeError):  # removed since it was listed
        return frozenset()
