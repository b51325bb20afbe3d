"""Members that use the real client against a real balancer, but run no game."""

import asyncio
import ssl
import threading

import httpx
import numpy as np

from tests.waiting import until
from zonemesh.balancer.model.load import Load
from zonemesh.balancer.model.pairs import CellPairs
from zonemesh.services.protocol.load_reports import MeasuredLoad
from zonemesh.services.protocol.stubs import balancer_pb2 as pb
from zonemesh.services.runtime.balancer_client import BalancerClient, fetch_world
from zonemesh.services.runtime.balancer_member import Member
from zonemesh.services.runtime.tasks import cancel_and_wait


class StandIn(Member):
    """Reports the crowd's weight in the cells that the plan gives it."""

    def __init__(self, crowd, name):
        self.crowd, self.id = crowd, name
        self.client = self.running = self.refusal = self.fleet_loads = self.speed = None
        self.plans, self.times_fenced, self.busy = [], 0, 0.0

    @property
    def cells(self):
        plan = self.client and self.client.plan
        mine = [i for i, s in enumerate(plan.servers) if s.id == self.id] if plan else []
        return np.flatnonzero(plan.owners == mine[0]) if mine else np.empty(0, int)

    def follow(self, plan):
        self.plans.append(plan)

    def on_fleet_loads(self, loads):
        self.fleet_loads = loads

    def on_fenced(self):
        self.times_fenced += 1

    def on_drain_refused(self, reason):
        self.refusal = reason

    def load(self):
        weights = np.zeros(len(self.crowd.weights))
        weights[self.cells] = self.crowd.weights[self.cells]
        return Load(weights, weights.clip(max=1), 0.0, CellPairs.empty()), self.busy

    def measured_load(self):
        return self.speed and MeasuredLoad(self.crowd.costs, 1000 * self.speed)

    def positions(self):
        cells = self.cells[self.crowd.weights[self.cells] > 0]
        return cells.astype(np.int64), self.crowd.world.centres[cells]


class Crowd:
    """Weights by cell, with an avatar in each cell that has any, and the stand-ins that hold it."""

    def __init__(self, settings):
        self.settings = settings
        self.loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self.loop.run_forever, daemon=True)
        self._thread.start()
        self.world = self.run(fetch_world(settings)).result(120)
        self.weights = np.ones(self.world.cells) * self.world.open
        self.costs = self.weights.copy()

    def run(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self.loop)

    def add(
        self, name, capacity=1000, *, role=pb.ROLE_CELL_SERVER, wait=True, settings=None, **fields
    ):
        member = StandIn(self, name)
        registration = pb.Registration(
            role=role, id=name, address=f"{name}:1", capacity=capacity, **fields
        )
        member.client = BalancerClient(settings or self.settings, self.world, registration, member)
        member.running = self.run(member.client.run())
        if wait:
            until(lambda: member.plans or (member.running.done() and member.running.result()))
        return member

    def close(self):
        async def end_all():
            await cancel_and_wait(*asyncio.all_tasks() - {asyncio.current_task()})

        self.run(end_all()).result(30)
        self.loop.call_soon_threadsafe(self.loop.stop)
        self._thread.join()


def api_of(cluster, index=0):
    tls = cluster.settings.tls
    return httpx.Client(
        base_url=f"{cluster.urls[index]}/v1",
        headers={"Authorization": f"Bearer {cluster.token}"},
        verify=ssl.create_default_context(cafile=tls.ca) if tls else True,
        timeout=200,
        trust_env=False,
    )
