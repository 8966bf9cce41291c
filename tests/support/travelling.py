"""Saves models, new rows and their places into a folder, for another platform to check."""

import sys
from pathlib import Path

import numpy as np
import reference

import nembed

MODELS = {
    "default": nembed.LogElasticEmbedding(random_state=0),
    "tsne": nembed.TSNE(n_components=3, metric="cosine", random_state=0),
    "umap": nembed.UMAP(random_state=0),
}


def save_models(folder):
    folder.mkdir(parents=True, exist_ok=True)
    mixing = np.random.default_rng(0).normal(size=(10, 100))
    rows = (reference.blobs(1100, 10)[0] @ mixing + 128).clip(0, 255).astype(np.uint8)
    known, new = rows[:1000], rows[1000:]
    for name, model in MODELS.items():
        model.fit(known).save(folder / f"{name}.nembed")
        np.savez(folder / f"{name}.npz", map=model.embedding_, new=new, places=model.transform(new))


if __name__ == "__main__":
    save_models(Path(sys.argv[1]))
