"""Writes files so that a failure leaves the old one whole."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, TypeAlias

PathLike: TypeAlias = str | os.PathLike[str]


def require_writable(path: PathLike) -> None:
    folder = Path(path).resolve().parent
    if Path(path).is_dir():
        raise IsADirectoryError(f"Cannot write {path}: it is a folder.")
    if not folder.is_dir():
        raise FileNotFoundError(f"Cannot write {path}: the folder {folder} does not exist.")
    if not os.access(folder, os.W_OK):
        raise PermissionError(f"Cannot write {path}: no permission for the folder {folder}.")


@contextmanager
def atomic_path(path: PathLike) -> Iterator[Path]:
    """A name to write to, which takes the place of `path` if all goes well."""
    require_writable(path)
    target = Path(path).resolve()
    draft = target.with_name(f".nembed-{secrets.token_hex(8)}.part")
    try:
        yield draft
        with draft.open("rb") as file:
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def atomic_write(path: PathLike) -> Iterator[BinaryIO]:
    with atomic_path(path) as draft, draft.open("xb") as file:
        yield file
