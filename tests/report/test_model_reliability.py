import pickle

import pytest
from numpy.testing import assert_array_equal
from sklearn.exceptions import NotFittedError

import nembed
from nembed._report.reliability import reliability


def test_a_model_scores_its_latest_map(digits, tmp_path):
    model = nembed.LogElasticEmbedding(random_state=0)
    with pytest.raises(NotFittedError):
        _ = model.reliability_
    for X in (digits[0][:300], digits[0][300:500]):
        assert_array_equal(model.fit(X).reliability_, reliability(X, model.embedding_))
    model.save(tmp_path / "model")
    for twin in (nembed.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert_array_equal(twin.reliability_, model.reliability_)
