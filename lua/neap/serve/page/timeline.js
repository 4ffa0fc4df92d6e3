// One tick as a timeline: its stages, and what each thread ran.
import { find, make } from "./dom.js";
import { colorOf, duration, number } from "./format.js";

/** Spans of one thing that are closer than this share of the tick are shown as one. */
const UNSEEN_GAP = 0.002;

/** @param {System} system */
export const stageOf = ({ phase, stage }) => [phase ?? "observer", stage].filter((it) => it !== undefined).join(" ");

/** @param {Span[]} spans @param {number} gap */
function merged(spans, gap) {
  /** @type {Span[]} */
  const kept = [];
  for (const span of spans.toSorted((a, b) => a.start - b.start)) {
    const last = kept.at(-1);
    if (last?.name !== span.name || span.start - last.start - last.seconds > gap) kept.push({ ...span });
    else last.seconds = Math.max(last.seconds, span.start + span.seconds - last.start);
  }
  return kept;
}

/** A span for each stage, from the first start of its systems to their last end.
 * @param {Plan} plan */
function stageSpans({ spans, systems }) {
  const stages = new Map(systems.filter((it) => it.stage !== undefined).map((it) => [it.name, stageOf(it)]));
  const named = spans.flatMap((span) => {
    const name = stages.get(span.system ?? "");
    return name ? [{ ...span, name, system: undefined }] : [];
  });
  return merged(named, Infinity);
}

/** @param {Plan} plan */
export function showTimeline(plan) {
  const timeline = find("timeline");
  timeline.hidden = !plan.systems.length;
  if (plan.tick === undefined) {
    timeline.replaceChildren(
      make("p", { className: "hint" }, "Run or step, and a tick is timed here, thread by thread."),
    );
    return;
  }
  const colors = new Map(plan.systems.map(({ name }, index) => [name, colorOf(index)]));

  /** @param {Span} span */
  function bar({ name, system, start, seconds }) {
    const element = make("span", { title: `${name}: ${duration(seconds)}`, className: system ? "system" : "" });
    const share = seconds / plan.seconds;
    Object.assign(element.style, { left: `${(100 * start) / plan.seconds}%`, width: `${100 * share}%` });
    element.style.setProperty("--color", colors.get(system ?? "") ?? null);
    if (share > 0.03) element.append(name);
    return element;
  }
  /** @param {string} name @param {Span[]} spans @param {string} kind */
  const lane = (name, spans, kind) =>
    make("div", { className: `lane ${kind}` }, make("small", {}, name), make("div", {}, ...spans.map(bar)));

  const lanes = plan.threads.map((name, thread) => {
    const spans = plan.spans.filter((span) => span.thread === thread);
    // The longer first, so that a span inside another shows on top of it.
    return lane(
      name,
      merged(spans, UNSEEN_GAP * plan.seconds).sort((a, b) => b.seconds - a.seconds),
      "thread",
    );
  });
  const caption = make("figcaption", {}, `Tick ${number(plan.tick)} took `, make("b", {}, duration(plan.seconds)));
  timeline.replaceChildren(caption, lane("stage", stageSpans(plan), "stages"), ...lanes);
}
