// The table of entities, or of a grid's cells, a page at a time.
import { get } from "./api.js";
import { find, findAs, keyedList, make, setText, showEmpty, showRefusal } from "./dom.js";
import { nameOf, number, rounded } from "./format.js";
import { follow, select, store, subscribe } from "./store.js";

/** @typedef {Entities["rows"][number]} Row */

const PAGE = 50;
const TYPING_PAUSE = 350;
const input = findAs("filter", HTMLInputElement);
const previous = findAs("previous-page", HTMLButtonElement);
const next = findAs("next-page", HTMLButtonElement);
const body = find("rows");

let query = { filter: "", offset: 0, limit: PAGE };
/** @type {Row[]} */
let rows = [];

const showColumns = keyedList(find("columns"), String, (name) => ({ element: make("th", {}, String(name)) }));

/** A row of the table stays as the entities move through it, and so does the focus.
 * @param {Row} row @param {number} index @returns {import("./dom.js").Part<Row>} */
function tableRow(row, index) {
  const name = make("button", { className: "link", tabIndex: index ? -1 : 0 });
  const cells = row.cells.map(() => make("td"));
  const element = make("tr", { onclick: () => select(rows[index]) }, make("td", {}, name), ...cells);
  name.onkeydown = (event) => {
    const to = event.key === "ArrowDown" ? index + 1 : event.key === "ArrowUp" ? index - 1 : -1;
    if (!rows[to]) return;
    event.preventDefault();
    body.children[to].querySelector("button")?.focus();
    select(rows[to]);
  };
  return {
    element,
    update(latest) {
      setText(name, nameOf(latest));
      cells.forEach((cell, i) => {
        setText(cell, rounded(latest.cells[i]));
        cell.title = latest.cells[i];
      });
      element.classList.toggle("selected", store.selection !== undefined && nameOf(store.selection) === nameOf(latest));
    },
  };
}

const showRows = keyedList(body, (row, index) => [index, row.cells.length], tableRow);

/** @param {Entities} page */
function show({ total, offset, columns, rows: listed }) {
  rows = listed;
  showColumns(
    rows.length
      ? [rows[0].grid ? "Cell" : "Entity", ...columns.map((name) => (name === "components" ? "Components" : name))]
      : [],
  );
  showRows(rows);
  setText(find("page-range"), total ? `${number(offset + 1)}–${number(offset + rows.length)} of ${number(total)}` : "");
  previous.disabled = offset === 0;
  next.disabled = offset + rows.length >= total;
  const grid = store.outline?.grids[0]?.name;
  const advice = grid && !query.filter ? `To list a grid's cells, filter by its name, such as ${grid}.` : "";
  showEmpty(find("no-rows"), total ? undefined : query.filter ? "Nothing matches" : "No entities", advice);
}

const refresh = follow({
  wanted: () => store.panel === "entities" && query,
  interval: 500,
  async load() {
    const asked = query;
    const page = await get("entities", asked);
    if (asked !== query) return;
    showRefusal(input, find("filter-error"));
    // The world may have shrunk from under the page.
    const lastOffset = Math.max(Math.ceil(page.total / PAGE) - 1, 0) * PAGE;
    if (query.offset > lastOffset) query = { ...query, offset: lastOffset };
    else show(page);
  },
  failed: (message) => showRefusal(input, find("filter-error"), message),
});

/** @param {string} filter @param {number} offset */
function turnTo(filter, offset) {
  if (filter === query.filter && offset === query.offset) return;
  query = { filter, offset: Math.max(offset, 0), limit: PAGE };
  find("listing").scrollTop = 0;
  refresh();
}

let typing = 0;

function applyFilter() {
  clearTimeout(typing);
  if (input.value.trim() !== query.filter) turnTo(input.value.trim(), 0);
}

input.oninput = () => {
  clearTimeout(typing);
  typing = setTimeout(applyFilter, TYPING_PAUSE);
};
find("filtering").onsubmit = (event) => {
  event.preventDefault();
  applyFilter();
};
previous.onclick = () => turnTo(query.filter, query.offset - PAGE);
next.onclick = () => turnTo(query.filter, query.offset + PAGE);

const showSuggestions = keyedList(find("filters"), String, (name) => ({ element: make("option", {}, String(name)) }));

subscribe(() => {
  if (store.panel !== "entities") return;
  showRows(rows);
  const schemas = [...(store.outline?.components ?? []), ...(store.outline?.grids ?? [])];
  showSuggestions(schemas.map((schema) => schema.name));
  const [example] = schemas.flatMap(({ name, fields }) =>
    fields.filter(({ type }) => /^[fiu]\d/.test(type)).map((field) => `${name} where ${name}.${field.name} > 5`),
  );
  input.placeholder = example ? `Filter, such as: ${example}` : "Filter by the names of components";
});
