// Gathers the metrics as they come, and gives each a plot.
import { get } from "./api.js";
import { find, keyedList, showEmpty } from "./dom.js";
import { colorOf } from "./format.js";
import { plot } from "./plot.js";
import { follow, store } from "./store.js";

/** @type {Metrics | undefined} */
let gathered;

/** @param {Metrics} reply */
function gather(reply) {
  if (gathered?.era !== reply.era) return reply;
  const { ticks, series } = gathered;
  return {
    era: reply.era,
    ticks: ticks.concat(reply.ticks),
    series: reply.series.map((more, i) => ({ ...more, values: (series[i]?.values ?? []).concat(more.values) })),
  };
}

/** Whether a colour shows on both light and dark. @param {string | undefined} color #rrggbb */
function isMidtone(color = "#000000") {
  const sum = [1, 3, 5].reduce((total, at) => total + parseInt(color.slice(at, at + 2), 16), 0);
  return sum > 200 && sum < 600;
}

/** A count of each choice takes the colours of a view that shows those choices.
 * @param {import("./plot.js").Plotted} plotted */
function viewColors({ title, series }) {
  const names = series.map(({ name }) => name.slice(title.length + 1));
  const palettes = store.outline?.views.map((view) => names.map((it) => view.colors[view.choices?.indexOf(it) ?? -1]));
  return palettes?.find((colors) => colors.every(isMidtone));
}

/** The columns of one metric, such as people_well and people_ill, share a plot.
 * @param {Metrics} metrics */
function group({ ticks, series }) {
  /** @type {Map<string, import("./plot.js").Plotted>} */
  const groups = new Map();
  series.forEach((column, index) => {
    const title = column.metric;
    const plotted = groups.get(title) ?? { title, ticks, series: [], colors: [] };
    plotted.series.push(column);
    plotted.colors.push(colorOf(index));
    groups.set(title, plotted);
  });
  return [...groups.values()].map((plotted) => ({ ...plotted, colors: viewColors(plotted) ?? plotted.colors }));
}

const showPlots = keyedList(find("plots"), (it) => [it.colors, it.series.map((column) => column.name)], plot);

follow({
  wanted: () => store.panel === "metrics",
  interval: 200,
  async load() {
    gathered = gather(await get("metrics", { era: gathered?.era, since: gathered?.ticks.at(-1) }));
    const example = 'world:metric("alive", { count = "Health" })';
    const title = gathered.series.length ? undefined : "No metrics yet";
    showEmpty(
      find("no-metrics"),
      title,
      "Each one that the script declares is plotted here as the ticks pass:",
      example,
    );
    showPlots(group(gathered));
  },
  failed: (message) => showEmpty(find("no-metrics"), "The metrics failed", message),
});
