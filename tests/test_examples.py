import doctest

import numpy as np
import pytest

import nembed

PUBLIC = [getattr(nembed, name) for name in nembed.__all__] + [nembed.nbody.sums]


@pytest.mark.parametrize("thing", [each for each in PUBLIC if ">>>" in (each.__doc__ or "")])
def test_docstring_examples_run(thing):
    names = {"np": np, "sums": nembed.nbody.sums, **vars(nembed)}
    example = doctest.DocTestParser().get_doctest(thing.__doc__, names, thing.__name__, None, 0)
    assert doctest.DocTestRunner().run(example).failed == 0
