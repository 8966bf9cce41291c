// The rows' images: in the panels, and on the map as many as have room.

import { byId, element } from "nembed/dom.js";
import { shuffledRows } from "nembed/geometry.js";

const SIDE = 28;
const SPACING = 50;

export class Thumbnails {
  decoded = new Map();

  constructor(images) {
    Object.assign(this, images);
  }

  // A sheet is decoded when it is first needed.
  async draw(row, target) {
    const number = Math.floor(row / this.across ** 2);
    if (!this.decoded.has(number))
      this.decoded.set(number, createImageBitmap(new Blob([this.sheets[number]])));
    const [column, line] = [row % this.across, Math.floor(row / this.across) % this.across];
    target(
      await this.decoded.get(number),
      column * this.width,
      line * this.height,
      this.width,
      this.height,
    );
  }

  element(row) {
    const { width, height } = this;
    const canvas = element("canvas", {
      class: "thumbnail",
      role: "img",
      "aria-label": `Image ${row}`,
      width,
      height,
    });
    this.draw(row, (...source) =>
      canvas.getContext("2d").drawImage(...source, 0, 0, width, height),
    );
    return canvas;
  }

  showOnMap(state, camera) {
    const [canvas, button] = [byId("thumbnails"), byId("show-images")];
    const context = canvas.getContext("2d");
    const order = shuffledRows(state.size);
    const [width, height] = [this.width, this.height].map(
      (n) => (n * SIDE) / Math.max(this.width, this.height),
    );
    let latest;

    const draw = (turn) => {
      const [xs, ys] = camera.projected();
      for (const row of spacedOut(order, xs, ys, camera, state.isSelected)) {
        const box = [xs[row] - width / 2, ys[row] - height / 2, width, height];
        this.draw(row, (...source) => {
          if (turn !== latest) return;
          context.strokeStyle = state.colorOf(row);
          context.strokeRect(...box);
          context.drawImage(...source, ...box);
        });
      }
    };
    const redraw = () => {
      clearTimeout(latest);
      [canvas.width, canvas.height] = [camera.width, camera.height].map(
        (n) => n * devicePixelRatio,
      );
      context.scale(devicePixelRatio, devicePixelRatio);
      context.lineWidth = 3;
      latest = setTimeout(() => canvas.hidden || draw(latest), 80);
    };

    button.hidden = false;
    button.onclick = () => {
      canvas.hidden = !canvas.hidden;
      button.setAttribute("aria-pressed", !canvas.hidden);
      redraw();
    };
    state.on("color select", redraw);
    state.on("open", () =>
      canvas.classList.toggle("faint", state.neighborsOf(state.opened).length > 0),
    );
    camera.addEventListener("change", redraw);
  }
}

// At most one row for each square of a grid, and none close to one in the next square.
function spacedOut(order, xs, ys, camera, isSelected) {
  const across = Math.ceil(camera.width / SPACING) + 3;
  const squares = new Int32Array(across * (Math.ceil(camera.height / SPACING) + 3)).fill(-1);
  const around = [-1, 0, 1].flatMap((line) => [-1, 0, 1].map((column) => line * across + column));
  for (const row of order) {
    if (isSelected?.[row] === 0 || !camera.sees(xs[row], ys[row])) continue;
    const square = (Math.floor(ys[row] / SPACING) + 1) * across + Math.floor(xs[row] / SPACING) + 1;
    const isClose = (step) => {
      const other = squares[square + step];
      return other >= 0 && Math.hypot(xs[other] - xs[row], ys[other] - ys[row]) < SPACING;
    };
    if (squares[square] < 0 && !around.some(isClose)) squares[square] = row;
  }
  return squares.filter((row) => row >= 0);
}
