// Starts the page, and keeps it in step with the balancer.

import { forgetToken, setUpAccount } from "./account.js";
import { Refusal, isSignedIn, read, readPositions } from "./api.js";
import { Charts } from "./charts.js";
import { assignColours } from "./colours.js";
import { $, element, setText, showRows } from "./dom.js";
import { FIGURES, clock } from "./format.js";
import { showHistory } from "./history.js";
import { WorldMap } from "./map.js";
import { Preview } from "./preview.js";
import { showServers } from "./servers.js";
import { StrategyForm } from "./strategy.js";
import { offerToJoin } from "./visitor.js";
import { World } from "./world.js";

const CHARTED = 600; // seconds
const PLANS_LISTED = 40;
const LATE = 4000; // milliseconds

const charts = new Charts();
const form = new StrategyForm();
let map, preview, shape;
let moments = [];
let lastHeard = null;
let isLive = false;

async function refresh() {
  if (!isLive) await loadWorld();
  const since = moments.at(-1)?.time ?? 0;
  const paths = [
    "status",
    "servers",
    "load",
    `history?limit=${PLANS_LISTED}`,
    `figures?since=${since}`,
  ];
  const [status, servers, load, history, latest] = await Promise.all(paths.map(read));
  assignColours(servers.map(({ id }) => id));
  if (!isLive || status.epoch !== preview.epoch) preview.setPlan(await read("plan"));
  map.show({ weights: load.weights });
  showFigures(status);
  showServers(servers, map);
  showHistory(history);
  moments.push(...latest.filter(({ time }) => time > since));
  moments = moments.filter(({ time }) => time > moments.at(-1).time - CHARTED);
  charts.show(moments);
  await form.refresh();
  lastHeard = Date.now() / 1000;
  showConnection(true, status.notices.join(" · "));
}

/** A late answer shows as a loss, but is still taken, so that a slow link catches up. */
function refreshOrShowLate() {
  const alarm = setTimeout(showLoss, LATE);
  return refresh().finally(() => clearTimeout(alarm));
}

/** The balancer may have come back with another world, and then the page starts afresh. */
async function loadWorld() {
  const { gateways, capacities, ...world } = await read("world");
  shape ??= JSON.stringify(world);
  if (shape !== JSON.stringify(world)) location.reload();
  if (map) return;
  map = new WorldMap(new World(world));
  preview = new Preview(map, form);
  offerToJoin(map);
}

async function refreshAvatars() {
  if (!isLive) return;
  const wanted = isSignedIn() && $("show-avatars").checked;
  map.crowd.report(...(wanted ? await readPositions() : [[], new Float32Array()]));
  map.animate();
}

function showFigures(status) {
  const makeRow = ([, [name]]) => element("div", {}, element("dt", {}, name), element("dd"));
  const fillRow = (row, [key, [, written]]) => setText(row.lastChild, written(status[key]));
  showRows($("figures"), Object.entries(FIGURES), ([key]) => key, makeRow, fillRow);
}

function showConnection(live, notice) {
  isLive = live;
  document.body.classList.toggle("lost", !live);
  setText($("connection"), live ? "Live" : "Connection lost");
  setText($("notice"), notice);
}

function showLoss(error) {
  if (error) console.warn(error);
  const cause =
    error instanceof Refusal
      ? `The balancer says: ${error.message}.`
      : "The balancer does not answer.";
  const age = lastHeard ? ` This is the world at ${clock(lastHeard)}.` : "";
  showConnection(false, `${cause}${age} Trying again…`);
}

/** Never overlaps two rounds, and asks nothing while the tab is hidden. */
async function repeat(milliseconds, round, onError) {
  for (;;) {
    const pause = new Promise((resolve) => setTimeout(resolve, milliseconds));
    if (!document.hidden) await round().catch(onError);
    await pause;
  }
}

await setUpAccount();
repeat(1000, refreshOrShowLate, showLoss);
repeat(500, refreshAvatars, (error) => error.status === 401 && forgetToken());
