from contextlib import suppress

import numpy as np
import pytest
from sklearn.datasets import load_digits

with suppress(ImportError):  # scripts/gpu runs without it
    from hypothesis import settings

    settings.register_profile(
        "seeded", derandomize=True, deadline=None, max_examples=40, database=None
    )
    settings.load_profile("seeded")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def digits():
    X, labels = load_digits(return_X_y=True)
    return X.astype(np.float32), labels
