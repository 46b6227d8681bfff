"""The format: other machines' files, both byte orders, pipes, compression and time order."""
import csv
import random
import re

import pytest
from comparing import comparable
from generator import CONTEXT_KERNEL, CONTEXT_USER, FIELDS, KERNEL_BASE, Event, Recording
from support import CORPUS, perf, rows, sample_count, sear

# perf 6.1 cannot read these, or takes their names from the kernel and vDSO of this machine.
NOT_COMPARABLE = ("zstd", "pipe-3.4", "pipe-intel-pt", "raw-callgraph")


def corpus(comparable_only=False):
    manifest = CORPUS / "MANIFEST.tsv"
    if not manifest.exists():
        reason = f"there is no corpus in {CORPUS}; set SEAR_CORPUS"
        return [pytest.param(None, 0, marks=pytest.mark.skip(reason=reason))]
    with open(manifest) as file:
        return [
            pytest.param(CORPUS / entry["file"], int(entry["sample records"]), id=entry["file"])
            for entry in csv.DictReader(file, delimiter="\t")
            if not (comparable_only and any(part in entry["file"] for part in NOT_COMPARABLE))
        ]


@pytest.mark.parametrize("path, count", corpus())
def test_corpus_sample_counts(path, count):
    assert sample_count("-f", "-i", path) == count
    words = ["script", "-i", "-", "-F", "time", "--ns", "--no-itrace"]
    times = sear(*words, input=path.read_bytes()).out.split()
    assert len(times) == count
    assert times == sorted(times, key=lambda time: int(time.strip(":").replace(".", "")))
    plain = ["--no-itrace", "--no-group", "--no-branch-stack", "-q", "-g", "none"]
    report = sear("report", "-f", "-i", path, "-F", "sample,comm", *plain)
    assert sum(int(line.split()[0]) for line in report.out.splitlines() if line) == count


@pytest.mark.parametrize("path, count", corpus(comparable_only=True))
def test_corpus_script_equals_perfs(path, count):
    others = [f"--show-{kind}-events" for kind in "task mmap switch namespace lost bpf".split()]
    for more in ([], [*others, "-F", "+pid,+misc", "--ns"]):
        words = ["script", "-f", "-i", path, "--no-itrace", *more]
        assert sear(*words).out == perf(*words).out


@pytest.mark.parametrize("path, count", corpus(comparable_only=True))
def test_corpus_rows_equal_perfs(path, count):
    words = ["report", "-f", "-i", path, "--stdio", "--no-branch-stack", "-g", "none", "-n"]
    words += ["--no-itrace"]
    words += ["-w", "0,0,0,20" if "callgraph" in path.name else "0,0,20"]
    ours, theirs = ("\n".join(comparable(tool(*words).out)) for tool in (sear, perf))
    assert rows(ours) == rows(theirs) != []


def busy_recording(order="<", **options):
    """Two events, with every field that a sample can have, and the common other records."""
    fields = " ".join(field for field in FIELDS if field not in ("WEIGHT", "READ", "AUX"))
    events = [
        Event("cycles:pp", fields, kind=4, config=0x3C, registers=0x1C0, precise_ip=2),
        Event("faults", "IDENTIFIER IP TID TIME CPU ID STREAM_ID", config=2, exclude_kernel=1),
    ]
    recording = Recording(*events, order=order, **options)
    recording.kernel_mmap()
    recording.comm(10, "parent")
    recording.mmap(10, 0x400000, 0x10000, "/missing/program", offset=0x1000, time=1)
    recording.fork(10, 10, time=2, tid=11)
    for n in range(20):
        chain = [CONTEXT_KERNEL, KERNEL_BASE + n, CONTEXT_USER, 0x400100 + n, 0x400200]
        recording.sample(
            KERNEL_BASE + n, 1000 * n + 5, 10, 10 + n % 2, 7 + n, n % 3, chain,
            address=0x7000 + n, weight=n << 32 | 40, source=0x11868100242,
            branches=[(0x400010, 0x400020, n)], registers=[1, 2, 3 + n],
        )  # fmt: skip
        recording.sample(0x400300, 1000 * n + 6, 10, cpu=1, event=1)
    return recording


def test_byte_orders_give_equal_output():
    views = [
        ["script", "-G", "--ns", "-F", "+pid,+uregs", "--show-mmap-events", "--show-task-events"],
        ["script", "-F", "comm,ip,dso"],
        ["report", "-n", "-s", "comm,pid,dso,cpu"],
        ["evlist", "-v"],
    ]
    little, big = busy_recording("<").write("little"), busy_recording(">").write("big")
    big_pipe = busy_recording(">").write("big_pipe", pipe=True)
    for view in views:
        expected = sear(*view, "-i", little).out
        assert expected == sear(*view, "-i", big).out == sear(*view, "-i", big_pipe).out != ""
    assert (
        "0000000000400010 -> 0000000000400020 19 cycles  P" in sear("script", "-D", "-i", big).out
    )
    assert "precise_ip: 2" in sear("evlist", "-v", "-i", big).out


@pytest.mark.parametrize("order", "<>")
def test_perf_reads_both_byte_orders_as_we_do(order):
    busy_recording(order).write()
    words = ["script", "-F", "comm,pid,tid,cpu,time,event,period,ip,dso", "--ns"]
    assert sear(*words).out == perf(*words).out
    assert sample_count() == 40


def test_memory_fields_equal_perfs():
    fields = "IP TID TIME ADDR WEIGHT_STRUCT DATA_SRC PHYS_ADDR DATA_PAGE_SIZE CODE_PAGE_SIZE"
    recording, rng = Recording(Event("loads", fields, kind=4)), random.Random(1)
    for n in range(300):
        source = (
            rng.getrandbits(43) & rng.getrandbits(43) & rng.getrandbits(43)
            | rng.choice([0, 0, 1, 4]) << 43
        )
        recording.sample(0x1000, n + 1, address=n, weight=n << 32 | 9, source=source)
    recording.write()
    pairs = zip(sear("script").out.splitlines(), perf("script").out.splitlines(), strict=True)
    # perf cuts a description off at 82 characters.
    short = [pair for pair in pairs if len(re.search(r"\|OP.*BLK +\S+( Addr)?", pair[0])[0]) < 82]
    assert len(short) > 40
    assert [ours.split() for ours, _ in short] == [theirs.split() for _, theirs in short]


def simple_recording(count=50, **options):
    recording = Recording(**options)
    recording.comm(1, "simple")
    for n in range(count):
        recording.sample(0x1000 + n, n + 1)
    return recording


def addresses(*words, **options):
    return [int(word, 16) for word in sear("script", "-F", "ip", *words, **options).out.split()]


@pytest.mark.parametrize("size", [64, 72, 96, 112, 136, 400])
@pytest.mark.parametrize("pipe", [False, True])
def test_attr_sizes(size, pipe):
    simple_recording(attr_size=size).write(pipe=pipe)
    assert addresses() == list(range(0x1000, 0x1032))


@pytest.mark.parametrize("pipe", [False, True])
def test_unknown_records_and_features_are_skipped(pipe):
    recording = simple_recording()
    recording.records[10:10] = [recording.record(kind, bytes(24)) for kind in (40, 99, 5000)]
    recording.features.update({32: b"newer", 200: bytes(64)})
    recording.write(pipe=pipe)
    assert len(addresses()) == 50


@pytest.mark.parametrize("kind", [81, 83])
@pytest.mark.parametrize("piece", [3, 44, 1000])
def test_records_may_straddle_compressed_records(kind, piece):
    recording = simple_recording()
    recording.compress(piece, kind)
    recording.write()
    assert addresses() == list(range(0x1000, 0x1032))
    assert rows(sear("report", "-n", "-s", "comm").out) == [("100.00%", "50", "simple")]


@pytest.mark.parametrize("rounds", [True, False])
def test_cpus_are_merged_in_time_order(rounds):
    recording, rng = Recording(), random.Random(2)
    for start in range(1, 20000, 1000):
        times = rng.sample(range(start, start + 1900), 300)
        for cpu in range(3):
            for time in sorted(times[cpu::3]):
                recording.sample(time, time)
        if rounds:
            recording.end_round()
    recording.write()
    printed = addresses()
    assert len(printed) == 6000 and printed == sorted(printed)


def test_counter_values_weigh_samples():
    recording = Recording(Event(fields="IP TID TIME ID PERIOD READ"))
    for time, count in enumerate([100, 250, 250, 1000], 1):
        recording.sample(0x1000, time, count=count)
    recording.write()
    assert sear("script", "-F", "period").out.split() == ["100", "150", "750"]
    assert "Event count (approx.): 1000\n" in sear("report").out
