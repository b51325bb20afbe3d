"""Which addresses a command and its children connect to."""

import re

from tests.programs import require

LOOPBACKS = {"127.0.0.1", "::1"}


def watching_connections(log):
    """Goes before a command."""
    return [require("strace"), "-fqq", "--seccomp-bpf", "-e", "trace=connect", "-o", log]


def dialled(log):
    return set(re.findall(r'inet_(?:addr|pton)\([^"]*"(?:::ffff:)?([^"]+)"', log.read_text()))
