// The live picture. The server draws each frame; until the next comes, the last is moved to where the camera is.
import { getFrame } from "./api.js";
import { find, findAs, setText, showEmpty } from "./dom.js";
import { number } from "./format.js";
import { showRanges } from "./legend.js";
import { follow, store, subscribe } from "./store.js";

const FRAME_INTERVAL = 1000 / 30;
const RUN_PIXELS = 16;
const MOST_PIXELS = 2e6;
const LONGEST_SIDE = 4096;
const SCALES = { least: 1e-12, most: 1e9 };

export const canvas = findAs("picture", HTMLCanvasElement);
const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d", { alpha: false }));
const buffer = new OffscreenCanvas(1, 1);
const bufferContext = /** @type {OffscreenCanvasRenderingContext2D} */ (buffer.getContext("2d", { alpha: false }));
let pixels = new ImageData(1, 1);

/** The frame whose pixels those are. @type {FrameInfo | undefined} */
let frame;
/** Where the user has moved the camera. Until then the server fits each frame. @type {Camera | undefined} */
let moved;
/** The canvas's pixels to a CSS pixel. */
let density = 1;

/** The point of the world at this offset from the picture's middle, and the size of a pixel; both in CSS pixels.
 * @param {number} right @param {number} down */
export function pointAt(right, down) {
  const camera = moved ?? frame;
  if (!camera) return undefined;
  const unit = density / camera.scale;
  return { x: camera.x + right * unit, y: camera.y - down * unit, unit };
}

/** @param {Camera | undefined} camera */
function moveTo(camera) {
  moved = camera;
  paint();
  refresh();
}

export const fit = () => moveTo(undefined);

/** Moves the camera by CSS pixels. @param {number} right @param {number} down */
export function pan(right, down) {
  const to = pointAt(right, down);
  if (to) moveTo({ x: to.x, y: to.y, scale: density / to.unit });
}

/** Zooms about an offset from the middle. @param {number} factor */
export function zoom(factor, right = 0, down = 0) {
  const fixed = pointAt(right, down);
  if (!fixed) return;
  const scale = Math.min(Math.max((factor * density) / fixed.unit, SCALES.least), SCALES.most);
  moveTo({ x: fixed.x - (right * density) / scale, y: fixed.y + (down * density) / scale, scale });
}

export const hiddenViews = () => (store.hidden.size ? [...store.hidden] : undefined);

/** The arguments that ask the server for what shows. */
export const viewport = () => ({ width: canvas.width, height: canvas.height, ...moved, hide: hiddenViews() });

/** @param {{ x: number, y: number }} point @param {Camera} camera */
const place = (point, { x, y, scale }) => [
  canvas.width / 2 + (point.x - x) * scale,
  canvas.height / 2 - (point.y - y) * scale,
];

/** @param {FrameInfo} frame @param {Camera} camera */
function paintFrame(frame, camera) {
  const [width, height] = [(frame.width * camera.scale) / frame.scale, (frame.height * camera.scale) / frame.scale];
  const [x, y] = place(frame, camera);
  const [left, top] = [x - width / 2, y - height / 2];
  const offsets = [left, top, width - canvas.width, height - canvas.height];
  if (offsets.every((it) => Math.abs(it) < 0.01) && frame.width === canvas.width) {
    return context.putImageData(pixels, 0, 0);
  }
  Object.assign(buffer, { width: frame.width, height: frame.height });
  bufferContext.putImageData(pixels, 0, 0);
  context.fillStyle = frame.background;
  context.fillRect(0, 0, canvas.width, canvas.height);
  context.drawImage(buffer, left, top, width, height);
}

function paint() {
  if (!frame) return;
  const camera = moved ?? frame;
  const { scale } = camera;
  paintFrame(frame, camera);

  const { at, id } = store.selection ?? {};
  context.beginPath();
  if (at?.length === 2) {
    const [x, y] = place({ x: at[0] + 0.5, y: at[1] + 0.5 }, camera);
    const side = Math.max(scale, 4 * density) + 3 * density;
    context.rect(x - side / 2, y - side / 2, side, side);
  } else if (id !== undefined && frame.selected) {
    const [x, y] = place(frame.selected, camera);
    context.arc(x, y, (frame.selected.size * scale) / 2 + 6 * density, 0, 2 * Math.PI);
  }
  // Dark under light, to show on any colour.
  Object.assign(context, { strokeStyle: "#000a", lineWidth: 4.5 * density }).stroke();
  Object.assign(context, { strokeStyle: "#fff", lineWidth: 2 * density }).stroke();
}

/** @param {FrameInfo} info @param {Uint8Array} packed the mask and the RGB */
function takePixels({ width, height, background }, packed) {
  if (pixels.width !== width || pixels.height !== height) pixels = new ImageData(width, height);
  const words = new Uint32Array(pixels.data.buffer);
  const [red, green, blue] = [1, 3, 5].map((at) => parseInt(background.slice(at, at + 2), 16));
  words.fill(0xff000000 | (blue << 16) | (green << 8) | red);
  let from = Math.floor(words.length / RUN_PIXELS / 8) + 1;
  for (let run = 0; run * RUN_PIXELS < words.length; run++) {
    const end = (packed[run >> 3] >> (run & 7)) & 1 ? Math.min((run + 1) * RUN_PIXELS, words.length) : 0;
    for (let to = run * RUN_PIXELS; to < end; to++, from += 3) {
      words[to] = 0xff000000 | (packed[from + 2] << 16) | (packed[from + 1] << 8) | packed[from];
    }
  }
}

/** @param {string} [title] @param {string} [advice] @param {string} [code] */
function showInstead(title, advice, code) {
  showEmpty(find("no-picture"), title, advice, code);
  find("stage").classList.toggle("blank", title !== undefined);
}

const hasViews = () => Boolean(store.outline?.views.length);

const refresh = follow({
  wanted: (state) => hasViews() && [viewport(), store.selection?.id, state.outline, state.running],
  interval: FRAME_INTERVAL,
  continuous: true,
  async load() {
    const { info, packed } = await getFrame({ ...viewport(), selected: store.selection?.id });
    takePixels(info, packed);
    frame = info;
    paint();
    showInstead();
    showRanges(info.ranges);
    const thinned = `Showing ${number(info.drawn)} of ${number(info.marks)} marks. Pause to see all.`;
    setText(find("readout"), info.drawn < info.marks ? thinned : info.marks ? "" : "Nothing to draw at this tick.");
    canvas.dispatchEvent(new CustomEvent("frame", { detail: info }));
  },
  failed: (message) => showInstead("A view failed", message),
});

/** @type {Picked | undefined} */
let ringed;

subscribe(({ started }) => {
  const example = 'world:view { x = "Body.x", y = "Body.y" }';
  if (!started) showInstead("No world yet");
  else if (!hasViews()) showInstead("Nothing to draw", "There is no Position, grid or view. Declare a view:", example);
  if (ringed !== store.selection) paint();
  ringed = store.selection;
});

new ResizeObserver(([{ contentRect }]) => {
  const [width, height] = [Math.max(contentRect.width, 1), Math.max(contentRect.height, 1)];
  const before = density;
  density = Math.min(devicePixelRatio, Math.sqrt(MOST_PIXELS / width / height), LONGEST_SIDE / Math.max(width, height));
  canvas.width = Math.max(Math.round(width * density), 1);
  canvas.height = Math.max(Math.round(height * density), 1);
  moveTo(moved && { ...moved, scale: (moved.scale * density) / before });
}).observe(canvas);
