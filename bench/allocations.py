"""`record --alloc` beside heaptrack: what each costs, and whether they blame the same functions."""
import collections
import os
import re
import subprocess
from pathlib import Path

import side_by_side
from timing import seconds_of, text_of

HERE = Path(__file__).resolve().parent
TOP = 5
UNNAMED = "(functions without a symbol)"
ROUNDS = 5


def call_shares(folded: str) -> dict[str, float]:
    """By the innermost function's name, without its arguments and those of its templates."""
    calls: collections.Counter[str] = collections.Counter()
    for stack, count in re.findall(r"(?m)^(.*?);? (\d+)$", folded):
        name, nested = stack.split(";")[-1], 1
        while nested:
            name, nested = re.subn(r"<[^<>]*>", "", name)
        # A template's name comes after its return type.
        words = re.split(r"[(.\[]", name)[0].replace("operator ", "operator_").split()
        calls[words[-1] if words and not words[0].startswith("0x") else UNNAMED] += int(count)
    return {name: count / calls.total() for name, count in calls.most_common()}


def compare_allocators(sear: str, workload: list[str]) -> None:
    """Calls are mostly of small blocks, so their shares need more samples than those of bytes."""
    text_of([sear, "record", "--alloc=32K", "-o", "alloc.data", *workload])
    heaptrack = str(next(Path().glob("heaptrack.out.*")))
    text_of(["heaptrack_print", heaptrack, "-F", "heaptrack.txt"])
    theirs = call_shares(Path("heaptrack.txt").read_text())
    export = ["export", "-i", "alloc.data", "-e", "alloc-count", "--format", "folded", "-o", "-"]
    ours = call_shares(text_of([sear, *export]))
    for name in list(theirs)[:TOP]:
        print(f"  {theirs[name]:6.1%} of calls in heaptrack, {ours.get(name, 0):6.1%}  {name}")


def attached_cost(sear: str) -> None:
    """The probes cost the same for every call, so this is given as a time."""
    waiting = "kill -STOP $$; TIMEFORMAT=%R; time for ((i = 0; i < 50000; i++)); do :; done"
    times = []
    for attaches in False, True:
        with subprocess.Popen(["bash", "-c", waiting], stderr=subprocess.PIPE) as shell:
            os.waitid(os.P_PID, shell.pid, os.WSTOPPED)
            script = f"kill -CONT {shell.pid}; until grep -q zombie /proc/{shell.pid}/status"
            attach = [sear, "record", "--alloc=16K", "-o", "attached.data", "-p", str(shell.pid)]
            text_of([*attach * attaches, "sh", "-c", script + "; do sleep 0.1; done"])
            times.append(float(shell.communicate()[1]))
    export = ["export", "-i", "attached.data", "-e", "alloc-count", "--format", "folded", "-o", "-"]
    calls = sum(map(int, re.findall(r"(?m) (\d+)$", text_of([sear, *export]))))
    print(
        f"with -p, a block and its freeing take {(times[1] - times[0]) / calls * 1e6:.1f} us more"
    )


def allocations(sear: str) -> None:
    print("\nrecord --alloc (a compile under 5% slower; churn a fifth of heaptrack's cost or less)")
    text_of(["gcc", "-O2", "-g", str(HERE / "allocator.c"), "-o", "allocator"])
    workloads = {
        # heaptrack follows no child, and clang compiles in one process.
        "compile": ["clang++", "-O2", "-c", str(HERE / "inlined.cpp"), "-o", os.devnull],
        "churn": ["./allocator"],
    }
    recorder = [sear, "record", "--alloc", "-o", "alloc.data"]
    for name, workload in workloads.items():
        (ours,) = side_by_side.relative([recorder], workload, ROUNDS)
        alone = seconds_of(workload)
        theirs = seconds_of(["heaptrack", "-o", "heaptrack.out", *workload])
        print(
            f"{name:8} alone {alone:.2f} s, sear {ours.workload - 1:+.1%}"
            f" and {ours.tool:.1%} in the recorder,"
            f" heaptrack {theirs / alone - 1:+.1%}",
            flush=True,
        )
        compare_allocators(sear, workload)
    if not os.geteuid():
        attached_cost(sear)
