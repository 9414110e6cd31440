// An index's rule, and what `tailrace explain` says of it.

import { get, longTimeoutMillis } from "./api.js";
import { empty, h, withCode } from "./dom.js";
import { panel } from "./panel.js";

const updateRule = panel("rule", 5000);
const updateExplanation = panel("explanation", 5 * 60_000);
/** The last rule that was loaded. An explanation costs MySQL several queries, so it waits for that to change. */
let loaded = { index: "", yaml: "" };
let changes = 0;

/** @param {string} index */
export function showRule(index) {
  updateRule(index, null, async () => {
    /** @type {{index: string, yaml: string}} */
    const rule = await get("rule", { index });
    if (rule.index === loaded.index && rule.yaml !== loaded.yaml) changes++;
    loaded = rule;
    return [h("pre", {}, rule.yaml)];
  });
  updateExplanation(index, changes, async () => explanationView(await get("explain", { index }, longTimeoutMillis)));
}

/** @param {Explanation} explanation */
function explanationView({ mapping, queries, tables, warnings }) {
  return [
    ...(warnings ?? []).map(({ text, fix }) => h("p", { class: "warning" }, text, fix && ` To fix it: ${fix}`)),
    h("h3", {}, "How a change finds its documents"),
    ...(tables ?? []).map(({ table, text, lookups = [], cascades = [] }) => h("div", { class: "entry" },
      h("b", {}, table), h("p", {}, ...withCode(text)), ...lookups.flatMap(queryView), ...cascades.map((cascade) => h("p", {}, cascade.text)))),
    h("h3", {}, "Queries that build a batch of documents"),
    !queries?.length && empty("None, because each document is made from one row."),
    ...(queries ?? []).map((query) => h("div", { class: "entry" }, h("b", {}, query.entry), ...queryView(query))),
    h("h3", {}, "Mapping"),
    h("pre", {}, fieldLines("", mapping).join("\n")),
  ];
}

/** @param {Query} query */
function queryView({ sql, reads }) {
  const steps = (reads ?? []).map(({ table, index, scan }) =>
    (scan ? `all of ${table}` : index ? `${table} by its index ${index}` : `one entry of an index of ${table}`));
  return [h("pre", {}, sql), steps.length > 0 && h("p", { class: "muted" }, `It reads ${steps.join(", then ")}.`)];
}

/** Gives a line for each field of a mapping. @param {string} prefix @param {Mapping} mapping @returns {string[]} */
function fieldLines(prefix, mapping) {
  return Object.entries(mapping.properties ?? {}).flatMap(([name, field]) =>
    [`${prefix}${name}: ${JSON.stringify({ ...field, properties: undefined })}`, ...fieldLines(`${prefix}${name}.`, field)]);
}
