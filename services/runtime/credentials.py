"""The cluster's secret and the operators' token: given, or made once and kept."""

import contextlib
import hmac
import os
import secrets
import tempfile
from pathlib import Path

from zonemesh.errors import InputError


def credential(name: str, data: Path) -> str:
    """`ZONEMESH_<NAME>`, the file that `ZONEMESH_<NAME>_FILE` names, or the data folder's own.

    There is no flag for it, as every user of a machine can read command lines.
    """
    variable = f"ZONEMESH_{name.upper()}"
    source, value = variable, os.environ.get(variable, "")
    if not value:
        named = os.environ.get(f"{variable}_FILE")
        source = named or str(data / name)
        try:
            if not named:
                _create_once(data / name)
            value = Path(source).read_text(encoding="utf-8-sig", errors="replace")
        except OSError as error:
            raise InputError(f"cannot keep the {name} in {source}: {error.strerror}") from error
    value = value.strip()
    if not (value and value.isascii() and value.isprintable()):
        raise InputError(f"{source} must hold one line of printable ASCII")
    return value


def bearer(credential: str) -> str:
    return f"Bearer {credential}"


def authorises(header: str, credential: str) -> bool:
    """Whether an Authorization header carries this credential."""
    scheme, _, given = header.partition(" ")
    return scheme.lower() == "bearer" and hmac.compare_digest(given.encode(), credential.encode())


def _create_once(path: Path) -> None:
    if path.exists():
        return
    with contextlib.suppress(FileExistsError):
        path.parent.mkdir(mode=0o700, parents=True)
        (path.parent / ".gitignore").write_text("*\n")  # It is often made inside a checkout.
    # Processes that start together must agree, and a link appears whole or not at all.
    with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft:
        print(secrets.token_hex(24), file=draft, flush=True)
        with contextlib.suppress(FileExistsError):
            os.link(draft.name, path)
