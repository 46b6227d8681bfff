"""Recordings of tracepoints whose events and times are chosen by the test."""
from generator import KERNEL_BASE, Event, Recording

SECOND, MS = 10**9, 10**6


class Tracepoints(Recording):
    """`formats` gives each event's fields. Those that end in "comm" or "name" are text."""

    def __init__(self, formats, statement='"made up"'):
        self.statement = statement
        self.formats = {name: fields.split() for name, fields in formats.items()}
        fields = "IDENTIFIER IP TID TIME CPU PERIOD RAW"
        super().__init__(*(Event(name, fields, 2, n) for n, name in enumerate(formats, 1)))
        self.features[7] = self.pack("II", 2, 2)
        self.features[1] = b"\x17\x08\x44tracing0.6\0\0\x08" + self.pack("I", 4096)
        self.features[1] += b"header_page\0" + bytes(8) + b"header_event\0" + bytes(8)
        self.features[1] += self.pack("II", 0, len(formats))
        self.features[1] += b"".join(map(self.format_of, self.events)) + bytes(16)

    def format_of(self, event):
        system, name = event.name.split(":")
        text, offset = f"name: {name}\nID: {event.config}\nformat:\n", 8
        text += "\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n"
        text += "\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n\n"
        for field in self.formats[event.name]:
            kind, size = (f"char {field}[16]", 16) if is_text(field) else (f"long {field}", 8)
            text += f"\tfield:{kind};\toffset:{offset};\tsize:{size};\tsigned:1;\n"
            offset += size
        text += f"\nprint fmt: {self.statement}\n"
        return system.encode() + b"\0" + self.pack("IQ", 1, len(text)) + text.encode()

    def event(self, name, ms, *values, tid=1, cpu=0):
        """At so many milliseconds after the first second."""
        (event,) = (each for each in self.events if each.name.endswith(f":{name}"))
        raw = self.pack("H2xi", event.config, tid)
        for field, value in zip(self.formats[event.name], values, strict=True):
            raw += self.pack("16s", value.encode()) if is_text(field) else self.pack("q", value)
        time = SECOND + round(ms * MS)
        leading = self.pack("QQiiQQQ", 99 + event.config, KERNEL_BASE, tid, tid, time, cpu, 1)
        self.add(9, leading + self.pack("I", len(raw) + 4) + raw + bytes(4), 1)


def is_text(field):
    return field.endswith(("comm", "name"))
