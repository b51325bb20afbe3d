// The game that both rooms play: walk to a target, and see everyone within the view radius.

export const TICK_MS = 100;
const STEP = (4 * TICK_MS) / 1000;
const RADIUS = 30;

/** Players as typed arrays, searched through a grid of bins one view radius wide. */
export class Crowd {
  constructor(side, limit) {
    this.side = side;
    this.size = 0;
    [this.x, this.y, this.targetX, this.targetY, this.sortedX, this.sortedY] = Array.from(
      { length: 6 },
      () => new Float32Array(limit),
    );
    [this.bin, this.order, this.seen] = Array.from({ length: 3 }, () => new Int32Array(limit));
    // A ring of empty bins around the world spares the search any test for edges.
    this.width = Math.floor(side / RADIUS) + 3;
    this.starts = new Int32Array(this.width * this.width + 1);
  }

  add(x, y) {
    const player = this.size++;
    this.steer(player, x, y);
    this.x[player] = this.targetX[player];
    this.y[player] = this.targetY[player];
    return player;
  }

  steer(player, x, y) {
    if (!Number.isFinite(x) || !Number.isFinite(y)) return;
    this.targetX[player] = Math.min(Math.max(x, 0), this.side);
    this.targetY[player] = Math.min(Math.max(y, 0), this.side);
  }

  step() {
    const { x, y, targetX, targetY, bin, order, starts, width, size } = this;
    starts.fill(0);
    for (let i = 0; i < size; i++) {
      const dx = targetX[i] - x[i];
      const dy = targetY[i] - y[i];
      const share = Math.min(1, STEP / Math.sqrt(dx * dx + dy * dy));
      x[i] += dx * share;
      y[i] += dy * share;
      bin[i] = (((y[i] / RADIUS) | 0) + 1) * width + ((x[i] / RADIUS) | 0) + 1;
      starts[bin[i]]++;
    }
    for (let b = 1; b < starts.length; b++) starts[b] += starts[b - 1];
    for (let i = 0; i < size; i++) {
      const place = --starts[bin[i]];
      order[place] = i;
      this.sortedX[place] = x[i];
      this.sortedY[place] = y[i];
    }
  }

  /** Put the others whom a player sees into `this.seen`, and return how many they are. */
  look(player) {
    const { sortedX, sortedY, order, starts, width, seen } = this;
    const x = this.x[player];
    const y = this.y[player];
    let count = 0;
    for (let row = -1; row <= 1; row++) {
      const middle = this.bin[player] + row * width;
      for (let k = starts[middle - 1], stop = starts[middle + 2]; k < stop; k++) {
        const dx = sortedX[k] - x;
        const dy = sortedY[k] - y;
        if (dx * dx + dy * dy <= RADIUS * RADIUS && order[k] !== player) seen[count++] = order[k];
      }
    }
    return count;
  }
}
