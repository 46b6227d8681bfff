"""Inlined functions, source lines, debug files, JIT code, the cache, containers and debuginfod."""
import os
import re
import shutil
import socket
import struct
import urllib.request
from pathlib import Path

import pytest
from generator import Event, Recording
from support import PROGRAMS, SEAR, compile_program, need, need_root, need_sampling, perf, record
from support import rows, run, sear, shares, stacks, wait_until

pytestmark = pytest.mark.costly_cases
SOURCE = (PROGRAMS / "inlined.c").read_text().splitlines()
LINES = {
    line.split()[-2]: f"inlined.c:{n}" for n, line in enumerate(SOURCE, 1) if "line of" in line
}
INLINED = ("inner (inlined)", "middle (inlined)", "hot", "main")


@pytest.fixture(autouse=True)
def own_cache(monkeypatch):
    monkeypatch.setenv("PERF_BUILDID_DIR", str(Path("cache").resolve()))


def record_program(*words):
    return record("-e", "cpu-clock:u", "-g", "-F", 2000, *words)


def hottest(*words):
    return stacks(*words).most_common(1)[0][0]


def top_row(*words):
    return max((found := shares(*words)), key=found.get)


def assert_full_detail(*words):
    assert hottest(*words)[:4] == INLINED
    text = sear("script", "-F", "ip,sym,srcline", *words).out
    frames = (f"{name}\\n  {line}( \\(inlined\\))?\\n\\s+\\w+ " for name, line in LINES.items())
    assert re.search("".join(frames), text)


def test_inlined_frames_and_lines():
    record_program(compile_program("inlined.c"))
    assert_full_detail()
    assert hottest("--no-inline")[:2] == ("hot", "main")
    assert top_row("-s", "srcline,srcfile,sym") == f"{LINES['inner']} inlined.c [.] hot"
    assert top_row("-s", "srcfile", "--full-source-path") == str(PROGRAMS / "inlined.c")
    assert any(
        row[1:] == ("0.00%", "[.] middle (inlined)")
        for row in rows(sear("report", "-s", "sym").out)
    )


def test_frame_pointer_chains_show_inlines_on_request_and_the_line_of_the_call():
    record("-e", "cpu-clock:u", "--call-graph", "fp", compile_program("inlined.c", "-O0"))
    assert hottest()[:2] == ("hot", "main")
    assert_full_detail("--inline")


def test_script_and_lines_equal_perfs_on_its_own_recording():
    need_sampling()
    perf(
        "record",
        "--no-bpf-event",
        "--user-callchains",
        "-e",
        "cpu-clock:u",
        "-F",
        "200",
        "--call-graph",
        "dwarf",
        "-o",
        "perf.data",
        compile_program("inlined.c"),
    )
    for words in (
        ["--max-stack", "2"],
        ["--max-stack", "2", "-F", "+srcline"],
        ["-G", "-F", "+srcline"],
    ):
        ours, theirs = (tool("script", "-S", "hot", *words).out for tool in (sear, perf))
        assert ours.splitlines()[:5] == theirs.splitlines()[:5]


@pytest.mark.parametrize(
    "compiler, flags",
    [
        ("gcc", "-gdwarf-2"),
        ("gcc", "-gdwarf-4 -gz"),
        ("gcc", "-gsplit-dwarf"),
        ("gcc", "-gdwarf-4 -gsplit-dwarf"),
        ("gcc", "-flto"),
        ("g++", "-ffunction-sections -Wl,--gc-sections"),
        ("clang", "-Wno-unknown-attributes"),
        ("clang", "-Wno-unknown-attributes -gsplit-dwarf"),
    ],
)
def test_kinds_of_dwarf(compiler, flags):
    record_program(compile_program("inlined.c", *flags.split(), compiler=compiler))
    assert_full_detail()


def build_id(path):
    return sear("buildid-list", "-i", path).out.strip()


def strip(program, debug_file):
    Path(debug_file).parent.mkdir(parents=True, exist_ok=True)
    run("objcopy", "--only-keep-debug", "--compress-debug-sections", program, debug_file)
    run("strip", program)


@pytest.mark.parametrize("place", ["inlined.debug", ".debug/inlined.debug"])
@pytest.mark.parametrize("flags", [[], ["-Wl,--build-id=none"]])
def test_debug_link(place, flags):
    program = compile_program("inlined.c", *flags)
    strip(program, place)
    run("objcopy", f"--add-gnu-debuglink={place}", program)
    record_program("-N", program)
    assert_full_detail()
    strip(compile_program("calls.c", *flags), place)
    assert top_row("-s", "sym").startswith("[.] 0x")


def test_debug_file_by_build_id_under_symfs():
    program = compile_program("inlined.c")
    hex_id = build_id(program)
    strip(program, f"root/usr/lib/debug/.build-id/{hex_id[:2]}/{hex_id[2:]}.debug")
    assert "It is stripped" in record_program("-N", program).err
    assert "It is stripped" in sear("report").err
    Path(f"root{program.parent}").mkdir(parents=True)
    program.rename(f"root{program}")
    assert_full_detail("--symfs", "root")


def dwz_program():
    need("dwz")
    programs = [compile_program("inlined.c", output=name) for name in ("inlined", "twin")]
    run("dwz", "-m", "shared.debug", "-M", "shared.debug", *programs)
    return programs[0]


def test_dwz():
    record_program(dwz_program())
    assert_full_detail()


def test_mini_debug_info():
    need("xz")
    program = compile_program("inlined.c")
    run("objcopy", "--only-keep-debug", program, "mini")
    run("objcopy", "--strip-debug", "mini")
    run("xz", "mini")
    run("strip", program)
    run("objcopy", "--add-section", ".gnu_debugdata=mini.xz", program)
    record_program(program)
    assert hottest()[:2] == ("hot", "main")


@pytest.mark.parametrize("mangling", [[], ["-Csymbol-mangling-version=v0"]])
def test_rust(mangling, monkeypatch):
    need("rustc")
    monkeypatch.setenv("HOME", os.path.expanduser("~" + os.environ.get("USER", "root")))
    Path("spin.rs").write_text(
        "mod work { #[inline(never)] pub fn hot() { for i in 0..200_000_000u64 "
        "{ unsafe { std::ptr::read_volatile(&i) }; } } }\nfn main() { work::hot(); println!(); }"
    )
    if run("rustc", "--version", status=None).returncode:
        pytest.skip("rustc has no toolchain")
    run("rustc", "-O", "-g", *mangling, "spin.rs")
    record_program("./spin")
    assert hottest("--no-inline")[:2] == ("spin::work::hot", "spin::main")


def test_a_rebuilt_binary_resolves_from_the_cache_and_never_from_the_new_file():
    program = compile_program("inlined.c")
    record_program(program)
    compile_program("calls.c", output=program)
    assert_full_detail()
    assert top_row("-s", "sym") == "[.] hot"
    done = sear("--buildid-dir", "elsewhere", "report", "--no-children", "-s", "sym")
    assert rows(done.out)[0][1].startswith("[.] 0x") and "its build id differs" in done.err


def test_a_cached_file_that_has_changed_is_not_used():
    program = compile_program("inlined.c")
    record_program(program)
    shutil.copy(compile_program("calls.c"), f"cache{program}/{build_id(program)}/elf")
    program.unlink()
    assert top_row("-s", "sym").startswith("[.] 0x")


def test_a_newer_file_without_a_build_id_gets_a_warning():
    program = compile_program("inlined.c", "-Wl,--build-id=none")
    record_program(program)
    assert "newer" not in sear("report").err
    os.utime("perf.data", (0, 0))
    assert "is newer than the recording" in sear("report").err


def test_a_chroot_in_a_pipe():
    need_root()
    need_sampling()
    Path("jail/bin").mkdir(parents=True)
    compile_program("inlined.c", "-static", output="jail/bin/true")
    report = f"{SEAR} report -i - --no-children -g folded,callee"
    out = run("sh", "-c", f"{SEAR} record -g -o - chroot jail /bin/true | {report}").out
    assert "inner (inlined);middle (inlined);hot;main" in out


def test_a_mount_namespace_that_is_gone():
    need_root()
    if run("unshare", "-m", "true", status=None).returncode:
        pytest.skip("mount namespaces are not allowed here")
    Path("private").mkdir()
    program = compile_program("inlined.c")
    script = "mount -t tmpfs none private && mv inlined private/ && private/inlined"
    record_program("unshare", "-m", "sh", "-c", script)
    assert not program.exists() and not os.listdir("private")
    assert_full_detail()


FIB = "function fib(n) { return n < 2 ? n : fib(n - 1) + fib(n - 2) }; fib(37)"


@pytest.mark.parametrize("option", ["--perf-basic-prof", "--perf-prof"])
def test_node(option):
    need("node")
    record_program("node", option, "-e", FIB)
    pid = sear("script", "-F", "pid").out.split()[0]
    for path in (f"/tmp/perf-{pid}.map", f"jit-{pid}.dump"):
        Path(path).unlink(missing_ok=True)
    assert "fib" in top_row("-s", "sym")
    assert "fib" in hottest()[1] and hottest()[-1] == "_start"


@pytest.mark.slow
def test_java():
    need("java")
    Path("Fib.java").write_text(
        "class Fib { static long fib(int n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }"
        " public static void main(String[] a) { for (int i = 0; i < 15; i++) fib(35); } }"
    )
    flags = [
        "-XX:+UnlockDiagnosticVMOptions",
        "-XX:+DumpPerfMapAtExit",
        "-XX:+PreserveFramePointer",
    ]
    if run("java", flags[0], flags[1].replace("+", "-"), "-version", status=None).returncode:
        pytest.skip("this JVM cannot write a map")
    record_program("java", *flags, "Fib.java")
    Path(f"/tmp/perf-{sear('script', '-F', 'pid').out.split()[0]}.map").unlink()
    in_fib = [stack for stack in stacks().elements() if "Fib.fib" in stack[0]]
    assert sum("JavaMain" in stack for stack in in_fib) > max(0.9 * len(in_fib), 100)


def test_a_jitdump_names_reused_addresses_by_time():
    def load(time, address, index, name):
        body = struct.pack("<IIQQQQ", 1, 1, address, address, 16, index) + name + bytes(17)
        return struct.pack("<IIQ", 0, 16 + len(body), time) + body

    move = struct.pack("<IIQIIQQQQQ", 1, 64, 50, 1, 1, 0, 0x1000, 0x1800, 16, 2)
    head = struct.pack("<6IQQ", 0x4A695444, 1, 40, 62, 0, 1, 0, 0)
    dump = Path("jit-1.dump").resolve()
    dump.write_bytes(
        head + load(10, 0x1000, 1, b"old") + load(30, 0x1000, 2, b"new") + move + b"cut"
    )
    recording = Recording(Event(clock=1))
    recording.mmap(1, 0x9000, 0x1000, dump, time=1)
    recording.sample(0x1004, 20)
    recording.mmap(1, 0x0, 0x2000, "//anon", time=35)
    recording.sample(0x1004, 40, period=2)
    recording.sample(0x1804, 60)
    recording.write()
    assert sear("script", "-F", "ip,sym").out.split()[1::2] == ["old", "new", "new"]
    assert shares("-s", "sym") == {"[.] new": 75, "[.] old": 25}


def cached():
    return [tuple(line.split()) for line in sear("buildid-cache", "-l").out.splitlines()]


def test_buildid_cache():
    program, other = compile_program("inlined.c"), compile_program("calls.c")
    first = build_id(program)
    sear("buildid-cache", "--add", f"{program},calls")
    compile_program("deep.c", output=program)
    sear("buildid-cache", "-a", program)
    everything = [
        (first, str(program)),
        (build_id(program), str(program)),
        (build_id(other), str(other)),
    ]
    assert cached() == sorted(everything)
    assert " ".join(everything[2]) in perf("--buildid-dir", "cache", "buildid-cache", "-l").out
    sear("buildid-cache", "--remove", program)
    assert cached() == sorted([everything[0], everything[2]])
    program.unlink()
    sear("buildid-cache", "--purge", "inlined")
    assert cached() == [everything[2]]
    sear("buildid-cache", "--purge-all")
    assert os.listdir("cache") == []
    assert "not an ELF file" in sear("buildid-cache", "-a", __file__, status=1).err


def test_a_size_limit_removes_the_longest_unused(monkeypatch):
    programs = [compile_program(f"{name}.c") for name in ("inlined", "calls", "deep")]
    for age, program in enumerate(programs):
        sear("buildid-cache", "-a", program)
        os.utime(f"cache{program}/{build_id(program)}", (1000 - age, 1000 - age))
    sear("buildid-cache", "--max-size", sum(p.stat().st_size for p in programs[:2]))
    assert {name for _, name in cached()} == {str(p) for p in programs[:2]}
    Path("config").write_text("[buildid]\n\tmax-size = 1K\n")
    monkeypatch.setenv("PERF_CONFIG", "config")
    record_program(programs[0])
    assert cached() == []


@pytest.mark.parametrize("unpack", ["sear", "tar"])
def test_an_archive_carries_all_that_names_need(unpack):
    program = dwz_program()
    strip(program, "inlined.debug")
    run("objcopy", "--add-gnu-debuglink=inlined.debug", program)
    record_program(program)
    before = sear("script").out
    sear("archive")
    for name in ("inlined", "inlined.debug", "shared.debug"):
        os.unlink(name)
    shutil.rmtree("cache")
    assert str(program) in sear("buildid-cache", "--missing", "perf.data").out
    Path("empty").mkdir()
    if unpack == "tar":
        need("bzip2")
        Path("cache").mkdir()
        run("tar", "xf", "perf.data.tar.bz2", "-C", "cache")
    else:
        sear("archive", "--unpack")
    assert sear("script", "--symfs", "empty").out == before


def test_an_archive_cannot_write_outside_the_cache():
    Path("a/b/abcd").mkdir(parents=True)
    Path("a/b/abcd/elf").write_text("x")
    run("tar", "cPf", "bad.tar", "--transform=s,^a,../../escaped,", "a/b/abcd/elf")
    sear("archive", "--unpack", "bad.tar")
    assert Path("cache/escaped/b/abcd/elf").exists() and not Path("../escaped").exists()


@pytest.fixture
def server(background):
    """Debian's debuginfod on loopback, serving the directory `served`."""
    need("debuginfod")
    Path("served").mkdir()
    compile_program("inlined.c", output="served/inlined")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    background(
        "debuginfod", "-p", port, "-d", ":memory:", "-F", "served", stderr=open(os.devnull, "w")
    )
    url = f"http://127.0.0.1:{port}"

    def ready():
        try:
            opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            return opener.open(f"{url}/buildid/{build_id('served/inlined')}/debuginfo").status
        except OSError:
            return False

    wait_until(ready)
    return url


def test_debuginfod_is_used_only_when_asked_for(server, monkeypatch):
    monkeypatch.setenv("DEBUGINFOD_CACHE_PATH", str(Path("downloads").resolve()))
    monkeypatch.setenv("DEBUGINFOD_URLS", server)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    run("strip", "served/inlined", "-o", "inlined")
    record_program("-N", "./inlined")
    assert top_row("-s", "sym").startswith("[.] 0x") and not Path("downloads").exists()
    assert_full_detail("--debuginfod")

    monkeypatch.delenv("DEBUGINFOD_URLS")
    os.rename("inlined", "moved")
    assert_full_detail(f"--debuginfod={server}")
    Path("config").write_text(f"[core]\ndebuginfod = {server}\n")
    monkeypatch.setenv("PERF_CONFIG", "config")
    assert_full_detail()

    record_program("./moved")
    monkeypatch.delenv("PERF_CONFIG")
    assert_full_detail()
