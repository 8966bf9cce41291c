import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def data_file():
    """A file of the benchmarks' data, from the folder that NEMBED_TEST_DATA names."""
    folder = Path(os.environ.get("NEMBED_TEST_DATA", Path(__file__).parents[3] / "shared/data"))

    def find(name):
        if not (folder / name).exists():
            pytest.skip(f"{name} is not in {folder}")
        return folder / name

    return find
