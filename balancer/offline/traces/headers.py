"""What a column's name says about its content: its role, its unit, or that it separates worlds."""

import re

UNITS = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1.0, "min": 60.0, "h": 3600.0, "d": 86400.0}
"""The seconds in each unit of time."""

_UNIT_WORDS = {
    "ns": "ns|nsecs?|nanos|nano_?seconds?",
    "us": "us|μs|usecs?|micros|micro_?seconds?",
    "ms": "ms|msecs?|millis|milli_?seconds?",
    "s": "s|secs?|seconds?",
    "min": "mins?|minutes?",
    "h": "h|hrs?|hours?",
    "d": "d|days",
}
_ANY_UNIT = "|".join(_UNIT_WORDS.values())
_NUMBERED = "(_?(id|name|num|number|no|nr|index|idx|uid|uuid|guid|hash|key|code|count))?"
_PARENT = (
    "((data|track|payload|transform|properties|"
    "entity|actor|players?|agents?|objects?|vehicle|character)_){0,2}"
)
"""The keys that JSON often nests a row's values under."""
_TIME = (
    "((base|game|sim|simulation|event|match|server|global|unix|epoch|utc|gps|elapsed|frame"
    "|timestep)_?)?"
    "(time|time_?stamp|date_?time|ts|t|clock|elapsed|epoch)"
    f"(_?(utc|unix|epoch|elapsed))?(_(in_)?({_ANY_UNIT})|ms|us|ns|millis|secs?)?(_utc)?"
)
_FRAME = f"((game|server|video|sim|time)_?)?(ticks?|frames?|steps?|fr|f){_NUMBERED}"
_OTHER_COUNT = (
    f"((game|sim)_?)?(loop|iter|iteration|cycle|turn|sample|snapshot)s?{_NUMBERED}"
    r"|.*_(cs|ds|\d+ms)"
)
"""Names that also count something other than seconds, but are too vague to be taken as the time."""
_MOVER = (
    "player|avatar|agent|ped|pedestrian|pers|person|track|trajectory|traj|object|obj|entity|user"
    "|steam|ship|vessel|vehicle|tag|node|unit|character|char|actor|bot|nfl|account|athlete"
)
_PLACE = "(pos|position|loc|location|coords?|coordinates?|world|global|map|cent(er|re)|translation)"
_LENGTH = "(_(in_)?(m|cm|mm|km|ft|px|yd|meters|metres|pixels))?"
_ANGLE = "(_?(deg|degrees|dd|wgs84))?"


def _axis(letter: str) -> str:
    return f"(p_?|({_PLACE}_?){{0,2}}){letter}(_?{_PLACE})?{_LENGTH}"


_LONGITUDE = f"({_PLACE}_|gps_)?(lon|lng|long|longitude){_ANGLE}"
_LATITUDE = f"({_PLACE}_|gps_)?(lat|latitude){_ANGLE}"
_USUAL_NAMES = {
    "time": (_TIME, "secs?|seconds|ms|millis|milliseconds", _FRAME, "date"),
    "id": (f"(({_MOVER})_?|p|u|gu|uu)?id(_?64)?|(source_?)?mmsi", f"({_MOVER})(_?name)?|name|p"),
    "x": (_axis("x"), f"easting{_LENGTH}", _LONGITUDE),
    "y": (_axis("y"), f"northing{_LENGTH}", _LATITUDE),
    "z": (_axis("z"),),
}
"""For each role, the patterns of its usual names, best first."""
_OTHER_ID = r"(?!(team|event|row|record|message|msg|type|class|group|side)_?id)[^\W\d]+_id"

_SEPARATE_WORLDS = (
    "(current_|total_)?(map|match|rounds?|game|scene|instance|dimension|world|realm|shard|arena"
    f"|lobby|episode|recording|replay|demo|play|trial|experiment|video|data_?set){_NUMBERED}(_played)?"
)
_MAYBE_SEPARATE_WORLDS = (
    "(level|zone|area|room|floor|stage|period|half|quarter|session|server|run|sequence|scenario"
    f"|mission|dungeon|continent|layer|channel){_NUMBERED}"
)


def folded(name: str) -> str:
    """A name without its letter case, padding, quotes and comment mark."""
    return " ".join(name.strip("#%\"'\ufeff \t").casefold().split())


def rank_as(role: str, name: str) -> int | None:
    """How well a name suits a role: 0 for the role's own name, then higher; None if not at all."""
    if folded(name) == role:
        return 0
    for rank, pattern in enumerate(_USUAL_NAMES[role], 1):
        if _matches(pattern, name):
            return rank
    return None


def usual_role(name: str) -> str | None:
    """The role that a name is usual for: time, id, x, y or z."""
    return next((role for role in _USUAL_NAMES if rank_as(role, name) is not None), None)


def is_other_id(name: str) -> bool:
    """Whether a name such as `taxi_id` could identify whatever moves."""
    is_known = usual_role(name) or separates_worlds(name) or may_separate_worlds(name)
    return not is_known and _matches(_OTHER_ID, name)


def time_unit(name: str) -> str | None:
    """The key of UNITS that a name such as `time_ms` or `Time [s]` states."""
    for unit, pattern in _UNIT_WORDS.items():
        if re.search(f"(^|_|time(?!.$)|stamp(?!.$))({pattern})(_|$)", _snake_case(name)):
            return unit
    return None


def counts_frames(name: str) -> bool:
    """Whether a time column's name says that it counts ticks or frames."""
    is_count = _matches(f"{_FRAME}|{_OTHER_COUNT}", name) or re.search(
        "tick|frame", _snake_case(name)
    )
    return bool(is_count) and not _snake_case(name).endswith(("time", "timestamp"))


def may_count_down(name: str) -> bool:
    """Whether a time column is named as one that can show the time left."""
    return _matches(".*(clock|left|remaining|countdown).*", name)


def angle_axis(name: str) -> str | None:
    """The axis of a longitude (x) or a latitude (y); None for any other name."""
    for axis, pattern in (("x", "lon|lng|long|longitude"), ("y", "lat|latitude")):
        if re.search(f"(^|_)({pattern})({_ANGLE}$|_)", _snake_case(name)):
            return axis
    return None


def is_in_radians(name: str) -> bool:
    return _matches(".*_(rad|radians)", name)


def separates_worlds(name: str) -> bool:
    """Whether rows with different values in a column such as `map` belong to different worlds."""
    return _matches(_SEPARATE_WORLDS, name)


def may_separate_worlds(name: str) -> bool:
    """Whether they may, in a column such as `zone`, which can also name parts of one world."""
    return _matches(_MAYBE_SEPARATE_WORLDS, name)


def _matches(pattern: str, name: str) -> bool:
    return bool(re.fullmatch(f"{_PARENT}({pattern})", _snake_case(name)))


def _snake_case(name: str) -> str:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name[:200])
    return "_".join(re.findall(r"[^\W_]+", spaced.casefold()))
