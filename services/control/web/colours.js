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
const HEAT = [
  [13, 17, 28],
  [66, 22, 104],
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

/** A server keeps its colour while it is in the fleet; a new one takes the first that is free. */
export function assignColours(ids) {
  for (const id of slots.keys()) if (!ids.includes(id)) slots.delete(id);
  const taken = new Set(slots.values());
  let slot = 0;
  for (const id of ids.filter((id) => !slots.has(id)).sort(byName)) {
    while (taken.has(slot)) slot++;
    slots.set(id, slot++);
  }
}

export const colourOf = (id) => (slots.has(id) ? REGIONS[slots.get(id) % REGIONS.length] : NIGHT);
