"""Code without symbols counts by function, under the function's start in the file."""
import gzip
import re
import struct
from pathlib import Path

import pytest
from comparing import comparable, move_frames_into_symbols
from generator import CONTEXT_USER, Event, Recording
from support import addresses, compile_program, instructions, need, perf, run, sear, shares

FIELDS = "IP TID TIME PERIOD CALLCHAIN"
BASE = 0x555500000000


def build(output, *flags):
    """A stripped program, the names that its functions go by, and their instructions."""
    program = compile_program("calls.c", *flags, output=output)
    at = addresses(program)
    code = {name: [ip for ip, _ in instructions(program, name)] for name in ("leaf", "outer")}
    run("strip", program)
    return program, {name: hex(at[name]) for name in code}, code


def write(program, code, path="perf.data"):
    """outer calls leaf, which has 80%. Two processes have the program at different places."""
    identity = bytes.fromhex(sear("buildid-list", "-i", program).out.strip())
    recording = Recording(Event(fields=FIELDS))
    for pid in (1, 2):
        base = BASE + pid * 0x100000
        recording.comm(pid, "calls")
        recording.mmap(pid, base, 0x10000, program, build_id=identity)
        for time, (leaf, outer) in enumerate(zip(code["leaf"][:5], code["outer"][1:])):
            chain = [CONTEXT_USER, base + leaf, base + outer]
            for _ in range(4):
                recording.sample(base + leaf, time, pid, chain=chain)
            recording.sample(base + outer, time, pid, chain=[CONTEXT_USER, base + outer])
    return recording.write(path)


@pytest.fixture
def names():
    program, names, code = build("calls", "-pie")
    write(program, code)
    return names["leaf"], names["outer"]


def folded(*words):
    return sorted(sear("export", "--format", "folded", "-o", "-", *words).out.splitlines())


def test_rows_callers_and_filters(names):
    leaf, outer = names
    assert shares("-s", "sym") == {f"[.] {leaf}": 80, f"[.] {outer}": 20}
    report = sear("report", "-s", "sym", "-g", "folded,caller")
    assert f"80.00% {outer};{leaf}\n" in report.out
    assert re.search(r"100.0% of the profile has no symbol in \S+/calls. It is strip", report.err)
    for word in (leaf, f"0x{int(leaf, 16):016X}"):
        assert shares("-s", "sym", "-S", word) == {f"[.] {leaf}": 80}
        assert len(sear("script", "-G", "-S", word).out.splitlines()) == 40
    assert shares("-s", "sym", "-U") == {}


def test_script_has_no_made_up_names(names):
    assert set(re.findall(r"(?m)^\s+\w+ (\S+)", sear("script", "-F", "ip,sym").out)) == {
        "[unknown]"
    }
    text = sear("script", "--json").out
    assert set(re.findall(r'"symbol": ?([^,}]+)', text)) == {"null"} and "symoff" not in text


def test_exports(names):
    leaf, outer = (f"{name} [calls]" for name in names)
    assert folded() == [f"calls;{outer} 10", f"calls;{outer};{leaf} 40"]
    for suffix in ("svg", "json", "html", "pb.gz"):
        sear("export", "-o", f"x.{suffix}")
    assert leaf in Path("x.svg").read_text() and leaf in Path("x.json").read_text()
    assert leaf.encode() in gzip.open("x.pb.gz").read()
    assert "no sample passes" in sear("export", "-U", "-o", "x.svg", status=1).err


def test_pprof_keeps_the_functions_and_takes_symbols_that_come_later(names):
    sear("export", "-o", "x.pb.gz")
    wanted, stacks = shares("-s", "sym"), folded()
    assert "ret" in sear("annotate", "--stdio", "-i", "x.pb.gz", names[0]).out
    Path("calls").unlink()
    assert shares("-s", "sym", "-i", "x.pb.gz") == wanted and folded("-i", "x.pb.gz") == stacks
    compile_program("calls.c", "-pie")
    assert shares("-s", "sym", "-i", "x.pb.gz") == {"[.] leaf": 80, "[.] outer": 20}


def test_annotate(names):
    wanted = [ip for ip, _ in instructions(compile_program("calls.c", "-pie", output="x"), "leaf")]
    for word in (names[0], f"0x{int(names[0], 16):016x}"):
        lines = re.findall(r"(?m)^ +(\S+) : +(\w+): ", sear("annotate", "--stdio", word).out)
        assert [int(address, 16) for _, address in lines] == wanted
        assert [share for share, _ in lines if share != "0.00"] == ["20.00"] * 5


def test_the_browser_opens_one_and_follows_its_calls(names, terminal):
    leaf, outer = names
    t = terminal("report", "--no-children", height=60).shows(f"20.00% calls calls [.] {outer}")
    t.press("Down", "a").shows(f"call {leaf}").press("/").type(f"{leaf}").is_on(f"call {leaf}")
    t.press("Right").shows(f"\n{leaf} ", "20.00")


def test_only_one_build_is_compared_by_function(names):
    def compared(other):
        text = sear("diff", "--stats", "--json", "perf.data", other).out
        sear("diff", "-O", "change.html", "perf.data", other)
        drawn = re.findall(r"(0x\w+) \[calls\]", Path("change.html").read_text())
        return [set(re.findall(r"0x\w+|\[no symbol\]", text)), set(drawn)]

    assert re.search(rf"80.00% .* {names[0]}\s", sear("diff", "perf.data", "perf.data").out)
    assert compared("perf.data") == [set(names), set(names)]
    Path("new").mkdir()
    program, _, code = build("new/calls", "-pie", "-falign-functions=128")
    assert compared(write(program, code, "new.data")) == [{"[no symbol]"}, set()]


def test_named_functions_are_as_in_perf():
    program = compile_program("calls.c", "-pie")
    code = {name: [ip for ip, _ in instructions(program, name)] for name in ("leaf", "outer")}
    run("strip", "-N", "outer", program)
    write(program, code)
    words = ["report", "--stdio", "-g", "none"]
    assert comparable(sear(*words).out) != comparable(perf(*words).out)
    move_frames_into_symbols("perf.data")
    assert comparable(sear(*words).out) == comparable(perf(*words).out)


def write_ends(program, ranges):
    """A sample at the first and at the last byte of each range."""
    recording = Recording(Event())
    segments = re.findall(
        r"LOAD +(\w+) (\w+) \w+ (\w+) \w+ R E", run("readelf", "-lW", program).out
    )
    for offset, address, size in ([int(word, 16) for word in each] for each in segments):
        recording.mmap(1, BASE + address, size, program, offset)
    for start, end in ranges:
        recording.sample(BASE + start, 1)
        recording.sample(BASE + end - 1, 1)
    recording.write()


def ranges_of(program):
    found = re.findall(r" FDE .* pc=(\w+)\.\.(\w+)", run("readelf", "-wfN", program).out)
    return [(int(start, 16), int(end, 16)) for start, end in found]


@pytest.mark.parametrize(
    "compiler, flags",
    [
        ("g++", "-static -Wl,--eh-frame-hdr"),
        ("g++", "-static -Wl,--no-eh-frame-hdr"),
        ("aarch64-linux-gnu-gcc", "-static"),
    ],
)
def test_the_ranges_are_those_of_readelf(compiler, flags):
    need(compiler, "readelf")
    source = "throws.cpp" if compiler == "g++" else "calls.c"
    program = compile_program(source, "-s", *flags.split(), compiler=compiler)
    ranges = ranges_of(program)
    write_ends(program, ranges)
    found = re.findall(r"(\d+) +\[\.\] (\S+)", sear("report", "-F", "sample,sym").out)
    assert len(ranges) > 500
    assert sorted(found) == sorted(("2", hex(start)) for start, _ in ranges)


def test_damaged_tables():
    program = compile_program("calls.c", "-s")
    content = program.read_bytes()
    write_ends(program, ranges_of(program))
    total = sum(shares("-s", "sym").values())
    sections = re.findall(
        r"\.eh_frame\S* +\w+ +\w+ (\w+) (\w+)", run("readelf", "-SW", program).out
    )
    for start, size in ([int(word, 16) for word in each] for each in sections):
        for step, at in enumerate(range(start, start + min(size, 96), 4)):
            word = struct.pack("<I", [0, 0xFFFFFFFF, 0x7FFFFFF0][step % 3])
            program.write_bytes(content[:at] + word + content[at + 4 :])
            assert sum(shares("-s", "sym").values()) == pytest.approx(total, abs=0.2)
