"""Deciding when to plan, and running the strategy."""
