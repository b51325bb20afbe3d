// Someone who has joined from the map: their controls, and what their own frames show.

import { read } from "./api.js";
import { Client } from "./client/index.js";
import { Crowd } from "./crowd.js";
import { $, setText, toast } from "./dom.js";
import { counted } from "./format.js";
import { WAYS } from "./map.js";

const KEYS = {
  ...WAYS,
  KeyA: WAYS.ArrowLeft,
  KeyD: WAYS.ArrowRight,
  KeyW: WAYS.ArrowUp,
  KeyS: WAYS.ArrowDown,
};
const [STEER, WALK_TO, GIVE] = [1, 2, 3]; // the built-in game's actions
const SILENCE = 1.7; // seconds; a gateway sends a sign of life once a second
const JOIN_TIMEOUT = 10; // seconds
const GOLD = "#ffd24a";
const RIPPLE = 900; // milliseconds for which a handoff shows

const takesKeys = (target) =>
  Boolean(target.closest("dialog, select, #preview, input:not([type=radio], [type=checkbox])"));

export function offerToJoin(map) {
  $("join").onclick = async () => {
    if (map.visitor) return map.visitor.player.leave();
    const { gateways } = await read("world").catch(() => ({ gateways: [] }));
    if (gateways.length === 0) toast("No gateway is running, so nobody can join.", true);
    else map.visitor ??= new Visitor(map, gateways);
  };
}

class Visitor {
  #held = new Set();
  #listening = new AbortController();
  #frame = null;
  #handoffs = 0;
  #handedOffAt = -Infinity;

  constructor(map, gateways) {
    this.map = map;
    this.speed = map.world.view_radius / 3; // the built-in game's limit
    this.self = new Crowd(map.crowd.leap);
    this.others = new Crowd(map.crowd.leap);
    const [x, y] = map.world.centreOf(busiestBorderCell(map));
    this.player = new Client(gateways, { spawn: { x, y }, silence: SILENCE })
      .on("welcome", () => this.#checkGame())
      .on("frame", (frame) => this.#onFrame(frame))
      .on("disconnect", () => setText($("hud"), "The gateway does not answer. Connecting again…"))
      .on("end", (error) => this.#onEnd(error));
    this.player.join(JOIN_TIMEOUT).catch(() => {}); // "end" reports it
    // On the window, so that the keys still work after a click on a panel.
    const listen = (type, listener) =>
      addEventListener(type, listener, { signal: this.#listening.signal });
    listen("keydown", (event) => this.#onKey(event));
    listen("keyup", (event) => this.#held.delete(event.code) && this.#steer());
    listen("blur", () => this.#releaseKeys());
    listen("pagehide", () => this.player.leave());
    this.#show("Leave the world", "Joining…");
    $("map").focus();
  }

  walkTo([x, y]) {
    this.#send({ action: WALK_TO, x, y, speed: this.speed });
  }

  #send(input) {
    if (this.#frame) this.player.send(input);
  }

  #checkGame() {
    const names = this.player.game.input.fields.map(({ name }) => name);
    if (names.join() === "action,x,y,speed,target") return;
    this.player.leave();
    toast("This cluster runs its own game; the map can play only the built-in one.", true);
  }

  #onFrame(frame) {
    const { camera, ground, world } = this.map;
    const { me } = this.player;
    const [position, others] = [[me.x, me.y], [...this.player.entities.values()]];
    if (!this.#frame) {
      const wanted = $("map").clientHeight / (6 * Math.max(world.view_radius, world.cell_size));
      camera.zoom(Math.max(wanted / camera.scale, 1));
      camera.centreOn(...position);
      this.map.redraw();
    } else if (frame.version > this.#frame.version) {
      this.#handoffs++;
      this.#handedOffAt = performance.now();
    }
    this.#frame = frame;
    this.self.report([0], Float32Array.from(position));
    this.others.report(
      others.map(({ id }) => id),
      Float32Array.from(others.flatMap(({ x, y }) => [x, y])),
    );
    const region = ground.ownerOf(world.cellAt(position)) ?? "no region";
    const facts = [counted(this.#handoffs, "handoff"), counted(me.fields.coins, "coin")];
    if (takesKeys(document.activeElement)) facts.push("click the map to walk by keys");
    setText($("hud"), [`You are in ${region}`, ...facts].join(" · "));
  }

  #onEnd(error) {
    this.#listening.abort();
    this.map.visitor = null;
    this.map.zoom(0);
    this.#show("Join as a player", "");
    if (error) toast(`The visit has ended: ${error.message}`, true);
  }

  /** Whether the camera had to move. */
  keepInSight(camera, now) {
    return this.#frame !== null && camera.follow(...this.self.positionOf(0, now));
  }

  /** Within the view radius, the player's own frames replace the map's slower positions. */
  draw(context, camera, now) {
    if (!this.#frame) return;
    const centre = camera.toScreen(...this.self.positionOf(0, now));
    const reach = this.map.world.view_radius * camera.scale;
    const circle = (radius, fillStyle, strokeStyle) => {
      context.beginPath();
      context.arc(...centre, radius, 0, 2 * Math.PI);
      Object.assign(context, { fillStyle, strokeStyle, lineWidth: 2 });
      context.fill();
      context.stroke();
    };
    context.globalCompositeOperation = "destination-out";
    circle(reach, "black", "transparent");
    context.globalCompositeOperation = "source-over";
    circle(reach, "rgb(255 255 255 / 0.12)", GOLD);
    this.others.draw(context, camera, now);
    const ripple = Math.max((now - this.#handedOffAt) / RIPPLE, 0);
    if (ripple < 1)
      circle(reach * ripple, `rgb(255 210 74 / ${0.6 * (1 - ripple)})`, "transparent");
    circle(8, GOLD, "black");
  }

  #onKey(event) {
    if (event.ctrlKey || event.metaKey || event.altKey || takesKeys(event.target)) return;
    if (event.code in KEYS) event.preventDefault();
    if (event.repeat) return;
    if (event.code in KEYS) {
      this.#held.add(event.code);
      this.#steer();
    } else if (event.key.toLowerCase() === "g") this.#giveToNearest();
    else if (event.key === "Escape") this.player.leave();
  }

  #releaseKeys() {
    if (this.#held.size === 0) return;
    this.#held.clear();
    this.#steer();
  }

  #steer() {
    const way = [0, 1].map((axis) =>
      [...this.#held].reduce((sum, key) => sum + KEYS[key][axis], 0),
    );
    const [x, y] = way.map((part) => (part * this.speed) / (Math.hypot(...way) || 1));
    this.#send({ action: STEER, x, y });
  }

  #giveToNearest() {
    const { me, entities } = this.player;
    const distance = ({ x, y }) => Math.hypot(x - me.x, y - me.y);
    const [nearest] = [...entities.values()].sort((a, b) => distance(a) - distance(b));
    if (nearest) this.#send({ action: GIVE, target: nearest.id });
    else toast("Nobody is in view to take a coin.");
  }

  #show(button, status) {
    setText($("join"), button);
    setText($("hud"), status);
    $("controls").hidden = status === "";
    $("map").classList.toggle("playing", status !== "");
  }
}

/** A place to start with company, and with a border a few steps away. */
function busiestBorderCell({ world, ground }) {
  const { owners } = ground.plan;
  const onBorder = (cell) => {
    const [column, row] = world.place(cell);
    const beside = Object.values(WAYS).map(([right, down]) =>
      world.cell(column + right, row + down),
    );
    return (
      owners[cell] >= 0 && beside.some((near) => owners[near] >= 0 && owners[near] !== owners[cell])
    );
  };
  const cells = [...owners.keys()].filter(onBorder);
  return (
    cells.sort((a, b) => ground.weights[b] - ground.weights[a])[0] ?? world.cellAt(world.centre)
  );
}
