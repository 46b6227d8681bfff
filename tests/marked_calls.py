"""A recording of requests.cpp with marked calls of known lengths."""
from generator import BLOCKED, CONTEXT_USER, Event, Recording
from named_stacks import MS
from support import addresses

UPDATE, SPAN_NAME, SPANS = 78, 0x4D0000000000004D, 0x4300000000000043


def write_calls(program):
    """Ten calls run for 1 ms in jumps_on; the last then waits for 40 ms in lookup."""
    at = addresses(program)
    event = Event("wall-clock", "IP TID TIME ID PERIOD CALLCHAIN")
    recording, calls = Recording(event).load(program), []

    def add(name, end, period, **more):
        chain = [CONTEXT_USER, at[name] + 1, at["handle"] + 1]
        recording.sample(chain[1], end, period=period, chain=chain, **more)

    for start in range(1000 * MS, 1100 * MS, 10 * MS):
        add("jumps_on", start + MS // 2, MS)
        add("naps", start + MS // 2, MS, tid=2)
        calls += [start, start + MS, 1 << 32 | 1]
    add("lookup", 1131 * MS, 40 * MS, state=BLOCKED)
    calls[-2] = 1131 * MS
    recording.add(UPDATE, recording.words([SPAN_NAME, 0]) + b"handle\0\0")
    recording.add(UPDATE, recording.words([SPANS, 0, *calls]))
    recording.write()
