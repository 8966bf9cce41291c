import gzip
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from idx_files import idx_bytes
from numpy.testing import assert_allclose, assert_array_equal

import nembed
from nembed._cli import main
from nembed._utils.files import atomic_write


@pytest.fixture(autouse=True)
def X(tmp_path, monkeypatch, digits):
    monkeypatch.chdir(tmp_path)
    X = digits[0][:300].astype(np.uint8)
    np.save("data.npy", X)
    np.save("short.npy", np.arange(4))
    Path("images-idx3-ubyte.gz").write_bytes(gzip.compress(idx_bytes(X.reshape(-1, 8, 8))))
    Path("labels-idx1-ubyte").write_bytes(idx_bytes(digits[1][:300]))
    Path("cut-idx3-ubyte").write_bytes(idx_bytes(X)[:-1])
    Path("cut.npy").write_bytes(Path("data.npy").read_bytes()[:-1])
    return X


def test_demo(capsys):
    assert main(["demo"]) == 0
    assert "recall 0.5" in capsys.readouterr().out
    assert Path("nembed-demo.png").read_bytes().startswith(b"\x89PNG")


def test_fit_gives_what_the_library_gives(X):
    command = (
        "fit images-idx3-ubyte.gz -o map.csv --seed 0 --plot map.png --labels labels-idx1-ubyte"
    )
    assert main(command.split()) == 0
    assert_array_equal(
        np.loadtxt("map.csv", "f4", delimiter=",", skiprows=1, usecols=(0, 1)),
        nembed.embed(X, random_state=0),
    )
    assert Path("map.png").exists()

    command = "fit data.npy -o map.npy --seed 1 --objective elastic --n-components 3 --perplexity 5"
    assert main(command.split()) == 0
    assert_array_equal(
        np.load("map.npy"),
        nembed.ElasticEmbedding(3, perplexity=5, random_state=1).fit_transform(X),
    )


def test_fit_project_and_reconstruct(X, digits):
    np.save("new.npy", digits[0][300:320])
    for command in [
        "fit data.npy -o map.csv --model m.nembed --objective tsne",
        "project m.nembed new.npy -o new.csv --novelty",
        "reconstruct m.nembed new.csv -o rows.npy",
    ]:
        assert main(command.split()) == 0
    model, new = nembed.load("m.nembed"), digits[0][300:320]
    table = np.genfromtxt("new.csv", delimiter=",", names=True)
    assert_array_equal(np.float32([table["x"], table["y"]]).T, model.transform(new))
    assert_allclose(table["novelty"], model.novelty(new), rtol=1e-6)
    assert_allclose(np.load("rows.npy"), model.inverse_transform(model.transform(new)), atol=1e-3)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fit absent.npy -o map.csv", "absent.npy"),
        ("fit cut.npy -o map.csv", "cut.npy is not a whole"),
        ("fit cut-idx3-ubyte -o map.csv", "header promises"),
        ("fit data.npy -o absent/map.csv", "does not exist"),
        ("fit data.npy -o map.doc", "end its name in"),
        ("fit data.npy -o data.npy", "overwrite"),
        ("fit data.npy -o map.csv --plot map.doc", "end its name in"),
        ("fit data.npy -o map.csv --labels short.npy", "each of 300"),
        ("fit data.npy -o map.csv --perplexity -3", "perplexity"),
        ("fit data.npy -o map.csv --recall 95", "recall must be"),
        ("fit data.npy -o map.csv --objective eigenmaps --max-iter 5", "--max-iter does not apply"),
        ("fit data.npy", "with -o"),
        ("fit data.npy -o map.h5ad", "end its name in"),
        ("fit data.npy -o map.csv --labels kind", "no file, and no column"),
        ("fit data.npy -o map.csv --plot absent/map.html", "does not exist"),
        ("fit data.npy -o map.csv --checkpoint short.npy", "is a file"),
        ("project data.npy data.npy -o map.csv", "not a nembed model"),
    ],
)
def test_a_mistake_gives_one_line_and_no_file(command, message, capsys):
    assert main(command.split()) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert not Path("map.csv").exists()


def test_a_failed_write_leaves_the_old_file_whole():
    before = {file: file.read_bytes() for file in Path().iterdir()}
    with pytest.raises(ZeroDivisionError), atomic_write("data.npy") as file:
        file.write(bytes(1 // 0))
    assert {file: file.read_bytes() for file in Path().iterdir()} == before


def test_a_table_keeps_its_ids_and_labels_through_every_command(X, digits, capsys):
    table = pd.DataFrame(X[:, 18:30] / 4).add_prefix("p")
    table.insert(0, "name", [f"{row:03}" for row in range(300)])
    table["kind"] = np.array(["=1+1", "<b>x</b>", "-1"])[digits[1][:300] % 3]
    table.to_csv("data.csv", sep=";", decimal=",")
    table.iloc[:9, ::-1].rename(columns=str.upper).assign(extra=1.5).to_parquet("new.parquet")
    for command in [
        "fit data.csv -o map.csv --labels KIND --model m --seed 0 --plot map.html",
        "project m new.parquet -o new.tsv",
        "project m data.csv -o again.parquet",
        "reconstruct m map.csv -o rows.csv",
    ]:
        assert main(command.split()) == 0
    told = capsys.readouterr().err.splitlines()
    assert [line.split(": ")[-1] for line in told if "not used" in line] == [
        "'id'",
        "'name'",
        "'kind'",
    ]
    found = pd.read_csv("map.csv", dtype=str)
    assert list(found) == ["id", "name", "x", "y", "kind"]
    assert found["name"].equals(table["name"]) and set(found["kind"]) == {"'=1+1", "<b>x</b>", "-1"}
    Z = nembed.embed(X[:, 18:30] / 4, random_state=0)
    assert_array_equal(found[["x", "y"]].astype("f4"), Z)
    assert_array_equal(pd.read_csv("new.tsv", sep="\t")[["x", "y"]].astype("f4"), Z[:9])
    assert pd.read_parquet("again.parquet")["kind"].equals(table["kind"])
    assert list(pd.read_csv("rows.csv"))[3:] == list(table)[1:-1]

    table.drop(columns="p3").to_csv("less.csv")
    assert main(["project", "m", "less.csv", "-o", "less.npy"]) == 1
    assert "has no column 'p3'" in capsys.readouterr().err


@pytest.mark.parametrize(
    "text", ["a\nb\nc\n", "kind\n\na\nb\nc", ",0\n0,a\n1,b\n2,c", "Label;id\na;1\nb;2\nc;3"]
)
def test_labels_from_a_text_file(text, X):
    np.save("three.npy", X[:3])
    Path("labels.txt").write_text(text)
    assert main(["fit", "three.npy", "-o", "map.csv", "--labels", "labels.txt"]) == 0
    assert list(pd.read_csv("map.csv")["label"]) == list("abc")


@pytest.mark.parametrize("command", ["demo", "fit", "project", "reconstruct", "info"])
def test_help(command, capsys):
    with pytest.raises(SystemExit, match="0"):
        main([command, "--help"])
    assert f"usage: nembed {command}" in capsys.readouterr().out


def test_umap_and_its_keywords(X, capsys):
    command = "fit data.npy -o map.npy --seed 0 --n-components 5 --min-dist 0 --n-neighbors 9"
    assert main([*command.split(), "--objective", "umap", "--model", "m"]) == 0
    wanted = nembed.UMAP(9, 5, min_dist=0, random_state=0).fit_transform(X)
    assert_array_equal(np.load("map.npy"), wanted)
    assert main(["project", "m", "data.npy", "-o", "again.npy"]) == 0
    assert_array_equal(np.load("again.npy"), wanted)
    assert main(command.split()) == 1
    assert "--min-dist does not apply to --objective log-elastic" in capsys.readouterr().err


def test_a_counter_never_spoils_a_map_in_silence(X, rng, capsys):
    frame = pd.DataFrame(X.astype(float)).add_prefix("p").reset_index(names="row")
    for name, write in [("t.csv", frame.to_csv), ("t.parquet", frame.to_parquet)]:
        write(name, index=False)
        assert main(["fit", name, "-o", "map.npy", "--seed", "0"]) == 0
        assert_array_equal(np.load("map.npy"), nembed.embed(X.astype(float), random_state=0))
    with pytest.raises(ValueError, match="'row' numbers the rows"):
        nembed.TSNE(max_iter=1).fit(frame)
    assert_array_equal(nembed.embed(frame, random_state=0), np.load("map.npy"))
    assert "warning" not in capsys.readouterr().err
    frame.assign(row=rng.integers(10**6, size=300)).to_parquet("t.parquet")
    assert main(["fit", "t.parquet", "-o", "map.npy", "--objective", "tsne"]) == 0
    assert "column 'row' holds 100% of the variance" in capsys.readouterr().err
