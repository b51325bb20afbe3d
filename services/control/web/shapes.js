// Outlines worked out from a plan, in units of one cell.

/** The sides between cells whose keys differ. Off the grid, the key is `outside`. */
export function borders({ columns, rows }, keys, outside) {
  const keyAt = (column, row) =>
    column < 0 || row < 0 || column === columns || row === rows
      ? outside
      : keys[row * columns + column];
  const path = new Path2D();
  for (let row = 0; row <= rows; row++) {
    for (let column = 0; column <= columns; column++) {
      const key = keyAt(column, row);
      if (key !== keyAt(column - 1, row)) line(path, column, row, column, row + 1);
      if (key !== keyAt(column, row - 1)) line(path, column, row, column + 1, row);
    }
  }
  return path;
}

export function gridLines({ columns, rows }) {
  const path = new Path2D();
  for (let column = 1; column < columns; column++) line(path, column, 0, column, rows);
  for (let row = 1; row < rows; row++) line(path, 0, row, columns, row);
  return path;
}

export function squares(world, cells) {
  const path = new Path2D();
  for (const cell of cells) path.rect(...world.place(cell), 1, 1);
  return path;
}

/** By server, the deepest and most central cell of its region, fragments aside: room for a name. */
export function innermostCells(world, plan) {
  const owners = [...plan.owners];
  for (const cell of plan.fragment_cells) owners[cell] = -1;
  const depths = depthsInRegions(world, owners);
  const regions = new Map();
  owners.forEach((owner, cell) => {
    if (owner < 0) return;
    const region = regions.get(owner);
    if (!region || depths[cell] > region.depth)
      regions.set(owner, { depth: depths[cell], cells: [cell] });
    else if (depths[cell] === region.depth) region.cells.push(cell);
  });
  return [...regions].map(([owner, { cells }]) => [owner, mostCentral(world, cells)]);
}

/** Each cell's steps to the edge of its region, found by one sweep forwards and one back. */
function depthsInRegions({ columns, cells }, owners) {
  const depths = new Int32Array(cells).fill(cells);
  for (const way of [1, -1]) {
    for (let cell = way > 0 ? 0 : cells - 1; cell >= 0 && cell < cells; cell += way) {
      const depthOf = (near) => (owners[near] === owners[cell] ? depths[near] : 0);
      const atEdge = cell % columns === (way > 0 ? 0 : columns - 1);
      const nearest = Math.min(atEdge ? 0 : depthOf(cell - way), depthOf(cell - way * columns));
      depths[cell] = Math.min(depths[cell], nearest + 1);
    }
  }
  return depths;
}

function mostCentral(world, cells) {
  const places = cells.map((cell) => world.place(cell));
  const [x, y] = [0, 1].map((axis) => places.reduce((sum, at) => sum + at[axis], 0) / cells.length);
  const distances = places.map(([column, row]) => Math.hypot(column - x, row - y));
  return cells[distances.indexOf(distances.reduce((a, b) => Math.min(a, b)))];
}

function line(path, fromX, fromY, toX, toY) {
  path.moveTo(fromX, fromY);
  path.lineTo(toX, toY);
}
