// What lies under the avatars: regions or heat, walls, borders, and marked cells.

import { NIGHT, colourOf, css, heat, mixed } from "./colours.js";
import { shortName } from "./format.js";
import { borders, gridLines, innermostCells, squares } from "./shapes.js";

const WALL = [5, 7, 10];
const SMALLEST_GRID = 9; // pixels a cell; below this, grid lines would hide the colours

export class Ground {
  plan = { servers: [], owners: [], fragment_cells: [] };
  /** By cell, whether a previewed plan would reassign it; null outside a preview. */
  moved = null;
  weights = [];
  showsHeat = false;
  /** The id of a server to pick out from the rest, or null. */
  spotlight = null;
  heaviest = 1;
  #outlines = null;
  #colours = null;

  constructor(world) {
    this.world = world;
    this.grid = gridLines(world);
    this.walls = world.ground && wallsPicture(world.ground);
  }

  /** Sets any of the fields above. What follows from them is worked out once, not each frame. */
  change(fields) {
    Object.assign(this, fields);
    this.heaviest = this.weights.reduce((a, b) => Math.max(a, b), 1);
    this.#colours = null;
    if ("plan" in fields) this.#outlines = null;
  }

  ownerOf(cell) {
    return this.plan.servers[this.plan.owners[cell]];
  }

  draw(context, camera) {
    const { columns, rows, origin } = this.world;
    const pixel = 1 / camera.cellPixels;
    const stroke = (path, style, width) => {
      Object.assign(context, { strokeStyle: style, lineWidth: width * pixel, lineCap: "square" });
      context.stroke(path);
    };
    const outlines = this.#currentOutlines();
    context.translate(...camera.toScreen(...origin));
    context.scale(camera.cellPixels, camera.cellPixels);
    context.imageSmoothingEnabled = false;
    // Otherwise half of each border at the world's edge would stick out from under the walls.
    if (this.walls) context.clip(new Path2D(`M0 0h${columns}v${rows}H0z`));
    context.drawImage((this.#colours ??= this.#cellsPicture()), 0, 0);
    if (camera.cellPixels >= SMALLEST_GRID) stroke(this.grid, "rgb(0 0 0 / 0.22)", 1);
    context.fillStyle = context.createPattern(STRIPES, "repeat");
    context.fillStyle.setTransform(new DOMMatrix().scale(pixel));
    context.fill(outlines.fragments);
    if (outlines.moved) stroke(outlines.moved, "#f0b84a", 1);
    stroke(outlines.borders, "rgb(255 255 255 / 0.8)", camera.cellPixels >= SMALLEST_GRID ? 2 : 1);
    if (this.walls) context.drawImage(this.walls, 0, 0, columns, rows);
  }

  /** Each region's name, leaving out those that would cover another. */
  drawNames(context, camera) {
    Object.assign(context, { font: "600 12px system-ui, sans-serif", textAlign: "center" });
    const drawn = [];
    for (const [owner, cell] of this.#currentOutlines().names) {
      const name = this.plan.servers[owner];
      const [x, y] = camera.toScreen(...this.world.centreOf(cell));
      const width = context.measureText(shortName(name)).width + 14;
      const covers = (other) =>
        Math.abs(other.y - y) < 22 && Math.abs(other.x - x) < (other.width + width) / 2;
      if (drawn.some(covers)) continue;
      drawn.push({ x, y, width });
      context.beginPath();
      context.roundRect(x - width / 2, y - 10, width, 20, 10);
      Object.assign(context, { fillStyle: css(NIGHT, 0.85), strokeStyle: css(colourOf(name)) });
      context.fill();
      context.stroke();
      context.fillStyle = "white";
      context.fillText(shortName(name), x, y + 4);
    }
  }

  #currentOutlines() {
    const { world, plan, moved } = this;
    return (this.#outlines ??= {
      borders: borders(world, plan.owners, -1),
      fragments: squares(world, plan.fragment_cells),
      moved: moved && borders(world, moved, false),
      names: innermostCells(world, plan),
    });
  }

  #cellsPicture() {
    const { heaviest, plan, moved, spotlight } = this;
    const colours = plan.servers.map(colourOf);
    return picture(this.world.columns, this.world.rows, (cell) => {
      // Weight grows with the square of a crowd, so its root follows what the eye counts.
      const share = Math.sqrt((this.weights[cell] ?? 0) / heaviest);
      const region = colours[plan.owners[cell]] ?? NIGHT;
      if (!(plan.owners[cell] >= 0)) return WALL;
      const colour = this.showsHeat ? heat(share) : mixed(NIGHT, region, 0.45 + 0.5 * share);
      const dimmed = spotlight === null ? moved && !moved[cell] : this.ownerOf(cell) !== spotlight;
      return dimmed ? mixed(NIGHT, colour, 0.3) : colour;
    });
  }
}

/** A picture from each pixel's colour, where null is clear. */
function picture(width, height, colourAt) {
  const image = new ImageData(width, height);
  for (let pixel = 0; pixel < width * height; pixel++) {
    const colour = colourAt(pixel);
    if (colour === null) continue;
    image.data.set(colour, 4 * pixel);
    image.data[4 * pixel + 3] = 255;
  }
  const canvas = new OffscreenCanvas(width, height);
  canvas.getContext("2d").putImageData(image, 0, 0);
  return canvas;
}

function wallsPicture({ width, height, bits }) {
  const bytes = atob(bits);
  const walkable = (tile) => bytes.charCodeAt(tile >> 3) & (128 >> (tile & 7));
  return picture(width, height, (tile) => (walkable(tile) ? null : WALL));
}

const STRIPES = picture(8, 8, (pixel) => ((pixel + (pixel >> 3)) % 8 < 3 ? WALL : null));
