import subprocess
import sys

_CHECK = """
import gc
from numba.core.dispatcher import Dispatcher
from zonemesh.world.grid import World
from zonemesh.services.cell.warm_up import warm_up
from zonemesh.services.cell.server import Limits
from zonemesh.game.walkers import Walkers
from zonemesh.services.gateway.gateway import Gateway
from zonemesh.services.gateway.sockets import Sockets
from tests.services.simulation.network import scratch_redis
from tests.services.simulation.schedule import Schedule

def compiled():
    kernels = (found for found in gc.get_objects() if isinstance(found, Dispatcher))
    return {(kernel.__name__, types) for kernel in kernels for types in kernel.signatures}

game = Walkers(World())
warm_up(game, Limits(100, 30))
Sockets(Gateway(game, 1), 1, print, print).warm_up()
ready = compiled()
with scratch_redis() as connection:
    for seed in range(5):
        schedule = Schedule(connection, seed)
        schedule.run()
        for cell in schedule.cluster.cells.values():
            cell.server.load()
print(compiled() - ready)
"""


def test_nothing_is_left_to_compile_during_play(pytestconfig):
    command = [sys.executable, "-c", _CHECK]
    run = subprocess.run(command, capture_output=True, text=True, cwd=pytestconfig.rootpath)
    assert run.stdout == "set()\n", run.stderr
