// What mouse, touch and keys can do on the map: preview a point, open it, and draw a lasso.

import { byId } from "nembed/dom.js";
import { nearestPoint, pointsWithin } from "nembed/geometry.js";

const PREVIEW_GAP = 14;

export class Gestures {
  corners = [];

  constructor(state, camera, rows) {
    Object.assign(this, { state, camera, rows });
    camera.addEventListener("change", () => {
      this.preview(-1);
      this.dropLasso();
    });
    state.on("select", () => state.filters.has("lasso") || this.dropLasso());
    state.on("open", () => this.preview(-1));
  }

  pointAt(x, y, reach) {
    return nearestPoint(this.camera, x, y, reach, (row) => this.state.isShown(row));
  }

  preview(row) {
    const [box, ring] = [byId("preview"), byId("ring")];
    box.hidden = row < 0;
    ring.setAttribute("visibility", row < 0 ? "hidden" : "visible");
    if (row < 0) return;
    const [x, y] = this.camera.placeOf(row);
    ring.setAttribute("transform", `translate(${x} ${y})`);
    box.dataset.row = row;
    box.replaceChildren(this.rows.card(row));
    const beside = (place, length, room) =>
      Math.max(
        place + PREVIEW_GAP + length <= room ? place + PREVIEW_GAP : place - PREVIEW_GAP - length,
        0,
      );
    box.style.translate = `${beside(x, box.offsetWidth, this.camera.width)}px ${beside(y, box.offsetHeight, this.camera.height)}px`;
  }

  addCorner(x, y) {
    this.corners.push([x, y]);
    byId("outline").setAttribute("d", `M${this.corners.join("L")}Z`);
  }

  closeLasso() {
    if (this.corners.length < 3) return this.dropLasso();
    const inside = pointsWithin(this.camera, this.corners);
    this.corners = [];
    this.state.open(-1);
    this.state.filter("lasso", { label: "lasso", passes: (row) => inside[row] });
  }

  dropLasso() {
    this.corners = [];
    byId("outline").removeAttribute("d");
  }
}
