"""Each module is one experiment: a docstring, and a run(bench) that measures and reports."""
