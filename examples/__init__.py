"""Whole programs that use nembed."""
