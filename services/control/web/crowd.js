// Entities gliding from where they are drawn to where they were last reported.

import { css, kindColour } from "./colours.js";

const FEW = 1000; // up to this many on screen are drawn as shapes, and more straight into pixels
const KIND_INDEXES = [...Array(256).keys()];
const KIND_STYLES = KIND_INDEXES.map((kind) => css(kindColour(kind)));
const KIND_PIXELS = new Uint32Array(
  Uint8Array.from(KIND_INDEXES.flatMap((kind) => [...kindColour(kind), 255])).buffer,
);
const SLOWEST_GLIDE = 1500; // milliseconds
const stillness = matchMedia("(prefers-reduced-motion: reduce)");

export class Crowd {
  ids = [];
  kinds = new Uint8Array();
  hiddenKinds = KIND_INDEXES.map(() => false);
  #from = new Float32Array();
  #to = new Float32Array();
  #reportedAt = -Infinity;
  #glide = 0;

  /** A step longer than `leap` is shown as a jump, not as a walk through the world. */
  constructor(leap) {
    this.leap = leap;
  }

  /** `positions` is x, y for each id in turn, and `kinds` the index of each one's kind. */
  report(ids, positions, kinds = new Uint8Array(ids.length)) {
    const now = performance.now();
    const share = this.#share(now);
    const before = new Map();
    for (let index = 0; index < this.ids.length; index++) before.set(this.ids[index], index);
    const from = positions.slice();
    for (let index = 0; index < ids.length; index++) {
      const old = before.get(ids[index]);
      if (old === undefined) continue;
      const x = this.#at(2 * old, share);
      const y = this.#at(2 * old + 1, share);
      if (Math.abs(x - from[2 * index]) + Math.abs(y - from[2 * index + 1]) > this.leap) continue;
      from[2 * index] = x;
      from[2 * index + 1] = y;
    }
    // A little longer than the last interval, so that a late report causes no halt.
    this.#glide = Math.min(1.2 * (now - this.#reportedAt), SLOWEST_GLIDE);
    this.ids = ids;
    this.kinds = kinds;
    this.#from = from;
    this.#to = positions;
    this.#reportedAt = now;
  }

  isMoving(now) {
    return this.ids.length > 0 && this.#share(now) < 1;
  }

  positionOf(index, now) {
    const share = this.#share(now);
    return [this.#at(2 * index, share), this.#at(2 * index + 1, share)];
  }

  /** The id of the entity shown nearest to a position, or null if none is within `reach`. */
  nearest([x, y], reach) {
    const now = performance.now();
    let found = null;
    this.kinds.forEach((kind, index) => {
      const [otherX, otherY] = this.positionOf(index, now);
      const distance = Math.hypot(otherX - x, otherY - y);
      if (distance < reach && !this.hiddenKinds[kind]) [found, reach] = [this.ids[index], distance];
    });
    return found;
  }

  draw(context, { scale, left, top, box, cellPixels }, now) {
    const share = this.#share(now);
    const { clientWidth, clientHeight } = box;
    const spots = new Float32Array(this.#to.length);
    const kinds = new Uint8Array(this.kinds.length);
    let end = 0;
    for (let part = 0; part < spots.length; part += 2) {
      const kind = this.kinds[part / 2];
      if (this.hiddenKinds[kind]) continue;
      const x = this.#at(part, share) * scale + left;
      const y = this.#at(part + 1, share) * scale + top;
      if (x < 0 || y < 0 || x > clientWidth || y > clientHeight) continue;
      kinds[end / 2] = kind;
      spots[end++] = x;
      spots[end++] = y;
    }
    const radius = Math.min(Math.max(cellPixels / 24, 1.5), 5);
    (end / 2 <= FEW ? drawRound : drawSquare)(context, spots.subarray(0, end), kinds, radius);
  }

  #share(now) {
    if (stillness.matches || this.#glide <= 0) return 1;
    return Math.min(Math.max((now - this.#reportedAt) / this.#glide, 0), 1);
  }

  #at(part, share) {
    return this.#from[part] + (this.#to[part] - this.#from[part]) * share;
  }
}

function drawRound(context, spots, kinds, radius) {
  Object.assign(context, { strokeStyle: "rgb(0 0 0 / 0.55)", lineWidth: 1 });
  for (let part = 0; part < spots.length; part += 2) {
    context.fillStyle = KIND_STYLES[kinds[part / 2]];
    context.beginPath();
    context.arc(spots[part], spots[part + 1], radius + 0.5, 0, 2 * Math.PI);
    context.fill();
    context.stroke();
  }
}

let image = new ImageData(1, 1);

/** Replaces the whole canvas, at a cost that hardly depends on the number of spots. */
function drawSquare(context, spots, kinds, radius) {
  const { width, height } = context.canvas;
  if (image.width !== width || image.height !== height) image = new ImageData(width, height);
  const pixels = new Uint32Array(image.data.buffer).fill(0);
  const ratio = devicePixelRatio;
  const side = Math.round(1.4 * radius * ratio);
  for (let part = 0; part < spots.length; part += 2) {
    const left = Math.min(Math.max(spots[part] * ratio - side / 2, 0), width - side) | 0;
    const top = Math.min(Math.max(spots[part + 1] * ratio - side / 2, 0), height - side) | 0;
    const pixel = KIND_PIXELS[kinds[part / 2]];
    for (let row = top; row < top + side; row++) {
      for (let column = left; column < left + side; column++) pixels[row * width + column] = pixel;
    }
  }
  context.putImageData(image, 0, 0);
}
