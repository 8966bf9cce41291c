"""Reads CIFAR from a folder of images or from one of Krizhevsky's archives."""

import io
import pickle
import tarfile
import zlib
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from tqdm import tqdm

SIDE = 32
_SHAPE = (3, SIDE, SIDE)
_FIVE_BATCHES = [f"data_batch_{number}" for number in range(1, 6)]
# The Python and binary versions of CIFAR-10 and CIFAR-100: classes, training batches, test batch.
_LAYOUTS = {
    "batches.meta": (_FIVE_BATCHES, "test_batch"),
    "batches.meta.txt": ([f"{name}.bin" for name in _FIVE_BATCHES], "test_batch.bin"),
    "meta": (["train"], "test"),
    "fine_label_names.txt": (["train.bin"], "test.bin"),
}
_FILES = {name for listing, (train, test) in _LAYOUTS.items() for name in (listing, *train, test)}
_DAMAGE = tarfile.TarError, zlib.error, pickle.UnpicklingError, EOFError, KeyError, ValueError


@dataclass(frozen=True)
class Split:
    inputs: NDArray[np.uint8]  # of the shape (n, 3, 32, 32)
    classes: NDArray[np.int64]


@dataclass(frozen=True)
class Images:
    train: Split
    test: Split
    names: list[str]


def read_images(path: Path) -> Images:
    """A folder with train/CLASS/IMAGE and test/CLASS/IMAGE, or an archive, packed or unpacked."""
    if (path / "train").is_dir():
        names = [folder.name for folder in _visible(path / "train") if folder.is_dir()]
        if len(names) < 2 or not (path / "test").is_dir():
            raise ValueError(f"{path} needs train/CLASS/ and test/CLASS/ for two or more classes.")
        return Images(
            _from_folder(path / "train", names), _from_folder(path / "test", names), names
        )
    try:
        return _from_batches(_files_of(path))
    except _DAMAGE as error:
        cause = str(error).partition("\n")[0].rstrip(":")
        raise ValueError(
            f"{path} is neither a folder with train/ and test/ nor a whole CIFAR archive: {cause}"
        ) from None


def _visible(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if not path.name.startswith("."))


def _from_folder(folder: Path, names: list[str]) -> Split:
    files, classes, endings = [], [], Image.registered_extensions()
    for group in filter(Path.is_dir, _visible(folder)):
        if group.name not in names:
            raise ValueError(f"{group} is a class that train/ does not have.")
        found = [file for file in _visible(group) if file.suffix.lower() in endings]
        if not found:
            raise ValueError(f"{group} holds no images.")
        files += found
        classes += [names.index(group.name)] * len(found)
    if missing := [name for name in names if not (folder / name).is_dir()]:
        raise ValueError(f"{folder} lacks the class {missing[0]}.")
    pixels = [_decoded(file) for file in tqdm(files, f"reading {folder.name}", disable=None)]
    return Split(np.stack(pixels), np.array(classes, np.int64))


def _decoded(file: Path) -> NDArray[np.uint8]:
    try:
        with Image.open(file) as image:
            if image.size != (SIDE, SIDE):
                raise ValueError(f"{file} has {image.width} × {image.height} pixels, not 32 × 32.")
            if image.mode.startswith(("I", "F")):  # converting these would clip them to white
                raise ValueError(f"{file} has more than 8 bits a channel. Save it with 8.")
            return np.asarray(image.convert("RGB")).transpose(2, 0, 1)
    except OSError as error:
        raise ValueError(f"{file} cannot be read: {error}") from None


def _files_of(path: Path) -> dict[str, bytes]:
    """By name, in memory: nothing is unpacked, so an archive cannot write anywhere."""
    if path.is_dir():
        return {file.name: file.read_bytes() for file in path.iterdir() if file.name in _FILES}
    files = {}
    with tarfile.open(path) as archive:
        for member in archive:
            name = PurePosixPath(member.name).name
            if member.isfile() and name in _FILES and (file := archive.extractfile(member)):
                files[name] = file.read()
    return files


def _from_batches(files: dict[str, bytes]) -> Images:
    for listing, (train, test) in _LAYOUTS.items():
        if listing in files:
            if missing := [name for name in (*train, test) if name not in files]:
                raise ValueError(f"{missing[0]} is missing.")
            text = files[listing]
            names = text.split() if listing.endswith(".txt") else _unpickled(text)[b"label_names"]
            return Images(
                _joined(files, train), _joined(files, [test]), [name.decode() for name in names]
            )
    raise ValueError("it has no list of classes.")


def _joined(files: dict[str, bytes], batches: list[str]) -> Split:
    pixels, classes = [], []
    for name in batches:
        if name.endswith(".bin"):
            # Each image follows its class. In CIFAR-100 its superclass comes before that.
            start = 1 if "batch" in name else 2
            rows = np.frombuffer(files[name], np.uint8).reshape(-1, start + 3 * SIDE**2)
            pixels.append(rows[:, start:].reshape(-1, *_SHAPE))
            classes.append(rows[:, start - 1])
        else:
            batch = _unpickled(files[name])
            classes.append(batch[b"labels"])
            pixels.append(batch[b"data"].as_bytes().reshape(-1, *_SHAPE))
    return Split(np.concatenate(pixels), np.concatenate(classes).astype(np.int64))


def _unpickled(contents: bytes) -> dict[bytes, Any]:
    """CIFAR-100's fine labels go by the keys of CIFAR-10's."""
    entries = _DataOnly(io.BytesIO(contents), encoding="bytes").load()
    return {key.removeprefix(b"fine_"): value for key, value in entries.items()}


class _DataOnly(pickle.Unpickler):
    """A pickle can run any code that it names. This one gets a stand-in for arrays, and no more."""

    def find_class(self, module: str, name: str) -> Any:
        if module.startswith("numpy") and name in ("_reconstruct", "ndarray", "dtype"):
            return _Array
        raise pickle.UnpicklingError(f"it asks to run {module}.{name}.")


class _Array:
    def __init__(self, *arguments: Any) -> None:
        pass

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.state = state

    def as_bytes(self) -> NDArray[np.uint8]:
        """Entries of any other size do not fit the shape."""
        _, shape, _, is_by_columns, raw = self.state
        return np.frombuffer(raw, np.uint8).reshape(shape, order="F" if is_by_columns else "C")
