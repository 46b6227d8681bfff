"""Stacks that are deeper than the kernel's copy: never wrong, and whole where that can be known."""
import itertools
import os
import re
import subprocess
from pathlib import Path

import call_graphs
import host
import pytest
from support import NOBODY, SEAR, compile_program, need, need_root, need_sampling, perf, record
from support import run, sample_count, sear, stacks

pytestmark = pytest.mark.costly_cases
RECORD = ["record", "-e", "cpu-clock:u", "-g", "-o", "perf.data"]
WITHOUT_BPF = ["setpriv", "--bounding-set=-sys_admin,-bpf"]
SEEDS = range(int(os.environ.get("SEAR_SEEDS", 6)))


def need_bpf():
    need_sampling()
    if host.bpf_refusal():
        pytest.skip(f"this needs BPF, and {host.bpf_refusal()}")


@pytest.fixture
def with_bpf():
    need_bpf()
    return [SEAR]


@pytest.fixture
def with_guards(open_directory):
    if not host.has_watchpoints():
        pytest.skip("this machine has no hardware watchpoints")
    return [*NOBODY, "./sear"]


@pytest.fixture(params=["with_bpf", "with_guards"])
def either(request):
    return request.getfixturevalue(request.param)


def count_whole(callers):
    """Fails if a leaf's stack is not its `callers`, or the start of them. Gives (whole, all)."""
    whole = total = 0
    for stack, count in stacks("-f", "--no-inline").items():
        if stack[0] in callers:
            right, cut = callers[stack[0]], stack[-1] == "[cut]"
            found = stack[1 : len(stack) - cut][: len(right)]
            assert found == (right[: len(found)] if cut else right), stack[0]
            whole, total = whole + count * (not cut), total + count
    assert total >= 20
    return whole, total


def count_turns(way, kib):
    inner = ("untouched",) if way == "untouched" else ("level",) * 2 * kib
    if way == "signal":
        # Between the handler and the recursion lie the C library's frames.
        some = max(stacks("-f", "--no-inline"), key=lambda s: (s[0][:4] == "hot_", len(s)))
        known = itertools.takewhile(lambda name: name not in ("level", "[cut]"), some[1:])
        inner = (*known, *inner)
        assert inner[0] == "handler"
    return count_whole({f"hot_{x}": (*inner, f"from_{x}", "take_turns") for x in "ab"})


TURNS = [
    ("plain", 100, 20),
    ("plain", 100, 30_000),
    ("plain", 900, 2000),
    ("thread", 1100, 2000),
    ("shifted", 100, 500),
    ("untouched", 300, 500),
    ("untouched", 300, 30_000),
    ("signal", 100, 500),
    ("signal", 100, 30_000),
    ("fiber", 100, 30_000),
]


@pytest.mark.parametrize("way, kib, microseconds", TURNS)
def test_callers_that_take_turns(either, way, kib, microseconds):
    run(*either, *RECORD, compile_program("turns.c"), way, kib, microseconds)
    whole, total = count_turns(way, kib)
    assert either != [SEAR] or whole >= 0.99 * total


@pytest.mark.parametrize("flags", ["-fomit-frame-pointer", "-fno-omit-frame-pointer"])
def test_callers_that_have_returned_by_the_time_that_anyone_looks(either, flags):
    run(*either, *RECORD, "-F", 2000, compile_program("two_callers.c", flags))
    whole, total = count_whole({f"hot_{x}": ("helper", f"caller_{x}", "handle") for x in "ab"})
    assert either != [SEAR] or whole >= 0.99 * total


@pytest.mark.parametrize("seed", SEEDS)
def test_random_call_graphs(either, seed):
    source, callers = call_graphs.generate(seed)
    Path("graph.c").write_text(source)
    flags = ["-fomit-frame-pointer", "-fno-omit-frame-pointer"][seed % 2]
    run(*either, *RECORD, compile_program(Path("graph.c").resolve(), flags, "-fno-ipa-icf"))
    whole, total = count_whole(callers)
    assert either != [SEAR] or whole >= 0.99 * total


def ends_in_time_order(leaf):
    samples = sear("script", "-f", "--no-inline", "-F", "ip,sym").out.strip().split("\n\n")
    return [sample.split()[-1] for sample in samples if sample.split()[1] == leaf]


@pytest.mark.parametrize("flags", ["-fomit-frame-pointer", "-fno-omit-frame-pointer"])
@pytest.mark.parametrize("way, kib", [("plain", 160), ("untouched", 300), ("signal", 100)])
def test_a_frame_that_stays_is_whole_from_its_guard_on(with_guards, way, kib, flags):
    program = compile_program("turns.c", flags)
    run("prlimit", "--memlock=65536", *with_guards, *RECORD, program, way, kib, 400_000)
    count_turns(way, kib)
    # The sample that asks for the guard is cut, but it may lie in a callee, such as the clock.
    ends = ["[cut]", *ends_in_time_order("hot_a")]
    # The samples since the watchpoint was last asked are lost when it fires.
    ends = [end for end, _ in itertools.groupby(ends)]
    assert ends in (["[cut]", "_start"], ["[cut]", "_start", "[cut]"])


def test_a_fiber_gets_no_guard_since_another_thread_may_run_it(with_guards):
    done = run(*with_guards, *RECORD, compile_program("turns.c"), "fiber", 100, 400_000)
    assert count_turns("fiber", 100)[0] == 0
    assert re.search(r"deeper than the \d+ KiB that the kernel copies.* run as root", done.err)


def test_a_deep_fiber_is_read_further_once_it_is_seen_to_be_deep(with_bpf):
    done = sear(*RECORD, compile_program("turns.c"), "fiber", 1000, 2000)
    assert "that sear reads" not in done.err
    assert ("are cut" in done.err) == ("on a deep fiber" in done.err)
    count_turns("fiber", 1000)
    ends = [end == "[cut]" for end in ends_in_time_order("hot_a")]
    assert [cut for cut, _ in itertools.groupby(ends)] == [True, False]


def test_a_debugger_can_attach_to_a_guarded_thread(with_guards):
    Path("attach.c").write_text(
        """
        #include <signal.h>
        #include <sys/ptrace.h>
        #include <sys/wait.h>
        #include <unistd.h>
        int main(int count, char **words) {
            int pid = fork(), status, stops = 0;
            if (!pid) return execv(words[1], words + 1);
            for (; stops < 20 && !usleep(10000) && !ptrace(PTRACE_ATTACH, pid, 0, 0); stops++)
                if (wait(&status) < 0 || WSTOPSIG(status) != SIGSTOP
                    || ptrace(PTRACE_DETACH, pid, 0, 0))
                    return 1;
            return wait(&status) < 0 || status || stops < 20;
        }"""
    )
    debugger = compile_program(Path("attach.c").resolve())
    run(*with_guards, *RECORD, debugger, compile_program("turns.c"), "plain", 160, 600_000)
    assert count_turns("plain", 160)[0]


def test_what_lies_past_the_limits_is_cut_and_explained(with_bpf):
    program = compile_program("turns.c")
    assert "deeper than the 2 MiB" in sear(*RECORD, "-F", 200, program, "untouched", 3000, 2000).err
    assert count_turns("untouched", 3000)[0] == 0
    assert "were too deep" in sear("report", "--stdio", "-g", "none").err


def test_a_full_ring_cuts_stacks_and_counts_only_samples_as_lost(with_bpf):
    done = sear(*RECORD, "-m", "64K", compile_program("turns.c"), "shifted", 900, 500)
    whole, total = count_turns("shifted", 900)
    assert whole < total and "no room in the buffer" in done.err
    lost = re.search(r"(\d+) samples .* were lost", done.err)
    # The program runs for half a second, and a little more to end its turn.
    assert sample_count() + int(lost[1] if lost else 0) < 600
    perf("script", "-G")


def test_a_small_ring_gets_a_deep_stack_bit_by_bit(with_bpf):
    sear(*RECORD, "-m", "8K", compile_program("turns.c"), "plain", 20, 400_000)
    assert count_turns("plain", 20)[0]


def test_a_sample_in_the_kernel_is_cut_if_its_registers_find_no_room(with_bpf, background):
    if not host.can_sample_kernel():
        pytest.skip("this user may not sample the kernel")
    reader = background("dd", "if=/dev/zero", "of=/dev/null", "bs=1M")
    options = ["-e", "cpu-clock", "-g", "-F", 10000, "-o", "perf.data", "-p", reader.pid]
    # Each time that a ring fills up, its last few samples are smaller than what BPF sends.
    stalls = "for _ in $(seq 9); do kill -STOP $PPID; sleep .02; kill -CONT $PPID; sleep .01; done"
    found = []
    for size in "4K", "8K", "16K":
        sear("record", *options, "-m", size, "sh", "-c", stalls)
        found += [stack for stack in stacks("--no-inline") if "ksys_read" in stack]
    assert {stack[-1] == "[cut]" for stack in found} == {True, False}
    assert all(stack[-1] == "[cut]" or "__libc_start_call_main" in stack for stack in found)


def test_root_without_bpf_is_not_told_to_be_root():
    need_root()
    need_sampling()
    need("setpriv")
    err = run(*WITHOUT_BPF, SEAR, *RECORD, compile_program("two_callers.c")).err
    assert "--cap-add BPF" in err and "as root" not in err.lower()


@pytest.mark.slow
def test_rustc(with_bpf, rustc):
    Path("small.rs").write_text('fn main() { println!("{:?}", std::env::args().count()); }')
    record("-g", "-F", 4000, "rustc", "-O", "small.rs")
    found = stacks("--no-inline")
    assert sum(n for stack, n in found.items() if stack[-1] == "[cut]") < found.total() / 100


def blocked_stacks():
    lines = sear("export", "-f", "--format=folded", "--no-inline", "--state=blocked").out
    return [line.rsplit(" ", 1)[0] for line in lines.splitlines()]


@pytest.mark.parametrize("way, kib", [("asleep", 1), ("asleep", 900)])
def test_a_thread_that_was_asleep_before(with_bpf, background, way, kib):
    program = compile_program("turns.c", "-fno-omit-frame-pointer")
    process = background(program, way, kib, 0, stdout=subprocess.PIPE)
    process.stdout.readline()
    record("--wall", "-p", process.pid, "sleep", 1)
    right = rf"turns;_start;.*;main;take_turns;from_a(;level){{{2 * kib}}};asleep;\w*pause"
    # On arm64 the C library pauses in ppoll.
    assert all(re.fullmatch(right + r";.*sys_(pause|ppoll).*", each) for each in blocked_stacks())
    assert blocked_stacks()


def test_waits_have_kernel_frames_unless_they_are_unwanted(with_bpf):
    record("--wall", "sleep", 0.1)
    assert any(re.search(r"nanosleep.*;.*sys_clock_nanosleep", each) for each in blocked_stacks())
    assert not any("schedule" in each for each in blocked_stacks())
    record("--wall", "--user-callchains", "sleep", 0.1)
    assert not any("sys_" in each for each in blocked_stacks())


@pytest.mark.parametrize("stack_option", ["-g", "--call-graph=dwarf"])
def test_precision_is_not_asked_for_with_stack_copies(stack_option):
    def warns(*words):
        return "is precise" in sear("record", "--dry-run", *words, "true").err

    assert warns("-e", "cycles:pp", stack_option) and warns("-e", "cycles:P", stack_option)
    assert not warns(stack_option) and not warns("-e", "cycles:pp", "--call-graph=fp")
