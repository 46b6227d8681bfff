"""`record --alloc` beside heaptrack: what each costs, and whether they blame the same functions."""
import collections
import os
import re
import statistics
import subprocess
import time
from pathlib import Path

HERE = Path(__file__).resolve().parent
TOP = 5


def seconds(words: list[str]) -> float:
    start = time.perf_counter()
    subprocess.run(words, stdin=subprocess.DEVNULL, capture_output=True, check=True)
    return time.perf_counter() - start


def text_of(*words: str) -> str:
    return subprocess.run(words, capture_output=True, check=True, text=True).stdout


def call_shares(folded: str) -> dict[str, float]:
    """By the innermost function's name, without its arguments."""
    calls: collections.Counter[str] = collections.Counter()
    for stack, count in re.findall(r"(?m)^(.*?);? (\d+)$", folded):
        calls[re.split(r"[ (]", stack.split(";")[-1])[0]] += int(count)
    return {name: count / calls.total() for name, count in calls.most_common()}


def compare_allocators(sear: str) -> None:
    heaptrack = str(next(Path().glob("heaptrack.out.*")))
    text_of("heaptrack_print", heaptrack, "-F", "heaptrack.txt")
    theirs = call_shares(Path("heaptrack.txt").read_text())
    export = ["export", "-i", "alloc.data", "-e", "alloc-count", "--format", "folded", "-o", "-"]
    ours = call_shares(text_of(sear, *export))
    for name in list(theirs)[:TOP]:
        print(f"  {theirs[name]:6.1%} of calls in heaptrack, {ours.get(name, 0):6.1%}  {name}")


def allocations(sear: str) -> None:
    print("\nrecord --alloc (a compile under 5% slower; churn a fifth of heaptrack's cost or less)")
    text_of("gcc", "-O2", "-g", str(HERE / "allocator.c"), "-o", "allocator")
    # heaptrack follows no child, so this is the compiler proper.
    text_of("g++", "-E", str(HERE / "inlined.cpp"), "-o", "inlined.ii")
    compiler = text_of("g++", "-print-prog-name=cc1plus").strip()
    workloads = {
        "compile": [compiler, "-quiet", "-O2", "-g", "inlined.ii", "-o", os.devnull],
        "churn": ["./allocator"],
    }
    tools = {
        "alone": [],
        "sear": [sear, "record", "--alloc", "-o", "alloc.data"],
        "heaptrack": ["heaptrack", "-o", "heaptrack.out"],
    }
    for name, workload in workloads.items():
        rounds = [[seconds([*tool, *workload]) for tool in tools.values()] for _ in range(7)]
        alone, ours, theirs = (statistics.median(times) for times in zip(*rounds))
        print(
            f"{name:8} alone {alone:.2f} s, sear {ours / alone - 1:+.1%},"
            f" heaptrack {theirs / alone - 1:+.1%}",
            flush=True,
        )
        compare_allocators(sear)
