"""The HTML page in a real browser, on other kinds of data than texts."""

import pickle

import numpy as np
import pandas as pd
import pytest
from matplotlib import colormaps
from PIL import Image
from playwright.sync_api import expect

import nembed

HOSTILE = "</script><b>x</b>%{x}&amp;"
GRID = np.column_stack(np.divmod(np.arange(50), 7))
PIXELS = "c => c.getContext('2d').getImageData(0, 0, c.width, c.height).data"


def test_hover_and_zoom_with_text_that_stays_text(show):
    page = show([[0, 0], [1, 1], [2, 0]], [HOSTILE, "=1+1", "=1+1"], ids=[HOSTILE, "b", "c"])
    assert page("#legend .name").all_text_contents() == [HOSTILE, "=1+1"]
    assert page.hover(0) == [HOSTILE, HOSTILE]
    before = page.places()
    page.mouse.wheel(0, -300)
    expect(page("#preview")).to_be_hidden()
    after = page.places()
    np.testing.assert_allclose(after[0], before[0], atol=1)
    assert np.ptp(after[:, 0]) > 1.5 * np.ptp(before[:, 0])


def test_values_and_many_classes(show):
    page = show(GRID, np.arange(50) / 2, data={"kind": [f"k{n}" for n in range(50)]})
    assert page.hover(7)[1] == "label 3.5"
    wanted = colormaps["viridis"](np.arange(50) / 49)[:, :3]
    np.testing.assert_allclose(page.colors(np.arange(50)), wanted, atol=0.1)
    page("#color").select_option(label="kind")
    assert len(np.unique(page.colors(np.arange(50)), axis=0)) == 50


def test_skewed_values_are_coloured_by_their_ranks(show):
    sizes = np.exp(np.arange(50) / 2)
    page = show(GRID, sizes, data={"reversed": sizes[::-1]})
    wanted = colormaps["viridis"](np.arange(50) / 49)[:, :3]
    np.testing.assert_allclose(page.colors(np.arange(50)), wanted, atol=0.1)
    page("#color").select_option(label="reversed")
    np.testing.assert_allclose(page.colors(np.arange(50)), wanted[::-1], atol=0.1)


def test_every_kind_of_cell_is_exported_as_it_was(show):
    frame = pd.DataFrame(
        {
            "x": ["=1+1", " @a", "-2.5", 'a,"b"\r\nc'],
            "=name": ["007", None, "日本語 😀", "\t"],
            "long": [2**63 - 1, 2**53 + 1, 0, 1],
            "count": pd.array([1, None, -3, 4], "Int64"),
            "real": [0.1, np.nan, np.inf, -1e-300],
            "day": pd.to_datetime(["2020-02-29", None, "1969-12-31", "2024-01-01"]),
            "flag": [True, False, True, True],
            "tags": [["a"], [], {"b": 1}, b"c"],
        }
    )
    Z = 1e9 + GRID[:4] / 8
    table = show(Z, data=frame).exported()
    np.testing.assert_array_equal(table[["x_", "y"]].astype(float), Z)
    assert table.iloc[:, 3:].to_dict("list") == {
        "x": ["'=1+1", "' @a", "-2.5", 'a,"b"\r\nc'],
        "'=name": ["007", "", "日本語 😀", "\t"],
        "long": [str(number) for number in frame.long],
        "count": ["1", "", "-3", "4"],
        "real": ["0.1", "", "Infinity", "-1e-300"],
        "day": ["2020-02-29", "", "1969-12-31", "2024-01-01"],
        "flag": ["True", "False", "True", "True"],
        "tags": ["['a']", "[]", "{'b': 1}", "c"],
    }


def test_the_summary_gives_means_and_a_highlight_starts_selected(show):
    page = show(
        GRID, data={"across": GRID[:, 0] + 0.5, "up": GRID[:, 1] + 0.5}, highlight=range(14)
    )
    assert page.selected() == list(range(14))
    assert page("#summary li").all_text_contents() == ["across1 · others 4.58"]


def test_a_column_of_very_many_classes_colours_the_commonest(show, rng):
    kinds = ["common"] * 500 + [f"id{n}" for n in range(1500)]
    page = show(rng.normal(size=(2000, 2)), kinds)
    assert page("#legend .entry").all_text_contents() == ["common500", "others1,500"]
    page("#legend .entry").last.click()
    assert page.selected() == list(range(500, 2000))


@pytest.mark.parametrize("kind", ["grey", "files"])
def test_images_show_as_thumbnails(show, kind, rng, tmp_path):
    images = rng.integers(256, size=(300, 6, 8), dtype=np.uint8)
    wanted = np.dstack(3 * [images[290]])
    if kind == "files":
        for name, color in [("a.png", "red"), ("b.png", "blue")]:
            Image.new("RGB", (100, 100), color).save(tmp_path / name)
        images = [tmp_path / "a.png"] * 290 + [tmp_path / "b.png"] * 10
        wanted = np.full((64, 64, 3), (0, 0, 255))
    page = show(np.column_stack(np.divmod(np.arange(300), 17)), images=images)
    page.open(290)
    for selector in ("#row > canvas", "#thumbnails"):
        page.tab.wait_for_function(
            f"({PIXELS})(document.querySelector('{selector}')).some(Boolean)", polling=100
        )
    found = np.reshape(
        page("#row > canvas").evaluate(f"c => [...({PIXELS})(c)]"), (*wanted.shape[:2], 4)
    )
    np.testing.assert_allclose(found[..., :3], wanted, atol=0 if kind == "grey" else 3)


def test_three_dimensions_turn_and_answer(show, rng):
    Z = rng.normal(size=(40, 3))
    page = show(Z, np.arange(40) % 4)
    views = [page.places()]
    page.mouse.move(50, 100)
    page.mouse.down()
    page.mouse.move(150, 140)
    page.mouse.up()
    views.append(page.places())
    directions = []
    for places in views:
        axes = np.linalg.lstsq(Z - Z[0], places - places[0])[0]
        np.testing.assert_allclose((Z - Z[0]) @ axes, places - places[0], atol=0.01)
        np.testing.assert_allclose(axes.T @ axes / (axes[:, 0] ** 2).sum(), np.eye(2), atol=1e-4)
        directions.append(np.cross(*axes.T) / (axes[:, 0] ** 2).sum())
    assert directions[0] @ directions[1] < 0.9
    assert page.hover(7) == ["row 7", "3"]
    assert page.colors([7]).min() < 0.7
    np.testing.assert_allclose(page.exported()[["x", "y", "z"]].astype(float), Z, rtol=1e-6)


def test_new_points_stand_on_their_reference(show):
    page = show(GRID[[8, 30]], ["b", "b"], reference=(GRID, ["a", "b"] * 25))
    assert page.selected() == [0, 1]
    assert np.ptp(page.places()[:, 0]) < 400
    np.testing.assert_allclose(page.colors([0])[0], np.array([0xF2, 0x8A, 0x1E]) / 255, atol=0.1)


def test_a_crowd_is_drawn_whole_with_its_rare_class_on_top(show, rng):
    Z, labels = rng.uniform(size=(130_000, 2)), np.zeros(130_000, int)
    labels[:5] = 3
    colors = show(Z, labels).colors(np.arange(25))
    assert np.all(colors[:5, 0] > colors[:5, 2] + 0.3) and np.all(colors[5:, 0] < colors[5:, 2])


@pytest.mark.parametrize("Z", [np.empty((0, 2)), [[3.0]], np.ones((4, 3)), 1e300 * GRID])
def test_odd_maps_open(show, Z):
    page = show(Z, ["a"] * len(Z))
    assert page("#count").text_content().startswith(f"{len(Z)} point")
    assert np.isfinite(page.places()).all()


def test_plot_returns_the_page_that_it_wrote(tmp_path):
    page = nembed.plot(GRID, np.arange(50) % 2, path=tmp_path / "map.htm", ids=["<b>"] * 50)
    assert page.html.encode() == (tmp_path / "map.htm").read_bytes()
    assert page.columns == ["id", "label"] and len(repr(page)) < 80
    pickle.loads(pickle.dumps(page)).save(tmp_path / "copy.html")
    assert page.html.encode() == (tmp_path / "copy.html").read_bytes()


def test_exported_text_stays_text_wherever_a_spreadsheet_splits(show):
    texts = ["a;=1+1;", "a\t=1+1", "a,@b|-c", "a\n+b", 'a;"=1', "-/-", "'=x", "-2,5", "a-b; c"]
    page = show(GRID[:9], data={"x;=name": texts})
    table = page.exported()
    assert table["x;'=name"].tolist() == [
        *["a;'=1+1;", "a\t'=1+1", "a,'@b|'-c", "a\n'+b", "a;'\"=1", "'-/-", "''=x"],
        *texts[-2:],
    ]


def test_a_column_of_vectors_is_left_out_with_a_warning(show, rng):
    frame = pd.DataFrame({"vector": list(rng.normal(size=(50, 384))), "tags": [["a"], []] * 25})
    with pytest.warns(nembed.NembedWarning, match="columns of vectors: .'vector'"):
        page = show(GRID, data=frame, neighbors=np.tile([0, 3, -1, 5], (50, 1)))
    assert page.open(3) == {"tags": "[]"}
    assert page.rows("#row") == [0, 5]


def test_the_page_forbids_itself_the_network(tmp_path):
    nembed.plot(GRID, path=tmp_path / "map.html")
    text = (tmp_path / "map.html").read_text("utf-8")
    assert "default-src 'none'" in text and "connect-src" not in text and "http:" not in text
    assert "Mikola Lysenko" in text  # regl's licence


def test_search_overlooks_accents_and_times_tell_their_zone(show):
    texts = ["my Café", "İstanbul", "+49 170", "cafe of my own"]
    times = pd.date_range("2024-01-01", periods=4, tz="Europe/Berlin")
    page = show(np.arange(8).reshape(4, 2), data={"text": texts, "time": times})
    table = page.exported()
    assert (table.text[2], table.time[0]) == ("'+49 170", "2023-12-31T23:00:00Z")
    for query, count in [("cafe", 2), ("“my cafe”", 1), ("e", 2), ("istanbul", 1)]:
        page("#search").fill(query)
        expect(page("#count")).to_have_text(f"{count} of 4 points")
