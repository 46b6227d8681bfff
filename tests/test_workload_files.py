"""The files that a workload names: only its own are used, and each is told from its namesakes."""
import os
import shutil
import signal
import subprocess
import tarfile
from pathlib import Path

import pytest
from support import SEAR, compile_program, need, need_root, need_sampling, perf, record, run, sear
from support import stacks, wait_until

pytestmark = pytest.mark.costly_cases
SPINS = """
#include "spin.h"
KEEP static void NAME(void) { volatile char room[SIZE]; room[0] = 0; SPIN(0.2); }
int main(void) { NAME(); NOT_TAIL(); }
"""


@pytest.fixture(autouse=True)
def own_cache(monkeypatch):
    monkeypatch.setenv("PERF_BUILDID_DIR", str(Path("cache").resolve()))


@pytest.fixture(scope="module")
def maps_code(tmp_path_factory):
    return compile_program("maps_code.c", output=tmp_path_factory.mktemp("maps") / "maps_code")


@pytest.fixture
def pids():
    """The processes whose maps are to be removed afterwards."""
    listed = []
    yield listed
    for pid in listed:
        for suffix in ("", ".link"):
            Path(f"/tmp/perf-{pid}.map{suffix}").unlink(missing_ok=True)


def generated_names(*words):
    """The name of each sample in generated code, in order."""
    lines = sear("script", "-F", "ip,sym,dso", *words).out.splitlines()
    return [line.split()[1] for line in lines if "(/tmp/perf-" in line]


@pytest.mark.parametrize(
    "how, reason",
    [
        ("symlink", "is a symbolic link"),
        ("link", "has several hard links"),
        ("chown", "belongs to another user"),
        ("old", "was written while another process had that pid"),
    ],
)
def test_a_map_that_is_not_the_process_own_is_refused(maps_code, pids, how, reason):
    if how == "chown":
        need_root()
    done = record(maps_code, how)
    pids += done.out.split()
    assert reason in done.err and reason in sear("report").err
    assert set(generated_names()) == {"[unknown]"}
    assert not list(Path("cache").rglob("jit"))
    sear("archive")
    with tarfile.open("perf.data.tar.bz2") as archive:
        assert not [name for name in archive.getnames() if "perf-" in name]


def test_perf_still_names_generated_code(maps_code, pids):
    pids += record(maps_code, "own").out.split()
    assert set(generated_names()) == {"in_the_map"}
    assert "in_the_map" in perf("script", "-F", "ip,sym").out


def test_the_map_of_a_process_that_has_given_up_being_root(maps_code, pids, background):
    need_root()
    need_sampling()
    server = background(maps_code, "dropped", stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    pids.append(int(server.stdout.readline()))
    words = ["record", "-e", "cpu-clock", "-o", "perf.data", "-p", pids[0], "--control=fd:0,1"]
    recorder = background(SEAR, *words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
    recorder.stdin.write(b"ping\n")
    recorder.stdout.read(3)
    server.communicate(b"\n")
    assert recorder.wait() == 0
    os.unlink(f"/tmp/perf-{pids[0]}.map")
    assert set(generated_names()) == {"in_the_map"}


def test_the_map_of_a_process_that_gives_up_being_root(maps_code, pids):
    need_root()
    pids += record(maps_code, "drop").out.split()
    assert set(generated_names()) == {"in_the_map"}


@pytest.mark.parametrize("options", [[], ["-N"]])
@pytest.mark.parametrize("order", [("own", "none"), ("none", "own")])
def test_processes_with_one_pid_do_not_share_a_map(maps_code, pids, order, options):
    need_root()
    pids += record(*options, maps_code, *order).out.split()
    assert pids[0] == pids[1]
    report = sear("report", "-s", "sym", "-n", "-q", "-t", ";").out
    named = sum(int(line.split(";")[1]) for line in report.splitlines() if "in_the_map" in line)
    forks = sear("script", "-F", "ip,dso", "--show-task-events").out.split("PERF_RECORD_FORK")
    counts = [part.count("(/tmp/perf-") for part in forks[-2:]]
    assert min(counts) > 0 and named == counts[order.index("own")]


def test_a_switched_file_has_its_generated_names_at_once(maps_code, pids, background):
    need_sampling()
    words = ["record", "-e", "cpu-clock", "--switch-output=signal", maps_code, "wait"]
    recorder = background(SEAR, *words, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    pids.append(int(recorder.stdout.readline()))
    recorder.send_signal(signal.SIGUSR2)
    wait_until(lambda: list(Path().glob("perf.data.2*")))
    os.unlink(f"/tmp/perf-{pids[0]}.map")
    assert set(generated_names("-i", next(Path().glob("perf.data.2*")))) == {"in_the_map"}
    recorder.communicate()


def spinner(name, size, *flags):
    Path("spins.c").write_text(SPINS)
    words = [f"-DNAME={name}", f"-DSIZE={size}", *flags]
    return compile_program(Path("spins.c").resolve(), *words, output=name)


@pytest.mark.parametrize("replace", ["mv", "cp"])
def test_binaries_with_one_path_and_no_build_id_are_told_apart(replace):
    for name, size in (("first", 1000), ("second", 3000)):
        spinner(name, size, "-Wl,--build-id=none")
    shutil.copy("first", "server")
    record("-e", "cpu-clock:u", "-g", "sh", "-c", f"./server; {replace} second server; ./server")
    lines = sear("script", "-F", "pid,ip,sym,dso", "-G", "--comms", "server").out.splitlines()
    own = [line.split() for line in lines if line.endswith("/server)")]
    assert {words[2] for words in own if words[0] == own[0][0]} == {"[unknown]"}
    assert "second" in {words[2] for words in own}
    assert "is another file than the one that ran" in sear("report").err
    # Each was unwound by its own tables.
    found = stacks("--comms", "server")
    for innermost in ("[unknown]", "second"):
        hottest = next(stack for stack, _ in found.most_common() if stack[0] == innermost)
        assert len(hottest) == 5 and hottest[3].startswith("__libc_start_main")


def test_copies_of_a_binary_without_a_build_id_have_its_names():
    spinner("hot", 8, "-Wl,--build-id=none")
    record("sh", "-c", "cp hot server; ./server; cp hot other; mv other server; ./server")
    lines = sear("script", "-F", "pid,ip,sym", "--comms", "server").out.splitlines()
    assert len({line.split()[0] for line in lines if line.endswith(" hot")}) == 2


@pytest.mark.parametrize("leads_out", [False, True])
def test_a_debug_link_is_followed_inside_the_process_root(leads_out):
    need_root()
    need("objcopy")
    program = spinner("hot", 8, "-static")
    run("objcopy", "--only-keep-debug", program, "hot.debug")
    Path("jail").mkdir()
    run("objcopy", "-S", "--add-gnu-debuglink=hot.debug", program, "jail/hot")
    Path("jail/hot.debug").symlink_to(Path("hot.debug").resolve() if leads_out else "/inner")
    shutil.copy("hot.debug", "jail/inner")
    record("chroot", "jail", "/hot")
    assert list(Path("cache/hot").rglob("elf"))
    assert bool(list(Path("cache/hot").rglob("debug"))) != leads_out
