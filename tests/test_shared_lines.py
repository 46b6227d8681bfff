"""`c2c`: the cache lines that cores take from each other."""
import re

import pytest
from generator import Event, Recording
from support import addresses, compile_program, corpus_file, perf, sear

LOAD, STORE, HIT, MISS, MODIFIED = 2, 4, 2 << 5, 4 << 5, 16 << 19
L1, L3, REMOTE_CACHE = 0x8 << 5, 0x40 << 5, 0x400 << 5


@pytest.fixture
def false_sharing():
    program = compile_program("false_sharing.c", "-no-pie")
    at = addresses(program)
    fields = "IP TID TIME ADDR CPU PERIOD WEIGHT DATA_SRC PHYS_ADDR"
    made = Recording(Event("mem", fields, kind=4)).load(program)
    made.features[7] = made.pack("II", 4, 4)
    nodes = (made.pack("IQQ", n, 9, 1) + made.text(cpus) for n, cpus in enumerate(["0-1", "2-3"]))
    made.features[14] = made.pack("I", 2) + b"".join(nodes)
    made.features[22] = made.pack("7Q", 1, 1 << 27, 1, 0, 2, 2, 1)
    for count, function, offset, cpu, source in [
        (5, "reader", 0, 0, LOAD | HIT | L3 | MODIFIED),
        (2, "reader", 0, 2, LOAD | HIT | REMOTE_CACHE | MODIFIED),
        (3, "reader", 0, 1, LOAD | HIT | L1),
        (4, "writer", 8, 3, STORE | HIT | L1),
        (1, "writer", 8, 3, STORE | MISS | L1),
        (9, "reader", 64, 1, LOAD | HIT | L1),
    ]:
        for _ in range(count):
            more = dict(cpu=cpu, address=at["shared"] + offset, weight=100, source=source)
            made.sample(at[function], len(made.records), **more)
    made.write()


def test_the_tables_are_perfs_with_members(false_sharing):
    ours, theirs = (tool("c2c", "report", "--stdio").out.split("Pareto") for tool in (sear, perf))
    assert ours[0] == theirs[0]
    ours, theirs = (re.findall(r"(?m)^ +[\d.]+%.*", text[1]) for text in (ours, theirs))
    assert [re.search(r"struct \S+", line)[0] for line in ours] == [
        "struct counters.reads",
        "struct counters.writes",
    ]
    assert [re.sub(r"struct \S+", "", line).split() for line in ours] == [*map(str.split, theirs)]


def test_a_real_recording():
    words = ["c2c", "report", "--stdio", "-f", "-i", corpus_file("mem-load-latency.data")]
    ours, theirs = (re.findall(r"(?m)^  (Load .*: +\d+)$", t(*words).out) for t in (sear, perf))
    assert ours == theirs and len(ours) > 15


def test_a_recording_of_something_else():
    made = Recording()
    made.sample(1, 1)
    made.write()
    assert "c2c record" in sear("c2c", "report", status=1).err
