"""What only another kernel or a PMU can show. `make guest` runs this file."""
import collections
import re

import pytest
from emulator import Guest
from support import wait_until

KERNELS = {
    "arm64-6.1": ("arm64", "linux-image-cloud-arm64"),
    "arm64-6.12": ("arm64", "linux-image-6.12-cloud-arm64"),
    "amd64-6.1": ("amd64", "linux-image-cloud-amd64"),
}
WITH_PMU = pytest.mark.parametrize("guest", ["arm64-6.1", "arm64-6.12"], indirect=True)
# Every 10 ms, for cycles and the timer alike. To reach a frequency, the kernel first tries periods
# so short that it throttles itself under an emulator.
RATE = "-c 10000000"
CPU1 = "/sys/devices/system/cpu/cpu1/online"
WHOLE = r"_start;__libc_start_main;[^;]+;main;outer;middle;leaf"


@pytest.fixture(scope="session")
def guests():
    """Each boots once, when a test first needs it."""
    booted = {}
    yield booted
    for each in booted.values():
        each.close()


@pytest.fixture(params=KERNELS)
def guest(request, guests, tmp_path_factory):
    if request.param not in guests:
        guests[request.param] = Guest(*KERNELS[request.param], tmp_path_factory.mktemp("guest"))
        guests[request.param].answer()
        release = guests[request.param].run("uname -r").out
        assert release.startswith(request.param.split("-")[1] + ".")
    return guests[request.param]


def leaf_stacks(guest, path="a"):
    text = guest.run(f"sear export -f -i {path} -n --no-inline --format folded -o -").out
    found = re.findall(r"(?m)^\w+;(.*;leaf) (\d+)$", text)
    return collections.Counter({stack: int(count) for stack, count in found})


def assert_whole(found):
    assert found.total() >= 5 and all(re.fullmatch(WHOLE, stack) for stack in found), found


@pytest.fixture(scope="session", params=["arm64-6.1", "arm64-6.12"])
def exact_guest(request, tmp_path_factory):
    """Slower, but it counts instructions, and they are its clock: the host's load cannot show."""
    folder = tmp_path_factory.mktemp("guest")
    guest = Guest(*KERNELS[request.param], folder, "-icount", "shift=2,sleep=off")
    try:
        guest.answer()
        yield guest
    finally:
        guest.close()


def test_counters_take_turns(exact_guest):
    text = exact_guest.run(f"sear stat -x, -e {','.join(['cycles'] * 12)} timed 300").err
    rows = [line.split(",") for line in text.splitlines()]
    counts = [int(row[0]) for row in rows]
    assert len(rows) == 12 and all(0 < float(row[4]) < 100 for row in rows)
    assert max(counts) < 1.2 * min(counts)


def test_bpf_reads_a_deep_stack(guest):
    """On arm64 the event is cycles, and the return addresses are signed."""
    said = guest.run(f"sear record -v -g {RATE} -o a timed 400 200").err
    assert "BPF" not in said and ("cpu-clock" not in said) == guest.is_arm
    assert_whole(leaf_stacks(guest))


def test_allocations(guest):
    guest.run("sear record --alloc=1 -o a allocators family")
    text = guest.run("sear export -f -i a -e live-bytes --format folded -o -").out
    assert re.search(r"(?m)^allocators;_start;.*;main;family;by_calloc 2000$", text)
    assert "is_freed" not in text


@WITH_PMU
def test_frame_pointers_reach_a_leafs_caller(guest):
    guest.run(f"sear record --call-graph fp {RATE} -o a linked 300")
    assert_whole(leaf_stacks(guest))


def test_debians_level_of_paranoia(guest):
    line, setting = f"su user -c 'sear record -N -g {RATE} -o u timed 300'", "perf_event_paranoid"
    guest.run(f"echo 3 >/proc/sys/kernel/{setting}")
    said = guest.run(line, status=1).err
    assert f"sysctl kernel.{setting}=2" in said and "CAP_SYS_ADMIN" in said
    guest.run(f"echo 2 >/proc/sys/kernel/{setting}; {line}")
    assert_whole(leaf_stacks(guest, "u"))


def test_a_kprobe_in_a_module(guest):
    guest.run("insmod /brd.ko* rd_nr=1 && sear probe brd_submit_bio")
    writer = "dd if=/dev/zero of=/dev/ram0 bs=4k count=3 oflag=direct"
    guest.run(f"sear record -g -e probe:brd_submit_bio -o a {writer}; sear probe -d '*'")
    text = guest.run("sear script -i a").out
    assert len(re.findall(r" brd_submit_bio\+\w+ \(\[brd\]\)", text)) == 3
    assert text.count(" submit_bio_wait+") == 3


@pytest.mark.parametrize("guest", ["arm64-6.1"], indirect=True)
def test_the_function_tracer(guest):
    words = "-g -e ftrace:function --filter 'ip == do_sys_openat2'"
    assert "no user frames" in guest.run(f"sear record {words} -o a cat /etc/passwd").err
    text = guest.run("sear script -i a").out
    assert re.search(r" do_sys_openat2 <-- \w+_sys_openat", text) and " el0_svc+" in text


def test_code_from_kcore(guest):
    guest.run("sear probe do_sys_openat2")
    guest.run("sear record -e probe:do_sys_openat2 -o a cat /etc/passwd; sear probe -d '*'")
    assert re.search(r" (bl|call) +\w+ <do_filp_open>", guest.run("sear annotate -i a --stdio").out)


TWO_RELEASES = pytest.mark.parametrize("guest", ["arm64-6.1", "arm64-6.12"], indirect=True)
TRACER_STATE = (
    "mkdir -p t; mount -t tracefs none t; (cd t; ls instances; cat current_tracer tracing_on "
    "set_ftrace_filter set_ftrace_pid set_graph_function max_graph_depth tracing_thresh "
    "trace_options) && umount t"
)


@TWO_RELEASES
def test_ftrace(guest):
    before, reader = guest.run(TRACER_STATE).out, "cmp /etc/passwd /etc/passwd"
    text = guest.run(f"sear ftrace -T do_sys_openat2 {reader}").out
    calls = len(re.findall(r" do_sys_openat2 <-\w+_sys_openat", text))
    assert calls == 2, text
    text = guest.run(f"sear ftrace -G do_sys_openat2 --graph-opts depth=2 {reader}").out
    # A call that moves to another CPU takes two lines.
    assert text.count("|  do_sys_openat2() {") == text.count("|    do_filp_open()") == calls, text
    text = guest.run(f"sear ftrace latency -T do_sys_openat2 {reader}").out
    assert sum(map(int, re.findall(r"s \| +(\d+) \|", text))) == calls, text
    assert guest.run(TRACER_STATE).out == before


@TWO_RELEASES
def test_ftrace_leaves_nothing_when_it_is_killed(guest):
    before = guest.run(TRACER_STATE).out
    guest.run("sear ftrace -G do_sys_openat2 sh -c 'kill -9 $PPID'", status=None)
    wait_until(lambda: guest.run(TRACER_STATE).out == before)


ON_X86 = pytest.mark.parametrize("guest", ["amd64-6.1"], indirect=True)


@ON_X86
def test_counts_by_cgroup_are_the_same_through_bpf(guest):
    top = "/sys/fs/cgroup"
    guest.run(f"mount -t cgroup2 none {top}; echo +pids >{top}/cgroup.subtree_control")
    guest.run(f"mkdir -p {top}/a/inner {top}/b")
    work = f"echo 0 >{top}/a/inner/cgroup.procs; (:); (:); echo 0 >{top}/b/cgroup.procs; (:); :"
    for option in "", "--bpf-counters":
        words = f"-x, -a {option} --for-each-cgroup a,b -e sched:sched_process_exit"
        text = guest.run(f"sear stat {words} sh -c '{work}'").err
        assert re.findall(r"(?m)^(\d+),,[^,]+,(\w+),", text) == [("2", "a"), ("2", "b")]


@ON_X86
def test_counts_while_a_bpf_program_runs(guest):
    """It is the recorder's, which runs at each sample and cannot be switched out."""
    found = "$(grep -hs prog_id /proc/$PPID/fdinfo/* | cut -f2 | head -1)"
    inner = f"sear stat -x, -b {found} -e task-clock,context-switches timed 300"
    text = guest.run(f"sear record -q -g {RATE} -o a sh -c '{inner}'").err
    time, switches = (float(line.split(",")[0]) for line in text.splitlines())
    assert time > 0 and switches == 0


@ON_X86
def test_a_recording_with_the_kernels_code(guest):
    guest.run("sear probe do_sys_openat2")
    guest.run("sear record --kcore -e probe:do_sys_openat2 -o k cat /init; sear probe -d '*'")
    assert guest.run("ls k/kcore_dir").out.split() == ["kallsyms", "kcore", "modules"]
    text = guest.run("mount --bind /dev/null /proc/kcore; sear annotate -i k --stdio").out
    guest.run("umount /proc/kcore; rm -r k")
    assert re.search(r" call +\w+ <do_filp_open>", text)


@pytest.mark.parametrize("command", ["record -F 20 -o a", "stat -e cpu-clock"])
def test_a_cpu_that_comes_online(guest, command):
    warning = "CPU 1 came online during the run"
    guest.run(f"echo 0 >{CPU1}")
    assert warning not in guest.run(f"sear {command} -a true").err
    assert warning in guest.run(f"sear {command} -a sh -c 'echo 1 >{CPU1}; echo 0 >{CPU1}'").err
    assert warning in guest.run(f"sear {command} -a sh -c 'echo 1 >{CPU1}'").err
    assert warning in guest.run(f"sear {command} -a sh -c 'echo 0 >{CPU1}; echo 1 >{CPU1}'").err


def test_a_loop_of_known_length(exact_guest):
    assert re.search(r"known length +: Ok", exact_guest.run("sear test", status=None).out)
