"""Test a game on several servers in one process, with no clock. See docs/own-game.md."""

from zonemesh.testing.cluster import Cluster
from zonemesh.testing.player import Player

__all__ = ["Cluster", "Player"]
