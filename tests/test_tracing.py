import os
import re
import shutil
import subprocess
from pathlib import Path
from time import monotonic

import pytest
from comparing import with_ties_sorted
from support import NOBODY, compile_program, need_tracepoints, perf, record, rows, run, sear

pytestmark = pytest.mark.costly_cases
TRACEFS = Path("/sys/kernel/tracing")
WORK = ["sh", "-c", "for i in 1 2 3 4 5; do sleep 0.01; done"]


@pytest.fixture(autouse=True)
def tracing():
    need_tracepoints()


@pytest.mark.parametrize("recorder", [sear, perf])
def test_fields_print_as_in_perf(recorder):
    events = "sched:sched_switch,sched:sched_process_*,raw_syscalls:*,signal:*"
    # perf takes a second to end the thread that watches for BPF programs.
    words = ["record", "--no-bpf-event", "-e", events]
    recorder(*words, "-o", "perf.data", *WORK)
    ours = sear("script").out
    assert ours == perf("script").out and "prev_comm=sleep prev_pid=" in ours
    piped = recorder(*words, "-o", "-", *WORK).stdout
    assert sear("script", input=piped).out == perf("script", "-i", "-", input=piped).out != ""
    assert "filename=" in sear("report", "-s", "trace", input=piped).out


def test_report_sorts_by_fields():
    record("-e", "raw_syscalls:sys_enter", *WORK)
    for keys in ("comm,id", "sys_enter.id", "raw_syscalls:sys_enter.id"):
        ours, theirs = (
            rows(tool("report", "--stdio", "-n", "-s", keys).out) for tool in (sear, perf)
        )
        assert with_ties_sorted(ours) == with_ties_sorted(theirs) and len(ours) > 10
    assert "Trace output" in sear("report").out
    assert "'ids' is not supported" in sear("report", "-s", "ids", status=129).err


def test_control_characters_and_damaged_formats():
    Path("a\x1b[2Jb").symlink_to("/bin/true")
    record("-e", "sched:sched_process_exec", "./a\x1b[2Jb")
    for words in (["script"], ["report"], ["report", "-s", "filename"]):
        assert "./a\\x1b[2Jb" in sear(*words).out
    whole = Path("perf.data").read_bytes()
    Path("perf.data").write_bytes(whole.replace(b"\x44tracing", b"\x44damaged"))
    done = sear("script")
    assert "perf.data is damaged" in done.err and "sched_process_exec" in done.out
    Path("perf.data").write_bytes(whole.replace(b"offset:8;\tsize:4;", b"offset:99999999;;"))
    assert "sched_process_exec" in sear("script").out


def test_a_format_that_divides_by_zero():
    record("-e", "sched:sched_switch", *WORK)
    whole = Path("perf.data").read_bytes()
    Path("perf.data").write_bytes(whole.replace(b", REC->prev_prio,", b",REC->prev_pid/0,"))
    assert "divides by zero" in sear("script", status=1).err


@pytest.fixture
def scheduled(scheduler_alone):
    """The whole machine is recorded, so the workload's tasks have names that no other test uses."""
    Path("napper").symlink_to(shutil.which("sh"))
    Path("nap").symlink_to(shutil.which("sleep"))
    sear("sched", "record", "-o", "perf.data", "./napper", "-c", WORK[-1].replace("sleep", "./nap"))


@pytest.mark.parametrize("words", ["timehist", "timehist -V -n", "map", "map --compact"])
def test_sched_lines_are_perfs(words):
    # One process, since on a whole machine perf loses the names of tasks that end.
    events = "sched:sched_switch,sched:sched_wakeup,sched:sched_stat_runtime"
    record("-e", events, "perl", "-e", "select(undef, undef, undef, 0.002) for 1..20")
    ours = sear("sched", *words.split()).out
    theirs = perf("sched", *words.split()).out
    if "map" in words:
        ours, theirs = (re.sub(r"=> .*:", "", text) for text in (ours, theirs))
    assert ours == theirs and len(ours.splitlines()) >= 20


def test_latency_follows_from_the_events(scheduled):
    ready, delays = {}, {}
    for line in sear("script", "--ns", "-F", "time,event,trace").out.splitlines():
        time, fields = int(line.split(":")[0].replace(".", "")), dict(
            re.findall(r"(\w+)=(\S+)", line)
        )
        if "sched_wakeup" in line:
            ready[fields["pid"]] = time
        elif "sched_switch" in line:
            ready[fields["prev_pid"]] = time if fields["prev_state"][0] == "R" else None
            if ready.get(fields["next_pid"]):
                delays.setdefault(fields["next_pid"], []).append(time - ready[fields["next_pid"]])
            ready[fields["next_pid"]] = None
    pattern = r" nap:(\d+) +\| +(\S+) ms \| +(\d+) \| avg: +(\S+) ms \| max: +(\S+) ms"
    ours = re.findall(pattern, sear("sched", "latency", "-p").out)
    assert len(ours) >= 5
    for tid, _, count, average, worst in ours:
        assert int(count) == len(delays[tid])
        assert float(average) == pytest.approx(sum(delays[tid]) / int(count) / 1e6, abs=0.001)
        assert float(worst) == pytest.approx(max(delays[tid]) / 1e6, abs=0.001)
    # perf 6.1 overlooks a wait after some preemptions, and agrees wherever it has seen all.
    theirs = re.findall(pattern, perf("sched", "latency", "-p").out)
    assert {row[:2] for row in ours} == {row[:2] for row in theirs}
    assert all(row in ours for row in theirs if int(row[2]) == len(delays[row[0]]))
    assert re.search(r" nap:\(\d+\) ", sear("sched", "latency").out)


def test_the_summary_and_the_timeline(scheduled):
    ours, theirs = (
        sorted(
            line[:-8]
            for line in tool("sched", "timehist", "-s").out.splitlines()
            if " napper[" in line
        )
        for tool in (sear, perf)
    )
    assert ours and [line.split()[:2] for line in ours] == [line.split()[:2] for line in theirs]
    assert "awakened: nap[" in sear("sched", "timehist", "-w").out
    page = sear("export", "--format=html", "-c", "nap").out
    assert set(re.findall(r'"state":(\d)', page)) == {"0", "1", "2"}
    record("true")
    assert "sear sched record" in sear("sched", "map", status=1).err


def test_trace():
    before = monotonic()
    done = sear("trace", "sh", "-c", "cat /no/such/file; sleep 0.05; exit 3", status=3)
    failed = r"cat/\d+ openat\(dfd: CWD, filename: (0x\w+|./no/such/file.), flags: RDONLY\) += "
    assert re.search(failed + r"-1 ENOENT \(No such file or directory\)", done.err)
    slept = float(re.search(r"\( *(\S+) ms\): sleep/\d+ clock_nanosleep", done.err)[1]) / 1000
    assert 0.05 <= slept < monotonic() - before
    assert re.search(r"exit_group\(error_code: 3\) += \?", done.err)

    def calls(*words):
        sear("trace", "-o", "log", *words, "dd", "if=/dev/zero", "of=/dev/null", "count=100")
        return set(re.findall(r"dd/\d+ (\w+)\(", Path("log").read_text()))

    assert calls("-e", "read,WRIT*") == {"read", "write"}
    assert "mmap" in calls("-e", "!read") and "read" not in calls("-e", "!read")
    assert calls("--duration", "1000") == set() and "write" not in calls("--failure")
    assert not calls("-s", "-e", "write")
    assert 100 <= int(re.search(r"\n   write +(\d+) +0 ", Path("log").read_text())[1]) <= 110
    assert "Did you mean 'openat'" in sear("trace", "-e", "opnat", "true", status=129).err


def test_trace_of_a_running_process(background):
    process = background("perl", "-e", "select(undef, undef, undef, 0.01) while 1")
    assert f"perl/{process.pid} " in sear("trace", "-p", process.pid, "sleep", "0.2").err


@pytest.fixture
def group():
    if not (TRACEFS / "uprobe_events").exists():
        pytest.skip("this kernel has no uprobes, or tracefs is not mounted")
    name = f"test{os.getpid()}"
    yield name
    for event in re.findall(rf":((?:probe_)?{name}/\w+)", (TRACEFS / "uprobe_events").read_text()):
        subprocess.run(["sh", "-c", f"echo -:{event} >> {TRACEFS}/uprobe_events"])


@pytest.mark.parametrize("flags", ["-O2 -fno-ipa-cp -fno-ipa-sra", "-O0 -no-pie"])
def test_probes(group, flags):
    Path("probed.c").write_text(
        """struct item { long id; struct { int x, y; } at; const char *name; };
        __attribute__((noipa)) int take(double d, int n, struct item *p) { return n + p->id + d; }
        int main(void) { struct item it = { 40, { 1, -2 }, "first" }; take(0, -7, &it); }"""
    )
    program = compile_program(Path("probed.c").resolve(), *flags.split(), output=group)
    assert sear("probe", "-x", program, "-F", "ta*").out == "take\n"
    sear("probe", "-x", program, "take", "n", "p->at.y", "who=p->name:string", "raw=%di:s32")
    sear("probe", "-x", program, "-a", "take%return $retval:s32")
    assert f"(on take%return in {program} with arg1)" in sear("probe", "-l").out
    assert f"probe_{group}:take " in perf("probe", "-l").out
    record("-e", f"probe_{group}:*", program)
    text = sear("script").out
    assert 'n=-7 y=-2 who="first" raw=-7\n' in text and "arg1=33\n" in text
    assert text == perf("script").out
    for words, message in (
        (["take"], "exists"),
        (["tkae"], "Did you mean take?"),
        (["other=take m"], "no parameter or variable m"),
        (["other=take p->no"], "nothing to fetch"),
        (["take;x*"], "not supported"),
        (["-a", "good=main", "-a", "bad=take %nothing"], "the kernel refused"),
    ):
        assert message in sear("probe", "-x", program, *words, status=None).err
    assert sear("probe", "-d", f"probe_{group}:*").out.count("Removed") == 2
    assert group not in sear("probe", "-l").out


def test_kprobes_on_a_made_up_tracefs(monkeypatch):
    tracefs = Path("sys/kernel/tracing")
    (tracefs / "events").mkdir(parents=True)
    monkeypatch.setenv("SYSFS_PATH", "sys")
    assert "CONFIG_KPROBE_EVENTS" in sear("probe", "vfs_read", status=1).err
    (tracefs / "kprobe_events").write_text("p:probe/old schedule\n")
    sear("probe", "vfs_read size=$arg3")
    assert (
        (tracefs / "kprobe_events")
        .read_text()
        .endswith("\np:probe/vfs_read vfs_read+0 size=$arg3\n")
    )
    assert "probe:old            (on schedule)" in sear("probe", "-l").out


@pytest.mark.parametrize("words", ["trace true", "sched record true", "probe -l"])
def test_an_ordinary_user_is_told_the_remedy(open_directory, words):
    assert "root" in run(*NOBODY, "./sear", *words.split(), status=1).err
