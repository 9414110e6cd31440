// Everything on the page is built from nodes and text, never from markup, so names and errors stay text.

/** @typedef {Node | string | false | null | undefined} Child */

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 * @param {...Child} children
 */
export function h(tag, attributes, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  for (const child of children) if (child) element.append(child);
  return element;
}

/**
 * @template {HTMLElement} T
 * @param {string} id
 * @param {new () => T} type
 */
export function find(id, type) {
  const element = document.getElementById(id);
  if (!(element instanceof type)) throw new Error(`the page has no #${id}`);
  return element;
}

/**
 * Sets an element's children. It changes only what differs, so focus, selection and scrolling survive an update.
 * An element with a data-key is only ever updated to one with the same key, so the focus cannot pass to another's control.
 * @param {string} id
 * @param {...Child} children
 */
export function show(id, ...children) {
  const focused = document.activeElement;
  patch(find(id, HTMLElement), h("div", {}, ...children));
  // Moving an element takes the focus from it.
  if (focused !== document.activeElement && focused instanceof HTMLElement && focused.isConnected) focused.focus({ preventScroll: true });
}

/** @param {Node} node */
const keyOf = (node) => (node instanceof Element ? node.getAttribute("data-key") : null);

/** @param {Element} live @param {Element} wanted */
function patch(live, wanted) {
  const children = [...wanted.childNodes];
  const byKey = Map.groupBy([...live.childNodes], keyOf);
  const pairs = children.map((child) => ({ child, old: byKey.get(keyOf(child))?.shift() }));
  for (const unused of [...byKey.values()].flat()) unused.remove();
  pairs.forEach(({ child, old }, i) => {
    const node = old ? update(old, child) : child;
    if (live.childNodes[i] !== node) live.insertBefore(node, live.childNodes[i] ?? null);
  });
}

/** Makes a node like another, and gives the one of the two that is then on the page. @param {ChildNode} old @param {ChildNode} wanted */
function update(old, wanted) {
  if (old.isEqualNode(wanted)) return old;
  if (!(old instanceof Element && wanted instanceof Element && old.tagName === wanted.tagName)) {
    old.replaceWith(wanted);
    return wanted;
  }
  for (const name of old.getAttributeNames()) if (!wanted.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of wanted.attributes) old.setAttribute(name, value);
  patch(old, wanted);
  return old;
}

/**
 * Handles the buttons with a data-action inside an element, whenever they appear.
 * @param {HTMLElement} host
 * @param {string} action
 * @param {(button: HTMLButtonElement, event: MouseEvent) => unknown} handle
 */
export function onClick(host, action, handle) {
  host.addEventListener("click", (event) => {
    if (event.target instanceof HTMLButtonElement && event.target.dataset.action === action) handle(event.target, event);
  });
}

/** Sets the choices of a picker, and keeps the chosen one. @param {HTMLSelectElement} select @param {string[]} names */
export function offer(select, names) {
  if (names.length === select.length && names.every((name, i) => name === select.options[i].value)) return;
  const chosen = select.value;
  select.replaceChildren(...names.map((name) => new Option(name, name, false, name === chosen)));
}

/**
 * @param {[title: string, classes?: string][]} columns
 * @param {(Child | Child[])[][]} rows
 * @param {string[]} [keys] of the rows, if they hold links and can change places
 */
export function table(columns, rows, keys) {
  const head = h("tr", {}, ...columns.map(([title, classes = ""]) => h("th", { scope: "col", class: classes }, title)));
  const body = rows.map((row, at) => h("tr", keys ? { "data-key": keys[at] } : {},
    ...row.map((cell, i) => h("td", { class: columns[i][1] ?? "" }, ...[cell].flat()))));
  return h("table", {}, h("thead", {}, head), h("tbody", {}, ...body));
}

/** @param {string} name @param {string} value @param {string} [unit] */
export const figure = (name, value, unit) => h("div", {}, h("dt", {}, name), h("dd", {}, value, unit && h("small", {}, ` ${unit}`)));

/** @param {string} state */
export const pill = (state) => h("span", { class: "pill", "data-state": state }, state);

/** Shows the `quoted` parts of a sentence as commands. @param {string} sentence */
export function withCode(sentence) {
  return sentence.split(/`(tailrace [^`]*)`/).map((part, i) => (i % 2 ? h("code", {}, part) : part));
}

/** @param {string} text */
export const empty = (text) => h("p", { class: "empty" }, text);

/** @param {unknown} error */
export const failure = (error) => h("p", { class: "error" }, error instanceof Error ? error.message : String(error));
