// The icons, as strokes on a square of 16 units.
import { make } from "./dom.js";

/** @type {Record<string, string>} */
const PATHS = {
  back: "M12.5 3.5v9L6 8zM3.5 3.5v9",
  clock: "M8 2.5a5.5 5.5 0 1 0 0 11 5.5 5.5 0 0 0 0-11M8 5v3.2l2 1.3",
  close: "M4 4l8 8M12 4l-8 8",
  dice: "M4 2.5h8a1.5 1.5 0 0 1 1.5 1.5v8a1.5 1.5 0 0 1-1.5 1.5H4A1.5 1.5 0 0 1 2.5 12V4A1.5 1.5 0 0 1 4 2.5M5.5 5.5h.1M8 8h.1M10.5 10.5h.1",
  download: "M8 2.5V10M5 7.2l3 3 3-3M3 13.2h10",
  fit: "M2.5 6V2.5H6M10 2.5h3.5V6M13.5 10v3.5H10M6 13.5H2.5V10",
  follow: "M3 8h10M9.5 4.5 13 8l-3.5 3.5",
  keys: "M1.5 4h13v8h-13zM4.5 6.7h.1M8 6.7h.1M11.5 6.7h.1M5.5 9.5h5",
  latest: "M3 4l4 4-4 4M8.5 4l4 4-4 4",
  left: "M10 3.5 5.5 8l4.5 4.5",
  minus: "M3.5 8h9",
  next: "M8 2v7M5 6.3l3 3 3-3M8 13h.1",
  pause: "M5 3.5v9h.8v-9zM10.2 3.5v9h.8v-9z",
  play: "M4.5 3v10l8-5z",
  plus: "M3.5 8h9M8 3.5v9",
  restart: "M3.2 6A5.2 5.2 0 1 1 3 9.5M2.8 2.7v3.5h3.5",
  right: "M6 3.5 10.5 8 6 12.5",
  step: "M3.5 3.5v9L10 8zM12.5 3.5v9",
};
const SVG = "http://www.w3.org/2000/svg";

/** Puts an icon at the start of a button, in the place of any that it has.
 * @param {HTMLElement} button @param {string} name */
export function setIcon(button, name) {
  const old = button.querySelector("svg");
  if (old && button.dataset.icon === name) return;
  const icon = document.createElementNS(SVG, "svg");
  icon.setAttribute("viewBox", "0 0 16 16");
  icon.ariaHidden = "true";
  icon.appendChild(document.createElementNS(SVG, "path")).setAttribute("d", PATHS[name]);
  button.dataset.icon = name;
  old?.remove();
  button.prepend(icon);
}

/** @param {string} name @param {string} label @param {() => void} onclick */
export function iconButton(name, label, onclick) {
  const button = make("button", { type: "button", className: "quiet small", title: label, ariaLabel: label, onclick });
  setIcon(button, name);
  return button;
}

for (const button of document.querySelectorAll("button")) if (button.dataset.icon) setIcon(button, button.dataset.icon);
