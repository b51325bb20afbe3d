// A session joined to a WebSocket, which resumes when a gateway fails.

import { encodeText } from "./records.js";
import { Session } from "./session.js";

const [UNKNOWN_TOKEN, LOGIN_NEEDED] = [4001, 4009];
const FINAL_CODES = [1002, 1007, 1009, 4000, 4001, 4002, 4008, 4009, 4010, 4011, 4012];
const [FIRST_PAUSE, LONGEST_PAUSE] = [0.1, 5]; // seconds, like all durations here
// Each abandoned first join can leave an avatar behind, so its answer is given longer.
const FIRST_JOIN = 30;

const now = () => performance.now() / 1000;
const after = (seconds, callback) => setTimeout(callback, 1000 * seconds);

/** The gateway ended the connection for good. `code` is its WebSocket close code. */
export class Refused extends Error {
  constructor(code, reason) {
    super(`${reason} (close code ${code})`);
    Object.assign(this, { code, reason });
  }
}

export class Client extends Session {
  #socket = null;
  #attempts = 0;
  #pause = FIRST_PAUSE;
  #timer; // for the gateway's silence while connected, and otherwise for the next attempt
  #sendTimer;
  #mustLogIn; // whether the next JOIN carries the login; otherwise the token alone resumes
  #ended = false;
  #lastFailure = "no answer";
  #options;

  constructor(gateways, { silence = 5, WebSocket = globalThis.WebSocket, login, ...rest } = {}) {
    super(rest);
    this.gateways = [gateways].flat();
    if (!this.gateways.length || !this.gateways.every((url) => /^wss?:\/\//.test(url)))
      throw new RangeError(`write a gateway as ws://host:port or wss://host:port, not ${gateways}`);
    if (!WebSocket)
      throw new Error(
        "use Node 22 or later, run it with --experimental-websocket, or pass WebSocket",
      );
    this.#options = { silence, WebSocket, login };
    this.#mustLogIn = Boolean(login);
    this.on("welcome", () => (this.#mustLogIn = false));
  }

  join(timeout = 30) {
    return new Promise((resolve, reject) => {
      const giveUp = () =>
        this.#end(new Error(`cannot join at ${this.gateway}: ${this.#lastFailure}`));
      const timer = after(timeout, giveUp);
      this.on("frame", () => (clearTimeout(timer), resolve(this)));
      this.on("end", (error) => (clearTimeout(timer), reject(error ?? new Error("left at once"))));
      this.#connect();
    });
  }

  send(fields) {
    if (this.#ended) throw new Error("this client has left, or was refused");
    const number = this.submit(fields);
    this.#flush();
    return number;
  }

  position(entity) {
    return this.positionOf(entity, now());
  }

  leave() {
    this.#end(null);
  }

  async #connect() {
    const { WebSocket, login, silence } = this.#options;
    const resuming = this.token !== "" && !this.#mustLogIn;
    this.gateway = this.gateways[this.#attempts++ % this.gateways.length];
    let socket, given;
    try {
      given = resuming ? "" : ((typeof login === "function" ? await login() : login) ?? "");
      if (this.#ended) return;
      socket = this.#socket = new WebSocket(this.gateway);
    } catch (error) {
      return this.#end(error);
    }
    socket.binaryType = "arraybuffer";
    this.#expectWithin(silence);
    socket.onopen = () => {
      socket.send(this.joinMessage(typeof given === "string" ? encodeText(given) : given));
      this.#expectWithin(resuming ? silence : FIRST_JOIN);
    };
    socket.onmessage = ({ data }) => this.#onMessage(new Uint8Array(data));
    socket.onerror = () => this.#retry(null, "the connection broke");
    socket.onclose = ({ code, reason }) => {
      if (login && this.token && code === UNKNOWN_TOKEN) [this.token, this.#mustLogIn] = ["", true];
      // The expired token goes with the login, or a guest's avatar is lost.
      else if (login && !this.#mustLogIn && code === LOGIN_NEEDED) this.#mustLogIn = true;
      else if (FINAL_CODES.includes(code)) return this.#end(new Refused(code, reason));
      this.#retry(code === 1006 ? null : code, reason || "the connection broke");
    };
  }

  #onMessage(message) {
    const before = this.frame;
    this.#expectWithin(this.#options.silence);
    try {
      this.receive(message, now());
    } catch (error) {
      return this.#retry(null, error.message);
    }
    if (this.frame !== before) this.#pause = FIRST_PAUSE;
    this.#flush();
  }

  #flush() {
    clearTimeout(this.#sendTimer);
    for (const message of this.due(now())) this.#socket.send(message);
    if (this.welcomed && this.backlog) this.#sendTimer = after(FIRST_PAUSE, () => this.#flush());
  }

  #expectWithin(seconds) {
    clearTimeout(this.#timer);
    this.#timer = after(seconds, () => this.#retry(null, "the gateway is silent"));
  }

  #retry(code, reason) {
    this.#hangUp(3000); // Any code but 1000 keeps the avatar in the world.
    this.#lastFailure = reason;
    this.#timer = after(this.#pause * (0.5 + Math.random() / 2), () => this.#connect());
    this.#pause = Math.min(2 * this.#pause, LONGEST_PAUSE);
    this.notify("disconnect", code, reason);
  }

  #end(error) {
    if (this.#ended) return;
    this.#ended = true;
    this.#hangUp(1000);
    this.notify("end", error);
  }

  #hangUp(code) {
    const socket = this.#socket;
    [this.#socket, this.welcomed] = [null, false];
    clearTimeout(this.#timer);
    clearTimeout(this.#sendTimer);
    if (!socket) return;
    socket.onopen = socket.onmessage = socket.onclose = null;
    socket.onerror = () => {};
    socket.close(code);
  }
}
