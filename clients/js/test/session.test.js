// The cases that every client must pass, and their mutations. FUZZ_SECONDS asks for a long run.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { ProtocolError, Session } from "../src/index.js";

const cases = JSON.parse(readFileSync(new URL("../../cases.json", import.meta.url)));
const bytesOf = (hex) => Uint8Array.from(Buffer.from(hex, "hex"));
const hexOf = (bytes) => Buffer.from(bytes).toString("hex");
const messageOf = (step) =>
  step.welcome ? Buffer.from(`\x05${JSON.stringify(step.welcome)}`) : bytesOf(step.receive);

const plain = (value) =>
  JSON.parse(
    JSON.stringify(value, (_, item) => {
      if (item instanceof Uint8Array) return hexOf(item);
      return typeof item === "bigint" ? Number(item) : item;
    }),
  );

function play({ spawn, steps }) {
  const session = new Session({ spawn: { x: spawn[0], y: spawn[1] } });
  const signals = [];
  for (const signal of ["enter", "change", "leave"])
    session.on(signal, ({ id }, names) => signals.push([signal, id, ...(names ?? [])]));
  session.on("event", ({ name, source, fields }) => signals.push(["event", name, source, fields]));
  const entity = (id) => session.entities.get(id);
  const sorted = () => [...session.entities.values()].sort((a, b) => a.id - b.id);
  for (const step of steps) {
    const now = step.now ?? 0;
    const act = () => {
      if ("join" in step)
        assert.equal(hexOf(session.joinMessage(Buffer.from(step.login ?? ""))), step.join);
      if (step.input) for (let i = 0; i < (step.times ?? 1); i++) session.submit(step.input);
      if (step.welcome || "receive" in step) session.receive(messageOf(step), now);
    };
    if (step.error) assert.throws(act, step.input ? RangeError : ProtocolError);
    else act();
    const found = {
      signals: () => signals,
      me: () => session.me,
      entities: sorted,
      frame: () => session.frame,
      sent: () => session.due(now).map(hexOf),
      sent_count: () => session.due(now).length,
      drawn: () => step.drawn.map(({ id }) => ({ id, ...session.positionOf(entity(id), now) })),
    };
    for (const [key, value] of Object.entries(found))
      if (key in step) assert.deepEqual(plain(value()), step[key], key);
    signals.length = 0;
  }
}

for (const recorded of cases) test(recorded.name, () => play(recorded));

test("mutated messages are taken, or refused with a ProtocolError", () => {
  let state = 1;
  const below = (limit) => (state = (state * 48271) % 2147483647) % limit;
  const deadline = Date.now() + 1000 * Number(process.env.FUZZ_SECONDS ?? 0);
  let [round, refused] = [0, 0];
  for (; round < 5000 || Date.now() < deadline; round++) {
    const steps = cases[below(cases.length)].steps.filter((step) => step.welcome || step.receive);
    const messages = steps.map((step) => [...messageOf(step)]);
    const victim = messages[below(messages.length)];
    const inserted = Array.from({ length: below(3) }, () =>
      below(2) ? below(256) : 48 + below(10),
    );
    victim.splice(below(victim.length), below(3), ...inserted);
    const session = new Session();
    try {
      for (const message of messages) {
        if (message[0] === 5) session.joinMessage();
        session.receive(Uint8Array.from(message));
      }
    } catch (error) {
      assert.ok(error instanceof ProtocolError, error);
      refused++;
    }
  }
  assert.ok(refused > 0 && refused < round, `${refused} of ${round} were refused`);
});
