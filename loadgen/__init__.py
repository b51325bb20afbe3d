"""Clients that play against a cluster: bots, a light player, the chaos runner."""
