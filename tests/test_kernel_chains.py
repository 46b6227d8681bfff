"""Frame-pointer chains that the kernel leaves incomplete."""
import re
from pathlib import Path

import pytest
from generator import CONTEXT_KERNEL, CONTEXT_USER, KERNEL_BASE, Event, Recording
from support import addresses, compile_program, instructions, rows, sear, stacks

DEFERRED, CHAIN_RECORD = 2**64 - 640, 22


def deferring(loop, order="<"):
    event = Event(fields="IP TID TIME PERIOD CALLCHAIN RAW", defers=1)
    return Recording(event, order=order).load(loop)


def add_chain(recording, cookie, chain, tid=1, time=50):
    words = recording.words([cookie, len(chain), *chain])
    recording.add_with_id(CHAIN_RECORD, words, misc=2, pid=1, tid=tid, time=time)


@pytest.mark.parametrize("way", ["file", "pipe", "big-endian", "compressed"])
def test_deferred_chains_go_back_to_their_samples(loop, way):
    at, recording = addresses(loop), deferring(loop, ">" if way == "big-endian" else "<")
    in_kernel = [CONTEXT_KERNEL, KERNEL_BASE, DEFERRED, 7]
    add_chain(recording, 8, [at["hot"], at["main"] + 1])
    recording.sample(at["hot"], 40, chain=[DEFERRED, 8])
    recording.sample(KERNEL_BASE, 41, chain=in_kernel)
    recording.sample(KERNEL_BASE, 42, chain=in_kernel)
    recording.sample(at["leaf"], 43, chain=[CONTEXT_USER, at["leaf"], at["main"] + 1])
    for _ in range(3):
        recording.end_round()
    add_chain(recording, 7, [at["leaf"], at["hot"] + 1, at["main"] + 1])
    add_chain(recording, 7, [at["passes_on"]], tid=2)
    if way == "compressed":
        recording.compress(100)
    recording.write(pipe=way == "pipe")
    assert stacks() == {
        ("hot", "main"): 1,
        ("[unknown]", "leaf", "hot", "main"): 2,
        ("leaf", "main"): 1,
    }
    given = {"input": recording.pipe_bytes()} if way == "pipe" else {}
    words = ["-i", "-"] if given else []
    report = sear("report", "-s", "sym", "-g", "none", *words, **given)
    assert rows(report.out)[0] == ("100.00%", "0.00%", "[.] main")
    assert sear("script", *words, **given).out.count(" main+") == 4


def test_a_chain_that_never_came_is_marked_as_cut(loop):
    recording = deferring(loop)
    hot = addresses(loop)["hot"]
    for time in range(1, 200):
        recording.sample(hot, time, chain=[DEFERRED, 1])
    recording.sample(KERNEL_BASE, 2, chain=[CONTEXT_KERNEL, KERNEL_BASE, DEFERRED, 2])
    recording.write()
    assert set(stacks()) == {("hot", "[cut]"), ("[unknown]", "[cut]")}
    assert "100.0% lack their deferred user part" in sear("report").err


def test_deferred_chains_of_any_size(loop):
    at, recording = addresses(loop), deferring(loop)
    recording.sample(at["hot"], 1, chain=[CONTEXT_KERNEL, *[KERNEL_BASE] * 8000, DEFERRED, 1])
    add_chain(recording, 1, [at["hot"]] * 8000)
    recording.write()
    frames = sear("script", "-F", "ip,sym", "--max-stack", 20000).out.split()
    assert frames.count("hot") > 100 and frames[-1] == "[cut]"
    recording.add_with_id(CHAIN_RECORD, recording.words([2, 2**61]))
    recording.write()
    assert "deferred call chain does not fit" in sear("report", status=1).err


def test_damage_after_a_deferred_chain_is_placed_in_the_file(loop):
    hot, recording = addresses(loop)["hot"], deferring(loop)
    add_chain(recording, 1, [hot] * 1000)
    for time in range(1, 50):
        recording.sample(hot, time, chain=[DEFERRED, 1])
    damaged = recording.words([hot, 0x0BADBADBADBADBAD])
    recording.add(9, damaged)
    recording.write()
    place = Path("perf.data").read_bytes().index(damaged) - 8
    assert re.search(rf"\b({place}|{place:#x})\b", sear("report", status=1).err)


def test_the_link_register_gives_an_arm64_leaf_its_caller():
    objdump, signature = "aarch64-linux-gnu-objdump", 0x2A << 48
    program = compile_program("loop.c", "-no-pie", compiler="aarch64-linux-gnu-gcc")
    at, code = addresses(program), instructions(program, "hot", objdump=objdump)
    after_call = next(address for address, text in code if text.startswith("bl")) + 4
    event = Event(fields="IP TID TIME CALLCHAIN REGS_USER", registers=1 << 30)
    recording = Recording(event, arch="aarch64")
    recording.mmap(1, 0x400000, 0x100000, program)
    # After the call, the register still points into the function itself.
    for ip in at["leaf"], after_call:
        chain = [CONTEXT_USER, ip, at["main"] + 4]
        recording.sample(ip, 1, chain=chain, registers=[signature | after_call])
    recording.write()
    assert stacks() == {("leaf", "hot", "main"): 1, ("hot", "main"): 1}
    assert ("100.00%", "50.00%", "[.] hot") in rows(sear("report", "-s", "sym", "-g", "none").out)
    # A frame that is linked before the tables say so is not counted twice.
    chain = [CONTEXT_USER, at["leaf"], after_call, at["main"] + 4]
    recording.sample(at["leaf"], 2, chain=chain, registers=[signature | after_call])
    recording.write()
    assert stacks() == {("leaf", "hot", "main"): 2, ("hot", "main"): 1}
