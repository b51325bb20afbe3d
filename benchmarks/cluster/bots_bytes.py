"""The bytes that `zonemesh up --bots 750` sends: python benchmarks/cluster/bots_bytes.py

Deltas are counted by the gateway. Whole views have a fixed layout, so their size follows from the
bots' positions, which are sampled each second.
"""

import math
import tempfile
import time
from pathlib import Path

import click
import numpy as np
from ours import scraped
from scipy.spatial import KDTree
from swap import running, told

from zonemesh.game.walkers import Walkers
from zonemesh.loadgen.api import Api
from zonemesh.polling import poll
from zonemesh.services.launcher.ports import free_port
from zonemesh.services.protocol.layout import Layout
from zonemesh.services.runtime.credentials import credential
from zonemesh.services.runtime.settings import LOOPBACK
from zonemesh.world.grid import World

VIEW_LIMIT = 100


@click.command(help=__doc__)
@click.option("--bots", default=750)
@click.option("--seconds", default=20)
def main(bots: int, seconds: int) -> None:
    port, layout, views = free_port(LOOPBACK), Layout(Walkers), []
    with (
        tempfile.TemporaryDirectory() as data,
        running("up", f"--data={data}", f"--port={port}", f"--bots={bots}") as up,
    ):
        told(up, "Bots")
        api = Api(f"{LOOPBACK}:{port}", credential("token", Path(data)), timeout=60)
        poll(lambda: api.get("status")["avatars"] >= bots, math.inf, interval=0.5)
        before, began = scraped(api, "gateway", "zonemesh_sent_bytes_total"), time.monotonic()
        while time.monotonic() < began + seconds:
            time.sleep(1)
            xy = api.positions()[1]
            views += list(KDTree(xy).query_ball_point(xy, World.view_radius, return_length=True))
        sent = scraped(api, "gateway", "zonemesh_sent_bytes_total") - before
        deltas = sent / (time.monotonic() - began) / bots
    others = np.minimum(np.array(views) - 1, VIEW_LIMIT)
    payloads = layout.frame_head.itemsize + others * layout.seen.itemsize
    whole = np.mean(payloads + np.where(payloads < 126, 2, 4)) * Walkers.tick_rate
    print(
        f"{others.mean():.1f} in view. On each bot's socket: {deltas:.0f} B/s of deltas, "
        f"{deltas / whole:.0%} of the {whole:.0f} B/s of whole views"
    )


if __name__ == "__main__":
    main()
