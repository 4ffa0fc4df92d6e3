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
  if (!found && since >= now) return ["There is no earlier tick that can be replayed to find out."];
  if (!found) return [`Unchanged from tick ${number(since)} to ${number(now)}.`];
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
  const again = make("button", { className: "link", onclick: ask }, "Ask again");
  const outdated = make("span", { className: "outdated", hidden: true }, "That was for another value. ", again);
  let asked = 0;
  /** The field's text now, and when the question was asked. */
  let [text, askedOf] = ["", ""];
  async function ask() {
    const mine = ++asked;
    if (document.activeElement === again) button.focus();
    [askedOf, outdated.hidden] = [text, true];
    answer.replaceChildren("Replaying to find out…");
    const now = store.state?.tick ?? 0;
    const words = await get("blame", { ...subject, field }).then(
      (blame) => describe(blame, now),
      (error) => [messageOf(error)],
    );
    if (mine === asked) answer.replaceChildren(...words, outdated);
  }
  const button = iconButton("clock", `What last changed ${label}?`, () => {
    answer.hidden = !answer.hidden;
    button.ariaExpanded = String(!answer.hidden);
    if (!answer.hidden) ask();
  });
  button.ariaExpanded = "false";
  /** @param {string} latest */
  function noteText(latest) {
    text = latest;
    outdated.hidden = text === askedOf;
  }
  return { button, answer, noteText };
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
  /** @param {string} value */
  const commit = (value) =>
    send("set", { ...subject, field: field.name, value }).then(
      () => showRefusal(input, error),
      (failure) => showRefusal(input, error, messageOf(failure)),
    );
  const showValue = bindControl(input, commit, () => showRefusal(input, error));

  let target = field.entity;
  const followLink = iconButton("follow", `Follow ${label}`, () => select({ id: target }));
  const { button, answer, noteText } = blamePart(subject, field.name, label);
  const name = make("span", { className: "name", title: `${field.name}: ${field.type}` }, field.name);
  const value = make("span", { className: "value" }, input, followLink);
  return {
    element: make("div", { className: "field" }, name, value, button, error, answer),
    update({ text, entity }) {
      showValue(text);
      noteText(text);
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
