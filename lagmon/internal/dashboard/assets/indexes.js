import { call } from "./api.js";
import { empty, failure, find, h, show, table } from "./dom.js";
import { count, span } from "./format.js";

const maxRows = 100;
const filterFrom = 10;
const urgency = ["stalled", "unknown", "behind", "degraded", "copying", "ok"];

/** @param {Status} status */
export function showIndexes({ indexes, time }) {
  const names = Object.keys(indexes).sort();
  for (const id of ["queues-index", "trace-index"]) offer(find(id, HTMLSelectElement), names);

  const filter = find("filter", HTMLInputElement);
  filter.hidden = names.length < filterFrom && !filter.value;
  const matching = names
    .filter((name) => `${name} ${indexes[name].table}`.toLowerCase().includes(filter.value.toLowerCase()))
    .sort((a, b) => urgency.indexOf(indexes[a].state) - urgency.indexOf(indexes[b].state));
  if (!matching.length) return show("indexes", empty(names.length ? "No index matches." : "No indexes yet."));

  const rows = matching.slice(0, maxRows).map((name) => {
    const index = indexes[name];
    const work = [...(index.jobs ?? []).flatMap(jobProgress), index.problem && h("small", { class: "error" }, index.problem)];
    return [
      [h("b", {}, name), h("small", {}, index.table)],
      h("span", { class: "pill", "data-state": index.state }, index.state),
      span(index.lag_seconds), count(index.backlog), count(index.documents_per_second), count(index.parked), spotChecks(index, time),
      work.some(Boolean) ? work : h("small", { class: "wide" }, activity(index)),
    ];
  });
  const busy = matching.some((name) => indexes[name].jobs || indexes[name].problem);
  show("indexes",
    table([["Index"], ["State"], ["Lag", "number"], ["Backlog", "number wide"], ["Documents/s", "number wide"],
      ["Parked", "number wide"], ["Spot-checked", "number wide"], ["Activity", busy ? "work" : "work wide"]], rows),
    matching.length > maxRows && empty(`And ${count(matching.length - maxRows)} more; use the filter.`));
}

/** @param {IndexStatus} index @param {string} now */
function spotChecks({ spot_check: { checked, differed, at } }, now) {
  if (!at) return "–";
  const ago = `${span(Math.round((Date.parse(now) - Date.parse(at)) / 1000)).replace(".0s", "s")} ago`;
  return [count(checked), h("small", {}, differed ? `${count(differed)} differed · ${ago}` : ago)];
}

/** @param {IndexStatus} index */
function activity(index) {
  if (index.bottleneck) return `Waits for ${index.bottleneck}`;
  return index.documents_per_second > 0 ? "Streaming" : "Idle";
}

/** @param {HTMLSelectElement} select @param {string[]} names */
function offer(select, names) {
  if (names.length === select.length && names.every((name, i) => name === select.options[i].value)) return;
  const chosen = select.value;
  select.replaceChildren(...names.map((name) => new Option(name, name, false, name === chosen)));
}

/** @param {Job} job */
function jobProgress(job) {
  const counts = !job.phase || job.phase === "copying" || job.phase === "comparing";
  const rows = `${count(job.done)}${job.total > job.done ? ` of about ${count(job.total)}` : ""} rows`;
  const parts = [
    `${job.kind}: ${[job.phase, counts && rows].filter(Boolean).join(", ")}`,
    counts && job.rows_per_second >= 1 && `${count(job.rows_per_second)}/s`,
    job.seconds_left !== null && `${span(job.seconds_left)} left`,
  ];
  return [
    job.total > 0 && h("progress", { value: job.done, max: Math.max(job.total, job.done), "aria-label": `${job.kind} progress` }),
    h("small", { title: job.reason ?? "" }, parts.filter(Boolean).join(" · ")),
    job.problem && h("small", { class: "error" }, job.problem),
  ];
}

export async function showQueues() {
  const select = find("queues-index", HTMLSelectElement);
  const index = select.value;
  if (!index) return show("queues", empty("No queues yet."));
  try {
    /** @type {QueueRow[]} */
    const queues = await call("GET", "queues", { index });
    if (select.value !== index) return;
    // The document lane comes first. The lane of re-reads is shown only while it has work.
    const isWork = (/** @type {QueueRow} */ q) => q.group !== queues[0].group || q.topic !== queues[0].topic;
    show("queues", table(
      [["Queue"], ["Consumer"], ["Undispatched", "number wide"], ["Unpulled", "number wide"], ["In flight", "number"], ["Lag", "number"]],
      queues.filter((q) => !isWork(q) || q.appended > q.finished).map((q) => [
        `${isWork(q) ? "re-read " : ""}${q.queue}`,
        [q.owner || h("span", { class: "error" }, "none"), q.throttled && h("small", {}, "held by flow control")],
        count(q.appended - q.dispatched), count(q.dispatched - q.pulled), count(q.pulled - q.finished), span(q.lag_seconds),
      ])));
  } catch (error) {
    show("queues", failure(error));
  }
}
