"""Waiting on a condition, never for a fixed time."""

from zonemesh.polling import poll


def until(condition, timeout=90, interval=0.05):
    """The first true value that `condition` gives. An OSError counts as "not yet"."""
    last = None

    def attempt():
        nonlocal last
        try:
            return (last := condition())
        except OSError as error:
            last = error

    try:
        return poll(attempt, timeout, interval)
    except TimeoutError:
        raise AssertionError(f"still {last!r} after {timeout} s") from None
