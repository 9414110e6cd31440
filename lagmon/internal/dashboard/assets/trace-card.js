// The overview's card that traces a document of any index.

import { find, h, offer } from "./dom.js";
import { panel } from "./panel.js";
import { addressOf } from "./route.js";
import { loadTrace, traceEveryMillis, traceView } from "./trace.js";

const update = panel("trace", traceEveryMillis);
/** What was last submitted, which the form may no longer show. */
let asked = { index: "", id: "", times: 0 };

export function setUpTraceCard() {
  find("trace-form", HTMLFormElement).addEventListener("submit", (event) => {
    event.preventDefault();
    asked = { index: find("trace-index", HTMLSelectElement).value, id: find("trace-id", HTMLInputElement).value, times: asked.times + 1 };
    draw();
  });
}

/** @param {Status} status */
export function showTraceCard(status) {
  offer(find("trace-index", HTMLSelectElement), Object.keys(status.indexes).sort());
  draw();
}

function draw() {
  const { index, id, times } = asked;
  if (!id) return;
  update([index, id], times, async () => [
    h("p", {}, h("a", { href: addressOf(index, id) }, "Show it beside its row in MySQL")),
    ...traceView(await loadTrace(index, id)),
  ]);
}
