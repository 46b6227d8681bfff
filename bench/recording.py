"""What stacks cost while recording, and what is lost beside a crowd of threads."""
import os
import re
import shutil
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import side_by_side
from timing import run_once

HERE = Path(__file__).resolve().parent
# The middle one is as deep as perf's dwarf mode gets whole.
DEPTHS = {"shallow": 5, "middle": 30, "deep": 200}
ROUNDS = 3
WORKLOAD_ROUNDS = 15
SETTLING_SECONDS, STEADY_SECONDS = 0.7, 2.0
NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]


def build_busy() -> None:
    run_once(["gcc", "-O2", "-g", "-pthread", str(HERE / "busy.c"), "-o", "busy"])


def cpu_seconds(pid: int) -> float:
    """Of all its threads. The kernel makes a process's clock from its id."""
    return time.clock_gettime(~pid << 3 | 2)


def spent_by(tool: list[str], depth: int, seconds: float) -> tuple[float, float]:
    """A recorder's CPU time until it has settled, and from then on to its exit after so long."""
    # It would else have to delete the large file of the run before.
    for path in Path().glob("cost-*.data*"):
        path.unlink()
    process = side_by_side.start(tool, ["./busy", "1", str(depth), "1000000"])
    time.sleep(SETTLING_SECONDS)
    start = cpu_seconds(process.pid)
    time.sleep(seconds)
    process.terminate()
    os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
    rest = cpu_seconds(process.pid) - start
    process.wait()
    return start, rest


def recorder_cost(tool: list[str], depth: int) -> float:
    """For each further second. That includes what perf spends on reading its file at the end."""
    long, short = (
        statistics.median(spent_by(tool, depth, seconds)[1] for _ in range(ROUNDS))
        for seconds in (STEADY_SECONDS, 0)
    )
    return (long - short) / STEADY_SECONDS


def added_cost(tools: dict[str, list[str]], depth: int) -> dict[str, tuple[float, float]]:
    """To the workload and in the recorder, as shares of the workload's CPU time. A recorder also
    spends by the clock, so its time is from runs of its own."""
    workload = ["./busy", "1", str(depth), "400"]
    *others, hog = tools.values()
    # The last one copies so much that it would empty the others' caches.
    beside = side_by_side.relative(others, workload, WORKLOAD_ROUNDS)
    beside += side_by_side.relative([hog], workload, ROUNDS)
    return {
        name: (slowed.workload - 1, recorder_cost(tool, depth) * slowed.workload)
        for (name, tool), slowed in zip(tools.items(), beside)
    }


def stack_cost(sear: str) -> None:
    print("\nCPU time that is added to the workload + spent in the recorder. What sear's stacks")
    print("add to plain sampling, as a share of what those of perf's dwarf mode add (50%)")
    build_busy()
    perf, own = ["perf", "record", "-N", "--no-bpf-event"], [sear, "record", "-N"]
    ways = {
        "perf": perf,
        "perf -g": [*perf, "-g"],
        "perf dwarf": [*perf, "--call-graph", "dwarf"],
        "sear": own,
        "sear -g": [*own, "-g"],
        "perf dwarf,65528": [*perf, "--call-graph", "dwarf,65528"],
    }
    for name in "perf dwarf", "sear -g":
        idle = [*ways[name], "-F", "1", "-o", "cost-0.data"]
        start = statistics.median(spent_by(idle, 1, 0)[0] for _ in range(ROUNDS))
        print(f"{name} starts with {start * 1000:.0f} ms")
    for rate in 1000, 10000:
        for kind, depth in DEPTHS.items():
            tools = {
                name: [*words, "-e", "cpu-clock:u", "-F", str(rate), "-o", f"cost-{index}.data"]
                for index, (name, words) in enumerate(ways.items())
            }
            costs = added_cost(tools, depth)
            added = {name: sum(cost) - sum(costs[name.split()[0]]) for name, cost in costs.items()}
            shares = (added["sear -g"] / added[name] for name in ("perf dwarf", "perf dwarf,65528"))
            cells = ("{} {:.2%} + {:.2%}".format(name, *cost) for name, cost in costs.items())
            print(f"{rate} Hz, {kind}: " + "{:.0%}, and {:.0%} of whole stacks".format(*shares))
            print("  " + ", ".join(cells), flush=True)


def crowd_line(user: list[str], folder: str, rate: int, depth: int) -> str:
    def sear(*words: str) -> subprocess.CompletedProcess[str]:
        line = [*user, "env", f"HOME={folder}", "./sear", *words]
        return subprocess.run(line, cwd=folder, capture_output=True, check=True, text=True)

    options = ["-o", "perf.data", "-N", "-g", "-e", "cpu-clock:u", "-F", str(rate)]
    done = sear("record", *options, "./busy", "200", str(depth), "6000")
    report = sear("report", "--no-children", "-g", "none", "-s", "sym").stdout
    Path(folder, "perf.data").unlink()
    lost = re.findall(r"\(([\d.]+%)\) were lost", done.stderr) or ["none"]
    kept = re.findall(r"kept (\d+) of about (\d+)", done.stderr) or [("1", "1")]
    weight = int(re.findall(r"Event count.* (\d+)", report)[0]) / 1e9 / float(done.stdout)
    most = re.findall(r"(\S+%) +\[\.\] most", report)[0]
    return (
        f"{lost[0]} lost, {int(kept[0][0]) / int(kept[0][1]):.0%} kept, which weigh {weight:.1%}"
        f" of the CPU time; most() has {most}"
    )


def loss(sear: str) -> None:
    print("\n200 busy threads under -g (under 1% lost; most() has 75%)")
    build_busy()
    users: dict[str, list[str]] = {"user": []} if os.geteuid() else {"user": NOBODY, "root": []}
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        shutil.copy(sear, folder)
        shutil.copy("busy", folder)
        for name, user in users.items():
            for rate, kind in ((1000, "shallow"), (1000, "deep"), (4000, "deep")):
                line = crowd_line(user, folder, rate, DEPTHS[kind])
                print(f"{name}, {rate} Hz, {kind:7}: {line}", flush=True)
