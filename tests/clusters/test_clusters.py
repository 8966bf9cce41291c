"""nembed.cluster, and the option --clusters."""

import json
import pickle
import re

import anndata
import cells
import numpy as np
import pandas as pd
import pytest
from mixed import TOPICS, mixed_table
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import adjusted_mutual_info_score as agreement

import nembed
from nembed._cli import main
from nembed._clusters.traits import _LEAST_VARIANCE

TABLE, KINDS = mixed_table(600)


@pytest.fixture(scope="module")
def nested():
    """Three families of three kinds each."""
    rng = np.random.default_rng(0)
    kinds = rng.integers(9, size=1800)
    X = 14 * np.eye(20)[kinds // 3] + 4.5 * np.eye(20)[3 + kinds] + rng.normal(size=(1800, 20))
    return X, kinds, nembed.cluster(X[:1500], random_state=0)


def test_levels_are_nested_and_hold_both_families_and_kinds(nested):
    _, kinds, found = nested
    assert len(found.levels) <= 6 and found.labels is found.levels[found.level]
    for truth in (kinds[:1500], kinds[:1500] // 3):
        assert max(agreement(truth, labels) for labels in found.levels) > 0.97
    for coarse, fine in zip(found.levels, found.levels[1:], strict=False):
        assert len(set(zip(coarse, fine, strict=True))) == fine.max() + 1 > coarse.max() + 1
    assert all((np.diff(np.bincount(labels)) <= 0).all() for labels in found.levels)


def test_the_table_tells_the_levels(nested):
    found, table = nested[2], nested[2].table()
    for line in table.itertuples():
        rows = np.flatnonzero(found.levels[line.level] == line.cluster)
        assert line.size == len(rows) and set(line.typical_rows) <= set(rows)
        assert line.parent == (found.levels[line.level - 1][rows[0]] if line.level else -1)
        assert (found.model.embedding_[rows] == np.float32([line.x, line.y])).all(axis=1).any()
    assert not table.duplicated(["level", "name"]).any()


def test_new_rows_join_their_kind(nested):
    X, kinds, found = nested
    for level, labels in enumerate(found.levels):
        if labels.max() < 9:
            usual = np.array([np.bincount(labels[kinds[:1500] == n]).argmax() for n in range(9)])
            assert np.mean(found.predict(X[1500:], level) == usual[kinds[1500:]]) > 0.97


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("shape", ["blob", "wide blob", "long blob", "sheet", "one row many times"])
def test_data_without_clusters_gets_one(shape, seed):
    rng = np.random.default_rng(seed)
    X = {
        "blob": rng.normal(size=(3000, 3)),
        "wide blob": rng.normal(size=(3000, 50)),
        "long blob": rng.normal(size=(20_000, 4)) * [10, 1, 1, 1],
        "sheet": rng.random((5000, 2)) @ rng.normal(size=(2, 10)),
        "one row many times": np.ones((200, 3)),
    }[shape]
    found = nembed.cluster(X, random_state=seed)
    assert found.labels.max() == 0 and len(found.table().query("recommended")) == 1


def test_a_small_group_beyond_the_tip_of_a_long_cloud_is_found(rng):
    X = rng.normal(size=(20_000, 4)) * [10, 1, 1, 1]
    X[:80] = rng.normal(size=(80, 4)) + np.array([55, 0, 0, 0])
    labels = nembed.cluster(X, random_state=0).labels
    assert_array_equal(np.flatnonzero(labels == labels[0]), np.arange(80))


def test_digits_are_found_alike_on_any_number_of_threads(digits):
    first, second = (nembed.cluster(digits[0], random_state=0, n_jobs=n) for n in (1, 3))
    assert_array_equal(first.levels, second.levels)
    assert agreement(digits[1], first.labels) > 0.85 and first.names == second.names


def test_a_table_names_its_clusters():
    found = nembed.cluster(TABLE, random_state=0)
    assert max(agreement(KINDS, labels) for labels in found.levels) > 0.9
    assert not any("item-" in name for names in found.names for name in names)
    by_words = nembed.cluster(found.model, list(TABLE.note))
    level = next(n for n, labels in enumerate(found.levels) if labels.max() == 2)
    for number, name in enumerate(by_words.names[level]):
        topic = TOPICS[np.bincount(KINDS[found.levels[level] == number]).argmax()]
        assert set(re.findall(r"\w+", name)) <= set(topic)


def test_compare_gives_means_and_cohens_d(nested):
    X, _, found = nested
    X, first, second = X[:1500], found.labels == 0, found.labels == 1
    lines = nembed.cluster(found.model, X).compare(0, np.flatnonzero(second))
    means = np.array([X[first].mean(axis=0), X[second].mean(axis=0)])
    variances = (X[first].var(axis=0) + X[second].var(axis=0)) / 2
    variances += _LEAST_VARIANCE * X[first | second].var(axis=0)
    effects = (means[0] - means[1]) / np.sqrt(variances)
    assert_allclose(lines.effect, np.sort(effects)[::-1], atol=1e-4)
    assert_allclose(lines[["a", "b"]].T[lines.index[:3]], means[:, np.argsort(-effects)[:3]], 1e-4)
    by_name = found.compare(found.names[found.level][0])
    pd.testing.assert_frame_equal(by_name, found.compare(first))


@pytest.mark.parametrize(
    ("sides", "message"),
    [
        ((999,), "as a cluster"),
        (("oak",), "No cluster is named"),
        (([1500],), "numbers of rows"),
        (([], 0), "both sides"),
        ((np.ones(1500, bool),), "both sides"),
    ],
)
def test_compare_refuses_what_is_no_set_of_rows(nested, sides, message):
    with pytest.raises(ValueError, match=message):
        nested[2].compare(*sides)


def test_data_must_have_the_maps_rows(nested):
    with pytest.raises(ValueError, match="1,500 points, but has 600"):
        nembed.cluster(nested[2].model, TABLE)


def test_a_callable_renames_and_the_file_keeps_it(nested, tmp_path):
    X, _, found = nested
    renamed = found.rename(lambda line: f"{line.parent_name or ''}/{line.reasons.name[0]}")
    assert renamed.names != found.names and all(name[0] == "/" for name in renamed.names[-1])
    model = pickle.loads(pickle.dumps(found.model))
    model.annotate(renamed).save(tmp_path / "m")
    model.compact().save(tmp_path / "c")
    full, compact = (nembed.load(tmp_path / name).clusters_ for name in "mc")
    assert full.names == compact.names == renamed.names
    assert_array_equal(full.levels, found.levels)
    assert np.mean(compact.predict(X[1500:]) == full.predict(X[1500:])) > 0.97
    assert list(compact.table()["size"]) == list(found.table()["size"])


def test_cells_get_their_clusters_and_markers():
    adata = cells.with_pca(cells.normalized(cells.counted(600)))
    found = nembed.cluster(adata, random_state=0)
    assert agreement(adata.obs.kind, adata.obs.nembed_cluster) > 0.95
    assert_array_equal(adata.obs.nembed_level_0.astype(int), found.levels[0])
    gene = found.compare(0).name[0]
    levels = adata[:, gene].X.ravel()
    assert gene in found.names[found.level][0]
    assert levels[found.labels == 0].mean() > levels.mean() + 0.5


@pytest.mark.filterwarnings("ignore")
def test_b_cells_are_marked_by_their_known_genes(data_file):
    adata = anndata.read_h5ad(data_file("pbmc68k_reduced.h5ad"))
    found = nembed.cluster(adata, random_state=0)
    own = np.bincount(found.labels[adata.obs.bulk_labels == "CD19+ B"]).argmax()
    assert {"CD79A", "MS4A1"} & set(found.compare(own).name[:5])


def test_names_of_bank_questions_share_a_stem_with_their_intent(data_file):
    lines = pd.DataFrame(map(json.loads, data_file("banking77.jsonl").read_text().splitlines()))
    X = np.load(data_file("banking77_minilm.npz"))["X"]
    found = nembed.cluster(X, lines[["text"]], metric="cosine", random_state=0)
    intents, hits = lines.drop(columns="text").select_dtypes(exclude="number").iloc[:, 0], []
    for number, name in enumerate(found.names[-1]):
        shares = intents[found.levels[-1] == number].value_counts(normalize=True)
        if shares.iloc[0] > 0.5:
            own, theirs = (
                {word[:5] for word in re.findall("[a-z]{3,}", text.lower())}
                for text in (name, shares.index[0])
            )
            hits.append(bool(own & theirs))
    assert len(hits) > 50 and np.mean(hits) >= 0.7


def test_the_command_adds_columns_and_writes_the_table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TABLE.assign(email=[f"someone{n % 3}@example.org" for n in KINDS]).to_csv("t.csv", index=False)
    command = "fit t.csv -o map.csv --clusters --ignore email --seed 0 --model m --plot map.png"
    assert main(command.split()) == 0
    rows, table = pd.read_csv("map.csv"), pd.read_csv("map.clusters.csv")
    chosen = table[table.recommended]
    assert rows.cluster.value_counts().to_dict() == dict(
        zip(chosen.name, chosen["size"], strict=True)
    )
    assert max(agreement(KINDS, rows[f"level_{n}"]) for n in set(table.level)) > 0.9
    assert not table.name.str.contains("someone|example").any()
    assert main(["project", "m", "t.csv", "-o", "again.csv", "--transfer", "cluster"]) == 0
    assert np.mean(pd.read_csv("again.csv").predicted_cluster == rows.cluster) > 0.97


def test_predict_can_insist_and_notices_a_new_fit(digits):
    found = nembed.cluster(X := digits[0][:600])
    assert len(found.predict(255 * X, insist=True)) == 600
    found.model.fit(X[::-1])
    with pytest.raises(ValueError, match="fitted again"):
        found.predict(X)


def test_rows_of_a_few_kinds_are_clustered_by_kind(rng):
    table = pd.DataFrame(
        {
            "sex": rng.choice(["man", "woman"], 900),
            "deck": rng.choice(["upper", "middle", "lower"], 900),
        }
    )
    found = nembed.cluster(table)
    assert agreement(table.sex + table.deck, found.labels) == pytest.approx(1)


def test_names_differ_where_the_traits_do_not(digits):
    found = nembed.cluster(
        digits[0], {"parity": np.where(digits[1] % 2, "uneven", "even")}, random_state=0
    )
    assert all(len(set(names)) == len(names) for names in found.names) and len(found.names) > 2


def test_long_blobs_are_not_cut_across(rng):
    kinds = rng.integers(3, size=900)
    X = np.column_stack([rng.normal(12 * kinds) / 7, rng.normal(size=900)])
    assert agreement(kinds, nembed.cluster(X, random_state=0).labels) == pytest.approx(1)


def test_tables_within_views_name_the_clusters():
    found = nembed.cluster(
        {"sizes": TABLE[["length", "price"]], "looks": TABLE[["colour", "note"]]}
    )
    assert not any(name.startswith("cluster") for name in found.names[found.level])
