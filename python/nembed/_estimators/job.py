"""The circumstances of one fit."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from nembed._backends.interface import Backend
from nembed._objectives.objective import Objective
from nembed._utils.types import Seed
from nembed._utils.validation import generator_for


@dataclass(frozen=True)
class Job:
    backend: Backend
    seed: Seed
    size: int  # the rows of all processes
    dimension: int
    targets: Any = None  # the y of `fit`
    data: Any = None  # the X of `fit`, once checked
    earlier: Objective | None = None  # that of the map which `extend` adds rows to
    makes_room: bool = False  # `extend` has set new groups of rows down beside the old map

    def generator(self) -> np.random.Generator:
        """Search and layout each take one, so a graph built apart gives the same map."""
        return generator_for(self.seed)
