"""Dataclasses that build native structures on first use."""

from dataclasses import fields
from typing import Any


class PicklesFieldsOnly:
    """Leaves cached properties out of a pickle; they are built again when needed."""

    def __getstate__(self: Any) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}
