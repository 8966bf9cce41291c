import multiprocessing
import os
import zipfile

import pytest

import nembed
from nembed._utils.files import atomic_write


def die_writing(path):
    with atomic_write(path):
        os._exit(9)


def test_the_next_write_removes_a_dead_writers_draft_and_no_other(tmp_path):
    child = multiprocessing.get_context("spawn").Process(
        target=die_writing, args=[tmp_path / "lost"]
    )
    child.start()
    child.join(60)
    assert len(list(tmp_path.glob(".*.part"))) == 1
    (tmp_path / f".nembed-{'0' * 16}.part").touch()
    (tmp_path / ".nembed-notes.part").touch()
    with atomic_write(tmp_path / "slow") as slow:
        with atomic_write(tmp_path / "quick"):
            pass
        slow.write(b"whole")
    assert {file.name for file in tmp_path.iterdir()} == {"slow", "quick", ".nembed-notes.part"}
    assert (tmp_path / "slow").read_bytes() == b"whole"


@pytest.mark.parametrize("member", ["embedding.npy", "weights.values.npy", "header.json"])
def test_a_model_without_a_member_names_it_and_the_way_out(member, tmp_path, rng):
    nembed.LaplacianEigenmaps().fit(rng.normal(size=(30, 3))).save(tmp_path / "whole")
    with zipfile.ZipFile(tmp_path / "whole") as whole, zipfile.ZipFile(tmp_path / "m", "w") as less:
        for name in set(whole.namelist()) - {member}:
            less.writestr(name, whole.read(name))
    with pytest.raises(ValueError, match=f"it lacks the member {member}. Copy the model again"):
        nembed.load(tmp_path / "m")
