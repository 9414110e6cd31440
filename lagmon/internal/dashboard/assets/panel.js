// A part of the page that has a request of its own, so that a slow one holds no other up.

import { Locked, storedToken } from "./api.js";
import { empty, failure, show } from "./dom.js";
import { lockedNotice } from "./token.js";

const retryMillis = 3000;
const lockedRetryMillis = 30_000;
/** A panel rests this many times as long as its request took, so that a costly one does not load the servers. */
const restFactor = 5;

/**
 * Makes the function that keeps an element up to date, which is to be called at least once a second. It loads the
 * content when that is older than maxAgeMillis, or when the subject, the version or the token has changed. The content
 * for one subject is never shown for another.
 * @param {string} id
 * @param {number} maxAgeMillis
 * @returns {(subject: unknown, version: unknown, load: () => Promise<import("./dom.js").Child[]>) => Promise<void>}
 */
export function panel(id, maxAgeMillis) {
  let latest = { subject: "", version: "", dueAt: 0, loading: false };
  return async (subject, version, load) => {
    const turn = { subject: JSON.stringify(subject), version: JSON.stringify([version, storedToken()]), dueAt: 0, loading: true };
    if (turn.subject !== latest.subject) show(id, empty("Loading…"));
    else if (latest.loading || (turn.version === latest.version && Date.now() < latest.dueAt)) return;
    latest = turn;
    const began = Date.now();
    let content;
    let rest = maxAgeMillis;
    try {
      content = await load();
    } catch (error) {
      [content, rest] = error instanceof Locked ? [[lockedNotice()], lockedRetryMillis] : [[failure(error)], retryMillis];
    }
    turn.loading = false;
    turn.dueAt = Date.now() + Math.max(rest, restFactor * (Date.now() - began));
    if (turn === latest) show(id, ...content);
  };
}
