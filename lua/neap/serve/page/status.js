// The script's name, what the run is doing, the server's notes, and whether the server is there.
import { find, setText, showText } from "./dom.js";
import { counted, number } from "./format.js";
import { notify } from "./notices.js";
import { isOnline, store, subscribe, subscribeFromStart } from "./store.js";

const OFFLINE = {
  lost: "Disconnected. The server has stopped or cannot be reached; this is what it last showed. Trying again…",
  refused: "The server refuses this address. If it was started again, open the new address that it printed.",
};
const status = find("status");

/** @returns {[string, string]} the words, and a class for their colour */
function describe() {
  const { state, connection } = store;
  if (!isOnline()) return ["Disconnected", "bad"];
  if (connection === "busy") return ["Busy", "waiting"];
  if (!state) return ["Connecting", ""];
  if (!state.started) return ["Not started", "bad"];
  if (state.history.seeking !== undefined) return ["Replaying", "waiting"];
  if (state.running) return ["Running", "good"];
  if (state.problem?.kind === "tick") return ["Failed", "bad"];
  if (state.within) return [`Paused after ${state.within}`, "waiting"];
  return [state.stopped ? "Finished" : "Paused", ""];
}

subscribeFromStart(() => {
  const [words, kind] = describe();
  setText(status, words);
  status.className = kind;
  const { connection, state } = store;
  showText(find("offline"), connection === "lost" || connection === "refused" ? OFFLINE[connection] : undefined);
  const live = isOnline() && state !== undefined;
  for (const part of document.querySelectorAll("[data-needs-server]")) part.toggleAttribute("inert", !live);
});

/** @type {number | undefined} */
let lastNote;

subscribe((state) => {
  const name = state.script.replace(/.*[\\/]/, "") || "World";
  setText(find("script"), name);
  find("script").title = state.script;
  if (document.title !== `${name} – Neap`) document.title = `${name} – Neap`;

  const figures = [counted(state.entities, "entity", "entities"), `${state.time.toFixed(2)} s`];
  if (state.running) figures.push(`${number(Number(state.rate.toPrecision(2)))} ticks/s`);
  setText(find("figures"), state.started ? figures.join("  ·  ") : "");

  for (const note of state.notes) if (lastNote !== undefined && note.id > lastNote) notify(note.text);
  lastNote = state.notes.at(-1)?.id ?? lastNote ?? -1;
});
