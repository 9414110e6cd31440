// Starts verify, resync and reindex, and shows their progress and their result.

import { follow } from "./api.js";
import { confirmAction } from "./confirm.js";
import { failure, find, h, onClick, show, withCode } from "./dom.js";
import { clock, count } from "./format.js";
import { addressOf, currentRoute } from "./route.js";

/** A browser opens six connections to a server, and each operation keeps one. */
const maxRunning = 3;

/** @type {Record<string, {button: string, text: string, option?: string}>} */
const questions = {
  verify: {
    button: "Verify", option: "Also repair the differences",
    text: "Tailrace reads every row from MySQL and compares it with the index. Closing this tab stops it.",
  },
  resync: {
    button: "Resync",
    text: "Tailrace copies every row into the live index again, and removes the documents that have no row. It goes on if you close this tab.",
  },
  reindex: {
    button: "Reindex",
    text: "Tailrace builds a new index beside the live one, and then moves the alias. The search engine needs room for both. " +
      "It goes on if you close this tab.",
  },
};

/** @typedef {{name: string, repair: boolean, running: boolean, at: number, update?: Update, outcome?: Outcome, error?: unknown}} Run */

/** The last operation that this tab has started on each index. @type {Map<string, Run>} */
const runs = new Map();

export function setUpOperations() {
  onClick(find("operations", HTMLElement), "operate", async (button) => {
    const { index } = currentRoute();
    if (runs.get(index)?.running) return;
    /** @type {Run} */
    const run = { name: button.value, repair: false, running: false, at: Date.now() };
    try {
      if ([...runs.values()].filter((each) => each.running).length >= maxRunning) {
        throw new Error(`This tab is following ${maxRunning} operations already. Wait for one of them to end.`);
      }
      const question = questions[run.name];
      const answer = await confirmAction({ title: `${question.button} ${index}?`, ...question });
      if (!answer) return;
      run.repair = answer.option;
      await carryOut(index, run);
    } catch (error) {
      run.error = error;
    }
    runs.set(index, Object.assign(run, { running: false, at: Date.now() }));
    showOperation();
  });
}

/** @param {string} index @param {Run} run */
async function carryOut(index, run) {
  runs.set(index, Object.assign(run, { running: true, at: Date.now() }));
  showOperation();
  await follow(run.name, run.repair ? { index, repair: true } : { index }, (/** @type {Update} */ update) => {
    if (update.error) throw new Error(update.error);
    run.outcome ??= update.outcome;
    run.update = update;
    showOperation();
  }).catch((error) => {
    if (!(error instanceof TypeError)) throw error; // that is how fetch reports a lost connection
  });
  if (!run.outcome) {
    throw new Error(`The connection was lost. ${run.name === "verify" ? "Start it again." : "If the work had begun, it goes on, and Jobs shows it."}`);
  }
}

export function showOperation() {
  const { index } = currentRoute();
  const run = runs.get(index);
  for (const button of find("operations", HTMLElement).children) button.ariaDisabled = String(Boolean(run?.running));
  if (!run) return show("operation");
  const how = run.running ? "began" : run.error ? "failed" : "ended";
  show("operation",
    h("h3", {}, `The ${run.name} ${how} at ${clock(run.at)}`),
    ...(run.error ? [failure(run.error)] : run.outcome ? result(run, run.outcome) : progress(run.update)));
}

/** @param {Update | undefined} update */
function progress({ phase, done = 0, total = 0, problem } = {}) {
  const rows = total > 0 && `${count(done)} of about ${count(Math.max(total, done))} rows`;
  return [
    h("progress", { value: done, max: Math.max(total, done, 1), "aria-label": "Progress" }),
    h("p", { class: "muted", "aria-live": "off" }, [phase, rows].filter(Boolean).join(", ") || "Starting"),
    problem && failure(problem),
  ];
}

/** @param {Run} run @param {Outcome} outcome */
function result({ name, repair }, outcome) {
  const { index, live, previous, parked, held_removals: held, held_reason: heldReason, examples = [] } = outcome;
  const command = name === "reindex" ? name : "resync";
  const sentences = [
    name === "verify" && findings(outcome, repair),
    name === "resync" && `${index} has been copied again.`,
    name === "reindex" && `The alias ${index} points to ${live}.`,
    name === "reindex" && previous && `Kept for a rollback, until \`tailrace reindex ${index} --prune\`: ${previous.join(", ")}.`,
    outcome.only_parked && "These documents are parked, so a repair would not help.",
    heldReason || (held > 0 && `The removal of ${count(held)} documents is held for your confirmation, because that is most of the index. ` +
      `If MySQL's address and tables are right, run \`tailrace ${command} ${index} --allow-deletes\`.`),
    parked > 0 && `Parked documents: ${count(parked)}.`,
  ];
  return [
    ...sentences.map((sentence) => sentence && h("p", {}, ...withCode(sentence))),
    examples.length > 0 && h("ul", { class: "examples", "aria-label": "Documents that differed" },
      ...examples.map(({ id, kind }) => h("li", {}, h("span", { class: "muted" }, `${kind} `), h("a", { href: addressOf(index, id) }, id)))),
  ];
}

/** @param {Outcome} outcome @param {boolean} repair */
function findings({ checked = 0, missing = 0, stale = 0, extra = 0, repaired = 0, remaining = 0, examples = [] }, repair) {
  const compared = `${count(checked)} ${checked === 1 ? "row" : "rows"} compared`;
  const differences = missing + stale + extra;
  if (differences === 0) return `${compared}, no difference.`;
  return `${compared}; ${count(missing)} missing, ${count(stale)} stale, ${count(extra)} extra` +
    `${repair ? `; ${count(repaired)} repaired, ${count(remaining)} remaining` : ""}.` +
    `${differences > examples.length ? ` These are the first ${examples.length}.` : ""}`;
}
