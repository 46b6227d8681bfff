"""Options and small commands that scripts for perf use."""
import json
import re
import signal
import subprocess
from pathlib import Path

import host
import pytest
from generator import Event, Recording
from support import SEAR, addresses, compile_program, need_root, need_sampling, need_tracepoints
from support import perf, record, sample_count, sear, wait_until


def shape(text):
    return re.sub(r" *(0x[0-9a-f]+|\d[\d.,]*)", "N", text)


@pytest.mark.parametrize(
    "words",
    [
        "sched pipe -l 10",
        "sched pipe -T -l 10",
        "sched messaging -g 1 -l 1",
        "syscall basic -l 1000",
        "futex wake -t 2",
        "futex requeue -t 2",
        "-f simple sched pipe -l 10",
    ],
)
def test_bench_prints_what_perf_prints(words, scheduler_alone):
    ours, theirs = (shape(tool("bench", *words.split()).out) for tool in (sear, perf))
    assert ours == theirs != ""


def test_bench_does_the_work_that_it_is_asked_for():
    need_tracepoints()
    words = ["-e", "raw_syscalls:sys_enter", SEAR, "bench", "syscall", "basic", "-l"]
    few, many = (int(sear("stat", "-x,", *words, n).err.split(",")[0]) for n in (1, 50001))
    assert abs(many - few - 50000) < 500
    assert "from 1 on" in sear("bench", "sched", "pipe", "-l", 0, status=129).err
    assert re.search(r"[\d.]+ [MG]B/sec", sear("bench", "mem", "memcpy", "-s", "1MB").out)


@pytest.fixture
def samples(loop):
    at, made = addresses(loop), Recording().load(loop)
    for time, name in enumerate(["hot", "leaf", "hot"], 1):
        made.sample(at[name] + 1, time * 1000, period=time)
    made.write()


def test_data_convert(loop):
    at, made = addresses(loop), Recording().load(loop)
    made.features |= {n: made.text("text") for n in (5, 8, 9)}
    made.features[11] = made.pack("I", 1) + made.text("record")
    for time in 1, 2, 3:
        made.sample(at["hot"], time)
    made.write()
    for tool in sear, perf:
        tool("data", "convert", "--to-json", tool.__name__)
    ours, theirs = (json.loads(Path(name).read_text()) for name in ("sear", "perf"))
    assert ours["samples"] == theirs["samples"] and len(ours["samples"]) == 3
    assert "exists" in sear("data", "convert", "--to-json", "sear", status=1).err


def test_a_filter_that_was_built_for_perf(samples):
    library = compile_program("keeps_one.c", "-shared", "-fPIC")
    words = ["script", "-F", "ip,sym", "--dlfilter", library]
    ours, theirs = (tool(*words, "--dlarg", "hot").out for tool in (sear, perf))
    assert ours == theirs and ours.count("hot+1 line") == 2
    assert str(library) in sear(*words, status=1).err


def test_options_that_tune_perf_are_taken(calls):
    record("--aio", "--threads", "--proc-map-timeout", 900, calls)
    assert sample_count() > 0
    assert re.search(r"--aio.*\s+as always", sear("record", "-h", status=None).out)


def test_a_directory_from_perf_record_threads(calls):
    need_sampling()
    perf("record", "--no-bpf-event", "--threads", "-e", "cpu-clock", "-o", "perf.data", calls)
    assert Path("perf.data").is_dir()
    ours, theirs = (tool("script", "-F", "time,ip").out for tool in (sear, perf))
    assert ours == theirs != ""
    assert "itself" in sear("inject", "-i", "perf.data", "-o", "perf.data/data.9", status=1).err
    assert "itself" in sear("data", "convert", "-f", "--to-json", "perf.data/data", status=1).err
    record("true")
    assert sear("script", "-i", "perf.data.old", "-F", "time,ip").out == ours
    record("true")
    assert Path("perf.data.old").is_file()


def test_a_killed_recording_has_its_formats(background):
    need_tracepoints()
    words = ["record", "--no-buffering", "-e", "sched:sched_process_exec", "-o", "perf.data"]
    process = background(SEAR, *words, "cat", stdin=subprocess.PIPE)
    wait_until(lambda: "filename=" in sear("script", status=None).out)
    process.send_signal(signal.SIGKILL)
    process.wait()
    process.stdin.close()
    assert re.search(r"filename=\S*/cat ", sear("script").out)


def test_an_event_switches_the_output():
    need_tracepoints()
    words = ["-e", "sched:sched_process_exec", "--switch-output-event", "sched:sched_process_fork"]
    said = record(*words, "sh", "-c", "/bin/true; /bin/false; (:); :").err
    files = sorted(Path().glob("perf.data.*"))
    found = [re.findall(r"filename=\S*/(\w+)", sear("script", "-i", each).out) for each in files]
    assert found == [["sh"], ["true"], ["false"], []] and "no samples" not in said


def test_inject_takes_the_other_byte_order(loop):
    made = Recording(Event("cpu-clock"), order=">").load(loop)
    made.sample(addresses(loop)["hot"], 5, period=7)
    made.write("big.data")
    sear("inject", "-b", "-i", "big.data", "-o", "perf.data")
    assert perf("script").out == sear("script", "-i", "big.data").out != ""
    assert "# hostname : test\n" in perf("report", "--header-only").out


def test_stat_report_names_a_pipe():
    need_sampling()
    piped = sear("stat", "record", "-o", "-", "true").stdout
    assert "stats for 'pipe'" in sear("stat", "report", "-i", "-", input=piped).err


@pytest.mark.parametrize("option", ["--per-cluster", "--per-cache"])
def test_stat_report_sums_as_stat_does(option):
    need_root()
    need_sampling()
    words = ["-x,", "-a", "-e", "cs", option]
    live = sear("stat", "record", "-o", "perf.data", *words, "true").err
    again = sear("stat", "report", option).err
    assert [line.split(",")[:3] for line in live.splitlines()] == [
        line.replace(",", "").split()[:3] for line in again.splitlines() if line.startswith("S")
    ]


@pytest.mark.parametrize("key", ["address", "srcline"])
def test_call_graphs_by_line(calls, key):
    record("--call-graph", "fp", calls)
    text = sear("report", "--stdio", "--no-children", "-g", f"graph,0,callee,{key}").out
    lines = Path(__file__).with_name("programs").joinpath("calls.c").read_text().splitlines()
    found = re.findall(r"middle calls.c:(\d+)", text.split("[.] leaf")[1].split("[.]")[0])
    assert found and all("leaf(" in lines[int(number) - 1] for number in found)


def test_counts_through_bpf_are_the_ordinary_ones():
    need_tracepoints()
    if host.bpf_refusal():
        pytest.skip(f"this needs BPF, and {host.bpf_refusal()}")
    words = ["-x,", "-e", "sched:sched_process_fork", "sh", "-c", "for i in 1 2 3; do (:); done"]
    for option in ([], ["--bpf-counters"]):
        assert sear("stat", *option, *words).err.startswith("3,")


def test_descriptors_have_their_paths():
    need_tracepoints()
    for name in "ab":
        Path(name).write_text(name)
    words = ["sh", "-c", "exec 7<a; read x <&7; exec 7<b; read x <&7; true"]
    text = sear("trace", "-e", "read", *words).err
    assert re.findall(r"read\(fd: 0<.*?(\w+)>.* = 1\n", text) == ["a", "b"]
    assert not re.search(r"fd: 0<.*/a>.*", text.partition("b>")[2])


def test_trace_record(calls):
    need_tracepoints()
    sear("trace", "record", "-o", "perf.data", calls)
    assert "exit_group(" in sear("trace", "-i", "perf.data").err
