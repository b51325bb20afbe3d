import pytest

from zonemesh.errors import InputError
from zonemesh.world.files import read_setup, setup_toml
from zonemesh.world.grid import DEFAULT_SETUP

WORLD = """[world]
columns = 6
rows = 5
cell_size = 12.5
view_radius = 30
origin = [-100, 0.25]

[servers]
capacities = [100, 200]
"""
MAP = "type octile\nheight 2\nwidth 4\nmap\n.GS@\nOTW.\n"
GROUND = [[True, True, True, False], [False, False, False, True]]


@pytest.fixture
def read(tmp_path):
    def read(text, level=MAP, encoding="utf-8"):
        (tmp_path / "maps").mkdir(exist_ok=True)
        (tmp_path / "maps" / "level.map").write_bytes(level.encode(encoding))
        (tmp_path / "world.toml").write_bytes(text.encode(encoding))
        return read_setup(tmp_path / "world.toml")

    return read


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (WORLD, "utf-8"),
        (WORLD.replace("\n", "\r\n"), "utf-8-sig"),
        (WORLD, "utf-16"),
        ("# Zoë's\n" + WORLD, "cp1252"),
        (WORLD.upper().replace("_", "-"), "utf-8"),
        (WORLD.replace("100, 200", "100,200").replace("= 6", "= 6.0"), "utf-8"),
    ],
)
def test_a_world_file_reads_the_same_however_it_was_saved(read, text, encoding):
    assert setup_toml(read(text, encoding=encoding)) == WORLD


def test_keys_left_out_keep_their_defaults(read):
    setup = read("[world]\nrows = 3")
    assert (setup.world.columns, setup.world.rows) == (15, 3)
    assert setup.capacities == DEFAULT_SETUP.capacities


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("view_radius", "view_raduis", "did you mean 'view_radius'"),
        ("[servers]", "[server]", "did you mean 'servers'"),
        ("[servers]", "", r"capacities belongs under the line \[servers\]"),
        ("[world]", "", r"columns belongs under the line \[world\]"),
        ("rows = 5", "rows = 5\nRows = 6", "twice"),
        ("12.5", "12,5", "line 4.*cell_size = 12,5"),
        ("12.5", "nan", "cell_size must be a number"),
        ("12.5", "0", "above 0"),
        ("= 6", "= 6.5", "whole number"),
        ("= 6", "= true", "columns must be a number"),
        ("= 6", "= 1_000_000", "limit"),
        ("0.25", "0,25", "two numbers"),
        ("100, 200", "1,200, 2,400", "one capacity or two"),
        ("0.25]", "1e12]\nmap = 'maps/level.map'", "with a map, the origin"),
        ("100, 200", "", "must list"),
        ("100, 200", "100, -1", "above 0"),
        ("rows = 5", "map = 'absent.map'", "absent.map: No such file"),
        (WORLD, "", "sets nothing"),
    ],
)
def test_a_wrong_world_file_is_refused_by_cause(read, old, new, cause):
    with pytest.raises(InputError, match=f"world.toml.*{cause}"):
        read(WORLD.replace(old, new))


@pytest.mark.parametrize(
    "level",
    [
        MAP,
        "\ufeff" + MAP.replace("\n", " \r\n\r\n"),
        MAP.swapcase(),
        "My level\nwidth: 4\nheight\t2\nmap\n.GS@\nOTW.",
    ],
)
def test_a_map_is_found_beside_its_world_file_however_it_was_saved(read, level):
    assert read("[world]\nmap = 'maps\\level.map'", level).world.ground.tolist() == GROUND


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("OTW.", "OT#.", "line 6: '#' is not a tile"),
        ("OTW.", "OTW", "line 6: 3 tiles"),
        ("OTW.\n", "", "1 rows"),
        ("width 4\n", "", "'width 64'"),
        ("width 4", "width 5000", "1 to 4096"),
        ("map\n", "", "not a Moving AI map"),
        (".GS@\nOTW.", "@@@@\n@@@@", "no walkable tile"),
    ],
)
def test_a_wrong_map_is_refused_by_cause(read, old, new, cause):
    with pytest.raises(InputError, match=cause):
        read("[world]\nmap = 'maps/level.map'", MAP.replace(old, new))
