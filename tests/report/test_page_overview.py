"""The page's clusters, search and panel, in a real browser."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

import nembed

PHONE = {"size": (360, 680), "has_touch": True, "is_mobile": True}
FAMILIES = ["music", "font", "python"]
KINDS = ["piano", "drum", "choir", "serif", "script", "mono", "parser", "testing", "plotting"]


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    rng = np.random.default_rng(0)
    kinds = np.repeat(np.arange(9), [420, 330, 260, 210, 170, 140, 110, 90, 70])
    X = 14 * np.eye(20)[kinds // 3] + 5 * np.eye(20)[3 + kinds] + rng.normal(size=(1800, 20))
    extras = rng.choice(["start", "smart", "R", "Art", "café", "tool"], 1800)
    links = np.where(kinds == 0, "of the", "for a")
    frame = pd.DataFrame(
        {
            "text": [
                f"{FAMILIES[kind // 3]} {link} {KINDS[kind]}, {extra} number{rng.integers(999)}"
                for kind, link, extra in zip(kinds, links, extras, strict=True)
            ],
            "section": rng.choice(["art", "doc", "libs"], 1800),
            "maker": [f"maker {n:02}" for n in 29 - rng.geometric(0.1, 1800) % 30],
            "bytes": np.append(rng.lognormal(9, 2, 1799).round(), 854_655_076),
        }
    )
    clusters = nembed.cluster(X, frame[["text"]], random_state=0)
    path = tmp_path_factory.mktemp("page") / "map.html"
    nembed.plot(clusters.model, data=frame, clusters=clusters, path=path)
    return SimpleNamespace(frame=frame, kinds=kinds, extras=extras, clusters=clusters, path=path)


@pytest.fixture
def page(visit, packages):
    return visit(packages.path, size=(1280, 800))


def expect_count(page, selected):
    expect(page("#count")).to_have_text(f"{np.sum(selected):,} of 1,800 points")


def entries(page, panel):
    names, sizes = (page(f"{panel} .entry:visible .{each}") for each in ("name", "number"))
    return list(
        zip(
            names.all_text_contents(),
            map(int, sizes.evaluate_all("all => all.map(e => e.textContent.replace(',', ''))")),
            strict=True,
        )
    )


def choose_level(page, packages, count):
    page(f"#overview [aria-label='{count} clusters']").click()
    level = [each.max() + 1 for each in packages.clusters.levels].index(count)
    return packages.clusters.levels[level], packages.clusters.names[level]


@pytest.mark.parametrize("device", [{}, PHONE])
def test_it_opens_on_the_largest_clusters_and_each_lights_its_rows(visit, packages, device):
    page = visit(packages.path, **device)
    labels, names = choose_level(page, packages, 9)
    assert entries(page, "#overview") == list(zip(names, np.bincount(labels), strict=True))
    assert all(kind in name for kind, name in zip(KINDS, names, strict=True))
    expect(page("#overview .entry").nth(4)).to_be_in_viewport()
    for number in (1, 0):
        page("#overview .entry").nth(number).click()
        assert page.selected() == np.flatnonzero(labels == number).tolist()


def test_names_are_sized_can_be_clicked_and_refine_on_zoom(page, packages):
    labels, names = choose_level(page, packages, 3)
    spans = page("#names span:visible")
    assert spans.all_text_contents() == names
    sizes = spans.evaluate_all("all => all.map(e => parseFloat(e.style.fontSize))")
    assert sizes[0] > sizes[1] > sizes[2]
    box = spans.nth(1).bounding_box()
    page.mouse.click(box["x"] + 10, box["y"] + 5)
    expect_count(page, labels == 1)
    page.mouse.move(*np.median(page.places()[labels == 0], axis=0))
    page.mouse.wheel(0, -500)
    expect(spans.filter(has_text="drum")).to_have_count(1)


def test_two_selections_are_compared(page, packages):
    choose_level(page, packages, 9)
    page("#overview .entry").nth(1).click()
    page("#pin").click()
    page("#overview .entry").nth(0).click()
    own, theirs = (page("#summary h3:text-is('Words in text') + ol").nth(n) for n in (0, 1))
    # Both are music, and "of the" tells nothing.
    assert own.locator(".name").all_text_contents() == ["piano"]
    assert theirs.locator(".name").all_text_contents() == ["drum"]


@pytest.mark.parametrize(
    ("query", "extras"),
    [("art", ["Art"]), ("r", ["R"]), ("CAFE,", ["café"]), ("tar", ["start"]), ("nowhere", [])],
)
def test_search_takes_whole_words_of_texts_first_and_marks_them(page, packages, query, extras):
    page("#search").fill(query)
    expect_count(page, np.isin(packages.extras, extras))
    if extras:
        expect(page("#list mark").first).to_have_text("tar" if query == "tar" else extras[0])
        expect(page("#list .entry").nth(3)).to_be_in_viewport()


def test_the_legend_counts_within_the_other_filters_and_stays_put(page, packages):
    page("#color").select_option(label="section")
    page("#search").fill("font")
    expect_count(page, found := packages.kinds // 3 == 1)
    counts = sorted(packages.frame.section[found].value_counts().items())
    entry = page("#legend .entry").filter(has_text="doc")
    entry.scroll_into_view_if_needed()
    before = entry.bounding_box()
    entry.click()
    expect_count(page, found & (packages.frame.section == "doc"))
    assert entries(page, "#legend") == counts and entry.bounding_box() == before


def test_many_classes_are_listed_by_size_or_by_name(page, packages):
    page("#color").select_option(label="maker")
    counts = packages.frame.maker.value_counts()
    assert [size for _, size in entries(page, "#legend")] == list(counts)
    page("#by-size").click()
    assert entries(page, "#legend") == sorted(counts.items())


def test_the_limits_of_skewed_values_can_be_slid_and_typed(page, packages):
    sizes = packages.frame["bytes"]
    page("#color").select_option(label="bytes")
    slider = page("#legend [aria-label=To]")
    before = slider.bounding_box()
    slider.fill("100")
    assert len(page.selected()) == pytest.approx(900, abs=20) and slider.bounding_box() == before
    for name, text in (("From", "1,000"), ("To", "2e4")):
        page(f"#legend [aria-label='{name}, typed']").fill(text)
        page.keyboard.press("Enter")
    expect_count(page, sizes.between(1000, 20_000))
    expect(page("#legend")).to_contain_text("854,655,076")
    page("#color").select_option(label="reliability")
    expect(page("#legend")).to_contain_text("do not trust its place")


def test_the_list_keeps_its_place_and_neighbours_lead_back(page):
    page("#search").fill("music")
    for _ in range(2):
        page("#list > button").click()
    entry = page("#list .entry").nth(120)
    entry.scroll_into_view_if_needed()
    before, row = entry.bounding_box(), entry.get_attribute("data-row")
    entry.click()
    page("#row .entry").first.click()
    page("#back").click()
    expect(page("#row h2")).to_have_text(f"Row {row}")
    page("#close").click()
    expect(entry).to_be_focused()
    assert entry.bounding_box() == before


@pytest.mark.parametrize("size", [(360, 680), (740, 360)])
def test_a_phones_panel_can_be_enlarged(visit, packages, size):
    page = visit(packages.path, **PHONE | {"size": size})
    page("#search").fill("music")
    page("#list .entry").first.tap()
    page("#enlarge").tap()
    box = page("#row").bounding_box()
    assert box["width"] * box["height"] > 0.45 * size[0] * size[1]
    assert page.tab.evaluate("document.documentElement.scrollWidth") == size[0]
