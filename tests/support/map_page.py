"""Drives the HTML page of a map as a user would."""

import io
import json

import numpy as np
import pandas as pd
from PIL import Image
from playwright.sync_api import expect

_PLACES = """async () => {
    const { camera } = await import("nembed/main.js");
    const { left, top } = document.getElementById("map").getBoundingClientRect();
    const [xs, ys] = camera.projected();
    return JSON.stringify([...xs].map((x, row) => [x + left, ys[row] + top]));
}"""


class MapPage:
    def __init__(self, tab, frame=None):
        self.tab, self.frame = tab, frame or tab
        self.mouse, self.keyboard = tab.mouse, tab.keyboard
        self.settle()

    def __call__(self, selector):
        return self.frame.locator(selector)

    def settle(self):
        self.frame.wait_for_function("document.getElementById('points')?.ariaBusy === 'false'")

    def places(self):
        """Of every point, on the screen."""
        return np.array(json.loads(self.frame.evaluate(_PLACES)))

    def hover(self, row):
        self.mouse.move(*self.places()[row])
        expect(self("#preview")).to_have_attribute("data-row", str(row))
        return self("#preview p").all_text_contents()

    def open(self, row):
        self.mouse.click(*self.places()[row])
        return self.opened()

    def opened(self):
        names, cells = (self(f"#row {tag}").all_text_contents() for tag in ("dt", "dd"))
        return dict(zip(names, cells, strict=True))

    def lasso(self, corners):
        self.keyboard.down("Shift")
        self.mouse.move(*corners[0])
        self.mouse.down()
        for corner in corners[1:]:
            self.mouse.move(*corner)
        self.mouse.up()
        self.keyboard.up("Shift")

    def rows(self, selector):
        return self(f"{selector} [data-row]").evaluate_all("all => all.map(e => +e.dataset.row)")

    def exported(self):
        with self.tab.expect_download() as download:
            self("#export").press("Enter")
        return pd.read_csv(download.value.path(), dtype=str, keep_default_na=False)

    def selected(self):
        return self.exported().iloc[:, 0].astype(int).tolist()

    def colors(self, rows):
        """As drawn, from 0 to 1."""
        self.settle()
        shot = self.tab.screenshot(style="#names, #marks, #preview { display: none }")
        x, y = self.places()[rows].astype(int).T
        return np.asarray(Image.open(io.BytesIO(shot)).convert("RGB"))[y, x] / 255
