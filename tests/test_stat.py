"""stat: counts, aggregation, formats, metrics and stored counts."""
import csv
import json
import os
import re
import resource
import shutil
import subprocess
import time
from pathlib import Path

import host
import pytest
from generator import Event, Recording
from machines import add_cpus, add_pmu, add_vendor_file, fake, write
from support import NOBODY, SEAR, compile_program, need, need_root, need_sampling, perf, run, sear
from support import need_tracepoints, wait_until


@pytest.fixture(autouse=True)
def counters_open():
    need_sampling()


def table(*words, tool=sear, **options):
    lines = tool("stat", "-x,", *words, **options).err.splitlines()
    return list(csv.reader(line for line in lines if "," in line and not line.startswith("Note")))


def shape(text):
    """The text with what varies from run to run made alike."""
    text = re.sub(r" *\( \+- *[\d.]+% \)|[KMG](?=/sec)|\(null\)| #+$", "", text, flags=re.M)
    return re.sub(r" +", " ", re.sub(r" *[-+]?\d+(\.\d+)?", " N", text)).replace(" \n", "\n")


@pytest.mark.parametrize(
    "line",
    """true
    -ddd true
    -x, true
    -j -e task-clock,cs,duration_time true
    -x; -r2 -e task-clock,cs true
    -r3 --table -e task-clock,page-faults true
    -I 300 --interval-count 2 -e cs sleep 1
    -a -e cpu-clock,cs true
    -a -A -e cpu-clock,cs true
    -C 0 -x, -A -e cs true
    -a --per-core -e cpu-clock,cs true
    -a --per-die -x, -e cs true
    -a --per-socket -j -I 2000 -e cs sleep 0.01
    -a --per-node -I 2000 -e cs sleep 0.01""".splitlines(),
    ids=str.strip,
)
def test_layout_equals_perfs(line):
    if "-a " in line or "-C" in line or not os.geteuid() == 0:
        need_root()
    if host.has_pmu() and "-e" not in line:  # the default events depend on it
        pytest.skip("this needs a machine without a PMU")
    assert shape(sear("stat", *line.split()).err) == shape(perf("stat", *line.split()).err)


def test_counts_agree_with_perfs():
    Path("writes.c").write_text("volatile long x; int main(void) { while (x < 1234) x = x + 1; }")
    program = compile_program(Path("writes.c").resolve(), "-static")
    address = re.search(r"(\w+) B x\n", run("nm", program).out)[1]
    words = ["-e", f"mem:0x{address}/8:w:u,page-faults:u", program]
    ours, theirs = table(*words), table(*words, tool=perf)
    assert abs(int(ours[1][0]) - int(theirs[1][0])) <= 3
    assert ours[0][0] == theirs[0][0] in ("1234", "<not supported>")


def test_tracepoints_and_filters():
    need_tracepoints()
    assert sear("list", "tracepoint").out.count("raw_syscalls:sys_enter") == 1
    Path("c.c").write_text(
        "int getppid(void); int main(void) { for (int i = 0; i < 77; i++) getppid(); }"
    )
    number = re.search(
        r"__NR_getppid (\d+)", run("gcc", "-dM", "-E", "-include", "sys/syscall.h", "c.c").out
    )[1]
    words = [
        "-e",
        "raw_syscalls:sys_e*",
        "--filter",
        f"id == {number}",
        compile_program(Path("c.c").resolve()),
    ]
    assert [row[:3] for row in table(*words)] == [
        ["77", "", f"raw_syscalls:sys_{x}"] for x in ("enter", "exit")
    ]
    for output in ("perf.data", "-"):
        stream = sear("record", "-o", output, *words).stdout
        assert (
            perf("script", "-i", output, input=stream).out.count(f"sys_enter: NR {number} ") == 77
        )
    assert (
        "refused the filter" in sear("stat", *words[:3], "no_such_field == 1", "true", status=1).err
    )


def test_status_hooks_and_outputs():
    words = ["--pre", "echo pre >>log", "--post", "echo post >>log", "-r2", "-e", "cs"]
    sear("stat", "-o", "counts", *words, "sh", "-c", "echo run >>log; exit 5", status=5)
    assert Path("log").read_text().split() == ["pre", "run", "post"] * 2
    sear("stat", "-o", "counts", "--append", "-e", "faults", "true")
    assert re.search(r"(?s)^# started on .* cs.*# started on .* faults", Path("counts").read_text())
    assert "faults" in sear("stat", "--log-fd", 1, "-e", "faults", "true").out
    assert "--pre failed" in sear("stat", "--pre", "false", "true", status=1).err


def test_timeout_delay_and_tool_events(threads):
    words = ["-e", "duration_time,user_time,system_time,task-clock", "--timeout", 400, threads, 30]
    duration, user, system, task = (float(row[0]) for row in table(*words))
    assert (
        0.4e9 <= duration < 30e9
        and user > system
        and user + system == pytest.approx(task * 1e6, rel=0.3)
    )
    assert table("-D", 20000, "-e", "page-faults", "true")[0][0] == "<not counted>"
    before = time.monotonic()
    late = float(table("-D", 300, "-e", "task-clock", threads, 0.6)[0][0]) / 1000
    assert 0 < late <= 2 * (time.monotonic() - before - 0.3)


def test_intervals_and_threads(spinning):
    pid = spinning.pid
    found = table("-p", pid, "--per-thread", "-I", 100, "--interval-count", 2, "-e", "task-clock")
    assert len(found) == 6 and found[2][1:3] == [f"threads-{pid}", "<not counted>"]
    assert 0 < float(found[3][2]) <= (float(found[3][0]) - float(found[0][0])) * 1500
    assert table("-t", pid, "-e", "task-clock", "true")[0][0] == "<not counted>"


def test_control(background):
    os.mkfifo("commands")
    os.mkfifo("acks")
    # Built-ins only: a fork during the switch can keep the old state.
    script = "tell() { echo $1 >commands; read ack <acks; }; "
    loop = "for i in $(seq 30); do /bin/true; done"
    words = ["-D", -1, "--control", "fifo:commands,acks", "-e", "page-faults", "sh", "-c"]
    inside = table(*words, f"{script} tell enable; {loop}; tell disable")
    outside = table(*words, f"{script} {loop}; tell enable; tell disable; {loop}")
    assert int(inside[0][0]) > 3 * int(outside[0][0]) + 300


def test_cgroups(threads):
    need_root()
    mounts = [line.split() for line in Path("/proc/mounts").read_text().splitlines()]
    roots = [m[1] for m in mounts if "perf_event" in m[3]] + [
        m[1] for m in mounts if m[2] == "cgroup2"
    ]
    if not roots or not os.access(roots[0], os.W_OK):
        pytest.skip("no cgroup can be made here")
    busy, idle = (Path(roots[0], f"sear-test-{os.getpid()}-{name}") for name in ("busy", "idle"))
    try:
        busy.mkdir()
        idle.mkdir()
        command = ["sh", "-c", f"echo $$ >{busy}/cgroup.procs; exec {threads} 0.1"]
        for choice in (
            ["-e", "cpu-clock", "-G", f"{busy.name},{idle.name}"],
            ["--for-each-cgroup", f"^sear-test-{os.getpid()}-"],
        ):
            found = table("-a", "-e", "cpu-clock", *choice, *command)
            assert [row[3] for row in found] == [busy.name, idle.name]
            assert float(found[0][0]) > 50 and found[1][0] == "<not counted>"
    finally:
        for group in (busy, idle):
            if group.exists():
                group.rmdir()


MACHINES = {
    "two sockets": (range(8), lambda cpu: (56 + cpu // 4, 158 + cpu // 4, cpu % 4 // 2)),
    "sparse": ([0, 1, 5, 40], lambda cpu: (0, 65535 if cpu else -1, cpu)),
    "large": (range(1024), lambda cpu: (cpu // 512, cpu // 8, cpu % 512 // 2)),
}


@pytest.mark.parametrize(
    "machine, option, count, first, last",
    [
        ("two sockets", "--per-socket", 2, "S56 4", "S57 4"),
        ("two sockets", "--per-die", 2, "S56-D0 4", "S57-D0 4"),
        ("two sockets", "--per-cluster", 2, "S56-D0-CLS158 4", "S57-D0-CLS159 4"),
        ("two sockets", "--per-core", 4, "S56-D0-C0 2", "S57-D0-C1 2"),
        ("two sockets", "--per-cache", 2, "S56-D0-L3-ID0 4", "S57-D0-L3-ID4 4"),
        ("two sockets", "--per-cache=l2", 8, "S56-D0-L2-ID0 1", "S57-D0-L2-ID7 1"),
        ("two sockets", "--per-node", 2, "N0 4", "N1 4"),
        ("sparse", "--per-cluster", 1, "S0-D0-CLS0 4", "S0-D0-CLS0 4"),
        ("sparse", "--per-core", 4, "S0-D0-C0 1", "S0-D0-C40 1"),
        ("large", "--per-core", 512, "S0-D0-C0 2", "S1-D0-C255 2"),
    ],
)
def test_topologies(machine, option, count, first, last):
    need_root()
    add_cpus(*MACHINES[machine])
    text = sear("stat", "-a", option, "-e", "cs", "true", env=fake()).err
    labels = [" ".join(line.split()[:2]) for line in text.splitlines() if " cs " in line]
    assert (len(labels), labels[0], labels[-1]) == (count, first, last)


def test_a_hybrid_cpu_counts_each_event_on_its_own_cores():
    need_root()
    add_cpus(range(4), lambda cpu: (0, 0, cpu))
    add_pmu("cpu_core", 4, cpus="0-1")
    add_pmu("cpu_atom", 1001, cpus="2-3")
    found = [(row[0], row[3]) for row in table("-a", "-A", "-e", "cycles", "true", env=fake())]
    assert found == [(f"CPU{n}", f"cpu_{'core' if n < 2 else 'atom'}/cycles/") for n in range(4)]


def test_uncore_events_are_merged_and_scaled():
    need_root()
    add_cpus([0], lambda cpu: (0, 0, 0))
    for n in range(2):
        events = {"ticks": "event=0", "ticks.scale": "1e-9", "ticks.unit": "Seconds"}
        add_pmu(f"uncore_box_{n}", 1, events=events, cpumask="0")
    (one, two) = table("-a", "--no-merge", "-e", "box/ticks/", "sleep", 0.2, env=fake())
    (both,) = table("-a", "-e", "box/ticks/", "sleep", 0.2, env=fake())
    assert one[1:3] == two[1:3] and one[2] == both[2] == "box/ticks/" and float(both[0]) >= 400


def test_machine_output_ignores_the_locale():
    need("localedef")
    if run("localedef", "-i", "de_DE", "-f", "UTF-8", "./de", status=None).returncode:
        pytest.skip("the sources of locales are not installed")
    german = {**os.environ, "LOCPATH": os.getcwd(), "LC_ALL": "de"}
    german["LSAN_OPTIONS"] = "detect_leaks=0"  # glibc leaks its copy of LOCPATH
    assert re.search(r"\d\.\d{3} ns", sear("stat", "-e", "duration_time", "true", env=german).err)
    (row,) = table("-e", "task-clock/period=1,name='a,\"b'/", "true", env=german)
    assert len(row) == 7 and float(row[0]) > 0 and row[2].removesuffix(":u") == 'a,"b'
    entry = json.loads(sear("stat", "-j", "-e", 'task-clock/name=a"b/', "true", env=german).err)
    assert entry["event"].startswith('a"b') and entry["metric-value"] > 0


def stored_counts(*events):
    """(name, type, config, value, the share of the time that it ran) for each event."""
    recording = Recording(*(Event(e[0], "IDENTIFIER", e[1], e[2], sample_id_all=0) for e in events))
    recording.features.update({19: b"", 11: recording.pack("I", 1) + recording.text("x")})
    recording.add(78, recording.pack("QQ8s", 0, 100, b"msec"))
    recording.add(78, recording.pack("QQd", 1, 100, 1e-6))
    recording.add(73, recording.pack("QQ16s", 1, 7, b"x"))
    recording.add(74, recording.pack("HHH2x", 0, 1, 0xFFFF))
    recording.add(75, recording.words([3, 0, 1, 1, 0, 2, 1]))
    for index, (_, _, _, value, share) in enumerate(events):
        recording.add(
            76, recording.pack("QiIQQQ", 100 + index, -1, 0, value, 10**9, int(share * 10**9))
        )
    recording.add(77, recording.words([1, 2 * 10**9]))
    return recording.write()


def test_scaling_and_derived_figures():
    stored_counts(
        ("task-clock", 1, 1, 10**9, 1),
        ("cycles", 0, 0, 15 * 10**8, 0.5),
        ("instructions", 0, 1, 6 * 10**9, 1),
        ("branches", 0, 4, 10**6, 1),
        ("branch-misses", 0, 5, 25000, 1),
        ("L1-dcache-loads", 3, 0, 1000, 1),
        ("L1-dcache-load-misses", 3, 1 << 16, 100, 1),
        ("cache-misses", 0, 3, 0, 0),
    )
    text = sear("stat", "report").err
    assert text == perf("stat", "report").err.split("\nSome events")[0][: len(text)]
    for expected in (
        r"0.500 CPUs utilized",
        r"3000000000 +cycles +# +3.000 GHz +\(50.00%\)",
        "2.00  insn per cycle",
        "2.50% of all branches",
        "10.00% of all L1-dcache",
        "<not counted> +cache-misses",
    ):
        assert re.search(expected, text)
    titles, values = csv.reader(sear("stat", "report", "-x,", "--metric-only").err.splitlines())
    assert dict(zip(titles, values))["insn per cycle"] == "2.00"


@pytest.mark.parametrize("line", ["", "-I 50", "-a --per-core", "-a -A"])
def test_stored_counts_read_the_same_in_both_tools(line):
    if "-a" in line:
        need_root()
    words = [
        "stat",
        "record",
        "-o",
        "perf.data",
        *line.split(),
        "-e",
        "task-clock,faults",
        "sleep",
        0.12,
    ]

    def counts(done):
        lines = (line.split("#")[0].split() for line in done.err.replace(":u", "").splitlines())
        return [words for words in lines if words[-1:] in (["task-clock"], ["faults"])]

    for recorder in (sear, perf):
        live = counts(recorder(*words))
        assert counts(sear("stat", "report")) == live != []
        assert counts(perf("stat", "report")) == live


def test_built_in_metrics():
    faults, clock = table("-M", "page_faults_per_second", "true")
    assert float(faults[5]) == pytest.approx(int(faults[0]) / (int(clock[3]) / 1e9), rel=0.01)
    entry = json.loads(sear("stat", "-j", "--metric-only", "-M", "os", "true").err)
    assert set(entry) == {"CPUs_utilized", "page_faults_per_second", "cs_per_second"}


def test_top_down_where_the_pmu_has_it(threads):
    # The software PMU's two clocks stand in for the slots, so each share is about the whole.
    parts = ["retiring", "bad-spec", "fe-bound", "be-bound"]
    add_pmu(
        "cpu", 1, events={"slots": "event=1", **{f"topdown-{part}": "event=1" for part in parts}}
    )
    found = table("--topdown", threads, 0.1, env=fake())
    assert found[0][2].startswith("slots")
    assert (
        len([row for row in found if row[6].startswith("%  tma_") and 80 < float(row[5]) < 120])
        == 4
    )
    shutil.rmtree("sys/bus/event_source/devices/cpu")
    assert "no metric or group" in sear("stat", "--topdown", "true", env=fake(), status=1).err


def vendor_machine(*metrics):
    add_pmu("cpu", 1)
    write(
        "events/mapfile.csv",
        "Family-model,Version,Filename,EventType\r\nMaker-6-5[45],v1,lake,core",
    )
    add_vendor_file(
        "events/lake/a.json",
        {"EventName": "MEM.FAULTS", "EventCode": "0x2", "BriefDescription": "Faults"},
        *metrics,
    )
    return fake(SEAR_PMU_EVENTS="events", PERF_CPUID="Maker-6-55-4")


@pytest.mark.parametrize(
    "expression, value",
    [
        ("1 + 2 * 3 - -4 / 2", 9),
        ("(1 + 2) % 2 + min(3, 4) + max(1, 2e1) + d_ratio(1, 0)", 24),
        ("7 if 2 > 1 & 1 < 2 else no_such_event", 7),
        ("no_such_event if has_event(no_such_event) else #num_cpus > 0", 1),
        ("mem.faults / cpu@event\\=2@ + source_count(mem.faults)", 2),
        ("other * 2", 10),
    ],
)
def test_vendor_metrics(expression, value):
    environment = vendor_machine(
        {"MetricName": "m", "MetricExpr": expression, "ScaleUnit": "100%"},
        {"MetricName": "other", "MetricExpr": "5"},
    )
    assert table("-M", "m", "true", env=environment)[0][5:] == [f"{100 * value}.00", "%  m"]


@pytest.mark.parametrize(
    "expression, fault",
    [("1 +", "must come here"), ("m", "refers to itself"), ("(" * 999, "limit")],
)
def test_bad_metrics(expression, fault):
    environment = vendor_machine({"MetricName": "m", "MetricExpr": expression})
    assert fault in sear("stat", "-M", "m", "true", env=environment, status=1).err


@pytest.mark.parametrize("watchdog", [0, 1])
def test_the_watchdog_splits_a_group_that_needs_every_counter(watchdog):
    metric = {
        "MetricName": "m",
        "MetricExpr": "mem.faults / cs",
        "MetricConstraint": "NO_NMI_WATCHDOG",
    }
    write("proc/sys/kernel/nmi_watchdog", watchdog)
    text = sear(
        "stat", "-vv", "-M", "m", "true", env={**vendor_machine(metric), "PROCFS_PATH": "proc"}
    ).err
    assert ("nmi_watchdog=0" in text) == ("GROUP" not in text) == watchdog


def test_few_file_descriptors():
    words = ["stat", "-e", ",".join(["cs"] * 100), "true"]
    sear(*words, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (32, 500)))
    done = sear(
        *words, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (32, 32)), status=1
    )
    assert "ulimit -Hn" in done.err


def test_without_privilege(open_directory):
    assert "page-faults:u" in run(*NOBODY, "./sear", "stat", "true").err


def test_an_interrupt_prints_the_counts(background):
    process = background(
        SEAR, "stat", "-e", "cs", "sh", "-c", "touch ready; exec sleep 30", stderr=subprocess.PIPE
    )
    wait_until(Path("ready").exists)
    process.terminate()
    assert b"seconds time elapsed" in process.communicate()[1]
