"""Real text: WordNet's definitions, as sentence embeddings and as TF-IDF."""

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
_PARTS = ("noun", "verb", "adj", "adv")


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


def all_definitions(folder: Path | None) -> Any:
    """The TF-IDF matrix of WordNet's 117,033 distinct definitions, in a random order."""
    texts = list({text: 0 for part in _PARTS for text in _categories(part, folder)})
    order = np.random.default_rng(0).permutation(len(texts))
    return TfidfVectorizer(dtype=np.float32).fit_transform(texts)[order].sorted_indices()


def _definitions(folder: Path | None) -> tuple[list[str], Array]:
    categories = _categories("noun", folder)
    texts = list(categories)
    chosen = [texts[i] for i in np.random.default_rng(0).choice(len(texts), _COUNT, replace=False)]
    return chosen, np.array([categories[text] for text in chosen])


def _categories(part: str, folder: Path | None) -> dict[str, int]:
    """Each definition's lexicographer file."""
    places, name = [*([folder] if folder else []), Path("/usr/share/wordnet")], f"data.{part}"
    file = next((place / name for place in places if (place / name).exists()), None)
    if file is None:
        raise Skipped(f"WordNet's {name} is not in the --data folder.")
    entries = [line.partition("|") for line in file.read_text().splitlines() if line[0] != " "]
    return {text.strip(): int(head.split()[1]) for head, _, text in entries}
