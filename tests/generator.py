"""Writes recordings with known contents: files or pipes, in either byte order."""
import os
import struct
import time

FIELDS = (
    "IP TID TIME ADDR READ CALLCHAIN ID CPU PERIOD STREAM_ID RAW BRANCH_STACK REGS_USER STACK_USER "
    "WEIGHT DATA_SRC IDENTIFIER TRANSACTION REGS_INTR PHYS_ADDR AUX CGROUP DATA_PAGE_SIZE "
    "CODE_PAGE_SIZE WEIGHT_STRUCT"
).split()
KERNEL, USER = 1, 2
RUNNING, BLOCKED, PREEMPTED = 0, 0x2000, 0x6000
CONTEXT_KERNEL, CONTEXT_USER = 2**64 - 128, 2**64 - 512
KERNEL_BASE = 0xFFFFFFFF81000000
# (first bit, width) of the attr's flags that tests set
FLAGS = {
    "exclude_kernel": (5, 1),
    "mmap": (8, 1),
    "enable_on_exec": (12, 1),
    "precise_ip": (15, 2),
    "sample_id_all": (18, 1),
    "clock": (25, 1),
    "context_switch": (26, 1),
    "defers": (38, 1),
}


def padded(text, unit=8):
    raw = text if isinstance(text, bytes) else text.encode()
    return raw + bytes(unit - len(raw) % unit)


def stepped_branches(path, code):
    """The taken branches among the addresses that ran, within `code`, which lists instructions in
    order: each with its source, its target, and the number of instructions since the last."""
    following, branches, count = dict(zip(code, list(code)[1:])), [], 0
    for address, after in zip(path, path[1:]):
        count += address in code
        if address in code and after in code:
            if after != following.get(address) or code[address].startswith(("jmp", "call")):
                branches.append((address, after, count))
                count = 0
    return branches


class Event:
    def __init__(self, name="cpu-clock", fields="IP TID TIME PERIOD", kind=1, config=0, **more):
        self.name, self.fields, self.kind, self.config = name, fields.split(), kind, config
        self.more = {"sample_id_all": 1, "mmap": 1, **more}


class Recording:
    def __init__(self, *events, order="<", attr_size=128, arch="x86_64"):
        self.events = list(events) or [Event()]
        self.order, self.attr_size = order, attr_size
        self.records = []
        self.features = {3: self.text("test"), 4: self.text("0.0.0"), 6: self.text(arch)}

    def pack(self, layout, *values):
        return struct.pack(self.order + layout, *values)

    def words(self, values):
        return self.pack(f"{len(values)}Q", *values)

    def text(self, text):
        return self.pack("I", len(padded(text, 64))) + padded(text, 64)

    def bit_fields(self, parts):
        """A word of C bit fields, from (first bit, width, value)."""
        shifts = ((64 - at - n if self.order == ">" else at, value) for at, n, value in parts)
        return self.pack("Q", sum(value << shift for shift, value in shifts))

    def record(self, kind, body=b"", misc=0):
        return self.pack("IHH", kind, misc, 8 + len(body)) + body

    def add(self, kind, body=b"", misc=0):
        self.records.append(self.record(kind, body, misc))

    def add_with_id(self, kind, body, misc=0, pid=0, tid=0, time=0, cpu=0):
        parts = {"TID": self.pack("ii", pid, tid), "TIME": self.pack("Q", time)}
        parts["CPU"] = self.pack("II", cpu, 0)
        for field in ("TID", "TIME", "ID", "STREAM_ID", "CPU", "IDENTIFIER"):
            if field in self.events[0].fields and self.events[0].more["sample_id_all"]:
                body += parts.get(field, self.pack("Q", 100))
        self.add(kind, body, misc)

    def comm(self, pid, name, time=0, tid=None, execs=False):
        body = self.pack("ii", pid, tid or pid) + padded(name)
        self.add_with_id(3, body, 0x2000 * execs, pid, tid or pid, time)

    def fork(self, pid, parent, time=0, tid=None):
        body = self.pack("iiiiQ", pid, parent, tid or pid, parent, time)
        self.add_with_id(7, body, 0, parent, parent, time)

    def mmap(self, pid, start, length, path, offset=0, time=0, build_id=None):
        identity = struct.pack("B3x20s", len(build_id), build_id) if build_id else bytes(24)
        body = self.pack("iiQQQ", pid, pid, start, length, offset) + identity
        body += self.pack("II", 5, 2) + padded(str(path))
        self.add_with_id(10, body, USER | (0x4000 if build_id else 0), pid, pid, time)

    def load(self, program, name=None, pid=1):
        """A process that runs a program, which was linked without -pie."""
        self.comm(pid, name or program.name)
        self.mmap(pid, 0x400000, 0x100000, program)
        return self

    def kernel_mmap(self, start=KERNEL_BASE, length=0x100000, path="[kernel.kallsyms]_text"):
        offset = start if path.startswith("[kernel") else 0
        self.add_with_id(1, self.pack("iiQQQ", -1, 0, start, length, offset) + padded(path), KERNEL)

    def end_round(self):
        self.add(68)

    def sample(self, ip, time, pid=1, tid=None, period=1, cpu=0, chain=(), event=0, **more):
        branches = b"".join(
            self.pack("QQ", source, target) + self.bit_fields([(1, 1, 1), (4, 16, cycles)])
            for source, target, cycles in more.get("branches", ())
        )
        registers, stack = more.get("registers", ()), more.get("stack", b"")
        top = [more["top_branch"]] if "top_branch" in more else []
        room = more.get("stack_room", len(stack))
        parts = {
            "IDENTIFIER": self.pack("Q", 100 + event),
            "IP": self.pack("Q", ip),
            "TID": self.pack("ii", pid, tid or pid),
            "TIME": self.pack("Q", time),
            "ADDR": self.pack("Q", more.get("address", 0)),
            "ID": self.pack("Q", 100 + event),
            "STREAM_ID": self.pack("Q", 100 + event),
            "CPU": self.pack("II", cpu, 0),
            "PERIOD": self.pack("Q", period),
            "READ": self.pack("QQ", more.get("count", 0), 100 + event),
            "CALLCHAIN": self.words([len(chain), *chain]),
            "RAW": self.pack("I", 4) + bytes(4),
            "BRANCH_STACK": self.words([len(branches) // 24, *top]) + branches,
            "REGS_USER": self.words([2 * bool(registers), *registers]),
            "STACK_USER": self.pack("Q", room)
            + (stack.ljust(room, b"\0") + self.pack("Q", len(stack)) if room else b""),
            "WEIGHT": self.pack("Q", more.get("weight", 0)),
            "WEIGHT_STRUCT": self.pack("Q", more.get("weight", 0)),
            "DATA_SRC": self.pack("Q", more.get("source", 0)),
            "TRANSACTION": bytes(8),
            "REGS_INTR": self.words([2 * bool(registers), *registers]),
            "PHYS_ADDR": self.pack("Q", 0xABC000),
            "CGROUP": self.pack("Q", 1),
            "DATA_PAGE_SIZE": self.pack("Q", 4096),
            "CODE_PAGE_SIZE": self.pack("Q", 2 << 20),
            "AUX": bytes(8),
        }
        body = b"".join(part for name, part in parts.items() if name in self.events[event].fields)
        self.add(9, body, (KERNEL if ip >> 63 else USER) | more.get("state", RUNNING))

    def compress(self, piece, kind=81):
        """Wraps the records in one zstd stream of stored blocks, cut every `piece` bytes."""
        plain, self.records = b"".join(self.records), []
        self.features[27] = self.pack("5I", 0, 1, 1, 1, 1 << 20)
        for at in range(0, len(plain), piece):
            part = plain[at : at + piece]
            data = b"\x28\xb5\x2f\xfd\x00\x58" * (not at) + (len(part) << 3).to_bytes(3, "little")
            data += part
            self.add(kind, self.pack("Q", len(data)) + padded(data) if kind == 83 else data)

    def attr(self, event):
        sample_type = sum(1 << FIELDS.index(field) for field in event.fields)
        flags = [(*FLAGS[name], value) for name, value in event.more.items() if name in FLAGS]
        registers = event.more.get("registers", 0)
        attr = self.pack("IIQQQQ", event.kind, self.attr_size, event.config, 1000, sample_type, 4)
        attr += (
            self.bit_fields(flags) + bytes(24) + self.pack("Q", event.more.get("branch_filter", 0))
        )
        attr += self.pack(
            "QIiQ",
            registers,
            8192 * ("STACK_USER" in event.fields),
            event.more.get("clock", 0),
            registers,
        )
        return attr.ljust(self.attr_size, b"\0")[: self.attr_size]

    def all_features(self):
        names = [self.pack("II", len(self.events), self.attr_size)]
        for index, event in enumerate(self.events):
            names += [self.attr(event), self.pack("I", 1), self.text(event.name)]
            names.append(self.pack("Q", 100 + index))
        return sorted({12: b"".join(names), **self.features}.items())

    def pipe_bytes(self):
        parts = [self.pack("QQ", 0x32454C4946524550, 16)]
        for index, event in enumerate(self.events):
            parts.append(self.record(64, self.attr(event) + self.pack("Q", 100 + index)))
        parts += [self.record(80, self.pack("Q", n) + body) for n, body in self.all_features()]
        return b"".join(parts + self.records)

    def data_offset(self):
        return 104 + len(self.events) * (8 + self.attr_size + 16)

    def file_bytes(self):
        count, data, features = len(self.events), b"".join(self.records), self.all_features()
        attrs = b"".join(
            self.attr(event) + self.pack("QQ", 104 + 8 * index, 8)
            for index, event in enumerate(self.events)
        )
        bits = sum(1 << number for number, _ in features)
        header = self.words(
            [0x32454C4946524550, 104, self.attr_size + 16, 104 + 8 * count, len(attrs)]
            + [self.data_offset(), len(data), 0, 0]
            + [bits >> shift & (2**64 - 1) for shift in range(0, 256, 64)]
        )
        table, at = b"", self.data_offset() + len(data) + 16 * len(features)
        for _, body in features:
            table, at = table + self.pack("QQ", at, len(body)), at + len(body)
        ids = self.words(range(100, 100 + count))
        return header + ids + attrs + data + table + b"".join(body for _, body in features)

    def write(self, path="perf.data", pipe=False):
        with open(path, "wb") as file:
            file.write(self.pipe_bytes() if pipe else self.file_bytes())
        # A program that a test changes afterwards must not look newer, whenever the clock ticks.
        os.utime(path, (time.time(), time.time() + 3600))
        return path
