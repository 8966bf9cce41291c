"""Data to try nembed on."""

from nembed.datasets._infinite import infinite_mnist
from nembed.datasets._mnist import load_mnist

__all__ = ["infinite_mnist", "load_mnist"]
