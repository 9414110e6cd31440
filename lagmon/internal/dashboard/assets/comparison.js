// A document as MySQL gives it, beside what the index holds. The server has compared them, and each value is JSON text
// that is never parsed here, because JavaScript would round a 64-bit integer.

import { empty, failure, h } from "./dom.js";
import { count } from "./format.js";

/** @type {Record<string, [state: string, label: string, meaning: string]>} */
const verdicts = {
  current: ["ok", "equal", "The document equals MySQL."],
  stale: ["stalled", "stale", "The document differs from MySQL."],
  missing: ["stalled", "missing", "MySQL has the row, and the index has no document."],
  extra: ["stalled", "extra", "The index has a document, and MySQL has no row that matches the rule."],
  duplicated: ["stalled", "duplicated", "The index holds this id more than once, under different routing values."],
  no_row: ["unknown", "absent", "MySQL has no row with this id that matches the rule, and the index has no such document."],
};

/** @param {Comparison} comparison */
export const needsRepair = ({ document, parked }) => Boolean(parked) || (document !== "current" && document !== "no_row");

/** @param {Comparison} comparison */
export function comparisonView(comparison) {
  const { id, document, parked, rejection, fields, differing, omitted } = comparison;
  const [state, label, meaning] = verdicts[comparison.duplicated ? "duplicated" : document];
  const rank = (/** @type {Field} */ field) => (field.differs ? 0 : field.ignored ? 1 : 2);
  const counted = document === "stale" && !rejection ? ` Fields that differ: ${count(differing)}.` : "";
  return [
    h("p", { class: "actions verdict" },
      h("b", {}, id), h("span", { class: "pill", "data-state": state }, label), h("span", {}, meaning + counted),
      needsRepair(comparison) && h("button", { type: "button", class: "primary", "data-action": "repair" }, "Repair")),
    parked && failure(`Parked: ${parked}`),
    rejection && rejection !== parked && failure(`No document can be built from the row: ${rejection}`),
    fields.length > 0 && h("div", { class: "scroll", tabindex: 0, role: "group", "aria-label": "Fields", "data-key": "fields" }, h("table", {},
      h("thead", {}, h("tr", {}, ...["Field", "MySQL gives", "The index holds"].map((title) => h("th", { scope: "col" }, title)))),
      h("tbody", {}, ...fields.toSorted((a, b) => rank(a) - rank(b)).map(row)))),
    omitted > 0 && empty(`The document is large, so ${count(omitted)} more fields are not shown. Those that differ come first.`),
  ];
}

/** @param {Field} field */
function row({ path, mysql, index, differs, ignored, cut }) {
  const remarks = [differs && "differs", ignored && "not counted as a difference", cut && "shown in part"].filter(Boolean);
  return h("tr", { class: differs ? "differs" : "" },
    h("td", {}, path, remarks.length > 0 && h("small", {}, remarks.join(", "))),
    h("td", { class: "value" }, ...value(mysql, differs ? index : null)),
    h("td", { class: "value" }, ...value(index, differs ? mysql : null)));
}

/** Marks the part of a value in which it departs from the other. @param {string | null} text @param {string | null} other */
function value(text, other) {
  if (text === null) return [h("i", { class: "muted" }, "absent")];
  if (other === null) return [text];
  const [ours, theirs] = [[...text], [...other]];
  const shorter = Math.min(ours.length, theirs.length);
  let head = 0;
  let tail = 0;
  while (head < shorter && ours[head] === theirs[head]) head++;
  while (head + tail < shorter && ours.at(-1 - tail) === theirs.at(-1 - tail)) tail++;
  const end = ours.length - tail;
  return [ours.slice(0, head).join(""), end > head && h("mark", {}, ours.slice(head, end).join("")), ours.slice(end).join("")];
}
