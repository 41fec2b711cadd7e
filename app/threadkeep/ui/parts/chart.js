// The size of each context over a run, against the budget and the bands.

import { h, svg } from "../core/dom.js";
import { BANDS } from "../core/glossary.js";
import { address, contextAddress } from "../core/places.js";
import { number, spelled } from "../core/words.js";
import { resetText } from "./contexts.js";
import { note } from "./layout.js";

const HEIGHT = 300;
const TOP = 26;
const BOTTOM = HEIGHT - 42;
const LEFT = 54;

function ticks(top) {
  const unit = 10 ** Math.floor(Math.log10(top / 5));
  const step = Math.max(1, unit * [1, 2, 5, 10].find((factor) => top / (unit * factor) <= 6));
  return Array.from({ length: Math.floor(top / step) + 1 }, (_, index) => index * step);
}

/** The window is part of the scale unless it would flatten the contexts. */
function ceiling({ contexts, window }) {
  const budget = contexts.reduce((most, context) => Math.max(most, context.max_tokens), 0);
  return window <= budget * 2.5 ? Math.max(window, budget) : budget * 1.06;
}

const label = (x, y, anchor, words, tone) => svg("text", { x, y, "text-anchor": anchor, "data-tone": tone }, words);

function backdrop({ window }, { top, right, y, isWide }) {
  const starts = Object.entries(BANDS).map(([band, share]) => [band, share * window]);
  const zones = starts.map(([band, from], index) => {
    const [low, high] = [y(from), y(Math.min(starts[index + 1]?.[1] ?? top, top))];
    if (from >= top) return null;
    const zone = svg("rect", {
      class: "zone",
      "data-tone": band,
      x: LEFT,
      y: high,
      width: right - LEFT,
      height: low - high,
    });
    return [zone, isWide && low - high >= 12 && label(right + 8, (low + high) / 2 + 4, "start", spelled(band), band)];
  });
  const grid = ticks(top).map((tokens) => [
    svg("line", { class: "grid", x1: LEFT, x2: right, y1: y(tokens), y2: y(tokens) }),
    label(LEFT - 8, y(tokens) + 4, "end", number(tokens)),
  ]);
  return [zones, grid];
}

function compactionMarks({ place, contexts, compactions }, { x, step }) {
  return compactions.map(({ seq, outcome }, index) => {
    const before = contexts.filter((context) => context.seq < seq).length;
    const sharesGap =
      compactions[index + 1] && !contexts.some((c) => c.seq >= seq && c.seq < compactions[index + 1].seq);
    const at = x(before) - step / 2;
    const sign = at - (sharesGap ? 15 : 0);
    return svg(
      "a",
      { class: `compaction ${outcome}`, href: address(place, ["compactions", seq]), tabindex: -1 },
      svg("title", null, `Compaction #${seq}, ${outcome}`),
      svg("line", { x1: at, x2: at, y1: TOP - 6, y2: BOTTOM }),
      svg("path", { d: `M${sign} ${TOP - 20}l6 6-6 6-6-6z` }),
    );
  });
}

function pointMarks({ place, contexts }, { x, y, step }, readout) {
  return contexts.map((context, index) => {
    const [cx, cy] = [x(index), y(context.tokens)];
    const about = [
      `At #${context.seq}`,
      `${number(context.tokens)} of ${number(context.max_tokens)} tokens`,
      `thread in the ${context.band} band`,
      context.reset && resetText(context.reset),
      context.run_id,
    ];
    const show = () => (readout.textContent = about.filter(Boolean).join(" · "));
    return svg(
      "a",
      { class: "point", href: contextAddress(place.agent, context.id), tabindex: -1, onpointerenter: show },
      svg("rect", { class: "target", x: cx - step / 2, y: TOP, width: step, height: BOTTOM - TOP + 16 }),
      svg("rect", {
        class: "band",
        "data-tone": context.band,
        x: cx - step / 2,
        y: BOTTOM + 8,
        width: step + 0.5,
        height: 8,
      }),
      context.reset ? svg("circle", { class: "reset", cx, cy, r: 5 }) : step > 6 && svg("circle", { cx, cy, r: 2.5 }),
    );
  });
}

function plot(data, width, readout) {
  const { contexts } = data;
  const isWide = width > 560;
  const [top, right] = [ceiling(data), width - (isWide ? 80 : 8)];
  const step = (right - LEFT) / contexts.length;
  const x = (index) => LEFT + step * (index + 0.5);
  const y = (tokens) => BOTTOM - ((BOTTOM - TOP) * tokens) / top;
  const scale = { top, right, step, x, y, isWide };
  const sizes = contexts.map((context, index) => `${x(index)} ${y(context.tokens)}`).join("L");
  const budgets = contexts.map((context, index) => `${x(index) - step / 2} ${y(context.max_tokens)}h${step}`).join("L");
  const every = Math.ceil(80 / step);
  const about = `The size of ${number(contexts.length)} contexts. The list below has each of them.`;
  return svg(
    "svg",
    { width, height: HEIGHT, role: "img", "aria-label": about },
    backdrop(data, scale),
    svg("path", { class: "area", d: `M${x(0)} ${BOTTOM}L${sizes}V${BOTTOM}z` }),
    svg("path", { class: "budget", d: `M${budgets}` }),
    svg("path", { class: "size", d: `M${sizes}` }),
    label(LEFT - 8, BOTTOM + 17, "end", "Band"),
    contexts.map((context, index) => index % every === 0 && label(x(index), HEIGHT - 8, "middle", `#${context.seq}`)),
    pointMarks(data, scale, readout),
    compactionMarks(data, scale),
  );
}

const KEYS = {
  size: "Context",
  budget: "Budget",
  reset: "Reset",
  accepted: "Compaction",
  rejected: "Rejected compaction",
};

/** `show` takes `{place, contexts, compactions, window}`, with both lists oldest first. */
export function chart(signal) {
  const canvas = h("div", { class: "canvas" });
  const readout = h("span", { class: "readout" });
  const legend = Object.entries(KEYS).map(([kind, name]) => h("span", null, h("i", { class: kind }), name));
  const about = note();
  const node = h("div", { class: "chart" }, h("div", { class: "legend" }, legend, readout), canvas, about);
  let shown = null;
  const draw = () => shown && canvas.clientWidth && canvas.replaceChildren(plot(shown, canvas.clientWidth, readout));
  const resizing = new ResizeObserver(draw);
  resizing.observe(canvas);
  signal.addEventListener("abort", () => resizing.disconnect());

  function show(data) {
    shown = data;
    const where = BANDS.warning * data.window >= ceiling(data) ? ", above this chart" : "";
    about.textContent =
      `The bands start at 60, 75 and 90% of the ${number(data.window)}-token window${where}. ` +
      "The strip shows the thread's band at each call, which can also count history that the context left out.";
    draw();
  }
  return { node, show };
}
