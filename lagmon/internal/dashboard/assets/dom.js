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
 * @param {string} id
 * @param {...Child} children
 */
export function show(id, ...children) {
  patch(find(id, HTMLElement), h("div", {}, ...children));
}

/** @param {Element} live @param {Element} wanted */
function patch(live, wanted) {
  const children = [...wanted.childNodes];
  children.forEach((child, i) => {
    const old = live.childNodes[i];
    if (!old) live.append(child);
    else if (old.isEqualNode(child)) return;
    else if (old instanceof Element && child instanceof Element && old.tagName === child.tagName) {
      for (const name of old.getAttributeNames()) if (!child.hasAttribute(name)) old.removeAttribute(name);
      for (const { name, value } of child.attributes) old.setAttribute(name, value);
      patch(old, child);
    } else old.replaceWith(child);
  });
  while (live.childNodes.length > children.length) live.lastChild?.remove();
}

/**
 * @param {[title: string, classes?: string][]} columns
 * @param {(Child | Child[])[][]} rows
 */
export function table(columns, rows) {
  const head = h("tr", {}, ...columns.map(([title, classes = ""]) => h("th", { scope: "col", class: classes }, title)));
  const body = rows.map((row) => h("tr", {}, ...row.map((cell, i) => h("td", { class: columns[i][1] ?? "" }, ...[cell].flat()))));
  return h("table", {}, h("thead", {}, head), h("tbody", {}, ...body));
}

/** Shows the `quoted` parts of a sentence as commands. @param {string} sentence */
export function withCode(sentence) {
  return sentence.split(/`(tailrace [^`]*)`/).map((part, i) => (i % 2 ? h("code", {}, part) : part));
}

/** @param {string} text */
export const empty = (text) => h("p", { class: "empty" }, text);

/** @param {unknown} error */
export const failure = (error) => h("p", { class: "error" }, error instanceof Error ? error.message : String(error));
