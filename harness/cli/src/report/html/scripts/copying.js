// The buttons that copy a command.

const CONFIRMATION_MS = 1500;

/**
 * @param {HTMLElement} button
 * @param {Element} text
 */
async function copy(button, text) {
  try {
    await navigator.clipboard.writeText(text.textContent ?? "");
    button.textContent = "Copied";
  } catch {
    // Browsers withhold the clipboard from a page that is served over plain HTTP.
    getSelection()?.selectAllChildren(text);
    button.textContent = "Selected";
  }
  setTimeout(() => (button.textContent = "Copy"), CONFIRMATION_MS);
}

export function enableCopying() {
  addEventListener("click", ({ target }) => {
    if (
      target instanceof HTMLElement &&
      target.matches(".copyable > button") &&
      target.previousElementSibling
    ) {
      copy(target, target.previousElementSibling);
    }
  });
}
