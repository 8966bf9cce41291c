"""Dataclasses that build native structures on first use."""

from dataclasses import fields
from typing import Any

from nembed._utils.types import on_host


class PicklesFieldsOnly:
    """Leaves caches out of a pickle, to be built again when needed, and arrays off the GPU."""

    def __getstate__(self: Any) -> dict[str, Any]:
        return {field.name: on_host(getattr(self, field.name)) for field in fields(self)}
