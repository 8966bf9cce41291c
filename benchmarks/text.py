"""Real text: the definitions of WordNet's nouns, as sentence embeddings and as TF-IDF."""

import importlib.util
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer

from benchmarks.bench import Skipped
from nembed._utils.files import atomic_write
from nembed._utils.types import Array

_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
_COUNT = 12_000


def load_text(name: str, folder: Path | None) -> tuple[Any, Array]:
    """ "sentences" or "tfidf", with each noun's lexicographer file as its label."""
    texts, labels = _definitions(folder)
    if name == "tfidf":
        return TfidfVectorizer(dtype=np.float32).fit_transform(texts), labels
    from platformdirs import user_cache_path

    file = user_cache_path("nembed", ensure_exists=True) / f"wordnet-minilm-{_COUNT}.npy"
    if not file.exists():
        if importlib.util.find_spec("sentence_transformers") is None:
            raise Skipped("sentence-transformers is not installed.")
        encoder = importlib.import_module("sentence_transformers").SentenceTransformer(_MODEL)
        vectors = encoder.encode(texts, batch_size=128)
        with atomic_write(file) as out:
            np.save(out, vectors)
    return np.load(file), labels


def _definitions(folder: Path | None) -> tuple[list[str], Array]:
    places = [*([folder] if folder else []), Path("/usr/share/wordnet")]
    file = next((place / "data.noun" for place in places if (place / "data.noun").exists()), None)
    if file is None:
        raise Skipped("WordNet's data.noun is not in the --data folder.")
    entries = [line.partition("|") for line in file.read_text().splitlines() if line[0] != " "]
    categories = {text.strip(): int(head.split()[1]) for head, _, text in entries}
    texts = list(categories)
    chosen = [texts[i] for i in np.random.default_rng(0).choice(len(texts), _COUNT, replace=False)]
    return chosen, np.array([categories[text] for text in chosen])
