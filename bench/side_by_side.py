"""What a tool costs a workload, on a machine whose speed drifts by more than that.

A copy of the workload runs under each tool at the same time, and all take turns on one CPU. So each
meets the same machine, and their CPU times can be compared. The tools run on the other CPUs.
"""
import os
import statistics
import subprocess
from dataclasses import dataclass
from pathlib import Path

TIMED = 'TIMEFORMAT="%3U %3S"; { time "$@" >/dev/null 2>&1; } 2>"$0"'


@dataclass
class CpuSeconds:
    workload: float
    tool: float


def start(tool: list[str], workload: list[str]) -> subprocess.Popen[bytes]:
    own, *others = sorted(os.sched_getaffinity(0))
    aside = ["taskset", "-c", ",".join(map(str, others or [own]))]
    return subprocess.Popen(
        [*aside, *tool, "taskset", "-c", str(own), *workload],
        stdin=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )


def once(tools: list[list[str]], workload: list[str]) -> list[CpuSeconds]:
    processes = [
        start(tool, ["bash", "-c", TIMED, f"times-{index}.txt", *workload])
        for index, tool in enumerate(tools)
    ]
    costs = []
    for index, process in enumerate(processes):
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = status
        if status:
            raise subprocess.CalledProcessError(status, process.args)
        spent = sum(map(float, Path(f"times-{index}.txt").read_text().split()))
        costs.append(CpuSeconds(spent, usage.ru_utime + usage.ru_stime - spent))
    return costs


def relative(tools: list[list[str]], workload: list[str], rounds: int) -> list[CpuSeconds]:
    """Medians, as multiples of the CPU time that the workload takes without a tool."""
    runs = [once([[], *tools], workload) for _ in range(rounds)]
    return [
        CpuSeconds(
            statistics.median(run[index].workload / run[0].workload for run in runs),
            statistics.median((run[index].tool - run[0].tool) / run[0].workload for run in runs),
        )
        for index in range(1, len(tools) + 1)
    ]
