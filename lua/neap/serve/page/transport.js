// Run, pause, step and speed.
import { findAs, keyedList, make, setText } from "./dom.js";
import { bindControl } from "./controls.js";
import { setIcon } from "./icons.js";
import { command, runOrPause, subscribe } from "./store.js";

const SPEEDS = [0.02, 0.05, 0.1, 0.25, 0.5, 1, 2, 4, 16];
const UNLIMITED = 0;
const run = findAs("run", HTMLButtonElement);
const step = findAs("step", HTMLButtonElement);
const next = findAs("next", HTMLButtonElement);
const speed = findAs("speed", HTMLSelectElement);

run.onclick = runOrPause;
step.onclick = () => command("step");
next.onclick = () => command("next");

const showSpeed = bindControl(speed, (text) => command("speed", { speed: Number(text) }));
const showSpeeds = keyedList(speed, Number, (/** @type {number} */ value) => ({
  element: make("option", { value: String(value) }, value === UNLIMITED ? "Max" : `${value}×`),
}));

subscribe((state) => {
  setIcon(run, state.running ? "pause" : "play");
  setText(run.lastChild ?? run, state.running ? "Pause" : "Run");
  run.disabled = step.disabled = next.disabled = speed.disabled = !state.started;
  showSpeeds([...[...new Set([...SPEEDS, state.speed || 1])].sort((a, b) => a - b), UNLIMITED]);
  showSpeed(String(state.speed));
});
