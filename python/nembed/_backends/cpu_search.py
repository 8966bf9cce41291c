"""The kernels of the searches that run on the CPU alone, whatever the backend."""

from collections.abc import Sequence
from typing import Any

from nembed._backends.native import kernels
from nembed._utils.types import Floats, Ids


def search_sparse(queries: Any, index: Sequence[Any], k: int) -> tuple[Ids, Floats]:
    nearest: tuple[Ids, Floats] = kernels.search_sparse(queries, *index, k)
    return nearest
