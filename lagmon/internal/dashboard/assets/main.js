import { call, setUpToken } from "./api.js";
import { setUpCharts } from "./charts.js";
import { setUpDocuments, showParked, showTrace } from "./documents.js";
import { failure, find, show } from "./dom.js";
import { clock } from "./format.js";
import { showIndexes, showQueues } from "./indexes.js";
import { showHeadline, showOverview } from "./overview.js";

const updateMillis = 1000;
const longHistoryMillis = 10_000;

/** @type {Status | undefined} */
let status;
let answeredAt = 0;
let historyAt = 0;

function setUpTheme() {
  const button = find("theme", HTMLButtonElement);
  const system = matchMedia("(prefers-color-scheme: dark)");
  const isDark = () => (localStorage.getItem("theme") ?? (system.matches ? "dark" : "light")) === "dark";
  const apply = () => {
    document.documentElement.dataset.theme = isDark() ? "dark" : "light";
    button.textContent = isDark() ? "Light" : "Dark";
    button.ariaLabel = `${button.textContent} theme`;
    historyAt = 0;
  };
  button.addEventListener("click", () => {
    localStorage.setItem("theme", isDark() ? "light" : "dark");
    apply();
  });
  system.addEventListener("change", apply);
  apply();
}

/** @param {boolean} live */
function showConnection(live) {
  find("connection", HTMLElement).dataset.state = live ? "ok" : "stalled";
  show("connection", live ? "Live" : "Not connected");
  document.querySelector("main")?.classList.toggle("stale", !live);
  if (live) return;
  // The last answer must not go on looking like the present.
  document.title = "not connected · Tailrace";
  showHeadline("unknown", null, `Tailrace ${answeredAt ? `has not answered since ${clock(answeredAt)}` : "does not answer"}. This page keeps trying.`);
}

async function updateStatus() {
  try {
    status = /** @type {Status} */ (await call("GET", "status"));
  } catch {
    return showConnection(false);
  }
  answeredAt = Date.now();
  showConnection(true);
  showOverview(status);
  showIndexes(status);
}

async function updateHistory() {
  const range = /** @type {HTMLInputElement} */ (document.querySelector("#range :checked"));
  if (range.value.endsWith("h") && Date.now() - historyAt < longHistoryMillis) return;
  historyAt = Date.now();
  // showConnection reports a server that does not answer.
  const history = await call("GET", "history", { range: range.value }).catch(() => null);
  if (history && range.checked) drawHistory(history);
}

/** Each panel has its own loop, so that a slow one holds no other up. @param {() => Promise<void>} update */
async function keepUpdating(update) {
  try {
    if (!document.hidden) await update();
  } finally {
    setTimeout(keepUpdating, updateMillis, update);
  }
}

setUpTheme();
const drawHistory = setUpCharts();
setUpDocuments();
setUpToken(showTrace);
find("range", HTMLElement).addEventListener("change", () => {
  historyAt = 0;
  updateHistory();
});
find("filter", HTMLInputElement).addEventListener("input", () => status && showIndexes(status));
find("queues-index", HTMLSelectElement).addEventListener("change", showQueues);
find("resume", HTMLElement).addEventListener("click", ({ target }) => {
  if (!(target instanceof HTMLButtonElement)) return;
  show("refusal");
  call("POST", `resume/${target.value}`).then(updateStatus, (error) => show("refusal", failure(error)));
});

await updateStatus();
for (const update of [updateStatus, updateHistory, showQueues, async () => status && showParked(status)]) keepUpdating(update);
