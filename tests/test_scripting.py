"""Python scripts, and JSON."""
import json
import os
import re
from pathlib import Path

import pytest
from generator import CONTEXT_USER, Event, Recording
from support import SEAR, addresses, corpus_file, need_root, need_tracepoints, perf, record, run
from support import sear

pytestmark = pytest.mark.costly_cases
INSTALLED = Path("/usr/lib/perf-core/scripts/python")
SHOW = """
import json
def process_event(event):
    del event["attr"]
    event["sample"].pop("id", 0), event["sample"].pop("stream_id", 0), event["sample"].pop("values")
    print(json.dumps(event, sort_keys=True, default=repr))
"""


def script(source, *words, tool=sear, **options):
    Path("mine.py").write_text(source)
    return tool("script", "-s", "mine.py", *words, **options)


@pytest.fixture
def stacked(loop):
    at = addresses(loop)
    recording = Recording(Event(fields="IP TID TIME CALLCHAIN ID STREAM_ID CPU PERIOD"))
    recording.load(loop, 'a "name"\x1b')
    for time in (5, 6):
        recording.sample(at["leaf"], time, chain=[CONTEXT_USER, at["leaf"], at["hot"] + 9, 0x77])
    return recording


def test_the_dictionary_equals_perfs(calls):
    record("--call-graph", "fp", "-e", "cpu-clock:u", "-I", calls)
    ours, theirs = (
        [json.loads(line) for line in script(SHOW, tool=tool).out.splitlines()]
        for tool in (sear, perf)
    )
    assert len(ours) == len(theirs) > 100
    pairs = [
        (a, b)
        for a, b in zip(ours, theirs)
        if a.get("dso") == str(calls) and "@plt" not in a.get("symbol", "@plt")
    ]
    assert len(pairs) > 100
    for own, perfs in pairs:
        assert own.pop("callchain")[0] == perfs.pop("callchain")[0] and own == perfs


def test_branch_stacks_equal_perfs():
    path = corpus_file("branch-4.14.data")
    source = "def process_event(event): print(event['brstack'], event['brstacksym'])"
    ours, theirs = (script(source, "-f", "-i", path, tool=tool).out for tool in (sear, perf))
    assert ours == theirs and "'mispred': False" in ours


def test_the_order_of_calls_arguments_and_ids(stacked):
    stacked.add_with_id(5, stacked.words([7, 100, 101]), pid=1, tid=1, time=7)
    stacked.add_with_id(6, stacked.words([8, 100, 101]), pid=1, tid=1, time=8)
    stacked.add_with_id(14, b"", 0x2000, pid=1, tid=1, time=9)
    stacked.write()
    source = """
import sys
from perf_trace_context import *
def trace_begin(): print("begin", sys.argv)
def trace_end(): print("end")
def throttle(*a): print("throttle", a)
def unthrottle(*a): print("unthrottle", a)
def context_switch(*a): print("switch", a)
def process_event(event):
    file, line, text = perf_sample_srccode(perf_script_context)
    print(event["sample"]["id"], event["sample"]["stream_id"], event["symbol"],
          file[-6:], line > 0, bool(text), len(perf_sample_insn(perf_script_context)) > 0)
"""
    assert script(source, "one", "-x").out.splitlines() == [
        "begin ['mine.py', 'one', '-x']",
        *["100 100 leaf loop.c True True True"] * 2,
        "throttle (7, 100, 101, 0, 1, 1)",
        "unthrottle (8, 100, 101, 0, 1, 1)",
        "switch (9, 0, 1, 1, -1, -1, -1, True, False, 0, -1)",
        "end",
    ]


@pytest.mark.parametrize(
    "source, status, text",
    [
        ("def process_event(event): 1 / 0", 1, 'mine.py", line 1, in process_event'),
        ("def trace_end(): raise KeyError('late')", 1, "KeyError: 'late'"),
        ("def broken(:", 1, "SyntaxError"),
        ("import sys\ndef process_event(event): sys.exit(7)", 7, ""),
        ("perf_db_export_mode = True", 1, "perf_db_export_mode is not supported"),
    ],
)
def test_a_failing_script_fails_the_command(stacked, source, status, text):
    stacked.write()
    done = script(source, status=status)
    assert text in done.err and "sear_host" not in done.err


def test_a_script_with_a_bom_and_crlf(stacked):
    stacked.write()
    assert script("\ufeffdef trace_end():\r\n    print('ok')\r\n").out == "ok\n"


def test_python_is_needed_only_for_scripts(stacked):
    stacked.write()
    assert "python" not in run("ldd", SEAR).out
    without = {**os.environ, "SEAR_LIBPYTHON": "/nowhere/libpython.so"}
    assert "libpython3" in script("", env=without, status=1).err
    assert "there is no script gone.py" in sear("script", "-s", "gone.py", status=1).err


def test_tracepoint_handlers_get_what_perf_gives():
    need_tracepoints()
    record("-e", "sched:sched_switch,raw_syscalls:sys_enter", "sleep", 0.01)
    source = """
import os, sys
sys.path.append(os.environ["PERF_EXEC_PATH"] + "/scripts/python/Perf-Trace-Util/lib/Perf/Trace")
from perf_trace_context import *
from Core import *
def sched__sched_switch(name, context, cpu, s, ns, pid, comm, chain, a, b, c, state, d, e, f, rest):
    print(name, cpu, s, ns, pid, comm, chain, a, b, c, d, e, f, rest["symbol"], common_pc(context),
          common_flags(context), flag_str(name, "prev_state", state))
def trace_unhandled(name, context, fields):
    print(name, fields)
"""
    ours = script(source).out
    assert (
        ours == script(source, tool=perf).out
        and "'args': bytearray(" in ours
        and "__schedule" in ours
    )
    sear("script", "-g", "python")
    assert "prev_comm=sleep, prev_pid=" in sear("script", "-s", "perf-script.py").out
    assert "exists already" in sear("script", "-g", "python", status=1).err
    fields = [json.loads(line)["fields"] for line in sear("script", "--json").out.splitlines()]
    assert {len(each["args"]) for each in fields if "args" in each} == {6}
    assert any(each.get("prev_comm") == "sleep" for each in fields)


@pytest.mark.parametrize(
    "name, words",
    [
        ("stackcollapse", "--call-graph fp --kernel-callchains -e cpu-clock:k"),
        ("syscall-counts", "-e raw_syscalls:sys_enter"),
        ("syscall-counts-by-pid", "-e raw_syscalls:sys_enter"),
        ("failed-syscalls-by-pid", "-e raw_syscalls:sys_exit"),
        ("check-perf-trace", "-e sched:sched_process_exec,sched:sched_process_exit"),
        ("mem-phys-addr", "--phys-data -d -e page-faults -c 1"),
    ],
)
def test_debians_scripts_print_what_they_print_under_perf(name, words):
    need_tracepoints()
    if not (INSTALLED / f"{name}.py").exists():
        pytest.skip("perf's scripts are not installed")
    record(*words.split(), "ls", "-R", "/usr/include", "/missing", status=2)
    ours, theirs = (tool("script", "-s", INSTALLED / f"{name}.py") for tool in (sear, perf))
    assert re.search(r"\d+%?$", ours.out, re.M)
    # perf's helper asks for a package on standard output.
    assert ours.out == re.sub(r"(?s)^Install the audit.*?etc\.\n\n", "", theirs.out)
    assert f"  {name} " in sear("script", "-l").out
    assert sear("script", "report", name).out == ours.out


@pytest.mark.parametrize("words", [["-a"], ["-a", "-A"]])
def test_counts_reach_the_stat_handlers(words):
    need_root()
    sear("stat", "record", "-o", "perf.data", *words, "-e", "cs:u,cpu-clock", "sleep", 0.01)
    source = "stat__interval = stat__cs_u = globals()['stat__cpu-clock'] = print"
    assert script(source).out == script(source, tool=perf).out != ""
    assert sear("script").out.split() == perf("script").out.split()


def test_json_has_one_object_for_each_sample(stacked, loop):
    stacked.write()
    first, second = map(json.loads, sear("script", "--json", "-F", "+srcline").out.splitlines())
    assert (first["time"], second["time"], first["comm"]) == (5, 6, 'a "name"\\x1b')
    assert (first["ip"], first["dso"]) == (hex(addresses(loop)["leaf"]), str(loop))
    assert [frame["symbol"] for frame in first["callchain"]] == ["leaf", "hot", None]
    assert first["file"].endswith("loop.c") and first["callchain"][1]["symoff"] == 9
    assert not sear("script", "--json", "-S", "hot").out
