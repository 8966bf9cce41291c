import gzip
import hashlib
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest
from idx_files import idx_bytes
from numpy.testing import assert_array_equal

from nembed.datasets import _infinite, _mnist, infinite_mnist, load_mnist

IMAGES = np.arange(5 * 784).reshape(5, 28, 28) % 251


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """A local server with five digits, behind a mirror that has none."""
    folder = tmp_path / "served"
    folder.mkdir()
    contents = [idx_bytes(part) for part in (IMAGES[:3], np.arange(3), IMAGES[3:], np.arange(3, 5))]
    files = dict(zip(_mnist.DIGESTS, contents, strict=True))
    for name, content in files.items():
        (folder / f"{name}.gz").write_bytes(gzip.compress(content))
    with HTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)
    ) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        address = f"http://127.0.0.1:{server.server_port}/"
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(_mnist, "MIRRORS", (address + "absent/", address))
        monkeypatch.setattr(
            _mnist,
            "DIGESTS",
            {name: hashlib.md5(content).hexdigest() for name, content in files.items()},
        )
        yield folder
        server.shutdown()


def test_mnist_is_downloaded_once(mirror, tmp_path):
    load_mnist(tmp_path / "cache")
    for file in mirror.iterdir():
        file.unlink()
    X, y = load_mnist(tmp_path / "cache")
    assert X.dtype == np.uint8
    assert_array_equal(X, IMAGES.reshape(5, 784))
    assert_array_equal(y, range(5))


def test_a_wrong_download_is_not_kept_and_the_error_says_what_to_do(mirror, tmp_path):
    (mirror / "train-images-idx3-ubyte.gz").write_bytes(gzip.compress(b"a login page"))
    with pytest.raises(OSError, match=r"checksum.*Fetch .* and put them in .*cache"):
        load_mnist(tmp_path / "cache")
    assert not list((tmp_path / "cache").iterdir())


def test_a_damaged_file_is_named(mirror):
    file = mirror / "t10k-labels-idx1-ubyte.gz"
    file.write_bytes(file.read_bytes()[:-9])
    with pytest.raises(ValueError, match=r"t10k-labels-idx1-ubyte\.gz is not a whole gzip"):
        load_mnist(mirror)


@pytest.fixture
def stand_in(monkeypatch):
    """70,000 images of a soft disc, whose brightness tells the row."""
    rows, columns = np.indices((28, 28)) - 13.5
    disc = np.clip(7 - np.hypot(rows, columns), 0, 1).ravel().astype("f4")
    labels = np.arange(70_000) % 97
    X = (disc * (150 + labels[:, None]).astype("f4")).astype("u1")
    monkeypatch.setattr(_infinite, "load_mnist", lambda path: (X, labels))
    return X, labels


def test_the_first_indices_are_the_test_and_training_digits(stand_in):
    for found, plain in zip(infinite_mnist(70_000, start=0), stand_in, strict=True):
        assert_array_equal(found, np.roll(plain, 10_000, axis=0))


def test_a_deformation_is_small_and_decided_by_the_index_alone(stand_in):
    X, labels = infinite_mnist(1000, start=69_700)
    assert_array_equal(X[437:440], infinite_mnist(3, start=70_137)[0])
    assert_array_equal(labels[300:], stand_in[1][:700])
    assert_array_equal(X[300:].max(axis=1), stand_in[0][:700].max(axis=1))
    assert len(np.unique(X[300:] > 70, axis=0)) == 700
    assert 0.5 < np.mean((X[300:] > 70)[stand_in[0][:700] > 70]) < 0.95
    assert not np.array_equal(X[300], infinite_mnist(1, start=130_000)[0][0])


def test_files_of_the_original_program(tmp_path):
    patterns = tmp_path / "five-patterns-idx3-ubyte"
    patterns.write_bytes(idx_bytes(IMAGES))
    (tmp_path / "five-labels-idx1-ubyte").write_bytes(idx_bytes(np.arange(5)))
    X, y = infinite_mnist(2, 10_003, patterns)
    assert_array_equal(X, IMAGES[3:].reshape(2, 784))
    assert_array_equal(y, [3, 4])
    with pytest.raises(ValueError, match="10,000 to 10,004 only"):
        infinite_mnist(6, path=patterns)
