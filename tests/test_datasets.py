import gzip
import hashlib
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest
from idx_files import idx_bytes
from numpy.testing import assert_array_equal

from nembed.datasets import _mnist, load_mnist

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
