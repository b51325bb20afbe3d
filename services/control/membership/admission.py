"""The checks that a registration must pass, which any program may have written."""

import json
import operator
import re
import zlib
from collections.abc import Mapping
from itertools import takewhile

from zonemesh.errors import InputError
from zonemesh.services.protocol.stubs import balancer_pb2 as pb

_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,62}")
_CAPACITIES = 1e-3, 1e12
_LONGEST_ADDRESS = 2000
_LARGEST_REGISTRATION = 1 << 20
_MOST_KINDS = 256
_LARGEST_EPOCH_JUMP = 2**32
_EXCERPT = 600


def check_registration(registration: pb.Registration, epoch: int) -> None:
    """Raises InputError for a registration that no cluster could take. `epoch` is the plan's."""
    if registration.ByteSize() > _LARGEST_REGISTRATION or len(registration.kinds) > _MOST_KINDS:
        raise InputError(f"a registration is at most 1 MB, with at most {_MOST_KINDS} kinds")
    if not _ID.fullmatch(name := registration.id):
        raise InputError(
            f"an id is 1 to 63 letters, digits, dots, dashes or underscores, not {name[:80]!r}"
        )
    if registration.role not in pb.Role.values():
        raise InputError(f"this balancer knows no role {registration.role}")
    least, most = _CAPACITIES
    if registration.role != pb.ROLE_GATEWAY and not least <= registration.capacity <= most:
        raise InputError(f"a capacity is from {least:g} to {most:g}, not {registration.capacity:g}")
    if max(len(registration.address), len(registration.metrics_address)) > _LONGEST_ADDRESS:
        raise InputError(f"an address is at most {_LONGEST_ADDRESS} characters")
    if registration.epoch > epoch + _LARGEST_EPOCH_JUMP or registration.incarnation >= 2**31:
        raise InputError("the epoch or incarnation is not one that a balancer gave")


def layout_checksum(layout: Mapping[str, str]) -> int:
    """0 for a member that reports no layout, and only then."""
    return (zlib.crc32(json.dumps(sorted(layout.items())).encode()) or 1) if layout else 0


def describe_difference(new: Mapping[str, str], running: Mapping[str, str]) -> str:
    """The parts in which a new member's layout differs from the running one."""
    parts = sorted(part for part in {*new, *running} if new.get(part) != running.get(part))
    return "; ".join(
        f"its {part[:80]} is {_excerpt(new.get(part), running.get(part))}, "
        f"not {_excerpt(running.get(part), new.get(part))}"
        for part in parts[:3]
    )


def _excerpt(text: str | None, other: str | None) -> str:
    """gRPC limits the length of a refusal, so a long text is cut to where it begins to differ."""
    if not text:
        return "empty"
    same = sum(1 for _ in takewhile(bool, map(operator.eq, text, other or "")))
    start = max(same - _EXCERPT // 2, 0) if len(text) > _EXCERPT else 0
    return "…" * (start > 0) + text[start : start + _EXCERPT]
