"""Processor time and memory of a cluster's children."""

import psutil

from zonemesh.services.launcher.children import Child


def cpu_seconds(child: Child, with_workers: bool = True) -> float:
    process = psutil.Process(child.pid)
    family = [process, *process.children(recursive=True)] if with_workers else [process]
    return sum(sum(member.cpu_times()[:2]) for member in family)


def megabytes(child: Child) -> float:
    process = psutil.Process(child.pid)
    family = process, *process.children(recursive=True)
    return sum(member.memory_full_info().pss for member in family) / 1e6
