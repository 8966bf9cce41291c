"""With NEMBED_TEST_GPU=1 these tests need a real GPU. Otherwise the host stands in for one."""

import os
import sys

import host_cupy
import pytest

from nembed._devices import backend_for


@pytest.fixture(scope="module")
def gpu():
    stand_ins = [] if os.environ.get("NEMBED_TEST_GPU") == "1" else host_cupy.install()
    yield backend_for("cuda")
    for name in stand_ins:
        del sys.modules[name]
