"""Players herd sheep. A bark makes the sheep within earshot run, on whatever server they are."""

import numpy as np
from scipy.spatial import KDTree

from zonemesh import Game, Scene, Walls, World

DOG, SHEEP = 0, 1
FLOCK = 40
EARSHOT = 20.0


class Pasture(Game):
    state = np.dtype(
        [
            ("x", "f4"),
            ("y", "f4"),
            ("velocity", "f4", 2),
            ("barking", "f4"),  # for so many more seconds
            ("barks", "u4"),
            ("kind", "u1"),
        ]
    )
    input = np.dtype([("velocity", "f4", 2), ("bark", "u4")])
    visible = ("barking", "kind")
    own = ("barks",)

    def __init__(self, world: World) -> None:
        super().__init__(world)
        self.walls = Walls(world)

    def spawn(self, wishes: np.ndarray) -> np.ndarray:
        states = np.zeros(len(wishes), self.state)
        states["x"], states["y"] = self.walls.on_ground(wishes).T
        return states

    def characters(self) -> np.ndarray:
        middle = self.world.centres.mean(axis=0)
        sheep = self.spawn(np.random.default_rng(0).normal(middle, 8, (FLOCK, 2)))
        sheep["kind"] = SHEEP
        return sheep

    def apply(self, states: np.ndarray, inputs: np.ndarray, scene: Scene) -> None:
        states["velocity"] = self.limited(inputs["velocity"])
        barks = inputs["bark"] != 0
        states["barking"][barks] = 1.0
        states["barks"] += barks

    def step(self, states: np.ndarray, scene: Scene) -> None:
        xy = np.column_stack([states["x"], states["y"]])
        states["velocity"][~scene.driven] *= 0.9
        barkers = scene.seen[scene.seen["barking"] > 0]
        if len(barkers):
            barks = np.column_stack([barkers["x"], barkers["y"]])
            distance, nearest = KDTree(barks).query(xy)
            scared = (states["kind"] == SHEEP) & (distance < EARSHOT)
            away = xy[scared] - barks[nearest[scared]]
            states["velocity"][scared] = self.limited(away * self.speed_limit)
        states["x"], states["y"] = self.walls.moved(xy, states["velocity"] * scene.seconds).T
        states["barking"] = np.maximum(states["barking"] - scene.seconds, 0)

    def limited(self, velocities: np.ndarray) -> np.ndarray:
        speeds = np.linalg.norm(velocities.astype(float), axis=1, keepdims=True)
        return velocities * (self.speed_limit / np.maximum(speeds, self.speed_limit))
