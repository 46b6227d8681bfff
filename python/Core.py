"""Names for the values of tracepoints' fields, and small containers for scripts."""
from collections import defaultdict
from typing import Any as _Any


def autodict() -> "defaultdict[_Any, _Any]":
    """A dictionary whose missing entries are more such dictionaries."""
    return defaultdict(autodict)


flag_fields, symbolic_fields = autodict(), autodict()
trace_flags = {0: "NONE", 1: "IRQS_OFF", 2: "IRQS_NOSUPPORT", 4: "NEED_RESCHED"}
trace_flags |= {8: "HARDIRQ", 16: "SOFTIRQ"}


def define_flag_field(event_name: str, field_name: str, delim: str) -> None:
    flag_fields[event_name][field_name]["delim"] = delim


def define_flag_value(event_name: str, field_name: str, value: int, field_str: str) -> None:
    flag_fields[event_name][field_name]["values"][value] = field_str


def define_symbolic_value(event_name: str, field_name: str, value: int, field_str: str) -> None:
    symbolic_fields[event_name][field_name]["values"][value] = field_str


def _flag_names(names: dict[int, str], value: int) -> list[str]:
    if not value:
        return [names[0]] if 0 in names else []
    found = []
    for bits in sorted(names):
        if bits and value & bits == bits:
            found.append(names[bits])
            value &= ~bits
    return found


def flag_str(event_name: str, field_name: str, value: int) -> str:
    field = flag_fields[event_name][field_name]
    separator = f" {field['delim']} " if field["delim"] else ""
    return separator.join(_flag_names(field["values"], value))


def symbol_str(event_name: str, field_name: str, value: int) -> str:
    return str(symbolic_fields[event_name][field_name]["values"].get(value, ""))


def trace_flag_str(value: int) -> str:
    return " | ".join(_flag_names(trace_flags, value))


def taskState(state: int) -> str:
    return {0: "R", 1: "S", 2: "D", 64: "DEAD"}.get(state, "Unknown")


class EventHeaders:
    """The arguments that every tracepoint's handler gets."""

    def __init__(
        self, cpu: int, secs: int, nsecs: int, pid: int, comm: str, callchain: list[object]
    ) -> None:
        self.cpu, self.secs, self.nsecs = cpu, secs, nsecs
        self.pid, self.comm, self.callchain = pid, comm, callchain

    def ts(self) -> int:
        return self.secs * 10**9 + self.nsecs

    def ts_format(self) -> str:
        return f"{self.secs}.{self.nsecs // 1000:06}"
