// The fields of a component, a resource or a cell: showing them, editing them, and asking what last changed one.
import { get, messageOf } from "./api.js";
import { bindControl } from "./controls.js";
import { keyedList, make, showRefusal } from "./dom.js";
import { number, rounded } from "./format.js";
import { seek } from "./history.js";
import { iconButton } from "./icons.js";
import { select, send, store } from "./store.js";

/** @typedef {Fields & { subject: Subject }} Owned */

/** @param {Blame} blame @param {number} now @returns {(Node | string)[]} */
function describe({ found, since, tick = 0, by, from, to }, now) {
  if (!found) return [`Unchanged from tick ${number(since)} to ${number(Math.max(now, since))}.`];
  const go = make("button", { className: "link", title: "Go to that tick", onclick: () => seek(tick) });
  go.append(`tick ${number(tick)}`);
  const words = [from === undefined ? "Set by " : "Changed by ", make("strong", {}, by ?? "something"), " in ", go];
  if (from === undefined || to === undefined) return words;
  const change = `${from} → ${to}`;
  const shortChange = rounded(from) === rounded(to) ? change : `${rounded(from)} → ${rounded(to)}`;
  return [...words, make("code", { title: change }, shortChange)];
}

/** @param {Subject} subject @param {string} field @param {string} label */
function blamePart(subject, field, label) {
  const answer = make("p", { className: "blame", role: "status", hidden: true });
  let asked = 0;
  const button = iconButton("clock", `What last changed ${label}?`, async () => {
    const mine = ++asked;
    answer.hidden = !answer.hidden;
    button.ariaExpanded = String(!answer.hidden);
    if (answer.hidden) return;
    answer.replaceChildren("Replaying to find out…");
    const now = store.state?.tick ?? 0;
    const words = await get("blame", { ...subject, field }).then(
      (blame) => describe(blame, now),
      (error) => [messageOf(error)],
    );
    if (mine === asked) answer.replaceChildren(...words);
  });
  button.ariaExpanded = "false";
  return { button, answer };
}

/** @param {Field} field */
function inputFor({ type, choices, editable }) {
  if (!editable) return make("input", { type: "text", readOnly: true });
  if (type === "bool") return make("input", { type: "checkbox", role: "switch" });
  if (choices) return make("select", {}, ...choices.map((value) => make("option", { value }, value)));
  return make("input", { type: "text", spellcheck: false, autocomplete: "off" });
}

/** @param {Owned} owner @param {Field} field @returns {import("./dom.js").Part<Field>} */
function fieldRow({ subject, name: ownerName }, field) {
  const label = `${ownerName}.${field.name}`;
  const input = inputFor(field);
  input.ariaLabel = label;
  const error = make("p", { className: "error", role: "alert", hidden: true });
  const showValue = bindControl(input, (value) =>
    send("set", { ...subject, field: field.name, value }).then(
      () => showRefusal(input, error),
      (failure) => showRefusal(input, error, messageOf(failure)),
    ),
  );
  input.onkeydown = ({ key }) => void (key === "Escape" && showRefusal(input, error));

  let target = field.entity;
  const followLink = iconButton("follow", `Follow ${label}`, () => select({ id: target }));
  const { button, answer } = blamePart(subject, field.name, label);
  const name = make("span", { className: "name", title: `${field.name}: ${field.type}` }, field.name);
  const value = make("span", { className: "value" }, input, followLink);
  return {
    element: make("div", { className: "field" }, name, value, button, error, answer),
    update({ text, entity }) {
      showValue(text);
      input.title = field.editable ? "" : text;
      target = entity;
      followLink.hidden = entity === undefined;
    },
  };
}

/** @param {Owned} owner @returns {import("./dom.js").Part<Owned>} */
function record(owner) {
  const element = make("div", { className: "record" }, make("h3", {}, owner.name));
  const showFields = keyedList(
    element,
    (/** @type {Field} */ { name, type, editable, choices }) => [name, type, editable, choices],
    (field) => fieldRow(owner, field),
  );
  return { element, update: ({ fields }) => showFields(fields) };
}

/** @param {HTMLElement} parent */
export const recordList = (parent) => keyedList(parent, (owner) => owner.subject, record);
