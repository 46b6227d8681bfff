import collections
import os
import re
import shutil
import subprocess
from pathlib import Path
from time import monotonic

import pytest
from support import NOBODY, SEAR, compile_program, need_root, need_sampling, paranoia, perf, rows
from support import run, sear, task_fields, wait_until

pytestmark = pytest.mark.costly_cases
PERIOD = 0.001
STAND_INS = "[stack not seen]", "[wait too short to see]", "[kernel, not sampled]"
Measure = collections.namedtuple("Measure", "calls seconds absent")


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


def measured(done):
    """What the waiter says of each of its functions."""
    lines = (line.split() for line in done.out.splitlines())
    return {name: Measure(*map(float, numbers)) for name, *numbers in lines}


def seconds(*words):
    """The time of the stacks that pass through each function, and that of all as ""."""
    sums = collections.Counter()
    for line in sear("export", "-f", "--format=folded", *words).out.splitlines():
        stack, period = line.rsplit(" ", 1)
        for function in {"", *stack.split(";")}:
            sums[function] += int(period) / 1e9
    return sums


def slack(calls):
    """Each call may gain or lose a sample. A thread's timer on each CPU holds back less than a
    period, and time in the kernel is written once it comes to three."""
    return (calls + os.cpu_count() + 3) * PERIOD


def assert_time(time, function, measure):
    """Time may lack a stack, and a timer stands still while a virtual CPU does. But most of the
    time in which the thread had its way is under the function, and no time is made up."""
    unnamed = sum(time[frame] for frame in STAND_INS)
    least = measure.seconds - measure.absent - slack(measure.calls)
    assert (
        max(least - unnamed, least / 2) <= time[function] <= measure.seconds + slack(measure.calls)
    )


def lifetimes():
    """The sum over the threads, by the kernel's records of their starts and ends."""
    text = sear("script", "-f", "--show-task-events", "-G", "-F", "tid,time", "--ns").out
    starts, ends = {}, {}
    for tid, time, kind, new in re.findall(
        r"(\d+) +(\S+): +PERF_RECORD_(COMM exec|FORK|EXIT)(?:\(\d+:(\d+))?", text
    ):
        (ends if kind == "EXIT" else starts).setdefault(new or tid, float(time))
    return sum(ends[tid] - starts[tid] for tid in starts)


def test_running_and_blocked_time_are_one_profile(user):
    own = measured(wall(user, "./waiter"))
    for function in ("sleeps", "works"):
        assert_time(seconds(), function, own[function])
    assert seconds("--state=Running")["sleeps"] <= slack(own["sleeps"].calls)
    assert "works" not in seconds("--state", "blocked")
    report = sear("report", "-f", "--no-children", "-g", "none", "-s", "state").out
    assert {"blocked", "running"} <= {row[1] for row in rows(report)}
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
    own = measured(wall(user, "./waiter", "threads"))
    time, blocked = seconds(), seconds("--state=blocked")
    for function in ("wants_lock", "reads_pipe", "sleeps"):
        assert_time(time, function, own[function])
        assert blocked[function] > time[function] / 2


def test_threads_that_were_blocked_before_and_stay_so(user, background):
    process = background(*user, "./waiter", "stuck", stdout=subprocess.PIPE)
    process.stdout.readline()
    tids = os.listdir(f"/proc/{process.pid}/task")
    wait_until(lambda: all(task_fields(process.pid, tid)[0] == "S" for tid in tids))
    if user and Path("/proc/sys/kernel/yama/ptrace_scope").exists():
        pytest.skip("Yama may keep a user from reading a process that sear has not started")
    before = monotonic()
    once_seen = "until ./sear script 2>&1 | grep -q reads_pipe; do sleep 0.05; done; sleep 0.5"
    wall(user, "-p", process.pid, "sh", "-c", once_seen)
    elapsed, time = monotonic() - before, seconds("--state=blocked")
    for function in ("wants_lock", "reads_pipe", "main"):
        assert 0.5 <= time[function] <= elapsed
    assert "[cut]" not in time


def test_a_stack_that_may_not_be_read_is_not_guessed(unprivileged):
    done = wall(unprivileged, "./waiter", "hidden")
    assert "[stack not readable]" in done.err
    time = seconds()
    assert "sleeps" not in seconds("--state=blocked")
    assert_time(time, "[stack not readable]", measured(done)["sleeps"])
    assert "[stack not readable]" in perf("report", "-f", "--stdio", "-g", "none").out


def test_time_in_the_kernel_counts_without_its_samples(unprivileged):
    own = measured(wall(unprivileged, "./waiter", "kernel"))["reads_zeros"]
    time, running = seconds(), seconds("--state=running")
    assert own.seconds - slack(1) <= time[""] <= lifetimes() + slack(1)
    assert running["[kernel, not sampled]"] > running[""] / 2


def test_a_flood_of_switches_is_sampled_and_keeps_its_time(user, scheduler_alone):
    own = measured(
        wall(user, "taskset", "-c", min(os.sched_getaffinity(0)), "./waiter", "switches")
    )
    time = seconds()
    # Which of the two threads a sample falls to is chance.
    chance = 5 * 0.5 * (seconds("--state=running")[""] / PERIOD) ** 0.5 * PERIOD
    least = sum(each.seconds - each.absent for each in own.values()) - chance
    assert least <= time[""] <= lifetimes() + 2 * slack(1)
    # Hundreds of thousands of switches a second would take 200 bytes each.
    assert os.path.getsize("perf.data") < 3e6 * lifetimes()
    for function in [] if user else ["asks", "echoes"]:
        assert_time(time, function, own[function]._replace(calls=chance / PERIOD))


def test_off_cpu_is_an_event_of_its_own(user):
    words = ["record", "-o", "perf.data", "--off-cpu", "-e", "cpu-clock:u", "./waiter"]
    own = measured(run(*user, "./sear", *words))["sleeps"]
    assert sear("evlist", "-f").out.split() == ["cpu-clock:u", "offcpu-time"]
    # It asks for 30 ms each time. The rest may have been spent waiting for a CPU.
    assert_time(
        seconds("-e", "offcpu-time"), "sleeps", own._replace(absent=own.seconds - own.calls * 0.03)
    )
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
    assert {"0", "1"} <= set(re.findall(r'"state":(\d)', page))
    sear("record", "-o", "cpu.data", "-e", "cpu-clock", "-g", waiter)
    assert "wall-clock" in sear("export", "-o", "x.svg", "perf.data", "cpu.data", status=1).err
    assert "Record with --wall" in sear("report", "-i", "cpu.data", "--state=blocked", status=1).err
    assert "'asleep' is not a state" in sear("report", "--state=asleep", status=129).err


@pytest.mark.parametrize(
    "words", ["--off-cpu", "--call-graph fp", "-d", "-C 0", "-a -G /", "-e {cpu-clock,cs}"]
)
def test_what_cannot_go_with_wall_is_refused(words):
    error = sear("record", "--wall", *words.split(), "true", status=129).err
    assert "--wall" in error or "--off-cpu" in error
