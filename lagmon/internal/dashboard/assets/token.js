// The dialog that asks for the token.

import { get, Locked, tryToken } from "./api.js";
import { failure, find, h, onClick, show } from "./dom.js";

/** @param {() => void} unlocked */
export function setUpToken(unlocked) {
  const dialog = find("unlock", HTMLDialogElement);
  const input = find("token", HTMLInputElement);
  find("unlock-form", HTMLFormElement).addEventListener("submit", async (event) => {
    event.preventDefault();
    show("unlock-error");
    try {
      await tryToken(input.value.trim());
    } catch (error) {
      show("unlock-error", failure(error instanceof Locked ? "The token is wrong." : error));
      return input.select();
    }
    dialog.close("yes");
    unlocked();
  });
  dialog.addEventListener("close", () => {
    input.value = "";
    show("unlock-error");
  });
  onClick(dialog, "cancel", () => dialog.close());
  onClick(document.body, "unlock", ask);
}

/** @returns {Promise<boolean>} */
function ask() {
  const dialog = find("unlock", HTMLDialogElement);
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes"), { once: true }));
}

/** Asks for the token if guarded routes need it. It gives false if the user declines. */
export async function ensureAccess() {
  try {
    await get("access");
    return true;
  } catch (error) {
    if (error instanceof Locked) return ask();
    throw error;
  }
}

/** Stands in for what only the token may show. */
export const lockedNotice = () => h("p", { class: "actions empty" },
  "This needs the token.", h("button", { type: "button", "data-action": "unlock" }, "Enter the token"));
