"""Recordings whose stacks are given by the names of their functions."""
from pathlib import Path

from generator import CONTEXT_USER, KERNEL_BASE, RUNNING, Event, Recording
from support import addresses, run

MS = 10**6
FIELDS = "IP TID TIME PERIOD CALLCHAIN"


def program_with(names, output="program"):
    """An executable that has a function of each name."""
    lines = [f'.type "{name}", @function\n"{name}": .fill 16\n.size "{name}", 16' for name in names]
    Path("names.s").write_text(".text\n" + "\n".join(lines) + "\n")
    run("gcc", "-nostdlib", "-static", "-Wl,-e,0", "names.s", "-o", output)
    return Path(output).resolve()


class Stacks:
    """Each thread's samples follow each other in time."""

    def __init__(self, program, event="cpu-clock", **more):
        self.program, self.at, self.times = program, addresses(program), {}
        self.recording = Recording(Event(event, FIELDS, **more)).load(program)

    def thread(self, tid, name, pid=1):
        self.recording.fork(pid, 1, tid=tid)
        self.recording.comm(pid, name, tid=tid)
        return self

    def add(self, stack, count=1, period=MS, tid=1, pid=1, state=RUNNING, gap=0):
        """The names are outermost first. "kernel" is an address there."""
        names = stack.split()[::-1] if isinstance(stack, str) else stack[::-1]
        user = [CONTEXT_USER, *(self.at[name] + 1 for name in names if name != "kernel")]
        chain = [2**64 - 128, KERNEL_BASE + 16] * (names[0] == "kernel") + user
        for _ in range(count):
            time = self.times[tid] = self.times.get(tid, MS) + period + gap
            self.recording.sample(chain[1], time, pid, tid, period, chain=chain, state=state)
        return self

    def write(self, path="perf.data"):
        self.recording.features[21] = self.recording.words([MS, max(self.times.values())])
        return self.recording.write(path)
