"""The less usual options of record, stat, report and script, each by its effect."""
import os
import re

import pytest
from generator import CONTEXT_USER, Event, Recording
from machines import add_pmu, fake
from support import (
    USER_ID,
    addresses,
    compile_program,
    need_root,
    need_sampling,
    need_tracepoints,
    perf,
    record,
    rows,
    run,
    sample_count,
    sear,
    shares,
    wait_until,
)

pytestmark = pytest.mark.costly_cases


@pytest.mark.parametrize(
    "words, present, absent",
    [
        ("--all-user", "exclude_kernel: 1", "exclude_user"),
        (
            "--call-graph fp --user-callchains",
            "exclude_callchain_kernel: 1",
            "exclude_callchain_user",
        ),
        ("-g --kernel-callchains", "exclude_callchain_user: 1", "sample_stack_user"),
        ("--intr-regs=ax,sp", "sample_regs_intr: 0x81", "sample_regs_user"),
        ("--user-regs=ip", "sample_regs_user: 0x100", "sample_regs_intr"),
        ("-R --transaction", "RAW|TRANSACTION", "CALLCHAIN"),
        ("--running-time", "TOTAL_TIME_ENABLED|TOTAL_TIME_RUNNING", "inherit_stat"),
        ("--no-bpf-event", "ksymbol: 1", "bpf_event"),
        ("--per-thread", "enable_on_exec: 1", "inherit"),
    ],
)
def test_what_record_asks_of_the_kernel(calls, words, present, absent):
    need_root()
    record(*words.split(), calls)
    attr = sear("evlist", "-v").out
    assert present in attr and absent not in attr
    assert len(perf("script", "-G").out.splitlines()) == sample_count() > 0


def test_counts_of_threads_without_samples(threads):
    record("-s", "-n", threads, 0.05)
    assert sample_count() == 0 and re.search(r"READ events: +[1-9]", sear("report", "--stats").out)


def test_buffers_by_thread_when_attached(spinning):
    record("--per-thread", "-e", "cpu-clock:u", "-p", spinning.pid, "sleep", 0.3)
    assert len(shares("-s", "tid")) == 2 and shares("-s", "sym") == {"[.] hot": 100}


@pytest.mark.parametrize("what, mapped, named", [("no", 0, 0), ("task", 0, 1), ("mmap", 1, 1)])
def test_what_is_told_of_a_running_process(threads, spinning, what, mapped, named):
    record("--synth", what, "-p", spinning.pid, "sleep", 0.1)
    text = sear("script", "--show-task-events", "--show-mmap-events").out
    assert (f"{threads}\n" in text, "COMM: threads" in text) == (mapped, named)


def test_a_users_processes(threads, background, open_directory):
    program = compile_program("threads.c")
    pid = background("setpriv", f"--reuid={USER_ID}", program, 30).pid
    wait_until(lambda: len(os.listdir(f"/proc/{pid}/task")) == 3)
    record("-u", USER_ID, "sleep", 0.2)
    assert set(shares("-s", "comm")) == {"threads"}


def test_namespaces_and_cgroups(threads):
    need_root()
    record("--namespaces", "--all-cgroups", "-a", "-F", 100, "sleep", 0.1)
    text = sear("script", "--show-namespace-events", "--show-cgroup-events").out
    assert f"{os.stat('/proc/self/ns/net').st_ino:#x}" in text
    if "cgroup2" in open("/proc/mounts").read():
        assert re.search(r"PERF_RECORD_CGROUP cgroup: \d+ /\n", text)
        record("-a", "-F", 100, "-G", "/", threads, 0.2)
        assert "threads" in shares("-s", "comm")


def test_groups_names_and_build_ids(calls):
    record("--dry-run", calls)
    assert not os.listdir()
    record(
        "--group",
        "-e",
        "cpu-clock,faults",
        "--timestamp-filename",
        "--buildid-all",
        "--no-timestamp-boundary",
        "sh",
        "-c",
        ":",
    )
    (name,) = os.listdir()
    assert (
        re.fullmatch(r"perf\.data\.\d{16}", name)
        and "[vdso]" in sear("buildid-list", "-i", name).out
    )
    header = sear("report", "--header-only", "-i", name).out
    assert "group: {cpu-clock" in header and "time of first sample" not in header


def test_the_recorder_goes_first_and_the_workload_does_not():
    need_root()
    if os.nice(0) or run("nice", "-n", -20, "nice").out != "-20\n":
        pytest.skip("priorities cannot be raised from 0 here")
    assert record("sh", "-c", "nice; cut -d' ' -f19 /proc/$PPID/stat").out.split() == ["0", "-20"]


def test_real_time_priority_is_sears_own():
    need_root()
    if run("chrt", "--fifo", 3, "true", status=None).returncode:
        pytest.skip("this sandbox allows no real-time priority")
    done = record("-r", 3, "--no-buffering", "sh", "-c", "chrt -p $PPID; chrt -p $$")
    assert re.findall(r"SCHED_\w+", done.out) == ["SCHED_FIFO", "SCHED_OTHER"]


def test_intervals_with_a_summary():
    need_sampling()
    words = ["stat", "-x,", "-e", "page-faults:u", "-I", 30, "--summary", "--sync", "--group"]
    *intervals, total = (line.split(",") for line in sear(*words, "sleep", 0.1).err.splitlines())
    assert total[0].strip() == "summary"
    assert int(total[1]) == sum(int(line[1]) for line in intervals if line[1].isdigit()) > 0
    assert "summary" not in sear(*words, "--no-csv-summary", "true").err
    assert "\x1b[2J" in sear("stat", "-I", 10, "--interval-clear", "sleep", 0.03).err


def test_one_kind_of_core():
    need_sampling()
    add_pmu("cpu_core", 4, cpus="0")
    add_pmu("cpu_atom", 10, cpus="1")
    text = sear("stat", "--cputype", "atom", "-e", "cycles", "true", env=fake()).err
    assert "cpu_atom/cycles/" in text and "cpu_core" not in text


@pytest.fixture
def switched(loop):
    at = addresses(loop)
    fields = "IP TID TIME CALLCHAIN IDENTIFIER PERIOD"
    recording = Recording(Event("work", fields), Event("on", fields), Event("off", fields)).load(
        loop
    )
    recording.fork(2, 1)
    for time, event in enumerate([0, 1, 0, 0, 2, 0, 1, 0], 1):
        chain = [CONTEXT_USER, at["leaf"] + time, at["hot"] + 1, at["main"] + 1]
        recording.sample(chain[1], time, event=event, chain=chain)
    recording.write()
    return at


@pytest.mark.parametrize(
    "words, times",
    [
        ("--switch-on on --switch-off off", "348"),
        ("--switch-on on --switch-off off --show-on-off-events", "234578"),
    ],
)
def test_samples_between_two_events(switched, words, times):
    for tool in (sear, perf):
        assert (
            "".join(re.findall(r"(\d):", tool("script", "--ns", "-F", "time", *words.split()).out))
            == times
        )
    assert sum(
        int(row[1]) for row in rows(sear("report", "--no-children", "-n", *words.split()).out)
    ) == len(times)


def test_an_event_that_ends_the_samples_for_good(switched):
    lines = sear("script", "--ns", "-F", "time", "--switch-off", "off").out
    assert re.findall(r"(\d):", lines) == list("1234")


def test_callees_stack_ends_and_ranges(switched):
    assert set(shares("-s", "sym", "--ignore-callees", "^ho")) == {"[.] hot"}
    assert "main" not in sear("script", "--stop-bt", "hot").out
    assert (
        sear("script", "-G", "-S", hex(switched["leaf"] + 2), "--addr-range", 3).out.count("\n")
        == 3
    )


def test_other_views_of_the_records(switched):
    for words in (["report", "--tasks"], ["script", "-L", "-G"]):
        assert sear(*words).out == perf(*words).out
    assert re.search(r"400000-500000 r-xp 00000000 /.*loop", sear("report", "--mmaps").out)
    assert "Misordered timestamps: 0" in sear("script", "-d").err
    for words in (["annotate", "-D"], ["script", "--dump-unsorted-raw-trace"]):
        assert sear(*words).out.count("PERF_RECORD_SAMPLE") == 8
    assert not sear("script", "-G", "--per-event-dump").out
    assert open("perf.data.on.dump").read().count("\n") == 2


def test_a_socket():
    recording = Recording(Event(fields="IP TID TIME CPU"))
    recording.features[7] = recording.pack("II", 2, 2)
    lists = recording.pack("I", 1) + recording.text("0-1")
    recording.features[13] = lists * 2 + recording.pack("4I", 0, 0, 0, 1)
    for cpu in (0, 1, 1):
        recording.sample(5, 5, cpu=cpu)
    recording.write()
    assert rows(sear("report", "-n", "-s", "cpu", "--socket-filter", 1).out) == [
        ("100.00%", "2", "001")
    ]


def test_raw_fields_of_a_tracepoint():
    need_tracepoints()
    record("-e", "sched:sched_switch", "sleep", 0.01)
    assert re.search(r"prev_state=1 ", sear("report", "--raw-trace").out)
