import collections
import re
from pathlib import Path

import host
import pytest
from comparing import with_ties_sorted
from generator import CONTEXT_USER, Event, Recording, stepped_branches
from support import addresses, compile_program, instructions, perf, record, rows, run, sear
from support import corpus_file, sample_count, sampling_error, scheduler_lock

FIELDS = "IP TID TIME PERIOD BRANCH_STACK"


def unsigned(cell):
    return str(int(cell) % 65536) if re.fullmatch(r"-\d+", cell) else cell


@pytest.mark.parametrize(
    "name", ["branch-4.14", "branch-spec", "arm64-kernel-branches", "arm64-branch-hw-index"]
)
def test_the_corpus_reads_as_in_perf(name):
    path = corpus_file(f"{name}.data")
    for fields in ("brstack", "brstacksym", "brstackoff,dso", "ip,sym,dso,brstack"):
        assert (
            sear("script", "-f", "-i", path, "-F", fields).out
            == perf("script", "-f", "-i", path, "-F", fields).out
        )
    # perf 6.1 may crash on -s symbol_from, cuts names short, and prints many cycles as negative.
    for keys in ([], ["-s", "mispredict,abort,in_tx,dso_to"]):
        ours, theirs = (
            rows(tool("report", "-f", "-i", path, "--stdio", *keys).out) for tool in (sear, perf)
        )
        ours, theirs = (
            with_ties_sorted(
                (share, name[:7], *map(unsigned, rest)) for share, name, *rest in table
            )
            for table in (ours, theirs)
        )
        assert ours == theirs != []


@pytest.fixture(scope="module")
def true_path(loop, tmp_path_factory):
    stepper = compile_program("stepper.c", output=tmp_path_factory.mktemp("stepper") / "stepper")
    with scheduler_lock():
        path = [int(word, 16) for word in run(stepper, loop, 64, env={}).out.split()[::2]]
    code = [line for name in ("hot", "leaf", "passes_on") for line in instructions(loop, name)]
    return stepped_branches(path, dict(code))


def write(loop, branches, cycles=lambda instructions: 2 * instructions):
    """A sample after every branch, with the last two, so that each block is seen once."""
    recording = Recording(Event("cycles", FIELDS, kind=0, branch_filter=8)).load(loop)
    recording.features[15] = b""
    for time in range(1, len(branches)):
        latest = [
            (source, target, cycles(count))
            for source, target, count in branches[time - 1 : time + 1]
        ]
        recording.sample(latest[1][1], time, branches=latest[::-1])
    recording.write()


def test_stepped_branches_in_report_and_script(loop, true_path):
    write(loop, true_path)
    words = ["report", "--stdio", "-n"]
    assert with_ties_sorted(rows(sear(*words).out)) == with_ties_sorted(rows(perf(*words).out))
    assert sear("script", "-F", "brstacksym").out == perf("script", "-F", "brstacksym").out
    calls = [target for _, target, _ in true_path].count(addresses(loop)["leaf"])
    assert (str(2 * calls), "[.] passes_on", "[.] leaf") in (
        row[1:] for row in rows(sear("report", "-n", "-s", "symbol_from,symbol_to").out)
    )
    history = sear("report", "--branch-history").out
    assert re.search(
        r"leaf loop.c:15\n +passes_on loop.c:20 \(cycles:4\)\n +passes_on loop.c:20\n", history
    )
    assert "[.] hot" in sear("report", "--no-branch-stack", "-s", "sym").out


def test_ipc_and_cycles(loop, true_path, terminal):
    write(loop, true_path)
    text = sear("annotate", "--stdio2", "--no-source", "hot").out
    code = instructions(loop, "hot")
    lines = text.splitlines()[3:]
    lengths = collections.defaultdict(list)
    for source, _, count in true_path[1:]:
        lengths[source].append(2 * count)
    for (address, _), line in zip(code, lines, strict=True):
        ends = lengths[address]
        assert line[8:14].strip() in ("0.50", "")
        assert line[14:21].strip() == (str(sum(ends) // len(ends)) if ends else "")
    covered = sum("0.50" in line[8:14] for line in lines)
    assert covered > 15 and f"(Average IPC: 0.50, IPC Coverage: {covered / len(code):.1%})" in text
    ours, theirs = (
        re.findall(r"([\d.]+) :.* (40[0-9a-f]{4}):", tool("annotate", "--stdio", "hot").out)
        for tool in (sear, perf)
    )
    assert [address for _, address in ours] == [address for _, address in theirs]

    t = terminal("annotate", "hot", width=100, height=80).shows("IPC Cycle (Average IPC: 0.50")
    t.press("/").type("jne").shows("└──jne")
    assert len({line.index(c) for line in t.screen().splitlines() for c in "┌├└" if c in line}) == 1
    t.quits()


def test_records_without_cycles_get_a_warning(loop, true_path):
    write(loop, true_path, cycles=lambda instructions: 0)
    done = sear("annotate", "--stdio2", "hot")
    assert "IPC" not in done.out and "no cycle counts" in done.err


def test_stacks_from_the_cpus_calls(loop):
    at = addresses(loop)
    recording = Recording(Event("cycles", f"{FIELDS} CALLCHAIN", kind=0, branch_filter=0x801)).load(
        loop
    )
    calls = [(at["hot"] + 3, at["leaf"], 0), (at["main"] + 4, at["hot"], 0)]
    recording.sample(at["leaf"], 1, chain=[CONTEXT_USER, at["leaf"]], branches=calls)
    recording.write()
    ours, theirs = (tool("script", "-F", "ip,sym", "--no-inline").out for tool in (sear, perf))
    assert ours == theirs and ours.split()[1::2] == ["leaf", "hot", "main"]
    assert sear("export", "--format=folded").out == "loop;main;hot;leaf 1\n"


@pytest.mark.parametrize("options", [["-b"], ["-j", "any_call,u"], ["--call-graph", "lbr"]])
def test_recording_branches_without_a_pmu_is_explained(options):
    if host.has_pmu():
        pytest.skip("this needs a machine without a PMU")
    assert "Branch records need a PMU" in record(*options, "true", status=1).err


def test_serial_code_stands_out_by_latency():
    lines = record("--latency", compile_program("phases.c")).out.splitlines()
    (serial, _, _), *both = ([float(word) for word in line.split()] for line in lines)
    used, starts, ends = zip(*both)
    # The time in which at least one of the two threads ran lies between these.
    least, most = max(used), min(sum(used), max(ends) - min(starts))
    found = rows(sear("report", "--latency", "-s", "sym").out)
    share = {row[2][4:]: [float(cell[:-1]) / 100 for cell in row[:2]] for row in found}
    latency, overhead = (
        own / (own + other) for own, other in zip(share["serial"], share["parallel"])
    )
    error = sampling_error(sample_count())
    assert overhead == pytest.approx(serial / (serial + sum(used)), abs=error)
    assert serial / (serial + most) - error < latency < serial / (serial + least) + error


def test_latency_of_known_switches(loop):
    at, recording = addresses(loop), Recording(Event(context_switch=1)).load(loop)
    recording.sample(at["main"], 10, period=300)
    for tid in (2, 3):
        recording.fork(1, 1, time=20, tid=tid)
        recording.add_with_id(14, b"", 0, 1, tid, 21)
    for tid in (1, 2, 3):
        recording.sample(at["hot"], 30, tid=tid, period=100)
    recording.add_with_id(14, b"", 0x2000, 1, 1, 40)
    recording.sample(at["leaf"], 50, tid=2, period=200)
    recording.write()
    assert rows(sear("report", "--latency", "-s", "sym,parallelism").out) == [
        ("60.00%", "37.50%", "[.] main", "1"),
        ("20.00%", "37.50%", "[.] hot", "3"),
        ("20.00%", "25.00%", "[.] leaf", "2"),
    ]
    at_once = rows(sear("report", "--parallelism", "2-8", "-s", "sym").out)
    assert at_once == [("37.50%", "[.] hot"), ("25.00%", "[.] leaf")]
    Recording().write()
    assert "Record with --latency" in sear("report", "--latency", status=1).err


def test_cycles_by_block(loop, true_path):
    write(loop, true_path)
    blocks = collections.defaultdict(list)
    for (_, start, _), (end, _, count) in zip(true_path, true_path[1:]):
        blocks[start, end].append(2 * count)
    total = sum(map(sum, blocks.values()))
    text = sear("report", "--total-cycles").out
    assert re.findall(r"(?m)^ +([\d.]+%) +\S+ +[\d.]+% +(\d+) +\[loop.c:", text) == [
        (f"{sum(each) / total:.2%}", str(sum(each) // len(each)))
        for each in sorted(blocks.values(), key=sum, reverse=True)
    ]


def test_the_change_of_each_block(loop, true_path):
    write(loop, true_path)
    Path("perf.data").rename("perf.data.old")
    write(loop, true_path, cycles=lambda instructions: 2 * instructions + 3)
    text = sear("diff", "-c", "cycles").out
    assert set(re.findall(r"-> \S+\] +(-?\d+)", text)) == {"3"}


def test_calls_beyond_the_registers_are_stitched_on(loop):
    at = addresses(loop)
    event = Event("cycles", f"{FIELDS} CALLCHAIN", kind=0, branch_filter=0x20801)
    made = Recording(event).load(loop)
    made.features[28] = made.pack("I", 1) + made.text("branches") + made.text("2")
    calls = [(at[name] + 1, at["leaf"], 0) for name in ("passes_on", "hot", "main")]
    for time, held in enumerate([calls[1:], calls[:2]]):
        chain = [CONTEXT_USER, at["leaf"]]
        made.sample(at["leaf"], time + 1, chain=chain, branches=held, top_branch=time)
    made.write()
    words = ["script", "-F", "ip,sym", "--no-inline"]
    assert sear(*words).out.split()[-1] == "hot"
    ours, theirs = (tool(*words, "--stitch-lbr").out for tool in (sear, perf))
    assert ours.split()[-7::2] == ["leaf", "passes_on", "hot", "main"] and ours == theirs
