"""scripts/gpu, with programs that only record their calls in place of CMake and Python."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from nembed._affinities.memory import available_bytes

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the script is for Linux")

PYTHON = """#!/bin/sh
[ "$1" = -c ] && exec {python} -S "$@"
echo "$2 $CUDA_PATH" >> {folder}/calls
[ "$2" != "$FAILING" ]
"""


@pytest.mark.parametrize("failing", ["", "pytest", "benchmarks"])
def test_the_benchmark_runs_whatever_the_tests_do_and_finds_the_headers(failing, tmp_path):
    for folder in ("scripts", "python/nembed", "nvidia/cu13/include"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "nvidia/cu13/include/vector_types.h").touch()
    script = shutil.copy(Path(__file__).parents[2] / "scripts/gpu", tmp_path / "scripts")
    programs = {"cmake": "#!/bin/sh", "python3": PYTHON}
    for name, text in programs.items():
        (tmp_path / name).write_text(text.format(python=sys.executable, folder=tmp_path), "utf-8")
        (tmp_path / name).chmod(0o755)
    environment = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "PYTHONPATH": str(tmp_path)}
    result = subprocess.run([script], env=environment | {"FAILING": failing}, cwd=tmp_path)
    assert result.returncode == bool(failing)
    calls = (tmp_path / "calls").read_text("utf-8").splitlines()
    assert calls[-2:] == [f"{name} {tmp_path}/nvidia/cu13" for name in ("pytest", "benchmarks")]


def test_a_missing_vmstat_gives_no_warning(tmp_path, monkeypatch):
    for name in ("meminfo", "stat", str(os.getpid())):
        (tmp_path / name).symlink_to(Path("/proc", name))
    monkeypatch.setattr(psutil, "PROCFS_PATH", str(tmp_path))
    with pytest.warns(RuntimeWarning):
        psutil.swap_memory()
    assert available_bytes() > 0
