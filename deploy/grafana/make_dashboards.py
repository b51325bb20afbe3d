"""Writes dashboards/*.json. Edit the panels here, then run this file."""

import json
from pathlib import Path
from typing import Any

Json = dict[str, Any]

FOLDER = Path(__file__).with_name("dashboards")
_GRID_WIDTH = 24
_SOURCE = {"type": "prometheus", "uid": "${source}"}


def stat(title: str, query: str, unit: str = "none", *, label: str = "") -> Json:
    """One present value, or with `label` the text of that label."""
    return {
        "type": "stat",
        "title": title,
        "gridPos": {"w": 4, "h": 4},
        "targets": [{"refId": "A", "expr": query, "instant": True, "legendFormat": label}],
        "fieldConfig": {"defaults": {"unit": unit}, "overrides": []},
        "options": {
            "colorMode": "none",
            "graphMode": "none",
            "textMode": "name" if label else "value",
            "reduceOptions": {"calcs": ["lastNotNull"]},
        },
    }


def graph(
    title: str, meaning: str, queries: dict[str, str], unit: str = "short", limit: float = 0
) -> Json:
    """Queries over time, keyed by their legends, with a dashed line at `limit`."""
    defaults: Json = {"unit": unit, "min": 0, "custom": {"fillOpacity": 8, "showPoints": "never"}}
    if limit:
        steps = [{"color": "green", "value": None}, {"color": "red", "value": limit}]
        defaults["thresholds"] = {"mode": "absolute", "steps": steps}
        defaults["custom"]["thresholdsStyle"] = {"mode": "dashed"}
    return {
        "type": "timeseries",
        "title": title,
        "description": meaning,
        "gridPos": {"w": 8, "h": 8},
        "targets": [
            {"refId": chr(ord("A") + index), "expr": query, "legendFormat": legend}
            for index, (legend, query) in enumerate(queries.items())
        ],
        "fieldConfig": {"defaults": defaults, "overrides": []},
        "options": {"tooltip": {"mode": "multi", "sort": "desc"}},
    }


def by(label: str, series: str, combine: str = "max") -> dict[str, str]:
    return {f"{{{{{label}}}}}": f"{combine} by ({label}) ({series})"}


def rate(counter: str) -> str:
    return f"rate(zonemesh_{counter}[$__rate_interval])"


def quantile(share: float, histogram: str, *labels: str) -> str:
    buckets = f"sum by ({', '.join(['le', *labels])}) ({rate(f'{histogram}_bucket')})"
    return f"histogram_quantile({share}, {buckets})"


def quantiles(histogram: str) -> dict[str, str]:
    return {"median": quantile(0.5, histogram), "99th percentile": quantile(0.99, histogram)}


def of_each_process(series: str) -> dict[str, str]:
    named = f"{series} * on (instance) group_left (role, server) zonemesh_process"
    return {"{{role}} {{server}} {{instance}}": named}


_AVATARS = stat("Avatars", "max(zonemesh_avatars)")
_STRATEGY = "max by (strategy) (zonemesh_strategy)"
_HANDOFFS = f"60 * sum by (kind) ({rate('handoffs_total')}) / scalar(max(zonemesh_avatars) > 0)"

FLEET = [
    stat("Cell servers", "count(zonemesh_server_capacity)"),
    stat("Servers wanted", "max(zonemesh_wanted_servers)"),
    _AVATARS,
    stat(
        "Fleet utilisation",
        "sum(zonemesh_server_utilisation * zonemesh_server_capacity)"
        " / sum(zonemesh_server_capacity)",
        "percentunit",
    ),
    stat("Busiest server", "max(zonemesh_server_utilisation)", "percentunit"),
    stat(
        "Alerts firing", 'count(ALERTS{alertname=~"Zonemesh.*",alertstate="firing"}) or vector(0)'
    ),
    graph(
        "Utilisation",
        "Load ÷ capacity. Above the line, a server is overloaded.",
        by("server", "zonemesh_server_utilisation"),
        "percentunit",
        limit=1,
    ),
    graph("Avatars", "Owned by each server.", by("server", "zonemesh_server_avatars")),
    graph("Cells", "In each server's region.", by("server", "zonemesh_server_cells")),
    graph(
        "Tick time, 99th percentile",
        "It must stay under the game's tick: 100 ms at 10 ticks a second.",
        {"{{server}}": quantile(0.99, "tick_seconds", "server")},
        "s",
    ),
    graph("Ghosts", "Copies of other servers' avatars.", by("server", "zonemesh_ghosts")),
    graph("Bytes sent", "By receiver.", by("to", rate("sent_bytes_total"), "sum"), "Bps"),
    graph(
        "CPU",
        "Each process has one loop, so one core is its ceiling.",
        of_each_process("rate(process_cpu_seconds_total[$__rate_interval])"),
        "percentunit",
        limit=1,
    ),
    graph("Memory", "Resident.", of_each_process("process_resident_memory_bytes"), "bytes"),
    graph(
        "Faults",
        "All are zero in a healthy cluster.",
        {
            "deaths": "sum(increase(zonemesh_server_deaths_total[$__rate_interval]))",
            "ticks overrun": "sum(increase(zonemesh_tick_overruns_total[$__rate_interval]))",
            "links down": "sum(zonemesh_unreachable_servers)",
            "without Redis": "sum(1 - zonemesh_redis_up)",
            "without a leader": "sum(1 - zonemesh_balancer_up)",
        },
    ),
    graph(
        "Fleet size",
        "The cell servers that the load calls for, and the processes that run.",
        {
            "wanted": "max(zonemesh_wanted_servers)",
            "cell servers": "count(zonemesh_server_capacity)",
            "balancers": "count(zonemesh_leader)",
        },
    ),
    stat("Cheapest to give up", "max by (server) (zonemesh_spare_server)", label="{{server}}"),
]

BALANCING = [
    stat("Strategy", _STRATEGY, label="{{strategy}}"),
    stat("Epoch", "max(zonemesh_epoch)"),
    stat("Peak", "max(zonemesh_peak)"),
    stat("Cross", "max(zonemesh_cross)", "percentunit"),
    stat("Fragments", "max(zonemesh_fragments)"),
    stat("Oversized cells", "max(zonemesh_oversized_cells)"),
    graph(
        "Waste",
        "(peak − 1) + cross + 0.1 × handoffs per avatar-minute. Lower is better.",
        {"waste": f"max(zonemesh_peak) - 1 + max(zonemesh_cross) + 0.1 * sum({_HANDOFFS})"},
    ),
    graph(
        "Peak",
        "The busiest server's utilisation ÷ the fleet's. 1 is perfect.",
        {"peak": "max(zonemesh_peak)"},
    ),
    graph(
        "Cross",
        "The share of pairs in view whose avatars are on different servers.",
        {"cross": "max(zonemesh_cross)"},
        "percentunit",
    ),
    graph(
        "Handoffs per avatar-minute",
        "Walked across a border, or forced by a plan.",
        {"{{kind}}": _HANDOFFS},
    ),
    graph(
        "Fragments",
        "Cells outside their server's largest group.",
        by("server", "zonemesh_server_fragments"),
    ),
    graph(
        "Cells moved a minute",
        "Reassigned by plans.",
        {"cells": f"60 * sum({rate('cells_moved_total')})"},
    ),
    graph(
        "Plans a minute",
        "A failed plan changes nothing.",
        by("result", f"60 * {rate('plans_total')}", "sum"),
    ),
    graph("Plan time", "The time to make a plan.", quantiles("plan_seconds"), "s"),
    graph("Handoffs waiting", "Begun and not settled.", by("server", "zonemesh_handoffs_waiting")),
]

PLAYERS = [
    stat("Players", "sum(zonemesh_players)"),
    _AVATARS,
    stat("Gateways", "count(zonemesh_players)"),
    stat("Fullest gateway", "max(zonemesh_players / zonemesh_player_limit)", "percentunit"),
    stat("Frames per player", f"sum({rate('frames_total')}) / sum(zonemesh_players)", "hertz"),
    stat(
        "Bytes per player",
        "sum(" + rate('sent_bytes_total{to="players"}') + ") / sum(zonemesh_players)",
        "Bps",
    ),
    graph("Players", "Connected to each gateway.", by("instance", "zonemesh_players")),
    graph("Joins a second", "By result.", by("result", rate("joins_total"), "sum")),
    graph("Join time", "As the gateway sees it.", quantiles("join_seconds"), "s"),
    graph("Disconnects a second", "By reason.", by("reason", rate("disconnects_total"), "sum")),
    graph(
        "Messages a second",
        "From players and to them.",
        {name: f"sum({rate(f'{name}_total')})" for name in ("inputs", "frames", "events")},
    ),
    graph(
        "Set aside",
        "What the game fails on. It is kept in Redis until an operator releases it.",
        {
            "avatars": "max(zonemesh_set_aside_avatars)",
            "gifts and messages": "max(zonemesh_set_aside_gifts)",
        },
    ),
    graph(
        "Game errors a second",
        "Calls of the game that raised. The server's log has the traceback.",
        by("server", rate("game_errors_total"), "sum"),
    ),
    graph(
        "Bytes sent to players",
        "By each gateway.",
        by("instance", rate('sent_bytes_total{to="players"}'), "sum"),
        "Bps",
    ),
]

_SWAPS = {
    "name": "Strategy swaps",
    "datasource": _SOURCE,
    "enable": True,
    "iconColor": "purple",
    "expr": f"{_STRATEGY} unless max by (strategy) (zonemesh_strategy offset $__interval)",
    "step": "5s",
    "titleFormat": "Strategy: {{strategy}}",
}


def dashboard(name: str, panels: list[Json]) -> Json:
    placed, x, y = [], 0, 0
    for number, panel in enumerate(panels, 1):
        size = panel["gridPos"]
        placed.append({"id": number, "datasource": _SOURCE, **panel})
        placed[-1]["gridPos"] = {"x": x, "y": y, **size}
        x += size["w"]
        if x == _GRID_WIDTH:
            x, y = 0, y + size["h"]
    source = {"name": "source", "label": "Data source", "type": "datasource", "query": "prometheus"}
    return {
        "uid": f"zonemesh-{name}",
        "title": f"Zonemesh: {name}",
        "tags": ["zonemesh"],
        "schemaVersion": 39,
        "refresh": "5s",
        "time": {"from": "now-15m", "to": "now"},
        "graphTooltip": 1,
        "links": [{"type": "dashboards", "tags": ["zonemesh"], "keepTime": True}],
        "templating": {"list": [source]},
        "annotations": {"list": [_SWAPS]},
        "panels": placed,
    }


DASHBOARDS = {
    name: dashboard(name, panels)
    for name, panels in {"fleet": FLEET, "balancing": BALANCING, "players": PLAYERS}.items()
}

if __name__ == "__main__":
    for name, content in DASHBOARDS.items():
        text = json.dumps(content, indent=2, ensure_ascii=False) + "\n"
        (FOLDER / f"{name}.json").write_text(text, encoding="utf-8")
