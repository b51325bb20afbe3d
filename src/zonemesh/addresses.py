"""Telling this machine's addresses from others."""

import ipaddress


def is_loopback(host: str) -> bool:
    """Whether a host is this machine, and so is never reached through a proxy."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
