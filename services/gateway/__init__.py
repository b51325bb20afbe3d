"""The gateway. Only `process` and `sockets` touch sockets or clocks."""
