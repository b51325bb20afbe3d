"""Ending child processes when their parent ends."""

import subprocess


class Lifeline:
    """A process group that is killed whole when this process ends, however it ends.

    Its first member waits on a pipe from us, which the system closes when we die. Being apart
    from our own group, children also miss the terminal's Ctrl-C, and can be stopped in order.
    """

    def __init__(self) -> None:
        watch = ["/bin/sh", "-c", "trap '' HUP INT TERM; read _; kill -KILL 0"]
        self._keeper = subprocess.Popen(watch, stdin=subprocess.PIPE, process_group=0)
        self.group = self._keeper.pid

    def cut(self) -> None:
        self._keeper.communicate()
