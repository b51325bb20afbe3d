// The RPG's client. The page's URL may set ?gateway=ws://host:port and a place to start, &x=…&y=….
import { Client } from "./client/index.js";

const [WALK, SHOOT, GRAB, SELL, BUY, SNEAK, SAY, JOIN_GUILD, SAY_TO_GUILD] = [1, 2, 3, 4, 5, 6, 7, 8, 9];
const DIRECTIONS = { KeyW: [0, 1], KeyA: [-1, 0], KeyS: [0, -1], KeyD: [1, 0] };
const LOOKS = {
  avatar: { colour: "#6cf", radius: 1 },
  monster: { colour: "#e55", radius: 1 },
  loot: { colour: "#fd4", radius: 0.6 },
  arrow: { colour: "#fff", radius: 0.25 },
};
const TEXT_BYTES = 80;

const [canvas, status, log, login, chat] = ["canvas", "#status", "#log", "#login", "#chat"].map(
  (selector) => document.querySelector(selector),
);
const query = new URLSearchParams(location.search);
const pressed = new Set();
let player;

login.onsubmit = async (submit) => {
  submit.preventDefault();
  const { hero, passphrase } = login.elements;
  const client = new Client(query.get("gateway") ?? "ws://127.0.0.1:8002", {
    login: hero.value && `${hero.value}:${passphrase.value}`,
    spawn: { x: Number(query.get("x") ?? NaN), y: Number(query.get("y") ?? NaN) },
  });
  login.hidden = true;
  try {
    player = await client.join();
  } catch (error) {
    login.hidden = false;
    status.textContent = error.message;
    return;
  }
  chat.hidden = false;
  player.on("event", showEvent);
  player.on("disconnect", (code, reason) => addLine(`Reconnecting: ${reason}`));
  player.on("end", (error) => addLine(`The game is over: ${error?.message}`));
  draw();
};

chat.onsubmit = (submit) => {
  submit.preventDefault();
  const field = chat.elements.text;
  const [, command, rest] = field.value.match(/^(\/\w+)? *(.*)/);
  const text = rest.slice(0, new TextEncoder().encodeInto(rest, new Uint8Array(TEXT_BYTES)).read);
  if (command === "/sell") player.send({ action: SELL, number: rest >>> 0 });
  else if (command === "/guild") player.send({ action: JOIN_GUILD, number: rest >>> 0 });
  else if (text) player.send({ action: command === "/g" ? SAY_TO_GUILD : SAY, text });
  field.value = "";
  field.blur();
};

canvas.onclick = ({ offsetX, offsetY }) => {
  const aim = [offsetX - canvas.clientWidth / 2, canvas.clientHeight / 2 - offsetY];
  player?.send({ action: SHOOT, aim });
};

onkeydown = (key) => {
  if (!player || key.repeat || key.target instanceof HTMLInputElement) return;
  if (key.code in DIRECTIONS) walk(pressed.add(key.code));
  else if (key.code === "KeyE") player.send({ action: GRAB });
  else if (key.code === "KeyQ") player.send({ action: SNEAK, number: Number(!player.me.fields.sneaking) });
  else if (key.code === "KeyB") buy();
  else if (key.code === "Enter") {
    key.preventDefault();
    chat.elements.text.focus();
  }
};

onkeyup = (key) => {
  if (pressed.delete(key.code)) walk(pressed);
};

function walk(keys) {
  const aim = [0, 1].map((axis) => [...keys].reduce((sum, key) => sum + DIRECTIONS[key][axis], 0));
  player.send({ action: WALK, aim });
}

function buy() {
  const distance = ({ x, y }) => Math.hypot(x - player.me.x, y - player.me.y);
  const sellers = [...player.entities.values()].filter((entity) => entity.fields.price > 0);
  const [seller] = sellers.sort((a, b) => distance(a) - distance(b));
  if (seller) player.send({ action: BUY, target: seller.id, number: seller.fields.price });
}

function showEvent({ name, source, fields }) {
  if (name === "said") addLine(`${fields.to_guild ? "[guild] " : ""}${fields.name}: ${fields.text}`);
  else if (name === "got") addLine(`You got ${fields.coins} coins and ${fields.gems} gems.`);
  else if (name === "too_late") addLine("Someone else was quicker.");
  else if (source === player.me.id) addLine(`You took ${fields.damage} damage.`);
  else if (fields.attacker === player.me.id) addLine(`You dealt ${fields.damage} damage.`);
}

// Players write some of these lines, so they are set as text, never as HTML.
function addLine(text) {
  log.append(Object.assign(document.createElement("li"), { textContent: text }));
  if (log.children.length > 200) log.firstChild.remove();
  log.scrollTop = log.scrollHeight;
}

function draw() {
  const { me } = player;
  const pen = canvas.getContext("2d");
  const middle = canvas.width / 2;
  const scale = middle / player.game.view_radius;
  const { x: myX, y: myY } = player.position(me);
  const onCanvas = ({ x, y }) => [middle + (x - myX) * scale, middle - (y - myY) * scale];

  pen.fillStyle = "#263326";
  pen.fillRect(0, 0, canvas.width, canvas.height);
  pen.fillStyle = "#334233";
  const [gridX, gridY] = onCanvas({ x: myX - (myX % 10), y: myY - (myY % 10) });
  for (let line = -4; line <= 4; line++) {
    pen.fillRect(gridX + line * 10 * scale, 0, 1, canvas.height);
    pen.fillRect(0, gridY + line * 10 * scale, canvas.width, 1);
  }

  pen.font = "14px system-ui";
  pen.textAlign = "center";
  for (const entity of [...player.entities.values(), me]) {
    const [x, y] = onCanvas(player.position(entity));
    const { colour, radius } = LOOKS[entity.kind];
    const { name, health, price, sneaking } = entity.fields;
    pen.globalAlpha = sneaking ? 0.4 : 1;
    pen.fillStyle = entity === me ? "#8f8" : colour;
    pen.beginPath();
    pen.arc(x, y, radius * scale, 0, 2 * Math.PI);
    pen.fill();
    const label = [name, health, price && `gem for ${price}`];
    pen.fillText(label.filter(Boolean).join(" · "), x, y - 1.5 * scale);
  }
  pen.globalAlpha = 1;

  const { name, health, coins, gems } = me.fields;
  const summary = `${name}: health ${health}, coins ${coins}, gems ${gems}`;
  if (status.textContent !== summary) status.textContent = summary;
  requestAnimationFrame(draw);
}
