"""report and script: against perf on live recordings, and against known answers."""
import os
import random
import re
from pathlib import Path

import pytest
from comparing import comparable, move_frames_into_symbols, move_samples_out_of_plts
from generator import CONTEXT_USER, KERNEL_BASE, Event, Recording
from support import addresses, compile_program, need_sampling, perf, rows, run, sear, shares


@pytest.fixture(scope="module")
def live(tmp_path_factory, calls):
    """perf's recordings of the same program."""
    need_sampling()
    directory = tmp_path_factory.mktemp("live")
    for name, words in {
        "flat": ["-e", "cpu-clock", "--sample-cpu"],
        "stacks": ["-e", "cpu-clock:u", "-g", "--user-callchains"],
        "two": ["-e", "cpu-clock,page-faults", "-d"],
        "group": ["-e", "{cpu-clock:u,page-faults:u}", "-g", "--user-callchains"],
    }.items():
        perf("record", "--no-bpf-event", "-o", directory / name, *words, calls)
        move_samples_out_of_plts(directory / name)
        move_frames_into_symbols(directory / name)
    return directory


@pytest.mark.parametrize(
    "line",
    """flat
    flat -n --show-total-period --showcpuutilization
    flat -s pid,cpu,period
    flat -s time,sym --time-quantum 20ms
    flat -F sym,overhead,sample
    flat -F +period -t ,
    flat -w 10,4,8,9 -q
    flat -d calls
    flat -c calls -S leaf
    flat -S leaf,middle --percentage relative
    flat --time 10%-50%
    flat --percent-limit 10
    flat --hierarchy -n
    flat --hierarchy -s {comm,dso},sym --percent-limit 60
    flat --header
    flat --stats --skip-empty
    two
    two --group
    group -n
    group --no-group
    stacks
    stacks --no-children
    stacks -g fractal,5
    stacks -g fractal,callee --no-children
    stacks -g flat
    stacks -g folded,count
    stacks -g graph,2,callee,period
    stacks -g none -s dso
    stacks -s sym --no-children
    stacks -s sym -p ^outer$ -x --no-children -g none
    stacks --hierarchy""".splitlines(),
    ids=str.strip,
)
def test_report_equals_perfs(live, line):
    name, *words = line.split()
    words = ["report", "--stdio", "-i", live / name, *words]
    assert comparable(sear(*words).out) == comparable(perf(*words).out) != []


def test_flat_stacks_come_in_the_order_of_folded_ones(live):
    flat, folded = (sear("report", "-i", live / "stacks", "-g", s).out for s in ("flat", "folded"))
    found = [";".join(text.split()) for text in re.findall(r"(?m)^ +\S+%\n((?:.+\n)+)", flat)]
    assert found == re.findall(r"(?m)^\S+% (.*)", folded) != []


@pytest.mark.parametrize(
    "line",
    """flat
    flat -F comm,pid,tid,cpu,time,event,ip,sym,symoff,dso --ns
    flat -F -period,+misc --reltime
    flat -F ip,sym -S leaf
    flat --time 25%/2 --deltatime
    flat --show-task-events --show-mmap-events --show-round-events
    two -F +addr,+data_src
    stacks
    stacks -G
    stacks --max-stack 2 -F comm,ip,dso
    group --show-task-events --show-mmap-events""".splitlines(),
    ids=str.strip,
)
def test_script_equals_perfs(live, line):
    name, *words = line.split()
    words = ["script", "-i", live / name, *words]
    assert sear(*words).out == perf(*words).out != ""


@pytest.mark.parametrize("line", ["evlist", "evlist -v", "evlist -F", "evlist -g", "buildid-list"])
def test_lists_equal_perfs(live, line):
    words = [*line.split(), "-i", live / "group"]
    assert sear(*words).out == perf(*words).out != ""


def test_samples_resolve_as_things_were_at_their_time():
    recording = Recording()
    # Stored latest first, as if each came from another CPU's ring.
    recording.sample(0x1800, 90, pid=2)
    recording.sample(0x1100, 80, pid=1, period=2)
    recording.sample(0x1800, 70, pid=1, period=4)
    recording.mmap(2, 0x1000, 0x1000, "/none/after_exec", time=61)
    recording.comm(2, "child", time=60, execs=True)
    recording.sample(0x1800, 50, pid=2, period=8)
    recording.mmap(1, 0x1700, 0x200, "/none/over", time=40)
    recording.fork(2, 1, time=30)
    recording.sample(0x1800, 20, pid=1, period=16)
    recording.mmap(1, 0x1000, 0x1000, "/none/first", time=10)
    recording.comm(1, "parent", time=5)
    recording.write()
    assert sear("script", "-F", "comm,tid,ip,dso").out.split("\n")[:-1] == [
        f"{comm:>16} {tid:5}  {ip:16x} (/none/{dso})"
        for comm, tid, ip, dso in [
            ("parent", 1, 0x1800, "first"),
            ("parent", 2, 0x1800, "first"),
            ("parent", 1, 0x1800, "over"),
            ("parent", 1, 0x1100, "first"),
            ("child", 2, 0x1800, "after_exec"),
        ]
    ]
    assert [row[1:] for row in rows(sear("report", "-s", "period,comm,dso").out)] == [
        ("26", "parent", "first"),
        ("4", "parent", "over"),
        ("1", "child", "after_exec"),
    ]


KALLSYMS = """ffffffff82000000 T _text
ffffffff82000100 t alias
ffffffff82000100 T schedule
ffffffff82000200 t idle
ffffffffc0000000 t probe\t[my_driver]
ffffffffc0000040 t interrupt\t[my_driver]
"""


def kernel_recording():
    """The kernel was loaded 16 MiB below the addresses in KALLSYMS."""
    recording = Recording()
    recording.kernel_mmap()
    recording.kernel_mmap(0xFFFFFFFFC0000000, 0x1000, "/none/my-driver.ko")
    recording.sample(KERNEL_BASE + 0x110, 1, period=3)
    recording.sample(0xFFFFFFFFC0000050, 2)
    return recording.write()


@pytest.mark.parametrize("text", [KALLSYMS, "\ufeff" + KALLSYMS.replace("\n", "\r\n\r\n")])
def test_kallsyms_names_the_moved_kernel_and_its_modules(text):
    kernel_recording()
    Path("kallsyms").write_bytes(text.encode())
    assert shares("--kallsyms", "kallsyms", "-s", "dso,sym") == {
        "[kernel.kallsyms] [k] schedule": 75,
        "[my_driver] [k] interrupt": 25,
    }


def test_another_kernels_samples_get_no_names_from_this_one():
    kernel_recording()
    done = sear("report", "-s", "sym")
    assert rows(done.out)[0] == ("75.00%", "[k] 0xffffffff81000110")
    assert "--kallsyms" in done.err


def test_vmlinux_and_module_files():
    Path("kernel.s").write_text(".text\n_text: .skip 0x100\nfrom_elf: .skip 0x100\n")
    Path("module.s").write_text(".text\n.skip 0x40\nin_module: .skip 0x40\n")
    Path("root/none").mkdir(parents=True)
    run("gcc", "-nostdlib", "-static", "-Wl,-Ttext=0x800000,-e0", "kernel.s", "-o", "vmlinux")
    run("gcc", "-c", "module.s", "-o", "root/none/my-driver.ko")
    kernel_recording()
    assert shares("--vmlinux", "vmlinux", "--symfs", "root", "-s", "dso,sym") == {
        "[kernel.vmlinux] [k] from_elf": 75,
        "[my_driver] [k] in_module": 25,
    }


@pytest.mark.parametrize("words", [["--debug", "kmaps", "script"], ["report", "-vvv"]])
def test_kernel_maps_are_listed_on_request(words):
    kernel_recording()
    listing = sear(*words).err
    assert "Map: ffffffff81000000-ffffffff81100000 ffffffff81000000 [kernel.kallsyms]" in listing
    assert "Map: ffffffffc0000000-ffffffffc0001000 0 /none/my-driver.ko" in listing
    assert "Map:" not in sear("script").err


def test_names_are_demangled():
    Path("x.cpp").write_text("namespace a { int f(int x) { return x; } } int main() {}")
    program = compile_program(Path("x.cpp").resolve(), "-no-pie", compiler="g++")
    address = int(re.search(r"(\w+) T _ZN1a1fEi", run("nm", program).out)[1], 16)
    recording = Recording()
    recording.mmap(1, 0x400000, 0x10000, program)
    recording.sample(address, 1)
    recording.write()
    assert shares("-s", "sym") == {"[.] a::f": 100}
    assert shares("-s", "sym", "--no-demangle") == {"[.] _ZN1a1fEi": 100}


def threads_recording():
    recording = Recording(Event(fields="IP TID TIME CPU PERIOD"))
    for tid, name in [(1, "one"), (2, "two")]:
        recording.comm(1, name, tid=tid)
    recording.comm(3, "one")
    for time, (pid, tid, cpu, period) in enumerate(
        [(1, 1, 0, 50), (1, 2, 1, 30), (3, 3, 1, 20)], 1
    ):
        recording.sample(0x1000, time * 10**9, pid, tid, period, cpu)
    return recording.write()


@pytest.mark.parametrize(
    "words, expected",
    [
        ("-s comm --pid 1", {"one": 50, "two": 30}),
        ("-s comm --tid 2,3", {"one": 20, "two": 30}),
        ("-s comm --tid 3 --percentage relative", {"one": 100}),
        ("-s comm -C 1", {"one": 40, "two": 60}),
        ("-s comm --time 1.5,2.0", {"two": 100}),
        ("-s tid -c one,none", {"1:one": 50, "3:one": 20}),
        ("-s tgid", {"1:one": 80, "3:one": 20}),
        ("-s CPU", {"000": 50, "001": 50}),
    ],
)
def test_keys_and_filters(words, expected):
    threads_recording()
    assert shares(*words.split()) == expected


def test_a_list_from_a_file_as_people_save_it():
    threads_recording()
    Path("names").write_bytes(b"\xef\xbb\xbftwo \r\n\r\nnone\r\n")
    assert shares("-s", "comm", "-c", "file://names") == {"two": 30}


def test_stats_show_zero_counts_unless_told_not_to():
    threads_recording()
    assert re.search(r"LOST_SAMPLES events: +0 ", sear("report", "--stat").out)
    assert "LOST" not in sear("report", "--stats", "--skip-empty").out


def test_losses_and_throttling_are_reported():
    recording = Recording()
    recording.sample(0x1000, 1)
    recording.add_with_id(2, recording.words([100, 3]), time=2)
    recording.add_with_id(5, recording.words([3, 100, 100]), time=3)
    recording.write()
    done = sear("report")
    assert "# Total Lost Samples: 3\n" in done.out
    assert "3 samples (75.00%) were lost" in done.err and "throttled sampling 1 times" in done.err
    assert "PERF_RECORD_LOST lost 3\n" in sear("script", "--show-lost-events").out


def test_the_share_of_lost_samples_counts_those_that_were_thinned_out():
    recording = Recording()
    recording.sample(0x10, 1, period=9)
    recording.add(78, recording.words([0x5400000000000054, 100, 8]))
    recording.add_with_id(13, recording.words([1]))
    recording.write()
    error = sear("report").err
    assert "1 samples (10.00%) were lost" in error and " -m" not in error


def test_samples_that_look_like_records_do_not_mislead_the_threads():
    """Each thread starts in the middle of the file, at what seems to be a sample."""
    recording = Recording(Event(fields="IP TID TIME PERIOD CALLCHAIN"))
    fake = [48 << 48 | 2 << 32 | 9, 0x20, 1, 5, 1, 0]
    for time in range(1, 3000):
        if time % 500 == 1:
            recording.comm(1, f"part{time}", time=time)
        recording.sample(0x10, time, chain=fake * 50)
    recording.write()
    words = ["report", "--no-children", "-g", "none", "-n", "-s", "comm"]
    reports = {sear(*words, env={**os.environ, "SEAR_THREADS": n}).out for n in "13"}
    assert len(reports) == 1 and sum(int(row[1]) for row in rows(reports.pop())) == 2999


def test_the_address_zero_takes_as_much_room_as_any_other(loop):
    hot, recording = addresses(loop)["hot"], Recording(Event(fields="IP TID TIME CALLCHAIN"))
    recording.load(loop).sample(hot, 1, chain=[CONTEXT_USER, hot, 0])
    recording.write()
    assert "Symbol".ljust(22) + "\n" in sear("report").out


def test_a_deep_graph_grows_in_proportion():
    def report(depth):
        recording = Recording(Event(fields="IP TID TIME PERIOD CALLCHAIN"))
        for level in range(1, depth + 1):
            recording.sample(0x10, level, chain=[CONTEXT_USER, 0x10, *[0x20] * level])
        recording.write()
        return sear("report", "-g", "graph,0", "--max-stack", 1000).out

    assert "[level" not in report(126)
    assert set(re.findall(r"\[level (\d+)\]", report(300))) == set(map(str, range(128, 300)))
    assert len(report(900)) < 2 * len(report(300))


def test_samples_without_chains_that_differ_in_one_field():
    fields = "IP TID TIME ID PERIOD"
    recording, time = Recording(Event("a", fields), Event("b", fields)), 0
    recording.comm(1, "before")
    recording.comm(1, "other", tid=2)
    recording.comm(1, "after", time=12)
    for period, more in enumerate([{}, {"tid": 2}, {"event": 1}, {}, {}], 1):
        for _ in range(3):
            recording.sample(0x10, time := time + 1, period=period, **more)
    recording.write()
    report = sear("report", "-F", "period,comm").out
    assert re.findall(r"(?m)^ +(\d+) +(\w+)", report) == [
        ("19", "after"),
        ("11", "before"),
        ("6", "other"),
        ("9", "before"),
    ]


def test_results_do_not_depend_on_the_number_of_threads():
    recording, rng = Recording(Event(fields="IP TID TIME PERIOD CALLCHAIN")), random.Random(4)
    for time in range(1, 30000):
        if time % 3000 == 1:
            recording.mmap(1, 0x1000, 0x1000, f"/none/library{time % 7}", time=time)
        chain = [0x1000 + rng.randrange(5) for _ in range(rng.randint(1, 6))]
        recording.sample(chain[0], time, chain=[CONTEXT_USER, *chain])
    recording.write()
    reports = {sear("report", env={**os.environ, "SEAR_THREADS": n}).out for n in "1237"}
    assert len(reports) == 1
    table = rows(reports.pop())
    assert max(float(row[0][:-1]) for row in table) <= 100
    assert sum(float(row[1][:-1]) for row in table) == pytest.approx(100, abs=0.3)


@pytest.mark.parametrize(
    "words", [["report"], ["script", "--show-mmap-events", "--show-task-events"], ["report", "-D"]]
)
def test_control_characters_in_names_stay_text(words):
    recording = Recording(Event("ev\x1b[0m"))
    recording.comm(1, "a\x1b[2J\nb")
    recording.mmap(1, 0x1000, 0x1000, "/none/\x07bell\u009b")
    recording.sample(0x1000, 1)
    recording.write()
    done = sear(*words)
    assert not re.search("[\x00-\x08\x0b-\x1f\x80-\x9f]", done.out + done.err)
    assert r"a\x1b[2J\x0ab" in done.out
