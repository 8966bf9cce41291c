"""Data to try nembed on."""

from nembed.datasets._mnist import load_mnist

__all__ = ["load_mnist"]
