"""Line tables of every version, and debug sections that are large."""
import os
import re
from pathlib import Path

import pytest
from generator import CONTEXT_USER, Event, Recording
from support import PROGRAMS, SEAR, addresses, compile_program, instructions, need, run, sear

# A unit of 40 MB that describes nothing.
PADDING = """
    .section .debug_abbrev
1:  .byte 1, 0x11, 0, 0x1c, 4, 0, 0, 0
    .section .debug_info
    .long 3f - 2f
2:  .short 4
    .long 1b
    .byte 8, 1
    .long 40000000
    .fill 40000000, 1, 7
3:  .section .note.GNU-stack, ""
"""


def write_samples(program):
    """One at each instruction of `hot`."""
    places = [at for at, _ in instructions(program, "hot")]
    recording = Recording(Event(fields="IP TID TIME CALLCHAIN")).load(program)
    for time, at in enumerate(places, 1):
        recording.sample(at, time, chain=[CONTEXT_USER, at])
    recording.write()
    return places


def lines(**environment):
    words = ["script", "--inline", "--full-source-path", "-F", "ip,srcline"]
    return re.findall(r"\S+:\d+", sear(*words, env={**os.environ, **environment}).out)


def expected_lines(program, places):
    need("llvm-addr2line")
    return re.findall(r"\S+:\d+", run("llvm-addr2line", "-ie", program, *map(hex, places)).out)


@pytest.mark.parametrize(
    "compiler, packing",
    [
        ("gcc -gdwarf-2", "none"),
        ("gcc -gdwarf-4", "zlib-gnu"),
        ("gcc -gdwarf-5 -gdwarf64 -gno-as-loc-support", "zstd"),
        ("clang -gdwarf-5 -ffunction-sections -Wl,--gc-sections", "zlib"),
    ],
)
def test_lines_are_those_of_llvm(compiler, packing):
    name, *flags = compiler.split()
    program = compile_program("inlined.c", "-no-pie", *flags, compiler=name)
    expected = expected_lines(program, write_samples(program))
    run("objcopy", f"--compress-debug-sections={packing}", program)
    assert lines() == expected and len(set(expected)) > 2


def test_of_copies_of_a_function_the_one_that_is_linked_counts():
    for name, blank_lines in ("first", 0), ("second", 10):
        copy = "inline __attribute__((noinline)) int shared(int n) { return n * 7; }\n"
        caller = "main" if name == "first" else "other"
        text = "\n" * blank_lines + copy + f"int {caller}(int n, char **) {{ return shared(n); }}"
        Path(f"{name}.cpp").write_text(text)
    run("g++", "-O1", "-g", "-no-pie", "first.cpp", "second.cpp", "-o", "both")
    recording = Recording().load(Path("both").resolve())
    recording.sample(addresses("both")["_Z6sharedi"], 1)
    recording.write()
    assert [Path(line).name for line in lines()] == ["first.cpp:1"]


def test_a_large_section_with_and_without_a_scratch_file():
    Path("padding.s").write_text(PADDING)
    program = Path("large").resolve()
    run("gcc", "-O2", "-g", "-gz", "-no-pie", PROGRAMS / "inlined.c", "padding.s", "-o", program)
    assert program.stat().st_size < 10**6
    expected = expected_lines(program, write_samples(program))
    assert lines(SEAR_THREADS="1") == lines(SEAR_THREADS="2") == lines(TMPDIR="none") == expected
    assert "inlined.c:" in run("prlimit", "--fsize=1000", SEAR, "script", "-F", "ip,srcline").out

    # The unit that matters comes before the damage, but only the checksum could show it sound.
    sections = run("readelf", "-SW", program).out
    start, size = re.search(r"\.debug_info +\w+ +\w+ (\w+) (\w+)", sections).groups()
    data = bytearray(program.read_bytes())
    data[int(start, 16) + int(size, 16) - 1] ^= 1
    program.write_bytes(data)
    assert set(lines(SEAR_THREADS="1")) == set(lines(SEAR_THREADS="2")) == {"??:0"}
