"""-p on a server whose children do the work."""
import os
import re
import signal
import subprocess

import pytest
from support import SEAR, need_sampling, record, rows, sear, shares, wait_for_work, while_working


@pytest.fixture
def server(loop, background):
    """The ids of a shell that waits, and of its grandchild, which works."""
    need_sampling()
    script = f"({loop} {10**12} & echo $!; wait) & wait"
    shell = background("sh", "-c", script, stdout=subprocess.PIPE, start_new_session=True)
    with shell.stdout:
        worker = int(shell.stdout.readline())
    wait_for_work(worker, 0.01)
    yield shell.pid, worker
    os.killpg(shell.pid, signal.SIGKILL)


def test_record(server):
    shell, worker = server
    told = record("-p", shell, *while_working(worker, 0.05)).err
    assert "1 child process is already running" in told and "for longer" not in told
    assert "--descendants" not in record("-p", worker, "true").err
    assert (
        "--descendants"
        not in record("-p", shell, "--descendants", *while_working(worker, 0.05)).err
    )
    assert shares("-s", "comm") == {"loop": 100}
    assert "goes with -p" in record("--descendants", "true", status=129).err


def test_stat(server):
    shell, worker = server
    words = ["stat", "-e", "task-clock", "-p", shell]
    assert "--descendants" in sear(*words, "true").err
    assert len(sear(*words, "-x,", "true").err.splitlines()) == 1
    counted = sear(*words, "-x,", "--descendants", *while_working(worker, 0.1)).err
    assert float(counted.split(",")[0]) > 50


def test_top(server, background):
    words = ["top", "--stdio", "-d", "0.1", "-p", server[0], "--descendants"]
    watcher = background(SEAR, *words, stdout=subprocess.PIPE, text=True)
    with watcher.stdout:
        assert any(rows(line) and re.search(r" loop +\[\.\] hot", line) for line in watcher.stdout)


def test_sear_leaves_out_itself_and_its_command(loop):
    need_sampling()
    script = f"{SEAR} record -e cpu-clock -o perf.data -p $$ --descendants {loop} 20000000; true"
    subprocess.run(["sh", "-c", script], check=True, capture_output=True)
    assert not shares("-s", "comm").keys() - {"sh"}
