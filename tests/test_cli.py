import gzip
from pathlib import Path

import numpy as np
import pytest
from idx_files import idx_bytes
from numpy.testing import assert_allclose, assert_array_equal

import nembed
from nembed._cli import main
from nembed._cli.maps import read_columns
from nembed._files import atomic_write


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
        ("fit data.npy -o map.csv --objective eigenmaps --max-iter 5", "--max-iter does not apply"),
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


@pytest.mark.parametrize(
    "text",
    [
        "x,y\n1.5,2\n-3,4\n",
        "\ufeffMy map\r\nid;Y;X;\r\n;;\r\na;2;1,5;\r\nb;4;-3;\r\n",
        "x\ty\n\n1.5\t2\n-3\t4",
        " x   y\n1.5  2\n -3  4 ",
    ],
)
def test_a_map_as_people_save_it(text):
    Path("map.csv").write_bytes(text.encode())
    assert_array_equal(read_columns(Path("map.csv"), ["x", "y"]), [[1.5, 2], [-3, 4]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no header"),
        ("1,2", "no header"),
        ("x,y\n1,2\n3,n/a", "line 3, column y: 'n/a'"),
        ("x,y\n1", "line 2, column y"),
    ],
)
def test_a_bad_map_is_located(text, message):
    Path("map.csv").write_text(text)
    with pytest.raises(ValueError, match=message):
        read_columns(Path("map.csv"), ["x", "y"])
