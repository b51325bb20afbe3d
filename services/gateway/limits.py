"""The limits on joining, and the address under which a connection counts."""

import ipaddress
from collections.abc import Sequence
from dataclasses import dataclass

Network = ipaddress.IPv4Network | ipaddress.IPv6Network
_Address = ipaddress.IPv4Address | ipaddress.IPv6Address

_MINUTE = 60.0


@dataclass(frozen=True)
class JoinLimits:
    """A gateway's limits on new avatars. A whole minute's worth may come at once."""

    per_address: int = 100
    """New avatars a minute from one IPv4 address or IPv6 /64."""
    in_all: int = 6000
    """New avatars a minute from all addresses that are not exempt."""
    trusted_proxies: tuple[Network, ...] = ()
    """Peers whose X-Forwarded-For is believed."""
    unlimited: tuple[Network, ...] = ()
    """Addresses that are exempt, as loopback always is."""

    def socket_address(self, peer: str) -> str | None:
        """What a socket counts under before its request has come; None if it is exempt."""
        address = _parse(peer)
        return None if _within(address, self.trusted_proxies) else self._counted_as(address)

    def player_address(self, peer: str, forwarded_for: Sequence[str]) -> str | None:
        """What a player counts under; None if it is exempt.

        Each proxy adds its own peer to X-Forwarded-For, so only the end of the list is believed.
        """
        address, hops = _parse(peer), list(forwarded_for)
        while hops and _within(address, self.trusted_proxies):
            try:
                address = _parse(hops.pop())
            except ValueError:
                return "unknown"
        return self._counted_as(address)

    def _counted_as(self, address: _Address) -> str | None:
        if address.is_loopback or _within(address, self.unlimited):
            return None
        if address.version == 6:
            return str(ipaddress.IPv6Network((int(address), 64), strict=False))
        return str(address)


class NewAvatarRate:
    """Leaky buckets for each address and for all. Each is kept as the time when it is empty."""

    def __init__(self, limits: JoinLimits) -> None:
        self._limits = limits
        self._empty_at: dict[str | None, float] = {}
        """None stands for all addresses."""
        self._pruned_at = 0.0

    def take(self, address: str | None, now: float) -> str | None:
        """Counts one new avatar, or returns the reason for refusing it."""
        if address is None:
            return None
        if now > self._pruned_at + _MINUTE:
            self._pruned_at = now
            self._empty_at = {key: time for key, time in self._empty_at.items() if time > now}
        buckets = (
            (address, self._limits.per_address, "from this address"),
            (None, self._limits.in_all, "at this gateway"),
        )
        filled = {}
        for key, limit, where in buckets:
            filled[key] = max(now, self._empty_at.get(key, now)) + _MINUTE / limit
            if filled[key] > now + _MINUTE + 1e-6:
                return f"over {limit} new avatars a minute {where}"
        self._empty_at.update(filled)
        return None


def _parse(text: str) -> _Address:
    """An address, with or without a port."""
    host = text.strip()
    if host.startswith("[") or host.count(":") == 1:
        host = host.removeprefix("[").split("]")[0] if "[" in host else host.split(":")[0]
    address = ipaddress.ip_address(host)
    return getattr(address, "ipv4_mapped", None) or address


def _within(address: _Address, networks: tuple[Network, ...]) -> bool:
    return any(address in network for network in networks)
