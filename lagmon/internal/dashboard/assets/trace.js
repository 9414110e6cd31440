// The way of a document's recent changes through the stages.

import { get, longTimeoutMillis } from "./api.js";
import { empty, failure, h, withCode } from "./dom.js";
import { clock } from "./format.js";

const shownChanges = 10;
/** A trace asks MySQL and the search engine, so it is repeated less often than the status. */
export const traceEveryMillis = 1500;

/** @param {string} index @param {string} id @returns {Promise<Trace>} */
export const loadTrace = (index, id) => get("trace", { index, id }, longTimeoutMillis);

/** @param {Trace} trace */
export function traceView({ index, id, summary, changes, parked }) {
  return [
    h("p", {}, h("b", {}, `${index}/${id}: `), ...withCode(summary)),
    parked && failure(`Parked: ${parked}`),
    !changes.length && empty("The queue holds no change of this document."),
    ...changes.slice(0, shownChanges).map(journey),
  ];
}

/** @param {Change} change */
function journey(change) {
  const steps = change.stages.map(({ name, passed, by, hidden }) =>
    h("li", { class: passed ? "passed" : "", "data-stage": name }, name,
      h("small", {}, hidden ? "hidden" : by ? clock(by, true) : passed ? "passed" : change.outcome === "rejected" ? "no" : "not yet")));
  return h("div", { class: "change" },
    h("p", {}, h("b", {}, change.op), h("span", { class: "muted" }, ` · queue ${change.queue}, offset ${change.offset}`)),
    h("ol", {}, ...steps),
    h("p", { class: "muted" }, change.summary));
}
