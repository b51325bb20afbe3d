"""From positions to loads, forecasts, snapshots and scores."""
