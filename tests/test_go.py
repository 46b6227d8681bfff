"""The stacks, names and lines of Go programs. The `go` that is first in PATH builds most."""
import collections
import functools
import gzip
import os
import platform
import random
import re
import struct
from pathlib import Path

import pytest
from generator import CONTEXT_USER, Event, Recording
from runtimes import program_of
from support import PROGRAMS, ROOT, compile_program, need, run, sear, shares, stacks
from test_runtime_frames import arm64_stack
from test_stacks import record_stacks

pytestmark = pytest.mark.costly_cases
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
NEWEST = "go1.26"
WORK = PROGRAMS / "go" / "work.go"
LINES = {
    line.split()[-1]: f"work.go:{number}"
    for number, line in enumerate(WORK.read_text().splitlines(), 1)
    if "// line of" in line
}
BASE = 0x10000000


@functools.cache
def usual_flags():
    return "-buildvcs=false" * ("buildvcs" in run("go", "help", "build").out)


def go_build(source, *flags, output="program", release=None, **variables):
    """A fetched release has to compile its own library first, so that is kept beside it."""
    need("go")
    go = program_of(release, "go") if release else "go"
    cache = go.parent.parent / "cache" if release else ROOT / "build/go-cache"
    source, output = PROGRAMS / "go" / source, Path(output).resolve()
    variables = {**os.environ, "GOCACHE": str(cache), "GOFLAGS": usual_flags(), **variables}
    place, name = (source, ".") if source.is_dir() else (source.parent, source.name)
    run(go, "build", *flags, "-o", output, name, env=variables, cwd=place)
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


def stacks_with_lines(*words):
    """Each sample's frames, as in "main.mix work.go:12 (inlined)"."""
    text = sear("script", "--inline", "-F", "ip,sym,srcline", *words).out.replace(".abi0", "")
    samples = text.strip("\n").split("\n\n")
    return [re.findall(r"\t *\w+ (.*)", each.replace("\n  ", " ")) for each in samples]


@pytest.mark.parametrize(
    "release, name",
    [
        pytest.param(None, name, marks=[pytest.mark.slow] * ("-buildmode=pie" in flags))
        for name, flags in BUILDS.items()
    ]
    + [(NEWEST, name) for name in ("stripped-pie", "lld")],
)
def test_ways_to_build(release, name):
    need("gcc", *["ld.lld"] * (name == "lld"))
    program = go_build("work.go", *BUILDS[name], release=release, CGO_ENABLED="1", CC="gcc")
    record_stacks(program, "spin")
    assert_go_stacks("main.hot", "main.hot main.middle" + MAIN)
    wanted = [
        f"main.{name} {LINES['main.' + name]}" + " (inlined)" * (name in ("mix", "step", "spin"))
        for name in ("mix", "step", "inlines", "spin", "main")
    ]
    found = {tuple(stack[:5]) for stack in stacks_with_lines() if stack[:1] == wanted[:1]}
    assert {stack for stack in found if "[cut]" not in stack[-1]} == {tuple(wanted)}


@pytest.fixture(scope="module")
def stripped_work(work):
    run("strip", work, "-o", work.with_name("stripped"))
    return work.with_name("stripped")


def test_the_names_outlast_a_program_without_a_build_id(stripped_work):
    run("objcopy", "--remove-section=.note.gnu.build-id", stripped_work, "program")
    record_stacks("./program", "spin")
    wanted = sear("report", "-s", "sym,srcline")
    assert f"{LINES['main.mix']}" in wanted.out and "main.inlines" in wanted.out
    Path("program").write_bytes(Path("/bin/sh").read_bytes())
    assert sear("report", "-s", "sym,srcline").out == wanted.out
    Path("program").unlink()
    assert "left out" not in sear("archive").err
    elsewhere = ["--buildid-dir", Path("elsewhere").resolve()]
    assert "main.inlines" not in sear(*elsewhere, "report").out
    sear(*elsewhere, "archive", "--unpack", "perf.data.tar.bz2")
    found = sear(*elsewhere, "report", "-s", "sym,srcline")
    assert (found.out, found.err) == (wanted.out, wanted.err)


def write_samples(program, addresses):
    recording = Recording(Event(fields="IP TID TIME PERIOD CALLCHAIN"))
    code = re.findall(r"LOAD +(\w+) (\w+) \w+ (\w+) \w+ R E", run("readelf", "-lW", program).out)
    for offset, address, size in ([int(word, 16) for word in each] for each in code):
        recording.mmap(1, BASE + address, size, Path(program).resolve(), offset)
    for address in addresses:
        recording.sample(BASE + address, 1, chain=[CONTEXT_USER, BASE + address])
    recording.write()


def test_annotate_and_exports_have_lines_and_inlined_calls(work, stripped_work):
    start, size = functions(work)["main.inlines"]
    write_samples(stripped_work, range(start, start + size))
    listing = sear("annotate", "--stdio", "main.inlines")
    assert "return sum*31 + i" in listing.out and listing.err == ""
    assert any(LINES["main.mix"] in row for row in shares("-s", "srcline"))
    folded = sear("export", "--inline", "--format", "folded", "-o", "-").out
    assert "main.inlines;main.step (inlined);main.mix (inlined) " in folded
    sear("export", "-o", "x.html")
    assert "// line of main.mix" in Path("x.html").read_text()
    sear("export", "--inline", "-o", "x.pb.gz")
    assert str(WORK).encode() in gzip.open("x.pb.gz").read()
    assert LINES["main.mix"] in run("go", "tool", "pprof", "-raw", "x.pb.gz").out


@pytest.mark.parametrize("release", [None, NEWEST])
def test_the_table_agrees_with_dwarf(release, work):
    need("gcc")
    if release:
        flags = ["-buildmode=pie", "-ldflags=-linkmode=external"]
        work = go_build("work.go", *flags, release=release, CGO_ENABLED="1", CC="gcc")
    places = [place for name, place in functions(work).items() if re.match(r"[a-z]+\.", name)]
    addresses = [start + size * part // 4 for start, size in places for part in range(4) if size]
    run("strip", work, "-o", "stripped")
    found = []
    for program in (work, "stripped"):
        write_samples(program, addresses)
        found.append(stacks_with_lines("--full-source-path"))
    # DWARF leaves out what is inlined into the compiler's own wrappers, and some of those whole.
    pairs = [pair for pair in zip(*found) if "<autogenerated>" not in pair[1][-1]]
    pairs = [pair for pair in pairs if "??:0" not in pair[0][0]]
    assert sum(len(table) > 2 for _, table in pairs) > 30
    assert [(dwarf, table) for dwarf, table in pairs if dwarf != table] == []


@pytest.mark.parametrize("release", ["system", NEWEST])
def test_a_real_program_is_whole_and_named(release):
    gofmt = program_of(release, "gofmt").resolve()
    run("strip", gofmt, "-o", "gofmt")
    record_stacks("./gofmt", "-l", gofmt.parent.parent / "src/net/http")
    found = [stack for stack in stacks_with_lines() if stack]
    whole = [stack for stack in found if ENDS.fullmatch(stack[-1].split()[0])]
    assert len(found) > 100
    assert len(whole) >= 0.99 * len(found) - 1
    assert "[unknown]" not in sear("report", "-d", "gofmt", "-s", "sym").out
    assert not [row for row in shares("-d", "gofmt", "-s", "sym") if "0x" in row]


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
    assert_go_stacks(r"__vdso|\S*clock_gettime|\[unknown\] .*(now|time1?)$", on_system_stack)


def test_a_panic_leads_to_the_instruction_that_faulted(work):
    record_stacks(work, "rescue")
    assert_go_stacks("main.hot", r"main.hot main.middle .*\.sigpanic main.fault main.rescue" + MAIN)


@pytest.mark.parametrize("release, flags", [(None, []), (NEWEST, ["-buildmode=pie"])])
def test_cgo(release, flags):
    need("gcc")
    record_stacks(go_build("with_c.go", *flags, release=release, CGO_ENABLED="1", CC="gcc"))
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


@pytest.mark.slow  # Go first compiles its library for that machine
@pytest.mark.parametrize("flags", [[], ["-ldflags=-s -w"]])
def test_arm64(flags):
    program = go_build("arm64", *flags, GOARCH="arm64", CGO_ENABLED="0")
    found = [arm64_stack(program, *words, start=0x10000) for words in ([], ["fault"])]
    plain, panic = (stack.replace(".abi0", "") for stack in found)
    assert plain == "main.hot main.middle" + MAIN
    assert re.fullmatch(r"main.hot main.middle .* runtime.sigpanic main.fault" + MAIN, panic)


@pytest.mark.slow
def test_frame_pointers_reach_the_caller_of_an_arm64_leaf():
    program = go_build("arm64", GOARCH="arm64", CGO_ENABLED="0")
    at = {name: address for name, (address, _) in functions(program).items()}
    event = Event(fields="IP TID TIME CALLCHAIN REGS_USER", registers=1 << 30)
    recording = Recording(event, arch="aarch64")
    recording.mmap(1, 0x10000, 0x100000, program)
    chain = [CONTEXT_USER, at["main.hot"], at["main.main"] + 4]
    recording.sample(at["main.hot"], 1, chain=chain, registers=[at["main.middle"] + 4])
    recording.write()
    assert stacks() == {("main.hot.abi0", "main.middle", "main.main"): 1}


@pytest.mark.parametrize("release", [16, 18, 20])
def test_each_format_of_the_table(release):
    flags = ["-nostdlib", "-static", "-s", "-Wl,-e0", f"-DRELEASE={release}"]
    program = compile_program(ROOT / "tests/fuzz/go_table.S", *flags)
    text = int(re.search(r" \.text +\w+ +(\w+)", run("readelf", "-SW", program).out)[1], 16)
    write_samples(program, [text, text + 24])
    assert stacks_with_lines() == [
        ["main.a main.go:9"],
        ["main.c main.go:11 (inlined)", "main.d main.go:10 (inlined)", "main.b main.go:9"],
    ]


def section(program, name):
    """Its offset and its size."""
    found = re.search(rf" {name} +\w+ +\w+ (\w+) (\w+)", run("readelf", "-SW", program).out)
    return int(found[1], 16), int(found[2], 16)


def write_changed(program, offset, new):
    content = program.read_bytes()
    Path("changed").write_bytes(content[:offset] + new + content[offset + len(new) :])
    return "changed"


def test_a_table_of_an_unknown_format_gets_a_note_and_no_names(work, stripped_work):
    start, _ = section(stripped_work, ".gopclntab")
    program = write_changed(stripped_work, start, struct.pack("=I", 0xFFFFFFF2))
    write_samples(program, [functions(work)["main.hot"][0]] * 100)
    report = sear("report", "-s", "sym,srcline")
    release = run("go", "version").out.split()[2]
    assert f"built by {release}, and its table of functions is damaged or has a" in report.err
    assert "main." not in report.out and ".go" not in report.out


def test_inlined_calls_that_cannot_be_found_are_unknown(work, stripped_work):
    start, size = functions(work)["main.inlines"]
    offset, length = section(stripped_work, ".rodata")
    program = write_changed(stripped_work, offset, bytes(length))
    write_samples(program, range(start, start + size))
    found = {tuple(stack) for stack in stacks_with_lines()}
    assert (f"?? {LINES['main.mix']} (inlined)", "main.inlines ??:0") in found
    assert {frame.split()[0] for stack in found for frame in stack} == {"??", "main.inlines"}


def test_a_damaged_table(x86_work):
    content, places = x86_work.read_bytes(), functions(x86_work).values()
    start, size = section(x86_work, ".gopclntab")
    data, data_size = section(x86_work, ".rodata")
    for seed in range(12):
        chance, damaged = random.Random(seed), bytearray(content)
        for _ in range(5000 if seed % 2 else 1):
            damaged[start + chance.randrange(size if seed % 2 else 72)] = chance.randrange(256)
        for _ in range(20000 * (seed % 4 == 1)):
            damaged[data + chance.randrange(data_size)] = chance.randrange(256)
        Path("damaged").write_bytes(damaged)
        run("strip", "damaged")
        event = Event(fields="IP TID TIME CALLCHAIN REGS_USER STACK_USER", registers=384)
        recording = Recording(event)
        recording.mmap(1, 0x400000, 0x1000000, Path("damaged").resolve())
        for time, (address, length) in enumerate(places):
            ip = address + length // 2
            recording.sample(ip, time, registers=[0x7000, ip], stack=bytes(64))
        recording.write()
        text = sear("script", "-F", "ip,sym,srcline").out
        assert len(text.strip().split("\n\n")) == len(places)
