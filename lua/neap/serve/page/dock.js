// The tabs under the picture, and the divider that shares the height between them and it.
import { find } from "./dom.js";
import { publish, store } from "./store.js";

const PANELS = ["metrics", "entities", "systems"];
const PERCENT = { least: 10, first: 36, most: 80, step: 5 };
const divider = find("divider");

/** @param {string} chosen */
export function showPanel(chosen) {
  for (const name of PANELS) {
    Object.assign(find(`${name}-tab`), { ariaSelected: String(name === chosen), tabIndex: name === chosen ? 0 : -1 });
    find(name).hidden = name !== chosen;
  }
  store.panel = chosen;
  publish();
}

PANELS.forEach((name, index) => {
  const tab = find(`${name}-tab`);
  tab.onclick = () => showPanel(name);
  tab.onkeydown = ({ key }) => {
    if (key !== "ArrowLeft" && key !== "ArrowRight") return;
    showPanel(PANELS[(index + (key === "ArrowRight" ? 1 : PANELS.length - 1)) % PANELS.length]);
    find(`${store.panel}-tab`).focus();
  };
});

/** @param {number} percent */
function resize(percent) {
  const height = Math.min(Math.max(percent, PERCENT.least), PERCENT.most);
  divider.ariaValueNow = height.toFixed(1);
  find("dock").style.height = `${height}%`;
}

divider.addEventListener("pointerdown", (event) => divider.setPointerCapture(event.pointerId));
divider.addEventListener("pointermove", (event) => {
  const { bottom, height } = find("middle").getBoundingClientRect();
  if (divider.hasPointerCapture(event.pointerId)) resize((100 * (bottom - event.clientY)) / height);
});
divider.addEventListener("keydown", ({ key }) => {
  if (key === "ArrowUp") resize(Number(divider.ariaValueNow) + PERCENT.step);
  if (key === "ArrowDown") resize(Number(divider.ariaValueNow) - PERCENT.step);
});

resize(PERCENT.first);
showPanel(store.panel);
