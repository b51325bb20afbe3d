// The map: its three canvases, and moving about it by pointer and keyboard.

import { Camera } from "./camera.js";
import { Crowd } from "./crowd.js";
import { $, clearedContext, setText } from "./dom.js";
import { count } from "./format.js";
import { Ground } from "./ground.js";

export const WAYS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const ZOOM_STEP = 1.5;
const CLICK_REACH = 12; // pixels from an entity within which a click selects it

export class WorldMap {
  /** Someone playing, who takes over the arrow keys and clicks, or null. */
  visitor = null;
  /** The id of the entity that is ringed, or null. */
  selected = null;
  #cursor = null;
  #groundIsStale = true;
  #frame = 0;

  /** `onSelect` gets the ids of the server and the entity at a click; either may be null. */
  constructor(world, onSelect) {
    this.world = world;
    this.onSelect = onSelect;
    this.camera = new Camera(world, $("map"));
    this.ground = new Ground(world);
    this.crowd = new Crowd(Math.max(world.cell_size, world.view_radius));
    this.#listenToPointer();
    $("map").onkeydown = (event) => this.#onKey(event);
    $("map").onblur = () => this.#point(null);
    $("zoom-in").onclick = () => this.zoom(ZOOM_STEP);
    $("zoom-out").onclick = () => this.zoom(1 / ZOOM_STEP);
    $("zoom-fit").onclick = () => this.zoom(0);
    $("layers").onchange = () => this.show({ showsHeat: $("show-heat").checked });
    $("layers").onchange();
    new ResizeObserver(() => {
      this.camera.resized();
      this.redraw();
    }).observe($("map"));
  }

  zoom(factor, ...about) {
    this.camera.zoom(factor, ...about);
    this.redraw();
  }

  /** Changes fields of the ground. */
  show(fields) {
    this.ground.change(fields);
    this.redraw();
  }

  redraw() {
    this.#groundIsStale = true;
    this.animate();
  }

  /** Draws for as long as anything moves, and then costs nothing. */
  animate() {
    this.#frame ||= requestAnimationFrame((now) => this.#draw(now));
  }

  #draw(now) {
    this.#frame = 0;
    const { camera, crowd, visitor } = this;
    if (visitor?.keepInSight(camera, now)) this.#groundIsStale = true;
    if (this.#groundIsStale) this.#drawGround();
    const context = clearedContext($("avatars"));
    const showsCrowd = $("show-avatars").checked;
    if (showsCrowd) crowd.draw(context, camera, now);
    if (showsCrowd && this.selected !== null) this.#ringSelected(context, now);
    visitor?.draw(context, camera, now);
    if (visitor || (showsCrowd && crowd.isMoving(now))) this.animate();
  }

  #ringSelected(context, now) {
    const index = this.crowd.ids.indexOf(this.selected);
    if (index < 0) return;
    context.beginPath();
    context.arc(...this.camera.toScreen(...this.crowd.positionOf(index, now)), 9, 0, 2 * Math.PI);
    Object.assign(context, { strokeStyle: "white", lineWidth: 2 });
    context.stroke();
  }

  #selectAt(position, reach) {
    const { crowd, ground, world } = this;
    const server = world.contains(position) ? ground.ownerOf(world.cellAt(position)) : null;
    const entity = $("show-avatars").checked ? crowd.nearest(position, reach) : null;
    this.onSelect(server ?? null, entity);
  }

  #drawGround() {
    this.#groundIsStale = false;
    const { camera, ground } = this;
    $("heat-key").hidden = !ground.showsHeat;
    setText($("heaviest"), count(ground.heaviest));
    ground.draw(clearedContext($("ground")), camera);
    ground.drawNames(clearedContext($("names")), camera);
    this.#showCursor();
  }

  #point(cell) {
    this.#cursor = cell;
    this.#showCursor();
  }

  #showCursor() {
    const cell = this.#cursor;
    $("cursor").hidden = cell === null;
    if (cell === null) return setText($("readout"), "");
    const { camera, ground, world } = this;
    const [left, top] = camera.toScreen(...world.centreOf(cell));
    const side = `${camera.cellPixels}px`;
    Object.assign($("cursor").style, {
      left: `${left}px`,
      top: `${top}px`,
      width: side,
      height: side,
    });
    const facts = [
      `Cell ${cell} (${world.place(cell).join(", ")})`,
      ground.ownerOf(cell) ?? "no owner",
      `load ${count(ground.weights[cell] ?? 0)}`,
      ...(ground.plan.fragment_cells.includes(cell) ? ["fragment"] : []),
    ];
    setText($("readout"), facts.join(" · "));
  }

  #onKey(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const zoom = { "+": ZOOM_STEP, "=": ZOOM_STEP, "-": 1 / ZOOM_STEP, 0: 0 }[event.key];
    if (zoom !== undefined) this.zoom(zoom);
    else if (event.key in WAYS && !this.visitor) this.#moveCursor(...WAYS[event.key]);
    else if (event.key === "Enter" && this.#cursor !== null)
      this.#selectAt(this.world.centreOf(this.#cursor), this.world.cell_size / 2);
    else return;
    event.preventDefault();
  }

  #moveCursor(right, down) {
    const { camera, world } = this;
    const middle = camera.toWorld($("map").clientWidth / 2, $("map").clientHeight / 2);
    const [column, row] = world.place(this.#cursor ?? world.cellAt(middle));
    this.#point(world.cell(column + right, row + down));
    if (camera.follow(...world.centreOf(this.#cursor))) this.redraw();
  }

  #listenToPointer() {
    const box = $("map");
    const positionOf = (event) => this.camera.toWorld(event.offsetX, event.offsetY);
    let last = null;
    let dragged = 0;
    box.onpointerdown = (event) => {
      box.setPointerCapture(event.pointerId);
      [last, dragged] = [event, 0];
    };
    box.onlostpointercapture = () => (last = null);
    box.onpointermove = (event) => {
      if (last?.pointerId === event.pointerId) {
        const step = [event.clientX - last.clientX, event.clientY - last.clientY];
        [last, dragged] = [event, dragged + Math.hypot(...step)];
        this.camera.pan(...step);
        this.redraw();
      }
      const position = positionOf(event);
      this.#point(this.world.contains(position) ? this.world.cellAt(position) : null);
    };
    box.onpointerleave = () => this.#point(null);
    box.onclick = (event) => {
      if (dragged >= 5) return;
      if (this.visitor) this.visitor.walkTo(positionOf(event));
      else this.#selectAt(positionOf(event), CLICK_REACH / this.camera.scale);
    };
    box.onwheel = (event) => {
      event.preventDefault();
      this.zoom(Math.exp(-event.deltaY / 300), event.offsetX, event.offsetY);
    };
  }
}
