"""AnnData, by scanpy's conventions."""
