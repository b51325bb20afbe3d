// The list of cell servers, from which one is drained.

import { operate } from "./account.js";
import { change } from "./api.js";
import { byName, colourOf, css } from "./colours.js";
import { $, fromTemplate, setText, showRows } from "./dom.js";
import { count, counted, percent } from "./format.js";

const isLeaving = (state) => state === "draining" || state === "drained";

export function showServers(servers, map) {
  const inOrder = servers.toSorted((a, b) => byName(a.id, b.id));
  showRows(
    $("servers"),
    inOrder,
    ({ id }) => id,
    ({ id }) => makeRow(id, map),
    fillRow,
  );
  const { spotlight } = map.ground;
  if (spotlight !== null && !servers.some(({ id }) => id === spotlight))
    map.show({ spotlight: null });
}

function makeRow(id, map) {
  const row = fromTemplate("server");
  const button = row.querySelector("button");
  row.onpointerenter = () => map.show({ spotlight: id });
  button.onfocus = () => button.matches(":focus-visible") && map.show({ spotlight: id });
  row.onpointerleave = button.onblur = () => map.show({ spotlight: null });
  button.onclick = () => {
    const undo = isLeaving(row.dataset.state);
    operate(button, async () => {
      await change(undo ? "DELETE" : "POST", `servers/${encodeURIComponent(id)}/drain`);
      return undo ? `${id} takes cells again.` : `${id} is handing over its cells.`;
    });
  };
  return row;
}

function fillRow(row, { id, state, utilisation, avatars, cells, load, capacity }) {
  const part = (selector) => row.querySelector(selector);
  const overloaded = utilisation > 1;
  const action = isLeaving(state) ? "Undrain" : "Drain";
  row.dataset.state = state;
  row.title = `${id}: load ${count(load)} of ${count(capacity)}`;
  row.classList.toggle("overloaded", overloaded);
  row.style.setProperty("--colour", css(colourOf(id)));
  part(".bar div").style.width = percent(Math.min(utilisation, 1));
  setText(part("b"), state === "active" ? id : `${id} (${state})`);
  setText(part(".used"), `${overloaded ? "▲ " : ""}${percent(utilisation)}`);
  setText(part("small"), `${counted(avatars, "avatar")} · ${counted(cells, "cell")}`);
  setText(part("button"), action);
  part("button").ariaLabel = `${action} ${id}`;
}
