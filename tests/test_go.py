"""The stacks of Go programs. The `go` that is first in PATH builds them."""
import collections
import os
import platform
import random
import re
import struct
from pathlib import Path

import pytest
from generator import Event, Recording
from support import PROGRAMS, ROOT, need, run, sear, stacks
from test_runtime_frames import arm64_stack
from test_stacks import record_stacks

MAIN = " main.main runtime.main runtime.goexit"
ENDS = re.compile(
    r"runtime\.(goexit|mstart|rt0_go|clone|mcall|systemstack|morestack|asmcgocall)|time\.now"
    r"|runtime\.(nanotime|walltime)1?|_rt0_\w+|_*clone3?|_start\w*|_dl_start_user"
)
BUILDS = {
    "plain": [],
    "stripped": ["-ldflags=-s -w"],
    "pie": ["-buildmode=pie"],
    "stripped-pie": ["-buildmode=pie", "-ldflags=-s -w"],
    "external": ["-ldflags=-linkmode=external"],
    "external-pie": ["-buildmode=pie", "-ldflags=-s -w -linkmode=external"],
    "lld": ["-buildmode=pie", "-ldflags=-s -w -linkmode=external -extldflags=-fuse-ld=lld"],
}


def go_build(source, *flags, output="program", **variables):
    need("go")
    source, output = PROGRAMS / "go" / source, Path(output).resolve()
    variables = {**os.environ, "GOCACHE": str(ROOT / "build/go-cache"), **variables}
    variables["GOFLAGS"] = "-buildvcs=false" * ("buildvcs" in run("go", "help", "build").out)
    place, name = (source, ".") if source.is_dir() else (source.parent, source.name)
    run("go", "build", *flags, "-o", output, name, env=variables, cwd=place)
    return output


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    return go_build("work.go", output=tmp_path_factory.mktemp("go") / "work")


def go_stacks():
    """By their text, without the suffix of assembly functions."""
    found = collections.Counter()
    for stack, count in stacks("--no-inline").items():
        found[" ".join(stack).replace(".abi0", "")] += count
    return found


def assert_go_stacks(leaf, pattern):
    """No stack that starts with the leaf is wrong, and 99% of all stacks are whole."""
    found = go_stacks()
    chosen = {stack: n for stack, n in found.items() if re.match(leaf, stack)}
    assert sum(chosen.values()) >= 20
    assert [stack for stack in chosen if not re.fullmatch(pattern + r"|.* \[cut\]", stack)] == []
    ends = collections.Counter(stack.split()[-1] for stack in found.elements())
    assert {end for end in ends if not ENDS.fullmatch(end)} <= {"[cut]", "[unknown]"}
    assert ends["[cut]"] <= sum(ends.values()) / 100, [s for s in found if s.endswith("[cut]")]


@pytest.mark.parametrize("name", BUILDS)
def test_ways_to_build(name):
    need("gcc", *["ld.lld"] * (name == "lld"))
    record_stacks(go_build("work.go", *BUILDS[name], CGO_ENABLED="1", CC="gcc"), "spin")
    assert_go_stacks("main.hot", "main.hot main.middle" + MAIN)


def test_prologues_and_leaves_without_frames(work):
    record_stacks("-F", "5000", work, "often")
    assert_go_stacks(
        "main.(hot|middle|often)", "(main.hot main.middle |main.middle )?main.often" + MAIN
    )


def test_the_collector_and_stacks_that_grow(work):
    record_stacks("-F", "4000", work, "collect")
    assert_go_stacks(".*main.grow", r"(\S+ )*(main.grow )+main.collect.func1 runtime.goexit.*")
    assert any(re.search("gcDrain .*systemstack$", stack) for stack in go_stacks())


def test_the_vdso(work):
    record_stacks(work, "clock")
    on_system_stack = r"(\S+ )*(time.now|runtime.(walltime|nanotime)1?)( .* runtime.\w+)?"
    assert_go_stacks(r"\S*vdso|\S*clock_gettime|\[unknown\] .*(now|time1?)$", on_system_stack)


def test_a_panic_leads_to_the_instruction_that_faulted(work):
    record_stacks(work, "rescue")
    assert_go_stacks("main.hot", r"main.hot main.middle .*\.sigpanic main.fault main.rescue" + MAIN)


def test_cgo():
    need("gcc")
    record_stacks(go_build("with_c.go", CGO_ENABLED="1", CC="gcc"))
    assert_go_stacks("c_hot", r"c_hot( c_outer)? \S+_Cfunc_c_outer runtime.asmcgocall")
    from_go = " runtime.(systemstack_switch|asmcgocall) runtime.cgocall main._Cfunc_c_outer" + MAIN
    assert_go_stacks("main.hot", f"main.hot .* runtime.cgocallback({from_go}| runtime.goexit)")
    from_c = [stack for stack in go_stacks() if " crosscall2 empty" in stack]
    assert from_c and all(re.search(r"empty c_thread \S+ \S+$|\[cut\]$", s) for s in from_c)


def functions(program):
    """The address and size of each function, by its name."""
    lines = (line.split() for line in run("go", "tool", "nm", "-size", program).out.splitlines())
    rows = sorted((w[3], int(w[0], 16), int(w[1])) for w in lines if w[2] in "Tt" and len(w) == 4)
    return {name.replace(".abi0", ""): (address, size) for name, address, size in rows}


def x86_stack(program, ip, *words):
    """Unwinds a stack of these words, which lies at 0x7000."""
    recording = Recording(Event(fields="IP TID TIME CALLCHAIN REGS_USER STACK_USER", registers=384))
    recording.mmap(1, 0x400000, 0x1000000, program)
    recording.sample(ip, 1, registers=[0x7000, ip], stack=struct.pack(f"<{len(words)}Q", *words))
    recording.write()
    (stack,) = go_stacks()
    return stack


@pytest.fixture
def x86_work(work):
    if platform.machine() != "x86_64":
        pytest.skip("the stacks are made up for x86-64")
    return work


def test_preemption_leads_to_the_instruction_that_was_interrupted(x86_work):
    at = {name: address for name, (address, _) in functions(x86_work).items()}
    stack = x86_stack(
        x86_work, at["runtime.asyncPreempt"], at["main.hot"], at["runtime.goexit"] + 1
    )
    assert stack == "runtime.asyncPreempt main.hot runtime.goexit"


def test_a_signal_handler_is_not_the_outermost_frame(x86_work):
    at = {name: address for name, (address, _) in functions(x86_work).items()}
    (name,) = (name for name in at if name.startswith("runtime.sigreturn"))
    frame = [at[name], *[0] * 20, 0x7000 + 8 * 23, at["main.hot"]]
    start = f"runtime.sigtramp {name} main.hot "
    assert x86_stack(x86_work, at["runtime.sigtramp"], *frame) == start + "[cut]"
    whole = x86_stack(x86_work, at["runtime.sigtramp"], *frame, at["runtime.goexit"] + 1)
    assert whole == start + "runtime.goexit"


@pytest.mark.parametrize("name", ["mcall", "systemstack", "morestack", "asmcgocall", "nanotime1"])
def test_a_function_that_has_not_switched_yet_is_not_the_outermost_frame(x86_work, name):
    at = {name: address for name, (address, _) in functions(x86_work).items()}
    stack = x86_stack(x86_work, at[f"runtime.{name}"], at["runtime.goexit"] + 1)
    assert stack == f"runtime.{name} runtime.goexit"


@pytest.mark.parametrize("flags", [[], ["-ldflags=-s -w"]])
def test_arm64(flags):
    program = go_build("arm64", *flags, GOARCH="arm64", CGO_ENABLED="0")
    found = [arm64_stack(program, *words, start=0x10000) for words in ([], ["fault"])]
    plain, panic = (stack.replace(".abi0", "") for stack in found)
    assert plain == "main.hot main.middle" + MAIN
    assert re.fullmatch(r"main.hot main.middle .* runtime.sigpanic main.fault" + MAIN, panic)


def test_a_damaged_table(x86_work):
    content, places = x86_work.read_bytes(), functions(x86_work).values()
    sections = run("readelf", "-SW", x86_work).out
    start, size = (
        int(n, 16) for n in re.search(r"gopclntab +\w+ +\w+ (\w+) (\w+)", sections).groups()
    )
    for seed in range(12):
        chance, damaged = random.Random(seed), bytearray(content)
        for _ in range(5000 if seed % 2 else 1):
            damaged[start + chance.randrange(size if seed % 2 else 72)] = chance.randrange(256)
        Path("damaged").write_bytes(damaged)
        run("strip", "damaged")
        event = Event(fields="IP TID TIME CALLCHAIN REGS_USER STACK_USER", registers=384)
        recording = Recording(event)
        recording.mmap(1, 0x400000, 0x1000000, Path("damaged").resolve())
        for time, (address, length) in enumerate(places):
            ip = address + length // 2
            recording.sample(ip, time, registers=[0x7000, ip], stack=bytes(64))
        recording.write()
        assert len(sear("script", "-F", "ip,sym").out.strip().split("\n\n")) == len(places)
