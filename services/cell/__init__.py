"""The cell server. Only `process` and `capacity` touch sockets or clocks."""
