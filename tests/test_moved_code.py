"""Code that a program has moved onto anonymous memory keeps its binary's names and tables."""
import signal
import subprocess

import pytest
from generator import Recording
from support import (
    SEAR,
    addresses,
    compile_program,
    need_sampling,
    perf,
    record,
    rows,
    run,
    sear,
    while_working,
)
from support import shares, wait_until
from test_stacks import START, assert_stacks, record_stacks

pytestmark = pytest.mark.costly_cases
PARTS = ["start", "middle", "end", "whole"]
PERF_RECORD = ["record", "-N", "-o", "perf.data", "-e", "cpu-clock:u", "--user-callchains"]
PERF_RECORD += ["--no-bpf-event"]
FOREVER = 10000


def build(*flags, linked=False):
    library = compile_program("moved_library.c", "-shared", "-fPIC", *flags, output="libmoved.so")
    return compile_program("mover.c", *["-Wl,--no-as-needed", library] * linked), library


def attach_to(background, *words):
    process = background(*words, FOREVER, stdout=subprocess.PIPE)
    with process.stdout:
        assert process.stdout.readline() == b"ready\n"
    return process.pid


def hottest(*words):
    return max((found := shares("-s", "dso,sym", *words)), key=found.get)


@pytest.mark.parametrize("flags", [[], ["-static"]])
def test_a_program_that_moves_its_own_code(flags):
    record_stacks(compile_program("remapped_text.c", *flags))
    assert_stacks("hot main" + START)
    assert hottest() == "remapped_text [.] hot"


def test_when_data_mappings_are_recorded_too():
    record("-d", compile_program("remapped_text.c"))
    assert hottest() == "remapped_text [.] hot"


@pytest.mark.parametrize("part", PARTS)
def test_a_library(part):
    record_stacks(*build(linked=True), part, 1)
    assert_stacks("hot entry main" + START)


def test_a_library_that_was_opened_later(background):
    """The process is asked whether it still has the library, so it must outlive the question."""
    need_sampling()
    words = [SEAR, "record", "-g", "-e", "cpu-clock:u", "-o", "perf.data", *build(), "middle"]
    recorder = background(*words, FOREVER, stdout=subprocess.PIPE)
    try:
        assert recorder.stdout.readline() == b"ready\n"
        wait_until(lambda: sear("script", "-F", "ip,sym", status=None).out.count(" hot") > 20)
    finally:
        recorder.send_signal(signal.SIGINT)
        recorder.communicate()
    assert_stacks("hot entry main" + START)


@pytest.mark.parametrize("flags", ["", "-Wl,-z,noseparate-code", "-fuse-ld=lld"])
@pytest.mark.parametrize("part", PARTS)
def test_attaching(background, part, flags):
    if "lld" in flags and run("gcc", flags, "-Wl,--version", status=None).returncode:
        pytest.skip("lld is not installed")
    pid = attach_to(background, *build(*flags.split()), part)
    record_stacks("-p", pid, *while_working(pid, 0.1))
    assert_stacks("hot entry main" + START)


def test_top(background):
    need_sampling()
    mover, library = build()
    process = background(mover, library, "whole", 8, stdout=subprocess.PIPE)
    with process.stdout:
        process.stdout.readline()
    text = sear("top", "--stdio", "-e", "cpu-clock:u", "-d", "0.2", "-p", process.pid).out
    assert rows(text.split("PerfTop:")[-1])[0][1:] == ("libmoved.so", "[.] hot")


def test_what_perf_has_recorded():
    need_sampling()
    perf(*PERF_RECORD, "--call-graph", "dwarf", "-F", "500", compile_program("remapped_text.c"))
    assert_stacks("hot main" + START)
    perf(*PERF_RECORD, *build(linked=True), "whole", 1)
    assert hottest() == "libmoved.so [.] hot"


@pytest.mark.parametrize("part", ["start", "middle", "end"])
def test_what_perf_has_attached_to(background, part):
    need_sampling()
    pid = attach_to(background, *build(), part)
    perf(*PERF_RECORD, "-p", pid, *while_working(pid, 0.1))
    assert hottest() == "libmoved.so [.] hot"


def test_generated_code_in_the_place_of_a_closed_library(background):
    words = [*build(), "closed"]
    record_stacks(*words, 1)
    assert hottest().startswith("[JIT]")
    pid = attach_to(background, *words)
    record_stacks("-p", pid, *while_working(pid, 0.1))
    assert hottest().startswith("[JIT]")
    perf(*PERF_RECORD, *words, 1)
    assert hottest().startswith("[JIT]")


@pytest.mark.parametrize("path", ["//anon", "/anon_hugepage (deleted)"])
@pytest.mark.parametrize("history", ["none", "fork", "exec", "fork and exec"])
def test_the_code_of_the_previous_program_is_not_kept(loop, path, history):
    hot, pid = addresses(loop)["hot"], 2 if "fork" in history else 1
    recording = Recording()
    recording.comm(1, "loop", execs=True)
    recording.mmap(1, 0x400000, 0x100000, loop, time=1)
    if "fork" in history:
        recording.fork(2, 1, time=2)
    if "exec" in history:
        recording.comm(pid, "other", time=3, execs=True)
    recording.mmap(pid, 0x400000, 0x200000, path, offset=0x400000 * (path == "//anon"), time=4)
    recording.sample(hot, 5, pid=pid)
    recording.sample(0x5F0000, 6, pid=pid)
    recording.write()
    names = sear("script", "-F", "sym,dso,ip").out.splitlines()
    assert [f"perf-{pid}.map" in line for line in names] == ["exec" in history, True]
    assert (" hot " in names[0]) == ("exec" not in history)
