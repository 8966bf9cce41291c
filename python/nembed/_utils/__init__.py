"""Small helpers that know nothing of embeddings."""
