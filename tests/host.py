"""What this machine allows. The kernel is asked, so that no fault of sear's causes a skip."""
import ctypes
import functools
import os
import platform
import re
import struct
import subprocess
from pathlib import Path

PERF_EVENT_OPEN, BPF = {"x86_64": (298, 321), "aarch64": (241, 280)}[platform.machine()]
HARDWARE, SOFTWARE, BREAKPOINT = 0, 1, 5
DISABLED, EXCLUDE_KERNEL, EXCLUDE_HYPERVISOR = 1, 1 << 5, 1 << 6
CAP_SYS_ADMIN, CAP_PERFMON, CAP_BPF = 21, 38, 39


def gives_descriptor(number, *arguments):
    words = (ctypes.c_long(each) if isinstance(each, int) else each for each in arguments)
    descriptor = ctypes.CDLL(None).syscall(number, *words)
    if descriptor >= 0:
        os.close(descriptor)
    return descriptor >= 0


def opens_event(kind, flags, watched=(0, 0, 0)):
    attr = struct.pack("=II32xQ4xIQQ", kind, 72, DISABLED | EXCLUDE_HYPERVISOR | flags, *watched)
    return gives_descriptor(PERF_EVENT_OPEN, ctypes.create_string_buffer(attr), 0, -1, -1, 0)


def can_sample():
    return opens_event(SOFTWARE, EXCLUDE_KERNEL)


def can_sample_kernel():
    return opens_event(SOFTWARE, 0)


def has_pmu():
    return opens_event(HARDWARE, EXCLUDE_KERNEL)


def has_watchpoints():
    writes, address, length = 2, 0x1000, 8
    return opens_event(BREAKPOINT, EXCLUDE_KERNEL, (writes, address, length))


def succeeds(*words):
    return not subprocess.run(words, capture_output=True).returncode


@functools.cache
def has_tracepoints():
    """Where tracefs is not mounted, it is enough that it can be."""
    event = "/sys/kernel/tracing/events/sched/sched_switch/id"
    mounted = f"mount -t tracefs none /sys/kernel/tracing && test -r {event}"
    return os.access(event, os.R_OK) or succeeds("unshare", "-m", "sh", "-c", mounted)


def has_capability(number):
    effective = re.search(r"CapEff:\t(\w+)", Path("/proc/self/status").read_text())[1]
    return bool(int(effective, 16) >> number & 1)


def bpf_refusal():
    if tuple(map(int, re.findall(r"\d+", platform.release())[:2])) < (5, 15):
        return "the kernel is older than 5.15"
    if not has_capability(CAP_SYS_ADMIN) and not all(map(has_capability, (CAP_PERFMON, CAP_BPF))):
        return "this user lacks CAP_BPF"
    if not Path("/sys/kernel/btf/vmlinux").exists():
        return "the kernel does not describe its types"
    load, for_perf_events = 5, 7
    returns_zero = ctypes.create_string_buffer(struct.pack("<QQ", 0xB7, 0x95))
    license = ctypes.create_string_buffer(b"GPL")
    attr = struct.pack("=IIQQ", for_perf_events, 2, *map(ctypes.addressof, (returns_zero, license)))
    if not gives_descriptor(BPF, load, ctypes.create_string_buffer(attr), len(attr)):
        return "the kernel refuses to load a program"
    return None
