import re

import machines
import pytest
from comparing import with_ties_sorted
from generator import Event, Recording
from support import addresses, corpus_file, need_sampling, perf, rows, sear

LOAD, STORE, L1, L3, RAM, HIT = 2, 4, 1 << 33, 3 << 33, 13 << 33, 2 << 5
HITM, TLB_MISS = 16 << 19, 4 << 26


@pytest.fixture
def real():
    return ["-f", "-i", corpus_file("mem-load-latency.data")]


@pytest.mark.parametrize(
    "words",
    ["mem report --stdio -s mem", "mem report --stdio -s local_weight,snoop,tlb,locked,blocked"]
    + [
        "report --stdio -s weight,transaction",
        "mem -D -x , report",
        "script -F addr,data_src,weight",
    ],
)
def test_a_real_recording_reads_as_in_perf(real, words):
    command, *rest = words.split()
    ours, theirs = (tool(command, *real, *rest).out for tool in (sear, perf))
    if "--stdio" in words:
        ours, theirs = with_ties_sorted(rows(ours)), with_ties_sorted(rows(theirs))
    assert ours and ours == theirs


@pytest.fixture
def accesses(loop):
    fields = "IP TID TIME ADDR PERIOD WEIGHT DATA_SRC PHYS_ADDR DATA_PAGE_SIZE"
    recording, at = Recording(Event("mem", fields, kind=4)).load(loop), addresses(loop)
    recording.mmap(1, 0x404000, 0x1000, loop, offset=0x3000)
    for function, address, weight, source in [
        ("hot", at["total"], 30, LOAD | L1 | HIT),
        ("hot", at["total"] + 4, 10, STORE | L3 | HIT | HITM),
        ("leaf", 0x7000_1048, 60, LOAD | RAM | HIT | TLB_MISS),
    ]:
        recording.sample(at[function], 1, address=address, weight=weight, source=source)
    recording.write()


def test_data_keys(accesses):
    def keys(key):
        return [(row[0], *row[2:]) for row in rows(sear("mem", "report", "-s", key).out)]

    assert keys("symbol_daddr,dso_daddr") == [
        ("60.00%", "[.] 0x0000000070001048", "[unknown]"),
        ("30.00%", "[.] total+0x0", "loop"),
        ("10.00%", "[.] total+0x4", "loop"),
    ]
    assert [row[0] for row in keys("dcacheline")] == ["60.00%", "40.00%"]
    assert keys("data_page,data_page_size")[0] == ("60.00%", "[.] 0x0000000070001000", "4K")
    assert "Data Physical Address" in sear("mem", "report", "-p").out
    assert "cannot be empty" in sear("mem", "report", "-x", "", status=129).err


def test_breakdowns(accesses):
    def table(*words):
        return sear("mem", "report", *words).out.split("#\n")[4:6]

    titles, lines = table("-F", "cache,mem,sym")
    assert titles.splitlines()[:2] == [
        "# ------- Cache -------  --- Memory ---",
        "#      L1     L3  Other      RAM  Other  Symbol  ",
    ]
    assert lines.split("\n")[:2] == [
        "     0.0%   0.0% 100.0%   100.0%   0.0%  [.] leaf",
        "    75.0%  25.0%   0.0%     0.0% 100.0%  [.] hot",
    ]
    titles, lines = table("-F", "+op,snoop,dtlb", "-s", "comm")
    assert (
        titles.splitlines()[1].split()
        == "# Overhead Samples Load Store HitM Other Miss Other Command".split()
    )
    assert lines.split()[:8] == "100.00% 3 90.0% 10.0% 10.0% 90.0% 60.0% 40.0%".split()


@pytest.mark.parametrize(
    "pmus, options, events",
    [
        ({"cpu": "mem-loads mem-stores"}, [], ["cpu/mem-loads,ldlat=30/P", "cpu/mem-stores/P"]),
        ({"cpu": "mem-loads mem-stores"}, ["-t", "store"], ["cpu/mem-stores/P"]),
        (
            {"cpu_atom": "mem-loads", "cpu_core": "mem-loads mem-loads-aux"},
            ["--ldlat", "9"],
            [
                "cpu_atom/mem-loads,ldlat=9/P",
                "{cpu_core/mem-loads-aux/,cpu_core/mem-loads,ldlat=9/}:P",
            ],
        ),
        ({"cpu": "", "ibs_op": ""}, [], ["ibs_op//"]),
    ],
)
def test_the_events_fit_the_pmu(pmus, options, events):
    """The fake PMUs have the type of the software events, so that the kernel opens them."""
    need_sampling()
    machines.add_cpus([0], lambda cpu: (0, 0, 0))
    for name, aliases in pmus.items():
        formats = {"event": "config:0-7", "ldlat": "config1:0-15"}
        cpus = {"cpus": "0"} if name.startswith("cpu_") else {}
        machines.add_pmu(name, 1, formats, dict.fromkeys(aliases.split(), "event=2"), **cpus)
    assert sear("mem", "record", *options, "-e", "list", env=machines.fake()).out.split() == events
    done = sear("mem", "record", *options, "-vv", "-o", "perf.data", "true", env=machines.fake())
    assert re.search(r"sample_type .*ADDR.*DATA_SRC.*WEIGHT", done.err)
    assert "ldlat" not in events[0] or re.search(r"config1.* +0x(1e|9)\n", done.err)


def test_page_faults_are_offered(loop):
    need_sampling()
    machines.add_cpus([0], lambda cpu: (0, 0, 0))
    assert "--page-faults" in sear("mem", "record", loop, env=machines.fake(), status=1).err
    sear("mem", "record", "--page-faults", "-o", "perf.data", loop, "1")
    assert "[stack]" in sear("mem", "report", "-s", "dso_daddr").out
