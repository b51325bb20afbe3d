"""Planners from the literature, and their helpers."""
