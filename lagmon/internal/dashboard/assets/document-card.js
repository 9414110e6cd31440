// The card on an index's page that compares, traces and repairs the document in the address.

import { get, Locked, longTimeoutMillis, post } from "./api.js";
import { comparisonView, needsRepair } from "./comparison.js";
import { confirmAction } from "./confirm.js";
import { empty, failure, find, h, onClick, show } from "./dom.js";
import { clock } from "./format.js";
import { panel } from "./panel.js";
import { addressOf, currentRoute } from "./route.js";
import { loadTrace, traceEveryMillis, traceView } from "./trace.js";

const updateComparison = panel("comparison", 10_000);
const updateTrace = panel("document-trace", traceEveryMillis);

/**
 * What is known of the shown document. A comparison can be large, so it is loaded again early only when version rises,
 * as it does when the trace tells of a change.
 * @type {{address: string, version: number, traced?: string, repairedAt?: number}}
 */
let shown = { address: "", version: 0 };

export function setUpDocumentCard() {
  find("document-form", HTMLFormElement).addEventListener("submit", (event) => {
    event.preventDefault();
    location.hash = addressOf(currentRoute().index, find("document-id", HTMLInputElement).value);
    shown.version++;
    showDocumentCard();
  });
  onClick(find("comparison", HTMLElement), "repair", repair);
}

export function showDocumentCard() {
  const { index, id } = currentRoute();
  const address = addressOf(index, id);
  if (address !== shown.address) {
    shown = { address, version: 0 };
    find("document-id", HTMLInputElement).value = id;
    show("repair-error");
  }
  const known = shown;
  updateComparison(address, known.version, async () => {
    if (!id) return [empty("Give an id to see the document as MySQL gives it, beside what the index holds.")];
    const { repairedAt } = known;
    /** @type {Comparison} */
    const comparison = await get("document", { index, id }, longTimeoutMillis);
    const outcome = needsRepair(comparison) ? "The document is not right yet; the trace below says why." : "The index now agrees with MySQL.";
    return [
      ...comparisonView(comparison),
      h("p", { class: "muted", "data-key": "time" }, `Compared at ${clock(Date.now())}.`,
        repairedAt ? ` A repair was requested at ${clock(repairedAt)}. ${outcome}` : ""),
    ];
  });
  updateTrace(address, known.version, async () => {
    if (!id) return [];
    try {
      const trace = await loadTrace(index, id);
      const traced = JSON.stringify([trace.document, trace.parked, trace.changes[0]?.offset, trace.changes[0]?.outcome]);
      if (known.traced && known.traced !== traced) known.version++;
      known.traced = traced;
      return [h("h3", {}, "Trace"), ...traceView(trace)];
    } catch (error) {
      if (error instanceof Locked) return []; // the comparison asks for the token
      throw error;
    }
  });
}

async function repair() {
  const { index, id } = currentRoute();
  const known = shown;
  show("repair-error");
  try {
    const text = "Tailrace reads the row from MySQL again and writes the document. If there is no such row, it deletes the document.";
    if (!(await confirmAction({ title: `Repair ${index}/${id}?`, text, button: "Repair" }))) return;
    await post("document/repair", { index, id });
    known.repairedAt = Date.now();
    known.version++;
  } catch (error) {
    if (known === shown) show("repair-error", failure(error));
  }
}
