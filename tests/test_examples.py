import doctest
import re
from pathlib import Path

import numpy as np
import pytest

import nembed

ROOT = Path(__file__).parents[1]
PUBLIC = [getattr(nembed, name) for name in nembed.__all__] + [
    nembed.nbody.sums,
    nembed.hyperbolic.busemann_loss,
    nembed.hyperbolic.prototypes,
]


@pytest.mark.parametrize("thing", [each for each in PUBLIC if ">>>" in (each.__doc__ or "")])
def test_docstring_examples_run(thing):
    names = {"np": np, "sums": nembed.nbody.sums, **vars(nembed), **vars(nembed.hyperbolic)}
    example = doctest.DocTestParser().get_doctest(thing.__doc__, names, thing.__name__, None, 0)
    assert doctest.DocTestRunner().run(example).failed == 0


def test_the_api_page_names_everything_public():
    text = (ROOT / "docs/api.md").read_text("utf-8")
    modules = nembed, nembed.nbody, nembed.datasets, nembed.distributed, nembed.hyperbolic
    names = [name for module in modules for name in module.__all__ if name != "__version__"]
    assert [
        name for name in names + list(nembed.LogElasticEmbedding().get_params()) if name not in text
    ] == []


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name
)
def test_the_docs_examples_run_and_their_links_hold(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = page.read_text("utf-8")
    exec("\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL)), {})
    for link in re.findall(r"\]\((?!https?:)([^)#]+)", text):
        assert (page.parent / link).exists()
