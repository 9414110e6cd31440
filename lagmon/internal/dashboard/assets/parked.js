// A list of parked documents, a page at a time.

import { get, post } from "./api.js";
import { empty, failure, find, h, onClick, show, table } from "./dom.js";
import { clock, count } from "./format.js";
import { panel } from "./panel.js";
import { addressOf } from "./route.js";
import { ensureAccess } from "./token.js";

const pageSize = 100;
/** The route takes no higher offset. One index has no more entries than that reaches. */
const maxOffset = 100_000;

/**
 * Makes the function that fills a card, for one index or, with an empty name, for all.
 * The card has the elements ID, ID-pages, ID-retry and ID-retried.
 * @param {string} id
 * @returns {(status: Status, index: string) => void}
 */
export function setUpParked(id) {
  const update = panel(id, 10_000);
  let shown = { index: "", total: 0, offset: 0 };

  const draw = () => {
    const { index, total, offset } = shown;
    find(`${id}-retry`, HTMLButtonElement).hidden = total === 0;
    show(`${id}-pages`, ...pager(offset, total));
    update([index, offset], total, async () => {
      if (total === 0) return [empty("None. Documents that cannot be built or written are listed here.")];
      /** @type {Parked[]} */
      const parked = await get("parked", { index, offset: String(offset), limit: String(pageSize) });
      return [table([["Document"], ["Reason"]], parked.map((item) => [
        [h("a", { href: addressOf(item.index, item.id) }, item.id), !index && h("small", {}, item.index)], item.reason,
      ]), parked.map((item) => addressOf(item.index, item.id)))];
    });
  };
  onClick(find(`${id}-pages`, HTMLElement), "turn", (button) => {
    shown.offset = Number(button.value);
    draw();
  });
  find(`${id}-retry`, HTMLButtonElement).addEventListener("click", async () => {
    const { index } = shown;
    try {
      if (!(await ensureAccess())) return;
      /** @type {{retried: number}} */
      const { retried } = await post("parked/retry", { index });
      show(`${id}-retried`, `Sent ${count(retried)} again at ${clock(Date.now())}.`);
    } catch (error) {
      show(`${id}-retried`, failure(error));
    }
  });
  return (status, index) => {
    const indexes = index ? [status.indexes[index]] : Object.values(status.indexes);
    // What both the live index and a new one have rejected is listed once.
    const total = indexes.reduce((sum, each) => sum + Math.max(each.parked, each.parked_in_new_index ?? 0), 0);
    if (index !== shown.index) show(`${id}-retried`);
    shown = { index, total, offset: index === shown.index ? Math.min(shown.offset, lastOffset(total)) : 0 };
    draw();
  };
}

/** @param {number} total */
const lastOffset = (total) => Math.min(Math.max(Math.ceil(total / pageSize) - 1, 0) * pageSize, maxOffset);

/** @param {number} offset @param {number} total */
function pager(offset, total) {
  if (total <= pageSize) return [];
  const last = lastOffset(total);
  /** @type {[string, number][]} */
  const turns = [["First", 0], ["Previous", Math.max(offset - pageSize, 0)], ["Next", Math.min(offset + pageSize, last)], ["Last", last]];
  const beyond = offset === last && total > last + pageSize ? "; the page of each index has the rest" : "";
  return [
    h("span", { class: "muted" }, `${count(offset + 1)} to ${count(Math.min(offset + pageSize, total))} of ${count(total)}${beyond}`),
    // A disabled button would drop the focus.
    ...turns.map(([name, to]) => h("button", { type: "button", "data-action": "turn", value: to, "aria-disabled": String(to === offset) }, name)),
  ];
}
