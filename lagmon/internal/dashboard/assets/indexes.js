// The overview's list of indexes.

import { empty, find, h, pill, show, table } from "./dom.js";
import { ago, count, span } from "./format.js";
import { jobProgress } from "./jobs.js";
import { addressOf } from "./route.js";

const maxRows = 500;
const filterFrom = 10;
const states = ["stalled", "unknown", "behind", "degraded", "copying", "ok"];

/** Is lower for an index in more trouble. @param {IndexStatus} index */
export const urgency = (index) => 2 * states.indexOf(index.state) + (index.problem ? 0 : 1);

/** Gives the names of the indexes, those in the most trouble first. @param {Status} status */
export const troubleFirst = ({ indexes }) => Object.keys(indexes).sort().sort((a, b) => urgency(indexes[a]) - urgency(indexes[b]));

/** @param {Status} status */
export function showIndexes(status) {
  const { indexes, time } = status;
  const names = troubleFirst(status);
  const filter = find("filter", HTMLInputElement);
  filter.hidden = names.length < filterFrom && !filter.value;
  const tally = Map.groupBy(names, (name) => indexes[name].state);
  show("tally", !filter.hidden && [...tally].map(([state, some]) => `${count(some.length)} ${state}`).join(" · "));

  const words = filter.value.toLowerCase().split(" ");
  const matching = names.filter((name) => words.every((word) => `${name} ${indexes[name].table} ${indexes[name].state}`.toLowerCase().includes(word)));
  if (!matching.length) return show("indexes", empty(names.length ? "No index matches." : "No indexes yet."));

  const listed = matching.slice(0, maxRows);
  const rows = listed.map((name) => {
    const index = indexes[name];
    const work = [index.problem && h("small", { class: "error" }, index.problem), ...(index.jobs ?? []).flatMap(jobProgress)];
    return [
      [h("a", { href: addressOf(name) }, name), h("small", { class: "wide" }, index.table)],
      pill(index.state),
      span(index.lag_seconds), count(index.backlog), count(index.documents_per_second), count(index.parked), spotChecks(index, time),
      work.some(Boolean) ? work : h("small", { class: "wide" }, activity(index)),
    ];
  });
  show("indexes",
    table([["Index"], ["State"], ["Lag", "number"], ["Backlog", "number wide"], ["Documents/s", "number wide"],
      ["Parked", "number wide"], ["Spot-checked", "number wide"], ["Activity", "work"]], rows, listed),
    matching.length > maxRows && empty(`And ${count(matching.length - maxRows)} more; use the filter.`));
}

/** @param {IndexStatus} index @param {string} now */
function spotChecks({ spot_check: { checked, differed, at } }, now) {
  if (!at) return "–";
  return [count(checked), h("small", {}, differed ? `${count(differed)} differed · ${ago(at, now)}` : ago(at, now))];
}

/** @param {IndexStatus} index */
function activity(index) {
  if (index.bottleneck) return `Waits for ${index.bottleneck}`;
  return index.documents_per_second > 0 ? "Streaming" : "Idle";
}
