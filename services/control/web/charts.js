// Figures over time, with strategy swaps marked. Pointing at one chart reads all at that moment.

import { $, clearedContext, fromTemplate, setText } from "./dom.js";
import { FIGURES, clock } from "./format.js";

// For each chart, its floor and the least that its ceiling may be, so that noise stays small.
const RANGES = { peak: [1, 1.2], cross: [0, 0.05], fragments: [0, 4], avatars: [0, 10] };
const SHORTEST_SPAN = 60; // seconds
const TOP = 16; // pixels kept free for the names of strategies

export class Charts {
  #points = [];
  #pointedAt = null;

  constructor() {
    this.cards = Object.keys(RANGES).map((key) => {
      const card = fromTemplate("chart");
      card.querySelector("h3").textContent = FIGURES[key][0];
      const canvas = card.querySelector("canvas");
      canvas.onpointermove = (event) => this.#pointAt(event.offsetX / canvas.clientWidth);
      canvas.onpointerleave = () => this.#pointAt(null);
      $("charts").append(card);
      return { key, canvas, value: card.querySelector("span") };
    });
    new ResizeObserver(() => this.show(this.#points)).observe($("charts"));
  }

  /** Points are oldest first, each with its `time`, `strategy` and figures. */
  show(points) {
    this.#points = points;
    if (points.length === 0) return;
    const end = points.at(-1).time;
    const start = Math.min(points[0].time, end - SHORTEST_SPAN);
    const shareOf = (point) => (point.time - start) / (end - start);
    const read = points.find((point) => shareOf(point) >= (this.#pointedAt ?? 1)) ?? points.at(-1);
    const swaps = points.filter((point, i) => i > 0 && point.strategy !== points[i - 1].strategy);
    const moment = `${clock(read.time)}, under ${read.strategy}`;
    setText(
      $("span"),
      this.#pointedAt === null ? `${clock(points[0].time)} to ${clock(end)}` : moment,
    );
    for (const card of this.cards) this.#draw(card, shareOf, swaps, read);
  }

  #pointAt(share) {
    this.#pointedAt = share;
    this.show(this.#points);
  }

  #draw({ key, canvas, value }, shareOf, swaps, read) {
    const [name, written] = FIGURES[key];
    const points = this.#points;
    const [floor, leastCeiling] = RANGES[key];
    const highest = Math.max(...points.map((point) => point[key]));
    const ceiling = Math.max(highest, leastCeiling);
    const bottom = canvas.clientHeight - 4;
    const x = (point) => shareOf(point) * (canvas.clientWidth - 4);
    const y = (point) => bottom - ((point[key] - floor) / (ceiling - floor)) * (bottom - TOP);

    const context = clearedContext(canvas);
    Object.assign(context, { strokeStyle: "#6cc3f5", lineWidth: 1.5, lineJoin: "round" });
    for (const point of points) context.lineTo(x(point), y(point));
    context.stroke();
    context.lineTo(x(points.at(-1)), bottom);
    context.lineTo(x(points[0]), bottom);
    context.fillStyle = "rgb(86 180 233 / 0.14)";
    context.fill();
    context.beginPath();
    context.arc(x(read), y(read), 3, 0, 2 * Math.PI);
    context.fillStyle = "white";
    context.fill();
    markSwaps(context, swaps, x, bottom);

    setText(value, `${written(read[key])} · highest ${written(highest)}`);
    const told = swaps.map((swap) => ` Swapped to ${swap.strategy} at ${clock(swap.time)}.`);
    canvas.setAttribute("aria-label", `${name} over time.${told.join("")}`);
  }
}

/** A dashed line for each swap, named where there is room, the latest first. */
function markSwaps(context, swaps, x, bottom) {
  Object.assign(context, { strokeStyle: "#f0b84a", fillStyle: "#f0b84a", lineWidth: 1 });
  context.font = "11px system-ui, sans-serif";
  context.setLineDash([3, 3]);
  let free = context.canvas.clientWidth;
  for (const swap of swaps.toReversed()) {
    context.beginPath();
    context.moveTo(x(swap), TOP - 3);
    context.lineTo(x(swap), bottom);
    context.stroke();
    const width = context.measureText(swap.strategy).width;
    const left = Math.max(Math.min(x(swap) - width / 2, free - width), 0);
    if (left + width < x(swap) - 4 || left + width > free) continue;
    context.fillText(swap.strategy, left, 10);
    free = left - 6;
  }
}
