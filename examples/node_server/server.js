// A game server that registers with the balancer, reports its load and follows plans.
// Usage: node server.js ID CAPACITY, with balancer.proto beside this file.

import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import grpc from "@grpc/grpc-js";
import loader from "@grpc/proto-loader";
import { avatarsAt, loadOf } from "./crowd.js";

const [id, capacity] = [process.argv[2], Number(process.argv[3])];
const balancers = (process.env.ZONEMESH_BALANCER ?? "127.0.0.1:8001").split(",");
const secret = process.env.ZONEMESH_SECRET ?? readFileSync(".zonemesh/secret", "utf8").trim();

const proto = fileURLToPath(new URL("balancer.proto", import.meta.url));
const definition = loader.loadSync(proto, { longs: Number, defaults: true, oneofs: true });
const { Balancer } = grpc.loadPackageDefinition(definition).zonemesh.v1;

const CHANNEL = {
  "grpc.keepalive_time_ms": 1000, // Unanswered pings show soonest that a leader has frozen.
  "grpc.keepalive_timeout_ms": 2000,
  "grpc.use_local_subchannel_pool": 1, // A new channel then connects with no back-off.
  "grpc.enable_http_proxy": 0,
};
const FATAL = [grpc.status.UNAUTHENTICATED, grpc.status.INVALID_ARGUMENT];

let world, plan, stream;
let incarnation = 0;
let leaving = false;
let attempts = 0;

function attend(address = balancers[attempts++ % balancers.length]) {
  const client = new Balancer(address, grpc.credentials.createInsecure(), CHANNEL);
  const metadata = new grpc.Metadata();
  metadata.set("authorization", `Bearer ${secret}`);
  let leader;
  stream = client.attend(metadata);
  stream.write({ registration: { id, capacity, incarnation, epoch: plan?.epoch } });
  const quiet = setTimeout(() => stream.cancel(), 5000);
  stream.on("data", (notice) => {
    quiet.refresh();
    leader = notice.leader;
    take(notice);
  });
  stream.on("error", ({ code, details }) => FATAL.includes(code) && exit(1, details));
  stream.on("status", () => {
    clearTimeout(quiet);
    stream = undefined;
    client.close();
    setTimeout(() => attend(leader), 100);
  });
}

function take(notice) {
  switch (notice.kind) {
    case "welcome":
      ({ incarnation, world } = notice.welcome);
      break;
    case "plan":
      plan = notice.plan;
      console.log(`epoch ${plan.epoch}: ${plan.owners.filter(isOwn).length} cells`);
      if (leaving && !plan.owners.some(isOwn)) exit(0, "drained");
      break;
    case "positionsRequest": {
      const { own } = look();
      stream?.write({ positions: { ids: own.map((a) => a.id), xy: own.flatMap((a) => [a.x, a.y]) } });
      break;
    }
    case "fenced": // Taken for dead: drop everything and join afresh.
      [incarnation, plan] = [0, undefined];
      break;
    case "drainRefused":
      exit(0, notice.drainRefused);
  }
}

const isOwn = (owner) => plan.servers[owner]?.incarnation === incarnation;

function look() {
  const everyone = plan ? avatarsAt(world, Math.floor(Date.now() / 100) / 10) : [];
  return { everyone, own: everyone.filter(({ cell }) => isOwn(plan.owners[cell])) };
}

// Twice a second, and with the load whenever the clock has passed a whole second.
function report(lastSecond) {
  const second = Math.floor(Date.now() / 1000);
  const status = { epoch: plan?.epoch, leaving };
  if (plan && second !== lastSecond) {
    const { own, everyone } = look();
    status.load = loadOf(world, own, everyone);
  }
  stream?.write({ status });
  setTimeout(report, 505 - (Date.now() % 500), second);
}

function exit(code, message) {
  console.log(message);
  process.exit(code);
}

process.on("SIGTERM", () => {
  leaving = true;
  if (plan && !plan.owners.some(isOwn)) exit(0, "drained");
  setTimeout(exit, 10_000, 0, "the balancer did not answer");
});
attend();
report();
