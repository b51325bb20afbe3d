// The fields of the entity that was clicked, read again every second.

import { readWithToken } from "./api.js";
import { $, element, setText, showRows } from "./dom.js";

export class Inspector {
  constructor(map) {
    this.map = map;
    $("entity-close").onclick = () => this.select(null);
  }

  /** `id` is an entity's, or null to close the panel. */
  select(id) {
    this.map.selected = id;
    this.map.animate();
    $("entity").hidden = id === null;
    if (id === null) return;
    // The panel opens on the other side of the map, so that it does not cover its entity.
    const { camera, crowd } = this.map;
    const [x] = camera.toScreen(...crowd.positionOf(crowd.ids.indexOf(id), performance.now()));
    $("entity").classList.toggle("right", x < $("map").clientWidth / 2);
    this.#show(`Entity ${id}`, "", {});
    this.refresh();
  }

  async refresh() {
    const id = this.map.selected;
    if (id === null) return;
    const entity = await readWithToken(`entities/${id}`).catch((error) => error);
    if (id !== this.map.selected) return;
    if (entity instanceof Error)
      setText($("entity-note"), entity.status === 404 ? "No server describes it" : "No answer");
    else this.#show(`${entity.kind} ${id}`, `on ${entity.server}`, entity.fields);
  }

  #show(title, note, fields) {
    setText($("entity-title"), title);
    setText($("entity-note"), note);
    showRows(
      $("entity-fields"),
      Object.entries(fields),
      ([name]) => name,
      ([name]) => element("tr", {}, element("th", { scope: "row" }, name), element("td")),
      (row, [, value]) => setText(row.lastChild, written(value)),
    );
  }
}

const rounded = (_, value) =>
  typeof value === "number" && !Number.isInteger(value) ? Number(value.toFixed(3)) : value;
const written = (value) => (typeof value === "string" ? value : JSON.stringify(value, rounded));
