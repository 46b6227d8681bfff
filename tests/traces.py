"""Single-steps a program, and writes its path as a recording of Intel PT.

usage: traces.py STEPPER PROGRAM OUTPUT INSTRUCTIONS
"""
import struct
import subprocess
import sys

from generator import USER, Event, Recording

PSB, PSB_END, OVERFLOW = b"\x02\x82" * 8, b"\x02\x23", b"\x02\xf3"
TIP, ENABLE, DISABLE, FUP = 0x0D, 0x11, 0x01, 0x1D
TSC_BIT, NO_COMPRESSION_BIT, PT_TYPE = 0x400, 0x800, 8


def classify(code):
    """The kind of the instruction that these bytes start with, and its size if it is a branch."""
    body = code.lstrip(bytes([0x2E, 0x3E, 0x66, 0x67, 0xF2, 0xF3, *range(0x40, 0x50)])) + bytes(2)
    prefixes, first, second = len(code) + 2 - len(body), body[0], body[1]
    if first >> 4 == 7 or 0xE0 <= first <= 0xE3:
        return "branch", prefixes + 2
    if first == 0x0F and second >> 4 == 8:
        return "branch", prefixes + 6
    if first == 0xFF and second >> 3 & 7 in (2, 4):
        return "indirect call" if second >> 3 & 7 == 2 else "indirect", 0
    if body[:2] == b"\x0f\x05":
        return "syscall", 0
    return {0xE8: "call", 0xC3: "return", 0xC2: "return"}.get(first, "plain"), 0


class Run:
    """The instructions that a program ran, as (address, kind, size), and its code's mappings."""

    def __init__(self, stepper, program, *launcher):
        words = [*launcher, stepper, program]
        done = subprocess.run(words, capture_output=True, text=True, check=True, env={})
        self.steps, self.mappings, kinds = [], [], {}
        for line in done.stdout.splitlines():
            if line not in kinds:
                address, code = line.split()
                kinds[line] = (int(address, 16), *classify(bytes.fromhex(code)))
            # An instruction with a rep prefix is stepped once for each round.
            if not self.steps or self.steps[-1] is not kinds[line]:
                self.steps.append(kinds[line])
        for span, rights, offset, _, _, *path in map(str.split, done.stderr.splitlines()):
            start, end = (int(word, 16) for word in span.split("-"))
            if "x" in rights and path and path[0].startswith("/"):
                self.mappings.append((start, end - start, path[0], int(offset, 16)))
        self.addresses = [step[0] for step in self.steps]


class Encoder:
    """What the hardware writes for a path. One tick of its clock is one nanosecond."""

    def __init__(self, time=0, compress=True, sync_every=4096):
        self.data, self.bits, self.last_ip, self.depth = bytearray(), [], 0, 0
        self.time, self.compress, self.sync_every, self.synced_at = time, compress, sync_every, 0

    def add(self, packet):
        if self.bits:
            self.data.append(int("1" + "".join(self.bits) + "0", 2))
            self.bits = []
        self.data += packet

    def taken(self, taken):
        self.bits.append("01"[taken])
        if len(self.bits) == 6:
            self.add(b"")

    def ip(self, kind, address):
        if address is None:
            return self.add(bytes([kind]))
        form, size = next(
            (form, size)
            for form, size in ((1, 2), (2, 4), (3, 6))
            if size == 6 or (self.last_ip and address >> 8 * size == self.last_ip >> 8 * size)
        )
        self.add(bytes([form << 5 | kind]) + address.to_bytes(8, "little")[:size])
        self.last_ip = address

    def clock(self):
        if self.time:
            self.add(b"\x19" + self.time.to_bytes(7, "little"))

    def sync(self, address=None):
        self.add(PSB)
        self.last_ip, self.depth, self.synced_at = 0, 0, len(self.data)
        self.clock()
        self.add(b"\x02\x03\x1e\x00\x99\x01")
        if address:
            self.ip(FUP, address)
        self.add(PSB_END)

    def run(self, steps, after=None, interrupts=()):
        """Enables tracing at the first step. An interrupt comes before `after`, if that is set."""
        self.ip(ENABLE, steps[0][0])
        for index, (address, kind, size) in enumerate(steps):
            target = steps[index + 1][0] if index + 1 < len(steps) else after
            self.time += bool(self.time)
            if index in interrupts:
                self.ip(FUP, address)
                self.ip(DISABLE, None)
                self.clock()
                self.ip(ENABLE, address)
            self.step(kind, address + size, target)
            if kind == "indirect" and len(self.data) - self.synced_at > self.sync_every:
                self.sync(target)
        if after:
            self.ip(FUP, after)
            self.ip(DISABLE, None)
        return self

    def step(self, kind, following, target):
        if kind == "branch":
            self.taken(target != following)
        elif kind == "syscall":
            self.ip(DISABLE, None)
            self.clock()
            if target:
                self.ip(ENABLE, target)
        elif kind == "return" and self.compress and self.depth:
            self.depth -= 1
            self.taken(True)
        elif kind in ("return", "indirect", "indirect call"):
            self.ip(TIP, target)
        self.depth = min(self.depth + (kind in ("call", "indirect call")), 64)


def encode(steps, **options):
    encoder = Encoder(**options)
    encoder.sync()
    return bytes(encoder.run(steps).data)


class Traced(Recording):
    """By CPU and with times, or by thread and without."""

    def __init__(self, by_cpu=True, compress=True, snapshots=False, kind=1, more_config=0):
        config = 0x2001 | more_config | TSC_BIT * by_cpu | NO_COMPRESSION_BIT * (not compress)
        fields = "IP TID IDENTIFIER" + " TIME CPU" * by_cpu
        super().__init__(
            Event("intel_pt//u", fields, PT_TYPE, config, exclude_kernel=1),
            Event("dummy:u", fields, config=9, exclude_kernel=1, context_switch=1),
        )
        self.features[7] = self.pack("II", 4, 4)
        self.by_cpu, self.written = by_cpu, {}
        facts = [PT_TYPE, 0, 1, 0, 1, TSC_BIT, NO_COMPRESSION_BIT, 3 * by_cpu, snapshots, by_cpu]
        facts += [0x200, 0x3C000, 0, 0, 2, 25, 0]
        self.add(70, self.pack("II", kind, 0) + self.words(facts))

    def start(self, run, pid=1, name="traced", without=None):
        self.comm(pid, name)
        for start, length, path, offset in run.mappings:
            self.mmap(pid, start, length, "/gone" if without and without in path else path, offset)
        return self

    def enter(self, pid, time, cpu=0, previous=0):
        self.add_with_id(15, self.pack("ii", previous, previous), USER, pid, pid, time, cpu)

    def trace(self, data, cpu=0, tid=1, skip=0):
        queue = cpu if self.by_cpu else tid - 1
        offset = self.written.get(queue, 0) + skip
        self.written[queue] = offset + len(data)
        data += bytes(-len(data) % 8)
        place = (queue, -1, cpu) if self.by_cpu else (queue, tid, -1)
        self.add(71, struct.pack("<QQQiiii", len(data), offset, 1 << 40, *place, 0))
        self.records[-1] += data
        return self


def main(stepper, program, output, instructions):
    run = Run(stepper, program)
    recording, encoder = Traced().start(run), Encoder(10**9)
    recording.enter(1, 1000)
    for _ in range(-(-int(instructions) // len(run.steps))):
        encoder.sync()
        encoder.run(run.steps)
    recording.trace(bytes(encoder.data)).write(output)


if __name__ == "__main__":
    main(*sys.argv[1:])
