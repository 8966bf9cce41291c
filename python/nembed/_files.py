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
def atomic_write(path: PathLike) -> Iterator[BinaryIO]:
    require_writable(path)
    target = Path(path).resolve()
    draft = target.with_name(f".nembed-{secrets.token_hex(8)}.part")
    try:
        with draft.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
