"""`record --alloc`. With an interval of one byte every call is a sample, so sums are exact."""
import collections
import ctypes.util
import json
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest
from support import NOBODY, SEAR, compile_program, need, need_watchpoints, perf, run, sear
from support import need_root, task_fields, wait_until
from test_deep_stacks import need_bpf

pytestmark = pytest.mark.costly_cases
KEPT = {
    "by_malloc": 1000,
    "by_calloc": 2000,
    "by_memalign": 3000,
    "by_aligned_alloc": 4096,
    "by_valloc": 5000,
    "by_posix_memalign": 6000,
    "by_realloc": 700000,
    "not_grown": 800,
}
ALL = {**KEPT, "to_be_grown": 600, "is_freed": 900}
KEPT_BY_NEW = {
    "kept_one": 1000,
    "kept_array": 2000,
    "kept_nothrow": 3000,
    "kept_aligned": 4096,
    "kept_aligned_array": 5120,
}
ALL_BY_NEW = {**KEPT_BY_NEW, "freed_one": 1000, "freed_array": 2000, "freed_aligned": 4096}
ALLOCATORS = pytest.mark.parametrize("allocator", ["c", "jemalloc", "tcmalloc_minimal"])


@pytest.fixture(autouse=True)
def watchpoints():
    need_watchpoints()


def linked_with(allocator):
    name = ctypes.util.find_library(allocator)
    if not name:
        pytest.skip(f"{allocator} is not installed")
    return ["-Wl,--no-as-needed", f"-l:{name}"]


def record(*command, interval=1, path="perf.data", **options):
    return sear("record", f"--alloc={interval}", "-o", path, *command, **options)


def stacks(event, path="perf.data"):
    """The weight of each stack, which starts with the command."""
    words = ["export", "-f", "-i", path, "-e", event, "--format", "folded", "-o", "-"]
    found = re.findall(r"(?m)^(.*) (\d+)$", sear(*words).out)
    return {stack: int(weight) for stack, weight in found}


def weights(event, names, path="perf.data"):
    """For those of the functions that are in a stack."""
    sums = collections.Counter()
    for stack, weight in stacks(event, path).items():
        for name in set(stack.split(";")) & set(names):
            sums[name] += weight
    return dict(sums)


@ALLOCATORS
def test_the_malloc_family(allocator):
    record(compile_program("allocators.c", *linked_with(allocator)), "family")
    assert weights("alloc-bytes", [*ALL, "fails"]) == ALL
    assert weights("alloc-count", ALL) == dict.fromkeys(ALL, 1)
    assert weights("live-bytes", ALL) == KEPT
    whole = r"allocators;_start;.*;main;family;by_calloc"
    assert any(re.fullmatch(whole, stack) for stack in stacks("live-bytes"))


@ALLOCATORS
def test_new_and_delete(allocator):
    record(compile_program("allocators.cpp", *linked_with(allocator), compiler="g++"))
    assert weights("alloc-bytes", ALL_BY_NEW) == ALL_BY_NEW
    assert weights("live-bytes", ALL_BY_NEW) == KEPT_BY_NEW
    assert not any("sear" in stack or "from_malloc" in stack for stack in stacks("alloc-bytes"))


def host_of_plugins():
    Path("host.c").write_text(
        "#include <dlfcn.h>\nint main(int n, char **words) {"
        ' return ((int (*)(void))dlsym(dlopen(words[1], RTLD_NOW), "work"))(); }'
    )
    return compile_program(Path("host.c").resolve())


def test_a_c_program_loads_cpp_later():
    record(host_of_plugins(), compile_program("allocators.cpp", "-shared", "-fPIC", compiler="g++"))
    assert weights("alloc-bytes", ALL_BY_NEW) == ALL_BY_NEW
    assert weights("live-bytes", ALL_BY_NEW) == KEPT_BY_NEW


def test_a_plugin_keeps_its_own_new():
    Path("pool.cpp").write_text(
        "static int pool[9];\nvoid *operator new(unsigned long) { return pool; }\n"
        'extern "C" int work() { int *volatile got = new int; return got == pool ? 0 : 1; }'
    )
    plugin = compile_program(Path("pool.cpp").resolve(), "-O0", "-shared", "-fPIC", compiler="g++")
    record(host_of_plugins(), plugin)


def test_the_library_is_small_enough_to_be_locked():
    sizes = (
        int(re.search(r"VmSize:\s+(\d+)", done.out)[1])
        for done in (record("cat", "/proc/self/status"), run("cat", "/proc/self/status"))
    )
    assert next(sizes) - next(sizes) < 1024


def test_rust(rustc):
    Path("rusty.rs").write_text(
        "#[inline(never)] #[no_mangle] fn leaks() {"
        " std::mem::forget(std::hint::black_box(vec![1u8; 70000])); }\n"
        "#[inline(never)] #[no_mangle] fn drops() { std::hint::black_box(vec![0u8; 50000]); }\n"
        "fn main() { leaks(); drops(); }"
    )
    run("rustc", "-O", "rusty.rs")
    record("./rusty")
    assert weights("alloc-bytes", ["leaks", "drops"]) == {"leaks": 70000, "drops": 50000}
    assert weights("live-bytes", ["leaks", "drops"]) == {"leaks": 70000}


def test_threads_forks_and_execs():
    # Both lie at one address, so the peak's stack has its names only if the reader is told again.
    program = compile_program("allocators.c", "-no-pie")
    compile_program("allocators.c", "-no-pie", "-O0", output="other")
    record(program, "relatives")
    names = ["holds", "in_thread", "before_fork", "in_child", "before_exec", "by_malloc"]
    live = {"in_thread": 5200, "before_fork": 1200, "in_child": 1100, "by_malloc": 1000}
    assert weights("alloc-bytes", names) == {**live, "holds": 100000, "before_exec": 5000000}
    assert weights("live-bytes", names) == live
    peak = {"in_thread": 5200, "before_fork": 1200, "before_exec": 5000000}
    assert weights("peak-bytes", names) == peak
    assert weights("peak-bytes", ["other"]) == {}
    theirs = perf("script", "-F", "comm,event,period,ip,sym").out
    assert re.search(r"allocators +5000000 +peak-bytes: *\n\s+\w+ before_exec\n", theirs)


def test_a_killed_program_has_its_live_blocks():
    record(compile_program("allocators.c"), "killed", status=128 + signal.SIGKILL)
    assert weights("live-bytes", ALL) == {"by_malloc": 1000}


def test_the_peak():
    record(compile_program("allocators.c"), "peak")
    names = ["holds", "churns", "by_malloc"]
    assert weights("peak-bytes", names) == {"holds": 50000000}
    assert weights("live-bytes", names) == {"by_malloc": 1000}
    sear("export", "-o", "page.html")
    data = json.loads(re.search(r'id="data".*\n(.*)', Path("page.html").read_text())[1])
    top = data["heap"].index(max(data["heap"]))
    assert 50000000 <= data["heap"][top] < 50100000 and min(data["heap"][top:]) < 100000


def test_estimates_have_no_bias():
    interval, each = 32768, 40000000
    record(compile_program("allocators.c"), "sizes", interval="32K")
    names = ["tiny", "middling", "huge"]
    found, counts = weights("alloc-bytes", names), weights("alloc-count", names)
    error = 5 * (interval / each) ** 0.5
    assert (found["huge"], counts["huge"]) == (each, 2)
    for name, calls in (("tiny", 5000000), ("middling", 1000)):
        assert found[name] == pytest.approx(each, rel=error)
        assert counts[name] == pytest.approx(calls, rel=error)


@pytest.mark.parametrize("pages", [128, pytest.param(8, marks=pytest.mark.slow)])
def test_an_ordinary_user_loses_nothing_in_a_flood(pages, open_directory):
    program = compile_program("allocators.c")
    words = ["record", "--alloc=1", "-m", pages, "-o", "perf.data", program, "flood"]
    said = run(*NOBODY, "./sear", *words).err
    assert "lost" not in said
    assert weights("peak-bytes", ["holds"]) == {"holds": 2000000}
    assert "no sampled block was live" in sear("summary", "-f", "-e", "live-bytes", status=1).err


@pytest.mark.slow
def test_the_program_outlives_a_killed_recorder(background, monkeypatch):
    monkeypatch.setenv("TMPDIR", os.getcwd())
    script = f"echo ready; read go; {compile_program('allocators.c')} flood; echo done"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    recorder = background(SEAR, "record", "--alloc=1", "-o", "a", "sh", "-c", script, **pipes)
    assert recorder.stdout.readline() == "ready\n"
    recorder.kill()
    wait_until(lambda: recorder.poll() is not None)
    print(file=recorder.stdin, flush=True)
    assert recorder.stdout.readline() == "done\n"


@pytest.mark.parametrize("user", ["root", "ordinary"])
def test_python_frames(user, open_directory):
    need("python3")
    Path("grow.py").write_text(
        "import time\ndef grows(): return bytearray(30000000)\n"
        "def main():\n    time.sleep(0.3)\n    kept = grows()\n    time.sleep(0.1)\nmain()"
    )
    words = ["./sear", "record", "--alloc", "-o", "perf.data", "/usr/bin/python3", "grow.py"]
    said = run(*(NOBODY if user == "ordinary" else []), *words).err
    assert "PYTHONMALLOC=malloc" in said
    stack, weight = max(stacks("peak-bytes").items(), key=lambda item: item[1])
    assert weight == 30000001 and re.search(r"<module>;main;grows\b", stack)


def test_units_and_advice():
    program = compile_program("allocators.c")
    text = sear("run", "--alloc=1", program, "peak").out
    assert text.startswith("allocators: 150.0 MB allocated") and "kernel" not in text
    assert "sear summary -e live-bytes" in text
    assert json.loads(sear("summary", "--json").out)["unit"] == "bytes"
    assert sear("summary", "-e", "alloc-count").out.startswith("allocators: 151 allocations")
    sear("export", "-e", "peak-bytes", "-o", "peak.pb.gz")
    assert sear("summary", "peak.pb.gz").out.startswith("allocators: 50.0 MB of peak-bytes")


def test_the_gate_sees_a_new_leak():
    program = compile_program("allocators.c")
    record(program, "family", path="base.data", interval="1K")
    record(program, "peak", path="new.data", interval="1K")
    words = ["diff", "--stats", "-e", "peak-bytes", "base.data", "new.data"]
    assert re.search(r"0\.00 MB +50\.00 MB +new .* more .*holds", sear(*words).out)


def test_programs_that_are_not_seen():
    static = compile_program("allocators.c", "-static", output="alone")
    assert "linked statically" in record(static, status=1).err and not Path("perf.data").exists()
    sanitized = compile_program("allocators.c", "-fsanitize=leak", output="sanitized")
    assert "built with a sanitizer" in record(sanitized, status=1).err
    Path("own.c").write_text(
        "void *__libc_malloc(unsigned long);\nint main(void) { return 0; }\n"
        "void *malloc(unsigned long size) { return __libc_malloc(size); }"
    )
    own = compile_program(Path("own.c").resolve(), "-rdynamic")
    record("sh", "-c", f"{static}; {own}; true")
    notes = sear("report", "--stdio").err
    assert "alone did not load sear's library" in notes and "own has a malloc of its own" in notes


def test_other_preloads_stay_and_nothing_is_left(monkeypatch):
    Path("scratch").mkdir()
    environment = {**os.environ, "TMPDIR": "scratch", "LD_PRELOAD": "libm.so.6"}
    environment["ASAN_OPTIONS"] += ":verify_asan_link_order=0"
    shown = record("sh", "-c", "echo $LD_PRELOAD", env=environment).out
    assert re.fullmatch(r"/\S+/scratch/\S+\.so:libm\.so\.6\n", shown) and not os.listdir("scratch")
    monkeypatch.setenv("TMPDIR", "missing")
    assert "Set TMPDIR" in record("true", status=1).err


def test_refusals():
    for words in (
        "-a",
        f"-t {os.getpid()}",
        "-e cycles",
        "--wall",
        "-F 9",
        "--call-graph fp",
        "-i",
        "-D 1",
    ):
        assert words.split()[0] in record(*words.split(), "true", status=129).err
    assert "only a stack and a size" in record("-d", "true", status=129).err
    for size in ("0", "2G", "much"):
        assert "from 1 to 1G" in record("true", interval=size, status=129).err


def attach_to(background, *command, interval=1):
    """The workload stops itself, and goes on once sear has attached."""
    need_root()
    need_bpf()
    pid = background(*command, "stopped").pid
    wait_until(lambda: task_fields(pid)[0] == "T")
    until_its_end = (
        f"kill -CONT {pid}; until grep -q zombie /proc/{pid}/status; do sleep 0.02; done"
    )
    return record("-p", pid, "--", "sh", "-c", until_its_end, interval=interval)


@pytest.mark.parametrize("allocator", ["c", "jemalloc", "static"])
def test_a_process_that_is_running(background, allocator):
    flags = ["-static"] if allocator == "static" else linked_with(allocator)
    said = attach_to(background, compile_program("allocators.c", *flags), "family").err
    assert weights("alloc-bytes", [*ALL, "fails"]) == ALL
    assert weights("alloc-count", ALL) == dict.fromkeys(ALL, 1)
    assert weights("live-bytes", ALL) == KEPT
    assert any(re.search(r";_start;.*;main;.*by_calloc$", stack) for stack in stacks("live-bytes"))
    assert ("`new` of its own" in said) == ("malloc" in allocator)


def test_the_threads_and_children_of_a_process_that_is_running(background):
    program = compile_program("allocators.c")
    Path("other").symlink_to(program)
    said = attach_to(background, program, "relatives").err
    assert "allocators and other was started after sear had attached" in " ".join(said.split())
    names = ["holds", "in_thread", "before_fork", "in_child", "before_exec", "by_malloc"]
    assert weights("live-bytes", names) == {"in_thread": 5200, "before_fork": 1200}


def test_the_probes_estimates_have_no_bias(background):
    attach_to(background, compile_program("allocators.c"), "flood", interval=10000)
    assert weights("alloc-bytes", ["holds"])["holds"] == pytest.approx(2000000, rel=5 / 200**0.5)
    assert weights("peak-bytes", ["holds"]) == weights("alloc-bytes", ["holds"])
    assert "shows no leak" in sear("summary", "-e", "live-bytes", status=None).err
