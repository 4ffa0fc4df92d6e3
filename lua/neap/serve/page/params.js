// A control for each of the script's params, the seed, and the restart.
import { messageOf } from "./api.js";
import { bindControl } from "./controls.js";
import { find, findAs, keyedList, make, showRefusal } from "./dom.js";
import { iconButton } from "./icons.js";
import { command, send, store, subscribe } from "./store.js";

const SLIDER_STEPS = 100;
const seed = findAs("seed", HTMLInputElement);

/** A script that gives no step gets a power of ten, which is at least 1 if all its numbers are whole and far apart.
 * @param {Param} param */
function sliderStep({ min = 0, max = 1, step, default: usual }) {
  const power = 10 ** Math.floor(Math.log10((max - min || 1) / SLIDER_STEPS));
  return step ?? (max - min > 2 && [min, max, usual].every(Number.isInteger) ? Math.max(power, 1) : power);
}

/** @param {Param} param */
function inputFor({ type, choices, min, max }) {
  if (choices) return make("select", {}, ...choices.map((it) => make("option", { value: String(it) }, String(it))));
  if (type === "boolean") return make("input", { type: "checkbox", role: "switch" });
  if (type !== "number") return make("input", { type: "text", disabled: type === "other" });
  return make("input", { type: "number", required: true, step: "any", min: `${min ?? ""}`, max: `${max ?? ""}` });
}

/** @param {Param} param @param {string} text */
function parse({ type, choices }, text) {
  if (choices) return choices.find((choice) => String(choice) === text);
  return type === "number" ? Number(text) : type === "boolean" ? text === "true" : text;
}

let made = 0;

/** @param {Param} param @returns {import("./dom.js").Part<Param>} */
function control(param) {
  const { name, min, max } = param;
  const error = make("p", { className: "error", role: "alert", hidden: true });
  /** @param {string} text */
  const commit = (text) =>
    send("param", { name, value: parse(param, text) }).then(
      () => showRefusal(input, error),
      (failure) => showRefusal(input, error, messageOf(failure)),
    );
  const input = inputFor(param);
  input.id = `param-${++made}`;
  const reset = iconButton("restart", `Reset ${name} to ${param.default}`, () => commit(String(param.default)));
  const element = make("div", { className: "param" }, make("label", { htmlFor: input.id, title: name }, name));
  element.append(reset, input);
  const shows = [bindControl(input, commit, () => showRefusal(input, error))];
  if (input.type === "number" && min !== undefined && max !== undefined) {
    const limits = { min: String(min), max: String(max), step: String(sliderStep(param)) };
    const slider = make("input", { type: "range", ariaLabel: name, ...limits });
    const showNumber = shows[0];
    const showSlider = bindControl(slider, commit);
    let dragging = false;
    slider.oninput = () => showNumber(slider.value);
    slider.onpointerdown = () => (dragging = true);
    slider.onpointerup = slider.onpointercancel = () => (dragging = false);
    shows[0] = (text) => showNumber(dragging ? slider.value : text);
    shows.push(showSlider);
    element.append(slider);
  }
  element.append(error);
  return {
    element,
    update({ value }) {
      for (const show of shows) show(String(value));
      const hosted = store.state?.hosted ?? false;
      reset.hidden = hosted || param.type === "other" || param.default === undefined || value === param.default;
      if (hosted) for (const each of element.querySelectorAll("input, select")) each.setAttribute("disabled", "");
    },
  };
}

const showParams = keyedList(find("params"), (param) => ({ ...param, value: undefined }), control);

/** @type {number | undefined} */
let shownSeed;

export function restart() {
  if (!store.state?.hosted && seed.reportValidity()) command("restart", { seed: seed.valueAsNumber });
}

find("restart").onsubmit = (event) => {
  event.preventDefault();
  restart();
};
find("new-seed").onclick = () => {
  seed.valueAsNumber = Math.floor(Math.random() * 1e6);
  restart();
};

subscribe((state) => {
  const params = store.outline?.params ?? [];
  showParams(params);
  find("steering").hidden = state.hosted && !params.length;
  find("no-params").hidden = params.length > 0 || !state.started;
  find("params-hint").hidden = !params.length;
  find("restart").hidden = state.hosted;
  if (state.seed !== shownSeed) seed.valueAsNumber = shownSeed = state.seed;
});
