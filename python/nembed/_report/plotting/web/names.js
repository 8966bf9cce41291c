// The names on the clusters. Those that find no room wait for a closer zoom.

import { byId, element, shortened } from "nembed/dom.js";

const FEW = 16;
const GAP = 2;
// Where in a name its cluster's centre may lie, as shares of its width and height, the best first.
const SHIFTS = [0.5, 0.25, 0.75, 0.05, 0.95].flatMap((across) =>
  [0.5, 1, 0].map((down) => [across, down]),
);
// A class's name turns faint when less than this share of it is selected.
const LEAST_SELECTED = 0.4;

export function showNames(state, camera) {
  const layer = byId("names");
  const button = byId("show-names");
  const { scene } = state;
  let names = [];

  function choose() {
    // Under values, regions' words or another column's classes still tell where one is.
    const own = state.coloredBy?.marks?.length ? state.coloredBy : null;
    const fallback = scene.marks.length ? null : state.texts.find(({ marks }) => marks?.length);
    const column = own ?? fallback;
    const present = column && state.selected && column.countsIn(state.selected);
    const isLit = ({ code }) =>
      !present || present[code + 1] >= LEAST_SELECTED * column.counts[code + 1];
    const marks = (column?.marks ?? scene.marks).toSorted((a, b) => isLit(b) - isLit(a));
    names = marks.map((mark) => {
      const parts = shortened(mark.text, 48)
        .split(/(?<=_)/)
        .flatMap((part) => [part, element("wbr")]);
      const style = own ? `color: color-mix(in srgb, ${own.entryColor(mark.code)} 40%, black)` : "";
      const look = isLit(mark) ? { style } : { class: "faint" };
      return { place: mark.place, node: element("span", look, ...parts) };
    });
    button.hidden = !column && scene.marks.length === 0;
    layer.classList.toggle("few", marks.length <= FEW);
    layer.replaceChildren(...names.map(({ node }) => node));
    place();
  }

  function place() {
    const sizes = names.map(({ node }) => [node.offsetWidth, node.offsetHeight]);
    const taken = [];
    names.forEach(({ node, place }, n) => {
      const [x, y] = camera.project(place);
      const [width, height] = sizes[n];
      const corners = SHIFTS.map(([across, down]) => [
        Math.max(Math.min(x - across * width, camera.width - width), 0),
        y - down * height,
      ]);
      const isFree = ([left, top]) =>
        taken.every(([l, t, r, b]) => left > r || left + width < l || top > b || top + height < t);
      const [left, top] = corners.find(isFree) ?? [];
      const isShown = camera.sees(x, y) && top !== undefined;
      node.style.visibility = isShown ? "" : "hidden";
      if (!isShown) return;
      taken.push([left - GAP, top - GAP, left + width + GAP, top + height + GAP]);
      node.style.translate = `${Math.round(left)}px ${Math.round(top)}px`;
    });
  }

  function show(isOn) {
    layer.hidden = !isOn;
    button.setAttribute("aria-pressed", isOn);
    place();
  }

  button.onclick = () => show(layer.hidden);
  state.on("color select", choose);
  state.on("open", () =>
    layer.classList.toggle("faint", state.neighborsOf(state.opened).length > 0),
  );
  camera.addEventListener("change", place);
  choose();
  show(scene.showsNames);
}
