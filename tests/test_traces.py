"""Intel PT: real traces from the corpus, and a stepped program's path encoded as one."""
import copy
import json
import platform
import re
import struct
from pathlib import Path

import pytest
from generator import Recording
from machines import add_pmu, fake, write
from support import SEAR, compile_program, corpus_file, need_sampling, perf, rows, run, sear
from support import scheduler_lock
from traces import ENABLE, FUP, OVERFLOW, TIP, Encoder, Run, Traced, encode

SECOND = 10**9


@pytest.fixture(scope="module")
def traced(tmp_path_factory):
    if platform.machine() != "x86_64":
        pytest.skip("the stepper is for x86-64")
    directory = tmp_path_factory.mktemp("traced")
    stepper = compile_program("stepper.c", output=directory / "stepper")
    program = compile_program("traced.c", output=directory / "traced")
    with scheduler_lock():
        return Run(stepper, program, "setarch", "-R")


@pytest.fixture
def whole(traced):
    recording = Traced().start(traced)
    recording.enter(1, 1000)
    return recording.trace(encode(traced.steps, time=SECOND)).write()


def decoded(*words, tool=sear, **options):
    out = tool("script", "--itrace=i1i", "-F", "ip", *words, **options).out
    return [int(word, 16) for word in out.split()]


def faults(*words):
    return re.findall(r"code \d+: (.*)", sear("script", "--itrace=e", *words).out)


@pytest.mark.parametrize("by_cpu, compress", [(True, True), (True, False), (False, True)])
def test_both_tools_decode_the_stepped_addresses(traced, by_cpu, compress):
    encoder = Encoder(SECOND * by_cpu, compress)
    encoder.sync()
    encoder.run(traced.steps, interrupts=(500, 7001))
    recording = Traced(by_cpu, compress).start(traced)
    if by_cpu:
        recording.enter(1, 1000)
    in_pieces = copy.deepcopy(recording)
    recording.trace(bytes(encoder.data)).write()
    assert decoded() == traced.addresses == decoded(tool=perf)
    # perf goes astray where a packet lies across two pieces.
    for at in range(0, len(encoder.data), 37):
        in_pieces.trace(bytes(encoder.data[at : at + 37]))
    assert decoded("-i", "-", input=in_pieces.pipe_bytes()) == traced.addresses
    assert not faults()


@pytest.mark.parametrize(
    "words",
    [
        "",
        "--insn-trace",
        "--call-trace",
        "--call-ret-trace",
        "--itrace=bi7i -F +flags",
        "--itrace=i1i -F +insnlen,+insn",
        "--itrace=i100ig",
        "--itrace=i100il4 -F +brstack",
        "--itrace=cr -F +callindent",
    ],
)
def test_lines_equal_perfs(whole, words):
    # perf cuts a long path in --call-trace.
    texts = (tool("script", *words.split()).out for tool in (sear, perf))
    ours, theirs = (re.sub(r"(\(.{48}).*\)\t", r"\1", text).splitlines() for text in texts)
    assert len(ours) == len(theirs) > 500
    # perf names the entries of the PLT after _init, which ends before them. The first has no name.
    theirs = [re.sub(r" _init\+0x[2-9a-f]\w", " [unknown]", line) for line in theirs]
    assert [(a, b) for a, b in zip(ours, theirs) if a != b and "@plt" not in a + b] == []


def test_disassembly_names_its_targets(whole):
    lines = sear("script", "--insn-trace=disasm").out.splitlines()
    texts = [line.split("\t\t")[1] for line in lines]
    assert texts[0] == "movq %rsp, %rdi" and re.fullmatch(r"callq (_dl_start\+0x0|0x\w+)", texts[1])
    assert {"callq descend+0x0", "retq", "syscall", "endbr64"} <= set(texts)
    assert sear("script", "--insn-trace=raw").out.splitlines()[0].endswith(" insn: 48 89 e7")


def test_ordinary_samples_show_their_instructions():
    with open("new.s", "w") as file:
        file.write("_start: endbr64\nvaddps %zmm1, %zmm2, %zmm3{%k1}\ncall _start\n.globl _start\n")
    run("gcc", "-nostdlib", "-no-pie", "new.s", "-o", "new")
    recording = Recording().load(Path("new").resolve())
    for time, offset in enumerate((0, 4, 10)):
        recording.sample(0x401000 + offset, time + 1)
    recording.write()
    assert [
        line.split(None, 1)[1] for line in sear("script", "-F", "ip,insn,disasm").out.splitlines()
    ] == [
        "insn: f3 0f 1e fa\t\tendbr64",
        "insn: 62 f1 6c 49 58 d9\t\tvaddps %zmm1, %zmm2, %zmm3{%k1}",
        "insn: e8 f1 ff ff ff\t\tcallq _start+0x0",
    ]
    assert "has no Intel PT" in sear("script", "--call-trace", status=1).err


def test_a_graph_function_is_shown_from_its_call_to_its_return(whole):
    lines = sear("script", "--call-ret-trace", "--graph-function", "descend").out.splitlines()
    names = [line.split()[-1] for line in lines]
    assert names[:8] == ["descend"] * 3 + ["leaf"] * 2 + ["descend"] * 3
    assert len(names) == 8 + 2 * 82


@pytest.mark.parametrize("overflows", [False, True])
def test_a_thread_that_ran_in_a_gap_has_no_callers(traced, overflows):
    """The second thread is on CPU 0 for a moment, while that CPU's trace is missing."""
    recording = Traced().start(traced).start(traced, 2, "other")
    steps, encoders = traced.steps, [Encoder(2 * SECOND), Encoder(SECOND)]
    for pid, time, cpu in (2, 0.9, 1), (1, 1.9, 0), (2, 3, 0), (1, 3.5, 0), (2, 3.9, 1):
        recording.enter(pid, int(time * SECOND), cpu)
    for encoder, later in zip(encoders, (5, 4)):
        encoder.sync()
        encoder.run(steps[:900], steps[900][0])
        encoder.add(OVERFLOW * (overflows and later == 5))
        encoder.time = later * SECOND
        encoder.sync()
        encoder.run(steps[900:910], steps[910][0])
    for cpu in 0, 1:
        recording.trace(bytes(encoders[cpu].data), cpu)
    recording.write()
    text = sear("script", "--itrace=i1ig", "-F", "ip", "--tid", "2").out
    assert (len(text.strip().split("\n\n")[900].split()) == 1) == overflows


def test_threads_follow_context_switches_on_two_cpus(traced):
    recording = Traced().start(traced).start(traced, 2, "other")
    steps, encoders, expected = traced.steps[:3000], [Encoder(1), Encoder(1)], []
    for turn in range(6):
        pid, cpu, time = turn % 2 + 1, turn // 2 % 2, SECOND * (turn + 1)
        start = turn // 2 * 900
        recording.enter(pid, time - 10, cpu)
        encoders[cpu].time = time
        encoders[cpu].sync()
        encoders[cpu].run(steps[start : start + 900], steps[start + 900][0])
        expected += [(pid, cpu, step[0]) for step in steps[start : start + 900]]
    for cpu in (1, 0):
        recording.trace(bytes(encoders[cpu].data), cpu)
    recording.write()
    for tool in (sear, perf):
        lines = tool("script", "--itrace=i1i", "-F", "tid,cpu,ip").out.splitlines()
        assert [(int(a), int(b[1:-1]), int(c, 16)) for a, b, c in map(str.split, lines)] == expected


def test_code_waits_for_a_mapping_that_a_coarse_clock_puts_later(traced):
    recording = Traced()
    recording.comm(1, "traced")
    recording.enter(1, 1000)
    for start, length, path, offset in traced.mappings:
        recording.mmap(1, start, length, path, offset, time=2 * SECOND * ("libc" in path))
    recording.trace(encode(traced.steps, time=SECOND)).write()
    assert decoded() == traced.addresses and not faults()


@pytest.mark.parametrize("fault", ["Overflow packet", "Lost trace data", "Bad packet"])
def test_decoding_resumes_after_a_fault(traced, fault):
    first, second = traced.steps[:2000], traced.steps[5000:9000]
    recording, encoder = Traced(compress=False).start(traced), Encoder(SECOND, compress=False)
    recording.enter(1, 1000)
    encoder.sync()
    encoder.run(first, traced.addresses[2000])
    if fault == "Overflow packet":
        encoder.add(OVERFLOW)
        encoder.last_ip = 0
    else:
        recording.trace(bytes(encoder.data) + b"\x02\xff\x2d\x12" * (fault == "Bad packet"))
        encoder = Encoder(2 * SECOND, compress=False)
        encoder.add(b"\x06\x2d\x34\x12")
        encoder.sync()
    encoder.run(second, traced.addresses[9000])
    recording.trace(bytes(encoder.data), skip=4096 * (fault == "Lost trace data")).write()
    assert decoded() == [step[0] for step in first + second]
    assert faults() == [fault]
    assert "1 instruction trace errors" in sear("report", "--stdio").err
    assert (fault == "Bad packet") == bool(faults("--itrace=e-o-l"))


def test_a_missing_binary_is_an_error_and_the_rest_decodes(traced):
    recording = Traced(compress=False).start(traced, without="libc")
    recording.enter(1, 1000)
    recording.trace(encode(traced.steps, time=SECOND, compress=False)).write()
    start, length = next(mapping[:2] for mapping in traced.mappings if "libc" in mapping[2])
    assert decoded() == [each for each in traced.addresses if not 0 <= each - start < length]
    assert set(faults()) == {"Failed to get instruction in gone"}


def test_overlapping_snapshots_are_decoded_once(traced):
    data = encode(traced.steps, time=SECOND, sync_every=50)
    recording = Traced(snapshots=True).start(traced)
    recording.enter(1, 1000)
    syncs = [found.start() for found in re.finditer(data[:16], data)]
    recording.trace(data[: syncs[2]]).trace(data[syncs[1] - 77 :]).write()
    assert decoded() == traced.addresses


def test_ptwrite_transactions_and_power_states(traced):
    recording, encoder = Traced(more_config=0x10).start(traced), Encoder(SECOND)
    recording.enter(1, 1000)
    encoder.sync()
    encoder.ip(ENABLE, traced.addresses[0])
    encoder.add(b"\x99\x21")
    encoder.ip(FUP, traced.addresses[1])
    encoder.add(b"\x02\x32" + struct.pack("<Q", 0x1234) + b"\x99\x22")
    encoder.ip(FUP, traced.addresses[3])
    encoder.ip(TIP, traced.addresses[0])
    encoder.add(b"\x02\x22\x00\x21\x02\x62\x02\xa2\x22\x01\0\0\0")
    recording.trace(bytes(encoder.data)).write()
    text = sear("script", "--itrace=bxwp", "-F", "event,flags,synth").out
    assert [" ".join(line.split()) for line in text.splitlines()][2:] == [
        "branches:uh: tr strt",
        "transactions: (x)",
        "ptwrite: IP: 0 payload: 0x1234",
        "branches:uh: call (x)",
        "transactions: tx abrt",
        "branches:uh: tx abrt",
        "pwre: hw: 0 cstate: 2 sub-cstate: 1",
        "exstop: IP: 0",
        "pwrx: deepest cstate: 2 last cstate: 2 wake reason: 0x1",
    ]


def test_reports_count_what_is_decoded(whole, traced):
    words = ["report", "--stdio", "--itrace=i1i", "-n", "-s", "dso"]
    assert rows(sear(*words).out) == rows(perf(*words).out)
    assert f"(approx.): {len(traced.steps)}" in sear(*words).out
    stacks = sear("report", "--stdio", "--itrace=i1ig", "-g", "folded,0,caller", "-S", "leaf").out
    assert "main;descend;descend;descend;leaf" in stacks
    assert "of event 'instructions" in sear("report", "--stdio").out
    assert "descend" in sear("annotate", "--stdio", "--itrace=i1i", "-s", "descend").out
    assert "has no samples" in sear("report", "--stdio", "--no-itrace").err


def test_inject_stores_the_samples_or_keeps_the_trace(whole, traced):
    sear("inject", "--itrace=i1il4", "--strip", "-i", whole, "-o", "samples.data")
    for tool in (sear, perf):
        out = tool("script", "-i", "samples.data", "-F", "ip").out
        assert [int(word, 16) for word in out.split()] == traced.addresses
    assert "AUXTRACE events:          0" in sear("report", "--stats", "-i", "samples.data").out
    sear("inject", "-b", "-i", whole, "-o", "copy.data")
    assert decoded("-i", "copy.data") == traced.addresses == decoded("-i", "copy.data", tool=perf)
    assert "/traced" in sear("buildid-list", "-i", "copy.data").out


def test_json_has_the_target_and_kind_of_a_branch(whole, traced):
    call = json.loads(sear("script", "--json", "--itrace=c").out.splitlines()[0])
    assert (call["flags"], call["ip"], call["addr"]) == ("bc", *map(hex, traced.addresses[1:3]))


def test_a_real_trace_gives_perfs_packets_and_power_events():
    words = ["script", "-f", "-i", corpus_file("intel-pt-4.14.data")]
    assert sear(*words, "--itrace=p").out == perf(*words, "--itrace=p").out != ""
    ours, theirs = (
        re.findall(r"^\.  \w{8}: .*", tool(*words, "-D").out, re.M) for tool in (sear, perf)
    )
    assert ours == theirs and len(ours) > 80000


def test_a_real_trace_in_a_pipe():
    done = sear("script", input=corpus_file("pipe-intel-pt-4.14.data").read_bytes())
    assert done.out.count(" cycles:") == 11 and "psb offs: 0 " in done.out
    assert "Failed to get instruction in ld-2.23.so" in done.out


@pytest.mark.parametrize("kind, name", [(2, "Intel BTS"), (3, "CoreSight")])
def test_other_traces_are_named_and_samples_still_show(kind, name):
    recording = Traced(kind=kind)
    recording.sample(0x1234, 5, event=1)
    recording.trace(bytes(64)).write()
    for words in (["script"], ["report", "--stdio"]):
        done = sear(*words)
        assert "1234" in done.out and f"the {name} trace in perf.data is not decoded" in done.err


def test_unknown_letters_are_refused(whole):
    assert "does not support 'G'" in sear("script", "--itrace=iG", status=129).err


def add_intel_pt():
    formats = {"pt": 0, "cyc": 1, "mtc": 9, "tsc": 10, "noretcomp": 11, "branch": 13}
    formats |= {"mtc_period": "14-17", "cyc_thresh": "19-22", "psb_period": "24-27"}
    caps = {"caps/mtc": 1, "caps/mtc_periods": 249, "caps/psb_cyc": 1, "caps/psb_periods": "3f"}
    add_pmu("intel_pt", 8, {term: f"config:{bits}" for term, bits in formats.items()}, **caps)
    write("sys/devices/system/cpu/online", "0")


def record_fake(trace, *words, pt=True, **options):
    """Without `pt`, the caller has added a PMU of the same type."""
    need_sampling()
    if pt:
        add_intel_pt()
    write("sys/devices/system/cpu/online", "0")
    with open("trace", "wb") as file:
        file.write(trace)
    library = compile_program("fake_pt.c", "-shared", "-fPIC", "-D_GNU_SOURCE", "-w")
    variables = [
        f"LD_PRELOAD={library}",
        "FAKE_TRACE=trace",
        "ASAN_OPTIONS=verify_asan_link_order=0",
    ]
    return run(
        "setarch",
        "-R",
        "env",
        *variables,
        SEAR,
        "record",
        "-o",
        "perf.data",
        *words,
        env=fake(),
        **options,
    )


def test_recording_sets_the_terms_and_copies_the_ring(traced):
    program = next(mapping[2] for mapping in traced.mappings if mapping[2].endswith("/traced"))
    record_fake(encode(traced.steps), "--per-thread", "-e", "intel_pt/tsc=0/u", program)
    assert "config: 0x300e201" in sear("evlist", "-v").out
    assert decoded() == traced.addresses == decoded(tool=perf)


def test_tracing_goes_on_after_a_full_buffer(monkeypatch):
    monkeypatch.setenv("FAKE_MORE", "more")
    Path("more").write_bytes(b"the rest" * 8)
    waits = "while [ -e more ]; do sleep 0.01; done"
    record_fake(b"at first" * 512, "-e", "intel_pt//u", "-m,1", "sh", "-c", waits)
    content = Path("perf.data").read_bytes()
    assert (content.count(b"at first"), content.count(b"the rest")) == (512, 8)


def test_a_snapshot_has_the_end_of_the_ring(traced):
    data = encode(traced.steps, time=SECOND)
    record_fake(data, "-e", "intel_pt//u", "-m,4", "-S", "true")
    assert "AUXTRACE events:          0" in sear("report", "--stats").out
    for words in (["-Se", "true"], ["-S", "sh", "-c", "kill -USR2 $PPID; sleep 0.3"]):
        record_fake(data, "-e", "intel_pt//u", "-m,1", *words)
        with open("perf.data", "rb") as file:
            assert len(data) > 4096 and file.read().count(data[-4096:]) == 1
        assert re.search(r"Snapshot mode +1\n +Per-cpu maps +1", perf("script", "-D").out)


def test_what_the_cpu_lacks_is_refused():
    assert (
        "has no Intel PT" in sear("record", "-e", "intel_pt//u", "true", env=fake(), status=129).err
    )
    add_intel_pt()
    done = sear("record", "-e", "intel_pt/mtc_period=4/u", "true", env=fake(), status=None)
    assert "no mtc_period of 4. Use one of: 0 3 6 9" in done.err
