"""The recorder, on real programs."""
import os
import re
import resource
import shutil
import signal
import subprocess
import time
from collections import defaultdict
from pathlib import Path

import pytest
from comparing import assert_script_equals_perfs
from support import NOBODY, SEAR, need_root, need_sampling, perf, record, rows, run, sample_count
from support import sear, shares, wait_for_work, wait_until

pytestmark = pytest.mark.costly_cases


@pytest.mark.parametrize(
    "line",
    [
        "",
        "--call-graph fp",
        "-z --call-graph fp",
        "-c 500000 -m 16 -k monotonic",
        "-F 999 -d -N --sample-cpu --switch-events",
        "-e cpu-clock:u,page-faults/period=1/u",
        "-e {cpu-clock,page-faults}:Su",
    ],
)
def test_perf_reads_what_we_write(calls, line):
    record(*line.split(), calls)
    assert_script_equals_perfs("--show-task-events", "--show-mmap-events", "--show-switch-events")
    assert re.search(r"\d% +calls +calls +\[\.\] leaf", perf("report", "--stdio").out)
    assert os.stat("perf.data").st_mode & 0o777 == 0o600


@pytest.mark.parametrize("more", [[], ["-z"]])
@pytest.mark.parametrize("output", [["-o", "-"], []], ids=["named", "implied"])
def test_a_pipe_holds_only_the_recording(calls, output, more):
    need_sampling()
    stream = sear("record", "-e", "cpu-clock:u", *output, *more, "sh", "-c", f"echo hi; {calls}")
    assert "hi\n" in stream.err
    for tool in (sear, perf):
        assert "[.] leaf" in tool("report", "--stdio", "-i", "-", input=stream.stdout).out


def test_frame_pointer_stacks(calls):
    record("--call-graph", "fp", calls)
    folded = sear("report", "--no-children", "-g", "folded,callee").out
    assert "leaf;middle;outer;main" in folded and "leaf;recurse;recurse;recurse;main" in folded


def test_dwarf_mode_stores_stack_copies_that_perf_unwinds(threads):
    record("--call-graph", "dwarf,4096", "-F", "500", threads)
    assert "sample_stack_user: 4096" in sear("evlist", "-v").out
    assert re.search(r"hot.*\n.* first_thread", perf("script", "--no-inline").out)


def test_stacks_for_one_event_only(calls):
    record("-e", "cpu-clock/call-graph=fp/,page-faults/call-graph=no/", calls)
    first, second = sear("evlist", "-v").out.splitlines()
    assert "CALLCHAIN" in first and "CALLCHAIN" not in second
    assert_script_equals_perfs()


def test_attaching_to_a_process_and_to_a_thread(spinning):
    tids = spinning.tids
    for option, value, expected in [("-p", spinning.pid, tids), ("-t", tids[1], tids[1:])]:
        record("-e", "cpu-clock:u", option, value, "sleep", 0.3)
        assert set(shares("-s", "tid")) == {f"{tid}:threads" for tid in expected}
        assert shares("-s", "sym") == {"[.] hot": 100}
        assert_script_equals_perfs()


def test_an_attached_recording_ends_with_its_process(spinning, background):
    recorder = start_recording(background, "-p", spinning.pid)
    spinning.kill()
    assert recorder.wait(20) == 0
    assert "was not finished" not in sear("report").err and "[.] hot" in shares("-s", "sym")


@pytest.mark.slow
def test_threads_that_start_during_attaching_are_sampled_once(threads, background):
    for _ in range(12):
        # At this moment the process is starting its two threads.
        process = background(threads, 100)
        record("-p", process.pid, "-F", "1000", "-q", "sleep", 0.3)
        process.kill()
        hot = defaultdict(list)
        for line in sear("script", "-F", "tid,time,sym,ip").out.splitlines():
            if line.endswith(" hot"):
                hot[line.split()[0]].append(float(line.split()[1][:-1]))
        assert len(hot) == 2
        # Halfway between once and twice in each period.
        assert all(len(times) - 1 <= 1.5 * 1000 * (times[-1] - times[0]) for times in hot.values())


@pytest.mark.parametrize("words, cpus", [(["-a"], None), (["-C", "0"], {"000"})])
def test_whole_cpus(threads, words, cpus):
    need_root()
    record(*words, "-F", "200", threads, 0.15)
    assert shares("-s", "comm,sym").get("threads [.] hot") or cpus
    assert cpus in (None, set(shares("-s", "cpu")))
    assert perf("report", "--stdio", "-s", "comm").out.count("%") >= 1


def test_a_delay_leaves_the_start_out(threads):
    before = time.monotonic()
    record("-D", "200", "-k", "mono", "-e", "cpu-clock:u", "sh", "-c", f"exec {threads} 0.4")
    assert float(sear("script", "-F", "time").out.split(":")[0]) >= before + 0.2
    assert next(iter(shares("-s", "comm,sym"))) == "threads [.] hot"


def test_the_clock_can_be_chosen():
    before = time.monotonic()
    record("-k", "CLOCK_MONOTONIC", "-e", "page-faults:u", "-c", "1", "true")
    assert before < float(sear("script", "-F", "time").out.split(":")[0]) < time.monotonic()


@pytest.mark.parametrize("script, status", [("exit 0", 0), ("exit 7", 7), ("kill -SEGV $$", 139)])
def test_the_exit_status_passes_through(script, status):
    assert record("-q", "sh", "-c", script, status=status).err == ""


def test_the_previous_file_is_kept_and_a_typo_costs_nothing():
    Path("perf.data").write_text("precious")
    assert "cannot run no-such-program" in record("no-such-program", status=127).err
    assert Path("perf.data").read_text() == "precious"
    record("true")
    assert Path("perf.data.old").read_text() == "precious"


def test_without_a_pmu_the_timer_stands_in(calls):
    need_sampling()
    done = sear("record", "-o", "perf.data", calls)
    event = sear("evlist").out
    assert ("cpu-clock" in event) == ("cpu-clock" in done.err) == ("cycles" not in event)


def test_without_privilege_only_user_space_is_sampled(calls, open_directory):
    shutil.copy(calls, ".")
    done = run(*NOBODY, "./sear", "record", "-o", "perf.data", "--call-graph", "fp", "./calls")
    assert "only user space" in done.err
    assert "leaf;middle" in sear("report", "-f", "-g", "folded,callee").out
    refusal = run(*NOBODY, "./sear", "record", "-o", "x", "-a", "true", status=1).err
    assert "sysctl kernel.perf_event_paranoid=0" in refusal
    refusal = run(*NOBODY, "./sear", "record", "-o", "x", "-m", "1G", "true", status=1).err
    assert "perf_event_mlock_kb" in refusal


def start_recording(background, *words):
    need_sampling()
    words = ["record", "-e", "cpu-clock:u", "-k", "mono", "-o", "perf.data", *words]
    recorder = background(SEAR, *words, stderr=subprocess.PIPE, text=True)
    wait_until(
        lambda: "SAMPLE events" in sear("report", "--stats", "--skip-empty", status=None).out
    )
    return recorder


@pytest.mark.parametrize("more", [[], ["-z"]])
def test_kill_9_loses_at_most_the_last_second(threads, background, more):
    recorder = start_recording(background, "-F", "100", *more, "-p", background(threads, 30).pid)
    time.sleep(1.2)
    recorder.kill()
    killed_at = time.monotonic()
    recorder.wait()
    done = sear("script", "-F", "time,event,ip,sym")
    assert "was not finished" in done.err and " cpu-clock:u: " in done.out and " hot" in done.out
    assert killed_at - float(done.out.splitlines()[-1].split(":")[0]) < 1
    assert len(perf("script").out.splitlines()) == len(done.out.splitlines())


def test_an_interrupt_finishes_the_file_and_ends_the_workload(threads, background):
    recorder = start_recording(background, threads, 30)
    recorder.send_signal(signal.SIGINT)
    assert recorder.wait(20) == 130
    assert sear("report").err == ""


def test_a_full_disk_leaves_a_file_that_opens(threads):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))

    assert "cannot write to perf.data" in record("-N", threads, 30, status=1, preexec_fn=limit).err
    assert sample_count() > 1000
    assert_script_equals_perfs()


def test_ticks_of_a_late_timer_are_no_loss():
    """Page faults delay the timer of a virtual machine. The ring holds all the samples."""
    need_root()
    assert "lost" not in record("-m", "16M", "-F", 25000, "sh", "-c", "ls; " * 30).err


def test_lost_samples_are_reported(spinning, background):
    recorder = start_recording(background, "-m", "1", "-F", "4000", "-p", spinning.pid)
    recorder.send_signal(signal.SIGSTOP)
    # Each ring holds a page of samples, of at least 32 bytes. Twice what is needed comes.
    room = os.cpu_count() * resource.getpagesize() // 32
    wait_for_work(spinning.pid, 2 * (room + 500) / 4000)
    recorder.send_signal(signal.SIGCONT)
    spinning.kill()
    lost = re.search(r"(\d+) samples \(.*\) were lost", recorder.communicate()[1])[1]
    assert int(lost) > 500
    assert f"Total Lost Samples: {lost}\n" in sear("report").out


def test_binaries_are_cached_unless_told_not_to(calls, monkeypatch):
    monkeypatch.setenv("PERF_BUILDID_DIR", str(Path("cache").resolve()))
    shutil.copy(calls, "copy")
    record("-N", "./copy")
    assert not Path("cache").exists()
    record("./copy")
    os.unlink("copy")
    for tool in (sear, perf):
        words = ["--buildid-dir", Path("cache").resolve(), "report", "--stdio", "-s", "sym"]
        assert rows(tool(*words).out)[0][1] == "[.] leaf"
