"""Nearest neighbours among the training rows, of those rows and of new ones."""
