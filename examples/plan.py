"""Plan with no cluster: divide a world among three servers, then follow the crowd as it moves."""

import numpy as np

import zonemesh

world = zonemesh.World(columns=15, rows=15, cell_size=50, view_radius=30)
capacities = [4000, 4000, 8000]
positions = np.random.default_rng(0).normal(375, 120, (750, 2))

first = zonemesh.plan(world, capacities, positions=positions)
print(first.owners.reshape(world.rows, world.columns))
print(first.figures)

second = zonemesh.plan(world, capacities, positions=positions + 40, owners=first.owners)
print(second.figures)
