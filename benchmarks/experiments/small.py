"""The same defaults on COIL-20, the mammoth and 5,000 digits, against openTSNE."""

from benchmarks.bench import Bench, Skipped
from benchmarks.contest import contest, draw


def run(bench: Bench) -> None:
    maps = []
    for dataset in bench.size(["digits-500"], ["coil20", "mnist-5000", "mammoth"]):
        try:
            results = contest(bench, dataset, ["nembed", "openTSNE"])
        except Skipped as reason:
            bench.say(f"Skipped {dataset}: {reason}")
            continue
        maps += [(dataset, name) for name in results]
        if "openTSNE" in results:
            share = results["nembed"]["recall"] / results["openTSNE"]["recall"]
            bench.target(f"recall over openTSNE's on {dataset}", share, 0.95)
    with bench.panels(len(maps), columns=2) as panels:
        for ax, (dataset, name) in zip(panels, maps, strict=True):
            draw(bench, ax, dataset, name)
