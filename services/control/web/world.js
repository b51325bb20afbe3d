// The grid of cells: index = row × columns + column. Row 0 is drawn at the top, as in a map file.

export class World {
  constructor({ columns, rows, cell_size, view_radius, origin, ground }) {
    Object.assign(this, { columns, rows, cell_size, view_radius, origin, ground });
    this.cells = columns * rows;
    this.size = [columns * cell_size, rows * cell_size];
    this.centre = origin.map((start, axis) => start + this.size[axis] / 2);
  }

  place(cell) {
    return [cell % this.columns, Math.floor(cell / this.columns)];
  }

  /** The cell at a column and row, or the nearest one on the grid. */
  cell(column, row) {
    const within = (at, count) => Math.min(Math.max(Math.floor(at), 0), count - 1);
    return within(row, this.rows) * this.columns + within(column, this.columns);
  }

  cellAt(position) {
    return this.cell(...position.map((at, axis) => (at - this.origin[axis]) / this.cell_size));
  }

  centreOf(cell) {
    return this.place(cell).map((at, axis) => this.origin[axis] + (at + 0.5) * this.cell_size);
  }

  clamped(position) {
    return position.map((at, axis) =>
      Math.min(Math.max(at, this.origin[axis]), this.origin[axis] + this.size[axis]),
    );
  }

  contains(position) {
    return this.clamped(position).every((at, axis) => at === position[axis]);
  }
}
