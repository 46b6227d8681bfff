"""Recordings that are written again."""
import os
import struct
from pathlib import Path

import pytest
from generator import Event, Recording
from support import compile_program, corpus_file, perf, record, sear, stacks


@pytest.mark.parametrize("name", ["group-4.14", "callgraph-3.8", "pipe-6.12", "zstd2", "hybrid"])
def test_a_copy_has_the_same_samples(name):
    path = corpus_file(f"{name}.data")
    expected = sear("script", "-f", "-i", path).out
    sear("inject", "-f", "-i", path, "-o", "copy.data")
    assert sear("script", "-i", "copy.data").out == expected
    piped = sear("inject", input=path.read_bytes()).stdout
    assert sear("script", input=piped).out == expected


def test_build_ids_are_added_to_files_and_pipes(loop):
    recording = Recording().load(loop)
    recording.mmap(1, 0x7000000, 0x1000, "/bin/sh")
    recording.sample(0x401000, 5)
    recording.write()
    wanted = f"{sear('buildid-list', '-i', loop).out.strip()} {loop}\n"
    sear("inject", "-b", "-i", "perf.data", "-o", "ids.data")
    assert (
        sear("buildid-list", "-i", "ids.data").out
        == wanted
        == perf("buildid-list", "-i", "ids.data").out
    )
    piped = sear("inject", "-b", input=recording.pipe_bytes()).stdout
    assert sear("buildid-list", input=piped).out == wanted
    sear("inject", "--buildid-all", "-i", "perf.data", "-o", "all.data")
    assert "/bin/sh" in sear("buildid-list", "-i", "all.data").out


def test_unwinding_makes_a_small_recording_with_the_same_stacks():
    record("--call-graph", "dwarf", "-F", "1000", compile_program("through_libc.c"))
    sear("inject", "--unwind", "-i", "perf.data", "-o", "small.data")
    assert os.path.getsize("small.data") * 10 < os.path.getsize("perf.data")
    assert stacks("-i", "small.data") == stacks()
    assert "__libc_start" in perf("script", "-i", "small.data").out
    assert (
        "no stack copies" in sear("inject", "--unwind", "-i", "small.data", "-o", "x", status=1).err
    )


def test_jit_code_becomes_files_that_perf_reads():
    dump = struct.pack("<6IQQ", 0x4A695444, 1, 40, 62, 0, 1, 0, 0)
    for index, (time, name) in enumerate([(10, b"first\0"), (30, b"second\0")]):
        body = struct.pack("<IIQQQQ", 1, 1, 0x7000, 0x7000, 4, index) + name + b"\x90\x90\x90\xc3"
        dump += struct.pack("<IIQ", 0, 16 + len(body), time) + body
    Path("jit-1.dump").write_bytes(dump)
    recording = Recording(Event(clock=1))
    recording.comm(1, "runtime")
    recording.mmap(1, 0x9000, 0x1000, Path("jit-1.dump").resolve(), time=5)
    recording.mmap(1, 0x7000, 0x1000, "//anon", time=15)
    for time in (20, 40):
        recording.sample(0x7003, time)
    recording.write()
    os.mkdir("out")
    sear("inject", "--jit", "-i", "perf.data", "-o", "out/jit.data")
    os.unlink("jit-1.dump")
    for tool in (sear, perf):
        assert tool("script", "-i", "out/jit.data", "-F", "ip,sym,symoff,dso,insn").out.split() == [
            word
            for index, name in enumerate(["first", "second"])
            for word in (
                "7003",
                f"{name}+0x3",
                f"({Path.cwd()}/out/jitted-1-{index}.so)",
                "insn:",
                "c3",
            )
        ]
