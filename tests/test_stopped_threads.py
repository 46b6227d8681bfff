"""Without BPF, sear stops Python's threads at their samples. The program must not notice."""
import json
import os
import platform
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from runtimes import program_of
from support import NOBODY, PROGRAMS, USER_ID, compile_program, run, sear, stacks, task_fields
from support import wait_for_work, wait_until, while_working

RECORD = [*NOBODY, "./sear", "record", "-o", "perf.data", "-e", "cpu-clock:u", "-g"]
EXIT_CODE = 5


@pytest.fixture
def python(open_directory):
    """The command that runs stopped.py."""
    scope = Path("/proc/sys/kernel/yama/ptrace_scope")
    if platform.machine() != "x86_64":
        pytest.skip("threads are stopped only on x86-64")
    if scope.exists() and int(scope.read_text()):
        pytest.skip("Yama may keep a user from reading another process")
    shutil.copy(PROGRAMS / "stopped.py", ".")
    return [program_of("system", "python3"), "stopped.py"]


def stacks_in(function):
    return {stack: n for stack, n in stacks("-f").items() if function in stack}


def is_traced(pid):
    return "TracerPid:\t0\n" not in Path(f"/proc/{pid}/status").read_text()


def blocks(pid, number):
    mask = re.search(r"SigBlk:\t(\w+)", Path(f"/proc/{pid}/status").read_text())[1]
    return int(mask, 16) >> (number - 1) & 1


def started_process():
    wait_until(Path("pid").exists)
    return int(Path("pid").read_text())


def test_the_program_behaves_as_it_does_untraced(python):
    expected = {
        "epoll_timeout": [0, True],
        "signal_timeout": ["EAGAIN", True],
        "epoll_with_handler": "EINTR",
        "long_write": [True, 0],
        "own_urgent_signals": 5,
        "handlers_beside_busy_thread": 0,
        "stopped_child": ["SIGSTOP", 7],
        "killed_child": -signal.SIGTERM,
        "exec_from_thread": 9,
    }
    assert json.loads(run(*RECORD, *python, *expected, status=EXIT_CODE).out) == expected


def test_a_set_user_id_program_gets_its_user(python):
    owner = USER_ID + 20000
    os.chown(shutil.copy(shutil.which("id"), "."), owner, owner)
    os.chmod("id", 0o4755)
    untraced = int(run(*NOBODY, "./id", "-u").out)
    found = json.loads(run(*RECORD, *python, "privileges", status=EXIT_CODE).out)
    assert found == {"privileges": [untraced] * 3}


def test_threads_children_and_deep_stacks_get_the_frames_of_their_instant(python):
    run(*RECORD, *python, "forked", "threaded", "turns", status=EXIT_CODE)
    assert sum(stacks_in("shallow").values()) >= 50
    assert all("forked" in stack and stack[-1] == "_start" for stack in stacks_in("shallow"))

    deep = {stack: n for stack, n in stacks_in("deep").items() if "spin" in stack}
    assert sum(deep.values()) >= 50
    assert all(stack.count("deep") == 201 and "clone" in stack[-1] for stack in deep)

    for native, caller in ("crc32_z", "checks"), ("adler32_z", "sums"):
        callers = [name for stack in stacks_in(native) for name in stack if "<locals>" in name]
        assert set(callers) == {f"turns.<locals>.{caller}"}


def test_each_moment_has_one_sample_whether_or_not_the_signal_is_blocked(python):
    done = run(*RECORD, *python, "shallow", "blocking", "cpu_time", status=EXIT_CODE)
    assert "had blocked that signal" in done.err
    found = stacks("-f")
    assert not any("blocking" in stack and "spin" in stack for stack in found)
    with_frames = sum(stacks_in("shallow").values())
    assert with_frames >= 50 and sum(found.values()) - with_frames >= 100
    assert sum(found.values()) < 1.3 * 1000 * json.loads(done.out)["cpu_time"]


@pytest.mark.parametrize(
    "word, cause",
    [
        ("undumpable", "made itself undumpable"),
        ("debugged", "a debugger or another tracer"),
    ],
)
def test_a_note_says_why_a_process_was_not_stopped(python, word, cause):
    assert cause in run(*RECORD, *python, word, status=EXIT_CODE).err


def test_a_note_says_why_no_process_was_stopped(python, background, monkeypatch):
    """The program cannot tell when sear has tried, so it runs until sear has had its samples."""
    # The search for leaks needs ptrace too.
    monkeypatch.setenv("LSAN_OPTIONS", "detect_leaks=0")
    filtered = compile_program("without_ptrace.c")
    background(*NOBODY, *python, "untraced", "endless")
    pid = started_process()
    target = ["-p", pid, *while_working(pid, 0.2)]
    assert "Leave out --no-ptrace" in run(*RECORD, "--no-ptrace", *target).err
    assert "a seccomp filter" in run(filtered, *RECORD, *target).err


def test_a_stop_is_no_wait(python):
    words = [*NOBODY, "./sear", "record", "-o", "perf.data", "--off-cpu", "-e", "cpu-clock:u", "-g"]
    run(*words, *python, "shallow", status=EXIT_CODE)
    samples = sear("script", "-f", "-F", "event,ip,sym").out.split("\n\n")
    assert not [text for text in samples if "offcpu" in text and re.search(r" shallow\n", text)]
    assert sum(stacks_in("shallow").values()) >= 50


def test_the_program_outlives_a_killed_recorder(python, background):
    recorder = background(*RECORD, *python, "endless", stdout=subprocess.PIPE)
    pid = started_process()
    recorder.kill()
    recorder.wait()
    try:
        wait_for_work(pid, 0.03)
        assert not is_traced(pid)
    finally:
        Path("enough").touch()
    assert json.loads(recorder.stdout.read()) == {"endless": None}


def test_ctrl_z_reaches_the_program_though_it_stops_the_recorder(python, background):
    recorder = background(*RECORD, *python, "endless", process_group=0)
    pid = started_process()
    try:
        wait_until(lambda: blocks(recorder.pid, signal.SIGTSTP))
        os.killpg(recorder.pid, signal.SIGTSTP)
        wait_until(lambda: task_fields(recorder.pid)[0] == "T")
        wait_until(Path("SIGTSTP").exists)
        assert not is_traced(pid)
        os.killpg(recorder.pid, signal.SIGCONT)
        wait_until(lambda: is_traced(pid))
    finally:
        Path("enough").touch()
    assert recorder.wait() == EXIT_CODE


def test_a_running_process_is_attached_to_and_left(python, background):
    process = background(*NOBODY, *python, "untraced", "endless")
    recorder = background(*RECORD, "-p", started_process())
    wait_until(lambda: is_traced(process.pid))
    wait_for_work(process.pid, 0.1)
    recorder.send_signal(signal.SIGINT)
    recorder.wait()
    assert not is_traced(process.pid)
    Path("enough").touch()
    assert process.wait() == EXIT_CODE
    assert sum(stacks_in("endless").values()) >= 20
