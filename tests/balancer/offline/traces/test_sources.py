"""Folders and data frames as traces, and parts of a trace."""

import gzip

import pandas as pd
import polars as pl
import pytest

from tests.balancer.offline.traces.samples import EXPECTED, ROWS, seen, table
from zonemesh.balancer.offline.traces import reader
from zonemesh.balancer.offline.traces import trace as trace_module
from zonemesh.balancer.offline.traces.reader import read_trace
from zonemesh.errors import InputError

BY_AVATAR = [[row for row in ROWS if row[1] == avatar] for avatar in range(3)]
FRAME = pd.DataFrame(ROWS, columns=["time", "id", "x", "y"])


def folder_of(tmp_path, files):
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return tmp_path


def test_in_a_folder_each_files_name_is_its_id_however_it_was_saved(tmp_path):
    files = {
        "ana.1.csv": table("{t},{x},{y}", "time,x,y\n", BY_AVATAR[0]),
        "ana.2.tsv.gz": gzip.compress(
            table("{y}\t{x}\t{t}", "Y\tX\tTime\n", BY_AVATAR[1]).encode()
        ),
        "late/[b]o.jsonl": table('{{"time": {t}, "x": {x}, "y": {y}}}', "", BY_AVATAR[2]),
        "README.txt": "Three walkers",
        ".DS_Store": b"\0\0",
        "empty.csv": "",
    }
    trace = read_trace(folder_of(tmp_path, files), id_names=True)
    assert (seen(trace), sorted(trace.id_names)) == (EXPECTED, ["ana.1", "ana.2", "late/[b]o"])


def test_a_folder_with_no_headers_takes_a_list_with_no_id(tmp_path):
    files = {f"{n}.txt": table("{t} {x} {y}", "", rows) for n, rows in enumerate(BY_AVATAR)}
    assert seen(read_trace(folder_of(tmp_path, files), "time,x,y")) == EXPECTED


def test_a_folders_files_may_each_hold_a_span_of_time_and_a_bad_row_is_located(tmp_path):
    folder = folder_of(tmp_path, {"a.csv": table(rows=ROWS[9:]), "b.csv": table(rows=ROWS[:9])})
    assert (read_trace(folder).ids, seen(read_trace(folder))) == (3, EXPECTED)
    with pytest.raises(InputError, match=r"c\.csv, row 3: x is 'oops'"):
        read_trace(folder_of(tmp_path, {"c.csv": "Title\ntime;id;x;y\n7;0;oops;1\n7;1;1;1"}))


def test_folders_named_for_a_match_count_as_a_column(tmp_path):
    for match in (1, 2):
        (tmp_path / f"match={match}").mkdir()
        pl.from_pandas(FRAME.assign(x=FRAME.x * match)).write_parquet(
            tmp_path / f"match={match}/0.parquet"
        )
    with pytest.raises(InputError, match="--where match=1"):
        read_trace(tmp_path)
    assert seen(read_trace(tmp_path, where=["match=1"])) == EXPECTED


@pytest.mark.parametrize(
    "frame",
    [
        FRAME,
        FRAME.set_index(["time", "id"]),
        FRAME.assign(
            time=pd.to_timedelta(FRAME.time, "s"), id=FRAME.id.astype(str).astype("category")
        ),
        FRAME.assign(time=pd.to_datetime(FRAME.time, unit="s", utc=True)).iloc[::-1],
        pl.from_pandas(FRAME),
        pl.from_pandas(FRAME.assign(time=pd.to_timedelta(FRAME.time, "s"))).lazy(),
    ],
)
def test_a_data_frame_reads_like_a_file(frame):
    assert seen(read_trace(frame)) == EXPECTED


def test_a_span_counts_seconds_from_the_first_row(read):
    trace = read(table("170000000{ms:04},{i},{x},{y}"), start=2, until=4)
    assert (trace.start, seen(trace)) == (1700000002, EXPECTED[2:5])
    with pytest.raises(InputError, match="it lasts 5 s"):
        read(table(), start=6)


def test_a_cost_column_gives_each_avatars_weight(read):
    frame = next(read(table("{t},{i},{x},{y},{i}.5", "time,id,x,y,us\n"), "cost=us").frames(1, 1))
    assert frame.costs[frame.xy[:, 0].argsort()].tolist() == [0.5, 1.5, 2.5]


@pytest.mark.parametrize("chunk", [3, 1000])
def test_interpolation_fills_in_a_walk_but_not_a_teleport_or_a_gap(read, monkeypatch, chunk):
    for module in (reader, trace_module):
        monkeypatch.setattr(module, "CHUNK", chunk)
    walker = {0: 0, 2: 2, 4: 4, 6: 500, 8: 502, 20: 514, 22: 516}
    rows = [f"{t},walker,{x},0" for t, x in walker.items()]
    rows += [f"{t},rider,{50 * t},1" for t in (0, 2, 4)]
    frames = list(read("\n".join(["time,id,x,y", *rows])).frames(1, 3, interpolate=True))
    walked, ridden = ([x for each in frames for x, y in each.xy if y == lane] for lane in (0, 1))
    assert walked == [0, 1, 2, 3, 4, 4, 500, 501, 502, 502, 502, 514, 515, 516]
    assert ridden == [0, 50, 100, 150, 200, 200, 200]
