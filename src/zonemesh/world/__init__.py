"""The ground that a game is played on: the grid of cells, world files, maps and routes."""
