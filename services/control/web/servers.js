// The list of cell servers: sorting, searching, selecting and draining.

import { operate } from "./account.js";
import { change } from "./api.js";
import { byName, colourOf, css } from "./colours.js";
import { $, fromTemplate, setText, showRows } from "./dom.js";
import { count, counted, percent, shortName } from "./format.js";

const isLeaving = (state) => state === "draining" || state === "drained";

export class ServerList {
  #servers = [];
  #selected = null;

  constructor(map) {
    this.map = map;
    $("server-search").oninput = $("server-order").onchange = () => this.show(this.#servers);
  }

  show(servers) {
    this.#servers = servers;
    const search = $("server-search").value.trim().toLowerCase();
    const figure = $("server-order").value;
    const shown = servers
      .filter(({ id, state }) => `${id} ${state}`.toLowerCase().includes(search))
      .sort((a, b) => (figure && b[figure] - a[figure]) || byName(a.id, b.id));
    showRows(
      $("servers"),
      shown,
      ({ id }) => id,
      ({ id }) => this.#makeRow(id),
      (row, server) => fillRow(row, server, server.id === this.#selected),
    );
    const total = count(servers.length);
    setText($("server-count"), search ? `${count(shown.length)} of ${total}` : total);
    const { spotlight } = this.map.ground;
    if (spotlight !== null && !shown.some(({ id }) => id === spotlight))
      this.map.show({ spotlight: null });
  }

  /** Marks a server's row and scrolls the list to it. */
  select(id) {
    this.#selected = id;
    $("server-search").value = "";
    this.show(this.#servers);
    const [list, row] = [$("servers"), $("servers").querySelector("[aria-current=true]")];
    if (row) list.scrollTop = row.offsetTop - list.offsetTop - list.clientHeight / 3;
  }

  #makeRow(id) {
    const { map } = this;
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
}

function fillRow(row, { id, state, utilisation, avatars, cells, load, capacity }, isSelected) {
  const part = (selector) => row.querySelector(selector);
  const overloaded = utilisation > 1;
  const action = isLeaving(state) ? "Undrain" : "Drain";
  row.dataset.state = state;
  row.setAttribute("aria-current", isSelected);
  row.title = `${id}: load ${count(load)} of ${count(capacity)}`;
  row.classList.toggle("overloaded", overloaded);
  row.style.setProperty("--colour", css(colourOf(id)));
  part(".bar div").style.width = percent(Math.min(utilisation, 1));
  setText(part("b"), shortName(id) + (state === "active" ? "" : ` (${state})`));
  setText(part(".used"), `${overloaded ? "▲ " : ""}${percent(utilisation)}`);
  setText(part("small"), `${counted(avatars, "avatar")} · ${counted(cells, "cell")}`);
  setText(part("button"), action);
  part("button").ariaLabel = `${action} ${id}`;
}
