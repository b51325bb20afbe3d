"""A whole cluster as processes on this machine."""
