"""The same defaults on smaller and other data, against every peer."""

from benchmarks import data
from benchmarks.bench import Bench, Skipped
from benchmarks.contest import contest, draw

_DATA = ("mnist-1000", "mnist-5000", "mnist-20000", "coil20", "mammoth", "sentences", "tfidf")
_DRAWN = ("coil20", "mammoth", "sentences", "digits-500")
_PEERS = ("UMAP", "openTSNE", "PaCMAP", "scikit-learn, 20 s")
_SPARSE_PEERS = ("UMAP", "openTSNE sparse")


def run(bench: Bench) -> None:
    maps = []
    for dataset in bench.size(("digits-500",), _DATA):
        peers = _SPARSE_PEERS if dataset == "tfidf" else _PEERS
        try:
            results = contest(bench, dataset, ["nembed", *peers], 1, metric=data.metric_of(dataset))
        except Skipped as reason:
            bench.say(f"Skipped {dataset}: {reason}")
            continue
        maps += [(dataset, name) for name in ("nembed", "openTSNE") if name in results]
        ours = results.pop("nembed")
        if results:
            fastest = min(peer["seconds"] for peer in results.values())
            bench.target(
                f"the speed over the fastest peer's on {dataset}", fastest / ours["seconds"], 1
            )
        if best := results.get(peers[1]):
            least = 0.95 if dataset == "tfidf" else 0.97
            bench.target(
                f"recall over openTSNE's on {dataset}", ours["recall"] / best["recall"], least
            )
    maps = [(dataset, name) for dataset, name in maps if dataset in _DRAWN]
    with bench.panels(len(maps), columns=2) as panels:
        for ax, (dataset, name) in zip(panels, maps, strict=True):
            draw(bench, ax, dataset, name)
