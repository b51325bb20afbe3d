"""Strategies side by side: studies, their results, and the report."""

from zonemesh.balancer.strategies.registry import DEFAULT

USUAL_STRATEGIES = (DEFAULT, "progrega", "kdtree", "static")
"""Those compared when none is named."""
