"""From a graph to a map: a start, then stages of optimisation from coarse to fine."""
