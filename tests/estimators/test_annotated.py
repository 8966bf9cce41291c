import pickle
import warnings

import anndata
import numpy as np
import pandas as pd
import pytest
import reference
from estimators import ESTIMATORS
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.decomposition import PCA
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


def purity(Z, labels):
    return np.mean(np.asarray(labels)[reference.neighbors(Z, 10)[0]] == np.asarray(labels)[:, None])


def with_neighbors(adata, rows, k=15, **settings):
    """As scanpy stores them, where k counts the cell itself."""
    metric = settings.get("metric", "euclidean")
    distances = kneighbors_graph(rows, k - 1, mode="distance", metric=metric)
    adata.obsp["distances"] = distances
    adata.obsp["connectivities"] = ((distances + distances.T) > 0).astype(np.float32)
    adata.uns["neighbors"] = {"params": {"n_neighbors": k, "metric": metric, **settings}}
    return adata


@pytest.fixture
def batches(rng):
    """X and X_pca are ruled by the batch, and X_harmony by the kind."""
    corrected, kinds = reference.blobs(300, 8)
    uncorrected = rng.normal(size=(300, 60)) + 20 * (np.arange(300) < 150)[:, None]
    adata = anndata.AnnData(uncorrected, obsm={"X_pca": uncorrected[:, :9], "X_harmony": corrected})
    adata.obs["kind"] = kinds
    return with_neighbors(adata, corrected[:, :6], use_rep="X_harmony", n_pcs=6, metric="cosine")


@pytest.fixture
def atlas(digits):
    """A reference with principal components of some of its genes, and other cells."""
    X = np.log1p(digits[0][:500])
    obs = pd.DataFrame({"kind": pd.Categorical(digits[1][:500].astype(str)), "ink": X.sum(axis=1)})
    adata = anndata.AnnData(sparse.csr_matrix(X), obs.rename(index="c{}".format))
    adata.var_names = [f"G{n}" for n in range(64)]
    known, query = adata[:400].copy(), adata[400:].copy()
    pca = PCA(20, svd_solver="full").fit(X[:400, 4:])
    known.obsm["X_pca"] = pca.transform(X[:400, 4:])
    known.varm["PCs"] = np.pad(pca.components_.T, ((4, 0), (0, 0)))
    query.obsm["X_pca"] = PCA(20, svd_solver="full").fit_transform(X[400:])
    return known, query, pca.transform(X[400:, 4:])


def test_a_new_search_takes_the_stored_matrix_and_metric(batches, tmp_path):
    rows = batches.obsm["X_harmony"][:, :6]
    wanted = nembed.embed(rows, metric="cosine", perplexity=30, random_state=0)
    batches.write_h5ad(tmp_path / "cells.h5ad")
    for adata in (batches, anndata.read_h5ad(tmp_path / "cells.h5ad")):
        assert_array_equal(nembed.embed(adata, perplexity=30, random_state=0), wanted)
        model = nembed.LogElasticEmbedding(perplexity=30, random_state=0).fit(adata)
        assert_array_equal(model.transform(adata), wanted)
        assert model.metric == "euclidean"
    for keywords, same in [({"metric": "euclidean"}, rows), ({"use_rep": "X"}, batches.X)]:
        Z = nembed.embed(batches, random_state=0, **keywords)
        assert_array_equal(Z, nembed.embed(same, random_state=0))
    del batches.obsm["X_harmony"]
    with pytest.raises(ValueError, match="found in 'X_harmony', which obsm no longer holds"):
        nembed.embed(batches, perplexity=30)
    with pytest.raises(ValueError, match=r"fitted to obsm\['X_harmony'\], which these cells lack"):
        model.transform(batches)


def test_stored_neighbours_start_from_their_own_matrix(batches):
    start = nembed.embed(batches, max_iter=0, random_state=0)
    wanted = PCA(2).fit_transform(batches.obsm["X_harmony"])
    assert np.abs(np.corrcoef(start.T, wanted.T).diagonal(2)).min() > 0.99


@pytest.mark.parametrize("key", [None, "mine"])
def test_connectivities_alone_are_used(batches, key):
    weights = batches.obsp["connectivities"]
    adata = anndata.AnnData(
        batches.X, obsp={f"{key}_connectivities".removeprefix("None_"): weights}
    )
    Z = nembed.embed(adata, neighbors_key=key, random_state=0)
    assert_array_equal(Z, nembed.embed(nembed.Affinities.from_graph(weights), random_state=0))


@pytest.mark.parametrize("lacks", [(), ("distances",), ("params",), ("distances", "params")])
def test_cells_cut_out_of_a_graph_are_searched_anew(digits, lacks):
    adata = with_neighbors(anndata.AnnData(digits[0]), digits[0])
    for name in lacks:
        (adata.obsp if name in adata.obsp else adata.uns["neighbors"]).pop(name)
    tenth = adata[::10].copy()
    with pytest.warns(UserWarning, match=r"neighbours left on average.*searched anew in X"):
        Z = nembed.embed(tenth, random_state=0)
    assert_array_equal(Z, nembed.embed(digits[0][::10], random_state=0))
    most = adata[np.arange(1797) % 50 > 0].copy()
    nembed.embed(most, max_iter=1)
    assert most.uns["nembed"]["params"]["neighbors_key"] == "neighbors"


def test_a_view_of_a_file_is_refused_before_the_fit_or_works(atlas, tmp_path):
    atlas[0].write_h5ad(tmp_path / "cells.h5ad")
    backed, steps = anndata.read_h5ad(tmp_path / "cells.h5ad", backed="r"), []
    with pytest.raises(ValueError, match=r"view of a file.*to_memory"):
        nembed.embed(backed[:200], callback=steps.append)
    assert not steps
    for use_rep in ("X", None):
        model = nembed.LogElasticEmbedding(random_state=0).fit(backed[:200], use_rep=use_rep)
        wanted = nembed.embed(atlas[0][:200].copy(), use_rep=use_rep, random_state=0)
        assert_array_equal(model.transform(backed[:200]), wanted)
    assert nembed.embed(backed, use_rep="X").shape == (400, 2)
    backed.file.close()


@pytest.mark.parametrize("estimator", dict.fromkeys([*ESTIMATORS, nembed.UMAP]))
def test_every_estimator_matches_genes_by_name(estimator, atlas, rng):
    known, query, _ = atlas
    model, plain = estimator(random_state=0), estimator(random_state=0).fit(known.X)
    assert_array_equal(model.fit_transform(known, use_rep="X"), plain.embedding_)
    order, genes = rng.permutation(66), np.array([*query.var_names, "other", "other"], object)
    with warnings.catch_warnings(action="ignore"):  # anndata's, about the repeated name
        more = anndata.AnnData(query.X[:, order % 64], var=pd.DataFrame(index=genes[order]))
    assert_array_equal(model.transform(more), plain.transform(query.X))
    assert_array_equal(model.novelty(more), plain.novelty(query.X))
    with pytest.raises(ValueError, match="no gene 'G0', nor 2 more of the 64"):
        model.transform(query[:, 3:])


def test_other_cells_take_the_references_principal_axes(atlas, tmp_path):
    known, query, scores = atlas
    model = nembed.embed(known, return_model=True, random_state=0)
    plain = nembed.embed(known.obsm["X_pca"], return_model=True, random_state=0)
    assert_array_equal(known.obsm["X_nembed"], plain.embedding_)
    model.save(tmp_path / "model")
    for each in (model, nembed.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert_allclose(each.transform(query[:, :3:-1]), plain.transform(scores), atol=0.01)
        assert_array_equal(each.transform(known), plain.embedding_)
    extended = model.extend(query)
    assert_array_equal(extended.transform(query), extended.embedding_[400:])

    known.obsm["X_pca"] = known.obsm["X_pca"][::-1]
    with pytest.warns(UserWarning, match="fitted to X, since X_pca does not follow"):
        assert nembed.TSNE(max_iter=1).fit(known).n_features_in_ == 64


def test_cells_that_were_processed_otherwise_get_a_warning(atlas):
    known, query, _ = atlas
    query.X = query.X.expm1().rint()
    with pytest.warns(UserWarning, match="holds normalised values, but .* whole counts"):
        nembed.LaplacianEigenmaps().fit(known).transform(query)


@pytest.mark.filterwarnings("ignore:Variable names are not unique")
def test_a_repeated_gene_is_never_matched_by_position(atlas, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    known = atlas[0]
    known.var_names = ["G1", *known.var_names[1:]]
    known.write_h5ad("known.h5ad")
    known[:, ::-1].copy().write_h5ad("turned.h5ad")
    assert main(["fit", "known.h5ad", "-o", "map.npy", "--model", "m"]) == 0
    assert main(["project", "m", "known.h5ad", "-o", "same.npy"]) == 0
    assert_array_equal(np.load("same.npy"), np.load("map.npy"))
    for more in ("", " --use-rep X"):
        assert main(f"project m turned.h5ad -o turned.npy{more}".split()) == 1
        assert "'G1' stands for more than one" in capsys.readouterr().err


def test_starts_from_obsm_and_paga(batches):
    start = batches.obsm["X_pca"][:, :2]
    for use_rep in (None, "X"):
        Z = nembed.embed(batches, init="X_pca", use_rep=use_rep, random_state=0)
        assert_array_equal(Z, nembed.embed(batches, init=start, use_rep=use_rep, random_state=0))
    with pytest.raises(ValueError, match="Did you mean 'X_pca'"):
        nembed.embed(batches, init="X_pcb")
    with pytest.raises(ValueError, match=r"scanpy\.pl\.paga"):
        nembed.embed(batches, init="paga")

    batches.obs["group"] = pd.Categorical(np.array(list("cab"))[np.arange(300) % 3], list("cab"))
    batches.uns["paga"] = {"groups": "group", "pos": (pos := np.array([[0, 0], [9, 0], [0, 5]]))}
    model = nembed.TSNE(3, init="paga", max_iter=0).fit(batches)
    means = model.embedding_.reshape(100, 3, 3).mean(axis=0)
    assert_allclose(means, np.pad(pos, ((0, 0), (0, 1))), atol=0.5)
    assert len(np.unique(model.embedding_, axis=0)) == 300
    with pytest.raises(ValueError, match="placed 3 groups, which are no longer"):
        nembed.embed(batches[batches.obs["group"] != "a"].copy(), init="paga", use_rep="X")


def test_labels_reach_a_query_in_python_and_in_the_command(atlas, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    known, query, _ = atlas
    known.raw = known
    known[:, 1:].copy().write_h5ad("known.h5ad")
    query[:, ::-1].copy().write_h5ad("query.h5ad")
    for command in [
        "fit known.h5ad -o map.csv --model m --seed 0 --labels G20 --keep kind,ink",
        "fit known.h5ad -o raw.csv --labels g0 --init X_pca --color G9 --plot gene.svg",
        "project m query.h5ad -o query.h5ad --transfer kind,ink,G20",
    ]:
        assert main(command.split()) == 0
    assert_allclose(pd.read_csv("map.csv")["G20"], known.X.toarray()[:, 20], rtol=1e-6)
    assert_array_equal(pd.read_csv("raw.csv")["g0"], known.X.toarray()[:, 0])
    assert "G9" in (tmp_path / "gene.svg").read_text("utf-8")

    model = nembed.embed(known[:, 1:].copy(), use_rep="X", return_model=True, random_state=0)
    model.annotate(known.obs).project(query)
    saved = anndata.read_h5ad("query.h5ad")
    assert_array_equal(saved.obsm["X_nembed"], query.obsm["X_nembed"])
    for name in ("kind", "kind_confidence", "ink"):
        assert_array_equal(saved.obs[name := f"nembed_predicted_{name}"], query.obs[name])
    assert np.mean(saved.obs["nembed_predicted_kind"].to_numpy() == query.obs["kind"]) > 0.85


def test_the_commands_model_keeps_a_correction(batches, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    batches.write_h5ad("cells.h5ad")
    assert main(["fit", "cells.h5ad", "-o", "map.npy", "--model", "m"]) == 0
    assert main(["project", "m", "cells.h5ad", "-o", "again.npy"]) == 0
    assert purity(np.load("map.npy"), batches.obs["kind"]) > 0.95
    assert_array_equal(np.load("again.npy"), np.load("map.npy"))


def test_a_correction_that_lives_in_the_graph_is_not_lost_in_silence(batches):
    del batches.uns["neighbors"]["params"]["use_rep"]
    assert purity(nembed.embed(batches, random_state=0), batches.obs["kind"]) > 0.95
    with pytest.warns(UserWarning, match=r"anew in X_pca, and only \d+% of them are the stored"):
        nembed.embed(batches, perplexity=30, max_iter=1)
    nembed.embed(batches, perplexity=30, max_iter=1, use_rep="X_pca")

    batches.obsp = {"mine": batches.obsp["connectivities"]}
    batches.uns = {"harmony": {"connectivities_key": "mine"}}
    with pytest.warns(UserWarning, match="Pass neighbors_key='harmony'"):
        nembed.embed(batches, max_iter=1)


def test_annotations_in_another_order_than_the_cells_are_refused(atlas):
    model, obs = nembed.embed(atlas[0], return_model=True, max_iter=1), atlas[0].obs
    for columns in (obs.sort_values("ink"), {"kind": obs["kind"][::-1]}):
        with pytest.raises(ValueError, match="rows in another order"):
            model.annotate(columns)
    model.annotate(obs).annotate(obs.reset_index())


def test_a_query_with_axes_or_a_scale_of_its_own_is_noticed(atlas, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    known, query, scores = atlas
    bare = anndata.AnnData(obs=known.obs, obsm={"X_pca": known.obsm["X_pca"]})
    for model in (nembed.TSNE(max_iter=1).fit(each) for each in (bare, bare.obsm["X_pca"])):
        with pytest.warns(UserWarning, match="X_pca has means of 0"):
            model.transform(query)
        model.transform(bare[::-1])
        model.transform(anndata.AnnData(obs=query.obs, obsm={"X_pca": scores}))
    centred = [anndata.AnnData((X := each.X.toarray()) - X.mean(axis=0)) for each in atlas[:2]]
    with pytest.warns(UserWarning, match="scale them with its means"):
        nembed.TSNE(max_iter=1).fit(centred[0]).transform(centred[1])

    known.write_h5ad("known.h5ad")
    query.write_h5ad("query.h5ad")
    for command in ["fit known.h5ad --model m", "project m query.h5ad -o places.npy"]:
        assert main([*command.split(), "--use-rep", "X_pca"]) == 0
    assert_allclose(np.load("places.npy"), nembed.load("m").transform(scores), atol=0.01)


def test_an_option_counts_even_with_its_default_value(batches, tmp_path):
    batches.write_h5ad(file := tmp_path / "cells.h5ad")
    assert main(["fit", str(file), "-o", str(file), "--objective=umap", "--n-neighbors=15"]) == 0
    assert anndata.read_h5ad(file).uns["nembed"]["params"]["use_rep"] == "X_harmony"


def test_predictions_have_the_categories_of_the_reference(atlas):
    known, query, _ = atlas
    kinds = known.obs["kind"].astype(pd.CategoricalDtype([*"9876543210", "unseen"]))
    nembed.embed(known, return_model=True, max_iter=1).annotate(kinds).project(query)
    assert list(query.obs["nembed_predicted_kind"].cat.categories) == list(kinds.cat.categories)
    assert (
        np.mean(query.obs["nembed_predicted_kind"] == query.obs["kind"].astype(kinds.dtype)) > 0.9
    )


def test_labels_of_mixed_types_can_be_written(atlas, tmp_path):
    known, query, _ = atlas
    labels = [1 if kind == "1" else kind.encode() for kind in known.obs["kind"]]
    nembed.embed(known, return_model=True, max_iter=1).annotate({"kind": labels}).project(query)
    query.write_h5ad(tmp_path / "query.h5ad")
    assert set(query.obs["nembed_predicted_kind"]) == set("0123456789")
