// The script's error, with the lines round it.
import { find, keyedList, make } from "./dom.js";
import { iconButton } from "./icons.js";
import { command, subscribe } from "./store.js";

/** @param {Problem} problem @param {boolean} started */
function explain(problem, started) {
  if (problem.kind === "tick") return ["A tick failed", "The run is paused. Save a fix to the script, and run on."];
  if (!started) return ["The script did not load", "It starts as soon as you save a fix."];
  return ["The script did not reload", "The world and its old code are as they were. Save a fix to try again."];
}

/** @param {{ problem: Problem, started: boolean }} shown */
function card({ problem, started }) {
  const [title, advice] = explain(problem, started);
  const heading = make("div", { className: "heading" }, make("strong", {}, title));
  const place = `${problem.file}:${problem.line}`;
  if (problem.file) heading.append(make("code", {}, place));
  if (started) heading.append(iconButton("close", "Dismiss the error", () => command("dismiss")));
  const lines = (problem.excerpt ?? []).map(({ line, text }) =>
    make(line === problem.line ? "mark" : "span", {}, make("small", {}, String(line)), text),
  );
  const message = make("p", { className: "error" }, problem.message.replace(`${place}: `, ""));
  const excerpt = make("pre", { hidden: !lines.length }, ...lines);
  return { element: make("div", {}, heading, message, excerpt, make("p", { className: "hint" }, advice)) };
}

const show = keyedList(find("problem"), (shown) => shown, card);

subscribe(({ problem, started }) => {
  find("problem").hidden = !problem;
  show(problem ? [{ problem, started }] : []);
});
