"""Input past a stated limit, and recordings that name places where they have no business."""
import ctypes
import os
import resource
import select
import struct
import subprocess
from pathlib import Path

import pytest
from generator import CONTEXT_USER, Event, Recording
from machines import add_vendor_file
from support import BUILD, ROOT, SANITIZED, need, run, sear, task_fields, wait_until
from test_reading import simple_recording
from traces import Traced

CASES = sorted((ROOT / "tests" / "fuzz" / "cases").glob("*"))


def capped():
    # The sanitizers reserve terabytes.
    if not SANITIZED:
        resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))


def refusal(*words):
    return sear(*words, status=1, preexec_fn=capped).err


def test_too_many_events():
    Recording(*[Event()] * 16385).write()
    assert "the limit is 1 to 16384" in refusal("report")
    Recording(*[Event()] * 16385, attr_size=64).write()
    assert "16384" in refusal("script")


@pytest.mark.parametrize("command", ["report", "script"])
def test_a_record_that_inflates_without_end(command):
    # Blocks of 128 KiB of the byte 8, which reads as records of an unknown type.
    block = (128 << 13 | 2).to_bytes(3, "little") + b"\x08"
    recording = Recording()
    recording.add(81, b"\x28\xb5\x2f\xfd\x00\x58" + block * 16000)
    recording.write()
    assert "passes the limit of 256 MiB" in refusal(command)


def test_a_piece_of_trace_that_is_too_large():
    recording = Traced()
    recording.add(71, struct.pack("<QQQiiii", 3 << 30, 0, 0, 0, -1, 0, 0))
    recording.write()
    assert "limit of 1 GiB" in refusal("script")


def test_the_deepest_stack_that_a_record_holds():
    recording = Recording(Event(fields="IP TID TIME CALLCHAIN"))
    for time in (1, 2):
        recording.sample(1, time, chain=[CONTEXT_USER, *range(time, 8100)])
    recording.write()
    for line in (
        "report -g graph,0 -S none",
        "report --no-children",
        "export --format html",
        "script",
    ):
        assert sear(*line.split(), preexec_fn=capped).out
    assert "from 1 to" in sear("record", "--call-graph", "fp,70000", "true", status=129).err


def test_nesting_in_a_metric():
    add_vendor_file("events/m.json", {"MetricName": "deep", "MetricExpr": "(" * 100000 + "1"})
    assert "limit of 200 levels" in refusal("--pmu-events", "events", "stat", "-M", "deep", "true")


def test_a_symbol_list_that_is_too_large():
    with open("jit-1.dump", "wb") as file:
        file.truncate(3 << 30)
    recording = simple_recording(0)
    recording.mmap(1, 0x1000, 0x1000, Path("jit-1.dump").resolve())
    recording.sample(0x1000, 5)
    recording.write()
    assert "1000" in sear("script", preexec_fn=capped).out


@pytest.fixture
def watched_fifo(background):
    """Makes a FIFO, and gives a function that says whether anyone has opened it since."""

    def make(path):
        os.mkfifo(path)
        # The shell sleeps in open() until a reader comes, even one that does not wait itself.
        writer = background("sh", "-c", f"echo; : >{path}", stdout=subprocess.PIPE)
        writer.stdout.readline()
        wait_until(lambda: task_fields(writer.pid)[0] == "S")
        return lambda: task_fields(writer.pid)[0] != "S"

    return make


@pytest.fixture
def watched_device():
    """The same for a terminal, whose other end sees a hang-up once it was opened and closed."""
    with open("/dev/ptmx", "rb", buffering=0) as other_end:
        libc = ctypes.CDLL(None)
        libc.ptsname.restype = ctypes.c_char_p
        libc.unlockpt(other_end.fileno())
        Path("device").symlink_to(libc.ptsname(other_end.fileno()).decode())
        yield lambda: bool(select.select([other_end], [], [], 0)[0])


@pytest.mark.parametrize(
    "line, status",
    [
        ("report", 0),
        ("script -F +insn,+srcline", 0),
        ("annotate", 1),
        ("inject -b --jit -i perf.data -o out.data", 0),
        ("archive", 0),
        ("export -o out.html", 0),
    ],
)
def test_named_fifos_and_devices_are_not_opened(line, status, watched_fifo, watched_device):
    was_opened = {name: watched_fifo(name) for name in ("fifo", "jit-1.dump")}
    was_opened["device"] = watched_device
    recording = Recording(Event(clock=1))
    recording.comm(1, "$(touch ran)`touch ran`")
    for index, name in enumerate([*was_opened, "x;touch ran"], 1):
        recording.mmap(1, index << 20, 0x1000, Path(name).resolve(), build_id=bytes([index] * 20))
        recording.sample(index << 20, index)
    recording.write()
    sear(*line.split(), status=status)
    assert not os.path.exists("ran")
    for name, check in was_opened.items():
        assert not check(), name
        os.close(os.open(name, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY))
        assert check(), name


def test_a_split_dwarf_file_that_is_a_fifo_is_not_opened(watched_fifo):
    need("gcc")
    Path("main.c").write_text("int main(void) { return 0; }\n")
    run("gcc", "-g", "-gsplit-dwarf", "-no-pie", "main.c", "-o", "main")
    dwo = next(Path().glob("*.dwo"))
    dwo.unlink()
    was_opened = watched_fifo(dwo)
    start = int(run("nm", "main").out.split(" T main")[0].split()[-1], 16)
    recording = Recording(Event(fields="IP TID TIME CALLCHAIN")).load(Path("main").resolve())
    recording.sample(start, 1, chain=[CONTEXT_USER, start])
    recording.write()
    assert "main+0x0" in sear("script", "--inline", "-F", "+srcline").out
    assert not was_opened()


def test_a_path_that_climbs_stays_in_the_cache(loop, tmp_path):
    recording = Recording()
    recording.mmap(1, 0x400000, 0x100000, f"/../../../..{loop}")
    recording.sample(0x401000, 1)
    recording.write()
    sear("--buildid-dir", "deep/cache", "inject", "-b", "-i", "perf.data", "-o", "out.data")
    assert sorted(os.listdir()) == ["deep", "out.data", "perf.data"] and os.listdir("deep") == [
        "cache"
    ]
    assert list(Path("deep/cache").rglob("elf")) and os.stat("out.data").st_mode & 0o777 == 0o600


@pytest.mark.skipif(not SANITIZED, reason="this needs a build with sanitizers")
@pytest.mark.parametrize("case", CASES, ids=[case.name for case in CASES])
def test_what_the_fuzzers_found(case):
    environment = {**os.environ, "FUZZ_TARGET": case.name.split("-")[0]}
    run(BUILD / "fuzzer", case, env=environment, stdout=subprocess.DEVNULL)
