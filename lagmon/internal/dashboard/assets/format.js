const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const short = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });

/** @param {number} value */
export const count = (value) => whole.format(value);

/** @param {number} value */
export const compact = (value) => short.format(value);

/** @param {number | null} seconds */
export function span(seconds) {
  if (seconds === null) return "unknown";
  if (seconds <= 0) return "0s";
  if (seconds < 0.001) return `${Math.round(seconds * 1e6)}µs`;
  if (seconds < 1) return `${Math.round(seconds * 1000)}ms`;
  if (seconds < 10) return `${seconds.toFixed(1)}s`;
  /** @type {[number, string][]} */
  const units = [[86400, "d"], [3600, "h"], [60, "m"], [1, "s"]];
  const first = units.findIndex(([size]) => seconds >= size);
  const [size, unit] = units[first];
  const [smallSize, smallUnit] = units[first + 1] ?? [1, ""];
  const rest = Math.floor((seconds % size) / smallSize);
  return `${Math.floor(seconds / size)}${unit}${rest ? rest + smallUnit : ""}`;
}

/** @param {string} moment @param {string} now on the same clock */
export const ago = (moment, now) => `${span(Math.round((Date.parse(now) - Date.parse(moment)) / 1000)).replace(".0s", "s")} ago`;

/** @param {number} size @param {1000 | 1024} base */
export function bytes(size, base = 1000) {
  const units = base === 1000 ? ["B", "kB", "MB", "GB", "TB"] : ["B", "KiB", "MiB", "GiB", "TiB"];
  const power = Math.min(Math.floor(Math.log(Math.max(size, 1)) / Math.log(base)), units.length - 1);
  const value = size / base ** power;
  return `${value.toFixed(power > 0 && value < 10 ? 1 : 0)} ${units[power]}`;
}

/** @param {string | number} moment @param {boolean} precise */
export function clock(moment, precise = false) {
  return new Date(moment).toLocaleTimeString("en-GB", { timeStyle: "medium" }) +
    (precise ? `.${String(new Date(moment).getMilliseconds()).padStart(3, "0")}` : "");
}
