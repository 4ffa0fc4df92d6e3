// What the panels share: the server's latest state, and the user's selection. It polls the server, and sends commands.
import { Disconnected, get, messageOf, post, Refusal } from "./api.js";
import { notify } from "./notices.js";

/** @typedef {"connected" | "busy" | "lost" | "refused"} Connection */

const POLL = 100;
const RETRY = 1000;
const BUSY_AFTER = 2000;
const UNAVAILABLE = 503;

export const store = {
  /** @type {State | undefined} */
  state: undefined,
  /** @type {Outline | undefined} */
  outline: undefined,
  /** @type {Connection} */
  connection: "connected",
  /** @type {Picked | undefined} */
  selection: undefined,
  /** The indexes of the views that are switched off. @type {Set<number>} */
  hidden: new Set(),
  /** The panel of the dock that shows. */
  panel: "metrics",
};

/** @type {(() => void)[]} */
const listeners = [];

/** Tells the panels that something has changed. */
export function publish() {
  for (const listener of listeners) listener();
}

/** Calls `listener` after each change, once there is a state.
 * @param {(state: State) => void} listener */
export function subscribe(listener) {
  listeners.push(() => store.state && listener(store.state));
}

/** @param {() => void} listener */
export function subscribeFromStart(listener) {
  listeners.push(listener);
}

export const isOnline = () => store.connection === "connected" || store.connection === "busy";

/** @param {Picked | undefined} picked */
export function select(picked) {
  store.selection = picked?.grid ? { grid: picked.grid, at: picked.at } : undefined;
  if (picked?.id !== undefined) store.selection = { id: picked.id };
  publish();
}

/** @param {number} milliseconds */
const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/** @type {Promise<unknown>} */
let queue = Promise.resolve();

/**
 * Polls and commands take turns, so commands arrive in the order given and an old state never replaces a newer one.
 * @param {() => Promise<State>} ask
 */
function takeState(ask) {
  const turn = queue.then(async () => {
    const busy = setTimeout(() => isOnline() && setConnection("busy"), BUSY_AFTER);
    try {
      const state = await ask();
      if (state.outline !== store.state?.outline) store.outline = await get("outline");
      store.state = state;
      setConnection("connected");
    } finally {
      clearTimeout(busy);
    }
  });
  queue = turn.catch(() => {});
  return turn;
}

/** @param {Connection} connection */
function setConnection(connection) {
  store.connection = connection;
  publish();
}

/** Sends a command, and throws if it fails.
 * @param {string} name @param {object} [body] */
export const send = (name, body = {}) => takeState(() => post(name, body));

/** @param {unknown} error */
function complain(error) {
  notify(messageOf(error), "error");
  return false;
}

/** Sends a command. If that fails, it shows a notice and gives false.
 * @param {string} name @param {object} [body] */
export const command = (name, body) => send(name, body).catch(complain);

/** Which of the two it is depends on the commands before it, so that is settled in its turn. */
export const runOrPause = () => takeState(() => post(store.state?.running ? "pause" : "run", {})).catch(complain);

export async function poll() {
  for (;;) {
    try {
      await takeState(() => get("state"));
    } catch (error) {
      if (error instanceof Refusal) setConnection(error.status === UNAVAILABLE ? "busy" : "refused");
      else if (error instanceof Disconnected) setConnection("lost");
      else reportError(error);
    }
    await sleep(store.connection === "connected" && !document.hidden ? POLL : RETRY);
  }
}

/**
 * Keeps a panel up to date, with one request at a time. `load` is called at once when what is `wanted` changes, and at
 * most once an `interval` as the world does. Nothing is loaded while `wanted` gives false, or the page is out of sight.
 * @param {{ wanted: (state: State) => unknown, interval: number, load: () => Promise<void>,
 *   failed?: (message: string) => void, continuous?: boolean }} panel
 *   With `continuous`, a running world is taken to have changed without waiting for a poll to say so.
 * @returns {() => void} looks again at what is wanted
 */
export function follow({ wanted, interval, load, failed = (message) => notify(message, "error"), continuous }) {
  let loaded = { key: "", change: -1, at: -Infinity };
  let loading = false;
  let timer = 0;
  async function check() {
    const { state } = store;
    if (loading || !state || !isOnline() || document.hidden) return;
    const key = JSON.stringify(wanted(state));
    if (key === "false") loaded.key = key;
    const same = key === loaded.key;
    if (key === "false" || (same && state.change === loaded.change && !(continuous && state.running))) return;
    clearTimeout(timer);
    const wait = loaded.at + (state.running ? interval : 0) - performance.now();
    if (same && wait > 0) {
      timer = setTimeout(check, wait);
      return;
    }
    loading = true;
    loaded = { key, change: state.change, at: performance.now() };
    try {
      await load();
    } catch (error) {
      const passing = error instanceof Disconnected || (error instanceof Refusal && error.status === UNAVAILABLE);
      if (error instanceof Refusal && !passing) failed(error.message);
      else if (!passing) reportError(error);
      if (passing) loaded.key = "";
      await sleep(passing ? RETRY : POLL);
    }
    loading = false;
    check();
  }
  subscribe(check);
  return check;
}
