"""CoreSight: an emulated program's path, encoded as ETMv4 and ETE."""
import random
import re

import pytest
from arm_traces import BASE, ETE, ETM4, OVERFLOW, PMU_TYPE, REGISTERS, SYNC, TRUNCATED, UNFRAMED
from arm_traces import COLLISION, CoreSight, etm, framed, frames, steps_of
from machines import add_pmu, fake
from support import addresses, compile_program, need, perf, rows, sear, stacks
from test_traces import decoded, faults, record_fake


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    output = tmp_path_factory.mktemp("coresight") / "loop"
    return compile_program("loop.c", "-static", output=output, compiler="aarch64-linux-gnu-gcc")


@pytest.fixture(scope="module")
def steps(program):
    need("qemu-aarch64")
    return steps_of(program, "300")


def path(steps):
    return [at for at, _ in steps]


def in_the_loop(program, steps):
    """The place of an instruction of `leaf`, halfway through its calls."""
    leaf = addresses(program)["leaf"]
    visits = [i for i, at in enumerate(path(steps)) if at == leaf]
    return visits[len(visits) // 2]


@pytest.fixture
def whole(program, steps):
    return CoreSight().load(program).trace(framed(etm(steps))).write()


@pytest.mark.parametrize("magic, version", [(ETM4, 0), (ETM4, 1), (ETE, 1), (ETE, 2)])
def test_both_tools_decode_the_path(program, steps, magic, version):
    data = etm(steps, interrupts=(500, 1001, 1002))
    recording = CoreSight(magic=magic, version=version).load(program)
    recording.trace(data, flags=UNFRAMED) if magic == ETE else recording.trace(framed(data))
    recording.write()
    assert decoded() == path(steps) and not faults()
    assert version != 1 or decoded(tool=perf) == path(steps)
    assert decoded("-i", "-", input=recording.pipe_bytes()) == path(steps)


def test_branches_are_as_in_perf(whole):
    def branches(tool):
        text = tool("script", "--itrace=b", "-F", "flags,ip,addr").out
        # perf calls every indirect jump a return.
        return re.findall(r"(?m)^ +(call|jcc|tr end  syscall) +(\w+) => +(\w+)", text)

    # perf leaves out the last, which is the call of exit.
    *ours, last = branches(sear)
    assert ours == branches(perf) and len(ours) > 300 and last[0] == "tr end  syscall"
    assert sear("script").out == sear("script", "--itrace=be").out


def test_every_output_of_a_trace(program, steps, whole):
    at = addresses(program)
    calls = sear("script", "--call-trace").out
    assert len(re.findall(r" passes_on\b", calls)) == path(steps).count(at["passes_on"]) > 50
    assert re.search(r" leaf\+0x4 .*\bret\b", sear("script", "--insn-trace=disasm").out)
    found = {stack[:3] for stack in stacks("--itrace=i1ig") if stack[0] == "leaf"}
    assert found == {("leaf", "hot", "main")}
    history = sear("script", "--itrace=i1il2", "-F", "ip,brstack").out
    assert re.search(
        rf"{at['leaf']:x} 0x\w+/0x{at['leaf']:x}/\S+ +0x\w+/0x{at['passes_on']:x}/", history
    )
    report = sear("report", "--itrace=i10i", "-s", "sym").out
    assert rows(report)[0] == rows(perf("report", "--itrace=i10i", "-s", "sym").out)[0]
    sear("inject", "--itrace=i1i", "--strip", "-i", "perf.data", "-o", "plain.data")
    assert decoded("-i", "plain.data", tool=perf) == path(steps)


@pytest.mark.parametrize("magic", [ETM4, ETE])
def test_packets_are_listed_as_in_perf(steps, magic):
    CoreSight(magic=magic).trace(framed(etm(steps))).write()
    ours, theirs = (
        re.findall(r"ID:10;\s+(I_\w+)", tool("script", "-D").out) for tool in (sear, perf)
    )
    assert ours == theirs and len(ours) > 1000


def by_thread():
    found = {}
    for line in sear("script", "--itrace=i1i", "-F", "tid,cpu,ip").out.splitlines():
        tid, cpu, ip = line.split()
        found.setdefault((int(tid), int(cpu[1:-1])), []).append(int(ip, 16))
    return found


@pytest.mark.parametrize("ids", [(0x10, 0x12), (0x12, 1)])
def test_cpus_that_share_a_sink(program, steps, ids):
    recording, half = CoreSight(by_cpu=True), in_the_loop(program, steps)
    for pid in 1, 2, 3:
        recording.load(program, pid=pid)
    if ids[0] != 0x10:
        recording.name_unit(2, ids[0], sink=9)
        recording.name_unit(0, ids[0], sink=7)
        recording.name_unit(1, ids[1], sink=7)
    first = etm(steps[:half], steps[half][0], tid=1) + etm(steps, tid=2, sync=b"")
    left, right = list(frames(first, ids[0])), list(frames(etm(steps, tid=3), ids[1]))
    mixed = b"".join(a + b for a, b in zip(left, right)) + b"".join(left[len(right) :])
    recording.trace(mixed, time=100)
    recording.trace(framed(etm(steps[half:], tid=1), ids[1]), time=200, cpu=1).write()
    everything, early, late = path(steps), path(steps[:half]), path(steps[half:])
    assert by_thread() == {(1, 0): early, (2, 0): everything, (3, 1): everything, (1, 1): late}
    # The thread has taken its callers to the other CPU.
    assert {s[:3] for s in stacks("--itrace=i1ig") if s[0] == "leaf"} == {("leaf", "hot", "main")}


@pytest.mark.parametrize("way", ["overflow", "full", "damage"])
def test_no_caller_outlasts_a_gap(program, steps, way):
    """The gap starts inside `leaf`, and ends in `hot`."""
    start = in_the_loop(program, steps)
    before, after = steps[:start], steps[start + 2 :]
    first, recording = etm(before, steps[start][0]), CoreSight(magic=ETE).load(program)
    if way == "full":
        recording.trace(first, flags=UNFRAMED | TRUNCATED).trace(etm(after), flags=UNFRAMED)
    else:
        middle = OVERFLOW if way == "overflow" else b"\x00\x07" + bytes([0x55] * 9)
        recording.trace(first + middle + etm(after), flags=UNFRAMED)
    recording.write()
    assert decoded() == path(before + after)
    assert faults() == [
        dict(overflow="Overflow packet", full="Lost trace data", damage="Bad packet")[way]
    ]
    assert ("hot", "hot") not in {stack[:2] for stack in stacks("--itrace=i1ig")}
    assert "instruction trace errors" in sear("report", "--itrace=i1i").err


def depths(*words):
    text = sear("script", "--itrace=i1ig", "-F", "ip", *words).out
    return [len(stack.split()) for stack in text.strip().split("\n\n")]


BARRIER = b"\xff\xff\xff\x7f" * 4


@pytest.mark.parametrize("way", ["none", "full", "wrapped", "paused", "snapshot", "barrier"])
def test_a_gap_may_end_where_it_began(program, steps, way):
    at, recording = in_the_loop(program, steps), CoreSight().load(program)
    first, second = framed(etm(steps[:at], steps[at][0])), framed(etm(steps[at:]))
    if way == "snapshot":
        recording.piece(first, 0).piece(second, 1 << 20)
    elif way == "barrier":
        recording.trace(first + BARRIER + second)
    else:
        recording.trace(first, flags=dict(full=TRUNCATED, paused=COLLISION).get(way, 0))
        recording.trace(second, flags=TRUNCATED * (way == "wrapped"))
    recording.write()
    assert (depths()[at] == 1) == (way != "none") and decoded() == path(steps)
    if way == "paused":
        assert faults() == ["Lost trace data"] and "trace paused 1 times" in sear("report").err


def test_a_thread_that_ran_unseen_has_no_callers_elsewhere(program, steps):
    at, recording = in_the_loop(program, steps), CoreSight(by_cpu=True).load(program)
    recording.stretch(0, time=10, flags=TRUNCATED)
    recording.trace(framed(etm(steps[:at], steps[at][0], tid=1), 0x12), time=20, cpu=1)
    recording.enter(1, 30)
    recording.trace(framed(etm(steps[at:], tid=1), 0x12), time=40, cpu=1)
    recording.trace(framed(SYNC), time=50).write()
    assert depths()[at - 1 : at + 1] > [1, 1] and depths()[at] == 1


@pytest.mark.parametrize("way", ["in turn", "snapshot", "shared sink"])
def test_threads_without_context_ids(program, steps, way):
    recording, data = CoreSight(by_cpu=True).load(program).load(program, pid=2), framed(etm(steps))
    recording.enter(1, 10)
    recording.leave(1, 20)
    if way == "in turn":
        recording.trace(data, 21)
    recording.enter(2, 30)
    recording.piece(data, 0) if way == "snapshot" else recording.trace(data, 40, tid=2)
    recording.write()
    assert by_thread() == ({(1, 0): path(steps), (2, 0): path(steps)} if way == "in turn" else {})
    assert bool(faults()) == (way != "in turn")


def test_code_before_an_exec_has_the_earlier_name(program, steps):
    recording = CoreSight(by_cpu=True).load(program)
    recording.comm(1, "later", time=50, execs=True)
    recording.mmap(1, BASE + (1 << 28), 0x100000, program, time=60)
    moved = [(at + (1 << 28), kind) for at, kind in steps[:100]]
    recording.trace(framed(etm(steps, tid=1) + etm(moved, moved[-1][0] + 4, sync=b"")), 99).write()
    names = sear("script", "--itrace=i1i", "-F", "comm").out.split()
    assert names[: len(steps)] == ["loop"] * len(steps) and set(names[len(steps) :]) == {"later"}


def test_snapshots_that_overlap(program, steps):
    data, recording = framed(etm(steps)), CoreSight().load(program)
    recording.piece(data, 0).piece(data + data, 0).write()
    assert decoded() == path(steps) * 2


@pytest.mark.parametrize("margin", [0, 0x10000])
@pytest.mark.parametrize(
    "filler", [b"", b"\x70" * 40, SYNC + b"\x70"], ids=["", "filler", "untold"]
)
def test_code_that_is_missing_or_was_replaced(program, steps, margin, filler):
    """The filler has no AUX record."""
    recording, data = CoreSight(by_cpu=True, magic=ETE).load(program), etm(steps, tid=1)
    recording.mmap(2, BASE, 0x100000, "/gone")
    recording.trace(etm(steps, tid=2), time=50, flags=UNFRAMED)
    recording.mmap(1, BASE - margin, 0x100000 + 99 * margin, program, offset=4096, time=60)
    recording.written[0] += len(filler)
    recording.piece(filler + data, recording.stretch(len(data), 100, flags=UNFRAMED) - len(filler))
    recording.write()
    causes = [fault.removeprefix("Failed to get instruction in ") for fault in faults()]
    assert causes == ["gone", "code that was replaced"] and not decoded()


def test_damage_is_survived(program, steps):
    chance, data = random.Random(1), etm(steps[:2000])
    recording = CoreSight(magic=ETE).load(program)
    for _ in range(200):
        damaged = bytearray(data)
        for _ in range(5):
            damaged[chance.randrange(len(SYNC), len(data))] = chance.randrange(256)
        recording.trace(bytes(damaged), flags=UNFRAMED)
    recording.trace(etm(steps), flags=UNFRAMED).write()
    assert decoded()[-len(steps) :] == path(steps) and faults()
    assert sear("script", "-D").out.count("CoreSight Trace data") == 201


@pytest.mark.parametrize("changes", [dict(magic=0x3030303030303030), dict(version=3)])
def test_other_kinds_are_named_as_not_decoded(changes):
    CoreSight(**changes).trace(bytes(64)).write()
    assert "the CoreSight trace in perf.data is not decoded" in sear("script").err


def test_letters_without_a_meaning_are_refused(whole):
    assert "a number of instructions" in sear("script", "--itrace=i10us", status=129).err
    assert "are for Arm SPE" in sear("script", "--itrace=M", status=129).err
    assert "are for Intel PT" in sear("script", "--itrace=xwp", status=129).err


def test_a_short_trace_gets_advice_that_works(whole):
    for words, status in ("report", 0), ("export -o x.html", 1), ("diff perf.data perf.data", 2):
        assert "--itrace=i100i" in sear(*words.split(), status=status).err
    sear("inject", "--itrace=i100i", "-i", "perf.data", "-o", "plain.data")
    sear("export", "-i", "plain.data", "-o", "x.html")


def add_coresight(magic):
    names = [f"trcidr/trcidr{n}" for n in (0, 1, 2, 8)] + ["mgmt/trcauthstatus", "mgmt/trcdevarch"]
    files = {f"cpu0/{name}": hex(value) for name, value in zip(names, REGISTERS[magic])}
    formats = dict(cycacc="config:12", contextid="config:14", timestamp="config:28")
    formats["sinkid"] = "config2:0-31"
    add_pmu("cs_etm", PMU_TYPE, formats, **files, **{"sinks/tmc_etr0": "0xa9c0"})


@pytest.mark.parametrize("magic", [ETM4, ETE])
def test_recording_describes_the_units(steps, magic):
    add_coresight(magic)
    record_fake(framed(etm(steps, tid=1)), "-e", "cs_etm/@tmc_etr0,cycacc/u", "true", pt=False)
    attr = sear("evlist", "-v").out
    assert "config: 0x10005000" in attr and "0xa9c0" in attr
    facts = dict(re.findall(r"(?m)^\t(Magic|TRC\w+)\D+?\s(\w+)$", perf("script", "-D").out))
    assert (facts["TRCCONFIGR"], facts["TRCTRACEIDR"]) == ("850", "10")
    assert int(facts["TRCIDR2"], 16) == REGISTERS[magic][2]
    assert ("TRCDEVARCH" in facts) == (magic == ETE)
    assert sear("script", "-D").out.count("I_ATOM_F1") > 1000


def test_a_snapshot_has_whole_frames(steps):
    add_coresight(ETM4)
    data = framed(etm(steps[:500], tid=1))
    record_fake(
        data * 3, "-e", "cs_etm//u", f"-Se{len(data) + 9}", "--per-thread", "true", pt=False
    )
    assert sear("script", "-D").out.count("I_ASYNC") == 1
    assert re.search(r"cs_etm.*sample_type: \S*CPU", sear("evlist", "-v").out)


def test_what_the_machine_lacks_is_refused():
    def refusal(event):
        return sear("record", "-o", "x", "-e", event, "true", env=fake(), status=129).err

    assert "has no CoreSight" in refusal("cs_etm//u")
    add_pmu("cs_etm", PMU_TYPE, {})
    assert "ETMv4 and ETE" in refusal("cs_etm//u")
    add_coresight(ETM4)
    assert "there is no sink 'etf'" in refusal("cs_etm/@etf/u")
