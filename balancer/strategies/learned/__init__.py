"""Strategies that run a trained policy, with NumPy alone."""
