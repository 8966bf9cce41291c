"""Objectives, each written as its formula over the terms of a scene."""
