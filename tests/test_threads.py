"""The live paths with several threads, asked so little that they pass under ThreadSanitizer."""
import pytest
from support import need_sampling, need_tracepoints, record, sample_count, sear


@pytest.mark.parametrize(
    "words", ["", "-g -z", "--call-graph dwarf", "--wall", "-g --overwrite", "-g --max-size 1G"]
)
def test_recording_and_reading(threads, words):
    record(*words.split(), threads)
    assert sample_count() > 0
    for command in ("report", "script", "annotate --stdio", "export --format folded"):
        assert "hot" in sear(*command.split()).out


def test_top(threads, background):
    need_sampling()
    words = ["-g", "-e", "cpu-clock:u", "-d", 0.2, "-p", background(threads, 3).pid]
    assert "[.] hot" in sear("top", "--stdio", *words).out


def test_tracepoints(threads):
    need_tracepoints()
    assert "exit_group" in sear("trace", threads).err
    sear("sched", "record", "-o", "perf.data", threads, 0.1)
    for view in ("latency", "timehist", "map"):
        assert "threads" in sear("sched", view).out
