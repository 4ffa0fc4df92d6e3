// The keys that work anywhere on the page, and the dialog that lists them.
import { showPanel } from "./dock.js";
import { find, findAs, make } from "./dom.js";
import { restart } from "./params.js";
import { isOnline, select } from "./store.js";

const dialog = findAs("keys", HTMLDialogElement);

/** @param {string} id */
const press = (id) => () => isOnline() && find(id).click();

function filter() {
  showPanel("entities");
  find("filter").focus();
}

/** @type {{ keys?: string[], shown: string, does: string, act?: (key: string) => unknown }[]} */
const KEYS = [
  { keys: [" "], shown: "Space", does: "Run or pause", act: press("run") },
  { keys: ["."], shown: ".", does: "Step a tick", act: press("step") },
  { keys: ["n"], shown: "N", does: "Step a system", act: press("next") },
  { keys: [","], shown: ",", does: "Go back a tick", act: press("back") },
  { keys: ["Shift+r"], shown: "Shift R", does: "Restart", act: restart },
  { keys: ["+", "="], shown: "+", does: "Zoom in", act: press("zoom-in") },
  { keys: ["-"], shown: "−", does: "Zoom out", act: press("zoom-out") },
  { keys: ["f"], shown: "F", does: "Fit the picture", act: press("fit") },
  { keys: ["v"], shown: "V", does: "Go to the picture", act: () => find("picture").focus() },
  { shown: "← ↑ ↓ →", does: "In the picture: pan, finely with Shift" },
  { shown: "Enter", does: "In the picture: select what is in the middle" },
  { keys: ["i"], shown: "I", does: "Go to the selection", act: () => find("selected").focus() },
  { keys: ["escape"], shown: "Esc", does: "Leave an input as it was, or deselect", act: () => select(undefined) },
  {
    keys: ["1", "2", "3"],
    shown: "1 2 3",
    does: "Metrics, entities, systems",
    act: (key) => find("tabs").querySelectorAll("button")[Number(key) - 1].click(),
  },
  { keys: ["/"], shown: "/", does: "Filter the entities", act: filter },
  { keys: ["?"], shown: "?", does: "Show these keys", act: () => dialog.showModal() },
];

for (const { shown, does } of KEYS) {
  const caps = shown.split(" ").map((cap) => make("kbd", {}, cap));
  find("key-list").append(make("dt", {}, ...caps), make("dd", {}, does));
}
find("show-keys").onclick = () => dialog.showModal();

/** Whether the element with the focus has its own use for the key.
 * @param {KeyboardEvent} event */
function isTaken({ target, key }) {
  if (!(target instanceof Element)) return false;
  if (target.matches("select, input:not([type=range], [type=checkbox])")) return true;
  return key === " " && target.matches("button, [type=checkbox]");
}

addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (isTaken(event)) {
    if (event.key !== "Escape") return;
    event.preventDefault();
    return /** @type {HTMLElement} */ (event.target).blur();
  }
  if (dialog.open || find("downloads").matches(":popover-open")) return;
  const key = (event.shiftKey && /^[a-z]$/i.test(event.key) ? "Shift+" : "") + event.key.toLowerCase();
  const act = KEYS.find(({ keys }) => keys?.includes(key))?.act;
  if (!act) return;
  event.preventDefault();
  act(key);
});

// A button that was clicked gives up the focus, so that Space still runs and pauses.
addEventListener("click", ({ detail }) => {
  const focused = document.activeElement;
  if (detail > 0 && focused instanceof HTMLButtonElement && !focused.closest("tbody, dialog")) focused.blur();
});
