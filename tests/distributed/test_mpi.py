"""Real mpiexec jobs."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import nembed

# Under mpi4py's runner, a failed assertion on one rank ends the job.
JOBS = ("-m", "mpi4py", Path(__file__).with_name("mpi_jobs.py"))


@pytest.mark.parametrize("ranks", [2, 3])
def test_fits_errors_and_saving(mpiexec, ranks):
    result = mpiexec(ranks, *JOBS, "everything")
    assert result.returncode == 0, result.stderr


def test_a_dead_rank_ends_the_job_which_then_resumes_to_the_same_bits(mpiexec):
    assert mpiexec(2, *JOBS, "killed").returncode != 0
    result = mpiexec(2, *JOBS, "resumed")
    assert result.returncode == 0, result.stderr


def test_the_example(mpiexec):
    result = mpiexec(2, Path(__file__).parents[2] / "examples/mpi_fit.py")
    assert (result.returncode, result.stdout) == (0, "(1797, 2)\n")
    assert nembed.load("digits.nembed").n_features_in_ == 64


def test_the_command_line(mpiexec, digits):
    X = digits[0].copy()
    np.save("data.npy", X)
    command = ["-m", "nembed", "fit", "data.npy", "--mpi", "-o", "map.npy", "--model", "model"]
    result = mpiexec(2, *command)
    assert (result.returncode, result.stderr) == (0, "")
    assert nembed.quality(X, np.load("map.npy"))["recall"] > 0.56
    assert_array_equal(nembed.load("model").transform(X), np.load("map.npy"))

    X[1700, 5] = np.inf
    np.save("data.npy", X)
    result = mpiexec(2, *command)
    (line,) = result.stderr.splitlines()
    assert result.returncode == 1 and "rank 1: X[1700, 5] is infinite" in line
