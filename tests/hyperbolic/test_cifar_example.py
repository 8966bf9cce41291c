"""examples/cifar_busemann.py, on generated images."""

import io
import pickle
import subprocess
import sys
import tarfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from benchmarks.experiments.cifar import striped_images
from examples.cifar import training
from examples.cifar.images import read_images
from examples.cifar.network import varied
from examples.cifar.training import LOSSES, Recipe, train_and_test
from numpy.testing import assert_array_equal
from PIL import Image

SCRIPT = Path(__file__).parents[2] / "examples/cifar_busemann.py"
SMALL = Recipe(epochs=3, width=4)


@pytest.fixture(autouse=True)
def one_thread():
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(before)


@pytest.fixture
def few():
    return striped_images(3, 30)


@pytest.fixture
def folder(few, tmp_path):
    for part, split in {"train": few.train, "test": few.test}.items():
        for number, (pixels, label) in enumerate(zip(split.inputs, split.classes, strict=True)):
            (group := tmp_path / "images" / part / few.names[label]).mkdir(
                parents=True, exist_ok=True
            )
            Image.fromarray(pixels.transpose(1, 2, 0)).save(group / f"{number:02}.PNG")
            (group / "Thumbs.db").touch()
    return tmp_path / "images"


def files_of(images, classes, is_binary):
    """As Krizhevsky's page describes the four archives."""
    labels, names = (
        ("labels", "label_names") if classes == 10 else ("fine_labels", "fine_label_names")
    )
    train = [f"data_batch_{n}" for n in range(1, 6)] if classes == 10 else ["train"]
    files = {}
    for split, batches in (
        (images.train, train),
        (images.test, ["test" + "_batch" * (classes == 10)]),
    ):
        for name, rows in zip(
            batches, np.split(np.arange(len(split.classes)), len(batches)), strict=True
        ):
            pixels, own = split.inputs[rows].reshape(len(rows), -1), split.classes[rows]
            if is_binary:
                columns = [own + 7] * (classes == 100) + [own, pixels]
                files[f"{name}.bin"] = np.column_stack(columns).astype(np.uint8).tobytes()
            else:
                pixels = np.asarray(pixels, order="F" if "test" in name else "C")
                files[name] = pickle.dumps({b"data": pixels, labels.encode(): own.tolist()}, 3)
    if is_binary:
        return files | {"batches.meta.txt" if classes == 10 else f"{names}.txt": b"a\nb\nc\n\n"}
    listing = pickle.dumps({names.encode(): [b"a", b"b", b"c"]}, 3)
    return files | {"batches.meta" if classes == 10 else "meta": listing}


def packed(files, path):
    with tarfile.open(path, "w:gz") as archive:
        for name, contents in files.items():
            member = tarfile.TarInfo(f"cifar/{name}")
            member.size = len(contents)
            archive.addfile(member, io.BytesIO(contents))
    return path


@pytest.mark.parametrize("is_binary", [False, True])
@pytest.mark.parametrize("classes", [10, 100])
def test_an_archive_is_read_whether_packed_or_not(few, classes, is_binary, tmp_path):
    files = files_of(few, classes, is_binary)
    for name, contents in files.items():
        (tmp_path / name).write_bytes(contents)
    for read in read_images(tmp_path), read_images(packed(files, tmp_path / "cifar.tar.gz")):
        assert read.names == ["a", "b", "c"]
        for got, given in (read.train, few.train), (read.test, few.test):
            assert_array_equal(got.inputs, given.inputs)
            assert_array_equal(got.classes, given.classes)


def test_a_folder_is_read_class_by_class(few, folder):
    read, order = read_images(folder), np.argsort(few.train.classes, kind="stable")
    assert read.names == few.names
    assert_array_equal(read.train.inputs, few.train.inputs[order])
    assert_array_equal(read.train.classes, few.train.classes[order])


def test_a_bad_image_is_named(folder):
    Image.new("RGB", (32, 40)).save(bad := folder / "test/class 1/tall.png")
    with pytest.raises(ValueError, match=r"tall\.png has 32 × 40"):
        read_images(folder)
    bad.write_text("no image")
    with pytest.raises(ValueError, match=r"tall\.png cannot be read"):
        read_images(folder)


def test_a_cut_archive_and_one_that_would_run_code_are_refused(few, tmp_path):
    files = files_of(few, 10, is_binary=False)
    path = packed(files, tmp_path / "cifar.tar.gz")
    path.write_bytes(path.read_bytes()[:20_000])
    with pytest.raises(ValueError, match="nor a whole CIFAR archive"):
        read_images(path)
    with pytest.raises(ValueError, match=r"asks to run builtins\.print"):
        read_images(packed(files | {"batches.meta": pickle.dumps(print)}, path))


def test_a_varied_image_is_a_shifted_and_perhaps_mirrored_window(few):
    is_flipped = torch.arange(30) % 2 == 0
    shown = varied(torch.from_numpy(few.train.inputs), is_flipped, 1).numpy()
    shifts = set()
    for image, got, flip in zip(few.train.inputs, shown, is_flipped, strict=True):
        padded = np.pad(image, [(0, 0), (2, 2), (2, 2)], "reflect")
        windows = np.lib.stride_tricks.sliding_window_view(padded, image.shape)[0]
        (shift,) = np.flatnonzero(
            (windows == (got[..., ::-1] if flip else got)).all(axis=(2, 3, 4))
        )
        shifts.add(shift)
    assert len(shifts) > 10


@pytest.mark.parametrize("loss", LOSSES)
def test_each_loss_learns(loss):
    result = train_and_test(striped_images(4, 1000), replace(SMALL, loss=loss, epochs=8))
    assert result.is_right.mean() > 0.9


def test_like_classes_are_neighbours_on_the_circle():
    names = sorted(training._CIFAR_10_CIRCLE.split())
    points = dict(zip(names, training._prototypes(names, 2), strict=True))
    for one, other in ("cat", "dog"), ("automobile", "truck"), ("airplane", "bird"):
        assert points[one] @ points[other] == pytest.approx(np.cos(np.pi / 5))


def test_an_interrupted_run_ends_as_an_unbroken_one(few, tmp_path, monkeypatch):
    checkpoint, epochs, train_epoch = tmp_path / "run.pt", [], training._Run.train_epoch
    unbroken = train_and_test(few, SMALL)

    def breaking_once(run):
        epochs.append(run.epoch)
        train_epoch(run)
        if len(epochs) == 2:
            raise KeyboardInterrupt

    monkeypatch.setattr(training._Run, "train_epoch", breaking_once)
    with pytest.raises(KeyboardInterrupt):
        train_and_test(few, SMALL, checkpoint)
    assert_array_equal(train_and_test(few, SMALL, checkpoint).outputs, unbroken.outputs)
    assert epochs == [0, 1, 1, 2]

    with pytest.raises(ValueError, match="its epochs is 3, not 4"):
        train_and_test(few, replace(SMALL, epochs=4), checkpoint)
    with pytest.raises(ValueError, match="checksum of the images"):
        train_and_test(striped_images(3, 60), SMALL, checkpoint)
    for length in 30_000, 1000, 0:
        checkpoint.write_bytes(checkpoint.read_bytes()[:length])
        with pytest.raises(ValueError, match="is damaged"):
            train_and_test(few, SMALL, checkpoint)


def test_the_script_shows_its_progress_and_draws_the_disc(folder, tmp_path):
    command = [sys.executable, SCRIPT, folder, "--epochs=2", "--width=4", f"--out={tmp_path}"]
    result = subprocess.run(command, capture_output=True, check=True)
    assert b"epoch 2 of 2" in result.stderr and b"of the test images are right" in result.stdout
    with Image.open(tmp_path / "cifar-3-in-2-d-busemann.png") as picture:
        assert np.ptp(np.asarray(picture)) > 0
