import numpy as np
import pytest

from zonemesh import InputError
from zonemesh.game.patches import Conversion


def conversion(old, new, defaults=None, migrations=()):
    return Conversion("hero", np.dtype(old), np.dtype(new), defaults or {}, list(migrations))


def test_fields_are_matched_by_name_at_any_depth_and_new_ones_get_defaults():
    old = [("a", "u1"), ("bag", [("item", "u2")], 2), ("name", "S3")]
    new = [
        ("mana", "f4"),
        ("name", "S9"),
        ("bag", [("wear", "u1"), ("item", "u4")], 3),
        ("a", "i2"),
    ]
    rows = np.array([(200, [(5,), (6,)], b"ann")], old)
    [row] = conversion(old, new, {"mana": 50, "a": 1}).convert(rows)
    assert (row["mana"], row["name"], row["a"]) == (50, b"ann", 200)
    assert row["bag"].tolist() == [(0, 5), (0, 6), (0, 0)]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("u4", "u2"),
        ("u4", "i4"),
        ("i2", "u4"),
        ("i4", "f4"),
        ("i8", "f8"),
        ("f8", "f4"),
        ("f4", "i8"),
        ("u1", "S20"),
        ("u1", "?"),
        ("S9", "S8"),
        ("S9", "U9"),
        ("3f4", "2f4"),
        ("f4", "2f4"),
        ([("a", "u1"), ("b", "u1")], [("a", "u1")]),
    ],
)
def test_narrowing_is_refused(old, new):
    with pytest.raises(InputError, match="would lose part of each stored hero: field"):
        conversion([("field", old)], [("field", new)]).check()


def test_a_migration_excuses_only_its_own_fields_and_runs_only_while_they_are_stored():
    def rename(old, new):
        new["health"] = old["hp"] * 10

    before, after, migrations = [("hp", "u1")], [("health", "u2")], [(("hp",), rename)]
    rows = conversion(before, after, None, migrations).convert(np.array([(7,)], before))
    later = conversion(after, [*after, ("mana", "u1")], None, migrations).convert(rows)
    assert later.tolist() == [(70, 0)]
    with pytest.raises(InputError, match="hero: gold is dropped"):
        conversion([*before, ("gold", "u4")], after, None, migrations).check()
