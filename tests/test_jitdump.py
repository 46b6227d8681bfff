"""Unwind tables and lines from jitdump files, and stacks through CPython's trampolines."""
import itertools
import os
import platform
import re
import struct
import subprocess
from pathlib import Path

import jitdumps
import pytest
from generator import Event, Recording
from runtimes import program_of
from support import SEAR, assert_whole, compile_program, need, need_sampling, record, run, sear
from support import shares, stacks
from test_top import updates

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="this needs x86-64")
WAYS = {"live": ["-g"], "later": ["--call-graph", "dwarf,32768", "-k", "monotonic"]}
START = r"main \S+ \S+ _start"


@pytest.fixture(autouse=True)
def own_cache(monkeypatch):
    monkeypatch.setenv("PERF_BUILDID_DIR", str(Path("cache").resolve()))


def record_user(way, *words, **options):
    return record("-e", "cpu-clock:u", "-F", 1000, *WAYS[way], *words, **options)


@pytest.mark.parametrize("way", WAYS)
def test_tables_lead_through_code_without_frame_pointers(way):
    record_user(way, compile_program("logs_code.c"))
    found = stacks()
    assert_whole(found, f"hot_old old {START}", "hot_old")
    # While the table of `new` is still in the program's buffer, that of `old` must not stand in.
    later = {" ".join(stack) for stack in found if stack[0] == "hot_new"}
    cut = r"|hot_new new \[cut\]" * (way == "live")
    assert later and all(re.fullmatch(f"hot_new new {START}{cut}", stack) for stack in later)


@pytest.mark.parametrize("function", ["old", "new"])
def test_top_names_only_code_that_is_still_there(function, background):
    need_sampling()
    process = background(compile_program("logs_code.c"), function)
    words = ["top", "--stdio", "-e", "cpu-clock:u", "-g", "-z", "-d", 0.1, "-p", process.pid]
    watcher = background(SEAR, *words, stdout=subprocess.PIPE, text=True)
    texts = itertools.islice(updates(watcher), 400)
    # The recorder forgets what it does not need once a second.
    own = (text for text in texts if re.findall(r"\] (hot_\w+)", text) == [f"hot_{function}"])
    chosen = list(itertools.islice(own, 2, 14))
    assert len(chosen) == 12
    for text in chosen:
        assert ("[.] old" in text, "[.] main" in text) == (function == "old",) * 2


def write_dump(*records, header=jitdumps.HEADER, event=None):
    dump = Path("jit-1.dump").resolve()
    dump.write_bytes(header + b"".join(records))
    recording = Recording(event or Event(clock=1))
    recording.mmap(1, 0x9000, 0x1000, dump, time=1)
    return recording


@pytest.mark.parametrize(
    "header, first, shift",
    [(jitdumps.HEADER, 2, 0), (jitdumps.HEADER, 0, 0x40), (jitdumps.HEADER_OF_V8, 2, 0x40)],
    ids=["plain", "LLVM", "V8"],
)
def test_lines(header, first, shift):
    rows = [(first, 7, "file:///src/a.js"), (8, 9, "\xff"), (12, 3, "b.js")]
    recording = write_dump(
        jitdumps.lines(5, 0x1000, [(at + shift, *rest) for at, *rest in rows]),
        jitdumps.load(5, 0x1000, "lined", bytes(16)),
        jitdumps.load(6, 0x2000, "bare", bytes(16), index=2),
        jitdumps.move(20, 0x1000, 0x3000, 16),
        header=header,
    )
    for time, address in ((10, 0x1002), (11, 0x100B), (12, 0x100C), (13, 0x2002), (30, 0x3007)):
        recording.sample(address, time)
    recording.write()
    lines = sear("script", "-F", "ip,sym,srcline", "--full-source-path").out.split()[2::3]
    assert lines[:3] + lines[4:] == ["/src/a.js:7", "/src/a.js:9", "b.js:3", "/src/a.js:7"]
    assert lines[3].startswith("jit-1.dump[")


def test_names_of_scripts_that_node_has_garbled():
    garbled = "k\1\0\0\xfe/a b.js"
    rows = [(0x40, 1, garbled), (0x44, 5, "inlined.js"), (0x48, 2, garbled)]
    recording = write_dump(
        jitdumps.lines(5, 0x1000, rows),
        jitdumps.load(5, 0x1000, "JS:*get size /work/a b.js:1:13", bytes(16)),
        jitdumps.lines(5, 0x2000, [(0x40, 1, "own.js"), *rows[1:]]),
        jitdumps.load(5, 0x2000, "JS:*other own.js:1:1", bytes(16), index=2),
        header=jitdumps.HEADER_OF_V8,
    )
    for address in (0x1000, 0x1004, 0x1008, 0x2008):
        recording.sample(address, 10)
    recording.write()
    lines = sear("script", "-F", "ip,srcline", "--full-source-path").out.splitlines()[1::2]
    assert [line.strip() for line in lines[:3]] == [
        "/work/a b.js:1",
        "inlined.js:5",
        "/work/a b.js:2",
    ]
    assert "jit-1.dump[" in lines[3]


def test_a_damaged_dump_gives_what_comes_before_the_damage():
    sound = jitdumps.lines(5, 0x1000, [(0, 7, "a.js")]) + jitdumps.load(5, 0x1000, "f", bytes(16))
    endless = jitdumps.record(2, 6, struct.pack("<QQ", 0x2000, 2**63) + b"\1" * 30)
    recording = write_dump(
        sound,
        endless,
        jitdumps.record(4, 6, struct.pack("<QQQ", 2**40, 1, 0)),
        jitdumps.load(6, 0x2000, "g", bytes(16), index=2),
        struct.pack("<IIQ", 0, 3, 7),
        jitdumps.load(8, 0x3000, "lost", bytes(16), index=3),
    )
    for address in (0x1000, 0x2000, 0x3000):
        recording.sample(address, 10)
    recording.write()
    done = sear("script", "-F", "ip,sym,srcline")
    assert re.search(r" f\s+a\.js:7\s+\w+ g\s+jit-1\.dump\[", done.out) and "lost" not in done.out
    assert "jit-1.dump is damaged at byte" in done.err


@pytest.mark.parametrize("is_marked", [False, True])
def test_annotate_refuses_the_marks_in_place_of_pythons_trampolines(is_marked):
    def load(index):
        mark = struct.pack("<Q", 0x5B9142D62A61 ^ index << 32)
        code = mark if is_marked else bytes.fromhex("554889e5ffd15dc3")
        return jitdumps.load(5, 0x1000 * index, f"py::f{index}:a.py", code, index)

    recording = write_dump(load(1), load(2))
    recording.sample(0x1004, 10)
    recording.sample(0x2004, 10)
    recording.write()
    for name in ("py::f1:a.py", "py::f2:a.py"):
        done = sear("annotate", "--stdio", name, status=int(is_marked))
        assert "a mark in place of their code" in done.err if is_marked else "*%rcx" in done.out


def test_lines_of_node():
    need("node")
    Path("work.js").write_text(
        "function hot(n) {\n  let sum = 1\n"
        "  for (let i = 0; i < n; i++) sum = Math.sqrt(sum * 3 + i)\n  return sum\n}\n"
        "for (let i = 0; i < 300; i++) hot(100000)\n"
    )
    record("-e", "cpu-clock:u", "-k", "monotonic", "node", "--perf-prof", "work.js")
    own = {line: n for line, n in shares("-s", "srcline").items() if line.startswith("work.js:")}
    assert max(own, key=own.get) == "work.js:3"
    names = sear("script", "-F", "ip,sym").out
    name = max(found := re.findall(r"\w+ (\S*hot .*)", names), key=found.count)
    assert "Math.sqrt(sum * 3 + i)" in sear("annotate", "--stdio", "-s", name).out


# It leaves the interpreter's loop for its cold part, and for C code that calls back.
WORK = """
def key(x):
    try:
        return 1 // (x % 3)
    except ZeroDivisionError:
        return 0
def down(depth):
    return down(depth - 1) if depth else sorted(range(200), key=key)
for _ in range(4000):
    down(8)
"""


@pytest.mark.parametrize(
    "runtime, option, way",
    [
        ("python3.12", "perf", "live"),
        ("python3.12", "perf", "later"),
        ("python3.13.0", "perf_jit", "live"),
        ("python3.13.0", "perf_jit", "later"),
        ("python3.15", "perf_jit", "live"),
    ],
)
def test_stacks_go_through_trampolines(runtime, option, way):
    python = program_of(runtime, "python3")
    home = python.parent.parent
    run("strip", "-o", "python3", python)
    Path("work.py").write_text(WORK)
    settings = os.environ | {"PYTHONHOME": str(home), "LD_LIBRARY_PATH": str(home / "lib")}
    record_user(way, "./python3", "-S", "-X", option, "work.py", env=settings)
    pid = sear("script", "-F", "pid").out.split()[0]
    for path in (f"/tmp/perf-{pid}.map", f"/tmp/jit-{pid}.dump"):
        Path(path).unlink(missing_ok=True)

    found = stacks("--show-interpreter", "--no-inline")
    inside = [stack for stack in found.elements() if any("py::key" in name for name in stack[1:])]
    assert len(inside) >= 20
    for stack in inside:
        called = [name.split(":")[2] for name in stack if name.startswith("py::")]
        assert called == ["key", *["down"] * 9, "<module>"] and stack[-1] == "_start"
