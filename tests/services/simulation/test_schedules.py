from collections import Counter

import numpy as np
import pytest

from tests.services.simulation.schedule import Schedule, TreasureSchedule
from zonemesh.loadgen.session import Violation
from zonemesh.services.cell import rules

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("first", range(0, 100, 50))
def test_the_guarantees_hold_through_faults(connection, first):
    handoffs = 0
    for seed in range(first, first + 50):
        print("seed", seed)
        handoffs += Schedule(connection, seed).run()["handoffs"]
    assert handoffs > 50


def test_kinds_keep_the_guarantees_through_faults(connection):
    happened = Counter()
    for seed in range(100, 160):
        print("seed", seed)
        happened += TreasureSchedule(connection, seed).run()
    assert (
        min(happened[what] for what in ("purses grabbed", "purses released", "hits by sparks")) > 5
    )


def test_a_seed_gives_one_schedule(connection):
    def frames():
        schedule = Schedule(connection, 7)
        schedule.run()
        return [client.frames for client in schedule.cluster.clients]

    assert frames() == frames()


def without(*checks):
    def edit(script):
        for check in checks if "counters, 'counter'" in script else ():
            assert check in script
            script = script.replace(check, "false")
        return script

    return edit


def first_failure(connection, schedule=Schedule, **details):
    with pytest.raises((AssertionError, Violation)) as failure:
        for seed in range(300):
            schedule(connection, seed, **details).run()
    return str(failure.value)


def test_it_catches_fencing_switched_off(connection):
    edit = without("not live(me)", "sub(stored, 1, 8) ~= sub(record, 1, 8)")
    found = first_failure(connection, edit=edit)
    assert "fell" in found or "doubled" in found


def test_it_catches_late_batches_let_in(connection):
    edit = without("number <= tonumber(seen[1] or 0)")
    found = first_failure(connection, edit=edit)
    assert "fell" in found or "coins" in found


def test_it_catches_effects_that_commit_without_their_author(connection):
    def edit(script):
        return script.replace("if not is_lost[author] then", "if true then")

    assert "coins" in first_failure(connection, TreasureSchedule, edit=edit)


def test_it_catches_input_numbering_switched_off(connection, monkeypatch):
    def every_input_in_turn(rows, wanted, numbers, applied):
        np.maximum.at(applied, rows[wanted], numbers[wanted])
        earlier = [(rows[:i] == row).sum() for i, row in enumerate(rows)]
        return np.where(wanted, earlier, -1)

    monkeypatch.setattr(rules, "assign_turns", every_input_in_turn)
    assert "once and in order" in first_failure(connection)
