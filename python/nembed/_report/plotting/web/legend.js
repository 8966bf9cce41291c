// The legend of the colours. It filters: by classes that are clicked, or by a range of values.

import { Classes } from "nembed/columns.js";
import { byId, counted, dot, element, shortened } from "nembed/dom.js";

const STEPS = 200;

export function showLegend(state) {
  const panel = byId("legend");
  let refresh = () => {};

  function build() {
    const column = state.coloredBy;
    panel.hidden = !column;
    if (!column) return;
    const legend = column instanceof Classes ? ofClasses(state, column) : ofValues(state, column);
    panel.replaceChildren(element("h2", {}, shortened(column.title, 80)), ...legend.nodes);
    refresh = legend.refresh;
    refresh();
  }

  state.on("color", build);
  state.on("select", () => refresh());
  build();
}

function ofClasses(state, column) {
  const unlisted = column.listed.reduce((rest, code) => rest - column.counts[code + 1], state.size);
  const codes = unlisted > 0 ? [...column.listed, -1] : column.listed;
  const nameOf = (code) =>
    column.names[code] ?? (unlisted > column.counts[0] ? "others" : "missing");
  const picked = () => state.filters.get(column)?.picked ?? new Set();

  function toggle(code) {
    const now = new Set(picked());
    if (!now.delete(code)) now.add(code);
    const which = now.size === 1 ? shortened(nameOf([...now][0]), 24) : `${now.size} classes`;
    const passes = (row) => now.has(column.entry(row));
    const label = `${shortened(column.title, 16)}: ${which}`;
    state.filter(column, now.size > 0 && { label, passes, picked: now, hides: true });
  }

  const buttons = codes.map((code) =>
    element(
      "button",
      {
        type: "button",
        class: "entry",
        title: shortened(nameOf(code), 200),
        onclick: () => toggle(code),
      },
      dot(column.entryColor(code)),
      element("span", { class: "name" }, shortened(nameOf(code), 200)),
      element("span", { class: "number" }),
    ),
  );
  const list = element("ol", {}, ...buttons.map((button) => element("li", {}, button)));
  const shown = () => buttons.filter(({ hidden }) => !hidden);
  // The arrows move within the list, so that Tab leaves a long one at once.
  list.onkeydown = (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!step) return;
    event.preventDefault();
    shown()[shown().indexOf(event.target) + step]?.focus();
  };
  const enterAt = (first) => {
    for (const button of buttons) button.tabIndex = button === first ? 0 : -1;
  };
  list.addEventListener("focusin", ({ target }) => target !== list && enterAt(target));
  enterAt(buttons[0]);

  function refresh() {
    list.classList.toggle("picking", picked().size > 0);
    // The counts are of the selection, unless that comes from this legend.
    const rows = picked().size > 0 ? null : state.selected;
    const counts = rows ? column.countsIn(rows) : column.counts;
    const rest = column.listed.reduce(
      (left, code) => left - counts[code + 1],
      rows?.length ?? state.size,
    );
    for (const [n, code] of codes.entries()) {
      const count = code < 0 ? rest : counts[code + 1];
      buttons[n].lastChild.textContent = counted(count);
      buttons[n].hidden = count === 0 && Boolean(rows);
      buttons[n].setAttribute("aria-pressed", picked().has(code));
    }
    if (!shown().some(({ tabIndex }) => tabIndex === 0)) enterAt(shown()[0]);
    if (list.contains(document.activeElement)) {
      const button = document.activeElement;
      requestAnimationFrame(() => button.scrollIntoView({ block: "nearest" }));
    }
  }
  return { nodes: [list], refresh };
}

function ofValues(state, column) {
  const [low, high] = column.range;
  const valueAt = (step) => low * (1 - step / STEPS) + high * (step / STEPS);
  const inputs = ["From", "To"].map((name) =>
    element("input", { type: "range", max: STEPS, "aria-label": name, oninput: apply }),
  );
  const outputs = inputs.map(() => element("output", { class: "number" }));

  function apply() {
    const steps = inputs.map((input) => input.valueAsNumber);
    const [first, last] = [Math.min(...steps), Math.max(...steps)];
    const rounded = column.isSingle ? Math.fround : Number;
    const least = first === 0 ? -Infinity : rounded(valueAt(first));
    const most = last === STEPS ? Infinity : rounded(valueAt(last));
    const passes = (row) => column.values[row] >= least && column.values[row] <= most;
    const label = `${shortened(column.title, 16)}: ${column.format(valueAt(first))} to ${column.format(valueAt(last))}`;
    state.filter(column, last - first < STEPS && { label, passes, steps, hides: true });
  }

  function refresh() {
    (state.filters.get(column)?.steps ?? [0, STEPS]).forEach((step, n) => {
      inputs[n].value = step;
      outputs[n].value = column.format(valueAt(step));
      inputs[n].setAttribute("aria-valuetext", outputs[n].value);
    });
  }

  const ramp = element("div", {
    class: "ramp",
    style: `background: linear-gradient(90deg, ${column.shades})`,
  });
  const ends = element(
    "div",
    { class: "heading number" },
    ...column.range.map((end) => element("span", {}, column.format(end))),
  );
  const limits = inputs.map((input, n) =>
    element(
      "label",
      { class: "limit" },
      element("span", { class: "faint-text" }, input.ariaLabel),
      input,
      outputs[n],
    ),
  );
  return { nodes: [ramp, ends, ...limits], refresh };
}
