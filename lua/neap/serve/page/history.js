// Going to an earlier tick, and back.
import { bindControl } from "./controls.js";
import { find, findAs, setText } from "./dom.js";
import { counted, megabytes, number } from "./format.js";
import { command, publish, store, subscribe } from "./store.js";

const scrubber = findAs("scrubber", HTMLInputElement);
const tick = findAs("tick", HTMLInputElement);
const back = findAs("back", HTMLButtonElement);
const latest = findAs("latest", HTMLButtonElement);
const note = find("history-note");

/** The tick last asked for, until the server has been told. @type {number | undefined} */
let wanted;
/** Whether that was by a key that moves forwards, which must not fall back to the snapshot that it started from. */
let onwards = false;
let dragging = false;

/** @param {State} state */
const shownTick = (state) => wanted ?? state.history.seeking ?? state.tick;

/** Goes to the nearest tick of the history. Of those asked for while a request is under way, the last is sent.
 * @param {number} to */
export async function seek(to, byKey = false) {
  if (!store.state) return;
  const { first, last } = store.state.history;
  const sending = wanted !== undefined;
  onwards = byKey && to > store.state.tick;
  wanted = Math.min(Math.max(Math.round(to), first), last);
  publish();
  if (sending) return;
  for (let sent; sent !== wanted;) await command("seek", { tick: (sent = wanted), onwards });
  wanted = undefined;
  publish();
}

scrubber.oninput = () => seek(scrubber.valueAsNumber, !dragging);
scrubber.onpointerdown = () => (dragging = true);
scrubber.onpointerup = scrubber.onpointercancel = () => (dragging = false);
// In the middle of a tick, back is to its start.
back.onclick = () => store.state && seek(shownTick(store.state) - (store.state.within ? 0 : 1));
latest.onclick = () => seek(Infinity);
const showTick = bindControl(tick, (text) => seek(Number(text)));

subscribe((state) => {
  const { first, last, bytes, budget, snapshots } = state.history;
  const now = shownTick(state);
  if (!dragging) Object.assign(scrubber, { min: first, max: last, value: now });
  showTick(String(now));
  scrubber.disabled = tick.disabled = first >= last;
  back.disabled = now <= first && !state.within;
  latest.disabled = now >= last;
  find("history").classList.toggle("past", now < last);

  const extent = first > 0 && first < last ? `${number(first)} to ${number(last)}` : `of ${number(last)}`;
  setText(note, state.history.note ?? extent);
  const kept = `${counted(snapshots, "snapshot")}, in ${megabytes(bytes)} of ${megabytes(budget)}.`;
  note.title = state.history.note ?? kept;
  scrubber.title = "Drag to an earlier tick. Running or editing from there drops the later ones.";
});
