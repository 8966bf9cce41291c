// The selected rows as a CSV file, or all of them without a selection.

import { singleAsText } from "nembed/columns.js";
import { element } from "nembed/dom.js";

const PLAIN_NUMBER = /^-?(\d*\.)?\d+(e[+-]?\d+)?$/i;

export function exportRows({ scene, columns, selected, size }) {
  const coordinates = scene.exported.slice(1).map((_, n) => (row) => {
    const value = scene.axes[n][row] * scene.scale;
    const isSingle = scene.origin[n] === 0 && Math.fround(value) === value;
    return isSingle ? singleAsText(value) : scene.origin[n] + value;
  });
  const cells = [
    (row) => row,
    ...coordinates,
    ...columns.map(
      (column) => (row) => (column.names ? quoted(column.exact(row)) : column.exact(row)),
    ),
  ];
  // Without the byte order mark, Excel misreads UTF-8.
  const lines = [`\ufeff${[...scene.exported, ...columns.map(({ name }) => quoted(name))]}\r\n`];
  for (const row of selected ?? new Uint8Array(size).keys())
    lines.push(`${cells.map((cell) => cell(row))}\r\n`);
  const href = URL.createObjectURL(new Blob(lines, { type: "text/csv" }));
  element("a", { href, download: selected ? "selection.csv" : "map.csv" }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

// An apostrophe keeps a spreadsheet from running a text as a formula.
function quoted(text) {
  const isFormula = /^(\s*[=+\-@]|[\t\r])/.test(text) && !PLAIN_NUMBER.test(text);
  return `"${isFormula ? "'" : ""}${text.replaceAll('"', '""')}"`;
}
