import collections
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from support import SEAR, compile_program, need_root, need_sampling, paranoia, perf, rows, run, sear

NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]


@pytest.fixture(scope="module")
def waiter(tmp_path_factory):
    return compile_program("waiter.c", output=tmp_path_factory.mktemp("waiter") / "waiter")


@pytest.fixture
def unprivileged(open_directory, waiter):
    """The words that run a command as an ordinary user, beside copies of sear and the waiter."""
    need_sampling()
    if paranoia() != 2:
        pytest.skip("this needs kernel.perf_event_paranoid to be 2")
    shutil.copy(waiter, "waiter")
    return ["env", f"HOME={os.getcwd()}", *([] if os.geteuid() else NOBODY)]


@pytest.fixture(params=["root", "user"])
def user(request, waiter):
    if request.param == "user":
        return request.getfixturevalue("unprivileged")
    if os.geteuid():
        pytest.skip("this needs root")
    shutil.copy(waiter, "waiter")
    Path("sear").symlink_to(SEAR)
    return []


def wall(user, *words):
    return run(*user, "./sear", "record", "-o", "perf.data", "--wall", "-g", *words)


def seconds(*words):
    """The time of the stacks that pass through each function, and that of all as ""."""
    sums = collections.Counter()
    for line in sear("export", "-f", "--format=folded", *words).out.splitlines():
        stack, period = line.rsplit(" ", 1)
        for function in {"", *stack.split(";")}:
            sums[function] += int(period) / 1e9
    return sums


def test_running_and_blocked_time_are_one_profile(user):
    wall(user, "./waiter")
    time = seconds()
    assert time["sleeps"] / time[""] == pytest.approx(0.75, abs=0.05)
    assert time["works"] / time[""] == pytest.approx(0.25, abs=0.05)
    assert seconds("--state=Blocked")["sleeps"] == pytest.approx(0.75, abs=0.08)
    assert "works" not in seconds("--state", "blocked")
    report = sear("report", "-f", "--no-children", "-g", "none", "-s", "state").out
    assert [row[1] for row in rows(report)][:2] == ["blocked", "running"]
    ours, theirs = (
        [
            row[0]
            for row in rows(tool("report", "-f", "--stdio", "-g", "none").out)
            if "] sleeps" in row[-1]
        ]
        for tool in (sear, perf)
    )
    assert ours == theirs and len(ours) == 1


def test_a_mutex_and_a_pipe(user):
    wall(user, "./waiter", "threads")
    time = seconds("--state=blocked")
    for function in ("wants_lock", "reads_pipe", "sleeps"):
        assert time[function] == pytest.approx(0.6, abs=0.08)


def test_threads_that_were_blocked_before_and_stay_so(user, background):
    process = background(*user, "./waiter", "stuck", stdout=subprocess.PIPE)
    process.stdout.readline()
    if user and Path("/proc/sys/kernel/yama/ptrace_scope").exists():
        pytest.skip("Yama may keep a user from reading a process that sear has not started")
    wall(user, "-p", process.pid, "sleep", "0.5")
    time = seconds("--state=blocked")
    for function in ("wants_lock", "reads_pipe", "main"):
        assert 0.45 < time[function] < 0.8
    assert "[cut]" not in time


def test_a_stack_that_may_not_be_read_is_not_guessed(unprivileged):
    assert "[stack not readable]" in wall(unprivileged, "./waiter", "hidden").err
    time = seconds("--state=blocked")
    assert "sleeps" not in time and time["[stack not readable]"] == pytest.approx(0.75, abs=0.1)
    assert "[stack not readable]" in perf("report", "-f", "--stdio", "-g", "none").out


def test_time_in_the_kernel_counts_without_its_samples(unprivileged):
    wall(unprivileged, "./waiter", "kernel")
    time = seconds()
    assert time[""] == pytest.approx(0.5, abs=0.06) and time["[kernel, not sampled]"] > 0.2


def test_a_flood_of_switches_is_sampled_and_keeps_its_time(user):
    wall(user, "taskset", "-c", min(os.sched_getaffinity(0)), "./waiter", "switches")
    time = seconds()
    assert time[""] == pytest.approx(1, abs=0.12)
    assert os.path.getsize("perf.data") < 3e6
    if not user:
        assert time["asks"] == pytest.approx(0.5, abs=0.1)
        assert time["echoes"] == pytest.approx(0.5, abs=0.1)


def test_off_cpu_is_an_event_of_its_own(user):
    run(*user, "./sear", "record", "-o", "perf.data", "--off-cpu", "-e", "cpu-clock:u", "./waiter")
    assert sear("evlist", "-f").out.split() == ["cpu-clock:u", "offcpu-time"]
    assert seconds("-e", "offcpu-time")["sleeps"] == pytest.approx(0.75, abs=0.08)
    assert "] sleeps" in perf("report", "-f", "--stdio").out.split("'offcpu-time'")[1]


def test_the_whole_system_without_the_kernels_threads():
    need_root()
    sear("record", "-o", "perf.data", "--off-cpu", "-a", "-F", "99", "sleep", "0.3")
    stacks = sear("export", "--format=folded", "-e", "offcpu-time").out
    assert re.search(r"^sleep;.*nanosleep", stacks, re.M)
    assert not re.search(r"^(kworker|rcu_|ksoftirqd)", stacks, re.M)


def test_the_browser_diff_and_the_page_split_by_state(waiter, terminal):
    need_sampling()
    sear("record", "-o", "perf.data", "--wall", waiter)
    t = terminal("report", width=110, height=40).shows("wall-clock", "] sleeps", "] works")
    t.press("w", "End", "Enter").type("blocked").lacks("] works").shows("] sleeps").quits()
    assert "nanosleep" in sear("diff", "perf.data", "perf.data").out
    assert (
        "nanosleep"
        not in sear("diff", "--state=running", "-S", "works", "perf.data", "perf.data").out
    )
    page = sear("export", "--format=html").out
    assert {"running", "blocked"} <= set(re.findall(r'"state":"(\w+)"', page))
    sear("record", "-o", "cpu.data", "-e", "cpu-clock", "-g", waiter)
    assert "wall-clock" in sear("export", "-o", "x.svg", "perf.data", "cpu.data", status=1).err
    assert "Record with --wall" in sear("report", "-i", "cpu.data", "--state=blocked", status=1).err
    assert "'asleep' is not a state" in sear("report", "--state=asleep", status=129).err


@pytest.mark.parametrize(
    "words", ["-e page-faults", "--off-cpu", "--call-graph fp", "-d", "-C 0", "-e cpu-clock,cs"]
)
def test_what_cannot_go_with_wall_is_refused(words):
    error = sear("record", "--wall", *words.split(), "true", status=129).err
    assert "--wall" in error or "--off-cpu" in error
