"""Timings of the balancer service and the launcher."""
