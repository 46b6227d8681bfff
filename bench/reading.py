"""Reading, beside the least that it could cost; and large programs and deep stacks."""
import os
import shutil
import sys
from pathlib import Path

from timing import in_turns, measure, run_once, text_of

HERE = Path(__file__).resolve().parent
TOOLS = HERE.parent / "tools"
ROUNDS = 7
FLOOR_GOALS = {
    "report --stdio -i flat.data": 4,
    "report --stdio -i fp.data": 6,
    "script -i flat.data": 12,
    "script -i fp.data": 7,
}
FIREFOX, PAGE = "export -i fp.data -o made.json", "export -i fp.data -o made.html"


def serial_share(sear: str, line: str) -> float:
    """The share of the elapsed time in which only one thread wants to run."""
    recorder = [sear, "record", "-N", "-e", "dummy", "--switch-events", "-o", "serial.data"]
    run_once([*recorder, sear, *line.split()])
    script = [sear, "script", "-i", "serial.data", "-F", "tid,time", "--ns"]
    running: set[str] = set()
    alone = whole = last = 0.0
    for event in text_of([*script, "--show-switch-events", "--show-task-events"]).splitlines():
        tid, time, kind, *rest = event.split()
        now = float(time.rstrip(":"))
        if not now:
            continue
        whole += now - last if last else 0
        alone += now - last if last and len(running) <= 1 else 0
        last = now
        if kind.startswith("PERF_RECORD_FORK"):
            running.add(kind.split(":")[1].rstrip(")"))
        elif kind.startswith("PERF_RECORD_EXIT") or rest == ["OUT"]:
            running.discard(tid)
        else:
            running.add(tid)
    return alone / whole


def floor(sear: str) -> None:
    print("\nBeside one thread that maps the file and hashes its samples, and beside samply")
    run_once(["gcc", "-O2", str(HERE / "floor.c"), "-o", "floor"])
    samply = text_of([sys.executable, str(TOOLS / "fetch_runtime.py"), "samply"]).strip()
    lines = {name: ["./floor", name] for name in ("flat.data", "fp.data")}
    lines |= {line: [sear, *line.split()] for line in (*FLOOR_GOALS, FIREFOX, PAGE)}
    lines["samply"] = [f"{samply}/bin/samply", "import", "fp.data", "-s", "-o", "made.json"]
    took = in_turns(lines, ROUNDS, "made.")
    verdicts = {
        line: f"{took[line] / took[line.split()[-1]]:4.1f} times the floor ({goal})"
        for line, goal in FLOOR_GOALS.items()
    }
    verdicts[FIREFOX] = f"{took['samply'] / took[FIREFOX]:4.1f} times as fast as samply (8)"
    verdicts[PAGE] = f"{took[PAGE] / took['report --stdio -i fp.data']:4.1f} times report's (1.5)"
    for name, seconds in took.items():
        more = f", {verdicts[name]}, {serial_share(sear, name):.0%} serial" if " " in name else ""
        print(f"{name:32} {seconds * 1000:6.1f} ms{more}", flush=True)


def large_dwarf(sear: str) -> None:
    print("\nceph-osd, with 620 MB of compressed DWARF (the first screen in 1 s and 500 MB)")
    architecture = text_of(["dpkg", "--print-architecture"]).strip()
    root = text_of([sys.executable, str(TOOLS / "fetch_debian.py"), architecture, "ceph"]).strip()
    shutil.rmtree("osd", ignore_errors=True)
    os.mkdir("osd")
    libraries = ":".join(map(str, Path(root).glob("**/lib/*-linux-gnu")))
    server = [f"{root}/usr/bin/ceph-osd", "-c", os.devnull, "--no-mon-config", "-i", "0", "--mkfs"]
    server += ["--osd-data=osd", "--log-file=", "--bluestore-block-size=1G", "--admin-socket="]
    server += ["--fsid=11111111-1111-1111-1111-111111111111"]
    recorder = [sear, "record", "-N", "-g", "-F", "4000", "-o", "osd.data"]
    run_once([*recorder, "env", f"LD_LIBRARY_PATH={libraries}", *server])
    shutil.rmtree("osd")
    assert "(inlined)" in text_of([sear, "script", "-i", "osd.data", "--dsos", "ceph-osd"])
    for command in ("report", "summary"):
        cost = measure([sear, command, "-i", "osd.data"])
        print(f"{command:8} {cost.seconds:.2f} s, {cost.megabytes:.0f} MB", flush=True)


def recursion(sear: str) -> None:
    print("\nreport --stdio on a recursion with samples at every depth")
    run_once(["gcc", "-O2", "-g", str(HERE / "recursion.c"), "-o", "recursion"])
    for depth in ("700", "7000"):
        run_once([sear, "record", "-g", "-o", "recursion.data", "./recursion", depth])
        words = [sear, "report", "--stdio", "-i", "recursion.data"]
        print(
            f"depth {depth:>4}: {os.path.getsize('recursion.data') / 1e6:5.1f} MB read,"
            f" {len(text_of(words)) / 1e6:.1f} MB printed, {measure(words).seconds:.2f} s"
        )
