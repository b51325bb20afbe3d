// Building the page. Text from the cluster only ever becomes text nodes, never markup.

export const $ = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** Leaves unchanged text alone, so that a selection survives and a screen reader stays quiet. */
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

/** Makes `list` show `items` in order. A row lasts as long as its key, and so keeps the focus. */
export function showRows(list, items, keyOf, makeRow, fillRow = () => {}) {
  const keys = new Set(items.map((item) => String(keyOf(item))));
  const rows = new Map([...list.children].map((row) => [row.dataset.key, row]));
  for (const [key, row] of rows) if (!keys.has(key)) row.remove();
  items.forEach((item, place) => {
    const key = String(keyOf(item));
    const row = rows.get(key) ?? makeRow(item);
    row.dataset.key = key;
    if (list.children[place] !== row) list.insertBefore(row, list.children[place] ?? null);
    fillRow(row, item);
  });
}

export const fromTemplate = (id) => $(id).content.firstElementChild.cloneNode(true);

/** A canvas's context, cleared, sized to its box, and drawing in CSS pixels. */
export function clearedContext(canvas) {
  const width = Math.round(canvas.clientWidth * devicePixelRatio);
  const height = Math.round(canvas.clientHeight * devicePixelRatio);
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
  const context = canvas.getContext("2d");
  context.reset();
  context.scale(devicePixelRatio, devicePixelRatio);
  return context;
}

let toastTimer;

export function toast(text, isError = false) {
  $("toast").textContent = text;
  $("toast").className = isError ? "shown error" : "shown";
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => ($("toast").className = ""), isError ? 10000 : 4000);
}
