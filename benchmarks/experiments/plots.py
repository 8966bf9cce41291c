"""The size and speed of pages and figures, and the pictures in docs/plots.md."""

import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

import nembed
from benchmarks import data
from benchmarks.bench import Bench, Skipped, timed
from nembed._report.reliability import reliability
from nembed._utils.types import Array

_SCREEN = {"width": 1280, "height": 800}
_PLACE = """async row => {
    const [x, y] = (await import("nembed/main.js")).camera.placeOf(row);
    return [x, y + document.getElementById("map").getBoundingClientRect().top];
}"""


def run(bench: Bench) -> None:
    Z, labels = _crowd(bench.size(2000, 1_000_000))
    name, pages = f"{len(Z):,} labelled points", []
    pages.append({"page": name, **bench.measure(name, _page, bench, "crowd", Z, labels)})
    bench.target("the million's page, in MB", pages[0]["MB"], most=25)
    result = bench.measure("tied", _page_with_neighbors, bench, Z, labels)
    pages.append({"page": "with neighbours and reliability", **result})
    bench.target("the same with neighbours, in MB", result["MB"], most=25)
    endings = bench.size(["pdf"], ["png", "pdf", "svg"])
    figures = [
        {"figure": name, **bench.measure("crowd", _figure, bench, "crowd", endings, Z, labels)}
    ]
    try:
        model, frame = _banking(bench)
    except Skipped as reason:
        bench.say(f"Skipped banking77: {reason}")
    else:
        shown = {"data": frame, "title": "banking77"}
        result = bench.measure("texts", _page, bench, "texts", model, "label", **shown)
        pages.append({"page": "banking77", **result})
        bench.target("banking77's page, in MB", result["MB"], most=4)
        result = bench.measure("classes", _figure, bench, "classes", endings, model, frame.label)
        figures.append({"figure": "banking77", **result})
    bench.table(pages)
    bench.table(figures)
    _digits(bench, Z, labels)


def _crowd(size: int) -> tuple[Array, Array]:
    """Twelve Gaussian clusters in random order, which compresses worst, and a class of 40."""
    rng = np.random.default_rng(3)
    labels = rng.integers(12, size=size)
    centres, widths = rng.uniform(-9, 9, (12, 2)), rng.uniform(0.4, 1.3, (12, 1))
    Z = centres[labels] + widths[labels] * rng.normal(size=(size, 2))
    Z[:40], labels[:40] = centres[0] + 0.8 + rng.normal(0, 0.3, (40, 2)), 12
    return Z.astype(np.float32), labels


def _page_with_neighbors(bench: Bench, Z: Array, labels: Array) -> dict[str, float]:
    """As a model or the command gives it. The data is the map with four more features."""
    X = np.hstack([Z, np.random.default_rng(0).normal(0, 0.05, (len(Z), 4))], dtype=np.float32)
    return _page(bench, "tied", Z, labels, neighbors=nembed.Affinities.from_data(X))


def _banking(bench: Bench) -> tuple[Any, Any]:
    if bench.quick or bench.data is None or not (bench.data / "banking77.jsonl").exists():
        raise Skipped("it needs the full size, and banking77.jsonl in the --data folder.")
    X = np.load(bench.data / "banking77_minilm.npz")["X"]
    frame = pd.read_json(bench.data / "banking77.jsonl", lines=True)
    return nembed.LogElasticEmbedding(metric="cosine", random_state=0).fit(X), frame


def _digits(bench: Bench, crowd: Array, kinds: Array) -> None:
    X, labels = data.load(bench.size("digits-500", "mnist"), bench.data)
    assert labels is not None
    model = nembed.LogElasticEmbedding(random_state=0).fit(X)
    Z, rng = model.embedding_, np.random.default_rng(0)
    moved, spoilt = rng.permutation(len(Z)) < 0.02 * len(Z), Z.copy()
    spoilt[moved] = rng.uniform(Z.min(axis=0), Z.max(axis=0), (moved.sum(), 2))
    scores, seconds = timed(reliability, model.affinities_, spoilt)
    auc = float(roc_auc_score(moved, -scores))
    bench.table([{"digits": len(Z), "reliability (s)": seconds, "AUC for 2% moved": auc}])
    bench.target("reliability's AUC", auc, 0.98)

    nembed.plot(Z, labels, path=bench.file("-mnist.png"))
    new_rows, old_rows = np.split(rng.permutation(len(X))[:10_300], [300])
    old = nembed.LogElasticEmbedding(random_state=0).fit(X[old_rows])
    new, reference = old.transform(X[new_rows]), (old, labels[old_rows])
    with bench.panels(3, side=4.6) as panels:
        nembed.plot(model, "reliability", ax=panels[0], title="Reliability")
        nembed.plot(new, labels[new_rows], reference=reference, ax=panels[1], title="New points")
        nembed.plot(crowd, kinds, ax=panels[2], title="A crowd, with a class of 40")


def _figure(bench: Bench, name: str, endings: list[str], *arguments: Any) -> dict[str, float]:
    result = {}
    for ending in endings:
        path, start = bench.file(f"-{name}.{ending}"), time.perf_counter()
        nembed.plot(*arguments, path=path)
        result[f"{ending} (s)"] = time.perf_counter() - start
        result[f"{ending} (MB)"] = path.stat().st_size / 1e6
    return result


def _page(bench: Bench, name: str, *arguments: Any, **keywords: Any) -> dict[str, float]:
    path, start = bench.file(f"-{name}.html"), time.perf_counter()
    nembed.plot(*arguments, path=path, **keywords)
    result = {"MB": path.stat().st_size / 1e6, "writing (s)": time.perf_counter() - start}
    try:
        with _tab(bench) as tab:
            return result | _answers(tab, path)
    except Skipped as reason:
        bench.say(f"Skipped the browser: {reason}")
        return result


@contextmanager
def _tab(bench: Bench) -> Iterator[Any]:
    if bench.quick or (program := shutil.which("chromium")) is None:
        raise Skipped("it needs the full size, and Chromium.")
    try:
        from playwright.sync_api import sync_playwright
    except ImportError:
        raise Skipped("Playwright is not installed.") from None
    with sync_playwright() as playwright:
        flags = ["--enable-unsafe-swiftshader"]
        browser: Any = playwright.chromium.launch(executable_path=program, args=flags)
        yield browser.new_page(offline=True, viewport=_SCREEN)


def _answers(tab: Any, path: Path) -> dict[str, float]:
    """Each time runs from the user's action until the page holds its answer."""

    def until(condition: str) -> float:
        tab.wait_for_function(condition, polling=5, timeout=120_000)
        return time.perf_counter() - start

    is_drawn = "document.getElementById('points')?.ariaBusy === 'false'"
    start = time.perf_counter()
    tab.goto(path.resolve().as_uri())
    result = {"open (s)": until("document.getElementById('notice').hidden")}
    result["all drawn (s)"] = until(is_drawn)
    tab.screenshot(path=path.with_name(f"{path.stem}-whole.png"))
    hovers = []
    for row in range(50, 1550, 300):
        tab.mouse.move(1, 1)
        place, start = tab.evaluate(_PLACE, row), time.perf_counter()
        tab.mouse.move(*place)
        hovers.append(until("!document.getElementById('preview').hidden"))
    result["hover (s)"] = float(np.median(hovers))

    centre, angles = np.array(tab.evaluate(_PLACE, 1000)), np.linspace(0, 2 * np.pi, 40)
    corners = centre + np.column_stack([np.cos(angles), np.sin(angles)]) * (80, 65)
    tab.click("#lasso")
    tab.mouse.move(*corners[0])
    tab.mouse.down()
    for corner in corners[1:]:
        tab.mouse.move(*corner)
    start = time.perf_counter()
    tab.mouse.up()
    result["lasso (s)"] = until("document.getElementById('count').textContent.includes(' of ')")
    result["redrawn (s)"] = until(is_drawn)
    result["in the lasso"] = int(tab.text_content("#count").split()[0].replace(",", ""))
    tab.mouse.move(*tab.evaluate(_PLACE, 2000))
    tab.screenshot(path=path.with_name(f"{path.stem}-lasso.png"))
    tab.click("#lasso")
    tab.locator("#filters button").click()
    tab.mouse.click(*tab.evaluate(_PLACE, 3000))
    tab.mouse.move(1, 1)
    until(is_drawn)
    tab.screenshot(path=path.with_name(f"{path.stem}-row.png"))
    return result
