// The page's own addresses. They are in the fragment, so that no document's id is in a link's request.

/** @param {string} index @param {string} [id] */
export const addressOf = (index, id) => `#${new URLSearchParams(id ? { index, id } : { index })}`;

/** The index is empty on the overview, and the id while no document is chosen. */
export function currentRoute() {
  const parts = new URLSearchParams(location.hash.slice(1));
  return { index: parts.get("index") ?? "", id: parts.get("id") ?? "" };
}
