"""The live paths with several threads, asked so little that they pass under ThreadSanitizer."""
import os
import subprocess

import pytest
from support import SEAR, need_sampling, need_tracepoints, record, rows, sample_count, sear
from tracepoint_files import Tracepoints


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


def test_a_tracepoint_that_prints_a_common_field():
    recording = Tracepoints({"made:up": "value"}, '"%ld by %d", REC->value, REC->common_pid')
    for ms, tid in enumerate((7, 8, 8, 8)):
        recording.event("up", ms, 5, tid=tid)
    recording.write()
    assert rows(sear("report").out) == [("75.00%", "5 by 8"), ("25.00%", "5 by 7")]
