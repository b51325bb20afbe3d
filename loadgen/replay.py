"""Players that replay a trace against a cluster: locust -f loadgen/replay.py --trace FILE"""

import math
from typing import Any

import gevent
from locust import LoadTestShape, events, task

from zonemesh.balancer.offline.cases import case_from
from zonemesh.errors import InputError
from zonemesh.loadgen.launch import JOINS_PER_SECOND
from zonemesh.loadgen.locust_run import Cluster, cluster_at, made_once, numbering, stop_with_error
from zonemesh.loadgen.locust_user import PlayerUser
from zonemesh.loadgen.tracks import Visit, tracks, visits
from zonemesh.services.protocol.player import TICK
from zonemesh.text import print_comments

STEP = 1.0


@events.init_command_line_parser.add_listener
def _add_options(parser: Any) -> None:
    parser.add_argument(
        "--trace", default="", help="The trace; every worker needs it at this path."
    )
    parser.add_argument("--columns", default="", help="As for zonemesh simulate.")
    parser.add_argument("--where", default="", help="As for zonemesh simulate.")
    parser.add_argument("--gap", type=float, default=0.0, help="As for zonemesh simulate.")


class Replay:
    def __init__(self, cluster: Cluster, trace: str, columns: str, where: str, gap: float) -> None:
        if not trace:
            raise InputError("say which trace to replay, with --trace FILE")
        case = case_from(
            trace,
            cluster.setup,
            step=STEP,
            gap=gap or None,
            columns=columns or None,
            where=where or None,
        )
        print_comments(case.comments)
        self.tracks = tracks(visits(case.frames(), cluster.setup.world.view_radius))
        self._lead_in = 1 + len(self.tracks) / JOINS_PER_SECOND
        self.end = self.time_of(case.frame_count)

    def time_of(self, frame: int) -> float:
        """Seconds into the run. The first frame waits until all users have been spawned."""
        return self._lead_in + frame * STEP


_shared_replay = made_once(Replay)


def _replay(cluster: Cluster, options: Any) -> Replay:
    return _shared_replay(cluster, options.trace, options.columns, options.where, options.gap)


class WholeTrace(LoadTestShape):
    """As many users as the trace needs, until it ends."""

    def tick(self) -> tuple[int, float] | None:
        assert self.runner is not None
        environment = self.runner.environment
        options = environment.parsed_options
        assert options is not None
        try:
            replay = _replay(
                cluster_at(environment.host or Replayer.host, options.gateway), options
            )
        except InputError as error:
            stop_with_error(environment, error)
            return None
        if self.get_current_user_count() and numbering.elapsed() > replay.end:
            return None
        return len(replay.tracks), JOINS_PER_SECOND


class Replayer(PlayerUser):
    def prepare(self, cluster: Cluster) -> None:
        self._replay = _replay(cluster, self.environment.parsed_options)

    @task
    def play(self) -> None:
        for visit in self._replay.tracks[self.number % len(self._replay.tracks)]:
            self._play(visit)
        gevent.sleep(self._replay.end)

    def _play(self, visit: Visit) -> None:
        self._sleep_until(visit.first)
        self.join(tuple(visit.xy[0]))
        for frame, (x, y) in enumerate(visit.xy[1:].tolist(), visit.first + 1):
            # A player that is behind skips frames, rather than falling behind for good.
            if (left := self._replay.time_of(frame) - self.now) > TICK:
                self.walk_to((x, y), math.dist(self.position, (x, y)) / left)
                self._sleep_until(frame)
                self.read_frames()
        self._sleep_until(visit.stop)
        self.leave()

    def _sleep_until(self, frame: int) -> None:
        gevent.sleep(max(0.0, self._replay.time_of(frame) - self.now))
