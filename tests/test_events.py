"""The event syntax, list and config."""
import json
import os
import re
from pathlib import Path

import pytest
from machines import add_pmu, add_vendor_file, fake, write
from support import need_root, need_sampling, perf, record, rows, sear
from test_report import threads_recording


def attrs(tool, *words, **options):
    """The attrs that -vv prints, as dictionaries."""
    text = tool(words[0], "-vv", *words[1:], "true", status=None, **options).err
    blocks = re.findall(r"(?s)perf_event_attr:\n(.*?)\n-----", text)
    return [dict(re.findall(r"(?m)^  (\S.*?) +(\S+)$", block)) for block in blocks]


@pytest.mark.parametrize(
    "event",
    """cycles instructions:u branches:k cpu-cycles:upp cs:G cs:H faults:uh cs:I cs:D cs:e cs:ku
    L1-dcache-load-misses LLC-stores dTLB-prefetches l1i-miss node-read-access r1a8 r1a8:u
    mem:0x1000 mem:0x1000:x mem:4096/8:w:u {cs,faults}:u {cs:k,faults}:D cs/config1=5,name=x/
    software/config=2/u task-clock:p""".split(),
)
def test_stat_attrs_equal_perfs(event):
    need_root()
    count = len(event.split("/")[0].split(","))
    assert (
        attrs(sear, "stat", "-e", event)[:count] == attrs(perf, "stat", "-e", event)[:count] != []
    )


@pytest.mark.parametrize(
    "line",
    [
        "-e cpu-clock",
        "-e cpu-clock:u -c 1000 -d",
        "-e cpu-clock/period=100000/,faults/freq=99,call-graph=fp,max-stack=9/",
        "-e {cpu-clock,cs} --call-graph dwarf,4096 -k mono",
        "-e cs/no-inherit,time=0/ --sample-cpu -W",
        "-e mem:0x1000:w",
    ],
)
def test_record_attrs_equal_perfs(line):
    need_root()
    need_sampling()
    words = ["record", "-N", "-o", "x", *line.split()]
    ours, theirs = attrs(sear, *words), attrs(perf, *words, "--no-bpf-event")
    for attr in ours:
        attr.pop("bpf_event", None)
    assert ours == theirs[: len(ours)] != []


def config_of(event, **more):
    return [
        (a.get("type"), a.get("config"), a.get("{ bp_addr, config1 }"))
        for a in attrs(sear, "stat", "-e", event, env=fake(**more))
    ]


def test_terms_and_aliases_from_sysfs():
    need_sampling()
    add_pmu(
        "split",
        1001,
        {"event": "config:0-7,32-35", "flag": "config1:3"},
        {"named": "event=0x1c0,flag"},
    )
    assert config_of("split/event=0x3ff/") == [("1001", "0x3000000ff", None)]
    for spelling in ("split/named/", "NAMED", "named:u", "named/flag=1/"):
        assert config_of(spelling) == [("1001", "0x1000000c0", "0x8")]
    assert config_of("split/named,flag=0/") == [("1001", "0x1000000c0", None)]
    assert (
        "maximum is 0xfff" in sear("stat", "-e", "split/event=0x1000/", env=fake(), status=129).err
    )


def test_hybrid_pmus():
    need_sampling()
    add_pmu("cpu_atom", 1001, cpus="1")
    add_pmu("cpu_core", 4, cpus="0")
    assert config_of("instructions") == [(None, "0x400000001", None), (None, "0x3e900000001", None)]
    assert config_of("cpu_atom/LLC-loads/") == [("3", "0x3e900000002", None)]
    assert config_of("r3c") == [("4", "0x3c", None), ("1001", "0x3c", None)]


def test_vendor_events():
    need_sampling()
    add_pmu("cpu", 1001)
    event = {
        "EventName": "OCR.X",
        "EventCode": "0xB7, 0xBB",
        "UMask": "0x01",
        "CounterMask": "2",
        "Invert": "1",
    }
    event.update(MSRIndex="0x1a6,0x1a7", MSRValue="0x10001", BriefDescription='Say "x"')
    add_vendor_file("events/a.json", event)
    environment = fake(SEAR_PMU_EVENTS="events")
    assert config_of("ocr.x:u", SEAR_PMU_EVENTS="events") == [("1001", "0x28001b7", "0x10001")]
    (entry,) = json.loads(sear("list", "--json", "ocr", env=environment).out)
    assert (entry["EventName"], entry["Unit"], entry["BriefDescription"]) == (
        "ocr.x",
        "cpu",
        'Say "x"',
    )
    write("events/b.json", "[{")
    assert "b.json is not valid JSON" in sear("list", env=environment, status=1).err


@pytest.mark.parametrize(
    "text, column, message",
    [
        ("cs,instrutions", 3, "Did you mean 'instructions'?"),
        ("sched:sched_swich", 0, "Did you mean 'sched:sched_switch'?"),
        ("cs:ux", 4, "'x' is not a modifier"),
        ("cs/period=1,nmae=x/", 12, "Did you mean 'name'?"),
        ("mem:here", 4, "must be a number"),
        ("{cs,}", 4, "name is missing"),
    ],
)
def test_errors_point_at_the_character(text, column, message):
    write("sys/kernel/tracing/events/sched/sched_switch/id", 7)
    error = sear("stat", "-e", text, "true", env=fake(), status=129).err
    assert message in error and f"\n    {text}\n    {' ' * column}^\n" in error


def test_list():
    assert sorted(sear("list", "--raw-dump", "sw").out.split()) == sorted(
        perf("list", "--raw-dump", "sw").out.split()
    )
    assert re.search(
        r"  page-faults OR faults +\[Software event\]\n +\[Page faults", sear("list").out
    )
    assert sear("list", "--raw-dump", "*-CLOCK").out.split()[:2] == ["cpu-clock", "task-clock"]
    assert sear("list", "-o", "out", "--json", "metric").out == ""
    assert "CPUs_utilized" in [entry["MetricName"] for entry in json.loads(Path("out").read_text())]


@pytest.fixture
def config_file(monkeypatch):
    monkeypatch.setenv("HOME", os.getcwd())
    monkeypatch.setenv("PERF_CONFIG_NOSYSTEM", "1")
    return Path(".perfconfig")


def test_config_changes_only_what_it_is_told_to(config_file):
    before = "\ufeff# mine\r\n[Report] ; why\r\n\tChildren = true  # keep\r\n"
    before += "\r\n[other]\r\n  unknown = a \\\r\n b\r\n"
    Path("real").write_bytes(before.encode())
    os.chmod("real", 0o640)
    config_file.symlink_to("real")
    sear("config", "report.children=false", "report.group=no", 'new.key=a "b" # c')
    after = before.replace("Children = true  # keep", "children = false  # keep\r\n\tgroup = no")
    assert Path("real").read_bytes().decode() == after + '[new]\r\n\tkey = "a \\"b\\" # c"\r\n'
    assert config_file.is_symlink() and os.stat("real").st_mode & 0o777 == 0o640
    assert sear("config", "new.key").out == 'new.key=a "b" # c\n'
    assert sear("config", "-l").out.splitlines()[:2] == ["report.children=false", "report.group=no"]


def test_perf_reads_our_config_and_we_read_perfs(config_file):
    sear("config", "--user", "report.children=false", "a.b=x y")
    assert (
        perf("config", "-l").out == sear("config", "-l").out == "report.children=false\na.b=x y\n"
    )
    perf("config", "--user", "stat.big-num=false")
    assert perf("config", "-l").out == sear("config").out
    assert sear("config", "-l", env={**os.environ, "PERF_CONFIG": "/dev/null"}).out == ""


def test_a_bad_line_is_reported_with_its_number(config_file):
    threads_recording()
    config_file.write_text("[report]\n\nchildren = maybe\n")
    assert (
        ".perfconfig, line 3: report.children: it must be true or false"
        in sear("report", status=1).err
    )
    config_file.write_text("[a]\nb = 1\n[broken\n")
    for words in (["report"], ["config", "a.b=2"]):
        assert ".perfconfig, line 3" in sear(*words, status=1).err
    assert config_file.read_text() == "[a]\nb = 1\n[broken\n"


def test_commands_honour_their_keys(config_file, calls):
    threads_recording()
    sear("config", "report.sort_order=comm", "report.percent-limit=40")
    assert rows(sear("report").out) == [("70.00%", "one")]
    assert len(rows(sear("report", "--percent-limit", 0, "-s", "tid").out)) == 3
    sear(
        "config", "call-graph.record-mode=fp", "call-graph.print-type=folded", "report.children=no"
    )
    sear("config", "record.build-id=no-cache", "report.percent-limit=1")
    record("-g", calls)
    assert "sample_stack_user" not in sear("evlist", "-v").out and not Path(".debug").exists()
    assert "% leaf;middle;main" in sear("report").out
