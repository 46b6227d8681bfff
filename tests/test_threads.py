"""The live paths with several threads, asked so little that they pass under ThreadSanitizer."""
import os
import subprocess

import pytest
from support import SEAR, need_sampling, need_tracepoints, record, sample_count, sear


@pytest.mark.parametrize(
    "words", ["", "-g -z", "--call-graph dwarf", "--wall", "-g --overwrite", "-g --max-size 1G"]
)
def test_recording_and_reading(threads, words):
    record(*words.split(), threads, 0.1)
    assert sample_count() > 0
    for command in ("report", "script", "annotate --stdio", "export --format folded"):
        assert "hot" in sear(*command.split()).out


def test_top(spinning, background):
    need_sampling()
    words = ["-g", "-e", "cpu-clock:u", "-d", 0.1, "-p", spinning.pid]
    watcher = background(SEAR, "top", "--stdio", *words, stdout=subprocess.PIPE)
    updates = (line for line in watcher.stdout if b"[.] hot" in line)
    assert next(updates) and next(updates) and next(updates)
    spinning.kill()
    watcher.communicate()
    assert watcher.returncode == 0


def test_tracepoints(threads, scheduler_alone):
    need_tracepoints()
    assert "exit_group" in sear("trace", threads, 0.05).err
    sear("sched", "record", "-o", "perf.data", threads, 0.1)
    for view in ("latency", "timehist", "map"):
        assert "threads" in sear("sched", view).out
    reports = {sear("report", env={**os.environ, "SEAR_THREADS": n}).out for n in "13"}
    assert len(reports) == 1 and "threads" in reports.pop()
