"""Imports a library that only some features need."""

import importlib
from typing import Any


class MissingExtra(ImportError):
    pass


def import_extra(module: str, extra: str, purpose: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingExtra(
            f"{purpose} needs {module.partition('.')[0]}, which did not load ({error}). "
            f'Install it with: pip install ".[{extra}]" in nembed\'s folder.'
        ) from error
