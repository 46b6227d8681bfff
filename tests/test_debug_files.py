"""Split DWARF in packages and loose files, and debug files that outlast a build or a container."""
import itertools
import os
import re
import shutil
import struct
import subprocess
from pathlib import Path

import pytest
from generator import CONTEXT_USER, Event, Recording
from support import PROGRAMS, addresses, compile_program, instructions, need, need_root, record
from support import SEAR, need_sampling, rows, run, sear, stacks
from test_names import INLINED, LINES, assert_full_detail, build_id, strip
from test_top import updates
from test_types import EXPECTED, last_access

pytestmark = pytest.mark.costly_cases
OTHER_UNIT = """
static inline int twice(volatile int *n) { return *n + *n; }
int other(volatile int *n) { int sum = 0; while (*n) sum += twice(n); return sum; }
#ifdef FOREVER
int __real_main(void);
int __wrap_main(void) { for (;;) __real_main(); }
#endif
"""
WHOLE = [
    ("inner", LINES["inner"]),
    ("middle", LINES["middle"]),
    ("hot", LINES["hot"]),
]
WITHOUT_INLINES = [("hot", LINES["inner"])]


@pytest.fixture(autouse=True)
def own_cache(monkeypatch):
    monkeypatch.setenv("PERF_BUILDID_DIR", str(Path("cache").resolve()))


def build(compiler="gcc -gdwarf-4", packer=None, *link_flags):
    """The unit that matters is the second, so that none of its offsets is 0."""
    need(compiler.split()[0])
    Path("other.c").write_text(OTHER_UNIT)
    run(*compiler.split(), "-O2", "-w", "-gsplit-dwarf", "-c", "other.c", PROGRAMS / "inlined.c")
    run("gcc", "-no-pie", "other.o", "inlined.o", "-o", "inlined", *link_flags)
    if packer:
        pack(packer)
    return Path("inlined").resolve()


def pack(packer, units=("other.dwo", "inlined.dwo")):
    need(packer)
    run(packer, "-o", "inlined.dwp", *units)
    for unit in units:
        os.unlink(unit)


def write_recording(program):
    """One sample, in the loop of `inner`."""
    code = instructions(program, "hot")
    loop = next(at for at, text in code if re.match(r"(j|b\.)\w+ +(\w+) <hot", text))
    assert loop > addresses(program)["hot"]
    recording = Recording(Event(fields="IP TID TIME CALLCHAIN"))
    recording.mmap(1, 0x400000, 0x10000, program, build_id=bytes.fromhex(build_id(program)))
    recording.sample(loop, 1, chain=[CONTEXT_USER, loop])
    recording.write()


def read(*words):
    """The frames of the sample, and the notes."""
    done = sear("script", "--inline", "-F", "ip,sym,srcline", *words)
    return re.findall(r"^\s+\w+ (\w+)\n +(\S+)", done.out, re.M), done.err


@pytest.mark.parametrize(
    "compiler, packer",
    [
        ("gcc -gdwarf-4", "dwp"),
        ("gcc -gdwarf-4 -ffunction-sections", "llvm-dwp"),
        ("clang -gdwarf-5", "llvm-dwp"),
        ("clang -gdwarf-4 -fsplit-dwarf-inlining", "dwp"),
    ],
)
def test_a_package(compiler, packer):
    write_recording(build(compiler, packer))
    assert read() == (WHOLE, "")
    run("objcopy", "--compress-debug-sections", "inlined.dwp")
    assert read() == (WHOLE, "")


def test_a_package_of_rust(monkeypatch):
    need("rustc")
    monkeypatch.setenv("HOME", os.path.expanduser("~" + os.environ.get("USER", "root")))
    if run("rustc", "--version", status=None).returncode:
        pytest.skip("rustc has no toolchain")
    Path("packed.rs").write_text(
        "#[inline(always)] fn inner() { for i in 0..200_000_000u64 { std::hint::black_box(i); } }\n"
        "#[inline(never)] fn hot() { inner() }\nfn main() { hot(); println!(); }"
    )
    run("rustc", "-O", "-g", "-Csplit-debuginfo=packed", "packed.rs")
    record("-e", "cpu-clock:u", "-g", "./packed")
    os.unlink("packed.dwp")
    in_hot = [stack for stack in stacks().elements() if "packed::hot" in stack]
    inlined = [stack for stack in in_hot if "packed::inner (inlined)" in stack]
    assert len(inlined) >= max(len(in_hot) - 2, 10)


@pytest.mark.parametrize(
    "compiler, version, packer", [("g++", 4, "dwp"), ("clang++", 5, "llvm-dwp")]
)
def test_types_come_from_a_package(compiler, version, packer):
    need(compiler)
    Path("other.c").write_text(OTHER_UNIT)
    sources = ["other.c", PROGRAMS / "members.cpp"]
    run(compiler, "-w", "-O2", f"-gdwarf-{version}", "-gsplit-dwarf", "-c", *sources)
    run("g++", "-no-pie", "other.o", "members.o", "-o", "inlined")
    pack(packer, ["other.dwo", "members.dwo"])
    recording = Recording().load(Path("inlined").resolve())
    for function in EXPECTED:
        recording.sample(last_access("inlined", function)[1], 1)
    recording.write()
    report = sear("report", "-s", "sym,typeoff").out
    assert {row[1][4:]: row[2] for row in rows(report)} == EXPECTED


def section_place(path, name):
    row = re.search(rf"{re.escape(name)} +\w+ +\w+ (\w+) (\w+)", run("readelf", "-SW", path).out)
    return int(row[1], 16), int(row[2], 16)


def test_each_fault_of_a_package_is_named():
    write_recording(build("gcc -gdwarf-4", "dwp"))
    package = Path("inlined.dwp")
    sound = package.read_bytes()
    index, _ = section_place(package, ".debug_cu_index")
    names, names_size = section_place(package, ".debug_str_offsets.dwo")
    info, info_size = section_place(package, ".debug_info.dwo")
    _, columns, units, slots = struct.unpack_from("<4I", sound, index)
    rows = index + 16 + 8 * slots
    offsets = rows + 4 * slots + 4 * columns
    faults = [
        (0, b"junk", "is damaged: it is not an ELF file"),
        (index, b"\7", "is damaged: its index has an unknown version"),
        (index + 12, b"\3", "is damaged: its index has an impossible size"),
        (index + 8, b"\xff" * 4, "is damaged: its index is cut short"),
        (rows, b"\xff" * 4 * slots, "is damaged: its index names a row that it does not have"),
        (offsets, b"\xff" * 4 * columns * units, "is damaged: a unit lies outside its section"),
        (names, b"\xff" * names_size, "is damaged: a name lies outside its strings"),
        (info, bytes(info_size), "is damaged: a unit is not where its index says"),
        (index + 16, bytes(8 * slots), "has only 0 of this build's 2 units"),
    ]
    for at, damage, words in faults:
        package.write_bytes(sound[:at] + damage + sound[at + len(damage) :])
        frames, said = read()
        assert frames == WITHOUT_INLINES and f"{package.resolve()} {words}" in said, words
    package.unlink()
    frames, said = read()
    assert frames == WITHOUT_INLINES and "inlined.dwo was not found" in said


def test_loose_files_fill_in_for_a_package_and_only_their_own_skeletons():
    write_recording(build())
    shutil.copy("other.dwo", "saved.dwo")
    pack("dwp", ["other.dwo"])
    assert read() == (WHOLE, "")
    os.unlink("inlined.dwp")
    os.rename("saved.dwo", "inlined.dwo")
    frames, said = read()
    assert frames == WITHOUT_INLINES and "inlined.dwo is damaged, or is of another build" in said


def test_a_rebuild_that_keeps_the_id_of_a_unit():
    write_recording(build())
    Path("spin.h").write_text(
        (PROGRAMS / "spin.h").read_text().replace('volatile(""', 'volatile("nop"')
    )
    before = re.findall(r"dwo_id.*", run("readelf", "-wN", "-wi", "inlined.dwo").out)
    flags = ["-gdwarf-4", "-O2", "-w", "-gsplit-dwarf", "-c"]
    run("gcc", *flags, "-I-", "-I.", PROGRAMS / "inlined.c")
    frames, said = read()
    assert frames == WITHOUT_INLINES and "is of another build" in said
    assert before and before == re.findall(
        r"dwo_id.*", run("readelf", "-wN", "-wi", "inlined.dwo").out
    )


def remove_build():
    for path in [*Path().glob("inlined*"), *Path().glob("other*")]:
        path.unlink()


@pytest.mark.parametrize("packer", [None, "dwp"])
def test_split_dwarf_is_cached_and_archived(packer):
    program = build("gcc -gdwarf-4", packer)
    # Its archive does without the C library, which is slow to compress.
    write_recording(program)
    os.rename("perf.data", "own.data")
    strip(program, "inlined.debug")
    run("objcopy", "--add-gnu-debuglink=inlined.debug", program)
    record("-e", "cpu-clock:u", "-g", "-F", 2000, program)

    kept = sorted(os.listdir(f"cache{program}/{build_id(program)}"))
    sear("--buildid-dir", "added", "buildid-cache", "--add", program)
    assert sorted(os.listdir(f"added{program}/{build_id(program)}") + ["evictable"]) == kept
    remove_build()
    assert_full_detail()
    sear("archive", "own.data")
    shutil.rmtree("cache")
    sear("archive", "--unpack", "own.data.tar.bz2")
    assert read("-i", "own.data") == (WHOLE, "")


@pytest.mark.parametrize("packer", [None, "dwp"])
def test_top_reads_split_dwarf(packer, background):
    need_sampling()
    process = background(build("gcc -gdwarf-4 -DFOREVER", packer, "-Wl,--wrap=main"))
    words = ["top", "--stdio", "-e", "cpu-clock:u", "-g", "-d", 0.1, "-p", process.pid]
    watcher = background(SEAR, *words, stdout=subprocess.PIPE, text=True)
    assert any(INLINED[0] in text for text in itertools.islice(updates(watcher), 200))


@pytest.mark.parametrize("way", ["build id", "link", "dwz", "split"])
def test_debug_files_outlast_their_container(way):
    need_root()
    jail = Path("jail")
    (jail / "bin").mkdir(parents=True)
    if way == "split":
        program = build("gcc -gdwarf-4", "dwp", "-static")
    else:
        program = compile_program("inlined.c", "-static")
    if way == "dwz":
        need("dwz")
        shared = "/usr/lib/debug/.dwz/shared.debug"
        Path(f"jail{shared}").parent.mkdir(parents=True)
        run("dwz", "-m", f"jail{shared}", "-M", shared, program, shutil.copy(program, "twin"))
    hex_id = build_id(program)
    name = "bin/work.debug" if way == "link" else f".build-id/{hex_id[:2]}/{hex_id[2:]}.debug"
    debug = jail / "usr/lib/debug" / name
    strip(program, debug)
    if way == "link":
        run("objcopy", f"--add-gnu-debuglink={debug}", program)
    if way == "split":
        os.rename("inlined.dwp", debug.with_suffix(".dwp"))
    program.rename(jail / "bin/work")
    said = record("-e", "cpu-clock:u", "-g", "-F", 2000, "chroot", jail, "/bin/work").err
    assert "no symbol in /bin/work" not in said
    shutil.rmtree(jail)
    assert_full_detail()
    # This machine's own debug files, such as the C library's, are not copied.
    copies = {str(path.parent.parent) for path in Path("cache").glob("[!.]*/**/debug")}
    assert {path for path in copies if "/usr/lib/debug" not in path} >= {"cache/bin/work"}
    assert not any("libc.so" in path or "ld-linux" in path for path in copies)
