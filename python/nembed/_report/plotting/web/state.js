// What is coloured, selected and opened. The views listen to it, and never to each other.

import { Classes, columnOf, folded } from "nembed/columns.js";
import { shortened } from "nembed/dom.js";

export class State extends EventTarget {
  // A point is selected if it passes every filter: { label, passes(row), hides }.
  filters = new Map();
  selected = null; // the rows, or null without a filter
  isSelected = null;
  opened = -1;

  constructor(scene) {
    super();
    this.scene = scene;
    this.size = scene.size;
    this.columns = scene.columns.map((described) => columnOf(described, scene.palette));
    this.ids = this.columns[scene.ids];
    this.coloredBy = this.columns[scene.coloredBy];
    this.texts = this.columns.filter((column) => column instanceof Classes);
    const length = ({ names }) =>
      names.slice(0, 200).join("").length / (names.slice(0, 200).length || 1);
    const candidates = this.texts.filter((column) => column.isText || length(column) > 40);
    // The longest text stands for a row.
    this.mainText = candidates.sort((a, b) => length(b) - length(a))[0] ?? this.ids;
  }

  on(kinds, listener) {
    for (const kind of kinds.split(" ")) this.addEventListener(kind, listener);
  }

  colorBy(column) {
    this.coloredBy = column;
    this.dispatchEvent(new Event("color"));
  }

  open(row) {
    this.opened = row;
    this.dispatchEvent(new Event("open"));
  }

  filter(key, filter) {
    if (filter) this.filters.set(key, filter);
    else if (!this.filters.delete(key)) return;
    this.isSelected = this.selected = null;
    if (this.filters.size) {
      const flags = new Uint8Array(this.size).fill(1);
      for (const { passes } of this.filters.values()) {
        for (let row = 0; row < this.size; row++) if (flags[row] && !passes(row)) flags[row] = 0;
      }
      const rows = new Int32Array(this.size);
      let count = 0;
      for (let row = 0; row < this.size; row++) if (flags[row]) rows[count++] = row;
      [this.isSelected, this.selected] = [flags, rows.subarray(0, count)];
    }
    this.dispatchEvent(new Event("select"));
  }

  // Every word must occur in some text of the row; a phrase goes in double quotes.
  search(query) {
    const parts = folded(query).matchAll(/"([^"]+)"|[^\s"]+/g);
    const words = [...parts].map((match) => match[1] ?? match[0]);
    const tests = words.map((word) =>
      this.texts.map((column) => ({
        codes: column.codes,
        has: column.folded.map((name) => name.includes(word)),
      })),
    );
    const passes = (row) => tests.every((test) => test.some(({ codes, has }) => has[codes[row]]));
    this.filter("search", words.length > 0 && { label: `“${shortened(query, 30)}”`, passes });
  }

  // What a legend filters out is out of the pointer's reach too.
  isShown(row) {
    for (const { hides, passes } of this.filters.values()) if (hides && !passes(row)) return false;
    return true;
  }

  neighborsOf(row) {
    const all = this.scene.neighbors;
    if (!all || row < 0) return [];
    const k = all.length / this.size;
    return [...all.subarray(row * k, (row + 1) * k)].filter((other) => other >= 0);
  }

  colorOf = (row) => this.coloredBy?.color(row) ?? this.scene.palette[0];
  nameOf = (row) => this.ids?.exact(row) || `row ${row}`;
}
