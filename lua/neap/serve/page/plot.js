// One metric's plot, drawn by dygraphs. That writes its labels as markup, so it is given no name from the world.
import { make, setText, swatch } from "./dom.js";
import { number, shortNumber } from "./format.js";
import { seek } from "./history.js";
import { store } from "./store.js";

/** @typedef {{ title: string, ticks: number[], series: Series[], colors: string[] }} Plotted */

const FAINT = "rgba(128, 136, 150, 0.22)";

// Its legend uses inline styles, which the server's content policy forbids. The caption takes its place.
Dygraph.PLUGINS = Dygraph.PLUGINS.filter((plugin) => plugin !== Dygraph.Plugins.Legend);

/** Marks the present tick, if the run has been further, and veils what comes after it.
 * @param {CanvasRenderingContext2D} context @param {{ x: number, y: number, w: number, h: number }} area
 * @param {Dygraph} graph */
function markPresent(context, area, graph) {
  const { state } = store;
  if (!state || state.tick >= state.history.last) return;
  const x = Math.max(graph.toDomXCoord(state.tick) ?? 0, area.x);
  context.fillStyle = "rgba(128, 136, 150, 0.14)";
  context.fillRect(x, area.y, area.x + area.w - x, area.h);
  context.fillStyle = "#d99114";
  context.fillRect(x - 0.75, area.y, 1.5, area.h);
}

/** @param {Plotted} first @returns {import("./dom.js").Part<Plotted>} */
export function plot(first) {
  let plotted = first;
  /** The row under the pointer. @type {number | undefined} */
  let pointed;
  /** @type {Dygraph | undefined} */
  let graph;

  const { colors } = first;
  const values = first.series.map(() => make("b"));
  const keys = first.series.map(({ name }, i) =>
    make("span", {}, swatch(colors[i]), name.slice(first.title.length + 1), values[i]),
  );
  const when = make("small");
  const chart = make("div", { className: "chart", role: "img", ariaLabel: `Plot of ${first.title}` });
  const caption = make("figcaption", {}, make("strong", {}, first.title), when, ...keys);

  function showValues() {
    const { ticks, series } = plotted;
    const present = store.state && !store.state.running ? store.state.tick : Infinity;
    const row = pointed ?? ticks.findLastIndex((tick) => tick <= present);
    const isLast = row === ticks.length - 1;
    setText(when, ticks[row] === undefined || (isLast && pointed === undefined) ? "" : `tick ${number(ticks[row])}`);
    series.forEach((column, i) => setText(values[i], number(column.values[row] ?? (isLast ? column.last : null))));
  }

  /** @param {number | undefined} row */
  function point(row) {
    pointed = row;
    showValues();
  }

  /** @type {import("dygraphs").dygraphs.Options} */
  const options = {
    labels: ["tick", ...colors.map((_, i) => `series ${i}`)],
    colors,
    strokeWidth: 1.6,
    yRangePad: 6,
    rightGap: 14,
    axisLabelFontSize: 11,
    axisLineColor: FAINT,
    gridLineColor: FAINT,
    gridLineWidth: 1,
    interactionModel: {},
    axes: {
      x: {
        drawGrid: false,
        pixelsPerLabel: 44,
        axisLabelFormatter: (tick) => (Number.isInteger(tick) ? shortNumber(+tick) : ""),
      },
      y: { axisLabelWidth: 38, pixelsPerLabel: 28, axisLabelFormatter: (value) => shortNumber(+value) },
    },
    underlayCallback: markPresent,
    highlightCallback: (_event, _x, _points, row) => point(row),
    unhighlightCallback: () => point(undefined),
  };

  function draw() {
    const { ticks, series } = plotted;
    showValues();
    const hasNumbers = series.some((column) => column.values.some((value) => typeof value === "number"));
    chart.classList.toggle("blank", !hasNumbers);
    if (!hasNumbers || !chart.clientWidth) return;
    const file = ticks.map((tick, row) => [tick, ...series.map((column) => column.values[row] ?? null)]);
    /** @type {[number, number]} */
    const dateWindow = [ticks[0], Math.max(ticks[ticks.length - 1], ticks[0] + 10)];
    if (graph) graph.updateOptions({ file, dateWindow });
    else graph = new Dygraph(chart, file, { ...options, dateWindow });
  }

  chart.onclick = () => pointed !== undefined && seek(plotted.ticks[pointed]);
  const sizes = new ResizeObserver(() => chart.clientWidth && (graph ? graph.resize() : draw()));
  sizes.observe(chart);

  return {
    element: make("figure", { className: "plot" }, caption, make("div", { className: "frame" }, chart)),
    update(latest) {
      plotted = latest;
      draw();
    },
    remove() {
      sizes.disconnect();
      graph?.destroy();
    },
  };
}
