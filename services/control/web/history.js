// The history of plans: who made each, why, how long it took and what it changed.

import { $, fromTemplate, showRows } from "./dom.js";
import { clock, duration, moves, ratio } from "./format.js";

export function showHistory(records) {
  showRows($("history"), records, ({ time, epoch }) => `${time} ${epoch}`, makeRow);
}

function makeRow(record) {
  const row = fromTemplate("plan");
  const [reason, effect] = row.querySelectorAll("p");
  const outcome = record.result === "applied" ? `epoch ${record.epoch}` : record.result;
  row.className = record.result;
  row.querySelector("b").textContent = record.strategy;
  row.querySelector("small").textContent = `${outcome} · ${clock(record.time)}`;
  reason.textContent = record.reason;
  effect.textContent = [...effectsOf(record), duration(record.seconds)].join(" · ");
  return row;
}

function effectsOf({ result, error, before, after }) {
  if (error) return [error];
  if (result !== "applied" || !before || !after) return [];
  const peaks = ["peak", ratio(before.peak), "→", ratio(after.peak)].join("\u00a0");
  return [`moved ${moves(after)}`, peaks];
}
