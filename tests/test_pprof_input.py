"""pprof files as input: Go's own, sear's, and made-up ones."""
import gzip
import json
import random
import re
import shutil
from pathlib import Path

import pytest
from pprof_files import made_up, message
from support import PROGRAMS, SEAR, addresses, compile_program
from support import need_root, need_sampling, record, rows, run, sear
from test_export import folded
from test_go import go_build


def table(*words):
    return rows(sear("report", "--stdio", "-g", "none", "-n", "--show-total-period", *words).out)


@pytest.fixture(scope="module")
def go_profiles(tmp_path_factory):
    directory = tmp_path_factory.mktemp("pprof")
    run(go_build("profiles.go", output=directory / "profiles"), cwd=directory)
    return directory


def by_pprof(path, *words):
    """The flat and the cumulative value of each function."""
    words = ["-top", "-nodefraction=0", "-noinlines", "-symbolize=none", *words, path]
    found = re.findall(
        r"^ *(\d+)\D*? +\S+% +\S+% +(\d+)\D*? +\S+% +(.*)",
        run("go", "tool", "pprof", *words).out,
        re.M,
    )
    return {name: (int(flat), int(cumulative)) for flat, cumulative, name in found}


def by_sear(path, *words):
    flat, cumulative = {}, {}
    for stack, value in folded("-i", path, "--no-inline", *words).items():
        names = stack.split(";")[1:]
        flat[names[-1]] = flat.get(names[-1], 0) + value
        cumulative.update({name: cumulative.get(name, 0) + value for name in set(names)})
    return {name: (flat.get(name, 0), value) for name, value in cumulative.items()}


def test_gos_cpu_profile(go_profiles):
    path = go_profiles / "cpu.pb.gz"
    theirs = by_pprof(path, "-unit=ns")
    assert by_sear(path) == theirs
    own = {row[-1][4:]: int(row[2]) for row in table("-i", path, "--no-children", "-s", "sym")}
    assert own == {name: flat for name, (flat, _) in theirs.items() if flat}
    assert any(stack.endswith(";main.hot;main.squared (inlined)") for stack in folded("-i", path))
    assert re.search(r"profiles\.go:\d+", sear("report", "-i", path, "-s", "srcline").out)
    assert "main.hot" in sear("annotate", "--stdio", "-i", path, "main.hot").out


def test_gos_heap_profile_has_four_events(go_profiles):
    path = go_profiles / "heap.pb.gz"
    events = re.findall(r"of event '(\w+)'", sear("report", "--stdio", "-i", path).out)
    assert events == ["inuse_space", "alloc_objects", "alloc_space", "inuse_objects"]
    theirs = by_pprof(path, "-sample_index=alloc_space", "-unit=B")
    assert by_sear(path, "-e", "alloc_space") == theirs
    sear("export", "-i", path, "-e", "alloc_space", "-o", "again.pb.gz")
    assert by_pprof("again.pb.gz", "-unit=B") == theirs


@pytest.mark.parametrize("suffix", ["html", "svg", "json"])
def test_every_export(go_profiles, suffix):
    sear("export", "-i", go_profiles / "cpu.pb.gz", "-o", f"out.{suffix}")
    assert "main.hot" in Path(f"out.{suffix}").read_text()


def test_diff(go_profiles):
    path = go_profiles / "cpu.pb.gz"
    assert re.search(r"\+0\.00%.* main\.hot", sear("diff", path, path).out)
    assert not json.loads(sear("diff", "--json", "--fail-above=1", path, path).out)["failed"]


def test_values_without_samples_get_no_verdict(go_profiles):
    sear("export", "-i", go_profiles / "heap.pb.gz", "-o", "again.pb.gz")
    for path in (go_profiles / "heap.pb.gz", "again.pb.gz"):
        assert "how many samples" in sear("diff", "--fail-above=1", path, path, status=2).err
    assert " bytes, " in sear("export", "-i", "again.pb.gz", "--format=svg").out


def test_another_build_is_not_annotated():
    source = (PROGRAMS / "loop.c").read_text()
    Path("program.c").write_text(source)
    program = compile_program(Path("program.c").resolve(), "-Wl,--build-id=none")
    record(program)
    sear("export", "-o", "x.pb.gz")
    sear("annotate", "--stdio", "-i", "x.pb.gz", "hot")
    Path("program.c").write_text("\n" + source)
    compile_program(Path("program.c").resolve(), "-Wl,--build-id=none")
    assert "same build" in sear("annotate", "--stdio", "-i", "x.pb.gz", "hot", status=1).err


def named(found):
    return sorted(row for row in found if "[.] 0" not in str(row) and "[k] 0" not in str(row))


@pytest.mark.parametrize("way", ["-g", "--wall", "-T"])
def test_a_round_trip_keeps_every_figure(threads, way):
    need_sampling()
    sear("record", way, "-o", "perf.data", threads, 0.05)
    sear("export", "-o", "once.pb.gz")
    sear("export", "-i", "once.pb.gz", "-o", "twice.pb.gz")
    for keys in ("comm,dso,sym", "pid", "tgid", "dso", "state" if way == "--wall" else "comm"):
        wanted = named(table("-s", keys))
        assert named(table("-s", keys, "-i", "once.pb.gz")) == wanted
        assert named(table("-s", keys, "-i", "twice.pb.gz")) == wanted
    assert folded("-i", "once.pb.gz", "--inline") == folded("--inline")
    assert gzip.open("once.pb.gz").read() == gzip.open("twice.pb.gz").read()
    assert "0.00%" in sear("diff", "perf.data", "once.pb.gz").out


def test_the_kernel_and_the_notes_survive(loop):
    need_root()
    run("strip", loop, "-o", "bare")
    record("-g", "-N", "sh", "-c", "./bare; head -c 300M /dev/zero >/dev/null")
    sear("export", "-o", "x.pb.gz")
    keys = ["--no-children", "-s", "dso", "--show-cpu-utilization"]
    assert table(*keys, "-i", "x.pb.gz") == table(*keys)
    assert sear("report", "-i", "x.pb.gz").err == sear("report").err


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_names_without_binaries(pack):
    Path("x").write_bytes(pack(made_up()))
    assert table("-i", "x", "-s", "sym") == [
        ("100.00%", "25.00%", "1", "10000000", "[.] outer"),
        ("75.00%", "75.00%", "1", "30000000", "[.] inner"),
    ]
    assert table("-i", "x", "--no-children", "-s", "srcline")[0][-1] == "a.py:10"
    assert "not found" in sear("annotate", "--stdio", "-i", "x", "inner", status=1).err


def test_through_a_pipe():
    assert "inner" in sear("report", "-i", "-", input=gzip.compress(made_up())).out
    Path("x").write_bytes(gzip.compress(made_up()))
    assert "inner" in run("bash", "-c", f"{SEAR} report -i <(cat x)").out
    assert "pprof" in sear("script", "-i", "x", status=1).err


def test_addresses_without_names_are_looked_up(loop):
    start = 0x7F0000000000
    mapping = message((1, 1), (2, start), (3, start + (1 << 20)), (4, 0x1000), (5, 6))
    address = start + addresses(loop)["hot"] - 0x401000
    more = [(6, bytes(loop)), (3, mapping), (4, message((1, 3), (2, 1), (3, address)))]
    Path("x").write_bytes(made_up(*more, samples=[((3,), 1)]))
    assert table("-i", "x", "-s", "dso,sym")[0][-2:] == ("loop", "[.] hot")


def test_names_stay_text():
    Path("x").write_bytes(made_up(name=b"\x1b[2Jin\nner"))
    assert "\x1b" not in sear("report", "-i", "x").out


@pytest.mark.parametrize(
    "contents, cause",
    [
        (gzip.compress(made_up())[:-20], "cut short"),
        (gzip.compress(b"some text"), "no whole pprof profile"),
        (gzip.compress(b"PERFILE2"), "gunzip"),
        (made_up(samples=[((9,), 1)]), "a location that is not there"),
        (made_up(samples=[((1,), -1)]), "negative"),
        (made_up(samples=[((1,), 1 << 62)]), "64 bits"),
        (made_up((4, message((1, 3), (4, message((1, 9)))))), "a function that is not there"),
    ],
    ids=range(7),
)
def test_bad_files(contents, cause):
    Path("bad.pb.gz").write_bytes(contents)
    said = sear("report", "-i", "bad.pb.gz", status=1).err
    assert "bad.pb.gz" in said and cause in said


@pytest.mark.parametrize(
    "words", ["-s mem", "-s time", "--time 0,1", "--latency", "-s type", "-C0"]
)
def test_what_a_pprof_file_lacks_is_refused(words):
    Path("x").write_bytes(made_up())
    assert "x " in sear("report", "-i", "x", *words.split(), status=1).err


def test_random_damage_never_crashes(go_profiles):
    shutil.copy(go_profiles / "cpu.pb.gz", "x")
    whole, chance = gzip.open("x").read(), random.Random(1)
    for turn in range(40):
        damaged = bytearray(whole)
        for _ in range(3):
            damaged[chance.randrange(1, len(whole))] = chance.randrange(128)
        Path("x").write_bytes(damaged)
        words = ["report"] if turn % 2 else ["export", "--format=pprof", "-o", "y"]
        assert sear(*words, "-i", "x", status=None).returncode in (0, 1)
