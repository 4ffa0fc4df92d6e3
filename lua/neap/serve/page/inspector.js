// The selected entity or cell, with its links, and the resources.
import { get } from "./api.js";
import { find, keyedList, make, setText, showText } from "./dom.js";
import { recordList } from "./fields.js";
import { nameOf, number } from "./format.js";
import { follow, select, store, subscribe } from "./store.js";

const INTERVAL = 250;
const LONGEST_TRAIL = 100;
const heading = find("selected");
const note = find("selection-note");

/** @param {Links["ends"][number]} end @returns {import("./dom.js").Part<Links["ends"][number]>} */
function linkEnd({ id }) {
  const payload = make("span");
  const link = make("button", { className: "link", onclick: () => select({ id }) }, nameOf({ id }));
  return { element: make("li", {}, link, payload), update: ({ text }) => setText(payload, text ?? "") };
}

/** @param {Links} links @returns {import("./dom.js").Part<Links>} */
function linkGroup({ relation, direction }) {
  const count = make("small");
  const list = make("ul", { className: "ends", ariaLabel: `${relation} ${direction}` });
  const showEnds = keyedList(list, (end) => end.id, linkEnd);
  return {
    element: make("div", { className: "record" }, make("h3", {}, relation, count), list),
    update({ total, ends }) {
      const shown = ends.length < total ? `, the first ${ends.length} shown` : "";
      setText(count, `${direction === "out" ? "to" : "from"} ${number(total)}${shown}`);
      showEnds(ends);
    },
  };
}

const showRecords = recordList(find("records"));
const showResources = recordList(find("resource-records"));
const showLinks = keyedList(find("links"), (links) => [links.relation, links.direction], linkGroup);

/** @param {string} [message] */
function showOnly(message) {
  showRecords([]);
  showLinks([]);
  showText(note, message);
}

/** @param {Picked} picked */
async function load({ id, grid = "", at = [] }) {
  if (id === undefined) {
    return { alive: true, links: [], records: [{ ...(await get("cell", { grid, at })), subject: { grid, at } }] };
  }
  const { alive, links, components } = await get("entity", { id });
  return { alive, links, records: components.map((it) => ({ ...it, subject: { id, component: it.name } })) };
}

/** What was selected before, for the way back. @type {Picked[]} */
let trail = [];
/** @type {Picked | undefined} */
let shown;
let shownName = "";

find("deselect").onclick = () => select(undefined);
find("previous-selection").onclick = () => {
  shown = undefined;
  select(trail.pop());
};

subscribe(() => {
  const { selection } = store;
  const name = selection ? `${selection.grid ? "Cell of" : "Entity"} ${nameOf(selection)}` : "Selection";
  if (name === shownName) return;
  trail = selection ? [...trail, ...(shown ? [shown] : [])].slice(-LONGEST_TRAIL) : [];
  [shown, shownName] = [selection, name];
  // The link that was followed is about to go, and would take the focus with it.
  if (find("selection").contains(document.activeElement)) heading.focus();
  setText(heading, name);
  find("deselect").hidden = !selection;
  find("previous-selection").hidden = !trail.length;
  showOnly(selection ? undefined : "Click a mark in the picture, or a row under Entities.");
});

follow({
  wanted: () => store.selection ?? false,
  interval: INTERVAL,
  async load() {
    const name = shownName;
    const { alive, records, links } = await load(store.selection ?? {});
    if (name !== shownName) return;
    if (!alive) return showOnly("It does not exist at this tick. Rewind to a tick at which it does.");
    showText(note, records.length ? undefined : "It has no components.");
    showRecords(records);
    showLinks(links);
  },
  failed: showOnly,
});

follow({
  wanted: (state) => state.started && state.outline,
  interval: INTERVAL,
  async load() {
    const { resources } = store.outline?.resources.length ? await get("resources") : { resources: [] };
    find("resources").hidden = !resources.length;
    showResources(resources.map((it) => ({ ...it, subject: { resource: it.name } })));
  },
});
