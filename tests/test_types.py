import re
import shutil

import pytest
from generator import Event, Recording
from support import PROGRAMS, ROOT, SEAR, compile_program, instructions, record, rows, sear
from support import need_no_sanitizers

EXPECTED = dict(re.findall(r"KEEP long (\w+)\(.*// (.*)", (PROGRAMS / "members.cpp").read_text()))
FIELDS = "IDENTIFIER IP TID TIME PERIOD"


def last_access(program, function):
    """The addresses of that instruction, and of the one after it."""
    code = instructions(program, function)
    code = code[: max(i for i, (_, text) in enumerate(code) if text.startswith("ret")) + 1]
    place = max(
        i for i, (_, text) in enumerate(code) if "(" in text and not re.search("nop|lea|%fs", text)
    )
    return code[place][0], code[place + 1][0]


def build(*flags, compiler="g++"):
    return compile_program("members.cpp", "-no-pie", *flags, compiler=compiler)


@pytest.mark.parametrize(
    "compiler, flags",
    [("g++", ""), ("g++", "-fno-pie -gdwarf-4"), ("g++", "-O1 -gsplit-dwarf"), ("clang++", "")],
)
def test_members_are_found_with_and_without_skid(compiler, flags):
    program = build(*flags.split(), compiler=compiler)
    for late in (0, 1):
        recording = Recording(Event() if late else Event("loads", kind=4, precise_ip=2)).load(
            program
        )
        for function in EXPECTED:
            recording.sample(last_access(program, function)[late], 1)
        recording.write()
        report = sear("report", "-s", "sym,typeoff").out
        assert {row[1][4:]: row[2] for row in rows(report)} == EXPECTED
        assert ("An estimate" in report) == late


@pytest.fixture
def sampled():
    program = build()
    recording = Recording(*(Event(name, FIELDS) for name in ("one", "none", "two"))).load(program)
    for function, period in (("argument", 6), ("in_union", 3), ("in_array", 1), ("untyped", 5)):
        recording.sample(last_access(program, function)[1], 1, period=period)
    recording.sample(last_access(program, "argument")[1], 1, event=2)
    recording.write()


def test_the_layout(sampled):
    text = sear("annotate", "--data-type=outer", "--group", "--skip-empty").out
    assert " event[1] = two\n" in text and "(4 samples)" in text and "An estimate" in text
    assert [" ".join(line.split()) for line in text.strip().splitlines()[6:]] == [
        "100.00 100.00 0 0x70 struct outer {",
        "0.00 0.00 0 0x8 struct outer* next;",
        "0.00 0.00 0x8 0x8 struct inner* child;",
        "10.00 0.00 0x10 0x40 char[64] name;",
        "/* --- cache line 1 starts at 0x40 --- */",
        "60.00 100.00 0x50 0x10 struct inner nested {",
        "0.00 0.00 0x50 0x1 char tag;",
        "/* hole of 7 bytes at 0x51 */",
        "60.00 100.00 0x58 0x8 long int value;",
        "};",
        "30.00 0.00 0x60 0x8 union (anonymous) either {",
        "30.00 0.00 0x60 0x8 long int whole;",
        "30.00 0.00 0x60 0x8 struct (anonymous) halves {",
        "30.00 0.00 0x60 0x4 int low;",
        "0.00 0.00 0x64 0x4 int high;",
        "};",
        "};",
        "0.00 0.00 0x68 0x1 unsigned int ready:1;",
        "0.00 0.00 0x68 0x1 unsigned int count:7;",
        "/* hole of 7 bytes at 0x69 */",
        "};",
    ]
    statistics = sear("annotate", "--type-stat").out
    assert "ok 3 (75.0%)" in statistics and "1 : through a pointer to void" in statistics
    assert "no sample touches the type x" in sear("annotate", "--data-type=x", status=1).err


def test_the_type_browser(sampled, terminal):
    t = terminal("report", "-s", "type", "--group", width=110, height=30).shows("struct outer")
    t.press("a").shows("Annotate type: 'struct outer'", "- 100.00", "+ 60.00").lacks("value")
    t.press("E").shows("- 60.00", "int high;").press("e").shows("+ 100.00").lacks("nested")
    t.press("q").shows("Data Type").press("Down", "a").shows("No type is known").quits()
    t.run("annotate", "--data-type", "--group").shows("+ 30.00").quits()


@pytest.mark.slow
def test_timer_samples_find_the_slow_members():
    source = ROOT.parent / "shared" / "cases" / "fields.c"
    if not source.exists():
        pytest.skip("../shared/cases is not there")
    record("-e", "cpu-clock:u", compile_program(source))
    shares = {row[1]: float(row[0][:-1]) for row in rows(sear("report", "-s", "typeoff").out)}
    assert shares["struct node +0x48 (weight)"] + shares.get("struct node +0 (next)", 0) > 90


def test_most_of_our_own_accesses_resolve(threads):
    need_no_sanitizers()  # they add accesses of their own
    record("-g", "-e", "cpu-clock:u", "-F", "10000", threads)
    shutil.move("perf.data", "work.data")
    work = f"for i in $(seq 12); do {SEAR} script -i work.data; {SEAR} report -i work.data; done"
    record("-e", "cpu-clock:u", "-F", "10000", "sh", "-c", work)
    statistics = sear("annotate", "--type-stat", "-d", "sear").out
    assert float(re.search(r"ok \d+ \(([\d.]+)%", statistics)[1]) > 80
