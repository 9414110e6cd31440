// The dialog that asks before an action.

import { find, onClick, show } from "./dom.js";
import { ensureAccess } from "./token.js";

export function setUpConfirmation() {
  const dialog = find("confirm", HTMLDialogElement);
  onClick(dialog, "cancel", () => dialog.close());
  onClick(dialog, "confirm", () => dialog.close("yes"));
}

/**
 * Asks for the token if it is needed, and then for a confirmation. It gives null if the user declines either.
 * @param {{title: string, text: string, button: string, option?: string}} question option labels a checkbox.
 * @returns {Promise<{option: boolean} | null>}
 */
export async function confirmAction({ title, text, button, option }) {
  const dialog = find("confirm", HTMLDialogElement);
  if (!(await ensureAccess()) || dialog.open) return null;
  const checkbox = find("confirm-option", HTMLInputElement);
  checkbox.checked = false;
  find("confirm-choice", HTMLElement).hidden = !option;
  show("confirm-title", title);
  show("confirm-text", text);
  show("confirm-label", option);
  show("confirm-yes", button);
  dialog.returnValue = "";
  dialog.showModal();
  await new Promise((resolve) => dialog.addEventListener("close", resolve, { once: true }));
  return dialog.returnValue === "yes" ? { option: checkbox.checked } : null;
}
