"""The parts of `cifar_busemann.py`, which `python -m benchmarks cifar` uses too."""
