"""Model files. docs/model-files.md describes the format."""
