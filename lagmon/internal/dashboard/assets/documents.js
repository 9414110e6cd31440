import { call } from "./api.js";
import { empty, failure, find, h, show, table, withCode } from "./dom.js";
import { clock, count } from "./format.js";

const maxParked = 100;

/** @param {Status} status */
export async function showParked(status) {
  const total = Object.values(status.indexes).reduce((sum, index) => sum + index.parked, 0);
  find("retry", HTMLButtonElement).hidden = total === 0;
  if (total === 0) return show("parked", empty("None. Documents that cannot be built or written are listed here."));
  try {
    /** @type {Parked[]} */
    const parked = await call("GET", "parked", { limit: String(maxParked) });
    show("parked",
      table([["Document"], ["Reason"]], parked.map((item) => [[item.id, h("small", {}, item.index)], item.reason])),
      total > maxParked && empty(`And ${count(total - maxParked)} more.`));
  } catch (error) {
    show("parked", failure(error));
  }
}

export function setUpDocuments() {
  find("retry", HTMLButtonElement).addEventListener("click", async () => {
    try {
      /** @type {{retried: number}} */
      const { retried } = await call("POST", "parked/retry");
      show("retried", `Sent ${count(retried)} again at ${clock(Date.now())}.`);
    } catch (error) {
      show("retried", failure(error));
    }
  });
  find("trace-form", HTMLFormElement).addEventListener("submit", (event) => {
    event.preventDefault();
    showTrace();
  });
}

export async function showTrace() {
  const index = find("trace-index", HTMLSelectElement).value;
  const id = find("trace-id", HTMLInputElement).value;
  if (!id) return;
  try {
    /** @type {Trace} */
    const { summary, changes, parked } = await call("GET", "trace", { index, id });
    show("trace",
      h("p", {}, h("b", {}, `${index}/${id}: `), ...withCode(summary)),
      parked && failure(`Parked: ${parked}`),
      !changes.length && empty("The queue holds no change of this document."),
      ...changes.slice(0, 10).map(journey));
  } catch (error) {
    show("trace", failure(error));
  }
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
