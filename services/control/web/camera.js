// Which part of the world is on screen: screen = world × scale + (left, top).

const MARGIN = 14;
const LARGEST_CELL = 600;

export class Camera {
  scale = 1;
  left = 0;
  top = 0;
  #whole = true;

  constructor(world, box) {
    this.world = world;
    this.box = box;
    this.fit();
  }

  get cellPixels() {
    return this.world.cell_size * this.scale;
  }

  toScreen(x, y) {
    return [x * this.scale + this.left, y * this.scale + this.top];
  }

  toWorld(x, y) {
    return [(x - this.left) / this.scale, (y - this.top) / this.scale];
  }

  fit() {
    this.#whole = true;
    this.scale = this.#fittingScale();
    this.centreOn(...this.world.centre);
  }

  resized() {
    if (this.#whole) this.fit();
  }

  centreOn(x, y) {
    this.left = this.box.clientWidth / 2 - x * this.scale;
    this.top = this.box.clientHeight / 2 - y * this.scale;
  }

  /** Zooms about a point on screen, but never further out than the whole world. */
  zoom(factor, x = this.box.clientWidth / 2, y = this.box.clientHeight / 2) {
    const scale = Math.min(this.scale * factor, LARGEST_CELL / this.world.cell_size);
    if (scale <= this.#fittingScale()) return this.fit();
    const [worldX, worldY] = this.toWorld(x, y);
    this.#whole = false;
    Object.assign(this, { scale, left: x - worldX * scale, top: y - worldY * scale });
  }

  /** Drags the world, keeping some of it at the middle of the screen. */
  pan(right, down) {
    if (this.#whole) return;
    const { clientWidth, clientHeight } = this.box;
    const middle = this.toWorld(clientWidth / 2 - right, clientHeight / 2 - down);
    this.centreOn(...this.world.clamped(middle));
  }

  /** Pans just enough to bring a position into the middle three fifths of the screen. */
  follow(x, y) {
    const outside = (at, size) => Math.min(Math.max(at, 0.2 * size), 0.8 * size) - at;
    const [screenX, screenY] = this.toScreen(x, y);
    const right = outside(screenX, this.box.clientWidth);
    const down = outside(screenY, this.box.clientHeight);
    this.pan(right, down);
    return !this.#whole && Math.hypot(right, down) > 0.01;
  }

  #fittingScale() {
    const room = (pixels) => Math.max(pixels - 2 * MARGIN, 1);
    const [width, height] = this.world.size;
    return Math.min(room(this.box.clientWidth) / width, room(this.box.clientHeight) / height);
  }
}
