"""Each way of installing, used from a project that has its own services/ and balancer/."""

import re
import shutil
import signal
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import pytest

from tests.programs import require
from tests.waiting import until
from zonemesh.loadgen.api import Api

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[1]
WORLD = """[world]
columns = 4
rows = 4
cell_size = 50
view_radius = 30
[servers]
capacities = [500]
"""
OWN_GAME = """
from balancer import OURS
from zonemesh import Walkers

class Mine(Walkers):
    pass
"""


def run(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    folder = tmp_path_factory.mktemp("checkout")
    for name in ("src", "proto", "balancer", "services", "loadgen", "clients"):
        no_caches = shutil.ignore_patterns("__pycache__")
        shutil.copytree(ROOT / name, folder / name, symlinks=True, ignore=no_caches)
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, folder)
    return folder


def wheel(checkout, out):
    run(sys.executable, "-m", "build", "--no-isolation", "--wheel", "--outdir", out, checkout)
    return list(out.glob("*.whl"))


def wheel_from_sdist(checkout, out):
    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", out, checkout)
    return list(out.glob("*.whl"))


def git_url(checkout, out):
    shutil.copytree(checkout, out, symlinks=True)
    git = require("git"), "-C", out, "-c", "user.name=test", "-c", "user.email=test@example.com"
    run(*git, "init", "--quiet")
    run(*git, "add", ".")
    run(*git, "commit", "--quiet", "--no-gpg-sign", "--message", "All")
    return [f"git+{out.as_uri()}"]


def editable(checkout, out):
    return ["--editable", checkout]


def install(target, folder):
    """Installs into a new environment that borrows this one's libraries. Gives its bin/."""
    venv.create(folder, symlinks=True)
    libraries = sysconfig.get_path("purelib")
    Path(sysconfig.get_path("purelib", vars={"base": folder}), "z.pth").write_text(libraries)
    options = "--quiet", "--no-deps", "--no-build-isolation", "--no-index", "--ignore-installed"
    run(folder / "bin/python", "-m", "pip", "install", *options, *target)
    return folder / "bin"


def test_the_wheel_takes_only_the_name_zonemesh(checkout, tmp_path):
    with zipfile.ZipFile(*wheel(checkout, tmp_path)) as archive:
        tops = {name.split("/")[0] for name in archive.namelist() if ".dist-info" not in name}
    assert tops == {"zonemesh"}


@pytest.mark.parametrize("way", [wheel, wheel_from_sdist, git_url, editable])
def test_a_cluster_with_bots_runs_beside_a_projects_own_packages(
    way, checkout, tmp_path, monkeypatch
):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    zonemesh = install(way(checkout, tmp_path / "built"), tmp_path / "venv") / "zonemesh"
    project = tmp_path / "project"
    files = {"services/game.py": OWN_GAME, "balancer/__init__.py": "OURS = 1", "w.toml": WORLD}
    for name, text in {**files, "services/__init__.py": ""}.items():
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_text(text)
    monkeypatch.chdir(project)

    bots = Path(run(zonemesh, "locustfile").strip())
    assert bots.is_file() and not bots.is_relative_to(ROOT)
    options = "--bots=20", "--port=0", "--world=w.toml", "--game=services.game:Mine"
    with subprocess.Popen([zonemesh, "up", *options], stdout=subprocess.PIPE, text=True) as up:
        try:
            link = next(filter(None, (re.search(r"(\S+)/#token=(\w+)", s) for s in up.stdout)))
            api = Api(*link.groups())
            until(lambda: api.get("status")["avatars"] == 20)
        finally:
            up.send_signal(signal.SIGINT)
            up.communicate()
    assert up.returncode == 0
