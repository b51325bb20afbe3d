"""The value of `--autoscale`."""

import re

from zonemesh.errors import InputError


def parse_limits(text: str) -> tuple[int, int]:
    """The least and the most servers that `MIN:MAX` allows."""
    from zonemesh.world.files import MAX_SERVERS  # too slow for --help

    found = re.fullmatch(r"\s*(\d+)\s*:\s*(\d+)\s*", text)
    if not (found and 1 <= int(found[1]) <= int(found[2]) <= MAX_SERVERS):
        raise InputError(
            f"write --autoscale as MIN:MAX, from 1 to {MAX_SERVERS}, such as 2:8; not {text!r}"
        )
    return int(found[1]), int(found[2])
