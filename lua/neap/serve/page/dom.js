// Making and updating elements. Strings become text nodes, never markup.

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} [properties]
 * @param {(Node | string)[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function make(tag, properties = {}, ...children) {
  const element = document.createElement(tag);
  Object.assign(element, properties);
  element.append(...children);
  return element;
}

/** An element of index.html.
 * @param {string} id */
export function find(id) {
  const element = document.getElementById(id);
  if (!element) throw new Error(`index.html has no #${id}`);
  return element;
}

/** The same, with its type checked.
 * @template {HTMLElement} Type
 * @param {string} id @param {new () => Type} type */
export function findAs(id, type) {
  const element = find(id);
  if (!(element instanceof type)) throw new Error(`#${id} is not an ${type.name}`);
  return element;
}

/** Leaves equal text alone, so that it stays selected and is not announced again.
 * @param {Node} node @param {string} text */
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

/** Shows an element with this text, or hides it if there is none.
 * @param {HTMLElement} element @param {string | undefined} text */
export function showText(element, text) {
  element.hidden = !text;
  setText(element, text ?? "");
}

/** Shows why an input's value was refused, or with no message hides that.
 * @param {HTMLElement} input @param {HTMLElement} element @param {string} [message]
 * @returns {boolean} whether all is well */
export function showRefusal(input, element, message) {
  showText(element, message);
  input.ariaInvalid = String(message !== undefined);
  return message === undefined;
}

/** Says why a panel has nothing in it, or with no title hides that.
 * @param {HTMLElement} element @param {string} [title] @param {string} [advice] @param {string} [code] */
export function showEmpty(element, title, advice = "", code = "") {
  element.hidden = !title;
  if (!title || element.textContent === title + advice + code) return;
  element.replaceChildren(make("strong", {}, title), make("p", {}, advice), make("code", { hidden: !code }, code));
}

/** @param {string} color */
export function swatch(color) {
  const element = make("i", { className: "swatch" });
  element.style.background = color;
  return element;
}

/**
 * @template Item
 * @typedef {{ element: HTMLElement, update?: (item: Item, index: number) => void, remove?: () => void }} Part
 */

/**
 * Keeps a child of `parent` for each item. A child lasts as long as its key does, so an update takes neither the
 * focus nor what is being typed.
 * @template Item
 * @param {HTMLElement} parent
 * @param {(item: Item, index: number) => unknown} keyOf
 * @param {(item: Item, index: number) => Part<Item>} create
 * @returns {(items: Item[]) => void}
 */
export function keyedList(parent, keyOf, create) {
  const fixed = parent.children.length;
  /** @type {Map<string, Part<Item>>} */
  let parts = new Map();
  return (items) => {
    const old = parts;
    parts = new Map();
    const listed = items.map((item, index) => {
      let key = JSON.stringify(keyOf(item, index));
      if (parts.has(key)) key += `#${index}`;
      const part = old.get(key) ?? create(item, index);
      parts.set(key, part);
      old.delete(key);
      return part;
    });
    for (const part of old.values()) {
      part.remove?.();
      part.element.remove();
    }
    /** @type {Element | null} */
    let place = parent.children.item(fixed);
    listed.forEach((part, index) => {
      if (part.element === place) place = place.nextElementSibling;
      else parent.insertBefore(part.element, place);
      part.update?.(items[index], index);
    });
  };
}
