import { find, h, show } from "./dom.js";
import { clock, compact, span } from "./format.js";

const stages = ["read", "commit", "dispatch", "pull", "index", "refresh"];
const height = 210;
const leastPoints = 60;
const listedOutages = 4;
// Axis steps that read well as durations, in seconds.
const lagSteps = [0.25, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 43200, 86400, 604800, 2592000];

/** @type {Record<string, string>} */
const outageLabels = {
  mysql: "MySQL down", engine: "Search engine down", kafka: "Kafka down", disk: "Disk full or failing",
  tailrace: "Tailrace not running", unknown: "Lag unknown",
};

/** @param {string} name */
const palette = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

/** The canvas needs a resolved colour, and the theme may have changed since the last drawing. */
const labelColour = () => getComputedStyle(find("version", HTMLElement)).color;

/**
 * @param {string} id
 * @param {uPlot.Series[]} series
 * @param {uPlot.Axis} yAxis
 * @param {number} leastTop
 * @param {Pick<uPlot.Options, "bands" | "hooks">} more
 */
function chart(id, series, yAxis, leastTop, more = {}) {
  const host = find(id, HTMLElement);
  const axis = { stroke: labelColour, font: `11px ${getComputedStyle(host).fontFamily}`, ticks: { show: false } };
  const plot = new uPlot({
    width: host.clientWidth,
    height,
    padding: [10, 26, 0, 0],
    ...more,
    series: [{ value: (_, time) => (time === null ? "" : clock(time * 1000)) }, ...series],
    scales: { y: { range: (_, __, top) => [0, Math.max((top ?? 0) * 1.1, leastTop)] } },
    axes: [
      { ...axis, size: 28, space: 64, grid: { show: false },
        values: (_, times, __, ___, step) => times.map((time) => clock(time * 1000).slice(0, step < 60 ? 8 : 5)) },
      { ...axis, size: 54, space: 36, grid: { stroke: "#8c9bb030", width: 1 }, ...yAxis },
    ],
    cursor: { y: false, points: { show: false }, drag: { x: false } },
    legend: { markers: { width: 0, fill: (self, i) => /** @type {Function} */ (self.series[i].stroke)(self, i) } },
  }, [[], ...series.map(() => [])], host);
  // A click on the legend would take a layer out of the stack.
  host.addEventListener("click", (event) => event.stopPropagation(), true);
  new ResizeObserver(() => host.clientWidth > 0 && plot.setSize({ width: host.clientWidth, height })).observe(host);
  return plot;
}

/** Draws both charts, and returns the function that feeds them. */
export function setUpCharts() {
  /** @type {LagHistory | undefined} */
  let shown;
  const lag = chart("lag-chart", stages.map((stage) => ({
    label: stage, stroke: palette(stage), fill: `${palette(stage)}b0`, width: 0, points: { show: false },
    value: (_, __, ___, i) => {
      const seconds = i === null ? null : (shown?.stages[stage][i] ?? null);
      return seconds === null ? "" : span(seconds);
    },
  })), { incrs: lagSteps, values: (_, ticks) => ticks.map((tick) => span(tick).replace(".0s", "s")) }, 1,
  {
    bands: stages.slice(1).map((_, i) => ({ series: [i + 2, i + 1] })),
    hooks: { drawClear: [(plot) => shown && shadeOutages(plot, outagesOf(shown))] },
  });

  const throughput = chart("throughput-chart", [["changes in", "read"], ["documents out", "index"]].map(([label, stage]) => ({
    label, stroke: palette(stage), fill: `${palette(stage)}18`, width: 1.75, points: { show: false },
    value: (_, rate) => (rate === null ? "" : compact(rate)),
  })), { size: 44, values: (_, ticks) => ticks.map(compact) }, 10);

  return (/** @type {LagHistory} */ history) => {
    shown = history = withoutEmptyStart(history);
    listOutages(outagesOf(history));
    lag.setData([history.times, ...stack(stages.map((stage) => history.stages[stage]))]);
    throughput.setData([history.times, history.changes_per_second, history.documents_per_second]);
  };
}

/** @typedef {{label: string, from: number, to: number}} Outage */

/** Joins neighbouring points that have the same outage. @param {LagHistory} history */
function outagesOf({ times, outages, step_seconds: step }) {
  /** @type {Outage[]} */
  const runs = [];
  outages.forEach((name, i) => {
    if (name && name === outages[i - 1]) runs[runs.length - 1].to = times[i] + step;
    else if (name) runs.push({ label: outageLabels[name] ?? name, from: times[i], to: times[i] + step });
  });
  return runs;
}

/** Shades each outage behind the chart, and writes its label where there is room. @param {uPlot} plot @param {Outage[]} outages */
function shadeOutages(plot, outages) {
  const { ctx, bbox } = plot;
  const scale = devicePixelRatio;
  ctx.save();
  ctx.font = `${11 * scale}px ${getComputedStyle(plot.root).fontFamily}`;
  ctx.textAlign = "left";
  ctx.textBaseline = "top";
  for (const { label, from, to } of outages) {
    const left = plot.valToPos(from, "x", true);
    const width = Math.max(Math.min(plot.valToPos(to, "x", true), bbox.left + bbox.width) - left, 2 * scale);
    ctx.fillStyle = "#8c9bb038";
    ctx.fillRect(left, bbox.top, width, bbox.height);
    ctx.fillStyle = labelColour();
    if (ctx.measureText(label).width + 8 * scale < width) ctx.fillText(label, left + 4 * scale, bbox.top + 3 * scale);
  }
  ctx.restore();
}

/** Names the latest outages under the chart, since a short one is too narrow for its label. @param {Outage[]} outages */
function listOutages(outages) {
  const earlier = outages.length - listedOutages;
  show("outages",
    earlier > 0 && h("li", {}, `${earlier} earlier`),
    ...outages.slice(-listedOutages).map(({ label, from, to }) => h("li", {}, `${label}, ${clock(from * 1000)} to ${clock(to * 1000)}`)));
}

/** Lets a young history fill the chart. @param {LagHistory} history @returns {LagHistory} */
function withoutEmptyStart(history) {
  const first = history.changes_per_second.findIndex((rate) => rate !== null);
  const from = Math.max(0, Math.min(first, history.times.length - leastPoints));
  return {
    times: history.times.slice(from),
    step_seconds: history.step_seconds,
    outages: history.outages.slice(from),
    stages: Object.fromEntries(stages.map((stage) => [stage, history.stages[stage].slice(from)])),
    changes_per_second: history.changes_per_second.slice(from),
    documents_per_second: history.documents_per_second.slice(from),
  };
}

/** Adds each column to those before it. A moment is a gap when the first column, which is never hidden, is. @param {Column[]} columns */
function stack(columns) {
  /** @type {Column} */
  let below = columns[0].map((value) => (value === null ? null : 0));
  return columns.map((column) => (below = below.map((sum, i) => (sum === null ? null : sum + (column[i] ?? 0)))));
}
