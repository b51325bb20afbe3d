"""Faults on real processes, checked from the players' side."""
