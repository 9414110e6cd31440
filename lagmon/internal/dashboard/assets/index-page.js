// The page of one index.

import { get } from "./api.js";
import { setUpDocumentCard, showDocumentCard } from "./document-card.js";
import { empty, figure, find, h, pill, show, table, withCode } from "./dom.js";
import { ago, clock, compact, count, span } from "./format.js";
import { jobProgress } from "./jobs.js";
import { setUpOperations, showOperation } from "./operations.js";
import { panel } from "./panel.js";
import { setUpParked } from "./parked.js";
import { showRule } from "./rule.js";

const updateEvents = panel("events", 1500);

/** Returns the function that fills the page. @returns {(status: Status, name: string) => void} */
export function setUpIndexPage() {
  setUpDocumentCard();
  setUpOperations();
  const showParked = setUpParked("index-parked");
  return (status, name) => {
    const exists = Object.hasOwn(status.indexes, name);
    for (const id of ["index-cards", "index-figures", "operations"]) find(id, HTMLElement).hidden = !exists;
    showOperation();
    if (!exists) {
      const starting = Object.keys(status.indexes).length === 0;
      return showIndexHeadline(name, "unknown", [starting ? status.diagnosis : "This pipeline has no index of that name."]);
    }
    const index = status.indexes[name];
    showSummary(status, name);
    showTenants(index.tenants);
    showDocumentCard();
    show("jobs", ...(index.jobs?.map((job) => jobView(job, status.time)) ?? [empty("None. Copies and other long work are listed here.")]));
    showChecks(index, status.time);
    updateEvents(name, null, async () => eventsView(await get("events", { index: name }), status.time));
    showParked(status, name);
    showRule(name);
  };
}

/** @param {string} name @param {string} state @param {(string | false | undefined)[]} sentences */
export function showIndexHeadline(name, state, sentences) {
  document.title = `${name} · ${state} · Tailrace`;
  find("index-summary", HTMLElement).dataset.state = state;
  show("index-name", name);
  show("index-state", pill(state));
  show("index-notes", ...[...new Set(sentences)].map((sentence) => sentence && h("p", {}, ...withCode(sentence))));
}

/** @param {Status} status @param {string} name */
function showSummary(status, name) {
  const index = status.indexes[name];
  const held = index.held_removals > 0 && `The removal of ${count(index.held_removals)} documents is held for your confirmation.`;
  const troubled = index.state !== "ok" && index.state === status.state;
  showIndexHeadline(name, index.state, [
    index.table && `From ${index.table}.${index.bottleneck ? ` Its changes wait at the ${index.bottleneck} stage.` : ""}`,
    troubled && `The pipeline's diagnosis: ${status.diagnosis}`,
    ...[index.problem, index.held_reason || held, ...(index.notes ?? [])].filter((text) => !(text && troubled && status.diagnosis.includes(text))),
  ]);
  show("index-figures",
    figure("Lag", span(index.lag_seconds)), figure("Backlog", compact(index.backlog), "records"), figure("Parked", count(index.parked)),
    figure("Documents out", compact(index.documents_per_second), "a second"), figure("Written", compact(index.written), "since the start"));
}

/** @param {Tenants | undefined} tenants */
function showTenants(tenants) {
  find("tenants-card", HTMLElement).hidden = !tenants;
  if (!tenants) return;
  const waiting = tenants.waiting ?? [];
  show("tenants-count", `${count(tenants.count)} in all, ${count(tenants.waiting_count)} waiting`);
  show("tenants",
    waiting.length > 0 && table([["Tenant"], ["Why it waits"]], waiting.map((each) => [`${each.database}.${each.table}`, withCode(each.reason)])),
    tenants.waiting_count > waiting.length && empty(`And ${count(tenants.waiting_count - waiting.length)} more.`));
}

/** @param {Job} job @param {string} now */
function jobView(job, now) {
  const since = job.since && `Scheduled ${ago(job.since, now)}${job.reason ? `: ${job.reason}` : ""}.`;
  return h("div", { class: "entry" }, h("p", {}, since || job.reason, job.stale && " Search is wrong until it ends."), ...jobProgress(job));
}

/** @param {IndexStatus} index @param {string} now */
function showChecks({ spot_check: { checked, differed, at }, drift, verified_at: verifiedAt }, now) {
  show("checks",
    figure("Spot-checked", count(checked), "since the start"), figure("Differed", count(differed)), figure("Last spot check", at ? ago(at, now) : "none yet"),
    figure("Last verify", verifiedAt ? ago(verifiedAt, now) : "none yet"), verifiedAt && figure("Left by it", count(drift), "differing"));
}

/** @param {IndexEvent[]} events @param {string} now */
function eventsView(events, now) {
  if (!events.length) return [empty("None since the start.")];
  const day = (/** @type {string} */ moment) => new Date(moment).toLocaleDateString("en-GB", { day: "numeric", month: "short" });
  return [h("ol", {}, ...events.map(({ at, text, trouble, count: times }) => h("li", { class: trouble ? "trouble" : "" },
    h("time", { datetime: at }, day(at) !== day(now) && `${day(at)} `, clock(at)),
    h("span", {}, ...withCode(text), times > 1 && h("span", { class: "muted" }, ` (${count(times)} times)`)))))];
}
