"""What the manual names exists, and its examples run."""

import importlib.util
import pkgutil
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from functools import cache
from pathlib import Path
from unittest.mock import Mock

import pytest
from fastapi import FastAPI

import zonemesh
from tests.data_sets import data_set
from zonemesh.balancer.offline.case_options import options_in
from zonemesh.balancer.offline.comparison.study_file import read_study
from zonemesh.cli import commands
from zonemesh.services.control.api import app
from zonemesh.services.runtime import metrics

ROOT = Path(__file__).parents[1]
PAGES = {
    path.relative_to(ROOT).as_posix(): path.read_text("utf-8")
    for path in [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]
}
FENCE = re.compile(r"^ *```(\w*)\n(.*?)^ *```", re.S | re.M)
SOURCE_FOLDERS = ("src", "balancer", "services", "loadgen", "benchmarks", "examples", "deploy")
PROTO = "".join(path.read_text("utf-8") for path in ROOT.glob("proto/**/*.proto"))
OTHER_PROGRAMS_OPTIONS = {"--experimental-websocket", "--volumes"}
RUN_ELSEWHERE = {
    ("docs/clients.md", "BlockingClient("): "tests/client/test_live.py",
    ("docs/own-game.md", "from hunt import"): "tests/game/test_own_game.py",
}
"""Python blocks that need a cluster, by their page and a piece of their text."""

each_page = pytest.mark.parametrize("page", PAGES)


def blocks(page, language):
    return [code for kind, code in FENCE.findall(PAGES[page]) if kind == language]


def prose(text):
    return FENCE.sub("", text)


def code_lines(page):
    """Each span of code in the text, and each command in a shell block."""
    shell = "\n".join(blocks(page, "sh")).replace("\\\n", " ")
    return re.findall(r"`([^`]+)`", prose(PAGES[page])) + shell.splitlines()


def options_of(line):
    return re.findall(r"(?<![\w-])--[a-z][\w-]*", re.split(r" [|#]|&&", line)[0])


@cache
def cli():
    modules = {
        found.name: importlib.import_module(f"{commands.__name__}.{found.name}")
        for found in pkgutil.iter_modules(commands.__path__)
    }
    return {name: module.command for name, module in modules.items() if hasattr(module, "command")}


def parameters(command):
    inner = getattr(command, "commands", {}).values()
    return command.params + [each for sub in inner for each in parameters(sub)]


def flags(command):
    named = (
        getattr(each, kind) for each in parameters(command) for kind in ("opts", "secondary_opts")
    )
    return {"--help", *(flag for each in named for flag in each)}


@cache
def source_text():
    paths = [path for folder in SOURCE_FOLDERS for path in (ROOT / folder).rglob("*")]
    paths += [ROOT / name for name in ("Makefile", "docker-compose.yml", ".ci/run")]
    kinds = (".py", ".js", ".yml", ".yaml", "")
    kept = [path for path in paths if path.suffix in kinds and "node_modules" not in path.parts]
    return "\n".join(path.read_text("utf-8", "replace") for path in kept if path.is_file())


def anchors(path):
    """The anchors that GitHub gives a page's headings."""
    headings = re.findall(r"^#+ (.*)", prose(path.read_text("utf-8")), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_links_lead_to_a_file_and_a_heading(page):
    broken = []
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", prose(PAGES[page])):
        name, _, anchor = link.partition("#")
        path = (ROOT / page).parent / name if name else ROOT / page
        if not path.exists() or (anchor and path.suffix == ".md" and anchor not in anchors(path)):
            broken.append(link)
    assert broken == []


@each_page
def test_commands_have_the_options_shown(page):
    unknown = []
    for line in code_lines(page):
        if found := re.search(r"(?:^|&& |=\S+ |bin/)zonemesh ([a-z]+)\b(.*)", line):
            known = flags(cli()[found[1]]) if found[1] in cli() else None
            unknown += [line] if known is None or set(options_of(found[2])) - known else []
        elif found := re.search(r"python -m ((?:benchmarks|tests)[\w.]+)", line):
            unknown += [] if importlib.util.find_spec(found[1]) else [line]
    assert unknown == []


@each_page
def test_options_named_on_their_own_exist(page):
    """They may be a benchmark's or the bots', which only their source lists."""
    ours = OTHER_PROGRAMS_OPTIONS.union(*map(flags, cli().values()))
    named = {
        each for line in code_lines(page) if line.startswith("--") for each in options_of(line)
    }
    assert {
        each for each in named - ours if not re.search(rf"{each}(?![\w-])", source_text())
    } == set()


@each_page
def test_variables_exist(page):
    known = {each.envvar for command in cli().values() for each in parameters(command)}
    known |= set(re.findall(r"ZONEMESH_\w+", source_text()))
    for name in re.findall(r'credential\("(\w+)"', source_text()):
        known |= {f"ZONEMESH_{name.upper()}", f"ZONEMESH_{name.upper()}_FILE"}
    assert set(re.findall(r"ZONEMESH_[A-Z_]*[A-Z]\b", PAGES[page])) - known == set()


@pytest.fixture(scope="module")
def routes():
    """A pattern for each route's path after /v1/, with its methods."""
    made = []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(app, "FastAPI", lambda **given: made.append(FastAPI(**given)) or made[0])
        app.create_app(Mock(token="token"), None, [])
    return {
        re.sub(r"\{\w+\}", "[^/]+", path.removeprefix("/v1/")): methods
        for path, methods in made[0].openapi()["paths"].items()
    }


@each_page
def test_routes_exist(page, routes):
    named = re.findall(
        r"()(?:/v1/|\$api/)([\w/{}<>$.-]*[\w}>])", PAGES[page].replace("zonemesh/v1/", "")
    )
    named += re.findall(r"`(GET|PUT|POST|DELETE) (?:/v1/)?(\w[\w/{}<>.-]*)", PAGES[page])
    unknown = [
        (method, path)
        for method, path in named
        if not any(
            re.fullmatch(pattern, path) and (not method or method.lower() in methods)
            for pattern, methods in routes.items()
        )
    ]
    assert unknown == []


@each_page
def test_metrics_exist(page):
    made = metrics.BalancerMetrics(), metrics.CellMetrics("cell"), metrics.GatewayMetrics()
    known = {family.name for each in made for family in each.registry.collect()}
    named = set(re.findall(r"\bzonemesh_[a-z_]+", PAGES[page]))
    named |= {
        f"zonemesh_{name}" for name in re.findall(r"`(?!zonemesh_)(\w+_total)\b", PAGES[page])
    }
    assert {re.sub("_(total|bucket|sum|count)$", "", name) for name in named} - known == set()


@each_page
def test_python_names_and_the_projects_files_exist(page):
    spans = code_lines(page)
    for name in {found[0] for span in spans if (found := re.match(r"zonemesh(\.\w+)+", span))}:
        if f'"{name}' not in source_text() and f"package {name};" not in PROTO:
            assert pkgutil.resolve_name(name)
    folders = "|".join([*SOURCE_FOLDERS, "tests", "proto", "docs"])
    paths = {
        path
        for span in spans
        for path in re.findall(rf"(?:^| )((?:{folders})/[\w./-]*\w)(?!\S)", span)
    }
    assert {path for path in paths if not (ROOT / path).exists()} == set()


@each_page
def test_toml_examples_are_accepted(page, tmp_path):
    for text in blocks(page, "toml"):
        (path := tmp_path / "example.toml").write_text(text, "utf-8")
        keys = tomllib.loads(text).keys()
        if "cases" in keys:
            assert read_study(path)["cases"]
        elif keys & {"world", "servers", "trace"} and "world" in options_in(path):
            assert zonemesh.read_setup(path).capacities


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")])
def test_python_examples_run(page, tmp_path, monkeypatch, request):
    """A page's blocks run in order, among the files and names that its text assumes."""
    monkeypatch.chdir(tmp_path)
    shutil.copy(ROOT / "tests/data/scoring/trace.csv", "round.csv")
    shutil.copy(ROOT / "tests/data/scoring/world.toml", "arena.toml")
    static = pkgutil.resolve_name("zonemesh.balancer.strategies.static:Static")
    names = {"__name__": __name__, "MyStrategy": static, "migrates": zonemesh.migrates}
    for code in blocks(page, "python"):
        tests = [
            test
            for (where, piece), test in RUN_ELSEWHERE.items()
            if where == page and piece in code
        ]
        if tests:
            assert Path(page).name in (ROOT / tests[0]).read_text("utf-8")
            continue
        if "ws://127.0.0.1:8002" in code:
            code = code.replace("ws://127.0.0.1:8002", gateway_for_game_in(page, request))
        exec(compile(code, page, "exec"), names)


def gateway_for_game_in(page, request):
    """Starts a cluster with the game that a page's first block defines."""
    game = blocks(page, "python")[0]
    Path("guide.py").write_text(game, "utf-8")
    env = {"ZONEMESH_GAME": "guide:" + re.search(r"class (\w+)\(Game\)", game)[1]}
    cluster = request.getfixturevalue("start_cluster")(strategy="static", env=env)
    return cluster.gateway_urls[0]


@pytest.mark.slow
def test_the_first_study_leads_from_the_public_file_to_a_ranked_table(tmp_path):
    shutil.copy(data_set("traces/ucy_students003.txt"), tmp_path / "students003.txt")
    page = "docs/first-study.md"

    def run(line):
        command = [sys.executable, "-m", *shlex.split(line)]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    look, read, rank = blocks(page, "sh")
    assert "fits --columns time,id,x,y" in run(look).stderr
    assert run(read).stderr.startswith(blocks(page, "text")[0])
    (tmp_path / "students003.toml").write_text(blocks(page, "toml")[0])
    wastes = re.findall(r"^\| \w+ +\| ([\d.]+)", run(f"{rank} --seeds 1").stdout, re.M)
    assert len(wastes) == 4
    assert wastes == sorted(wastes, key=float)
