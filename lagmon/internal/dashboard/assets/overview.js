import { figure, find, h, show, withCode } from "./dom.js";
import { bytes, compact, span } from "./format.js";

/** @type {Record<string, string>} */
const duties = {
  read: "binlog to queue",
  commit: "write buffer to log",
  dispatch: "log to its queues",
  pull: "queues to indexers",
  index: "bulk writes",
  refresh: "until searchable",
};

/** @param {Status} status */
export function showOverview(status) {
  const lag = status.lag_seconds;
  document.title = `${lag === null ? "" : `${span(lag)} · `}${status.state} · Tailrace`;
  showHeadline(status.state, lag, status.diagnosis);
  show("notes", ...status.notes.map((note) => h("li", {}, ...withCode(note))));
  show("resume", ...Object.keys(status.paused).map((stage) =>
    h("button", { type: "button", "data-action": "resume", "data-key": stage, value: stage }, `Resume ${stage}`)));
  show("figures", ...figures(status).map((each) => figure(...each)));

  const { source, log } = status;
  show("position", [source.position, log.append_latency && `append p99 ${span(log.append_latency.p99_seconds)}`].filter(Boolean).join(" · "));
  find("pipeline", HTMLElement).dataset.state = status.state;
  show("pipeline",
    h("li", { class: source.reachable ? "end" : "end down" }, source.replica ? "Replica" : "MySQL"),
    ...status.stages.map((stage) => stageCard(stage, status)),
    h("li", { class: status.target.problem ? "end target down" : "end target", title: status.target.problem }, "Search"));
}

/** @param {string} state @param {number | null} lag @param {string} sentence */
export function showHeadline(state, lag, sentence) {
  find("summary", HTMLElement).dataset.state = state;
  show("state", state);
  show("lag", lag === null ? "?" : span(lag), h("small", {}, "lag"));
  show("diagnosis", ...withCode(sentence));
}

/** @param {Status} status @returns {[name: string, value: string, unit?: string][]} */
function figures({ source, log, catch_up_seconds: catchUp, ...status }) {
  return [
    ["Changes in", compact(status.changes_per_second), "a second"],
    ["Documents out", compact(status.documents_per_second), "a second"],
    ["Backlog", compact(status.backlog), "records"],
    ["Caught up", catchUp === null ? "–" : catchUp === 0 ? "now" : `in ${span(catchUp)}`],
    log.disk_limit_bytes ? ["Log on disk", bytes(log.disk_bytes, 1024), `of ${bytes(log.disk_limit_bytes, 1024)}`] : ["Log on disk", "–"],
    ["Binlog kept for", source.purge_in_seconds === null ? "–" : span(source.purge_in_seconds)],
  ];
}

/** @param {Stage} stage @param {Status} status */
function stageCard({ name, lag_seconds: lag, hidden, latency }, status) {
  const slow = status.bottleneck === name;
  const flag = name in status.paused ? "Paused" : slow && (status.state === "copying" ? "Copying" : "Bottleneck");
  /** @type {Record<string, number | null>} */
  const piles = { read: status.source.bytes_behind, commit: status.log.uncommitted_bytes, dispatch: status.log.undispatched_bytes };
  const pile = piles[name];
  const detail = pile && (slow || (lag ?? 0) >= 1) ? `${bytes(pile)} waiting` : duties[name];
  return h("li", { class: `stage${slow ? " slow" : ""}${hidden ? " unseen" : ""}`, "data-stage": name },
    h("b", {}, name),
    h("small", {}, hidden ? "counted under pull" : detail),
    h("strong", {}, hidden ? "hidden" : lag === null ? "?" : span(lag)),
    h("progress", { value: lag ?? 0, max: Math.max(status.lag_seconds ?? 0, 2), "aria-hidden": "true" }),
    h("small", { class: "percentiles" }, latency ? `p50 ${span(latency.p50_seconds)} · p99 ${span(latency.p99_seconds)}` : "–"),
    flag && h("mark", {}, flag));
}
