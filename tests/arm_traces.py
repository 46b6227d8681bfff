"""Writes recordings of CoreSight and of Arm SPE. A program's path comes from QEMU."""
import re
import struct
import subprocess
from pathlib import Path

from generator import USER, Event, Recording

PMU_TYPE, BASE = 8, 0x400000
ETM4, ETE = 0x4040404040404040, 0x5050505050505050
# TRCIDR0, 1, 2 and 8, the authentication status, and for ETE the architecture.
REGISTERS = {
    ETM4: [0x28000EA1, 0x4100F403, 0x488, 0, 0xCC],
    ETE: [0x2801CEA1, 0x4100FFF0, 0xD0001088, 0, 0, 0x47705A13],
}
TRUNCATED, COLLISION, UNFRAMED = 1, 8, 0x100
SYSTEM_CALL, INTERRUPT = 2, 14


def classify(word):
    if word & 0x7C000000 == 0x14000000 or word & 0xFFFFF0FF == 0xD50330DF:
        return "always"
    if word & 0xFF000010 == 0x54000000 or word & 0x7C000000 == 0x34000000:
        return "conditional"
    if word & 0xFE000000 == 0xD6000000:
        return "indirect"
    return "svc" if word & 0xFFE0001F == 0xD4000001 else "plain"


def steps_of(program, *words):
    """The address and the kind of each instruction that a static program runs."""
    one_by_one = {"QEMU_SINGLESTEP": "1", "QEMU_ONE_INSN_PER_TB": "1"}
    command = ["/usr/bin/env", "qemu-aarch64", "-d", "exec,nochain", program, *words]
    log = subprocess.run(command, env=one_by_one, capture_output=True, text=True).stderr
    code = Path(program).read_bytes()
    path = [int(word, 16) for word in re.findall(r"(?m)^Trace .*?\[\w+/(\w+)/", log)]
    return [(at, classify(*struct.unpack_from("<I", code, at - BASE))) for at in path]


def address(value, header=0x9D):
    return bytes([header, value >> 2 & 0x7F, value >> 9 & 0x7F]) + struct.pack("<Q", value)[2:]


def exception(number, resumption):
    return bytes([0x06, number << 1 | 1]) + address(resumption)


SYNC, OVERFLOW = bytes(11) + b"\x80\x01\x01\x00", b"\x00\x05"


def etm(steps, after=None, tid=None, interrupts=(), sync=SYNC):
    """What a trace unit writes for user space. With `after`, an interrupt comes before that."""
    context = b"\xb0" + struct.pack("<I", tid) if tid else b"\x30"
    data, is_on = bytearray(sync), False
    for index, (at, kind) in enumerate(steps):
        target = steps[index + 1][0] if index + 1 < len(steps) else after
        if index in interrupts and is_on:
            data += exception(INTERRUPT, at)
        if index in interrupts or not is_on:
            data += b"\x04" + address(at, 0x85) + context + b"\x02\x7f" * bool(tid)
        is_on = kind != "svc"
        if kind == "svc":
            data += exception(SYSTEM_CALL, at + 4)
        elif kind != "plain":
            data.append(0xF6 | (kind != "conditional" or target != at + 4))
            data += address(target) if kind == "indirect" and target else b""
    return bytes(data + exception(INTERRUPT, after) if after and is_on else data)


def frames(data, trace_id):
    """Each names its source, and the last changes to the source that is nobody."""
    for at in range(0, len(data), 14):
        part, flags = data[at : at + 14], 0
        frame = bytearray([trace_id << 1 | 1, *part]).ljust(15, b"\0")
        for place in range(2, len(part) + 1, 2):
            flags |= (frame[place] & 1) << place // 2
            frame[place] &= 0xFE
        if len(part) % 2:
            frame[len(part) + 1] = 1
        elif len(part) < 14:
            frame[len(part) : len(part) + 2] = 1, part[-1]
            flags |= 1 << len(part) // 2
        yield bytes(frame) + bytes([flags])


def framed(data, trace_id=0x10):
    return b"".join(frames(data, trace_id))


class ArmTrace(Recording):
    """By CPU and with times, or by thread and without."""

    def __init__(self, name, config, by_cpu, fields=""):
        common = "IP TID IDENTIFIER" + " TIME CPU" * by_cpu
        super().__init__(
            Event(name, f"{common} {fields}", PMU_TYPE, config),
            Event("dummy:u", common, config=9, exclude_kernel=1, context_switch=1),
            arch="aarch64",
        )
        self.features[7] = self.pack("II", 4, 4)
        self.by_cpu, self.written, self.pieces = by_cpu, {}, []

    def enter(self, tid, time, cpu=0):
        self.add_with_id(14, b"", USER, tid, tid, time, cpu)

    def leave(self, tid, time, cpu=0):
        self.add_with_id(14, b"", USER | 1 << 13, tid, tid, time, cpu)

    def stretch(self, size, time=0, cpu=0, tid=1, flags=0):
        offset = self.written.get(cpu, 0)
        self.written[cpu] = offset + size
        self.add_with_id(11, self.words([offset, size, flags]), 0, tid, tid, time, cpu)
        return offset

    def piece(self, data, offset, cpu=0, tid=1):
        data += bytes(-len(data) % 8)
        place = (cpu, -1, cpu) if self.by_cpu else (0, tid, -1)
        self.pieces.append(sum(map(len, self.records)))
        self.add(71, struct.pack("<QQQiiii", len(data), offset, len(self.pieces), *place, 0))
        self.records[-1] += data
        return self

    def trace(self, data, time=0, cpu=0, tid=1, flags=0):
        return self.piece(data, self.stretch(len(data), time, cpu, tid, flags), cpu, tid)

    def file_bytes(self):
        places = [word for at in self.pieces for word in (self.data_offset() + at, 48)]
        self.features[18] = self.words([len(self.pieces), *places])
        return super().file_bytes()


class CoreSight(ArmTrace):
    def __init__(self, by_cpu=False, magic=ETM4, version=1):
        super().__init__("cs_etm//u", by_cpu * (1 << 14 | 1 << 28), by_cpu)
        facts = [version, PMU_TYPE << 32 | 2, 0]
        for cpu in 0, 1:
            values = [by_cpu * (1 << 6 | 1 << 11), 0x10 + 2 * cpu, *REGISTERS.get(magic, [])]
            facts += [magic, cpu, *[len(values)] * bool(version), *values]
        self.add(70, self.pack("II", 3, 0) + self.words(facts))

    def name_unit(self, cpu, trace_id, sink=0):
        self.add_with_id(21, self.words([1 << 56 | sink << 8 | trace_id]), 0, 1, 1, 1, cpu)


class Spe(ArmTrace):
    """A tick of its clock is two nanoseconds. With `cores`, the facts are as perf 6.13 has them."""

    def __init__(self, by_cpu=True, core=0x410FD0C0, cores=()):
        super().__init__("arm_spe_0//", by_cpu, by_cpu, "DATA_SRC PHYS_ADDR")
        self.features[9] = self.text(f"{core:#018x}")
        self.add(79, self.words([1, 4, 0, 0, 0, 1]))
        facts = [2, 4, PMU_TYPE, len(cores)] if cores else [PMU_TYPE, by_cpu]
        for cpu, each in enumerate(cores):
            facts += [0x1010101010101010, cpu, 3, each, PMU_TYPE, 256]
        self.add(70, self.pack("II", 4, 0) + self.words(facts))


def operation(ip, kind="other", events=0, latency=1, ticks=None, tid=None, **more):
    """A record of SPE. It may also have `data`, `physical`, `target` and `source`."""

    def code(value):
        return struct.pack("<Q", value & (1 << 56) - 1 | 1 << 63 | (value >> 63) << 61)

    classes = {"other": b"\x48\x00", "load": b"\x49\x00", "store": b"\x49\x01", "jump": b"\x4a\x01"}
    parts = [b"\xb0" + code(ip), b"\x64" + struct.pack("<I", tid) if tid else b"", classes[kind]]
    parts.append(struct.pack("<BHBHBH", 0x52, events | 2, 0x99, 1, 0x98, latency))
    for name, header in ("data", 0xB2), ("physical", 0xB3):
        parts.append(struct.pack("<BQ", header, more[name]) if name in more else b"")
    parts.append(b"\xb1" + code(more["target"]) if "target" in more else b"")
    parts.append(bytes([0x43, more["source"]]) if "source" in more else b"")
    return b"".join(parts) + bytes(3) + (struct.pack("<BQ", 0x71, ticks) if ticks else b"\x01")
