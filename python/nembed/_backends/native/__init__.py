"""Loads the kernels that were built for the best instruction set this processor has."""

import importlib
import os
from typing import Any

SUPPORTED: list[str] = importlib.import_module(f"{__name__}._baseline").supported_instruction_sets()

INSTRUCTION_SET = os.environ.get("NEMBED_ISA", "").strip().lower() or SUPPORTED[-1]
if INSTRUCTION_SET not in SUPPORTED:
    raise ImportError(
        f"NEMBED_ISA is {INSTRUCTION_SET!r}, but this processor runs only {', '.join(SUPPORTED)}."
    )

kernels: Any = importlib.import_module(f"{__name__}._{INSTRUCTION_SET}")
