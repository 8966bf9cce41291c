"""The calls that differ between Windows and the other systems."""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

if sys.platform != "win32":
    import fcntl
    import resource


def call_in_forked_children(function: Callable[[], None]) -> None:
    if sys.platform != "win32":
        os.register_at_fork(after_in_child=function)


def address_space_limit() -> int | None:
    """In bytes, if this process has one."""
    if sys.platform == "win32":
        return None
    limit = resource.getrlimit(resource.RLIMIT_AS)[0]
    return None if limit == resource.RLIM_INFINITY else limit


def hold(file: BinaryIO) -> None:
    """Until the file is closed or the process ends. On Windows, to have it open is to hold it."""
    if sys.platform != "win32":
        fcntl.flock(file, fcntl.LOCK_EX)


def remove_unless_held(path: Path) -> None:
    """Raises OSError if it is held."""
    if sys.platform == "win32":
        path.unlink()
    else:
        with path.open("r+b") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            path.unlink()
