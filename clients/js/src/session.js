// A player's side of the protocol, with no socket and no clock.
//
// A session plays one avatar over any number of connections, one after another. It keeps each
// input until it is durable, and sends it again on a new connection.

import { Reader } from "./reader.js";
import { RecordType, dataViewOf, decodeText } from "./records.js";
import { View } from "./view.js";

const [JOIN, INPUT, WELCOME, DELTA, EVENTS] = [1, 2, 5, 6, 7];
const VERSION = 2;
const [JOIN_HEAD, INPUT_HEAD] = [24, 8];
const SIGNALS = ["welcome", "enter", "change", "leave", "event", "frame", "disconnect", "end"];

// Well inside the gateway's limits, as a network may bunch up what was sent evenly.
const [SHARE_OF_BURST, SHARE_OF_RATE] = [0.5, 0.9];
const DRAWING_DELAY = 2; // ticks, so that the next position has nearly always arrived
const CLOCK_GAIN = 0.02; // how fast the estimate of the server's clock follows late frames

/** A message from the gateway breaks the protocol. End the connection, and join again. */
export class ProtocolError extends Error {}

/** Turns a gateway's messages into a view and callbacks, and inputs into messages. */
export class Session extends View {
  avatar = null;
  game = null;
  frame = null;
  welcomed = false;
  durable = 0;
  #kept = []; // the INPUT messages after `durable`, in order
  #sent = 0;
  #allowance = 0;
  #allowanceAt = -Infinity;
  #clockOffset = -Infinity;
  #callbacks = new Map(SIGNALS.map((signal) => [signal, []]));
  #counters;
  #input;
  #events;

  constructor({ spawn = { x: NaN, y: NaN }, token = "" } = {}) {
    super();
    Object.assign(this, { spawn, token });
  }

  get submitted() {
    return this.durable + this.#kept.length;
  }

  get backlog() {
    return this.submitted - this.#sent;
  }

  on(signal, callback) {
    if (!this.#callbacks.has(signal))
      throw new RangeError(`there is no signal ${signal}; choose from ${SIGNALS.join(", ")}`);
    this.#callbacks.get(signal).push(callback);
    return this;
  }

  /** Runs the callbacks of a signal. One that throws is logged, and play goes on. */
  notify(signal, ...values) {
    for (const callback of this.#callbacks.get(signal)) {
      try {
        callback(...values);
      } catch (error) {
        console.error(error);
      }
    }
  }

  joinMessage(login = []) {
    this.welcomed = false;
    const token = (this.token.match(/../g) ?? []).map((pair) => parseInt(pair, 16));
    const message = Uint8Array.from([...new Uint8Array(JOIN_HEAD), ...token, ...login]);
    const view = dataViewOf(message);
    view.setUint16(0, JOIN, true);
    view.setUint16(2, VERSION, true);
    view.setUint32(4, token.length, true);
    view.setFloat64(8, this.spawn.x, true);
    view.setFloat64(16, this.spawn.y, true);
    return message;
  }

  submit(fields) {
    if (this.avatar === null) throw new Error("join before you send an input");
    const message = new Uint8Array(INPUT_HEAD + this.#input.size);
    const view = dataViewOf(message);
    view.setUint16(0, INPUT, true);
    view.setUint32(4, this.submitted + 1, true);
    this.#input.write(view, INPUT_HEAD, fields);
    this.#kept.push(message);
    return this.submitted;
  }

  due(now) {
    if (!(this.welcomed && this.backlog)) return [];
    const earned = (now - this.#allowanceAt) * this.game.input_rate * SHARE_OF_RATE;
    this.#allowance = Math.min(this.game.input_burst * SHARE_OF_BURST, this.#allowance + earned);
    const count = Math.min(Math.floor(this.#allowance), this.backlog);
    const first = this.#sent - this.durable;
    [this.#allowance, this.#allowanceAt] = [this.#allowance - count, now];
    this.#sent += count;
    return this.#kept.slice(first, first + count);
  }

  receive(message, now = 0) {
    const kind = message[0];
    if (![WELCOME, DELTA, EVENTS].includes(kind)) return;
    if (this.welcomed === (kind === WELCOME))
      throw new ProtocolError("WELCOME must come once, and first");
    const body = message.subarray(1);
    try {
      if (kind === WELCOME) this.#takeWelcome(JSON.parse(decodeText(body)));
      else if (kind === DELTA) this.#takeDelta(new Reader(body), now);
      else this.#takeEvents(new Reader(body));
    } catch (cause) {
      throw new ProtocolError(`cannot decode a message of type ${kind}: ${cause}`, { cause });
    }
  }

  positionOf(entity, now) {
    const tick = now * this.game.tick_rate + this.#clockOffset - DRAWING_DELAY;
    return entity.positionAt(tick, this.game.view_radius);
  }

  #takeWelcome({ token, ...welcome }) {
    if (typeof token !== "string" || !Number.isInteger(welcome.applied))
      throw new TypeError("WELCOME lacks its token or its count of inputs");
    this.startConnection(welcome);
    this.#input = new RecordType(welcome.input);
    this.#events = welcome.events.map((event) => new RecordType(event));
    // Kept inputs mean nothing to another avatar, or to a game whose input has changed.
    const identity = (game) => JSON.stringify([game?.avatar, game?.input]);
    if (identity(welcome) !== identity(this.game)) this.#kept = [];
    this.#forgetUntil(welcome.applied);
    this.durable = this.#sent = welcome.applied;
    this.#kept.forEach((kept, i) => dataViewOf(kept).setUint32(4, this.durable + 1 + i, true));
    this.#counters = { tick: 0, version: 0, applied: 0, durable: 0 };
    this.#clockOffset = -Infinity;
    Object.assign(this, { game: welcome, avatar: welcome.avatar, token, welcomed: true });
    this.notify("welcome");
  }

  #takeDelta(reader, now) {
    const counters = this.#counters;
    const [step, flags] = [reader.signedVarint(), reader.u8()];
    counters.tick += step;
    ["version", "applied", "durable"].forEach((name, bit) => {
      if ((flags >> bit) & 1) counters[name] = reader.varint();
    });
    const { entered, changed, left } = this.apply(reader, counters.tick);
    if (!(this.hasView && this.me)) return; // a sign of life, before the connection's first view
    this.frame = { ...counters };
    this.#forgetUntil(counters.durable);
    if (step !== 0) this.#followClock(counters.tick - now * this.game.tick_rate);
    for (const entity of left) this.notify("leave", entity);
    for (const entity of entered) this.notify("enter", entity);
    for (const [entity, names] of changed) this.notify("change", entity, names);
    this.notify("frame", this.frame);
  }

  #takeEvents(reader) {
    const events = [];
    while (!reader.done) {
      const [type, source] = [this.#events[reader.varint()], reader.u32()];
      const record = new Uint8Array(type.size);
      record.set(reader.bytes(reader.varint()));
      events.push({ name: type.name, source, fields: type.read(dataViewOf(record), 0) });
    }
    for (const event of events) this.notify("event", event);
  }

  #followClock(offset) {
    const late = this.#clockOffset - offset;
    const onCourse = late > 0 && late < this.game.tick_rate;
    this.#clockOffset = onCourse ? offset + late * (1 - CLOCK_GAIN) : offset;
  }

  #forgetUntil(durable) {
    this.#kept.splice(0, Math.max(durable - this.durable, 0));
    this.durable = Math.max(this.durable, durable);
    this.#sent = Math.max(this.#sent, this.durable);
  }
}
