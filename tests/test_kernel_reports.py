"""`kmem`, `kwork`, `timechart`, `sched script` and `sched replay`, and `kallsyms`."""
import re
from xml.etree import ElementTree

import pytest
from support import need_root, need_tracepoints, perf, sear
from tracepoint_files import Tracepoints

SLAB = {"kmem:kmalloc": "call_site ptr bytes_req bytes_alloc", "kmem:kfree": "call_site ptr"}
PAGES = {"kmem:mm_page_alloc": "pfn order gfp_flags migratetype", "kmem:mm_page_free": "pfn order"}
WORK = {
    "irq:irq_handler_entry": "irq name",
    "irq:irq_handler_exit": "irq",
    "irq:softirq_raise": "vec",
    "irq:softirq_entry": "vec",
    "irq:softirq_exit": "vec",
    "workqueue:workqueue_activate_work": "work",
    "workqueue:workqueue_execute_start": "work function",
    "workqueue:workqueue_execute_end": "work function",
}
SCHED = {
    "sched:sched_switch": "prev_comm prev_pid prev_prio prev_state next_comm next_pid next_prio",
    "sched:sched_wakeup": "comm pid prio target_cpu",
}


def cells(text):
    lines = (line for line in text.splitlines() if "|" in line)
    return [[cell.strip() for cell in line.split("|") if cell.strip()] for line in lines][1:]


def test_slab_objects_by_caller():
    made = Tracepoints(SLAB)
    made.event("kmalloc", 1, 0x10, 0x1000, 48, 64)
    made.event("kmalloc", 2, 0x10, 0x2000, 48, 64)
    made.event("kmalloc", 3, 0x20, 0x3000, 32, 32)
    made.event("kfree", 4, 0x30, 0x1000, cpu=1)
    made.event("kfree", 5, 0x30, 0x1000, cpu=1)  # of a later object, whose allocation was not seen
    made.write()
    text = sear("kmem", "--caller", "--raw-ip", "stat").out
    assert cells(text) == [
        ["0x10", "128/64", "96/48", "2", "1", "25.000%"],
        ["0x20", "32/32", "32/32", "1", "0", "0.000%"],
    ]
    for line in "requested: 128", "allocated: 160", "freed: +64", "fragmentation: 32":
        assert re.search(f"{line}\n", text)
    assert len(cells(sear("kmem", "stat", "--alloc").out)) == 3
    assert "for pages" in sear("kmem", "stat", "--caller", "-s", "gfp", status=129).err
    assert "no page allocations" in sear("kmem", "stat", "--page", status=1).err


def test_pages_that_are_still_in_use():
    made = Tracepoints(PAGES)
    made.event("mm_page_alloc", 1, 100, 2, 0, 0)
    made.event("mm_page_alloc", 2, 200, 0, 0, 1)
    made.event("mm_page_free", 3, 100, 2)
    made.write()
    words = ["kmem", "stat", "--page", "--alloc"]
    assert [row[:4] for row in cells(sear(*words).out)] == [
        ["100", "16", "1", "2"],
        ["200", "4", "1", "0"],
    ]
    assert [row[0] for row in cells(sear(*words, "--live").out)] == ["200"]
    by_order = sear(*words, "--live").out.partition("Unmovable")[2]
    assert re.findall(r"(?m)^ +(\d+) .* 1\b", by_order) == ["0"]


@pytest.fixture
def work():
    made = Tracepoints(WORK)
    made.event("irq_handler_entry", 1, 9, "disk")
    made.event("softirq_raise", 1.25, 1)
    made.event("workqueue_activate_work", 1.5, 0x100)
    made.event("irq_handler_exit", 2, 9)
    made.event("softirq_raise", 2.25, 1)
    made.event("softirq_entry", 3, 1)
    made.event("softirq_exit", 5, 1)
    made.event("workqueue_execute_start", 6, 0x100, 0x40, tid=7, cpu=1)
    made.event("workqueue_execute_end", 10, 0x100, 0x40, tid=7, cpu=1)
    made.write()


def test_how_long_work_ran(work):
    assert [row[:4] for row in cells(sear("kwork", "report").out)] == [
        ["(w)0x40", "0001", "4.000 ms", "1"],
        ["(s)TIMER:1", "0000", "2.000 ms", "1"],
        ["disk:9", "0000", "1.000 ms", "1"],
    ]
    assert len(cells(sear("kwork", "-k", "irq", "report").out)) == 1


def test_work_waits_from_its_first_raise_on_any_cpu(work):
    assert [row[:3] for row in cells(sear("kwork", "latency").out)] == [
        ["(w)0x40", "0001", "4.500 ms"],
        ["(s)TIMER:1", "0000", "1.750 ms"],
    ]
    assert re.search(r"1.003000 +1.005000 .*TIMER:1 +2.000 +1.750", sear("kwork", "timehist").out)


@pytest.fixture
def turns():
    """One task wakes another, which waits 1 ms for its CPU and then runs for 5."""
    made = Tracepoints(SCHED)
    made.comm(10, "first")
    made.comm(20, "<b>&second")
    made.event("sched_switch", 0, "<b>&second", 20, 120, 1, "first", 10, 120, tid=20)
    made.event("sched_wakeup", 2, "<b>&second", 20, 120, 0, tid=10)
    made.event("sched_switch", 3, "first", 10, 120, 1, "<b>&second", 20, 120, tid=10)
    made.event("sched_switch", 8, "<b>&second", 20, 120, 1, "idle", 0, 120, tid=20)
    made.write()


def test_timechart_draws_each_turn_to_scale(turns):
    sear("timechart", "-w", 800)
    chart = ElementTree.parse("output.svg")
    assert "<b>&second" in "".join(chart.getroot().itertext())
    widths = {box.get("width") for box in chart.findall(".//{*}rect")}
    assert {300, 100, 500} <= {round(float(width)) for width in widths if "%" not in width}


def test_replay_runs_each_task_for_its_time(turns):
    text = sear("sched", "replay", "-r", 2).out
    assert re.findall(r"task +\d \( *(\S+): +(\d+)\)", text) == [
        ("<b>&second", "20"),
        ("first", "10"),
    ]
    assert "nr_wakeup_events:     1\n" in text
    lengths = re.findall(r"#\d +: ([\d.]+),", text)
    assert len(lengths) == 2 and all(float(ms) >= 2 + 5 for ms in lengths)


def test_sched_script_is_script(turns):
    assert sear("sched", "script").out == sear("script").out != ""


@pytest.mark.parametrize("command", ["kmem", "kwork", "timechart"])
def test_what_record_writes_can_be_reported(command, scheduler_alone):
    need_tracepoints()
    sear(command, "record", "-o", "perf.data", "sleep", 0.05)
    if command == "kmem":
        totals = (
            re.findall(r"Total bytes [ra].*", tool("kmem", "stat").out) for tool in (sear, perf)
        )
        assert next(totals) == next(totals) != []
    elif command == "kwork":
        assert "Kwork Name" in sear("kwork", "report").out
    else:
        sear("timechart", "-p", "sleep")
        assert "sleep" in "".join(ElementTree.parse("output.svg").getroot().itertext())


def test_kallsyms():
    need_root()
    words = ["kallsyms", "vfs_read", "no_such_function"]
    assert sear(*words).out == perf(*words).out
