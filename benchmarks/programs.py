"""nembed and its peers, each with its defaults and the same threads."""

import importlib.util
from dataclasses import dataclass, field
from typing import Any

from benchmarks.machine import THREADS
from nembed import Schedule


@dataclass(frozen=True)
class Program:
    module: str
    estimator: str
    keywords: dict[str, Any] = field(default_factory=dict)
    # Rows of a fit that runs untimed first. UMAP compiles other code from 4,096 rows on.
    warm_up_rows: int = 0
    takes_threads: bool = True

    @property
    def is_installed(self) -> bool:
        return importlib.util.find_spec(self.module.partition(".")[0]) is not None

    def create(self, seed: int, **keywords: Any) -> Any:
        keywords = {**self.keywords, **keywords}
        if self.takes_threads:
            keywords["n_jobs"] = THREADS
        # A seed would hold UMAP to one thread.
        if self.module != "umap":
            keywords["random_state"] = seed
        return getattr(importlib.import_module(self.module), self.estimator)(**keywords)


PROGRAMS = {
    "nembed": Program("nembed", "LogElasticEmbedding", warm_up_rows=6000),
    "UMAP": Program("umap", "UMAP", {"compatibility_layout": False}, warm_up_rows=6000),
    "openTSNE": Program("openTSNE.sklearn", "TSNE"),
    # Its default for many points, the grid, has no third dimension.
    "openTSNE tree": Program("openTSNE.sklearn", "TSNE", {"negative_gradient_method": "bh"}),
    "PaCMAP": Program("pacmap", "PaCMAP", warm_up_rows=1000, takes_threads=False),
    "scikit-learn": Program("sklearn.manifold", "TSNE"),
    "nembed ElasticEmbedding fgt": Program(
        "nembed",
        "ElasticEmbedding",
        {"method": "fgt", "optimizer": "lbfgs", "accuracy": Schedule(1, 10, 100), "max_iter": 200},
        warm_up_rows=6000,
    ),
    "nembed TSNE": Program("nembed", "TSNE", warm_up_rows=6000),
}
