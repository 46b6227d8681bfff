"""How sear holds up: crowds of processes and threads, and being killed."""
import os
import random
import re
import signal
import subprocess
import time
from pathlib import Path

CALLS = 20


def output(*words: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(words, stdin=subprocess.DEVNULL, capture_output=True, text=True)


def crowds(sear: str) -> None:
    print("\nA known number of events, with -g: each is a sample, or is reported as lost")
    output("gcc", "-O2", "-pthread", str(Path(__file__).with_name("crowd.c")), "-o", "crowd")
    for kind, count in (("processes", 10000), ("threads", 2000)):
        event = ["-e", "syscalls:sys_enter_getppid", "-o", "crowd.data"]
        output(sear, "record", "-g", *event, "./crowd", kind, str(count), str(CALLS))
        report = output(sear, "report", "-i", "crowd.data", "-n", "-g", "none", "-s", "sym").stdout
        lost = int(re.findall(r"Total Lost Samples: (\d+)", report)[0])
        named = sum(map(int, re.findall(r"(\d+) +\[\.\] \w*getppid", report)))
        unreported = count * CALLS - named - lost
        print(
            f"{count:6} {kind:10} {named} samples with names, {lost} lost, {unreported} unreported"
        )


def kills(sear: str) -> None:
    print("\nA hundred recorders killed at random moments (every file readable)")
    chance, readable, by_perf, absent = random.Random(1), 0, 0, 0
    for turn in range(100):
        Path("killed.data").unlink(missing_ok=True)
        options = ("-g", "-g -z", "", "--call-graph dwarf")[turn % 4].split()
        line = [sear, "record", "-q", "-o", "killed.data", *options, "./inlined", "60"]
        with subprocess.Popen(line, stdout=subprocess.DEVNULL, start_new_session=True) as recorder:
            time.sleep(chance.uniform(0, 0.02) if turn % 5 == 0 else chance.uniform(0, 1))
            os.killpg(recorder.pid, signal.SIGKILL)
        if not Path("killed.data").exists():
            absent += 1
            continue
        readable += not output(sear, "report", "-i", "killed.data").returncode
        by_perf += not output("perf", "report", "-i", "killed.data", "--stats").returncode
    print(f"{absent} before there was a file; of the rest sear reads {readable} and perf {by_perf}")
