import numpy as np
import pytest
import reference

import nembed

LABELS = np.repeat(range(3), 500)
NOISE = np.random.default_rng(0).normal(size=(1500, 10))
X = NOISE * np.array([0.3, 1, 3])[LABELS, None] + 30 * np.eye(10)[LABELS]


def widths(Z):
    return np.array([np.sqrt(Z[label == LABELS].var(axis=0).sum()) for label in range(3)])


@pytest.mark.parametrize("estimator", [nembed.UMAP, nembed.LogElasticEmbedding])
@pytest.mark.parametrize("dimension", [2, 5])
def test_wider_clusters_stay_wider(estimator, dimension):
    plain, weak, usual = (
        widths(estimator(n_components=dimension, random_state=0, **keywords).fit_transform(X))
        for keywords in [{}, {"densmap": True, "dens_lambda": 0.5}, {"densmap": True}]
    )
    assert plain.max() < 1.25 * plain.min()
    assert (usual[1:] > 1.5 * usual[:-1]).all()
    assert plain[2] / plain[0] < weak[2] / weak[0] < usual[2] / usual[0]


def test_the_radii_come_back_on_request():
    Z, in_data, in_map = nembed.UMAP(densmap=True, output_dens=True).fit_transform(X)
    for radii, points in [(in_data, X), (in_map, Z)]:
        wanted = 2 * np.log(reference.neighbors(points, 5)[1].mean(axis=1))
        assert radii == pytest.approx(wanted, abs=1e-3)
    assert np.corrcoef(in_data, in_map)[0, 1] > 0.8


def test_a_bare_graph_has_no_densities():
    with pytest.raises(ValueError, match="densmap needs distances"):
        nembed.embed(nembed.Affinities.from_graph(np.ones((5, 5))), densmap=True)
