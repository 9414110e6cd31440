import { find } from "./dom.js";
import { clock, compact, span } from "./format.js";

const stages = ["read", "commit", "dispatch", "pull", "index", "refresh"];
const height = 210;
const leastPoints = 60;
// Axis steps that read well as durations, in seconds.
const lagSteps = [0.25, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 43200, 86400, 604800, 2592000];

/** @param {string} name */
const palette = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

/** The canvas needs a resolved colour, and the theme may have changed since the last drawing. */
const labelColour = () => getComputedStyle(find("version", HTMLElement)).color;

/**
 * @param {string} id
 * @param {uPlot.Series[]} series
 * @param {uPlot.Axis} yAxis
 * @param {number} leastTop
 * @param {uPlot.Band[]} bands
 */
function chart(id, series, yAxis, leastTop, bands = []) {
  const host = find(id, HTMLElement);
  const axis = { stroke: labelColour, font: `11px ${getComputedStyle(host).fontFamily}`, ticks: { show: false } };
  const plot = new uPlot({
    width: host.clientWidth,
    height,
    padding: [10, 14, 0, 0],
    bands,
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
  new ResizeObserver(() => plot.setSize({ width: host.clientWidth, height })).observe(host);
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
  stages.slice(1).map((_, i) => ({ series: [i + 2, i + 1] })));

  const throughput = chart("throughput-chart", [["changes in", "read"], ["documents out", "index"]].map(([label, stage]) => ({
    label, stroke: palette(stage), fill: `${palette(stage)}18`, width: 1.75, points: { show: false },
    value: (_, rate) => (rate === null ? "" : compact(rate)),
  })), { size: 44, values: (_, ticks) => ticks.map(compact) }, 10);

  return (/** @type {LagHistory} */ history) => {
    shown = history = withoutEmptyStart(history);
    lag.setData([history.times, ...stack(stages.map((stage) => history.stages[stage]))]);
    throughput.setData([history.times, history.changes_per_second, history.documents_per_second]);
  };
}

/** Lets a young history fill the chart. @param {LagHistory} history @returns {LagHistory} */
function withoutEmptyStart(history) {
  const first = history.changes_per_second.findIndex((rate) => rate !== null);
  const from = Math.max(0, Math.min(first, history.times.length - leastPoints));
  return {
    times: history.times.slice(from),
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
