// The selection's count, its filters, and the summary of what sets it apart.

import { Values } from "nembed/columns.js";
import { shiftOf, typicalClasses, typicalWords } from "nembed/contrast.js";
import { byId, counted, element, shortened } from "nembed/dom.js";

const MOST_GROUPS = 4;
const MOST_SHIFTS = 5;

export function showSelection(state) {
  function show() {
    const { selected, size, filters } = state;
    byId("count").textContent =
      `${selected ? `${counted(selected.length)} of ` : ""}${counted(size)} point${size === 1 ? "" : "s"}`;
    const chips = [...filters].map(([key, { label }]) => {
      const onclick = () => {
        state.filter(key, null);
        byId("export").focus({ focusVisible: false });
      };
      return element(
        "button",
        { type: "button", "aria-label": `Clear ${label}`, onclick },
        `${label} ×`,
      );
    });
    byId("filters").replaceChildren(...chips);
    const groups = selected?.length && selected.length < size ? findings(state) : [];
    const heading = element("h2", {}, "What sets them apart");
    byId("summary").hidden = groups.length === 0;
    byId("summary").replaceChildren(heading, ...groups.flat());
  }

  state.on("select", show);
  show();
}

function findings({ columns, texts, filters, selected, isSelected }) {
  const percent = (share) => (share > 0 && share < 0.005 ? "<1%" : `${Math.round(100 * share)}%`);
  const shares = texts
    .filter((column) => !filters.has(column))
    .map((column) => ({
      title: column.isText ? `Words in ${column.title}` : column.title,
      found: column.isText
        ? typicalWords(column, selected, isSelected)
        : typicalClasses(column, selected),
    }))
    .filter(({ found }) => found.length > 0)
    .sort((a, b) => b.found[0].evidence - a.found[0].evidence)
    .slice(0, MOST_GROUPS)
    .map(({ title, found }) =>
      group(
        title,
        found.map(({ name, share, usual }) => line(name, percent(share), percent(usual), share)),
      ),
    );
  const shifts = columns
    .filter((column) => column instanceof Values && !filters.has(column))
    .map((column) => ({ column, ...shiftOf(column, isSelected) }))
    .filter(({ shift }) => shift)
    .sort((a, b) => b.shift - a.shift)
    .slice(0, MOST_SHIFTS)
    .map(({ column, mean, usual }) =>
      line(column.title, column.format(mean, 3), column.format(usual, 3), 0),
    );
  return shifts.length > 0 ? [...shares, group("Means", shifts)] : shares;
}

const group = (title, lines) => [
  element("h3", {}, shortened(title, 60)),
  element("ol", {}, ...lines),
];

const line = (name, here, elsewhere, share) =>
  element(
    "li",
    { class: "finding", style: `--share: ${100 * share}%` },
    element("span", { class: "name", title: shortened(name, 200) }, shortened(name, 200)),
    element("span", { class: "number" }, element("b", {}, here), ` · others ${elsewhere}`),
  );
