"""--switch-output, --max-size, --overwrite and --control."""
import glob
import os
import re
import resource
import signal
from pathlib import Path

import pytest
from support import (
    SEAR,
    compile_program,
    need_sampling,
    perf,
    record,
    sample_count,
    sear,
    shares,
    wait_for_work,
    wait_until,
)


def parts():
    return sorted(glob.glob("perf.data.2*"))


def hottest(*words):
    return next(iter(shares("-s", "comm,sym", *words)))


def times(*words):
    return [float(word[:-1]) for word in sear("script", "-F", "time", "-G", *words).out.split()]


@pytest.mark.slow
def test_each_file_of_a_series_stands_alone(threads):
    done = record("-g", "--switch-output=1s", threads, 2.5)
    assert len(parts()) >= 3 and done.err.count("Dump perf.data.") == len(parts()) - 1
    assert not os.path.exists("perf.data")
    for part in parts()[:2]:
        assert hottest("-i", part) == "threads [.] hot"
        assert "first_thread" in perf("script", "-i", part).out
    assert max(times("-i", parts()[0])) <= min(times("-i", parts()[1]))


def test_switching_by_size_keeps_the_latest_files(threads):
    done = record("--switch-output=20K", "--switch-max-files=2", threads, 1)
    assert done.err.count("Dump") > 3 and len(parts()) == 2
    assert parts()[0] == re.findall(r"Dump (\S+)", done.err)[-1]


def test_the_size_limit_ends_the_recording(threads):
    done = record("--max-size=40K", threads, 60)
    assert "size limit" in done.err and 40 << 10 <= os.path.getsize("perf.data") < 60 << 10
    assert sample_count() > 500


def test_overwrite_keeps_the_end(calls, threads):
    # It keeps as much as its rings hold, of samples with 40 bytes. The end has twice as many.
    room = 16 * resource.getpagesize() * os.cpu_count() // 40
    record("--overwrite", "-m", "16", "sh", "-c", f"{calls}; exec {threads} {room / 4000}")
    assert set(shares("-s", "comm")) == {"threads"} and sample_count() >= room // 2
    assert not perf("script").err and times() == sorted(times())


def test_a_signal_dumps_what_overwrite_holds(threads, background):
    need_sampling()
    recorder = background(
        SEAR, "record", "-e", "cpu-clock", "--overwrite", "--switch-output", threads, 60
    )
    wait_until(lambda: os.path.exists("perf.data") and b"libc" in open("perf.data", "rb").read())
    wait_for_work(int(Path(f"/proc/{recorder.pid}/task/{recorder.pid}/children").read_text()), 0.5)
    assert sample_count() == 0
    recorder.send_signal(signal.SIGUSR2)
    wait_until(parts)
    assert hottest("-i", parts()[0]) == "threads [.] hot"
    recorder.terminate()
    recorder.wait()


def test_a_program_chooses_what_is_sampled():
    program = compile_program("controls.c")
    os.mkfifo("commands")
    os.mkfifo("acks")
    done = record("-D", "-1", "--control", "fifo:commands,acks", "-e", "cpu-clock:u", program)
    assert re.findall(r"Events (\w+)", done.err) == ["disabled", "enabled", "disabled"]
    found = shares("-s", "sym")
    assert next(iter(found)) == "[.] wanted" and "[.] unwanted" not in found
