"""Waiting on a condition, never for a fixed time."""

import time


def until(condition, timeout=90, interval=0.05):
    """The first true value that `condition` gives. An OSError counts as "not yet"."""
    deadline = time.monotonic() + timeout
    while True:
        try:
            if last := condition():
                return last
        except OSError as error:
            last = error
        assert time.monotonic() < deadline, f"still {last!r} after {timeout} s"
        time.sleep(interval)
