// The opened point, with a line to each of its neighbours in the data.

import { byId, shape } from "nembed/dom.js";

export function showLinks(state, camera) {
  function draw() {
    const layer = byId("links");
    layer.replaceChildren();
    if (state.opened < 0) return;
    const [x1, y1] = camera.placeOf(state.opened);
    const disc = (row, r, kind) => {
      const [cx, cy] = camera.placeOf(row);
      return shape("circle", { cx, cy, r, class: kind, fill: state.colorOf(row), "data-row": row });
    };
    for (const row of state.neighborsOf(state.opened)) {
      const [x2, y2] = camera.placeOf(row);
      layer.prepend(shape("line", { x1, y1, x2, y2 }));
      layer.append(disc(row, 4, "neighbor"));
    }
    layer.append(disc(state.opened, 6.5, "opened"));
  }

  state.on("open color", draw);
  camera.addEventListener("change", draw);
}
