// Gathers the metrics as they come, and gives each a plot.
import { get } from "./api.js";
import { find, keyedList, showEmpty } from "./dom.js";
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

/** The columns of one metric, such as people.well and people.ill, share a plot.
 * @param {Metrics} metrics */
function group({ ticks, series }) {
  /** @type {Map<string, import("./plot.js").Plotted>} */
  const groups = new Map();
  series.forEach((column, index) => {
    const title = column.name.split(".")[0];
    const plotted = groups.get(title) ?? { title, ticks, series: [], firstColor: index };
    plotted.series.push(column);
    groups.set(title, plotted);
  });
  return [...groups.values()];
}

const showPlots = keyedList(find("plots"), (it) => [it.firstColor, it.series.map((column) => column.name)], plot);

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
