from collections import Counter

import numpy as np
import pytest

from tests.balancer.worlds import as_dict
from zonemesh.balancer.model.pairs import CellPairs, side_by_side


@pytest.mark.parametrize("seed", range(20))
def test_tables_side_by_side_hold_each_pair_once_with_both_ways_added(seed):
    random = np.random.default_rng(seed)
    cells = random.integers(1, 9)
    tables = [
        CellPairs.summed(*random.integers(cells, size=(2, count)), random.random(count) + 1)
        for count in random.choice([0, 3, 40], 3)
    ]
    first, second, sums = side_by_side(tables, cells)
    pairs = list(zip(first.tolist(), second.tolist(), strict=True))
    assert len(set(pairs)) == len(pairs)
    for table, values in zip(tables, sums, strict=True):
        expected = Counter()
        for pair, value in as_dict(table).items():
            expected[min(pair), max(pair)] += value
        found = {pair: value for pair, value in zip(pairs, values, strict=True) if value}
        assert found == pytest.approx(dict(expected))
