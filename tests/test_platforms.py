"""With the kernels' tests, these are what scripts/test-platforms runs on every platform."""

import os
from pathlib import Path

import numpy as np
import pytest
import travelling
from numpy.testing import assert_allclose, assert_array_equal

import nembed


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    """Those that another platform has saved in NEMBED_TEST_MODELS, or else this one's."""
    if folder := os.environ.get("NEMBED_TEST_MODELS"):
        return Path(folder)
    travelling.save_models(folder := tmp_path_factory.mktemp("models"))
    return folder


@pytest.mark.parametrize("name", travelling.MODELS)
def test_a_saved_model_projects_to_the_same_places(name, models):
    model, saved = nembed.load(models / f"{name}.nembed"), dict(np.load(models / f"{name}.npz"))
    assert_array_equal(model.embedding_, saved["map"])
    places, width = model.transform(saved["new"]), np.ptp(saved["map"])
    print(name, "largest shift over the map's width:", abs(places - saved["places"]).max() / width)
    assert_allclose(places, saved["places"], rtol=0, atol=1e-4 * width)


def test_a_whole_fit_keeps_neighbours_together(digits):
    X, labels = digits
    scores = nembed.quality(X, nembed.embed(X, random_state=0, n_jobs=2), labels)
    assert scores["recall"] > 0.55 and scores["accuracy"] > 0.97
