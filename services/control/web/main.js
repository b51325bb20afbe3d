// Starts the page, and keeps it in step with the balancer.

import { forgetToken, setUpAccount } from "./account.js";
import { Refusal, isSignedIn, read, readPositions } from "./api.js";
import { Charts } from "./charts.js";
import { $, element, setText, showRows } from "./dom.js";
import { FIGURES, clock, counted } from "./format.js";
import { showHistory } from "./history.js";
import { Inspector } from "./inspector.js";
import { showKinds } from "./kinds.js";
import { WorldMap } from "./map.js";
import { Preview } from "./preview.js";
import { ServerList } from "./servers.js";
import { StrategyForm } from "./strategy.js";
import { offerToJoin } from "./visitor.js";
import { World } from "./world.js";

const PLANS_LISTED = 40;
const PLANS_KEPT = 1000; // by the balancer
const LATE = 4000; // milliseconds

const charts = new Charts();
const form = new StrategyForm();
let map, preview, serverList, inspector, shape;
let kindNames = [];
let lastHeard = null;
let isConnected = false;
let isLive = false; // connected, and the balancer can reach Redis

async function refresh() {
  if (!isConnected) await loadWorld();
  const paths = [
    "status",
    "servers",
    "load",
    `history?limit=${isConnected ? PLANS_LISTED : PLANS_KEPT}`,
    `figures?since=${charts.latestTime}`,
  ];
  const [status, servers, load, history, samples] = await Promise.all(paths.map(read));
  if (!isConnected || status.epoch !== preview.epoch) {
    preview.setPlan(await read("plan"));
    kindNames = (await read("world")).kinds;
  }
  map.show({ weights: load.costs ?? load.weights });
  showFigures(status);
  serverList.show(servers);
  showScaling(status);
  showHistory(history.slice(0, PLANS_LISTED));
  charts.add(samples, history);
  await form.refresh();
  lastHeard = Date.now() / 1000 - status.age;
  [isConnected, isLive] = [true, status.redis_up];
  // The banner shows two lines, so the loss of Redis comes first, and otherwise the deaths.
  const deaths = status.deaths.map(describeDeath);
  const notices = isLive ? [...deaths, ...status.notices] : [...status.notices, ...deaths];
  showConnection(isLive ? "Live" : "Redis is away", notices.join(" · "));
}

/** A late answer shows as a loss, but is still taken, so that a slow link catches up. */
function refreshOrShowLate() {
  const alarm = setTimeout(showLoss, LATE);
  return refresh().finally(() => clearTimeout(alarm));
}

/** The balancer may have come back with another world, and then the page starts afresh. */
async function loadWorld() {
  const { gateways, capacities, kinds, ...world } = await read("world");
  shape ??= JSON.stringify(world);
  if (shape !== JSON.stringify(world)) location.reload();
  if (map) return;
  map = new WorldMap(new World(world), select);
  preview = new Preview(map, form);
  serverList = new ServerList(map);
  inspector = new Inspector(map);
  offerToJoin(map);
}

function select(server, entity) {
  serverList.select(server);
  inspector.select(entity);
}

async function refreshAvatars() {
  if (!isLive || !isSignedIn() || !$("show-avatars").checked) return;
  const { ids, positions, kinds } = await readPositions();
  if (!isSignedIn()) return; // signed out while the answer was on its way
  map.crowd.report(ids, positions, kinds);
  showKinds(kindNames, map);
  map.animate();
}

function hideAvatars() {
  if (!map) return;
  map.crowd.report([], new Float32Array());
  showKinds(kindNames, map);
  inspector.select(null);
}

function showFigures(status) {
  const makeRow = ([, [name]]) => element("div", {}, element("dt", {}, name), element("dd"));
  const fillRow = (row, [key, [, written]]) => setText(row.lastChild, written(status[key]));
  showRows($("figures"), Object.entries(FIGURES), ([key]) => key, makeRow, fillRow);
}

function showScaling({ wanted_servers, spare_server, balanced_by }) {
  const facts = [`${wanted_servers} wanted`, `balanced by ${balanced_by}`];
  if (spare_server) facts.push(`cheapest to give up: ${spare_server}`);
  setText($("scaling"), facts.join(" · "));
}

function describeDeath({ server, cause, time, rescued }) {
  const outcome = rescued === null ? "" : `; ${counted(rescued, "avatar")} rescued`;
  return `${server} ${cause} at ${clock(time)}${outcome}.`;
}

function showConnection(state, notice) {
  document.body.classList.toggle("lost", !isLive);
  setText($("connection"), state);
  setText($("notice"), notice);
}

function showLoss(error) {
  if (error) console.warn(error);
  const cause =
    error instanceof Refusal
      ? `The balancer says: ${error.message}.`
      : "The balancer does not answer.";
  const age = lastHeard ? ` This is the world at ${clock(lastHeard)}.` : "";
  isConnected = isLive = false;
  showConnection("Connection lost", `${cause}${age} Trying again…`);
}

/** Never overlaps two rounds, and asks nothing while the tab is hidden. */
async function repeat(milliseconds, round, onError) {
  for (;;) {
    const pause = new Promise((resolve) => setTimeout(resolve, milliseconds));
    if (!document.hidden) await round().catch(onError);
    await pause;
  }
}

setUpAccount(hideAvatars);
repeat(1000, refreshOrShowLate, showLoss);
repeat(500, refreshAvatars, (error) => error.status === 401 && forgetToken());
repeat(1000, async () => inspector?.refresh(), console.warn);
