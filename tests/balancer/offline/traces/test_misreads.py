"""Files that could silently give wrong figures are read right, or refused with good advice."""

import re
import shlex
from pathlib import Path

import numpy as np
import pytest

from tests.balancer.offline.traces.samples import EXPECTED, seen, table
from zonemesh.balancer.offline.traces.reader import read_trace
from zonemesh.errors import InputError

CASES = Path(__file__).parents[3] / "data" / "cases"


def refusal(read, *arguments, **options):
    with pytest.raises(InputError) as raised:
        read(*arguments, **options)
    return str(raised.value)


def advised(message, option="--columns"):
    """The value of the first such option in a message."""
    return shlex.split(re.search(rf"{option} ('[^']*'|\S+)", message)[1])[0].rstrip(".,")


def distances(trace):
    xy = next(trace.frames(1, 1)).xy
    return sorted(np.hypot(*(xy[:, None] - xy).T)[np.triu_indices(len(xy), 1)])


@pytest.mark.parametrize("columns", [None, "time=tick,id=steamid", "time,id,x,y"])
def test_ticks_need_their_rate(columns):
    advice = advised(refusal(read_trace, CASES / "ticks.csv", columns))
    assert read_trace(CASES / "ticks.csv", advice.replace("RATE", "64")).seconds == 2


@pytest.mark.parametrize("name", ["frame", "Frame No.", "frame_id", "gameTick", "FR", "timestep"])
def test_frames_need_their_rate_under_any_name(read, name):
    assert "unit=1/RATE" in refusal(read, table(header=f"{name},id,x,y\n"))


@pytest.mark.parametrize(
    ("name", "seconds"), [("elapsed_millis", 0.005), ("t (min)", 300), ("frame_time", 5)]
)
def test_a_time_columns_name_gives_its_unit(read, name, seconds):
    assert read(table(header=f"{name},id,x,y\n"), f"time={name}").seconds == seconds


@pytest.mark.parametrize("columns", [None, "x=x,y=y", "time,id,x,y"])
def test_a_height_is_not_taken_for_y(columns):
    advice = advised(refusal(read_trace, CASES / "up_axis.csv", columns))
    assert "y=z" in advice
    assert read_trace(CASES / "up_axis.csv", advice).high[1] == 5000


@pytest.mark.parametrize("columns", ["y=y", "check=no"])
def test_a_user_can_insist_on_y(columns):
    assert read_trace(CASES / "up_axis.csv", columns).high[1] == 65


def test_a_constant_axis_is_refused_under_any_name_even_if_chosen(read):
    text = table("{t},{i},{x},{y},0", "time,id,head_x,head_y,head_z\n")
    assert seen(read(text, advised(refusal(read, text, "x=head_x,y=head_z")))) == EXPECTED
    assert "y=Y" in refusal(read_trace, CASES / "ticks.csv", "y=z,unit=1/64")


def test_a_height_in_z_is_left_alone(read):
    assert seen(read(table("{t},{i},{x},{y},1.{i}", "time,id,x,y,z\n"))) == EXPECTED


@pytest.mark.parametrize("columns", [None, "x=lon,y=lat", "x=lat,y=lon", "crs=EPSG:32632"])
def test_degrees_are_projected_to_metres(columns):
    trace = read_trace(CASES / "degrees.csv", columns)
    assert distances(trace)[:2] == pytest.approx([1114, 1116], rel=0.002)


def test_ships_either_side_of_the_date_line_are_neighbours_and_may_lack_a_position(read):
    rows = [
        f"{i},2024-01-01T00:00:0{t},0,{x}"
        for t in (0, 1)
        for i, x in enumerate([179.995, -179.995])
    ]
    trace = read("\n".join(["MMSI,BaseDateTime,LAT,LON", *rows, "7,2024-01-01T00:00:00,91,181"]))
    assert distances(trace) == pytest.approx([1113], rel=0.002)


@pytest.mark.parametrize(("header", "columns"), [("time,id,x,y\n", None), ("", "time,id,x,y")])
def test_degrees_under_other_names_are_noticed(read, header, columns):
    text = header + "".join(
        f"{t},{i},{40 + i / 100},{-120 + t / 1e4}\n" for t in range(5) for i in (0, 1)
    )
    advice = advised(refusal(read, text, columns), "with --columns")
    assert distances(read(text, advice)) == pytest.approx([1110], rel=0.002)


@pytest.mark.parametrize(
    ("name", "order", "ranges"),
    [
        ("flat_y.txt", "time,id,x,_,y", "greatest 2 3 3.2 0 9"),
        ("id_first.txt", "id,time,x,y", "greatest 3 30 300 150"),
    ],
)
def test_with_no_header_the_data_is_shown_and_only_an_order_that_fits_is_advised(
    name, order, ranges
):
    message = refusal(read_trace, CASES / name)
    assert ranges in " ".join(message.split())
    assert advised(message) == f"{order},unit=UNIT"
    assert "time,id,x,y" not in message
    assert advised(refusal(read_trace, CASES / name, "time,id,x,y")) == order
    assert read_trace(CASES / name, order).speed in (pytest.approx(0.1), 10)


def test_boxes_in_whole_pixels_are_not_taken_for_time_and_id(read):
    random = np.random.default_rng(0)
    walks = random.integers(0, 900, (9, 1, 2)) + random.integers(-9, 14, (9, 60, 2)).cumsum(axis=1)
    rows = [(i, *xy, *xy + 20, t) for i, walk in enumerate(walks) for t, xy in enumerate(walk)]
    text = "\n".join(" ".join(map(str, row)) for row in rows)
    assert advised(refusal(read, text)) == "id,x,y,_,_,time,unit=UNIT"
    assert advised(refusal(read, text, "time,id,x,y")) == "id,x,y,_,_,time"


def test_no_order_is_advised_where_two_fit(read):
    text = "".join(f"{a} {b} {a + b} {a - b}\n" for a in range(5) for b in range(5))
    assert "fits" not in refusal(read, text)


def test_two_maps_ask_for_one():
    where = advised(refusal(read_trace, CASES / "two_maps.csv"), "--where")
    assert read_trace(CASES / "two_maps.csv", where=[where]).ids == 2
    assert read_trace(CASES / "two_maps.csv", where=["map=*"]).ids == 4
    assert "'desert', 'forest'" in refusal(read_trace, CASES / "two_maps.csv", where=["map=ice"])


@pytest.mark.parametrize(
    "name", ["match_id", "MatchGUID", "Round", "mapName", "gameId", "period", "level", "dungeon"]
)
def test_any_column_that_separates_worlds_asks_for_one(read, name):
    first = table("{t},{i},{x},{y},1.0", f"time,id,x,y,{name}\n")
    text = first + table("{t},9{i},{y},{y},2", "") + table("{t},8{i},{x},{y},2", "")
    assert seen(read(text, where=[advised(refusal(read, text), "--where")])) == EXPECTED


def test_zones_that_lie_side_by_side_are_one_world(read):
    rows = [f"{t},{i},{10 * i + t},{i % 2},{i // 2}" for t in range(3) for i in range(4)]
    assert read("\n".join(["time,id,x,y,zone", *rows])).ids == 4


def test_shirt_numbers_shared_by_two_teams_can_be_joined_with_the_team(read):
    text = table("{t},{i},{x},{y},home", "time,id,x,y,team\n") + table("{t},{i},9{y},{y},away", "")
    assert "id=COLUMN+id" in refusal(read, text)
    assert read(text, "id=team+id").ids == 6
    assert seen(read(text, where=["team!=AWAY"])) == EXPECTED


def test_the_summary_says_what_was_read():
    assert read_trace(CASES / "ticks.csv", "unit=1/64").summary == (
        f"Read {CASES / 'ticks.csv'}: time=tick, id=steamid, x=X, y=Y; unit=1/64 s",
        "2 s, 2 avatars, 258 rows; x 0 to 512, y 0 to 200; typical speed 256 a second",
    )


@pytest.mark.parametrize(("name", "columns"), [("", None), ('""', None), ("X", "x=4")])
def test_the_row_numbers_that_pandas_and_r_save_are_no_axis(read, name, columns):
    rows = table(header="").splitlines()
    text = f"{name},time,id,x,y\n" + "".join(f"{n},{row}\n" for n, row in enumerate(rows))
    assert seen(read(text, columns)) == EXPECTED


@pytest.mark.parametrize("name", ["gameloop", "iteration", "sample_no", "time_cs", "time_100ms"])
def test_a_chosen_time_column_that_counts_other_things_needs_its_rate(read, name):
    assert "unit=1/RATE" in refusal(read, table(header=f"{name},id,x,y\n"), f"time={name}")


@pytest.mark.parametrize(
    ("line", "header"),
    [("{t},{i},{x},{y}", "time,id,x,z\n"), ("{t}-{i},{t},{i},{x},{y}", "id,time,player_id,x,y\n")],
)
def test_advice_names_the_one_column_that_fits(read, line, header):
    text = table(line, header)
    assert seen(read(text, advised(refusal(read, text)))) == EXPECTED


@pytest.mark.parametrize("nowhere", ["-9999", "-9999.000"])
def test_a_placeholder_for_no_position_is_noticed(read, nowhere):
    text = table() + "".join(f"{time},9,{nowhere},{nowhere}\n" for time in range(6))
    (note,) = read(text).notes
    trace = read(text, where=[advised(note, "--where")])
    assert (seen(trace), trace.notes) == (EXPECTED, [])


def test_radians_are_not_taken_for_degrees(read):
    text = table("{t},{i},0.1{t},1.0{i}", "time,id,lon_rad,lat_rad\n")
    assert "in radians" in refusal(read, text, "x=lon_rad,y=lat_rad")


def test_a_clock_that_counts_down_is_not_played_in_reverse(read):
    rows = [f"{720 - t},{n},{t + n},{3 * n + t}\n" for t in range(9) for n in range(2)]
    header = "game_clock,id,x,y\n"
    assert "count down" in refusal(read, header + "".join(rows))
    assert seen(read(header + "".join(rows), "check=no")) == seen(
        read(header + "".join(rows[::-1]))
    )
