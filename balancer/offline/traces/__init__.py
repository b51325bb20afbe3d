"""Recorded movement: reading, writing, and cutting it into frames."""
