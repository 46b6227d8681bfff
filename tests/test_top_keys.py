"""top has the keys of report, and samples what they look at."""
import itertools
import re
import subprocess

import pytest
from support import SEAR, need_sampling, need_tracepoints, rows, wait_for_work
from test_top import FOREVER, updates

TOUCHES = (
    "import mmap\nprint(flush=True)\nwhile True:\n    with mmap.mmap(-1, 4096) as page: page[7] = 1"
)


@pytest.fixture
def first_rows(background):
    def start(process, *words):
        need_sampling()
        words = ["top", "--stdio", "-d", "0.1", "-p", process.pid, *words]
        top = background(SEAR, *words, stdout=subprocess.PIPE, text=True)
        return next(filter(None, map(rows, itertools.islice(updates(top), 200))))

    return start


@pytest.mark.parametrize(
    "key, pattern",
    [("time", r"\d+\.\d+"), ("parallelism", "1"), ("state", "running"), ("srcline", r"loop.c:\d+")],
)
def test_keys_of_samples(first_rows, background, loop, key, pattern):
    process = background(loop, FOREVER)
    wait_for_work(process.pid, 0.02)
    found = first_rows(process, "-e", "cpu-clock:u", "-s", key)
    assert re.fullmatch(pattern, found[0][-1])


def test_keys_of_data(first_rows, background):
    process = background("python3", "-c", TOUCHES, stdout=subprocess.PIPE)
    process.stdout.readline()
    wanted = ["-e", "page-faults:u", "-c", 100, "-s", "symbol_daddr"]
    assert any(row[-1].endswith("007") for row in first_rows(process, *wanted))


def test_fields_of_tracepoints(first_rows, background):
    need_tracepoints()
    process = background("dd", "if=/dev/zero", "of=/dev/null", "bs=4099")
    wanted = ["-e", "syscalls:sys_enter_write", "-c", 1000, "-s", "count"]
    assert int(first_rows(process, *wanted)[0][-1], 0) == 4099
