"""The runner; CI also runs the quick size of every experiment."""

import json
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]


def benchmark(*arguments):
    command = [sys.executable, "-m", "benchmarks", *map(str, arguments)]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True)


def test_a_run_resumes_where_it_stopped(tmp_path):
    benchmark("optimizers", "--quick", "--out", tmp_path)
    file = tmp_path / "optimizers-quick.json"
    stored = json.loads(file.read_text())
    assert stored["machine"]["versions"]["nembed"]
    assert (tmp_path / "optimizers-quick.png").exists()
    del stored["results"]["cg"]
    file.write_text(json.dumps(stored))
    assert (
        benchmark("optimizers", "--quick", "--out", tmp_path).stderr == "optimizers-quick: cg …\n"
    )


def test_missing_data_is_reported_as_skipped(tmp_path):
    (tmp_path / "mnist").touch()  # so that nothing can be downloaded into it
    report = benchmark("gallery", "--data", tmp_path, "--out", tmp_path).stdout
    assert report.count("Skipped COIL-20") == report.count("Skipped twos") == 1
