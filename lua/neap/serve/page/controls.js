// Inputs whose value both the user and the server change.

const REFUSAL_MILLISECONDS = 4000;

/**
 * The server's value shows, except while the user is changing it or the change is on its way. Enter or leaving the input
 * commits a change, and Escape drops it. If `commit` gives false, it was refused, and what was typed stays to be corrected.
 * @param {HTMLInputElement | HTMLSelectElement} control
 * @param {(text: string) => Promise<unknown>} commit
 * @param {() => void} [forget] hides a refusal: on Escape, or a while after the input was left, so that it can be read
 * @returns {(text: string) => void} takes the server's value
 */
export function bindControl(control, commit, forget) {
  const box = control instanceof HTMLInputElement && control.type === "checkbox" ? control : undefined;
  const typed = control.type === "text" || control.type === "number";
  let value = "";
  let editing = false;
  let pending = 0;

  function show() {
    if (editing || pending) return;
    if (box) box.checked = value === "true";
    else if (control.value !== value) {
      // Text that is selected, to be typed over, stays so as it changes.
      const input = control instanceof HTMLInputElement && typed ? control : undefined;
      control.value = value;
      if (input && document.activeElement === input) input.select();
    }
  }
  async function submit() {
    if (!editing || !control.reportValidity()) return;
    editing = false;
    pending++;
    const text = box ? String(box.checked) : control.value;
    const refused = (await commit(text)) === false;
    pending--;
    // What the server last said is from before the change.
    if (!refused) value = text;
    editing ||= refused && typed && document.activeElement === control;
    show();
  }
  function drop() {
    editing = false;
    show();
  }

  control.addEventListener("input", () => (editing = true));
  control.addEventListener("change", submit);
  control.addEventListener("blur", () => {
    drop();
    if (forget) setTimeout(() => document.activeElement === control || forget(), REFUSAL_MILLISECONDS);
  });
  // A slider that is let go where it was taken has no change event.
  if (control.type === "range") control.addEventListener("pointerup", () => setTimeout(submit));
  /** @type {HTMLElement} */ (control).addEventListener("keydown", ({ key }) => {
    if (key === "Escape") {
      drop();
      forget?.();
    }
    if (key === "Enter" && typed) submit();
  });
  return (text) => {
    value = text;
    show();
  };
}
