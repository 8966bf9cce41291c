"""One progress bar for a whole job. Code reports to it whether or not anyone is watching."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

_FORMAT = "{desc:<22}{percentage:3.0f}%|{bar}| {elapsed} gone, {remaining} left"


@dataclass(frozen=True)
class _Span:
    bar: Any
    start: float
    length: float


_span: ContextVar[_Span | None] = ContextVar("span", default=None)


@contextmanager
def shown(wanted: bool) -> Iterator[None]:
    if not wanted:
        yield
        return
    from tqdm.auto import tqdm

    with tqdm(total=1.0, bar_format=_FORMAT, smoothing=0.05, miniters=0) as bar:
        with _within(_Span(bar, 0, 1)):
            yield
        bar.set_description_str("done", refresh=False)
        bar.n = 1.0


@contextmanager
def part(name: str | None, start: float, end: float) -> Iterator[None]:
    """The work inside takes the present part from the fraction `start` to `end`."""
    outer = _span.get()
    if outer is None:
        yield
        return
    with _within(
        _Span(outer.bar, outer.start + start * outer.length, (end - start) * outer.length)
    ):
        if name:
            outer.bar.set_description_str(name)
        reach(0)
        yield
        reach(1)


def reach(fraction: float) -> None:
    if span := _span.get():
        target = min(span.start + min(fraction, 1) * span.length, 0.999)
        span.bar.update(max(target - span.bar.n, 0))


def say(line: str) -> None:
    if span := _span.get():
        span.bar.write(line, file=sys.stderr)


@contextmanager
def _within(span: _Span) -> Iterator[None]:
    token = _span.set(span)
    try:
        yield
    finally:
        _span.reset(token)
