// The game: 600 avatars in three crowds that circle the world. A position follows from the clock
// alone, so every server knows where everyone is. A real game sends ghosts to its neighbours and
// hands avatars over instead, at the addresses in the plan.

const AVATARS = 600;

export function avatarsAt(world, seconds) {
  const [width, height] = [world.columns * world.cellSize, world.rows * world.cellSize];
  return Array.from({ length: AVATARS }, (_, id) => {
    const round = seconds / 60 + (id % 3) * 2.1;
    const [spread, turn] = [0.18 * Math.sqrt(id / AVATARS), id * 2.4];
    const x = world.originX + width * (0.5 + 0.3 * Math.cos(round) + spread * Math.cos(turn));
    const y = world.originY + height * (0.5 + 0.3 * Math.sin(round) + spread * Math.sin(turn));
    return { id, x, y, cell: cellOf(world, x, y) };
  });
}

function cellOf(world, x, y) {
  const along = (offset, count) =>
    Math.min(Math.max(Math.floor(offset / world.cellSize), 0), count - 1);
  return along(y - world.originY, world.rows) * world.columns + along(x - world.originX, world.columns);
}

// The balancer adds up repeated cells and pairs, so one entry for each will do.
export function loadOf(world, own, everyone) {
  const links = { first: [], second: [], values: [] };
  const load = { cells: [], weights: [], heads: [], pairs: 0, links };
  for (const avatar of own) {
    const seen = everyone.filter(
      (other) =>
        other !== avatar && Math.hypot(other.x - avatar.x, other.y - avatar.y) <= world.viewRadius,
    );
    load.cells.push(avatar.cell);
    load.weights.push(1 + seen.length);
    load.heads.push(1);
    load.pairs += seen.length / 2;
    for (const other of seen.filter(({ cell }) => cell !== avatar.cell)) {
      links.first.push(avatar.cell);
      links.second.push(other.cell);
      links.values.push(0.5);
    }
  }
  return load;
}
