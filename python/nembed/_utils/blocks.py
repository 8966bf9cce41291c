"""Large arrays a piece at a time."""

from collections.abc import Iterator

_ENTRIES_PER_BLOCK = 1 << 21


def row_blocks(rows: int, columns: int) -> Iterator[slice]:
    """Runs of rows small enough that a converted copy of one costs little memory."""
    step = max(1, _ENTRIES_PER_BLOCK // max(columns, 1))
    return (slice(start, start + step) for start in range(0, rows, step))
