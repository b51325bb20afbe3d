"""The cases that every client must pass, and their mutations. FUZZ_SECONDS asks for a long run."""

import itertools
import json
import os
import random
import subprocess
import sys
import time
from contextlib import nullcontext
from pathlib import Path

import pytest

from tests.programs import require
from zonemesh import InputError
from zonemesh.client import ProtocolError, Session

CLIENTS = Path(__file__).parents[2] / "clients"
CASES = json.loads((CLIENTS / "cases.json").read_text(encoding="utf-8"))


def message_of(step):
    if "welcome" in step:
        return b"\5" + json.dumps(step["welcome"]).encode()
    return bytes.fromhex(step["receive"])


def described(entity):
    return {key: getattr(entity, key) for key in ("id", "kind", "x", "y", "fields")}


def act(session, step):
    if "join" in step:
        assert session.join(step.get("login", "").encode()).hex() == step["join"]
    if "input" in step:
        for _ in range(step.get("times", 1)):
            session.submit(session.encode(**step["input"]))
    if "welcome" in step or "receive" in step:
        session.receive(message_of(step), step.get("now", 0))


def observed(session, step, signals):
    now = step.get("now", 0)

    def drawn(id, **_):
        return {
            "id": id,
            **dict(zip("xy", session.position(session.entities[id], now), strict=True)),
        }

    readers = {
        "signals": lambda: signals,
        "me": lambda: described(session.me),
        "entities": lambda: [described(entity) for _, entity in sorted(session.entities.items())],
        "frame": lambda: session.frame._asdict(),
        "sent": lambda: [message.hex() for message in session.due(now)],
        "sent_count": lambda: len(session.due(now)),
        "drawn": lambda: [drawn(**expected) for expected in step["drawn"]],
    }
    return {key: read() for key, read in readers.items() if key in step}


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_the_python_client_passes_the_recorded_case(case):
    session, signals = Session(tuple(case["spawn"])), []
    session.on("enter", lambda entity: signals.append(["enter", entity.id]))
    session.on("leave", lambda entity: signals.append(["leave", entity.id]))
    session.on("change", lambda entity, names: signals.append(["change", entity.id, *names]))
    session.on("event", lambda event: signals.append(["event", *event]))
    for step in case["steps"]:
        error = InputError if "input" in step else ProtocolError
        with pytest.raises(error) if step.get("error") else nullcontext():
            act(session, step)
        found = observed(session, step, signals)
        assert found == {key: step[key] for key in found}
        signals.clear()


def test_the_javascript_client_passes_the_recorded_cases_and_their_mutations():
    command = [require("node"), "--test", "test/session.test.js"]
    result = subprocess.run(command, cwd=CLIENTS / "js", capture_output=True, text=True)
    assert result.returncode == 0, result.stdout
    assert f"pass {len(CASES) + 1}" in result.stdout


def test_mutated_messages_are_taken_or_refused_with_a_protocol_error():
    chance, refused = random.Random(1), 0
    deadline = time.monotonic() + float(os.environ.get("FUZZ_SECONDS", 0))
    for rounds in itertools.count():
        if rounds >= 3000 and time.monotonic() > deadline:
            break
        steps = chance.choice(CASES)["steps"]
        messages = [bytearray(message_of(s)) for s in steps if "welcome" in s or "receive" in s]
        victim = chance.choice(messages)
        at, alphabet = chance.randrange(len(victim)), chance.choice([range(256), b"0123456789"])
        victim[at : at + chance.randrange(3)] = chance.choices(alphabet, k=chance.randrange(3))
        session = Session()
        try:
            for message in messages:
                if message[:1] == b"\5":
                    session.join()
                session.receive(bytes(message))
        except ProtocolError:
            refused += 1
    assert 0 < refused < rounds


def test_importing_the_client_loads_no_numba_and_no_server_code():
    listing = [sys.executable, "-c", "import sys, zonemesh.client; print(*sys.modules)"]
    loaded = set(subprocess.check_output(listing, text=True).split())
    assert not loaded & {"numba", "numpy", "grpc", "redis"}
    assert not [
        name for name in loaded if name.startswith("zonemesh.services.") and ".protocol" not in name
    ]
