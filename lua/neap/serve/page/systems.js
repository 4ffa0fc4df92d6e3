// The table of systems: a switch for each, how it runs and why, and its time.
import { get } from "./api.js";
import { bindControl } from "./controls.js";
import { find, keyedList, make, setText, showEmpty, swatch } from "./dom.js";
import { colorOf, duration, number } from "./format.js";
import { command, follow, store } from "./store.js";
import { showTimeline, stageOf } from "./timeline.js";

const BODIES = { kernel: "Kernel", compiled: "Compiled", parallel: "Parallel Lua", lua: "Lua", other: "Built in" };

let slowest = 0;

/** @param {System} system */
function reasonOf({ body, not_compiled, will_compile }) {
  if (body === "compiled" || body === "kernel") return "";
  return will_compile ? "Compiled once it is busy" : not_compiled ? `Not compiled: ${not_compiled}` : "";
}

/** @param {System} system @returns {[string, string][]} */
function factsOf({ source, where, why, uses, waits, runs }) {
  /** @type {[string, string | undefined][]} */
  const facts = [
    ["declared at", source],
    ["runs on", why ? `${where}: ${why}` : where],
  ];
  for (const [use, names] of Object.entries(uses).sort()) facts.push([use, names.join(", ")]);
  for (const { system, cause } of waits) facts.push(["waits for", `${system}: ${cause}`]);
  facts.push(["runs so far", number(runs)]);
  return facts.flatMap(([term, text]) => (text ? [[term, text]] : []));
}

/** @param {[string, string]} fact @returns {import("./dom.js").Part<[string, string]>} */
function factRow([term]) {
  const value = make("dd");
  return { element: make("div", {}, make("dt", {}, term), value), update: ([, text]) => setText(value, text) };
}

/** @param {System} first @param {number} index @returns {import("./dom.js").Part<System>} */
function systemRows({ name }, index) {
  const box = make("input", { type: "checkbox", role: "switch", ariaLabel: `Run ${name}` });
  const showEnabled = bindControl(box, (on) => command("enable", { system: name, on: on === "true" }));
  const facts = make("dl");
  const showFacts = keyedList(facts, ([term], i) => [term, i], factRow);
  const details = make("tr", { className: "details", hidden: true }, make("td", { colSpan: 7 }, facts));
  const title = make("button", { className: "link plain", ariaExpanded: "false" }, swatch(colorOf(index)), name);
  title.onclick = () => {
    details.hidden = !details.hidden;
    title.ariaExpanded = String(!details.hidden);
  };
  const [stage, pack, badge, reason] = [make("td"), make("td"), make("span"), make("span", { className: "reason" })];
  const [rows, time] = [make("td", { className: "number" }), make("td", { className: "number" })];
  const share = swatch(colorOf(index));
  const summary = make("tr", {}, make("th", { scope: "row" }, box, title), stage);
  summary.append(make("td", { className: "body" }, badge, reason), pack, rows, time);
  summary.append(make("td", { className: "share" }, share));
  let before = { runs: 0, rows: 0 };
  return {
    element: make("tbody", {}, summary, details),
    update(system) {
      // The server's counts are totals, which a restart takes back to 0.
      if (system.runs < before.runs) before = { runs: 0, rows: 0 };
      const perRun = (system.rows - before.rows) / (system.runs - before.runs);
      if (system.runs > before.runs || !system.runs) setText(rows, perRun ? number(Math.round(perRun)) : "–");
      before = system;
      showEnabled(String(system.enabled));
      summary.classList.toggle("off", !system.enabled);
      setText(stage, stageOf(system));
      setText(badge, BODIES[system.body]);
      badge.className = `badge ${system.body}`;
      setText(reason, reasonOf(system));
      setText(pack, system.pack ?? "–");
      setText(time, system.seconds ? duration(system.seconds) : "–");
      share.style.width = `${slowest && (100 * system.seconds) / slowest}%`;
      showFacts(factsOf(system));
    },
  };
}

const showSystems = keyedList(find("plan"), (system, index) => [system.name, index], systemRows);

follow({
  wanted: () => store.panel === "systems",
  interval: 700,
  async load() {
    const plan = await get("plan");
    slowest = Math.max(0, ...plan.systems.map((system) => system.seconds));
    showTimeline(plan);
    showSystems(plan.systems);
    find("plan").hidden = !plan.systems.length;
    const title = plan.systems.length ? undefined : "No systems";
    showEmpty(find("no-systems"), title, "Declare one:", 'world:system { name = "move", kernel = "motion.integrate" }');
  },
  failed: (message) => showEmpty(find("no-systems"), "There is no plan", message),
});
