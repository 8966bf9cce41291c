"""Time against quality and memory on 10,000 digits, where scikit-learn too can take part."""

from benchmarks.bench import Bench
from benchmarks.contest import contest


def run(bench: Bench) -> None:
    names = ["nembed", "nembed TSNE", "UMAP", "PaCMAP", "openTSNE", "scikit-learn"]
    results = contest(bench, bench.size("digits-300", "mnist-10000"), names)
    with bench.panels(3) as panels:
        for ax, measure in zip(panels, ("recall", "triplets", "peak MB"), strict=True):
            for name, figures in results.items():
                ax.semilogx(figures["seconds"], figures[measure], "o", label=name)
            ax.set(xlabel="seconds", ylabel=measure)
        panels[0].legend()
