import bz2
import gzip
import io
import json
import lzma
import random
import zipfile
from datetime import datetime
from itertools import pairwise
from statistics import median

import duckdb
import pytest

from tests.balancer.offline.traces.samples import EXPECTED, ROWS, seen, table
from zonemesh.balancer.offline.traces import delimited, parsing, reader
from zonemesh.balancer.offline.traces import trace as trace_module
from zonemesh.balancer.offline.traces.database import database
from zonemesh.balancer.offline.traces.reader import read_trace
from zonemesh.errors import InputError


def zipped(*texts):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for number, text in enumerate(texts):
            archive.writestr(f"{number}.csv", text)
    return buffer.getvalue()


CLEAN = table()
SEMICOLONS = table("{t};{i};{x:,};{y}", "time;id;x;y\n")
JSON_LINES = table('{{"time": {t}, "id": {i}, "x": {x}, "y": {y}}}', "")
SAME = {
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "Windows-1252 ids": table("{t},Zoë{i},{x},{y}").replace("ë1", "é0").encode("cp1252"),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "zip": zipped(CLEAN),
    "aligned with spaces": table("  {t:<4}{i:<3}{x:9} {y:9}", "# time id   x y\n"),
    "spaces after commas": CLEAN.replace(",", ", "),
    "other case and order": table("{y},{x},a,{i},{t}", "Y, X ,z,ID,Time\n"),
    "titles": "Round 7, 2024, 3, 4\nColumns: time id x y\n\n" + CLEAN,
    "empty rows and comments": CLEAN.replace("\n2,0", "\n\n,,,\n  \n# lap 2\n2,0") + "\n\n",
    "joined files": table(rows=ROWS[:9]) + "\ufeff" + table(rows=ROWS[9:]),
    "trailing commas": table("{t},{i},{x},{y},"),
    "shuffled": table(rows=random.Random(0).sample(ROWS, len(ROWS))),
    "rows twice": table(rows=ROWS + ROWS),
    "quoted ids": table('{t},"a, ""b""\n{i}",{x},{y}'),
    "inch marks": table('{t},{i},{x},{y},5" tall', "time,id,x,y,note\n"),
    "long ids": table("{t},7656119800000000000{i},{x},{y}"),
    "ids partly as floats": table(rows=ROWS[:9]) + table("{t},{i}.0,{x},{y}", "", ROWS[9:]),
    "thousands commas": table('{t},{i},"{x:,}",{y}'),
    "semicolons": SEMICOLONS.replace(",", ""),
    "decimal commas": SEMICOLONS.replace(",", "").replace(".", ","),
    "thousands points": SEMICOLONS.translate(str.maketrans(",.", ".,")),
    "thousands spaces": SEMICOLONS.translate(str.maketrans(",.", "\u00a0,")),
    "three decimals": table("{t}\t{i}\t{x:.3f}\t{y:.3f}", "time\tid\tx\ty\n").replace(".", ","),
    "ISO dates": table("{d:%Y-%m-%dT%H:%M:%S}Z,{i},{x},{y}"),
    "day first": table("{d:%d/%m/%Y %H:%M:%S},{i},{x},{y}"),
    "month first": table("{d:%m/%d/%y %I:%M:%S %p},{i},{x},{y}"),
    "month names": table('"{d:%a, %d %b %Y %H:%M:%S} +0100",{i},{x},{y}'),
    "one day": table("{d:%d/%m/%Y %H:%M:%S.%f},{i},{x},{y}", start=datetime(2024, 2, 1)),
    "elapsed days": table("0 days 00:00:0{t},{i},{x},{y}"),
    "clock times": table("0:01:0{t},{i},{x},{y}"),
    "a change of zone": table("2024-10-27 02:59:5{t}+02:00,{i},{x},{y}", rows=ROWS[:9])
    + table("2024-10-27 01:59:5{t}+01:00,{i},{x},{y}", "", ROWS[9:]),
    "per cent comments": "% made by hand\n%\n% time id x y\n"
    + table("{t} {i} {x} {y}", "").replace("\n2 0", "\n% 2 0 5 5\n%lap 2\n2 0"),
    "a sentence about the columns": "# the frame rate, and x and y of an id\n" + CLEAN,
    "ids after a hash": table("#{i},{t},{x},{y}", "id,time,x,y\n"),
    "usual headers": table(header="timestamp,player_id,pos_x,pos_y\n"),
    "camel case": table("{t},{i},{x},{y},1,1", "GameTime,entityId,posX,posY,velX,velY\n"),
    "units in headers": table(header="Time [s],Agent,x (m),y/m\n"),
    "a unit in the time's name": table("{ms},{i},{x},{y}", "time_ms,id,x,y\n"),
    "a unit in camel case": table("{ms}000,{i},{x},{y}", "timestampUs,taxi_id,x,y\n"),
    "a time beside a frame": table("{ms},{t},{i},{x},{y}", "frame,t,id,x,y\n"),
    "a date beside a clock": table("{d:%Y-%m-%d,%H:%M:%S},{i},{x},{y}", "date,time,id,x,y\n"),
    "one map": table("{t},{i},{x},{y},dust", "time,id,x,y,map\n"),
    "JSON Lines": JSON_LINES,
    "JSON Lines from Windows": ("// log\n\n" + JSON_LINES).replace("\n", "\r\n").encode("utf-16"),
    "JSON Lines in gzip": gzip.compress(JSON_LINES.encode()),
    "a JSON array": "[\n" + JSON_LINES.strip().replace("\n", ",\n") + "\n]",
    "JSON with mixed types": JSON_LINES.replace('"id": 1', '"id": "1"', 2).replace("7.5", '"7.5"'),
    "JSON with other events": '{"time": 0, "chat": "hi"}\n' + JSON_LINES,
    "JSON with dates": table(
        '{{"ts": "{d:%m-%d-%Y %H:%M:%S}", "id": {i}, "x": {x}, "y": {y}}}', ""
    ),
    "nested JSON": table('{{"t": {t}, "player": {{"id": {i}}}, "pos": [{x}, {y}]}}', ""),
    "JSON with a frame on each line": "".join(
        json.dumps({"time": time, "players": [{"id": x - time, "x": x, "y": y} for x, y in crowd]})
        + "\n"
        for time, crowd in enumerate(EXPECTED)
    ),
    "milliseconds since 1970": table("170000000{ms:04},{i},{x},{y}"),
}


@pytest.mark.parametrize("content", SAME.values(), ids=SAME)
def test_a_file_as_people_save_it_reads_like_a_clean_one(read, content):
    trace = read(content)
    assert (trace.ids, seen(trace)) == (3, EXPECTED)


@pytest.mark.parametrize(
    ("content", "columns"),
    [
        (table("{t},{i},{x},9,{y}", "T,Player Id,x,y,z\n"), "time=t, id=player id, y=Z"),
        (table(header="ts,who,px,py\n"), "ts,who,px,py"),
        (table("{i},{t},{x},{y}", "id,time,x,y\n"), "id,time,x,y"),
        (table("{i},{t},{x},{y}", "a,b,c,d\n"), "id,time,x,y"),
        (table("{i},{t},{x},{y}", "a,b,x,y\n"), "id=1,time=2"),
        (table("{t}.0\t{i}.0\t{x}\t{y}", ""), "frame,id,x,y,unit=1"),
        (table("p{i} {t} 0 {x} {y}", "A title\n"), "id,time,_,x,y"),
        (table("{y};{x};{i};{t}", "").replace(".", ","), "time=4,id=3,x=2,y=1"),
        (table("{t},{i},{x},{y}", "Round 7,,,\n"), "frame,id,x,y,unit=1"),
        (table(header="time,id,long,lat\n"), "crs=none"),
        (table("{ms},{i},{x},{y}"), "unit=ms"),
        (table("{t}0,{i},{x},{y}", ""), "time,id,x,y,unit=1/10"),
    ],
)
def test_columns_map_other_headers_or_none(read, content, columns):
    assert seen(read(content, columns)) == EXPECTED


def test_a_spreadsheets_days_are_read_once_named(read):
    days = "time,id,x,y\n" + "".join(
        f"{45000 + t / 86400:.10f},{i},{x},{y}\n" for t, i, x, y in ROWS
    )
    with pytest.raises(InputError, match="unit=d"):
        read(days)
    assert seen(read(days, "unit=d")) == EXPECTED


REFUSED = {
    "it is empty": "\n \n",
    "no rows with a position": "time,id,x,y\n",
    "no column is called 'time' or the like, among 'when'": table(header="when,id,x,y\n"),
    "several columns could be id": table("{t},{i},{x},{y},1", "time,user_id,x,y,ship_id\n"),
    "nobody would move": table("{t},{t}{i},{x},{y},{i}", "time,id,x,y,player\n"),
    "dates without separators": table("{d:%Y%m%d%H%M%S},{i},{x},{y}"),
    "Malformed JSON": '{"time": 0, "id": 1, "x": 0, "y": 0}\n{"time": 1, "id": 1, "x": 0, "y',
    "record 2: x is 'abc'": JSON_LINES.replace("-299.75", '"abc"'),
    "two columns are called 'x'": table("{t},{i},{x},{y},1", "time,id,x,y,X\n"),
    "row 23: x is 'abc'": "Title\n\n" + CLEAN + "\n6,0,abc,1\n",
    "row 20: the time '#REF!'": CLEAN + "#REF!,0,1,1\n",
    "row 20: y is empty": CLEAN + "6,0,1",
    "row 20: id is empty": CLEAN + "6,,1,1\n",
    "row 20: x is 'inf'": CLEAN + "6,0,inf,1\n",
    "row 20: the time 'Total'": CLEAN + "Total,,12,13\n",
    "row 2: more cells than columns": CLEAN.replace(".", ","),
    "row 20: x is '1,5'": SEMICOLONS.replace(",", "") + "6;0;1,5;2\n",
    "row 2: a quote": table("{t},{i},{x},{y},ok", "time,id,x,y,note\n").replace("ok", '"ok', 1),
    "row 2: a quote is": table("{t},{i},{x},{y},ok", "time,id,x,y,n\n").replace("ok", '"ok', 2),
    "is '1,200' 1200 or 1 point 200": 'time,id,x,y\n0,0,"1,200",5\n',
    "is '1.200' 1200 or 1 point 200": "time;id;x;y\n0;0;1.200;5\n",
    "day or the month": table(
        "{d:%d/%m/%Y %H:%M:%S},{i},{x},{y}", start=datetime(2024, 3, 4, 23, 59, 57)
    ),
    "lacks either its hours or its seconds": table("00:0{t}.0,{i},{x},{y}"),
    "pass midnight": table("{d:%H:%M:%S},{i},{x},{y}"),
    "one id in two distant places": table("{t},7.65612E+16,{x},{y}"),
    "cut short": gzip.compress(CLEAN.encode())[:-20],
    "damaged": b"\x28\xb5\x2f\xfd" + b"junk" * 9,
    "holds 2 files": zipped(CLEAN, CLEAN),
    "not CSV, TSV, JSON Lines or Parquet": b"\x89PNG\0\0\0" * 10,
    "a line is longer": "x" * (delimited.MAX_LINE + 1),
    "cannot read": b"PAR1 and nothing more",
}


@pytest.mark.parametrize(("cause", "content"), REFUSED.items(), ids=REFUSED)
def test_a_doubtful_file_is_refused_in_one_line_that_names_the_cause(read, cause, content):
    with pytest.raises(InputError, match=cause) as refusal:
        read(content)
    assert "trace.csv" in str(refusal.value)
    assert "\n" not in str(refusal.value)


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ("tme=ts", "did you mean 'time'"),
        ("time=0,id=1,x=2,y=3", "counts from 1"),
        ("x=y", "one column to two"),
        ("x=9", "more columns than the 4"),
        ("time,id,x", "once each"),
        ("time,id,x,py", "no column is called 'py'"),
        ("unit=0", "unit must be"),
    ],
)
def test_wrong_columns_are_refused(read, columns, cause):
    with pytest.raises(InputError, match=cause):
        read(CLEAN, columns)


@pytest.mark.parametrize(
    "time",
    [
        "time",
        "time::FLOAT",
        "time::VARCHAR",
        "to_timestamp(1.7e9 + time)",
        "(TIMESTAMP '2024-01-01' + to_seconds(time))::TIMESTAMP_NS",
    ],
)
def test_parquet_is_read_whatever_its_type_of_time(tmp_path, time):
    (tmp_path / "clean.csv").write_text(CLEAN)
    with database(str(tmp_path)) as db:
        chosen = f'y, x::DECIMAL(9, 2) AS X, \'p\' || id AS "a""b", [1] AS z, {time} AS Time'
        db.read_csv(str(tmp_path / "clean.csv")).select(chosen).to_parquet(str(tmp_path / "t.pq"))
    assert seen(read_trace(tmp_path / "t.pq", 'id=a"b')) == EXPECTED


@pytest.mark.parametrize("name", ["*.csv", "t[1].csv", "it's'); --.csv", "x=5.csv", "plain.csv.gz"])
def test_a_files_name_means_nothing(read, tmp_path, name):
    (tmp_path / "t1.csv").write_text(table("{t},9{i},0,0"))
    assert seen(read(CLEAN, name=name)) == EXPECTED


def test_the_database_neither_fetches_extensions_nor_leaves_its_folder(tmp_path):
    (tmp_path / "inside").mkdir()
    (tmp_path / "outside.csv").write_text(CLEAN)
    with database(str(tmp_path / "inside")) as db:
        for setting in ("autoinstall_known_extensions", "autoload_known_extensions"):
            assert db.execute("SELECT current_setting(?)", [setting]).fetchall() == [(False,)]
        with pytest.raises(duckdb.PermissionException):
            db.read_csv(str(tmp_path / "outside.csv"))


def test_rows_with_no_position_are_left_out_with_a_note(read):
    trace = read(CLEAN + "3,9,,\n4,9,NaN,NaN\n")
    assert seen(trace) == EXPECTED
    assert trace.notes == ["Rows with no position are left out: 2, from row 20 on."]


def test_the_last_of_two_rows_for_one_moment_counts(read):
    trace = read("time,id,x,y\n5,0,-1494,12.5\n" + table(header=""))
    assert seen(trace) == EXPECTED
    assert "The last counts" in trace.notes[0]


def test_past_the_limit_of_rows_a_trace_is_refused(read, monkeypatch):
    monkeypatch.setattr(parsing, "MAX_ROWS", 17)
    with pytest.raises(InputError, match="limit of 17 rows"):
        read(CLEAN)


@pytest.mark.parametrize("seed", range(4))
def test_frames_follow_their_definition_at_uneven_moments(read, monkeypatch, seed):
    for module in (reader, trace_module):
        monkeypatch.setattr(module, "CHUNK", 37)
    chance = random.Random(seed)
    tenths = chance.sample([(t, i) for t in range(3, 200) for i in range(8)], 150)
    rows = [(t / 10, i, chance.randrange(999), i) for t, i in tenths]
    step, gap = chance.randint(1, 20), chance.randint(1, 40)
    trace = read("time,id,x,y\n" + "".join(",".join(map(str, row)) + "\n" for row in rows))
    expected = []
    for now in range(min(tenths)[0], max(tenths)[0] + 1, step):
        latest = {i: [x, y] for t, i, x, y in sorted(rows) if now - gap < round(t * 10) <= now}
        expected.append(sorted(latest.values()))
    assert [sorted(frame.xy.tolist()) for frame in trace.frames(step / 10, gap / 10)] == expected
    times = [sorted(t for t, who in tenths if who == avatar) for avatar in range(8)]
    intervals = [later - sooner for own in times for sooner, later in pairwise(own)]
    assert trace.interval == pytest.approx(median(intervals) / 10)
