"""MNIST, by LeCun, Cortes and Burges."""

import hashlib
import http.client
import urllib.error
import urllib.request
from pathlib import Path

import numpy as np

from nembed._io.idx import parse_idx, read_bytes
from nembed._utils.files import PathLike, atomic_write
from nembed._utils.types import Array

MIRRORS = (
    "https://ossci-datasets.s3.amazonaws.com/mnist/",
    "https://storage.googleapis.com/cvdf-datasets/mnist/",
)
# Of the decompressed bytes, since copies are often compressed anew.
DIGESTS = {
    "train-images-idx3-ubyte": "6bbc9ace898e44ae57da46a324031adb",
    "train-labels-idx1-ubyte": "a25bea736e30d166cdddb491f175f624",
    "t10k-images-idx3-ubyte": "2646ac647ad5339dbf082846283269ea",
    "t10k-labels-idx1-ubyte": "27ae3e4e09519cfbb04c329615203637",
}
_TIMEOUT_SECONDS = 30


def load_mnist(path: PathLike | None = None) -> tuple[Array, Array]:
    """The 70,000 handwritten digits: the 60,000 for training, then the 10,000 for testing.

    Parameters
    ----------
    path : folder, optional
        Holds the four IDX files, gzipped or not; missing ones are downloaded into it. By default
        the user's cache folder.

    Returns
    -------
    X : uint8 array of shape (70000, 784)
    y : int64 array of shape (70000,)
    """
    from platformdirs import user_cache_path

    folder = user_cache_path("nembed") / "mnist" if path is None else Path(path).expanduser()
    images, labels, test_images, test_labels = (_load(folder, name) for name in DIGESTS)
    X = np.concatenate([images, test_images])
    return X.reshape(len(X), -1), np.concatenate([labels, test_labels]).astype(np.int64)


def _load(folder: Path, name: str) -> Array:
    dotted = name.replace("-idx", ".idx")  # as some unpackers leave it
    present = [
        file for file in (folder / f"{name}.gz", folder / name, folder / dotted) if file.is_file()
    ]
    return _checked(present[0], name) if present else _download(folder, name)


def _checked(file: Path, name: str) -> Array:
    content = read_bytes(file)
    if hashlib.md5(content, usedforsecurity=False).hexdigest() != DIGESTS[name]:
        raise ValueError(
            f"{file} is not MNIST's {name}: its checksum differs. Delete or replace it."
        )
    return parse_idx(content, file)


def _download(folder: Path, name: str) -> Array:
    folder.mkdir(parents=True, exist_ok=True)
    file = folder / f"{name}.gz"
    failures = []
    for mirror in MIRRORS:
        try:
            with urllib.request.urlopen(mirror + file.name, timeout=_TIMEOUT_SECONDS) as response:
                content = response.read()
            with atomic_write(file) as out:
                out.write(content)
            return _checked(file, name)
        except (OSError, ValueError, http.client.HTTPException) as error:
            file.unlink(missing_ok=True)
            failures.append(str(error))
            if isinstance(error, urllib.error.HTTPError):
                error.close()  # it holds the connection
    raise OSError(
        f"Could not download {file.name} ({'; '.join(failures)}). Fetch "
        f"{', '.join(f'{each}.gz' for each in DIGESTS)} from {MIRRORS[0]} and put them in {folder}."
    )
