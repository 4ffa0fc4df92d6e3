// Short messages over the picture, which go by themselves.
import { find, make } from "./dom.js";
import { iconButton } from "./icons.js";

const MOST = 3;
const MILLISECONDS = { note: 4000, error: 12000 };
const notices = find("notices");

/** @param {string} text @param {"note" | "error"} [kind] */
export function notify(text, kind = "note") {
  const close = () => notice.remove();
  /** @type {HTMLElement} */
  const notice = make("div", { className: `notice ${kind}` }, make("span", {}, text));
  notice.append(iconButton("close", "Dismiss", close));
  for (const other of [...notices.children]) if (other.textContent === text) other.remove();
  notices.append(notice);
  if (notices.children.length > MOST) notices.firstElementChild?.remove();
  setTimeout(close, MILLISECONDS[kind] + 30 * text.length);
}
