"""`trace -i`: the system calls in a recording."""
import platform
import re
import subprocess
from pathlib import Path

import pytest
from generator import Event, Recording
from support import SEAR, need, need_tracepoints, perf, record, run, sear

WORK = ["sh", "-c", "cat /no/such/file; true"]
MS = 1_000_000
# These numbers are the same on every architecture.
PIDFD_OPEN, CLOSE_RANGE, OPENAT2 = 434, 436, 437
# By name: the id, and each field with its size.
FORMATS = {
    "raw_syscalls:sys_enter": (1, [("long id", 8), ("unsigned long args[6]", 48)]),
    "raw_syscalls:sys_exit": (2, [("long id", 8), ("long ret", 8)]),
    "other:sys_enter": (3, [("long id", 8), ("unsigned long args[6]", 48)]),
}
ENTER, EXIT, OTHER = FORMATS


class Calls(Recording):
    def __init__(self, *names, arch=platform.machine(), fields="TID TIME PERIOD"):
        fields = f"IDENTIFIER {fields} RAW"
        events = [Event(name, fields, 2, FORMATS[name][0]) for name in names]
        super().__init__(*events, arch=arch)
        self.features[1] = b"\x17\x08\x44tracing0.6\0\0\x08" + self.pack("I", 4096)
        self.features[1] += b"header_page\0" + bytes(8) + b"header_event\0" + bytes(8)
        self.features[1] += self.pack("II", 0, len(FORMATS))
        self.features[1] += b"".join(map(self.format_of, FORMATS)) + bytes(8)

    def format_of(self, event):
        (system, name), (number, fields), offset = event.split(":"), FORMATS[event], 8
        text = f"name: {name}\nID: {number}\nformat:\n"
        text += "\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n\n"
        for field, size in fields:
            text += f"\tfield:{field};\toffset:{offset};\tsize:{size};\tsigned:1;\n"
            offset += size
        text += '\nprint fmt: "NR %ld", REC->id\n'
        return system.encode() + b"\0" + self.pack("IQ", 1, len(text)) + text.encode()

    def event(self, name, ms, tid, number, value=0):
        raw = self.pack("8x7q4x", number, value, *[0] * 5)
        for index, event in enumerate(self.events):
            if event.name == name:
                leading = self.pack("QiiQQ", 100 + index, tid // 10 * 10, tid, ms * MS, 1)
                self.add(9, leading + self.pack("I", len(raw)) + raw)


def three_threads(*names):
    made = Calls(*names)
    for pid, tid, name in (10, 10, "first"), (10, 11, "second"), (20, 20, "third"):
        made.comm(pid, name, tid=tid)
    made.event(EXIT, 100, 10, OPENAT2)
    made.event(EXIT, 105, 10, PIDFD_OPEN, 3)  # stored before its entry, as from another ring
    made.event(ENTER, 101, 10, PIDFD_OPEN)
    made.event(ENTER, 102, 11, CLOSE_RANGE)
    made.event(OTHER, 103, 11, OPENAT2)
    made.event(EXIT, 104, 11, CLOSE_RANGE, -9)
    made.event(ENTER, 106, 20, OPENAT2)  # its exit is lost
    made.event(ENTER, 107, 20, 5000)
    made.event(EXIT, 108, 20, -1, 7)
    made.event(ENTER, 109, 11, PIDFD_OPEN)
    made.write()


def calls_in(text):
    """The start, duration, thread, name and result of each."""
    line = r"^ *(\S+) \( *([\d.]*)(?: ms)?\): (\S+) (?:.*continued]: )?(\w+)\(.*= (-1 \w+|\S+)"
    return [" ".join(filter(None, parts)) for parts in re.findall(line, text, re.M)]


def traced(*words, **options):
    return sear("trace", "-i", "perf.data", *words, **options).err


LINES = [
    "? first/10 openat2 0",
    "2.000 2.000 second/11 close_range -1 EBADF",
    "1.000 4.000 first/10 pidfd_open 3",
    "6.000 third/20 openat2 ?",
    "7.000 1.000 third/20 syscall_5000 7",
    "9.000 second/11 pidfd_open ?",
]


@pytest.mark.parametrize(
    "names", [(ENTER, EXIT), (OTHER, EXIT, ENTER), (ENTER, EXIT, ENTER, EXIT, OTHER)]
)
def test_calls_are_paired_whatever_the_events_order(names):
    three_threads(*names)
    assert calls_in(traced()) == LINES


@pytest.mark.parametrize(
    "words, lines",
    [
        ("-e pidfd_open,CLOSE_r*", [1, 2, 5]),
        ("-e !pidfd_open", [0, 1, 3, 4]),
        ("-p 10", [0, 1, 2, 5]),
        ("-t 10", [0, 2]),
        ("--failure", [1]),
        ("--duration 2", [1, 2]),
        ("-s", []),
        ("-S", range(6)),
    ],
)
def test_options_choose_among_them(words, lines):
    three_threads(ENTER, EXIT)
    assert calls_in(traced(*words.split())) == [LINES[line] for line in lines]


def test_whole_times_and_sums():
    three_threads(ENTER, EXIT)
    assert calls_in(traced("-T", "--failure")) == ["102.000 2.000 second/11 close_range -1 EBADF"]
    assert not traced("-s", "-e", "pidfd_open,close_range", "-o", "log")
    sums = [" ".join(line.split()) for line in Path("log").read_text().splitlines()]
    assert [line for line in sums if re.search(r"\d%", line)] == [
        "first (10), 2 events, 40.0%",
        "pidfd_open 1 0 4.000 4.000 4.000 4.000 0.00%",
        "second (11), 3 events, 60.0%",
        "close_range 1 1 2.000 2.000 2.000 2.000 0.00%",
    ]


def test_the_sums_outlast_their_threads():
    made = Calls(ENTER, EXIT)
    for second, tid in enumerate([10, 20, 30, 10], 1):
        start = second * 10_000
        made.comm(tid, f"task{tid}", start * MS)
        made.event(ENTER, start, tid, PIDFD_OPEN)
        made.event(EXIT, start + 1, tid, PIDFD_OPEN)
        made.event(ENTER, start + 2, tid, CLOSE_RANGE)
        end = (start + 3) * MS
        made.add_with_id(4, made.pack("iiiiQ", tid, 1, tid, 1, end), 0, tid, tid, end)
    made.write()
    text = traced("-S")
    assert [call.split()[-2] for call in calls_in(text)] == ["pidfd_open", "close_range"] * 4
    assert re.findall(r"(task\d+) .*, (\d+) events", text) == [
        ("task20", "3"),
        ("task30", "3"),
        ("task10", "6"),
    ]


@pytest.mark.parametrize(
    "made, cause",
    [
        (Recording(), "has no raw_syscalls events. Record with `sear record -e 'raw_syscalls:*'"),
        (Calls(OTHER), "has no raw_syscalls events"),
        (Calls(ENTER), "has no raw_syscalls:sys_exit events"),
        (Calls(EXIT), "has no raw_syscalls:sys_enter events"),
        (Calls(ENTER, EXIT, fields="TID PERIOD"), "lack a thread or a time"),
        (Calls(ENTER, EXIT, arch="sparc64"), "was recorded on sparc64"),
    ],
)
def test_a_recording_that_cannot_give_the_calls_is_refused(made, cause):
    made.write()
    assert cause in traced("-o", "log", status=1)
    assert not Path("log").exists()


@pytest.mark.parametrize(
    "words, cause",
    [
        ("--no-inherit", "--no-inherit is for a running program"),
        ("-m 4M", "-m is for a running program"),
        ("true", "cannot also run 'true'"),
        ("-o ./perf.data", "would overwrite the recording"),
        ("-a", "--all-cpus"),
    ],
)
def test_what_cannot_go_with_a_recording_is_refused(words, cause):
    three_threads(ENTER, EXIT)
    assert cause in traced(*words.split(), status=129)
    assert calls_in(traced()) == LINES


@pytest.mark.parametrize(
    "recorder, words",
    [
        (perf, "trace record"),
        (perf, "record -e raw_syscalls:*"),
        (sear, "record -e raw_syscalls:*"),
    ],
)
def test_calls_and_sums_are_perfs(recorder, words):
    need_tracepoints()
    # One thread, since perf splits a call into two lines if another thread's come between.
    recorder(*words.split(), "-o", "perf.data", "--", "ls", "-d", ".")
    ours, theirs = (tool("trace", "-i", "perf.data", "-S", "-T").err for tool in (sear, perf))
    assert calls_in(ours) == calls_in(theirs) and len(calls_in(ours)) > 20

    def sums(text):
        return sorted(re.findall(r"^   (\w+ +\d+ +\d+) ", text, re.M))

    # perf counts the exec, whose entry is not there, as a call that took no time.
    assert sums(ours) == [row for row in sums(theirs) if not row.startswith("execve")]


@pytest.mark.parametrize("rate", ["-F 99", "-c 10 --no-period"])
def test_a_sample_of_the_calls_is_not_paired(rate):
    need_tracepoints()
    record("-e", "raw_syscalls:*", *rate.split(), "true")
    assert "without -F or -c" in traced(status=1)


@pytest.mark.parametrize("recorder", [SEAR, "perf"])
def test_from_a_pipe_and_beside_other_events(recorder):
    need_tracepoints()
    need(recorder)
    events = "cpu-clock,raw_syscalls:sys_exit,syscalls:sys_enter_openat,raw_syscalls:sys_enter"
    words = [recorder, "record", "-q", "-e", events, "-o", "-", *WORK]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as source:
        text = sear("trace", "-i", "-", "--failure", stdin=source.stdout).err
    # Older kernels do not copy the path, and so a live trace has none either.
    gives_path = '"/no/such/file"' in sear("trace", "-e", "openat", *WORK).err
    path = '"/no/such/file"' if gives_path else r"0x\w+"
    assert re.search(rf"cat/\d+ openat\(dfd: CWD, filename: {path}, flags: RDONLY\) += -1 EN", text)


def test_the_calls_of_a_32_bit_process_have_their_own_names():
    need_tracepoints()
    need("as", "ld")
    if platform.machine() != "x86_64":
        pytest.skip("the program is for x86-64")
    # getpid and exit, whose numbers mean writev and write to a 64-bit process.
    Path("old.s").write_text("mov $20, %eax; int $0x80; mov $1, %eax; mov $0, %ebx; int $0x80\n")
    run("as", "--32", "-o", "old.o", "old.s")
    run("ld", "-m", "elf_i386", "-o", "old", "old.o")
    try:
        run("./old")
    except OSError:
        pytest.skip("this kernel runs no 32-bit programs")
    record("-e", "raw_syscalls:*", "sh", "-c", "exec ./old")
    for text in traced(), sear("trace", "sh", "-c", "exec ./old").err:
        names = [call.split()[-2] for call in calls_in(text)]
        assert names[-2:] == ["getpid", "exit"] and "mmap" in names
    assert not calls_in(traced("-e", "writev"))
