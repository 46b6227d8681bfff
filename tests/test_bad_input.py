"""Cut and damaged files."""
import os
import random
import re
import resource
import struct
from pathlib import Path

import pytest
from support import SANITIZED, need_root, rows, sear
from test_reading import addresses, busy_recording, simple_recording


@pytest.mark.parametrize("form", ["file", "pipe", "compressed"])
def test_a_cut_file_gives_its_whole_samples_and_a_warning(form):
    recording = simple_recording(6)
    if form == "compressed":
        recording.compress(40)
    whole = recording.pipe_bytes() if form == "pipe" else recording.file_bytes()
    start = whole.index(recording.records[0])
    ends = [start + len(b"".join(recording.records[: n + 1])) for n in range(7)]
    for size in range(start + 1, len(whole), 13):
        Path("perf.data").write_bytes(whole[:size])
        done = sear("script", "-F", "ip")
        count = sum(end <= size for end in ends[1:])
        assert done.out.split() == [f"{0x1000 + n:x}" for n in range(count)]
        assert "perf.data is cut short" in done.err or (form == "pipe" and size in ends)


def test_a_file_that_perf_never_closed_is_read_to_its_end():
    recording = simple_recording()
    data = bytearray(recording.file_bytes()[: recording.data_offset() + 40 * 31 + 7])
    data[48:56] = bytes(8)
    Path("perf.data").write_bytes(data)
    done = sear("report", "-n", "-s", "comm")
    assert rows(done.out) == [("100.00%", "30", "simple")]
    assert "was not finished" in done.err


@pytest.mark.parametrize("command", [["script"], ["report"], ["report", "--stats"]])
@pytest.mark.parametrize(
    "damage",
    [
        struct.pack("<IHH", 9, 2, 0),
        struct.pack("<IHH", 9, 2, 16) + bytes(8),
        struct.pack("<IHH", 9, 2, 60000),
        struct.pack("<IHH", 10, 2, 16) + bytes(8),
        struct.pack("<IHH", 3, 0, 24) + b"x" * 16,
        struct.pack("<IHH", 81, 0, 16) + b"not zstd",
    ],
    ids=["no size", "short sample", "past the end", "short mmap", "endless name", "zstd"],
)
def test_damage_is_named_with_its_offset(command, damage):
    recording = simple_recording()
    recording.records[20] = damage
    offset = recording.data_offset() + len(b"".join(recording.records[:20]))
    recording.write()
    assert f"perf.data is damaged at offset {offset:#x}" in sear(*command, status=1).err


def test_script_prints_what_comes_before_the_damage():
    recording = simple_recording()
    recording.records[21] = bytes(8)
    recording.write()
    assert addresses(status=1) == list(range(0x1000, 0x1014))


def limit_memory():
    if not SANITIZED:
        resource.setrlimit(resource.RLIMIT_AS, (1 << 29, 1 << 29))


@pytest.mark.parametrize("order, pipe", [("<", False), (">", False), ("<", True)])
def test_random_damage_never_crashes(order, pipe):
    recording, rng = busy_recording(order), random.Random(3)
    del recording.records[8:]
    whole = recording.pipe_bytes() if pipe else recording.file_bytes()
    commands = [["script"], ["report"], ["report", "-D", "--header", "-I"], ["buildid-list"]]
    for attempt in range(200):
        data = bytearray(whole)
        for _ in range(rng.randint(1, 4)):
            at, size = rng.randrange(8, len(data) - 8), rng.choice([1, 2, 4, 8])
            data[at : at + size] = rng.choice([bytes(size), b"\xff" * size, rng.randbytes(size)])
        Path("perf.data").write_bytes(data)
        done = sear(*commands[attempt % 4], status=None, preexec_fn=limit_memory)
        assert done.returncode == 0 or re.search(r"perf.data is damaged at offset 0x", done.err)


@pytest.mark.parametrize(
    "contents, cause",
    [(b"", "is empty"), (b"some other file" * 9, "is not a recording"), (None, "No such file")],
)
def test_other_files_are_refused(contents, cause):
    if contents is not None:
        Path("x.data").write_bytes(contents)
    error = sear("report", "-i", "x.data", status=1).err
    assert "x.data" in error and cause in error


def test_another_users_file_needs_force():
    need_root()
    os.chown(simple_recording().write(), 65534, 65534)
    assert "-f" in sear("script", status=1).err
    assert len(addresses("-f")) == 50


def test_a_mapped_fifo_or_damaged_binary_only_lacks_names(calls):
    os.mkfifo("fifo")
    Path("cut").write_bytes(calls.read_bytes()[:3000])
    recording = simple_recording(0)
    for n, name in enumerate(["fifo", "cut"], 1):
        recording.mmap(1, n << 20, 0x10000, Path(name).resolve())
        recording.sample((n << 20) + 0x1150, n)
    recording.write()
    done = sear("report", "-s", "dso")
    assert rows(done.out) == [("50.00%", "cut"), ("50.00%", "fifo")]
    assert re.search(r"/cut\. The file is damaged", done.err)
