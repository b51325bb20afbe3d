"""Free ports for children."""

import random
from contextlib import suppress

from zonemesh.errors import InputError
from zonemesh.services.runtime.settings import listening_socket

# Below those that the system gives to outgoing connections, so that a port stays free while its
# child starts or restarts.
_RANGE = range(10_000, 32_000)
_given: set[int] = set()


def free_port(host: str, preferred: int = 0) -> int:
    """A port that is free now, and that this process has not given out before."""
    generator = random.SystemRandom()
    first_choice = [preferred] if 0 < preferred < 65536 else []
    for port in first_choice + [
        port for port in generator.sample(_RANGE, 100) if port not in _given
    ]:
        with suppress(InputError):
            listening_socket(host, port).close()
            _given.add(port)
            return port
    listening_socket(host, 0).close()
    raise InputError(f"found no free port on {host}")
