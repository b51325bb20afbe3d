import sys

import pytest

from zonemesh.balancer.strategies.registry import StrategyLoader, parse, strategy_from
from zonemesh.errors import InputError


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (" kdtree ", ("kdtree", {})),
        ("genetic:effort=2, local_search=no,", ("genetic", {"effort": "2", "local_search": "no"})),
        ("my.module:Mine", ("my.module:Mine", {})),
        ("mine:Mine:policy=C:/a=b", ("mine:Mine", {"policy": "C:/a=b"})),
    ],
)
def test_a_name_and_its_settings_are_told_apart(text, expected):
    assert parse(text) == expected


def test_settings_take_their_defaults_types():
    strategy = strategy_from("Genetic:population=6,local_search=False,tolerance=2")
    assert (strategy.population, strategy.local_search, strategy.tolerance) == (6, False, 2.0)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("progrega-k", "unknown strategy"),
        ("anneal:efort=2", "did you mean 'effort'"),
        ("anneal:effort", "name:key=value"),
        ("anneal:effort=nan", "finite"),
        ("anneal:effort=0", "above 0"),
        ("kdtree:margin=-1", "margin must be from 0"),
        ("genetic:population=2.5", "whole number"),
        ("effort=2", "name:key=value"),
        ("no_such_module:Mine", "cannot load"),
        ("json:JSONDecoder", "not a subclass"),
    ],
)
def test_a_mistake_is_named(text, cause):
    with pytest.raises(InputError, match=cause):
        strategy_from(text)


def test_a_name_that_was_not_given_at_start_up_is_never_imported():
    with pytest.raises(InputError, match="unknown strategy"):
        StrategyLoader().create("tabnanny:Token")
    assert "tabnanny" not in sys.modules
