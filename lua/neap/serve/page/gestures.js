// Panning, zooming and picking in the picture, by pointer and by keyboard.
import { get, messageOf } from "./api.js";
import { find } from "./dom.js";
import { notify } from "./notices.js";
import { canvas, fit, hiddenViews, pan, pointAt, zoom } from "./picture.js";
import { select } from "./store.js";

// Distances are in CSS pixels.
const DRAG_AFTER = 4;
const REACH = { pointer: 6, keyboard: 24 };
const ARROW_STEP = 40;
const WHEEL_LINE = 16;
const WHEEL_TO_DOUBLE = 300;
const ZOOM_STEP = 1.5;
/** @type {Record<string, [number, number] | undefined>} */
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

/** @param {MouseEvent} event @returns {[number, number]} */
const fromMiddle = (event) => [event.offsetX - canvas.clientWidth / 2, event.offsetY - canvas.clientHeight / 2];

/** @param {number} right @param {number} down @param {number} reach */
function pick(right, down, reach) {
  const point = pointAt(right, down);
  if (!point) return;
  const query = { x: point.x, y: point.y, radius: reach * point.unit, hide: hiddenViews() };
  get("pick", query).then(select, (error) => notify(messageOf(error), "error"));
}

/** @type {{ x: number, y: number, dragged: boolean } | undefined} */
let press;

canvas.onpointerdown = (event) => {
  if (event.button !== 0 || !event.isPrimary) return;
  press = { x: event.clientX, y: event.clientY, dragged: false };
  canvas.setPointerCapture(event.pointerId);
  canvas.classList.add("pointed");
};
canvas.onpointermove = ({ clientX: x, clientY: y, isPrimary }) => {
  if (!press || !isPrimary || (!press.dragged && Math.hypot(x - press.x, y - press.y) < DRAG_AFTER)) return;
  pan(press.x - x, press.y - y);
  press = { x, y, dragged: true };
  canvas.classList.add("dragged");
};
canvas.onpointerup = (event) => {
  if (press && !press.dragged) pick(...fromMiddle(event), REACH.pointer);
};
canvas.onlostpointercapture = () => {
  press = undefined;
  canvas.classList.remove("dragged");
};

canvas.addEventListener(
  "wheel",
  (event) => {
    event.preventDefault();
    const distance = event.deltaY * (event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : WHEEL_LINE);
    zoom(2 ** (-distance / WHEEL_TO_DOUBLE), ...fromMiddle(event));
  },
  { passive: false },
);

canvas.onkeydown = (event) => {
  const arrow = ARROWS[event.key];
  if (event.altKey || event.metaKey || (!arrow && event.key !== "Enter")) return;
  event.preventDefault();
  canvas.classList.remove("pointed");
  const step = event.shiftKey ? ARROW_STEP / 8 : ARROW_STEP;
  if (arrow) pan(arrow[0] * step, arrow[1] * step);
  else pick(0, 0, REACH.keyboard);
};

canvas.onblur = () => canvas.classList.remove("pointed");

find("zoom-in").onclick = () => zoom(ZOOM_STEP);
find("zoom-out").onclick = () => zoom(1 / ZOOM_STEP);
find("fit").onclick = fit;
