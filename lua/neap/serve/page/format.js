// Numbers, names and colours as the page shows them.

const WHOLE = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const SHORT = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 4 });
const COLORS = ["#3d86ec", "#e8833a", "#2aa879", "#dd5468", "#9470e0", "#22a6c2", "#c39b16", "#d467b4", "#7fa032"];

/** @param {Scalar | null | undefined} value */
export function number(value) {
  if (typeof value !== "number") return String(value ?? "–");
  const size = Math.abs(value);
  if (size >= 1e15 || (size > 0 && size < 1e-4)) return value.toExponential(2);
  return size >= 1000 ? WHOLE.format(value) : String(Number(value.toPrecision(4)));
}

/** For an axis, which has little room.
 * @param {number} value */
export const shortNumber = (value) =>
  Math.abs(value) >= 1e4 && Math.abs(value) < 1e15 ? SHORT.format(value) : number(value);

/** A number's text with no more digits than a table needs. Any other text stays as it is.
 * @param {string} text */
export const rounded = (text) =>
  /^-?\d+\.\d{4,}(e[-+]?\d+)?$/.test(text)
    ? String(Number(Number(text).toPrecision(Math.max(6, text.indexOf(".")))))
    : text;

/** @param {number} count @param {string} one @param {string} [many] */
export const counted = (count, one, many = `${one}s`) => `${number(count)} ${count === 1 ? one : many}`;

/** @param {number} seconds */
export function duration(seconds) {
  const [scale, unit] = seconds >= 1 ? [1, "s"] : seconds >= 1e-3 ? [1e3, "ms"] : [1e6, "µs"];
  return `${Number((seconds * scale).toPrecision(3))} ${unit}`;
}

/** @param {number} bytes */
export const megabytes = (bytes) => `${Number((bytes / 2 ** 20).toPrecision(3))} MiB`;

/** @param {Picked} picked */
export const nameOf = ({ id, grid, at = [] }) => (id === undefined ? `${grid} ${at.join(", ")}` : `#${id}`);

/** The colour of the series or system with this index.
 * @param {number} index */
export const colorOf = (index) => COLORS[index % COLORS.length];
