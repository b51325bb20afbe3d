// Figures over time, with strategy swaps marked. Pointing at one chart reads all at that moment.

import { $, clearedContext, fromTemplate, setText } from "./dom.js";
import { FIGURES, clock } from "./format.js";

// For each chart, its floor and the least that its ceiling may be, so that noise stays small.
const RANGES = {
  waste: [0, 0.2],
  peak: [1, 1.2],
  cross: [0, 0.05],
  fragments: [0, 4],
  avatars: [0, 10],
};
const SHORTEST_SPAN = 60; // seconds
const LONGEST_SPAN = 600;
const GAP = 4; // seconds between samples, above which no line joins them
const TOP = 16; // pixels kept free for the names of strategies

export class Charts {
  #samples = [];
  #swaps = [];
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
    new ResizeObserver(() => this.#show()).observe($("charts"));
  }

  get latestTime() {
    return this.#samples.at(-1)?.time ?? 0;
  }

  /** Adds the samples that are new, and the swaps in these entries of the history. */
  add(samples, history) {
    const known = this.latestTime;
    this.#samples.push(...samples.filter(({ time }) => time > known));
    const swaps = [...this.#swaps, ...history.flatMap((entry) => entry.swaps)];
    const isRecent = ({ time }) => time > this.latestTime - LONGEST_SPAN;
    this.#swaps = [...new Map(swaps.map((swap) => [swap.time, swap])).values()]
      .filter(isRecent)
      .sort((a, b) => a.time - b.time);
    this.#samples = this.#samples.filter(isRecent);
    this.#show();
  }

  #show() {
    const samples = this.#samples;
    if (samples.length === 0) return;
    const end = this.latestTime;
    const first = Math.min(samples[0].time, (this.#swaps[0]?.time ?? end) - GAP);
    const start = Math.min(first, end - SHORTEST_SPAN);
    const shareOf = ({ time }) => (time - start) / (end - start);
    const read = samples.find((one) => shareOf(one) >= (this.#pointedAt ?? 1)) ?? samples.at(-1);
    const moment = `${clock(read.time)}, under ${read.strategy}`;
    setText($("span"), this.#pointedAt === null ? `${clock(start)} to ${clock(end)}` : moment);
    const runs = unbrokenRuns(samples);
    for (const card of this.cards) this.#draw(card, runs, shareOf, read);
  }

  #pointAt(share) {
    this.#pointedAt = share;
    this.#show();
  }

  #draw({ key, canvas, value }, runs, shareOf, read) {
    const [name, written] = FIGURES[key];
    const [floor, leastCeiling] = RANGES[key];
    const highest = Math.max(...this.#samples.map((sample) => sample[key]));
    const ceiling = Math.max(highest, leastCeiling);
    const bottom = canvas.clientHeight - 4;
    const x = (sample) => shareOf(sample) * (canvas.clientWidth - 4);
    const y = (sample) => bottom - ((sample[key] - floor) / (ceiling - floor)) * (bottom - TOP);

    const context = clearedContext(canvas);
    Object.assign(context, { strokeStyle: "#6cc3f5", lineWidth: 1.5, lineJoin: "round" });
    context.fillStyle = "rgb(86 180 233 / 0.14)";
    for (const run of runs) {
      context.beginPath();
      for (const sample of run) context.lineTo(x(sample), y(sample));
      context.stroke();
      context.lineTo(x(run.at(-1)), bottom);
      context.lineTo(x(run[0]), bottom);
      context.fill();
    }
    context.beginPath();
    context.arc(x(read), y(read), 3, 0, 2 * Math.PI);
    context.fillStyle = "white";
    context.fill();
    markSwaps(context, this.#swaps, x, bottom);

    setText(value, `${written(read[key])} · highest ${written(highest)}`);
    const gaps = runs.slice(1).map(([{ time }]) => ` No figures until ${clock(time)}.`);
    const swaps = this.#swaps.map((swap) => ` Swapped to ${swap.name} at ${clock(swap.time)}.`);
    canvas.setAttribute("aria-label", [`${name} over time.`, ...gaps, ...swaps].join(""));
  }
}

function unbrokenRuns(samples) {
  const runs = [];
  samples.forEach((sample, index) => {
    if (index === 0 || sample.time - samples[index - 1].time > GAP) runs.push([]);
    runs.at(-1).push(sample);
  });
  return runs;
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
    const width = context.measureText(swap.name).width;
    const left = Math.max(Math.min(x(swap) - width / 2, free - width), 0);
    if (left + width < x(swap) - 4 || left + width > free) continue;
    context.fillText(swap.name, left, 10);
    free = left - 6;
  }
}
