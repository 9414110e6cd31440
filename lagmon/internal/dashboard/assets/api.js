// Calls to the HTTP API. Routes are relative to the page, so that a proxy may serve it under a prefix.

const usualTimeoutMillis = 10_000;
/** Covers the 30 seconds after which the server gives up a comparison or an explanation. */
export const longTimeoutMillis = 35_000;

/** A Locked error is the answer to a request without the right token. */
export class Locked extends Error {}

/** The token is kept for this tab only. */
export const storedToken = () => sessionStorage.getItem("token");

/**
 * @param {string} route
 * @param {RequestInit} request
 * @param {string | null} token
 */
async function send(route, request, token = storedToken()) {
  const response = await fetch(`v1/${route}`, { ...request, headers: token ? { Authorization: `Bearer ${token}` } : {} });
  if (response.ok) return response;
  if (response.status === 401) {
    if (token === storedToken()) sessionStorage.removeItem("token"); // the server has another one by now
    throw new Locked("This needs the token.");
  }
  const reply = await response.json().catch(() => ({}));
  throw new Error(reply.error ?? `The server answered ${response.status}.`);
}

/**
 * @template Reply
 * @param {string} route
 * @param {Record<string, string>} query
 * @returns {Promise<Reply>}
 */
export async function get(route, query = {}, timeoutMillis = usualTimeoutMillis) {
  return (await send(`${route}?${new URLSearchParams(query)}`, { signal: AbortSignal.timeout(timeoutMillis) })).json();
}

/**
 * @template Reply
 * @param {string} route
 * @param {object} body
 * @returns {Promise<Reply>}
 */
export async function post(route, body = {}) {
  return (await send(route, { method: "POST", body: JSON.stringify(body), signal: AbortSignal.timeout(usualTimeoutMillis) })).json();
}

/**
 * Posts to a route that answers with a line of JSON at a time, for as long as it takes.
 * @template Line
 * @param {string} route
 * @param {object} body
 * @param {(line: Line) => void} take
 */
export async function follow(route, body, take) {
  const response = await send(route, { method: "POST", body: JSON.stringify(body) });
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = ""; reader;) {
    const { value } = await reader.read();
    if (value === undefined) return;
    const lines = (rest + value).split("\n");
    rest = lines.pop() ?? "";
    for (const line of lines) take(JSON.parse(line));
  }
}

/** Stores a token if the server accepts it, and otherwise throws. @param {string} text */
export async function tryToken(text) {
  // A header holds bytes, and not characters.
  const token = String.fromCharCode(...new TextEncoder().encode(text));
  await send("access", { signal: AbortSignal.timeout(usualTimeoutMillis) }, token);
  sessionStorage.setItem("token", token);
}
