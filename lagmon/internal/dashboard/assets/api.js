import { find } from "./dom.js";

const timeoutMillis = 10_000;

/**
 * Calls a route, relative to the page so that a proxy may serve it under a prefix.
 * @template Reply
 * @param {"GET" | "POST"} method
 * @param {string} route
 * @param {Record<string, string>} query
 * @returns {Promise<Reply>}
 */
export async function call(method, route, query = {}) {
  const token = sessionStorage.getItem("token");
  const response = await fetch(`v1/${route}?${new URLSearchParams(query)}`, {
    method,
    headers: token ? { Authorization: `Bearer ${token}` } : {},
    signal: AbortSignal.timeout(timeoutMillis),
  });
  if (response.status === 401) {
    find("unlock", HTMLFormElement).hidden = false;
    throw new Error(token ? "The token is wrong." : "This needs the token.");
  }
  if (response.ok) return response.json();
  const reply = await response.json().catch(() => ({}));
  throw new Error(reply.error ?? `The server answered ${response.status}.`);
}

/** Keeps the token for this tab only. @param {() => void} unlocked */
export function setUpToken(unlocked) {
  const form = find("unlock", HTMLFormElement);
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    // A header holds bytes, and one that the browser refuses would break every later call.
    const utf8 = new TextEncoder().encode(find("token", HTMLInputElement).value.trim());
    sessionStorage.setItem("token", String.fromCharCode(...utf8));
    form.reset();
    form.hidden = true;
    unlocked();
  });
}
