// A column holds classes (texts are classes too) or values, and colours the points by them.

const MISSING = "#b8b8b8";
const DAY = 86_400_000;

export const columnOf = (described, palette) =>
  described.codes ? new Classes(described, palette) : new Values(described);

// What a search compares: without capitals and accents, and with the quotes that a phone types.
export const folded = (text) =>
  text
    .toLowerCase()
    .normalize("NFD")
    .replace(/[\u0300-\u036f]/g, "")
    .replace(/[“”„]/g, '"')
    .replace(/[‘’]/g, "'")
    .replaceAll("ς", "σ");

export class Classes {
  constructor(described, palette) {
    Object.assign(this, described);
    this.counts = this.countsIn(null);
    // Of too many classes for a legend, the commonest get colours.
    this.listed = this.names.map((_, code) => code);
    if (!this.colors) {
      const repeated = this.listed.filter((code) => this.counts[code + 1] > 1);
      const ranked = repeated.sort((a, b) => this.counts[b + 1] - this.counts[a + 1]);
      this.listed = (ranked.length ? ranked : this.listed).slice(0, palette.length);
      this.colors = Object.fromEntries(this.listed.map((code, place) => [code, palette[place]]));
    }
    this.isRare = new Set(this.rare);
  }

  // The missing come first, so class c is at c + 1.
  countsIn(rows) {
    const counts = new Int32Array(this.names.length + 1);
    if (rows) for (const row of rows) counts[this.codes[row] + 1]++;
    else for (const code of this.codes) counts[code + 1]++;
    return counts;
  }

  get folded() {
    this.foldedNames ??= this.names.map(folded);
    return this.foldedNames;
  }

  exact = (row) => this.names[this.codes[row]] ?? "";
  text = this.exact;
  color = (row) => this.colors[this.codes[row]] ?? MISSING;
  isOnTop = (row) => this.isRare.has(this.codes[row]);
  // −1 stands for the missing, and for all that the legend does not list.
  entry = (row) => (this.colors[this.codes[row]] ? this.codes[row] : -1);
  entryColor = (code) => this.colors[code] ?? MISSING;
}

export class Values {
  constructor(described) {
    Object.assign(this, described);
    this.isSingle = this.values instanceof Float32Array;
    this.isDate = this.isTime && !this.isUtc && this.values.every((time) => !(time % DAY));
  }

  format(value, digits = 4) {
    const zone = this.isUtc ? " UTC" : "";
    if (this.isTime) return this.time(value).replace("T", " ").slice(0, 19) + zone;
    return String(Math.abs(value) >= 10 ** digits ? Math.round(value) : +value.toPrecision(digits));
  }

  time(value) {
    const date = new Date(value);
    if (Number.isNaN(date.getTime())) return "";
    return this.isDate
      ? date.toISOString().split("T")[0]
      : date.toISOString().replace(/(\.000)?Z/, this.isUtc ? "Z" : "");
  }

  exact(row) {
    const value = this.values[row];
    if (Number.isNaN(value)) return "";
    return this.isTime ? this.time(value) : this.isSingle ? singleAsText(value) : String(value);
  }

  text = (row) => (Number.isNaN(this.values[row]) ? "" : this.format(this.values[row]));

  color(row) {
    const [low, high] = this.range;
    const share = (this.values[row] / 2 - low / 2) / (high / 2 - low / 2 || 1);
    return (
      this.shades[Math.round(Math.min(Math.max(share, 0), 1) * (this.shades.length - 1))] ?? MISSING
    );
  }

  isOnTop = (row) => this.values[row] < (this.doubtfulBelow ?? -Infinity);
}

// The fewest digits that give the same single-precision number back.
export function singleAsText(value) {
  if (Number.isInteger(value)) return String(value);
  for (let digits = 6; digits < 9; digits++) {
    const short = +value.toPrecision(digits);
    if (Math.fround(short) === value) return String(short);
  }
  return String(+value.toPrecision(9));
}
