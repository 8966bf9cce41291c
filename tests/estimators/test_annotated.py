import anndata
import numpy as np
import pandas as pd
import pytest
import reference
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.neighbors import kneighbors_graph

import nembed
from nembed._cli import main


@pytest.fixture
def cells(digits):
    X = digits[0][:300]
    obs = pd.DataFrame(
        {"kind": pd.Categorical(digits[1][:300].astype(str))}, [f"c{n}" for n in range(300)]
    )
    return anndata.AnnData(
        sparse.csr_matrix(X), obs, obsm={"X_pca": X[:, 10:40], "X_other": X[:, 30:]}
    )


def test_the_representation_follows_scanpy(cells):
    for use_rep, rows in [
        (None, cells.obsm["X_pca"]),
        ("X", cells.X),
        ("X_other", cells.obsm["X_other"]),
    ]:
        Z = nembed.embed(cells, use_rep=use_rep, random_state=0)
        assert_array_equal(Z, nembed.embed(rows, random_state=0))
        assert_array_equal(cells.obsm["X_nembed"], Z)
    with pytest.raises(ValueError, match="Did you mean 'X_pca'"):
        nembed.embed(cells, use_rep="X_pcb")
    with pytest.raises(ValueError, match="no distances under"):
        nembed.embed(cells, neighbors_key="absent")


@pytest.mark.parametrize("key", [None, "mine"])
def test_stored_neighbours_are_used_unless_others_are_asked_for(cells, key):
    X, labels = reference.blobs(300, 5)
    cells.obsp["d"] = kneighbors_graph(X, 9, mode="distance")
    cells.uns[key or "neighbors"] = {"distances_key": "d"}
    nembed.embed(cells, neighbors_key=key, key_added="X_map")
    assert nembed.quality(X, cells.obsm["X_map"], labels)["accuracy"] > 0.99
    assert nembed.quality(X, nembed.embed(cells, metric="cosine"), labels)["accuracy"] < 0.5


def test_the_command_line(cells, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cells.write_h5ad("cells.h5ad")
    cells[:20, ::-1].copy().write_h5ad("new.h5ad")
    for command in [
        "fit cells.h5ad --seed 0 --labels kind --plot map.png",
        "fit cells.h5ad -o map.csv --use-rep X --model m",
        "project m new.h5ad -o new.h5ad --novelty",
    ]:
        assert main(command.split()) == 0
    mapped, new = anndata.read_h5ad("cells.nembed.h5ad"), anndata.read_h5ad("new.h5ad")
    assert_array_equal(mapped.obsm["X_nembed"], nembed.embed(cells, random_state=0))
    assert mapped.obs.equals(cells.obs) and mapped.uns["nembed"]["params"]["use_rep"] == "X_pca"
    table = pd.read_csv("map.csv", index_col="id")
    assert_array_equal(
        table.loc[new.obs_names, ["x", "y"]].astype(np.float32), new.obsm["X_nembed"]
    )
    assert "nembed_novelty" in new.obs
