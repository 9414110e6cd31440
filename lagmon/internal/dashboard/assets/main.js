import { get, post } from "./api.js";
import { setUpCharts } from "./charts.js";
import { setUpConfirmation } from "./confirm.js";
import { failure, find, onClick, show } from "./dom.js";
import { clock } from "./format.js";
import { setUpIndexPage, showIndexHeadline } from "./index-page.js";
import { showIndexes } from "./indexes.js";
import { showHeadline, showOverview } from "./overview.js";
import { setUpParked } from "./parked.js";
import { setUpQueues, showQueues } from "./queues.js";
import { currentRoute } from "./route.js";
import { ensureAccess, setUpToken } from "./token.js";
import { setUpTraceCard, showTraceCard } from "./trace-card.js";

const updateMillis = 1000;
const longHistoryMillis = 10_000;

/** Is null while Tailrace does not answer, and undefined before the first attempt. @type {Status | null | undefined} */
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

/** Shows the last status on the page that the address names. */
function draw() {
  const { index } = currentRoute();
  find("overview", HTMLElement).hidden = Boolean(index);
  find("index-page", HTMLElement).hidden = !index;
  if (status === undefined) return;
  find("connection", HTMLElement).dataset.state = status ? "ok" : "stalled";
  show("connection", status ? "Live" : "Not connected");
  document.querySelector("main")?.classList.toggle("stale", !status);
  if (!status) {
    // The last answer must not go on looking like the present.
    const sentence = `Tailrace ${answeredAt ? `has not answered since ${clock(answeredAt)}` : "does not answer"}. This page keeps trying.`;
    showHeadline("unknown", null, sentence);
    showIndexHeadline(index, "unknown", [sentence]);
    document.title = "not connected · Tailrace";
    return;
  }
  show("version", status.version);
  if (index) return showIndexPage(status, index);
  showOverview(status);
  showIndexes(status);
  showQueues(status);
  showParked(status, "");
  showTraceCard(status);
}

async function updateStatus() {
  status = await get("status").catch(() => null);
  if (status) answeredAt = Date.now();
  draw();
}

async function updateHistory() {
  const range = /** @type {HTMLInputElement} */ (document.querySelector("#range :checked"));
  if (currentRoute().index || (range.value.endsWith("h") && Date.now() - historyAt < longHistoryMillis)) return;
  historyAt = Date.now();
  // draw reports a server that does not answer.
  const history = await get("history", { range: range.value }).catch(() => null);
  if (history && range.checked) drawHistory(history);
}

/** @param {() => Promise<void>} update */
async function keepUpdating(update) {
  try {
    if (!document.hidden) await update();
  } finally {
    setTimeout(keepUpdating, updateMillis, update);
  }
}

/** @param {HTMLButtonElement} button @param {MouseEvent} event */
async function resume({ value: stage }, event) {
  if (event.detail > 1) return; // by the second click, the next stage's button may be under the pointer
  show("refusal");
  try {
    if (await ensureAccess()) await post(`resume/${stage}`).then(updateStatus);
  } catch (error) {
    show("refusal", failure(error));
  }
}

/** Takes the reader, and the keyboard, to what the new address names. */
function navigate() {
  draw();
  const { index, id } = currentRoute();
  const card = find(id ? "document" : index ? "index-summary" : "summary", HTMLElement);
  if (card.contains(document.activeElement) && id) return; // the id has just been typed there
  card.focus({ preventScroll: true });
  if (id) card.scrollIntoView({ block: "nearest" });
  else scrollTo(0, 0);
}

setUpTheme();
const drawHistory = setUpCharts();
const showParked = setUpParked("parked");
const showIndexPage = setUpIndexPage();
setUpQueues();
setUpTraceCard();
setUpConfirmation();
setUpToken(draw);
find("range", HTMLElement).addEventListener("change", () => {
  historyAt = 0;
  updateHistory();
});
find("filter", HTMLInputElement).addEventListener("input", () => status && showIndexes(status));
onClick(find("resume", HTMLElement), "resume", resume);
addEventListener("hashchange", navigate);

draw();
await updateStatus();
for (const update of [updateStatus, updateHistory]) keepUpdating(update);
