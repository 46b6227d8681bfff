"""Runs sear and perf side by side, checks that they agree, and prints ratios and peak memory.

usage: run.py SEAR DIRECTORY [WORD]...

The recordings are made in DIRECTORY once and then reused. With words, only the lines whose names
contain one of them are run. Every run starts from the recording: neither tool keeps results.
The soak runs only when it is named.
"""
import os
import re
import statistics
import struct
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import allocations
import keyboard
import fleet
import languages
import load
import noise
import reading
import recording
import soak
from timing import measure, run_once, text_of

HERE = Path(__file__).resolve().parent


# perf misnames PLT entries, and has no names for a vDSO that it has not cached.
MISNAMED = re.compile(r"@plt|\b_init\b|vdso")


def same_rows(ours: Path, theirs: Path) -> bool:
    def lines(path: Path) -> list[str]:
        kept = (line for line in path.read_text().splitlines() if not MISNAMED.search(line))
        return sorted(line.strip(" |") for line in kept if not line.startswith("#"))

    return lines(ours) == lines(theirs)


def same_lines(ours: Path, theirs: Path) -> bool:
    with open(ours) as first, open(theirs) as second:
        return all(a == b or MISNAMED.search(a) for a, b in zip(first, second, strict=True))


def same_frames(ours: Path, theirs: Path) -> bool:
    """Either tool may stop early, and perf may skip frames, or go astray in under 1% of stacks."""

    def agree(own: list[str], perfs: list[str]) -> bool:
        rest = iter(own)
        return own == perfs[: len(own)] or all(word in rest for word in perfs)

    def samples(path: Path) -> list[list[str]]:
        ends = ("ffffffffffffffff", "fffffffffffff000")
        texts = path.read_text().strip().split("\n\n")
        return [[word for word in text.split() if word not in ends] for text in texts]

    pairs = list(zip(samples(ours), samples(theirs), strict=True))
    return sum(agree(a, b) for a, b in pairs) >= 0.99 * len(pairs)


def same_instructions(ours: Path, theirs: Path) -> bool:
    """But for the names, since perf has those of PLT entries wrong."""
    with open(ours) as first, open(theirs) as second:
        pairs = zip(first, second, strict=True)
        agree = all(
            a == b or (a[:62], a.split(")")[-1]) == (b[:62], b.split(")")[-1]) for a, b in pairs
        )
    ours.unlink()
    theirs.unlink()
    return agree


def same_percentages(ours: Path, theirs: Path) -> bool:
    own, perfs = (re.findall(r"([\d.]+) : +(\w+): ", path.read_text()) for path in (ours, theirs))
    return bool(own) and own == perfs


Check = Callable[[Path, Path], bool]


@dataclass
class Work:
    line: str
    target: float
    check: Check | None
    reference: str = ""  # the line to check, where perf cannot finish the timed one or errs in it


SELF = "report --stdio --no-children -g none --max-stack 0 --no-inline -s comm,dso -i "
WORK = [
    Work("report --stdio -i flat.data", 12, same_rows),
    Work("report --stdio -i fp.data", 80, same_rows),
    Work("script -i flat.data", 8, same_lines),
    Work("script -i fp.data", 10, same_lines),
    Work("annotate --stdio -s f0_0 -i flat.data", 4, same_percentages),
    Work("diff flat.data flat.data", 10, same_rows),
    Work("sched -i sched.data latency", 10, None),
    Work("sched -i sched.data timehist", 10, same_lines),
    Work("sched -i sched.data map", 10, same_lines),
    Work("script --insn-trace=raw -i trace.data", 5, same_instructions),
    Work("record -o true.data true", 10, None),
    Work("stat true", 3, None),
    Work(
        "script -i dwarf.data", 25, same_frames, "script -F tid,time,ip --no-inline -i dwarf.data"
    ),
    Work("report --stdio -i dwarf.data", 25, same_rows, SELF + "dwarf.data"),
    Work(
        "script -i build.data", 50, same_frames, "script -F tid,time,ip --no-inline -i build.data"
    ),
    Work("report --stdio -i build.data", 50, same_rows, SELF + "build.data"),
    Work("report --stdio -s srcline -i flat.data", 100, None),
]


def compare(sear: str, work: Work) -> bool:
    words = work.line.split()
    theirs, ours = measure(["perf", *words]), measure([sear, *words])
    verdict = "-"
    if work.check:
        words = (work.reference or work.line).split()
        run_once([sear, *words], "ours.txt")
        run_once(["perf", *words], "theirs.txt")
        verdict = "yes" if work.check(Path("ours.txt"), Path("theirs.txt")) else "NO"
    ratio = theirs.seconds / ours.seconds
    print(
        f"{work.line:42} {'' if theirs.finished else '>':1}{theirs.seconds:6.3f} s"
        f" {theirs.megabytes:5.0f} MB {ours.seconds:7.3f} s {ours.megabytes:4.0f} MB"
        f" {ratio:6.0f}x {work.target:5.0f}x {verdict:>6}"
        f"{'' if ratio >= work.target else '  SLOW'}",
        flush=True,
    )
    return verdict != "NO"


def repeat_records(source: str, target: str, times: int) -> None:
    """Writes a recording whose samples are those of the source, so many times over."""
    data = Path(source).read_bytes()
    start, size = struct.unpack_from("=QQ", data, 40)
    samples, at = bytearray(), start
    while at < start + size:
        kind, length = struct.unpack_from("=I2xH", data, at)
        samples += data[at : at + length] if kind in (9, 68) else b""
        at += length
    head = bytearray(data[: start + size])
    struct.pack_into("=Q", head, 48, size + len(samples) * (times - 1))
    head[72:104] = bytes(32)
    with open(target, "wb") as file:
        file.writelines([head, *[samples] * (times - 1)])


def scaling(sear: str) -> None:
    print("\nTen times the samples (at most 11 times as long, in the same memory)")
    for name in ("flat.data", "fp.data"):
        repeat_records(name, "tenfold.data", 10)
        one, ten = (measure([sear, "report", "-i", path]) for path in (name, "tenfold.data"))
        print(
            f"report, {name:10} {ten.seconds / one.seconds:4.1f} times as long,"
            f" {one.megabytes:.0f} MB and {ten.megabytes:.0f} MB"
        )
    os.unlink("tenfold.data")


def large(sear: str) -> None:
    print("\nA recording of 5 GB (under 500 MB of heap)")
    repeat_records("fp.data", "large.data", 5 * 10**9 // os.path.getsize("fp.data") + 2)
    for command in ("report", "script"):
        cost = run_once([sear, command, "-i", "large.data"], memory=True)
        size = os.path.getsize("large.data") / 1e9
        print(f"{command} {size:.1f} GB in {cost.seconds:.1f} s, {cost.megabytes:.0f} MB at most")
    os.unlink("large.data")


PYTHON_WORK = """
import json, re, zlib
def fib(n): return n if n < 2 else fib(n - 1) + fib(n - 2)
for _ in range(25):
    text = json.dumps([{"a": i, "b": str(i)} for i in range(20000)], indent=1)
    fib(24), json.loads(text), sorted(re.findall(r"\\d+", text)), zlib.compress(text.encode())
"""
PROGRAMS = {
    "cc1plus": ["g++", "-O2", "-c", "inlined.cpp", "-o", os.devnull],
    "python3": ["/usr/bin/python3", "-c", PYTHON_WORK],
}


def recorders(sear: str) -> dict[str, list[str]]:
    common = ["record", "-q", "-e", "cpu-clock:u", "-F", "1000", "-o", "stacks.data"]
    return {
        "perf dwarf": ["perf", *common, "--no-bpf-event", "--call-graph", "dwarf"],
        "sear -g": [sear, *common, "-g"],
        "sear -g -z": [sear, *common, "-g", "-z"],
    }


def stacks(sear: str) -> None:
    print("\nStacks that reach libc's start code (99%), and bytes a sample (1,000; 100 with -z)")
    for name, program in PROGRAMS.items():
        for label, recorder in recorders(sear).items():
            run_once([*recorder, "--", *program])
            script = ["script", "-i", "stacks.data", "-F", "comm,ip,sym", "--no-inline"]
            samples = text_of([recorder[0], *script]).strip().split("\n\n")
            own = [sample for sample in samples if sample.startswith(name)]
            whole = sum("__libc_start" in sample for sample in own) / len(own)
            size = os.path.getsize("stacks.data") / len(samples)
            print(f"{name:8} {label:11} {whole:6.1%} {size:6.0f} B", flush=True)


def overhead(sear: str) -> None:
    print(
        "\nAt 1 kHz with every core busy (no loss, under 5% of a core, no slower than under perf)"
    )
    workload = f"for i in $(seq {len(os.sched_getaffinity(0))}); do ./inlined 60 & done; wait"
    timed = ["/usr/bin/time", "-f%e %U %S", "-otimes.txt", "sh", "-c", workload]
    ways: dict[str, list[str]] = {"alone": []}
    ways.update((label, [*words, "--"]) for label, words in recorders(sear).items())
    results: dict[str, list[tuple[float, float, int]]] = {label: [] for label in ways}
    for _ in range(5):
        for label, words in ways.items():
            cost = run_once([*words, *timed])
            seconds, user, system = map(float, Path("times.txt").read_text().split())
            report = text_of([sear, "report", "-i", "stacks.data", "-g", "none"]) if words else ""
            lost = sum(map(int, re.findall(r"Total Lost Samples: (\d+)", report)))
            results[label].append((seconds, (cost.cpu_seconds - user - system) / seconds, lost))
    for label, runs in results.items():
        seconds, share = (statistics.median(run[i] for run in runs) for i in (0, 1))
        details = f", recorder {share:.1%} of a core, {sum(run[2] for run in runs)} lost"
        print(f"{label:11} workload {seconds:.2f} s{details if ways[label] else ''}")


def depth(sear: str) -> None:
    print("\nMicroseconds that a sample takes from its thread, by the depth of its stack")
    run_once(["gcc", "-O2", str(HERE / "pauses.c"), "-o", "pauses"])
    for label, words in list(recorders(sear).items())[:2]:
        for kib in ("1", "100", "900"):
            runs = (float(text_of([*words, "./pauses", kib])) for _ in range(5))
            print(f"{label:11} {kib:>4} KiB {statistics.median(runs):6.1f}", flush=True)


def switches(sear: str) -> None:
    print("\nrecord --wall on two processes that do nothing but switch, on one CPU")
    workload = ["taskset", "-c", "0", "perf", "bench", "sched", "pipe", "-l", "200000"]
    ways: dict[str, list[str]] = {
        "alone": [],
        "--wall": [sear, "record", "--wall", "-o", "wall.data"],
    }
    for label, words in ways.items():
        texts = (text_of([*words, *workload]) for _ in range(5))
        trip = statistics.median(float(re.findall(r"(\S+) usecs/op", t)[0]) for t in texts)
        print(f"{label:7} {trip / 2:.2f} us a switch, {2e6 / trip:,.0f} a second")
    print(f"{os.path.getsize('wall.data') / 1e6:.1f} MB")


def browser(sear: str) -> None:
    print("\nThe browser on fp.data (first screen within twice the time of --stdio, keys in 50 ms)")
    text = measure([sear, "report", "--stdio", "-i", "fp.data"]).seconds
    runs = [keyboard.time_keys([sear, "report", "-i", "fp.data"]) for _ in range(5)]
    first, *keys = (statistics.median(times) for times in zip(*runs))
    print(f"first screen {first:.3f} s, {first / text:.1f} times that of --stdio")
    print(", ".join(f"{name} {key * 1000:.0f} ms" for (name, _), key in zip(keyboard.KEYS, keys)))


def summary(sear: str) -> None:
    print("\nThe summary, beside report --stdio")
    for name in ("fp.data", "dwarf.data", "build.data"):
        own, text = (measure([sear, command, "-i", name]) for command in ("summary", "report"))
        print(f"{name:10} {own.seconds:.3f} s, {own.seconds / text.seconds:.1f} times as long")


def page(sear: str) -> None:
    print("\nThe HTML report of fp.data (under 5 MB, usable within a second)")
    cost = run_once([sear, "export", "-i", "fp.data", "-o", "fp.html"])
    # The page draws before its script ends, so one more script can tell the time.
    timer = "<script>document.title = `ready ${performance.now()}`</script>"
    Path("timed.html").write_text(Path("fp.html").read_text() + timer)
    flags = ["--headless", "--disable-background-networking", "--window-size=1400,1000"]
    flags += [] if os.geteuid() else ["--no-sandbox"]
    shown = text_of(["chromium", *flags, "--dump-dom", Path("timed.html").resolve().as_uri()])
    ready = re.findall(r"<title>ready (\d+)", shown)[0]
    size = os.path.getsize("fp.html") / 1e6
    print(f"{size:.1f} MB, written in {cost.seconds:.2f} s, drawn {ready} ms after it is opened")


def types(sear: str) -> None:
    print("\nSamples on memory instructions that resolve to a type (80% in sear itself)")
    large = "".join(
        f"{sear} {command} -i {name}.data;"
        for command in ("report", "script")
        for name in ("flat", "fp", "dwarf")
    )
    small = f"for i in $(seq 30); do {sear} report -i build.data -g none --no-children; done"
    for label, binary, work in (
        ("sear, on large recordings", "sear", large),
        ("sear, on short runs", "sear", small),
        ("C++", "inlined", "./inlined 60"),
    ):
        options = ["-q", "-e", "cpu-clock:u", "-F", "10000", "-o", "types.data"]
        run_once([sear, "record", *options, "sh", "-c", work])
        text = text_of([sear, "annotate", "-i", "types.data", "--type-stat", "-d", binary])
        print(f"{label:26}", re.findall(r"ok \d+ \(([\d.]+%)", text)[0])


SECTIONS: list[Callable[[str], None]] = [
    reading.floor,
    reading.large_dwarf,
    reading.recursion,
    browser,
    summary,
    page,
    noise.verdicts,
    types,
    scaling,
    stacks,
    languages.languages,
    fleet.fleet,
    languages.py_spy,
    overhead,
    recording.stack_cost,
    recording.loss,
    depth,
    switches,
    large,
    allocations.allocations,
    load.crowds,
    load.kills,
]


def main() -> int:
    sear, directory = os.path.abspath(sys.argv[1]), os.path.abspath(sys.argv[2])
    if "soak" in sys.argv[3:]:
        os.makedirs(directory, exist_ok=True)
        os.chdir(directory)
        soak.soak(sear)
        if sys.argv[3:] == ["soak"]:
            return 0
    if not Path(directory, "complete").exists():
        subprocess.run([Path(__file__).with_name("make-recordings"), directory], check=True)
        Path(directory, "complete").touch()
    os.chdir(directory)
    os.environ.update(HOME=directory, DEBUGINFOD_URLS="")

    def chosen(name: str) -> bool:
        return not sys.argv[3:] or any(word in name for word in sys.argv[3:])

    print(f"{'':42} {'perf':>18} {'sear':>17} {'ratio':>7} {'goal':>6} {'agree':>6}")
    agreed = [compare(sear, work) for work in WORK if chosen(work.line)]
    for section in SECTIONS:
        if chosen(section.__name__):
            section(sear)
    return 0 if all(agreed) else 1


if __name__ == "__main__":
    sys.exit(main())
