// The list of views, with what their colours mean, and a switch for each.
import { find, keyedList, make, setText, swatch } from "./dom.js";
import { number } from "./format.js";
import { publish, store, subscribe } from "./store.js";

/** @type {FrameInfo["ranges"]} */
let ranges = [];

/** @param {View} view @param {number} index @returns {import("./dom.js").Part<View>} */
function entry({ label, color, colors, choices }, index) {
  const box = make("input", { type: "checkbox", checked: !store.hidden.has(index) });
  box.onchange = () => {
    if (box.checked) store.hidden.delete(index);
    else store.hidden.add(index);
    publish();
  };
  const title = make("label", { title: label }, box, make("span", {}, color ?? label));
  const element = make("div", { className: "view" }, title);
  if (choices?.join() === "false,true" && !colors[0]) {
    title.append(swatch(colors[1]));
  } else if (choices) {
    const keys = choices.flatMap((choice, i) => (colors[i] ? [make("span", {}, swatch(colors[i]), choice)] : []));
    element.append(make("div", { className: "choices" }, ...keys));
  } else if (colors.length === 1) {
    title.append(swatch(colors[0]));
  } else if (colors.length > 1) {
    const [low, high] = [make("span"), make("span")];
    const ramp = swatch(`linear-gradient(to right, ${colors.join(", ")})`);
    element.append(make("div", { className: "ramp" }, ramp, low, high));
    return { element, update: () => [low, high].forEach((end, i) => setText(end, number(ranges[index]?.[i]))) };
  }
  return { element };
}

const showViews = keyedList(find("views"), (view, index) => [index, view], entry);

/** @param {FrameInfo["ranges"]} latest */
export function showRanges(latest) {
  ranges = latest;
  showViews(store.outline?.views ?? []);
}

let labels = "";

subscribe(() => {
  const views = store.outline?.views ?? [];
  // An index means another view once the script has changed them.
  const now = JSON.stringify(views.map((view) => view.label));
  if (now !== labels) {
    store.hidden.clear();
    showViews([]);
  }
  labels = now;
  showViews(views);
  find("legend").hidden = !views.length;
  find("default-view").hidden = !store.outline?.default_view;
});
