// Colour is never the only sign: regions also have borders and names, and heat is lightness.

// Okabe and Ito's colours for colour-blind readers, then some of Paul Tol's.
const REGIONS = [
  [86, 180, 233],
  [230, 159, 0],
  [0, 158, 115],
  [204, 121, 167],
  [240, 228, 66],
  [0, 114, 178],
  [213, 94, 0],
  [187, 187, 187],
  [170, 68, 153],
  [153, 153, 51],
  [153, 221, 255],
  [255, 170, 187],
];
const KINDS = [
  [255, 255, 255],
  [255, 92, 92],
  [255, 230, 80],
  [90, 255, 235],
  [255, 140, 255],
  [160, 255, 110],
  [255, 175, 95],
];
// The coldest is a clear blue, so that it cannot be taken for a black wall.
const HEAT = [
  [32, 52, 104],
  [98, 44, 134],
  [168, 50, 96],
  [240, 122, 38],
  [252, 238, 160],
];

export const NIGHT = [13, 17, 23];
export const css = (colour, alpha = 1) => `rgb(${colour.join(" ")} / ${alpha})`;
export const mixed = (from, to, share) => from.map((part, i) => part + (to[i] - part) * share);

/** The colour of a share from 0 to 1. */
export function heat(share) {
  const place = share * (HEAT.length - 1);
  const below = Math.min(Math.floor(place), HEAT.length - 2);
  return mixed(HEAT[below], HEAT[below + 1], place - below);
}

export const byName = new Intl.Collator("en", { numeric: true }).compare;

const slots = new Map();

/**
 * Gives each server a colour that none of its neighbours in `plan` has. A server keeps its colour
 * unless a neighbour has it too. A new one takes the least used.
 */
export function assignColours(ids, plan, columns) {
  for (const id of slots.keys()) if (!ids.includes(id)) slots.delete(id);
  const neighbours = neighboursIn(plan, columns);
  for (const id of ids.toSorted(byName)) {
    const near = new Set([...(neighbours.get(id) ?? [])].map((other) => slots.get(other)));
    if (slots.has(id) && !near.has(slots.get(id))) continue;
    const costs = REGIONS.map((_, slot) => (near.has(slot) ? ids.length : 0));
    for (const slot of slots.values()) costs[slot]++;
    slots.set(id, costs.indexOf(Math.min(...costs)));
  }
}

/** By server, those whose regions share a side or a corner with its own. */
function neighboursIn({ servers, owners }, columns) {
  const neighbours = new Map(servers.map((id) => [id, new Set()]));
  const link = (one, other) => {
    if (one === other || !(one >= 0 && other >= 0)) return;
    neighbours.get(servers[one]).add(servers[other]);
    neighbours.get(servers[other]).add(servers[one]);
  };
  owners.forEach((owner, cell) => {
    link(owner, owners[cell + columns]);
    if ((cell + 1) % columns === 0) return;
    for (const step of [1 - columns, 1, 1 + columns]) link(owner, owners[cell + step]);
  });
  return neighbours;
}

export const colourOf = (id) => REGIONS[slots.get(id)] ?? NIGHT;

/** Players are white. The other kinds take the colours after it in turn. */
export const kindColour = (kind) => KINDS[kind && 1 + ((kind - 1) % (KINDS.length - 1))];
