"""Marked calls, locks and wakers, and the kernel's locks."""
import json
import os
import re
from pathlib import Path

import pytest
from generator import Recording
from marked_calls import write_calls
from named_stacks import MS
from support import NOBODY, SEAR, addresses, compile_program, need_tracepoints, perf, record, rows
from support import run, sear, task_fields, wait_until


@pytest.fixture
def program():
    return compile_program("requests.cpp", "-no-pie", compiler="g++")


@pytest.fixture
def probes():
    need_tracepoints()
    if not Path("/sys/bus/event_source/devices/uprobe").exists():
        pytest.skip("this kernel has no uprobes")


@pytest.fixture
def wakers():
    need_tracepoints()
    if os.stat("/proc/self/ns/pid").st_ino != 0xEFFFFFFC:
        pytest.skip("this needs the machine's own process ids")


def wall(*words):
    return sear("record", "-o", "perf.data", "--wall", *words)


def times(*words):
    """Nanoseconds by stack."""
    text = sear("export", "-f", "--format=folded", *words).out
    return {stack: int(period) for stack, period in re.findall(r"(?m)^(.*) (\d+)$", text)}


def under(function, *words):
    return sum(time for stack, time in times(*words).items() if function in stack.split(";"))


def keys(names):
    report = sear("report", "-f", "--no-children", "-g", "none", "-F", f"overhead,period,{names}")
    return {row[2:]: int(row[1]) for row in rows(report.out)}


def test_lengths_choose_what_a_thread_did_inside(program):
    write_calls(program)
    assert sum(times("--slower-than", "41ms").values()) == 41 * MS
    assert under("lookup", "--slower-than", "2ms") == 40 * MS
    assert sum(times("--faster-than", "41MS").values()) == 9 * MS
    assert len(sear("script", "-G", "--slower-than", "2ms").out.splitlines()) == 2
    assert "no call of handle" in sear("report", "--slower-than", "1s", status=1).err
    assert "with its unit" in sear("report", "--slower-than", "10", status=129).err


def test_the_lengths_are_listed(program):
    write_calls(program)
    text = sear("report", "--spans").out
    assert text.startswith("handle: 10 calls, 50ms in all\n")
    assert re.search(r"\n +5ms +1ms +1ms +1ms +41ms +41ms +41ms\n", text)
    assert re.search(r"\n +1ms +2ms +9  #+\n", text) and re.search(r"\n +20ms +50ms +1  #", text)
    options = re.search(r"41ms  (--.*)", text)[1].split()
    assert sum(times(*options).values()) == 41 * MS


def test_the_summary_says_how_slow_calls_differ(program):
    write_calls(program)
    text = " ".join(sear("summary").out.split())
    assert "1 took 2ms or more: on average 40ms longer than the rest, with +40ms blocked in" in text
    assert "sear summary --slower-than 2ms" in text
    calls = json.loads(sear("summary", "--json", "--slower-than", "5ms").out)["calls"]
    difference = {"function": "lookup", "state": "blocked", "usual_ns": 0, "slow_ns": 40 * MS}
    assert (calls["count"], calls["slow_count"], calls["differences"]) == (10, 1, [difference])


def test_a_wait_is_clipped_to_the_time(program):
    write_calls(program)
    assert sum(times("--time", "1.100,1.105").values()) == 5 * MS
    assert sum(times("--time", "1.125,2 1.100,1.105 1.102,1.107").values()) == 13 * MS
    assert sear("script", "-G", "-F", "period", "--time", "1.100,1.105").out.split() == ["5000000"]


def calls_of(function, program):
    said = record("--span", function, program).err
    text = sear("report", "--spans").out
    lengths = [float(b) - float(a) for a, b in re.findall(r"--time (\S+),(\S+)", text)]
    return lengths, said


@pytest.mark.parametrize("function", ["jumps_on", "shop::sells", "shop:start,shop:done"])
def test_a_call_lasts_to_its_real_end(function, program, probes):
    (length,), said = calls_of(function, program)
    assert length >= 0.02 and "calls of" not in said


def test_calls_that_end_in_other_ways(program, probes):
    assert len(calls_of("recurses", program)[0]) == 5
    assert len(calls_of("yields", program)[0]) == 2
    lengths, said = calls_of("jumps_to_escape", program)
    assert not lengths and "and are left out: 1." in said
    lengths, said = calls_of("throws", program)
    assert len(lengths) == 2 and "and are left out: 2." in said
    assert "end in a jump to other code" in calls_of("jumps_away", program)[1]
    libc = run("gcc", "-print-file-name=libc.so.6").out.strip()
    assert "one of several functions" in record("--span", f"memcpy@{libc}", program, status=1).err
    assert "Did you mean handle?" in record("--span", "hadle", program, status=1).err
    assert "USDT probe shop:end" in record("--span", "shop:start,shop:end", program, status=1).err


def test_a_slow_call_its_lock_and_its_waker(program, probes, wakers):
    wall("--span", "handle", program, "lock")
    assert sear("report", "--spans").out.startswith("handle: 20 calls")
    assert under("lookup", "--slower-than", "50ms", "--state", "blocked") >= 50 * MS
    assert keys("lock,waker")["table_lock", "flush"] >= 50 * MS
    assert keys("state,waker")["blocked", "[timer or device]"] >= 50 * MS
    joined = r".*;main;handle;lookup;.*;\[woken by\];.*;janitor;flush;.*unlock.*"
    assert any(re.fullmatch(joined, stack) for stack in times("--wakers"))
    assert sum(times("--wakers").values()) == sum(times().values())
    assert "] lookup" in perf("report", "--stdio", "-g", "none").out


@pytest.mark.parametrize("flag", ["-fomit-frame-pointer", "-fno-omit-frame-pointer"])
def test_stacks_stay_whole_within_the_probes(flag, probes):
    program = compile_program("requests.cpp", flag, compiler="g++")
    record(
        "-g", "-e", "cpu-clock", "-F", "4000", "-m", "16M", "--span", "recurses", program, "often"
    )
    trapped = [stack for stack in times() if re.search(r"exc_int3|exc_debug", stack)]
    assert trapped and all(
        re.search(r";_start;.*;main;(recurses;){0,4}asm_", each) for each in trapped
    )
    assert "[uprobes]" not in sear("script").out


def test_the_kernels_page_for_probes_is_not_called_a_missing_file():
    recording = Recording()
    recording.mmap(1, 0x1000, 0x1000, "[uprobes]")
    recording.sample(0x1080, 5)
    recording.write()
    assert "That time is the cost of probes" in sear("report").err


def test_a_waker_in_another_process(program, wakers):
    wall(program, "pipe")
    stacks = times("--wakers")
    assert any(re.search(r";listens;.*;\[woken by\];.*;main;answers;", each) for each in stacks)
    assert ("[exit]",) in keys("waker")
    record("true")
    assert "Record with --wall" in sear("report", "-s", "waker", status=1).err


def test_the_end_of_a_process_wakes_its_threads(program, wakers):
    wall(program, "leave")
    assert keys("waker")["[exit]",] >= 50 * MS and ("_start",) not in keys("waker")


def test_an_ordinary_user_gets_the_lock(open_directory, program):
    run(*NOBODY, "./sear", "record", "-o", "perf.data", "--wall", program, "lock")
    assert all(key[1] in ("[none]", "[not seen]") for key in keys("lock,waker"))
    assert (("table_lock",) in keys("lock")) == bool(under("lookup", "--state", "blocked"))
    said = run(*NOBODY, "./sear", "record", "--span", "handle", program, status=1).err
    assert "needs root" in said


def test_no_probe_outlives_a_killed_recorder(program, probes, background):
    process, address = background(program, "stay"), addresses(program)["handle"]

    def code():
        with open(f"/proc/{process.pid}/mem", "rb", buffering=0) as memory:
            return os.pread(memory.fileno(), 4, address)

    wait_until(lambda: task_fields(process.pid)[0] == "S")
    before = code()
    recorder = background(SEAR, "record", "-o", "a", "--span", "handle", "-p", process.pid)
    wait_until(lambda: code() != before)
    recorder.kill()
    wait_until(lambda: code() == before)


def test_wall_with_further_events(program):
    record("--wall", "-e", "page-faults", "-c", "100000", program)
    assert re.fullmatch(r"wall-clock\S*\npage-faults\S*\n", sear("evlist").out)
    record("--wall", "-e", "page-faults/period=1/", program)
    assert under("naps") >= 30 * MS and under("_dl_start", "-e", "page-faults/period=1/") > 5


def test_trace_shows_stacks(program):
    need_tracepoints()
    text = sear("trace", "--call-graph", "dwarf", "-e", "clock_nanosleep", program).err
    assert re.search(r"= 0\n(?: {39}.*\n)* {39}naps \(.*\n {39}shop::sells \(.*\n {39}main ", text)


def test_the_kernels_locks_are_as_in_perf(program):
    need_tracepoints()
    sear("lock", "record", "-o", "perf.data", program, "maps")
    for words in ("report", "report -F wait_min -k wait_max", "contention -E 0"):
        ours, theirs = sear("lock", *words.split()).out, perf("lock", *words.split()).err
        assert set(ours.splitlines()) <= set(theirs.splitlines())
    ends = sear("script", "-G").out.count("contention_end")
    for words, column in (("report -q", 1), ("contention -q", 0), ("contention -q -t", 0)):
        lines = sear("lock", *words.split()).out.splitlines()
        assert sum(int(line.split()[column]) for line in lines) == ends
    assert "is not a figure" in sear("lock", "report", "-k", "most", status=129).err
