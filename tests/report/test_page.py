"""The HTML page, in a real browser."""

import shutil

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

import nembed

HOSTILE = "</script><b>x</b>%{x}&amp;"
PLACE = """([x, y]) => {
    const layout = document.getElementById("map")._fullLayout, box = map.getBoundingClientRect();
    return [box.left + layout.xaxis._offset + layout.xaxis.l2p(x),
            box.top + layout.yaxis._offset + layout.yaxis.l2p(y)];
}"""


@pytest.fixture(scope="module")
def browser():
    program = next(
        filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None
    )
    if program is None:
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=program, args=["--enable-unsafe-swiftshader"]
        )


@pytest.fixture
def show(browser, tmp_path):
    page, troubles = browser.new_page(offline=True), []
    page.on("pageerror", lambda error: troubles.append(error))
    page.on(
        "request", lambda request: request.url.startswith("http") and troubles.append(request.url)
    )

    def load(*arguments, **keywords):
        nembed.plot(*arguments, path=tmp_path / "map.html", **keywords)
        page.goto((tmp_path / "map.html").as_uri())
        page.wait_for_selector("#map canvas")
        assert not page.locator(".no-webgl").first.is_visible()
        return page

    yield load
    page.close()
    assert troubles == []


def hovered(page, point):
    page.mouse.move(*page.evaluate(PLACE, list(point)), steps=3)
    return page.wait_for_selector(".hovertext").text_content()


def test_hover_and_zoom_with_text_that_stays_text(show):
    page = show(
        [[0, 0], [1, 1], [2, 0]], [HOSTILE, "=1+1", "=1+1"], ids=[HOSTILE, "b", "c"], title=HOSTILE
    )
    assert page.locator(".legendtext").all_text_contents() == [HOSTILE, "=1+1"]
    assert page.locator(".gtitle").text_content() == HOSTILE
    assert hovered(page, (0, 0)) == 2 * HOSTILE
    width = "map._fullLayout.xaxis.range[1] - map._fullLayout.xaxis.range[0]"
    before = page.evaluate(width)
    page.mouse.wheel(0, -300)
    page.wait_for_function(f"{width} < {0.99 * before}")


@pytest.mark.parametrize(
    ("labels", "wanted"),
    [(np.arange(50) / 2, "row 73.5"), ([f"k{n}" for n in range(50)], "row 7k7")],
)
def test_values_and_many_classes(show, labels, wanted):
    Z = np.column_stack(np.divmod(np.arange(50), 7))
    assert hovered(show(Z, labels), (1, 0)) == wanted


def test_three_dimensions(show, rng):
    page = show(rng.normal(size=(500, 3)), np.arange(500) % 4)
    assert (
        page.evaluate("map._fullData.map(trace => [trace.type, trace.z.length])")
        == [["scatter3d", 125]] * 4
    )


def test_a_crowd_is_faint_and_its_legend_is_not(show, monkeypatch):
    monkeypatch.setattr("nembed._report.plotting.page._MOST_SOLID_DOTS", 2)
    page = show([[0, 0], [1, 1], [2, 0]], ["a", "b", "b"])
    assert page.evaluate("map._fullData[0].marker.opacity") == 0.5
    expect(page.locator(".legendpoints path").first).to_have_css("opacity", "1")
