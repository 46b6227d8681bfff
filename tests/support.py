"""Runs sear and perf, and reads what they print."""
import collections
import contextlib
import fcntl
import os
import re
import shutil
import subprocess
import time
from pathlib import Path

import host
import pytest

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("SEAR_BUILD", ROOT / "build"))
SEAR = BUILD / "sear"
PROGRAMS = ROOT / "tests" / "programs"
CORPUS = Path(os.environ.get("SEAR_CORPUS", ROOT.parent / "shared" / "corpus"))
SANITIZED = "sanitized" in BUILD.name
# The kernel limits the rings of each user, so tests that run side by side cannot share one.
USER_ID = 40000 + os.getpid() % 20000
NOBODY = ["setpriv", f"--reuid={USER_ID}", f"--regid={USER_ID}", "--clear-groups"]
SANITIZER_EXIT = 99


def run(*words, status=0, **options):
    """Runs a command. `status` is the exit code that it must give, or None for any."""
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    options.setdefault("stdout", subprocess.PIPE)
    done = subprocess.run([str(w) for w in words], stderr=subprocess.PIPE, timeout=120, **options)
    done.out = (done.stdout or b"").decode(errors="replace")
    done.err = done.stderr.decode(errors="replace")
    assert done.returncode >= 0 and done.returncode != SANITIZER_EXIT, done.err
    assert status is None or done.returncode == status, done.err
    return done


def sear(*words, **options):
    return run(SEAR, *words, **options)


def need(*programs):
    for program in programs:
        if not shutil.which(program):
            pytest.skip(f"{program} is not installed")


def perf(*words, **options):
    need("perf")
    return run("perf", *words, **options)


def need_root():
    if os.geteuid():
        pytest.skip("this needs root")


def paranoia():
    return int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())


def need_sampling():
    if not host.can_sample():
        pytest.skip("this user cannot sample")


def need_tracepoints():
    need_root()
    need_sampling()
    if not host.has_tracepoints():
        pytest.skip("tracefs cannot be read")


def need_watchpoints():
    need_sampling()
    if not host.has_watchpoints():
        pytest.skip("this machine has no hardware watchpoints")


def need_no_sanitizers():
    if SANITIZED:
        pytest.skip("this needs a build without sanitizers")


def corpus_file(name):
    if not CORPUS.exists():
        pytest.skip(f"there is no corpus in {CORPUS}")
    return CORPUS / name


@contextlib.contextmanager
def scheduler_lock():
    """Keeps the tests that flood the scheduler apart from those that record all of its events."""
    with open(__file__) as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def record(*words, **options):
    """Records into perf.data, with the timer unless the words name an event."""
    need_sampling()
    event = [] if "-e" in words else ["-e", "cpu-clock"]
    return sear("record", "-o", "perf.data", *event, *words, **options)


COMPILED = {}


def compile_program(source, *flags, output=None, compiler="gcc"):
    """A program of tests/programs is compiled once, unless it reads or leaves other files."""
    source = PROGRAMS / source
    output = Path(output or source.stem).resolve()
    key = (compiler, source, *flags)
    if key in COMPILED:
        output.unlink(missing_ok=True)
        output.write_bytes(COMPILED[key])
        output.chmod(0o755)
        return output
    need(compiler)
    run(compiler, "-O2", "-g", "-pthread", f"-I{PROGRAMS}", source, "-o", output, *flags)
    plain = r"-(?!gsplit|[IL]|include)[^/.]*"
    if source.parent == PROGRAMS and all(re.fullmatch(plain, str(flag)) for flag in flags):
        COMPILED[key] = output.read_bytes()
    return output


def rows(report):
    """The cells of each row of a report, without its call graphs."""
    lines = (line for line in report.splitlines() if re.match(r" {1,6}\d+\.\d\d% ", line))
    return [tuple(re.split(r" {2,}", line.strip())) for line in lines]


def shares(*words):
    """The percentage of each row, by its keys."""
    report = sear("report", "--no-children", "-g", "none", *words).out
    return {" ".join(row[1:]): float(row[0].rstrip("%")) for row in rows(report)}


def stacks(*words):
    """How many samples have each stack: a tuple of function names, innermost first."""
    samples = sear("script", "-F", "ip,sym", *words).out.strip().split("\n\n")
    frames = ((line.split(None, 1)[1] for line in text.strip().splitlines()) for text in samples)
    return collections.Counter(map(tuple, frames))


def sample_count(*words):
    return int(re.search(r"SAMPLE events: +(\d+)", sear("report", "--stats", *words).out)[1])


def wait_until(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.01)


def sampling_error(samples):
    """Five standard deviations, at the most, of a share that so many samples give."""
    return 5 * 0.5 / samples**0.5


def task_fields(pid, tid=None):
    """The fields of a process's or a thread's stat file, from its state on."""
    path = Path(f"/proc/{pid}/task/{tid}/stat" if tid else f"/proc/{pid}/stat")
    return path.read_text().rpartition(")")[2].split()


def user_time(pid, tid=None):
    return int(task_fields(pid, tid)[11]) / os.sysconf("SC_CLK_TCK")


def wait_for_work(pid, seconds):
    """Waits until a process has had so much more CPU time."""
    wanted = user_time(pid) + seconds
    wait_until(lambda: user_time(pid) >= wanted)


def while_working(pid, seconds):
    """A command that lasts until a process has had so much more CPU time, however busy the
    machine is."""
    ticks = f"$(sed 's/.*)//' /proc/{pid}/stat | cut -d' ' -f13)"
    wanted = round(seconds * os.sysconf("SC_CLK_TCK"))
    script = f"end=$(({ticks} + {wanted})); while [ {ticks} -lt $end ]; do sleep 0.05; done"
    return ["sh", "-c", script]


def addresses(program):
    """The address of each of a program's symbols."""
    lines = (line.split() for line in run("nm", program).out.splitlines())
    return {words[2]: int(words[0], 16) for words in lines if len(words) == 3}


def instructions(program, function, *options, objdump="objdump"):
    """The address and text of each instruction of a function, as objdump has them."""
    words = [objdump, f"--disassemble={function}", "--no-show-raw-insn", *options, program]
    found = re.findall(r"^ +(\w+):\t(.*)", run(*words).out, re.M)
    return [(int(address, 16), " ".join(text.split())) for address, text in found]


def assert_whole(found, pattern, leaf="hot"):
    """At least 99% of the leaf's stacks are right, and the others are marked as cut. The leaf is
    the whole name: a function's stub in the PLT gets samples too."""
    found = {" ".join(stack): n for stack, n in found.items() if re.fullmatch(leaf, stack[0])}
    others = {stack: n for stack, n in found.items() if not re.fullmatch(pattern, stack)}
    assert sum(found.values()) >= 20
    assert all(stack.endswith(" [cut]") for stack in others), others
    assert sum(others.values()) <= sum(found.values()) / 100, others
