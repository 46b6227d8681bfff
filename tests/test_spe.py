"""Arm SPE: generated records, compared with what perf makes of them."""
import random
import re

import pytest
from arm_traces import COLLISION, PMU_TYPE, TRUNCATED, Spe, operation
from generator import USER
from machines import add_pmu, fake, write
from support import addresses, perf, rows, sear
from test_traces import faults, record_fake

NEOVERSE_N1, NEOVERSE_V2, OTHER_CORE = 0x410FD0C0, 0x410FD4F0, 0x480FD010
L1_ACCESS, L1_MISS, MISPREDICTED, LAST_LEVEL_MISS = 4, 8, 0x80, 0x300
KERNEL_CODE = 0xFFFF800008010000


def random_operations(loop, count, **fixed):
    chance, at = random.Random(7), addresses(loop)
    for index in range(count):
        kind = chance.choice(["other", "load", "load", "store", "jump"])
        more = {"events": chance.getrandbits(1) * MISPREDICTED, "target": at["main"]}
        if kind in ("load", "store"):
            data = chance.choice([at["total"], 0x2A << 56 | 0xFFFF12345678, KERNEL_CODE])
            more = dict(events=chance.getrandbits(11) & 0x73C, data=data, physical=0x8000 + index)
            more["source"] = chance.choice([0, *range(8, 15)])
        more = {} if kind == "other" else more
        ip = chance.choice([at["hot"], at["leaf"], KERNEL_CODE])
        yield operation(
            ip,
            kind,
            latency=chance.randrange(1, 500),
            **more,
            **{name: value(index) for name, value in fixed.items()},
        )


def fields(names, letters="M", tool=sear):
    text = tool("script", "--ns", f"--itrace={letters}", "-F", names).out
    return [line.split() for line in text.splitlines()]


@pytest.fixture(params=[NEOVERSE_N1, OTHER_CORE])
def mixed(loop, request):
    recording = Spe(core=request.param).load(loop)
    for cpu in 0, 1:
        fixed = dict(ticks=lambda n: 1000 + 2 * n + cpu, tid=lambda n: 1)
        recording.trace(b"".join(random_operations(loop, 200, **fixed)), 9000, cpu)
    recording.write()


def test_samples_are_as_in_perf(mixed):
    names = "comm,tid,cpu,time,period,event,ip,sym,addr"
    for letters in "fmtbaM", "i1i", "i7i":
        assert fields(names, letters) == fields(names, letters, perf) != []
    names = "event,ip,addr,phys_addr,weight,data_src"
    assert fields(names, "fmtaM") == fields(names, "fmtaM", perf)
    assert sear("script").out.split() == perf("script").out.split()


def test_packets_are_listed_as_in_perf(mixed):
    def packets(tool):
        return re.findall(r"(?m)^\.  [0-9a-f]{8}: .*", tool("script", "-D").out)

    assert packets(sear) == packets(perf) and len(packets(sear)) > 3000


def test_the_memory_report_is_as_in_perf(mixed):
    words = ["mem", "report", "--stdio", "--sort", "sym,tlb"]
    tables = perf(*words).out.split("# Samples: ")
    (of_memory,) = ("# " + table for table in tables if "of event 'memory'" in table)
    assert sorted(rows(sear(*words).out)) == sorted(rows(of_memory)) != []
    assert len(sear("mem", "report", "-D").out.splitlines()) == len(fields("ip")) + 1
    sear("inject", "--itrace=M", "-i", "perf.data", "-o", "plain.data")
    assert rows(sear(*words, "-i", "plain.data").out) == rows(sear(*words).out)


def test_a_report_has_every_operation(mixed):
    assert re.search(r"Samples: 400 +of event 'instructions'", sear("report").out)


def test_the_source_goes_by_each_cpus_core(loop):
    hot, recording = addresses(loop)["hot"], Spe(core=0, cores=[NEOVERSE_V2, OTHER_CORE])
    missed = L1_ACCESS | L1_MISS
    for cpu in 0, 1:
        from_memory = operation(hot, "load", missed | LAST_LEVEL_MISS, ticks=cpu + 1, source=14)
        recording.trace(from_memory + operation(hot, "load", missed, ticks=cpu + 3), 99, cpu)
    recording.write()
    levels = re.findall(r"LVL ([^|]*)", sear("script", "--itrace=M", "-F", "data_src").out)
    assert [re.sub(r" or \w+", "", level) for level in levels] == [
        "Local RAM hit",
        "L3 miss",
        "L1 miss",
        "L1 miss",
    ]


def test_threads_go_by_switches_without_a_context(loop):
    hot, recording = addresses(loop)["hot"], Spe().load(loop).load(loop, "other", pid=2)
    recording.enter(1, 10)
    recording.enter(2, 30)
    recording.trace(b"".join(operation(hot, "load", ticks=n) for n in (6, 14, 16)), 50).write()
    assert fields("comm,time") == [
        ["loop", "0.000000012:"],
        ["loop", "0.000000028:"],
        ["other", "0.000000032:"],
    ]


def test_a_thread_that_cannot_be_known_is_not_guessed(loop):
    recording = Spe().load(loop)
    recording.add_with_id(15, recording.pack("ii", 0, 0), USER, 1, 1, 10)
    recording.trace(operation(addresses(loop)["hot"], "load"), 50).write()
    assert fields("tid") == [["-1"]]


def test_a_threads_own_ring_in_a_pipe(loop):
    data = b"".join(random_operations(loop, 50))
    recording = Spe(by_cpu=False).load(loop).trace(data)
    text = sear("script", "--itrace=i", "-F", "comm,tid,ip", input=recording.pipe_bytes()).out
    assert [line.split()[:2] for line in text.splitlines()] == [["loop", "1"]] * 50


def test_cut_and_damaged_records_give_no_samples(loop):
    records = [operation(ip, "load", ticks=ip, data=ip) for ip in range(1, 6)]
    recording = Spe()
    offset = recording.stretch(len(records[0]) + 20, 20, flags=TRUNCATED | COLLISION)
    rest = records[2] + records[3][:9] + b"\xff" + records[3][9:] + records[4]
    recording.stretch(len(rest), 30)
    recording.piece(records[0] + records[1][:20] + rest, offset).write()
    assert fields("ip,addr") == [["1", "1"], ["3", "3"], ["5", "5"]]
    assert sorted(faults()) == ["Bad packet", "Lost trace data"]
    assert "Arm SPE dropped samples" in sear("report").err
    Spe().trace(random.Random(1).randbytes(100_000), 5).write()
    assert "instruction trace errors" in sear("report").err and sear("script", "-D").out


def test_snapshots_that_overlap():
    records = [operation(ip, "load", ticks=ip) for ip in range(1, 30)]
    Spe().piece(b"".join(records[:20]), 0).piece(b"".join(records[10:])[5:], 300).write()
    assert [int(ip, 16) for ip, in fields("ip")] == list(range(1, 30))


def test_snapshots_that_start_inside_a_record():
    chance, recording = random.Random(1), Spe()
    for index in range(1, 1000):
        records = [
            operation(0x400100, "load", ticks=chance.getrandbits(40), data=chance.getrandbits(48))
            for _ in range(3)
        ]
        recording.piece(b"".join(records)[chance.randrange(len(records[0])) :], index * 4096)
    recording.write()
    assert {ip for ip, in fields("ip")} == {"400100"} and len(fields("ip")) >= 999
    assert not faults()


def test_an_id_of_another_namespace_gives_way(loop):
    recording = Spe().load(loop)
    recording.enter(1, 10)
    recording.trace(operation(addresses(loop)["hot"], "load", ticks=9, tid=4711), 50).write()
    assert fields("tid,ip,sym")[0][::2] == ["1", "hot"]


@pytest.mark.parametrize("letters", ["ig", "il", "c", "i10us", "x"])
def test_letters_without_a_meaning_are_refused(letters):
    Spe().trace(operation(1)).write()
    assert "Arm SPE" in sear("script", f"--itrace={letters}", status=129).err


def add_spe():
    bits = dict(ts_enable=0, pa_enable=1, load_filter=33, store_filter=34)
    formats = {term: f"config:{bit}" for term, bit in bits.items()}
    formats["min_latency"] = "config2:0-11"
    add_pmu("arm_spe_0", PMU_TYPE, formats, cpumask="0", **{"caps/min_interval": 512})


@pytest.mark.parametrize("words, period", [([], 512), (["-c", "5000"], 5000)])
def test_recording(words, period):
    add_spe()
    data = b"".join(operation(ip, "load", ticks=ip, data=ip) for ip in range(1, 100))
    record_fake(data, "-e", "arm_spe//", *words, "true", pt=False)
    assert re.search(rf"config: 0x1, .*: {period}, .*DATA_SRC", sear("evlist", "-v").out)
    assert [int(ip, 16) for ip, in fields("ip")] == list(range(1, 100))
    # The stand-in for the driver leaves no id, by which perf would find its event.
    assert perf("script", "-D").out.count(" LD GP-REG") == 99


def test_mem_record_chooses_it():
    add_spe()
    write("sys/devices/system/cpu/online", "0")
    listed = sear("mem", "record", "-t", "load", "-p", "-e", "list", env=fake()).out
    assert listed == "arm_spe_0/load_filter=1,store_filter=0,min_latency=30,pa_enable=1/\n"


@pytest.mark.parametrize(
    "words, cause",
    [
        ("arm_spe// -F 9", "no frequency"),
        ("arm_spe// -g", "no stacks"),
        ("arm_spe// --call-graph fp", "no stacks"),
        ("arm_spe/call-graph=fp/", "no stacks"),
        ("arm_spe// -c 10", "at least 512"),
        ("arm_spe/period=10/", "at least 512"),
    ],
)
def test_what_it_cannot_do_is_refused(words, cause):
    add_spe()
    assert (
        cause in sear("record", "-o", "x", "-e", *words.split(), "true", env=fake(), status=129).err
    )
