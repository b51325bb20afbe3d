"""How smoothly the live map draws a crowd: python -m benchmarks.live_map

A real balancer serves the page. Its cell servers are stand-ins that report a moving crowd, so that
the machine's cores are left to the browser.
"""

import tempfile
import time
from pathlib import Path

import click
import numpy as np
from playwright.sync_api import Page

from tests.services.control.stand_ins import Crowd
from tests.services.control.web.browser import chromium
from zonemesh.services.launcher.cluster import LocalCluster

SECONDS = 10
_FRAME_GAPS = """seconds => new Promise((done) => {
  const times = [];
  const note = (now) => {
    times.push(now);
    if (now - times[0] < 1000 * seconds) requestAnimationFrame(note);
    else done(times.slice(1).map((time, index) => time - times[index]));
  };
  requestAnimationFrame(note);
})"""


@click.command()
@click.option("--avatars", default=20_000)
@click.option("--side", default=64, help="Cells along each side of the world.")
@click.option("--servers", default=32)
@click.option("--screenshot", type=Path)
def main(avatars: int, side: int, servers: int, screenshot: Path | None) -> None:
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        world = Path(folder, "world.toml")
        world.write_text(f"[world]\ncolumns = {side}\nrows = {side}\n")
        options = {"capacities": (), "gateways": 0, "env": {"ZONEMESH_DEATH_TIMEOUT": "60"}}
        with LocalCluster(Path(folder), world, strategy="kdtree", **options) as cluster:
            crowd = Crowd(cluster.settings)
            try:
                _populate(crowd, avatars, servers)
                page = browser.new_page(viewport={"width": 1920, "height": 1080})
                page.goto(f"{cluster.url}/#token={cluster.token}")
                page.wait_for_timeout(8000)
                click.echo(f"{avatars:,} avatars, {side} × {side} cells, {servers} servers")
                _report("whole world", page)
                if screenshot:
                    page.screenshot(path=screenshot)
                for _ in range(4):
                    page.click("#zoom-in")
                _report("zoomed in 5 times", page)
            finally:
                crowd.close()


def _populate(crowd: Crowd, avatars: int, servers: int) -> None:
    """Half the avatars in towns and half anywhere, each walking in a circle at 4 units a second."""
    chance, world = np.random.default_rng(0), crowd.world
    homes = chance.uniform(0.02, 0.98, (avatars, 2))
    towns = chance.uniform(0.15, 0.85, (10, 2))
    homes[::2] = chance.normal(chance.choice(towns, len(homes[::2])), 0.04)
    homes *= world.size
    phases = chance.uniform(0, 2 * np.pi, avatars)
    crowd.weights = np.bincount(world.cell_of(homes), minlength=world.cells).astype(float)

    def positions(ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        angles = phases[ids] + time.monotonic() / 5
        return ids, homes[ids] + 20 * np.column_stack([np.cos(angles), np.sin(angles)])

    for number, ids in enumerate(np.array_split(np.arange(avatars), servers)):
        server = crowd.add(f"cell-{number}", avatars / servers / 0.7)
        server.positions = lambda ids=ids: positions(ids)


def _report(view: str, page: Page) -> None:
    session = page.context.new_cdp_session(page)
    session.send("Performance.enable", {"timeDomain": "threadTicks"})
    gaps = np.array(page.evaluate(_FRAME_GAPS, SECONDS))
    spent = {m["name"]: m["value"] for m in session.send("Performance.getMetrics")["metrics"]}
    session.detach()
    click.echo(
        f"  {view}: {1000 / gaps.mean():.0f} frames a second, 99th percentile gap"
        f" {np.percentile(gaps, 99):.0f} ms; the page's thread uses"
        f" {1000 * spent['TaskDuration'] / len(gaps):.1f} ms of CPU a frame"
    )


if __name__ == "__main__":
    main()
