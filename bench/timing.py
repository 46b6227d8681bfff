"""Times commands."""
import os
import signal
import statistics
import subprocess
import sys
import threading
import time
from dataclasses import dataclass, replace
from pathlib import Path

TIME_LIMIT = 75.0


@dataclass
class Cost:
    seconds: float
    megabytes: float  # 0 unless it was asked for
    cpu_seconds: float
    finished: bool


def run_once(words: list[str], output: str = os.devnull, memory: bool = False) -> Cost:
    # A child inherits our own peak memory, so a small program has to stand in between.
    words = ["/usr/bin/time", "-f%M", "-opeak.txt", *words] if memory else words
    with open(output, "wb") as file:
        start = time.perf_counter()
        process = subprocess.Popen(
            words,
            stdin=subprocess.DEVNULL,
            stdout=file,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        timer = threading.Timer(TIME_LIMIT, os.killpg, [process.pid, signal.SIGKILL])
        timer.start()
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        timer.cancel()
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode not in (0, -signal.SIGKILL):
        sys.exit(f"{' '.join(words)} failed with status {process.returncode}")
    peak = int(Path("peak.txt").read_text()) / 1024 if memory and not status else 0
    return Cost(seconds, peak, usage.ru_utime + usage.ru_stime, not status)


def measure(words: list[str]) -> Cost:
    """The median of up to nine runs, as many as fit in five seconds."""
    costs = [run_once(words, memory=True)]
    while len(costs) < 9 and sum(cost.seconds for cost in costs) < 5:
        costs.append(run_once(words))
    median = sorted(costs, key=lambda cost: cost.seconds)[(len(costs) - 1) // 2]
    return replace(median, megabytes=costs[0].megabytes)


def in_turns(lines: dict[str, list[str]], rounds: int, made: str) -> dict[str, float]:
    """Median seconds. Each round runs all, since the machine's speed drifts, and each twice, since
    a virtual machine's first use of memory is slow. They may write files that start with `made`."""
    times: dict[str, list[float]] = {name: [] for name in lines}
    for _ in range(rounds):
        for name, words in lines.items():
            for _ in range(2):
                for path in Path().glob(made + "*"):
                    path.unlink()
                seconds = run_once(words).seconds
            times[name].append(seconds)
    return {name: statistics.median(each) for name, each in times.items()}


def text_of(words: list[str]) -> str:
    return subprocess.run(
        words, stdin=subprocess.DEVNULL, capture_output=True, check=True, text=True
    ).stdout


def seconds_of(words: list[str]) -> float:
    """Of one run, without a time limit."""
    start = time.perf_counter()
    text_of(words)
    return time.perf_counter() - start
