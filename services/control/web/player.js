// A player of the built-in game, as docs/player-protocol.md describes one.

const [JOIN, INPUT, WELCOME, FRAME] = [1, 2, 3, 4];
const [STEER, WALK_TO, GIVE] = [1, 2, 3];
const VERSION = 1;
const SIZES = [20, 16, 8]; // of an input, an avatar's own part, and its visible part
const FINAL_CLOSE_CODES = [1009, 4000, 4001, 4002];
const RETRY_AFTER = 1000; // milliseconds

/** Little-endian bytes from [type, value] pairs. */
function packed(...fields) {
  const view = new DataView(new ArrayBuffer(4 * fields.length));
  let offset = 0;
  for (const [type, value] of fields) {
    view[`set${type}`](offset, value, true);
    offset += globalThis[`${type}Array`].BYTES_PER_ELEMENT;
  }
  return new Uint8Array(view.buffer, 0, offset);
}

const u16 = (value) => ["Uint16", value];
const u32 = (value) => ["Uint32", value];
const f32 = (value) => ["Float32", value];

export class Player {
  #socket;
  #token = [];
  #welcomed = false;
  #numbered = 0;
  #notDurable = [];
  #attempts = 0;
  #retry;

  /** `listener` has onFrame(frame), onReconnecting() and onEnd(reason). */
  constructor(gateways, start, listener) {
    Object.assign(this, { gateways, start, listener });
    this.#connect();
  }

  steer(x, y) {
    this.#input(STEER, x, y, 0, 0);
  }

  walkTo(x, y, speed) {
    this.#input(WALK_TO, x, y, speed, 0);
  }

  give(avatar) {
    this.#input(GIVE, 0, 0, 0, avatar);
  }

  leave(reason = "") {
    clearTimeout(this.#retry);
    this.#socket.onmessage = this.#socket.onclose = null;
    this.#socket.close();
    this.listener.onEnd(reason);
  }

  #input(action, x, y, speed, target) {
    const number = ++this.#numbered;
    const body = [u32(action), f32(x), f32(y), f32(speed), u32(target)];
    const bytes = packed(u16(INPUT), u16(0), u32(number), ...body);
    this.#notDurable.push({ number, bytes });
    if (this.#welcomed) this.#socket.send(bytes);
  }

  #connect() {
    const socket = new WebSocket(this.gateways[this.#attempts++ % this.gateways.length]);
    const join = packed(u16(JOIN), u16(VERSION), ...this.start.map(f32));
    socket.binaryType = "arraybuffer";
    socket.onopen = () => socket.send(Uint8Array.of(...join, ...this.#token));
    socket.onmessage = ({ data }) => {
      const view = new DataView(data);
      if (view.getUint16(0, true) === WELCOME) this.#onWelcome(view);
      if (view.getUint16(0, true) === FRAME) this.#onFrame(view);
    };
    socket.onclose = (event) => this.#onClose(event);
    this.#socket = socket;
  }

  #onWelcome(view) {
    if (SIZES.some((size, index) => view.getUint16(2 + 2 * index, true) !== size)) {
      return this.leave("This cluster runs its own game; the map can play only the built-in one.");
    }
    this.#token = new Uint8Array(view.buffer, 16, 20);
    this.#welcomed = true;
    const applied = view.getUint32(12, true);
    for (const { number, bytes } of this.#notDurable)
      if (number > applied) this.#socket.send(bytes);
  }

  #onFrame(view) {
    const whole = (offset) => view.getUint32(offset, true);
    const position = (offset) => [view.getFloat32(offset, true), view.getFloat32(offset + 4, true)];
    const others = Array.from({ length: view.getUint16(2, true) }, (_, index) => {
      const offset = 20 + SIZES[1] + index * (4 + SIZES[2]);
      return { id: whole(offset), position: position(offset + 4) };
    });
    this.#notDurable = this.#notDurable.filter(({ number }) => number > whole(16));
    this.listener.onFrame({ version: whole(8), position: position(20), coins: whole(28), others });
  }

  #onClose({ code, reason, target }) {
    this.#welcomed = false;
    // One who has an avatar keeps trying; one who has none tries each gateway once.
    const turnedAway = this.#token.length === 0 && this.#attempts >= this.gateways.length;
    if (turnedAway || FINAL_CLOSE_CODES.includes(code)) {
      return this.leave(reason ? `The gateway says: ${reason}` : `Cannot reach ${target.url}`);
    }
    this.listener.onReconnecting();
    this.#retry = setTimeout(() => this.#connect(), RETRY_AFTER);
  }
}
