"""Users' tables, model files and checkpoints."""
