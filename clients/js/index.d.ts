/** Values by field name. Integers of 8 bytes are BigInts, and arrays are nested arrays. */
export type Fields = Record<string, any>;

export interface Point {
  x: number;
  y: number;
}

/** An avatar or other entity in view. It stays the same object until it leaves. */
export interface Entity extends Readonly<Point> {
  readonly id: number;
  readonly kind: string;
  readonly fields: Fields;
}

/** Something that the game emitted. `source` is the id of the entity that emitted it. */
export interface GameEvent {
  name: string;
  source: number;
  fields: Fields;
}

/** The counters of the latest DELTA. */
export interface Frame {
  tick: number;
  /** Rises with each change of the avatar's server. */
  version: number;
  /** The last input that the view reflects. */
  applied: number;
  /** The last input that is stored. */
  durable: number;
}

export interface Signals {
  welcome: () => void;
  enter: (entity: Entity) => void;
  /** Also for the player's own avatar. A move gives the names x and y. */
  change: (entity: Entity, names: string[]) => void;
  leave: (entity: Entity) => void;
  event: (event: GameEvent) => void;
  frame: (frame: Frame) => void;
  /** A connection was lost, and the client will resume. */
  disconnect: (code: number | null, reason: string) => void;
  /** The client has stopped for good. `error` is null after `leave`. */
  end: (error: Error | null) => void;
}

export interface SessionOptions {
  /** Where a new avatar wishes to start. */
  spawn?: Point;
  /** The `token` of an earlier client, to play the same avatar. With a login, a guest's is linked. */
  token?: string;
}

export interface ClientOptions extends SessionOptions {
  /** What the game's login hook gets, such as a JWT, or a function that gives a fresh one. */
  login?: string | Uint8Array | (() => string | Uint8Array | Promise<string | Uint8Array>);
  /** Seconds with no message after which the gateway counts as dead. The default is 5. */
  silence?: number;
  /** A WebSocket class, where there is no global one. */
  WebSocket?: new (url: string) => any;
}

/** The protocol with no socket and no clock. Times are seconds on any steady clock. */
export class Session {
  constructor(options?: SessionOptions);
  /** The player's own avatar, from the first frame on. */
  readonly me: Entity;
  /** The others in view, by id. */
  readonly entities: ReadonlyMap<number, Entity>;
  readonly frame: Frame;
  /** The latest WELCOME, without its token. */
  readonly game: Fields;
  /** Whoever has it can play this avatar. */
  readonly token: string;
  on<S extends keyof Signals>(signal: S, callback: Signals[S]): this;
  /** The first message on a new connection. */
  joinMessage(login?: Iterable<number>): Uint8Array;
  /** Takes each message from the gateway, in order. Throws a ProtocolError. */
  receive(message: Uint8Array, now?: number): void;
  /** Takes an input, connected or not, and returns its number. */
  submit(fields: Fields): number;
  /** The messages that the rate limit lets out. */
  due(now: number): Uint8Array[];
  positionOf(entity: Entity, now: number): Point;
}

/** One player. */
export class Client extends Session {
  /** Takes a gateway's URL, or several, which are tried in turn. */
  constructor(gateways: string | string[], options?: ClientOptions);
  /** The gateway in use. */
  readonly gateway: string;
  /** Connects, and waits up to `timeout` seconds (30) for the first view. */
  join(timeout?: number): Promise<this>;
  /** Sends an input, now or after a resume, and returns its number. Other fields are zero. */
  send(fields: Fields): number;
  /** Where to draw an entity now, interpolated between ticks. */
  position(entity: Entity): Point;
  /** Takes the avatar out of the world. */
  leave(): void;
}

/** The gateway ended the connection for good. */
export class Refused extends Error {
  readonly code: number;
  readonly reason: string;
}

export class ProtocolError extends Error {}
