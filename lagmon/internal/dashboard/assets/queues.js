// The overview's card with the queues of one index.

import { get } from "./api.js";
import { empty, find, h, offer, table } from "./dom.js";
import { count, span } from "./format.js";
import { troubleFirst, urgency } from "./indexes.js";
import { panel } from "./panel.js";
import { addressOf } from "./route.js";

const update = panel("queues", 0);
/** Until the user chooses an index, the card follows the one in the most trouble. */
let chosen = false;

export function setUpQueues() {
  find("queues-index", HTMLSelectElement).addEventListener("change", () => {
    chosen = true;
    draw();
  });
}

/** @param {Status} status */
export function showQueues(status) {
  const select = find("queues-index", HTMLSelectElement);
  offer(select, Object.keys(status.indexes).sort());
  const [worst] = troubleFirst(status);
  if (worst && !chosen && urgency(status.indexes[worst]) < urgency(status.indexes[select.value])) select.value = worst;
  draw();
}

function draw() {
  const index = find("queues-index", HTMLSelectElement).value;
  update(index, null, async () => {
    if (!index) return [empty("No queues yet.")];
    /** @type {QueueRow[]} */
    const queues = await get("queues", { index });
    // The document lane comes first. The lane of re-reads is shown only while it has work.
    const isWork = (/** @type {QueueRow} */ q) => q.group !== queues[0].group || q.topic !== queues[0].topic;
    return [
      // A phone's picker may be too narrow for the name.
      h("p", { class: "narrow" }, h("a", { href: addressOf(index) }, index)),
      table(
        [["Queue"], ["Consumer"], ["Undispatched", "number wide"], ["Unpulled", "number wide"], ["In flight", "number"], ["Lag", "number"]],
        queues.filter((q) => !isWork(q) || q.appended > q.finished).map((q) => [
          `${isWork(q) ? "re-read " : ""}${q.queue}`,
          [q.owner || h("span", { class: "error" }, "none"), q.throttled && h("small", {}, "held by flow control")],
          count(q.appended - q.dispatched), count(q.dispatched - q.pulled), count(q.pulled - q.finished), span(q.lag_seconds),
        ])),
    ];
  });
}
