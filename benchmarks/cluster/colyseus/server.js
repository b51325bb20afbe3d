// The peer in the side-by-side benchmark: node server.js schema|tuned PORT SIDE PLAYERS [CERT KEY]

import { readFileSync } from "node:fs";
import https from "node:https";
import { Room, Server } from "@colyseus/core";
import { Encoder, StateView, schema } from "@colyseus/schema";
import { WebSocketTransport } from "@colyseus/ws-transport";
import { Crowd, TICK_MS } from "./crowd.js";

const variant = process.argv[2];
const [port, side, players] = process.argv.slice(3, 6).map(Number);
const [cert, key] = process.argv.slice(6).map((path) => readFileSync(path));
const ROOM_DATA_BYTES = 17;
const STEER = 0;
const FRAME = 0;

const Player = schema({ x: "float32", y: "float32" });
const State = schema({ players: { map: Player, view: true } });

/** As Colyseus's docs teach: Schema state, and a StateView for each client. */
class SchemaRoom extends Room {
  crowd = new Crowd(side, players);
  members = [];

  onCreate() {
    // One tick's patches for all clients share this buffer.
    Encoder.BUFFER_SIZE = 2048 * players + 8192;
    this.state = new State();
    this.patchRate = null;
    this.onMessage(STEER, (client, [x, y]) => this.crowd.steer(client.userData, x, y));
    this.setSimulationInterval(() => this.tick(), TICK_MS);
  }

  onJoin(client, { x, y }) {
    const player = new Player({ x, y });
    this.state.players.set(client.sessionId, player);
    client.userData = this.crowd.add(x, y);
    client.view = new StateView();
    client.view.add(player);
    this.members.push({ client, player, shown: new Set() });
  }

  tick() {
    const { crowd, members } = this;
    const lastSeenBy = new Int32Array(members.length).fill(-1);
    crowd.step();
    members.forEach(({ player }, i) => {
      player.x = crowd.x[i];
      player.y = crowd.y[i];
    });
    members.forEach(({ client, shown }, i) => {
      for (let k = crowd.look(i) - 1; k >= 0; k--) {
        const other = crowd.seen[k];
        lastSeenBy[other] = i;
        if (shown.has(other)) continue;
        shown.add(other);
        client.view.add(members[other].player);
      }
      for (const other of shown) {
        if (lastSeenBy[other] === i) continue;
        shown.delete(other);
        client.view.remove(members[other].player);
      }
    });
    this.broadcastPatch();
  }
}

/** Tuned: no Schema, raw bytes both ways, and frames written in place with no copy. */
class TunedRoom extends Room {
  crowd = new Crowd(side, players);
  members = [];
  applied = new Uint32Array(players);

  onCreate() {
    this.patchRate = null;
    this.onMessageBytes(STEER, (client, bytes) => {
      this.applied[client.userData] = bytes.readUInt32LE(0);
      this.crowd.steer(client.userData, bytes.readFloatLE(4), bytes.readFloatLE(8));
    });
    this.setSimulationInterval(() => this.tick(), TICK_MS);
  }

  onJoin(client, { x, y }) {
    client.userData = this.crowd.add(x, y);
    this.members.push(client);
  }

  /** A frame: 2 bytes for Colyseus, the input applied, own x and y, then id, x and y of others. */
  tick() {
    const { crowd, members } = this;
    let buffer, view;
    let at = 0;
    crowd.step();
    for (let i = 0; i < members.length; i++) {
      const count = crowd.look(i);
      const length = 14 + 12 * count;
      // A socket may still hold an earlier frame, so no part of a buffer is written twice.
      if (!buffer || at + length > buffer.length) {
        buffer = Buffer.allocUnsafeSlow(Math.max(length, 1 << 16));
        view = new DataView(buffer.buffer);
        at = 0;
      }
      const start = at;
      buffer[at] = ROOM_DATA_BYTES;
      buffer[at + 1] = FRAME;
      at += 2;
      for (let k = -1; k < count; k++, at += 12) {
        const shown = k < 0 ? i : crowd.seen[k];
        view.setUint32(at, k < 0 ? this.applied[i] : shown, true);
        view.setFloat32(at + 4, crowd.x[shown], true);
        view.setFloat32(at + 8, crowd.y[shown], true);
      }
      members[i].enqueueRaw(buffer.subarray(start, at));
    }
  }
}

const tuned = variant === "tuned";
const transport = new WebSocketTransport({
  pingInterval: tuned ? 0 : undefined,
  server: cert && https.createServer({ cert, key }),
});
const server = new Server({ transport, greet: false, gracefullyShutdown: false });
server.define("world", tuned ? TunedRoom : SchemaRoom);
await server.listen(port, "127.0.0.1", 4096);
console.log("ready");
