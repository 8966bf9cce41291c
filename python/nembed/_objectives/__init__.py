"""Objectives, each written as its formula over sums of pairs."""
