"""Minimisers: a direction and a step rule, run by one loop. They know no particular objective."""
